//! Finds a model in the cache folder, or puts it there.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fmt, thread};

use sha2::{Digest, Sha256};

use crate::cache::download::{Hub, is_plain_name};
use crate::cache::quantise;
use crate::cache::weights;
use crate::cache::weights::Fingerprint;
use crate::caller::Caller;
use crate::chat::engine::Engine;
use crate::chat::prefixes::{Disk, Memory};
use crate::chat::vocabulary::Vocabulary;
use crate::encoder::{self, Encoder};
use crate::error::{Error, Result};
use crate::llama::config::Config;
use crate::llama::forward::Llama;

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
/// The number changes with the file's format.
const WEIGHTS: &str = "weights-2.q8";
const PREFIX_BYTES_IN_MEMORY: usize = 1 << 30;
const PREFIX_BYTES_ON_DISK: u64 = 2 << 30;

pub(crate) struct Settings {
    pub model: String,
    pub cache: Option<PathBuf>,
    pub endpoint: String,
    pub token: Option<String>,
    pub read_timeout: Duration,
}

impl Settings {
    pub(crate) fn from_env(model: &str) -> Self {
        let var = |name| {
            env::var(name)
                .ok()
                .map(|value| value.trim().to_owned())
                .filter(|value| !value.is_empty())
        };
        let timeout = var("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse().ok());
        Self {
            model: model.into(),
            cache: env::var_os("REACH_CACHE_DIR")
                .filter(|path| !path.is_empty())
                .map(PathBuf::from),
            endpoint: var("HF_ENDPOINT")
                .as_deref()
                .unwrap_or("https://huggingface.co")
                .trim_end_matches('/')
                .into(),
            token: var("HF_TOKEN"),
            read_timeout: Duration::from_secs(timeout.unwrap_or(60)),
        }
    }
}

// By hand, to leave out the token.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("model", &self.model)
            .field("cache", &self.cache)
            .finish_non_exhaustive()
    }
}

/// Where one model's files are.
struct Place {
    /// Its folder in the cache.
    home: PathBuf,
    /// The user's own folder, if the model is not from the hub.
    folder: Option<PathBuf>,
    prefixes: PathBuf,
}

/// Loads the model, first downloading and quantising it if the cache has no sound copy.
pub(crate) fn open(settings: &Settings, caller: &Caller) -> Result<Engine> {
    let place = Place::of(settings)?;
    if let Ok(engine) = place.load() {
        return Ok(engine);
    }
    let _lock = place.lock(caller)?;
    // Another process may have built it while this one waited.
    match place.load() {
        Ok(engine) => return Ok(engine),
        Err(error) if place.home.join(WEIGHTS).exists() => {
            tracing::warn!(%error, "rebuilding the cached model")
        }
        Err(_) => {}
    }
    match &place.folder {
        Some(folder) => place.build(folder, || shards_in(folder), caller)?,
        None => place.download(settings, caller)?,
    }
    place.load()
}

/// Loads an embedding model, first downloading it if the cache has no sound copy.
pub(crate) fn open_encoder(settings: &Settings, caller: &Caller) -> Result<Encoder> {
    let place = Place::of(settings)?;
    if let Some(folder) = &place.folder {
        return Encoder::load(folder);
    }
    if let Ok(encoder) = Encoder::load(&place.home) {
        return Ok(encoder);
    }
    let (_lock, hub) = (place.lock(caller)?, Hub::new(settings, caller)?);
    let [config, others @ ..] = encoder::FILES;
    // The config comes first, to turn down a model of another kind before its weights are fetched.
    let fetched = !place.home.join(config).exists();
    encoder::settings(&hub.fetch(config, &place.home)?)
        .inspect_err(|_| drop(fetched.then(|| fs::remove_file(place.home.join(config)))))?;
    others
        .iter()
        .try_for_each(|name| hub.fetch(name, &place.home).map(drop))?;
    // So that the next try fetches a damaged file again.
    Encoder::load(&place.home).inspect_err(|_| {
        encoder::FILES
            .iter()
            .for_each(|name| drop(fs::remove_file(place.home.join(name))))
    })
}

impl Place {
    fn of(settings: &Settings) -> Result<Self> {
        let cache = settings
            .cache
            .clone()
            .or_else(|| Some(dirs::cache_dir()?.join("agent-reach")));
        let cache = cache.ok_or_else(|| Error::Cache {
            path: "~".into(),
            reason: "there is no home folder".into(),
        })?;
        let model = &settings.model;
        let folder = fs::canonicalize(model)
            .ok()
            .filter(|path| path.is_dir() && Path::new(model).is_absolute());
        let name = match (&folder, model.split_once('/')) {
            (Some(folder), _) => format!(
                "folder-{:.16x}",
                Sha256::digest(folder.as_os_str().as_encoded_bytes())
            ),
            (None, Some((owner, name))) if is_plain_name(owner) && is_plain_name(name) => {
                format!("{owner}--{name}")
            }
            _ => return Err(Error::UnknownModel(model.clone())),
        };
        Ok(Self {
            home: cache.join("models").join(name),
            folder,
            prefixes: cache.join("prefixes"),
        })
    }

