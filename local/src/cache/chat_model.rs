//! Opens a chat model, first downloading and quantising it if the cache has no sound copy.

use std::path::{Path, PathBuf};
use std::time::{Instant, UNIX_EPOCH};
use std::{fs, panic, thread};

use sha2::{Digest, Sha256};

use super::download::Hub;
use super::location::Location;
use super::{quantise, template_files, weights};
use crate::caller::Caller;
use crate::chat::engine::Engine;
use crate::chat::prefixes::{RecentSequences, SavedPrefixes};
use crate::chat::template::TemplateSource;
use crate::chat::vocabulary::Vocabulary;
use crate::error::{Error, Result};
use crate::files::{self, Fingerprint};
use crate::llama::config::Config;
use crate::llama::forward::Llama;
use crate::settings::Settings;

const PREFIX_BYTES_IN_MEMORY: usize = 1 << 30;
const PREFIX_BYTES_ON_DISK: u64 = 2 << 30;

/// Loads the model, after building whatever the cache lacks of it.
pub(crate) fn open(settings: &Settings, caller: &Caller) -> Result<Engine> {
    let location = Location::of(settings)?;
    if let Ok(engine) = load(&location) {
        return Ok(engine);
    }

    let _lock = location.lock(caller)?;
    // Another process may have built it while this one waited.
    match load(&location) {
        Ok(engine) => return Ok(engine),
        Err(error) if weights_path(&location).exists() => {
            tracing::warn!(%error, "rebuilding the cached model");
        }
        Err(_not_built_yet) => {}
    }

    match &location.user_folder {
        Some(folder) => build_from_folder(folder, &location, caller)?,
        None => build_from_hub(settings, &location, caller)?,
    }
    load(&location)
}

fn weights_path(location: &Location) -> PathBuf {
    location.cached.join(weights::FILE_NAME)
}

/// Loads the model from the cache, and fails if it is missing, damaged or out of date.
fn load(location: &Location) -> Result<Engine> {
    let started = Instant::now();
    let source = match &location.user_folder {
        Some(folder) => Source::of_user_folder(folder)?,
        None => Source::of_hub_files(&location.cached)?,
    };

    // The weights and the tokenizer are both slow to read, so they are read side by side.
    let path = weights_path(location);
    let (vocabulary, weights) = thread::scope(|scope| {
        let reading = scope.spawn(|| weights::read(&path, &source.config, &source.fingerprint));
        (source.vocabulary(), reading.join())
    });
    let weights = weights
        .unwrap_or_else(|payload| panic::resume_unwind(payload))
        .map_err(Error::cache(&path))?;

    let llama = Llama::new(source.config, weights.tensors)?;
    let recent = RecentSequences::new(PREFIX_BYTES_IN_MEMORY);
    let folder = location.prefixes.clone();
    let saved = SavedPrefixes::new(folder, weights.fingerprint, PREFIX_BYTES_ON_DISK);
    let engine = Engine::new(llama, vocabulary?, recent, saved)?;
    tracing::debug!(ms = started.elapsed().as_millis(), "loaded the local model");
    Ok(engine)
}

fn build_from_folder(folder: &Path, location: &Location, caller: &Caller) -> Result<()> {
    let source = Source::of_user_folder(folder)?;
    // An unsupported tokenizer is turned down before the slow work.
    source.vocabulary()?;
    source.quantise(&files::shards_in(folder)?, location, caller)
}

/// Builds the model from a download, which is deleted unless another try could resume it.
fn build_from_hub(settings: &Settings, location: &Location, caller: &Caller) -> Result<()> {
    let staging = location.cached.join("download");
    fs::create_dir_all(&staging).map_err(Error::cache(&staging))?;
    let hub = Hub::new(settings, caller)?;

    let outcome = download_and_quantise(&hub, &staging, location, caller);
    let is_of_no_further_use = matches!(
        outcome,
        Ok(()) | Err(Error::BadFile { .. } | Error::UnsupportedModel(_))
    );
    if is_of_no_further_use {
        let _ = fs::remove_dir_all(&staging);
    }
    outcome
}

