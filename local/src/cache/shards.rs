//! Downloads a model's safetensors, and quantises each tensor as soon as it has arrived.
//!
//! The download waits for the network and the quantising for the processor, so each has a thread.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;

use serde::Deserialize;

use super::download::{Arrived, Hub};
use super::quantise::Writer;
use crate::caller::Caller;
use crate::error::{Error, Result};
use crate::{files, published};

const DOWNLOADING: &str = "Downloading the model";

/// Fetches the weights into `folder`, and has `writer` write all of them.
pub(super) fn download_and_quantise(
    hub: &Hub,
    folder: &Path,
    mut writer: Writer,
    caller: &Caller,
) -> Result<()> {
    let has_ended = AtomicBool::new(false);
    let until_the_end = Caller {
        gone: &|| has_ended.load(Ordering::Relaxed),
        progress: &|_| (),
    };
    let (arrivals, arrived) = mpsc::channel::<Arrived>();
    let shards = thread::scope(|scope| {
        scope.spawn(|| {
            for arrival in arrived {
                if arrival.bytes == 0 {
                    writer.forget(&arrival.name);
                } else if until_the_end.check().is_ok() {
                    writer.write_early(&arrival.name, &arrival.path, &until_the_end);
                }
            }
        });
        let download = Download {
            hub,
            folder,
            caller,
            arrivals,
        };
        let shards = download.fetch_weights();
        // What is left is written below, where its progress is shown.
        has_ended.store(true, Ordering::Relaxed);
        shards
    })?;
    writer.finish(&published::in_safetensors(&shards)?, caller)
}

struct Download<'a> {
    hub: &'a Hub<'a>,
    folder: &'a Path,
    caller: &'a Caller<'a>,
    arrivals: Sender<Arrived>,
}

/// The files of a model's weights.
struct Shards {
    names: BTreeSet<String>,
    /// About how many bytes they have in all, or 0 if that is not known.
    size: u64,
}

impl Download<'_> {
    /// Fetches the weights, whether they are one file or several.
    fn fetch_weights(self) -> Result<Vec<PathBuf>> {
        let single = Shards {
            names: [files::WEIGHTS.into()].into(),
            size: 0,
        };
        let refusal = match self.fetch(&single) {
            Err(refusal @ Error::Refused { .. }) => refusal,
            outcome => return outcome,
        };
        match self.hub.fetch(files::SHARD_INDEX, self.folder) {
            Ok(index) => self.fetch(&Shards::read(&index)?),
            // With neither form on offer, the usual one is the one to report.
            Err(Error::Refused { .. }) => Err(refusal),
            Err(error) => Err(error),
        }
    }

    /// Fetches the files as one activity, so that the time left is that of them all.
    fn fetch(&self, shards: &Shards) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        let mut done = 0;
        for name in &shards.names {
            let before = done;
            let path = self.hub.fetch_watched(name, self.folder, &mut |arrived| {
                done = before + arrived.bytes;
                let total = shards.size.max(before + arrived.size);
                // A shard that is whole may be from an earlier try, and says nothing of the speed.
                if arrived.bytes < arrived.size {
                    self.caller.report(DOWNLOADING, done, total);
                }
                // This fails only if the other thread has panicked, which its scope passes on.
                let _ = self.arrivals.send(arrived);
            })?;
            paths.push(path);
        }
        self.caller.report(DOWNLOADING, done, done);
        Ok(paths)
    }
}

impl Shards {
    /// Reads their index. The names come from the network and become paths, so each must be plain.
    fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Index {
            /// The shard of each tensor.
            weight_map: HashMap<String, String>,
            #[serde(default)]
            metadata: serde_json::Value,
        }

        let index: Index = serde_json::from_slice(&files::read(path)?)
            .map_err(|error| Error::bad_file(path, error))?;
        let names: BTreeSet<_> = index.weight_map.into_values().collect();
        if let Some(name) = names.iter().find(|name| !files::is_plain_name(name)) {
            let reason = format!("`{name}` is not a plain file name");
            return Err(Error::bad_file(path, reason));
        }
        Ok(Self {
            names,
            size: index.metadata["total_size"].as_u64().unwrap_or(0),
        })
    }
}
