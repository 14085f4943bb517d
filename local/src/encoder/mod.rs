//! The embedding model. A text's vector is a BERT model's hidden states, averaged over its tokens.

mod bert;
pub(crate) mod config;

use std::path::Path;

use tokenizers::{Tokenizer, TruncationParams};

use self::bert::Bert;
use self::config::Config;
use crate::error::{Error, Result};
use crate::math::cpu::Processor;
use crate::math::ops::add;
use crate::model_thread::Loaded;
use crate::settings::Settings;
use crate::{files, published};

/// How many tokens of a text are read.
const MAX_TOKENS: usize = 256;

/// A loaded embedding model.
pub(crate) struct Encoder {
    model: Bert,
    tokenizer: Tokenizer,
    processor: Processor,
}

impl Loaded for Encoder {}

impl Encoder {
    /// Loads the model from a folder with its config, its tokenizer and one file of weights.
    pub(crate) fn load(folder: &Path, settings: &Settings) -> Result<Self> {
        let config = Config::read(&folder.join(files::CONFIG))?;
        let tensors = published::in_safetensors(&[folder.join(files::WEIGHTS)])?;
        let processor = Processor::new(settings)?;
        Ok(Self {
            tokenizer: read_tokenizer(&folder.join(files::TOKENIZER), &config)?,
            model: Bert::new(config, tensors, processor.cpu)?,
            processor,
        })
    }

    pub(crate) fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let encoding = self.tokenizer.encode(text, true).map_err(Error::internal)?;
        let tokens = encoding.get_ids();
        let mut mean = vec![0.0; self.model.config.hidden_size];
        if !tokens.is_empty() {
            let states = self.processor.run(|| self.model.states(tokens))?;
            for state in states.chunks(mean.len()) {
                add(&mut mean, state, (tokens.len() as f32).recip());
            }
        }
        Ok(mean)
    }
}

fn read_tokenizer(path: &Path, config: &Config) -> Result<Tokenizer> {
    let mut tokenizer = Tokenizer::from_file(path).map_err(|error| Error::bad_file(path, error))?;
    let truncation = TruncationParams {
        max_length: MAX_TOKENS.min(config.max_position_embeddings),
        ..Default::default()
    };
    tokenizer
        .with_padding(None)
        .with_truncation(Some(truncation))
        .map_err(Error::internal)?;
    Ok(tokenizer)
}
