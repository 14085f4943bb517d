//! Opens a chat model, after having it built if the cache has no sound copy.

use std::time::Instant;
use std::{panic, thread};

use super::build::build;
use super::location::{Location, Origin};
use super::source::Source;
use super::weights;
use crate::caller::Caller;
use crate::chat::engine::Engine;
use crate::chat::prefixes::{RecentSequences, SavedPrefixes};
use crate::error::{Error, Result};
use crate::files;
use crate::llama::forward::Llama;
use crate::math::cpu::{Cpu, Processor};
use crate::settings::Settings;

const PREFIX_BYTES_IN_MEMORY: usize = 1 << 30;
const PREFIX_BYTES_ON_DISK: u64 = 2 << 30;

/// Loads the model, after building whatever the cache lacks of it.
pub(crate) fn open(settings: &Settings, caller: &Caller) -> Result<Engine> {
    let location = Location::of(settings)?;
    // A wrong setting is no reason to build the model again.
    Cpu::choose(settings)?;
    if let Ok(engine) = load(&location, settings) {
        return Ok(engine);
    }

    let _lock = location.lock(caller)?;
    // Another process may have built it while this one waited.
    match load(&location, settings) {
        Ok(engine) => return Ok(engine),
        Err(error) if location.weights().exists() => {
            tracing::warn!(%error, "rebuilding the cached model");
        }
        Err(_not_built_yet) => {}
    }
    build(settings, &location, caller)?;
    load(&location, settings)
}

/// Loads the model from the cache, and fails if it is missing, damaged or out of date.
fn load(location: &Location, settings: &Settings) -> Result<Engine> {
    let started = Instant::now();
    let source = match &location.origin {
        Origin::Folder(folder) => Source::read(folder, &files::shards_in(folder)?)?,
        Origin::Gguf(parts) => Source::read(&location.cached, parts)?,
        Origin::Hub { .. } => Source::read(&location.cached, &[])?,
    };

    // The weights and the tokenizer are both slow to read, so they are read side by side.
    let path = location.weights();
    let processor = Processor::new(settings)?;
    let read_weights = || weights::read(&path, &source.config, &source.fingerprint);
    let (vocabulary, weights) = thread::scope(|scope| {
        let reading = scope.spawn(|| processor.run(read_weights));
        (source.vocabulary(), reading.join())
    });
    let weights = weights
        .unwrap_or_else(|payload| panic::resume_unwind(payload))
        .map_err(Error::cache(&path))?;

    let llama = Llama::new(source.config, weights.tensors, processor)?;
    let recent = RecentSequences::new(PREFIX_BYTES_IN_MEMORY);
    let folder = location.prefixes.clone();
    let saved = SavedPrefixes::new(folder, weights.fingerprint, PREFIX_BYTES_ON_DISK);
    let engine = Engine::new(llama, vocabulary?, recent, saved)?;
    tracing::debug!(ms = started.elapsed().as_millis(), "loaded the local model");
    Ok(engine)
}
