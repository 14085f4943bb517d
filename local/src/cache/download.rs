//! Fetches a model's files from a Hugging Face hub, resuming where an earlier try stopped.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use reqwest::header::{ETAG, RANGE};
use reqwest::{Response, StatusCode};
use serde::Deserialize;

use crate::cache::chat_model::Settings;
use crate::caller::Caller;
use crate::error::{Error, Result};

/// How often a waiting download looks for its caller, and a running one reports.
const TICK: Duration = Duration::from_millis(100);
/// Tries for one file, as long as each gets further than the last.
const TRIES: usize = 20;

pub(crate) struct Hub<'a> {
    settings: &'a Settings,
    caller: &'a Caller<'a>,
    client: reqwest::Client,
    /// Downloads run on the model's thread, so that their file writes block nothing else.
    runtime: tokio::runtime::Runtime,
}

impl<'a> Hub<'a> {
    pub(crate) fn new(settings: &'a Settings, caller: &'a Caller) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(Error::internal)?;
        let client = reqwest::Client::builder()
            .user_agent(concat!("agent-reach/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(20))
            .read_timeout(settings.read_timeout)
            .build()
            .map_err(|error| failed(&settings.endpoint, error))?;
        Ok(Self {
            settings,
            caller,
            client,
            runtime,
        })
    }

    /// Fetches the weights, whether they are one file or shards.
    pub(crate) fn fetch_weights(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: HashMap<String, String>,
        }
        let refusal = match self.fetch("model.safetensors", folder) {
            Err(refusal @ Error::Refused { .. }) => refusal,
            other => return Ok(vec![other?]),
        };
        let path = match self.fetch("model.safetensors.index.json", folder) {
            Err(Error::Refused { .. }) => return Err(refusal),
            other => other?,
        };
        let index = fs::read(&path).map_err(Error::cache(&path))?;
        let index: Index = serde_json::from_slice(&index).map_err(|e| Error::bad_file(&path, e))?;
        let names: BTreeSet<_> = index.weight_map.into_values().collect();
        if let Some(name) = names.iter().find(|name| !is_plain_name(name)) {
            return Err(Error::bad_file(
                &path,
                format!("`{name}` is not a plain file name"),
            ));
        }
        names.iter().map(|name| self.fetch(name, folder)).collect()
    }

    /// Fetches one file into `folder`, unless it is there. The caller holds the model's lock.
    pub(crate) fn fetch(&self, name: &str, folder: &Path) -> Result<PathBuf> {
        let (target, partial) = (folder.join(name), folder.join(format!("{name}.part")));
        if target.exists() {
            return Ok(target);
        }
        for attempt in 1.. {
            let before = size(&partial);
            let outcome = self.runtime.block_on(async {
                tokio::select! {
                    outcome = self.transfer(name, &partial) => outcome,
                    error = self.abandoned() => Err(error),
                }
            });
            match outcome {
                Ok(()) => break,
                Err(error @ Error::Download { .. })
                    if attempt < TRIES && size(&partial) > before =>
                {
                    tracing::debug!(%error, "resuming the download");
                }
                Err(error) => return Err(error),
            }
        }
        fs::rename(&partial, &target).map_err(Error::cache(&target))?;
        Ok(target)
    }

    async fn abandoned(&self) -> Error {
        loop {
            tokio::time::sleep(TICK).await;
            if let Err(error) = self.caller.check() {
                return error;
            }
        }
    }

    async fn transfer(&self, name: &str, partial: &Path) -> Result<()> {
        let url = format!(
            "{}/{}/resolve/main/{name}",
            self.settings.endpoint, self.settings.model
        );
        let stamp_path = partial.with_extension("stamp");
        let mut done = size(partial);
        let mut response = self.get(&url, done).await?;
        // Joining parts of two versions would give weights that load and talk nonsense.
        let resumed = response.status() == StatusCode::PARTIAL_CONTENT
            && fs::read_to_string(&stamp_path).is_ok_and(|saved| saved == stamp(&response, done));
        if !resumed {
            done = 0;
            if response.status() != StatusCode::OK {
                response = self.get(&url, 0).await?;
            }
        }
        let file = if resumed {
            File::options().append(true).open(partial)
        } else {
            File::create(partial)
        };
        let mut file = file.map_err(Error::cache(partial))?;
        fs::write(&stamp_path, stamp(&response, done)).map_err(Error::cache(&stamp_path))?;

        let activity = format!("Downloading {name}");
        let total = response.content_length().map(|rest| done + rest);
        let mut reported: Option<Instant> = None;
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|error| failed(&url, error))?
        {
            if reported.is_none_or(|at| at.elapsed() >= TICK) {
                // With no known size, stay short of the total: reaching it means the end.
                self.caller
                    .report(&activity, done, total.unwrap_or(done + 1));
                reported = Some(Instant::now());
            }
            file.write_all(&chunk).map_err(Error::cache(partial))?;
            done += chunk.len() as u64;
        }
        file.sync_all().map_err(Error::cache(partial))?;
        self.caller.report(&activity, done, done);
        Ok(())
    }

    async fn get(&self, url: &str, from: u64) -> Result<Response> {
        let mut request = self.client.get(url);
        if let Some(token) = &self.settings.token {
            // reqwest drops this when redirected to another host.
            request = request.bearer_auth(token);
        }
        if from > 0 {
            request = request.header(RANGE, format!("bytes={from}-"));
        }
        let response = request.send().await.map_err(|error| failed(url, error))?;
        match response.status().as_u16() {
            200 => Ok(response),
            206 | 416 if from > 0 => Ok(response),
            status @ (401 | 403 | 404) => Err(Error::Refused {
                url: shown(url),
                status,
            }),
            status => Err(Error::Download {
                url: shown(url),
                reason: format!("the server answered {status}"),
            }),
        }
    }
}

/// Whether `name` is safe as one part of a path or URL.
pub(crate) fn is_plain_name(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('.')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Identifies the version of the file whose bytes from `from` on are in `response`.
fn stamp(response: &Response, from: u64) -> String {
    format!(
        "{:?} {:?}",
        response.headers().get(ETAG),
        response.content_length().map(|rest| from + rest)
    )
}

fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

/// A mirror's address may hold a password.
fn shown(url: &str) -> String {
    reqwest::Url::parse(url)
        .ok()
        .and_then(|mut parsed| parsed.set_password(None).ok().map(|()| parsed.into()))
        .unwrap_or_else(|| url.into())
}

fn failed(url: &str, error: reqwest::Error) -> Error {
    // Only the innermost cause says what happened; the outer ones may hold a signed address.
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
        error.source()
    });
    Error::Download {
        url: shown(url),
        reason: causes.last().map(ToString::to_string).unwrap_or_default(),
    }
}
