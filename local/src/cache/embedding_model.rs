//! Opens an embedding model, first downloading it if the cache has no sound copy.
//!
//! Such a model is small, so it is kept as it was published, and is quantised as it loads.

use std::fs;
use std::path::Path;

use super::download::Hub;
use super::location::{Location, Origin};
use crate::caller::Caller;
use crate::encoder::Encoder;
use crate::encoder::config::Config;
use crate::error::{Error, Result};
use crate::files;
use crate::math::cpu::Cpu;
use crate::settings::Settings;

/// Loads the model, after fetching whatever the cache lacks of it.
pub(crate) fn open(settings: &Settings, caller: &Caller) -> Result<Encoder> {
    let location = Location::of(settings)?;
    // A wrong setting is no reason to fetch the model again.
    Cpu::choose(settings)?;
    let repository = match &location.origin {
        Origin::Folder(folder) => return Encoder::load(folder, settings),
        Origin::Hub {
            repository,
            quantisation: None,
        } => repository,
        _ => {
            let reason = "an embedding model cannot be read from GGUF";
            return Err(Error::UnsupportedModel(reason.into()));
        }
    };
    let folder = &location.cached;
    if let Ok(encoder) = Encoder::load(folder, settings) {
        return Ok(encoder);
    }

    let _lock = location.lock(caller)?;
    let hub = Hub::new(settings, repository, caller)?;
    fetch_config(&hub, folder)?;
    hub.fetch(files::TOKENIZER, folder)?;
    hub.fetch(files::WEIGHTS, folder)?;

    let loaded = Encoder::load(folder, settings);
    if loaded.is_err() {
        // One of the files is damaged, and the next try only fetches those that are missing.
        for name in [files::CONFIG, files::TOKENIZER, files::WEIGHTS] {
            let _ = fs::remove_file(folder.join(name));
        }
    }
    loaded
}

/// Fetches the config, and turns down a model of another kind before its weights are fetched.
fn fetch_config(hub: &Hub, folder: &Path) -> Result<()> {
    let was_cached = folder.join(files::CONFIG).exists();
    let path = hub.fetch(files::CONFIG, folder)?;
    if let Err(error) = Config::read(&path) {
        // A config that was there before may be a chat model's, which still needs it.
        if !was_cached {
            let _ = fs::remove_file(&path);
        }
        return Err(error);
    }
    Ok(())
}