/// Each file is checked before the next is fetched. That turns down an unsupported model before
/// gigabytes are fetched, and before asking for a tokenizer that it may not have.
fn download_and_quantise(
    hub: &Hub,
    staging: &Path,
    location: &Location,
    caller: &Caller,
) -> Result<()> {
    let config_path = hub.fetch(files::CONFIG, staging)?;
    let config_json = fs::read(&config_path).map_err(Error::cache(&config_path))?;
    Config::parse(&config_json, &config_path)?;

    hub.fetch(files::TOKENIZER, staging)?;
    let mut kept = Vec::new();
    for name in template_files::NAMES {
        match hub.fetch(name, staging) {
            Ok(_) => kept.push(name),
            Err(Error::Refused { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    // These come last, since the model loads as soon as they are in place.
    kept.extend([files::CONFIG, files::TOKENIZER]);
    let source = Source::of_hub_files(staging)?;
    source.vocabulary()?;

    source.quantise(&hub.fetch_weights(staging)?, location, caller)?;
    for name in kept {
        fs::rename(staging.join(name), location.cached.join(name))
            .map_err(Error::cache(&location.cached))?;
    }
    Ok(())
}

/// The published files that the cached weights are made from, apart from the weights themselves.
struct Source {
    config: Config,
    tokenizer_json: Vec<u8>,
    tokenizer_path: PathBuf,
    template: TemplateSource,
    /// Is stored with the cached weights, which are out of date once it differs.
    fingerprint: Fingerprint,
}

impl Source {
    /// The hub's weights are deleted once they are quantised, so the fingerprint leaves them out.
    fn of_hub_files(folder: &Path) -> Result<Self> {
        Self::read(folder, |_hash| Ok(()))
    }

    /// A user may replace their weights, so the fingerprint has each shard's size and time too.
    fn of_user_folder(folder: &Path) -> Result<Self> {
        Self::read(folder, |hash| hash_shards(folder, hash))
    }

    fn read(folder: &Path, hash_more: impl FnOnce(&mut Sha256) -> Result<()>) -> Result<Self> {
        let config_path = folder.join(files::CONFIG);
        let config_json = files::read(&config_path)?;
        let config = Config::parse(&config_json, &config_path)?;
        let tokenizer_path = folder.join(files::TOKENIZER);
        let tokenizer_json = files::read(&tokenizer_path)?;

        let mut hash = Sha256::new_with_prefix(config_json);
        hash.update(crc32fast::hash(&tokenizer_json).to_le_bytes());
        hash_more(&mut hash)?;
        Ok(Self {
            config,
            tokenizer_json,
            tokenizer_path,
            template: template_files::read(folder)?,
            fingerprint: hash.finalize().into(),
        })
    }

    fn vocabulary(&self) -> Result<Vocabulary> {
        let path = &self.tokenizer_path;
        let json = serde_json::from_slice(&self.tokenizer_json)
            .map_err(|error| Error::bad_file(path, error))?;
        Vocabulary::new(json, path, &self.template, self.config.vocab_size)
    }

    /// Writes the cached weights from these shards.
    fn quantise(&self, shards: &[PathBuf], location: &Location, caller: &Caller) -> Result<()> {
        let target = weights_path(location);
        quantise::write(shards, &self.config, &self.fingerprint, &target, caller)
    }
}

/// Adds the size and the modification time of each shard in a folder to a hash.
fn hash_shards(folder: &Path, hash: &mut Sha256) -> Result<()> {
    for shard in files::shards_in(folder)? {
        let metadata = fs::metadata(&shard).map_err(|error| Error::bad_file(&shard, error))?;
        let modified = metadata.modified().unwrap_or(UNIX_EPOCH);
        let modified = modified.duration_since(UNIX_EPOCH).unwrap_or_default();
        hash.update(metadata.len().to_le_bytes());
        hash.update(modified.as_nanos().to_le_bytes());
    }
    Ok(())
}
