//! What a chat model is made from, apart from its weights: its config, tokenizer and chat template.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use sha2::{Digest, Sha256};

use super::template_files;
use crate::chat::template::TemplateSource;
use crate::chat::vocabulary::Vocabulary;
use crate::error::{Error, Result};
use crate::files::{self, Fingerprint};
use crate::llama::config::Config;

/// A model's small files.
pub(crate) struct Source {
    pub config: Config,
    tokenizer_json: Vec<u8>,
    tokenizer_path: PathBuf,
    template: TemplateSource,
    /// Is stored with the cached weights, which are out of date once it differs.
    pub fingerprint: Fingerprint,
}

impl Source {
    /// Reads the files in `folder`. A user may replace their own files of weights, so the size and
    /// time of each of `user_weights` go into the fingerprint too.
    pub(crate) fn read(folder: &Path, user_weights: &[PathBuf]) -> Result<Self> {
        let config_path = folder.join(files::CONFIG);
        let config_json = files::read(&config_path)?;
        let config = Config::parse(&config_json, &config_path)?;
        let tokenizer_path = folder.join(files::TOKENIZER);
        let tokenizer_json = files::read(&tokenizer_path)?;

        let mut hash = Sha256::new_with_prefix(config_json);
        hash.update(crc32fast::hash(&tokenizer_json).to_le_bytes());
        for path in user_weights {
            let metadata = fs::metadata(path).map_err(|error| Error::bad_file(path, error))?;
            let modified = metadata.modified().unwrap_or(UNIX_EPOCH);
            let modified = modified.duration_since(UNIX_EPOCH).unwrap_or_default();
            hash.update(metadata.len().to_le_bytes());
            hash.update(modified.as_nanos().to_le_bytes());
        }
        Ok(Self {
            config,
            tokenizer_json,
            tokenizer_path,
            template: template_files::read(folder)?,
            fingerprint: hash.finalize().into(),
        })
    }

    pub(super) fn vocabulary(&self) -> Result<Vocabulary> {
        let path = &self.tokenizer_path;
        let json = serde_json::from_slice(&self.tokenizer_json)
            .map_err(|error| Error::bad_file(path, error))?;
        Vocabulary::new(json, path, &self.template, self.config.vocab_size)
    }
}