    fn load(&self) -> Result<Engine> {
        let started = Instant::now();
        let folder = self.folder.as_ref().unwrap_or(&self.home);
        let (config, tokenizer, source) = self.describe(folder)?;
        let path = self.home.join(WEIGHTS);
        let (vocabulary, weights) = thread::scope(|scope| {
            let weights = scope.spawn(|| weights::read(&path, &config, &source));
            (
                Vocabulary::parse(&tokenizer, &folder.join(TOKENIZER), config.vocab_size),
                weights.join(),
            )
        });
        let weights = weights.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let (tensors, contents) = weights.map_err(Error::cache(&path))?;
        let disk = Disk::new(self.prefixes.clone(), contents, PREFIX_BYTES_ON_DISK);
        let memory = Memory::new(PREFIX_BYTES_IN_MEMORY);
        let engine = Engine::new(Llama::new(config, tensors)?, vocabulary?, memory, disk)?;
        tracing::debug!(ms = started.elapsed().as_millis(), "loaded the local model");
        Ok(engine)
    }

    /// The config, the tokenizer's JSON, and a fingerprint that changes when the model's files do.
    fn describe(&self, folder: &Path) -> Result<(Config, Vec<u8>, Fingerprint)> {
        let read =
            |name| fs::read(folder.join(name)).map_err(|e| Error::bad_file(&folder.join(name), e));
        let config_json = read(CONFIG)?;
        let config = Config::parse(&config_json, &folder.join(CONFIG))?;
        let tokenizer = read(TOKENIZER)?;
        let mut hash = Sha256::new_with_prefix(config_json)
            .chain_update(crc32fast::hash(&tokenizer).to_le_bytes());
        if self.folder.is_some() {
            for shard in shards_in(folder)? {
                let metadata = shard.metadata().map_err(|e| Error::bad_file(&shard, e))?;
                let modified = metadata
                    .modified()
                    .ok()
                    .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
                hash.update(metadata.len().to_le_bytes());
                hash.update(modified.unwrap_or_default().as_nanos().to_le_bytes());
            }
        }
        Ok((config, tokenizer, hash.finalize().into()))
    }

    /// The system releases the lock when its holder dies, so it never goes stale.
    fn lock(&self, caller: &Caller) -> Result<File> {
        const WAITING: &str = "Waiting for another process to prepare the model";
        fs::create_dir_all(&self.home).map_err(Error::cache(&self.home))?;
        let path = self.home.join("lock");
        let file = File::options()
            .create(true)
            .write(true)
            .truncate(false)
            .open(&path)
            .map_err(Error::cache(&path))?;
        let mut waited = false;
        while let Err(error) = file.try_lock() {
            if let TryLockError::Error(error) = error {
                return Err(Error::cache(&path)(error));
            }
            if !std::mem::replace(&mut waited, true) {
                caller.report(WAITING, 0, 1);
            }
            caller.check()?;
            thread::sleep(Duration::from_millis(50));
        }
        if waited {
            caller.report(WAITING, 1, 1);
        }
        Ok(file)
    }

    fn build(
        &self,
        folder: &Path,
        shards: impl FnOnce() -> Result<Vec<PathBuf>>,
        caller: &Caller,
    ) -> Result<()> {
        // The small files come first, to turn down an unsupported model before gigabytes are fetched.
        let (config, tokenizer, source) = self.describe(folder)?;
        Vocabulary::parse(&tokenizer, &folder.join(TOKENIZER), config.vocab_size)?;
        quantise::write(
            &shards()?,
            &config,
            &source,
            &self.home.join(WEIGHTS),
            caller,
        )
    }

    fn download(&self, settings: &Settings, caller: &Caller) -> Result<()> {
        let staging = self.home.join("download");
        fs::create_dir_all(&staging).map_err(Error::cache(&staging))?;
        let hub = Hub::new(settings, caller)?;
        let install = || {
            hub.fetch(CONFIG, &staging)?;
            // Before the tokenizer, which a model of another kind may not have.
            let path = staging.join(CONFIG);
            Config::parse(&fs::read(&path).map_err(Error::cache(&path))?, &path)?;
            hub.fetch(TOKENIZER, &staging)?;
            self.build(&staging, || hub.fetch_weights(&staging), caller)?;
            [CONFIG, TOKENIZER]
                .iter()
                .try_for_each(|name| fs::rename(staging.join(name), self.home.join(name)))
                .map_err(Error::cache(&self.home))
        };
        let outcome = install();
        // Keep the downloads only when another try could use them.
        if matches!(
            outcome,
            Ok(()) | Err(Error::BadFile { .. } | Error::UnsupportedModel(_))
        ) {
            let _ = fs::remove_dir_all(&staging);
        }
        outcome
    }
}

fn shards_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).map_err(|e| Error::bad_file(folder, e))?;
    let mut shards: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    // macOS leaves `._name` companions on some disks.
    shards.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".safetensors") && !name.starts_with('.')
    });
    shards.sort();
    if shards.is_empty() {
        Err(Error::bad_file(folder, "it has no safetensors file"))
    } else {
        Ok(shards)
    }
}
