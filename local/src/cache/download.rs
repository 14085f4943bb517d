//! Fetches a model's files from a Hugging Face hub, resuming where an earlier try stopped.
//!
//! A file is written to `NAME.part`, and renamed once it is whole. `NAME.stamp` says which version
//! of the file the part is from.
//!
//! The `hf-hub` crate does not do this for us because, as of 1.0, it cannot resume: it starts an
//! interrupted file of gigabytes again from its first byte. It would also add some fifty crates to
//! the build.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use reqwest::header::{ETAG, RANGE};
use reqwest::{Response, StatusCode, Url};
use serde_json::Value;

use crate::caller::Caller;
use crate::error::{Error, Result};
use crate::files;
use crate::settings::Settings;

/// How often a download checks that its caller still waits, and reports its progress.
const TICK: Duration = Duration::from_millis(100);
/// The most tries for one file. Each must also get further than the last.
const MAX_TRIES: usize = 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// One model's repository on a hub. Whoever fetches from it holds the model's lock.
pub(super) struct Hub<'a> {
    settings: &'a Settings,
    pub repository: &'a str,
    caller: &'a Caller<'a>,
    client: reqwest::Client,
    /// Downloads run on the model's thread, so that their file writes block nothing else.
    runtime: tokio::runtime::Runtime,
}

/// What the hub says of a repository.
pub(super) struct Listing {
    /// The files at its top whose names are safe as paths.
    pub file_names: Vec<String>,
    /// The architecture of its GGUF files, or null if the hub does not tell.
    pub gguf_architecture: Value,
}

/// How much of a file is on disk.
pub(super) struct Arrived {
    pub name: String,
    /// Where it is at the moment.
    pub path: PathBuf,
    /// It is 0 whenever the download begins anew.
    pub bytes: u64,
    /// The size of the whole file. While that is not known, it stays just above `bytes`.
    pub size: u64,
}

/// Is told how a download goes, and last of all of the whole file.
type Watch<'a> = &'a mut dyn FnMut(Arrived);

impl<'a> Hub<'a> {
    pub(super) fn new(
        settings: &'a Settings,
        repository: &'a str,
        caller: &'a Caller,
    ) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(Error::internal)?;
        let client = reqwest::Client::builder()
            .user_agent(concat!("agent-reach/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(settings.read_timeout)
            .build()
            .map_err(|error| network_error(&settings.endpoint, error))?;
        Ok(Self {
            settings,
            repository,
            caller,
            client,
            runtime,
        })
    }

    /// Asks what the repository holds. The answer passes through `folder`.
    pub(super) fn list(&self, folder: &Path) -> Result<Listing> {
        let url = format!("{}/api/models/{}", self.settings.endpoint, self.repository);
        let path = self.fetch_from(&url, "listing.json", folder, &mut |_| ())?;
        let json = fs::read(&path).map_err(Error::cache(&path))?;
        // The next try asks again, since the repository may have changed.
        fs::remove_file(&path).map_err(Error::cache(&path))?;
        let json: Value = serde_json::from_slice(&json).map_err(|error| Error::Download {
            url: without_password(&url),
            reason: format!("the answer is not a list of files ({error})"),
        })?;

        let mut file_names = Vec::new();
        for file in json["siblings"].as_array().into_iter().flatten() {
            if let Some(name) = file["rfilename"].as_str()
                && files::is_plain_name(name)
            {
                file_names.push(name.into());
            }
        }
        Ok(Listing {
            file_names,
            gguf_architecture: json["gguf"]["architecture"].clone(),
        })
    }

    /// Fetches one file into `folder`, unless it is there, and returns its path.
    pub(super) fn fetch(&self, name: &str, folder: &Path) -> Result<PathBuf> {
        let activity = format!("Downloading {name}");
        let mut is_shown = false;
        self.fetch_watched(name, folder, &mut |arrived| {
            is_shown |= arrived.bytes < arrived.size;
            if is_shown {
                self.caller.report(&activity, arrived.bytes, arrived.size);
            }
        })
    }

    /// Fetches likewise, and leaves it to `watch` to show the progress.
    pub(super) fn fetch_watched(&self, name: &str, folder: &Path, watch: Watch) -> Result<PathBuf> {
        let endpoint = &self.settings.endpoint;
        let url = format!("{endpoint}/{}/resolve/main/{name}", self.repository);
        self.fetch_from(&url, name, folder, watch)
    }

    fn fetch_from(&self, url: &str, name: &str, folder: &Path, watch: Watch) -> Result<PathBuf> {
        let target = folder.join(name);
        if !target.exists() {
            let partial = folder.join(format!("{name}.part"));
            self.complete(url, name, &partial, watch)?;
            fs::rename(&partial, &target).map_err(Error::cache(&target))?;
        }
        let size = file_size(&target);
        watch(Arrived {
            name: name.into(),
            path: target.clone(),
            bytes: size,
            size,
        });
        Ok(target)
    }

    /// Completes the file `partial`, and resumes for as long as each try gets further.
    fn complete(&self, url: &str, name: &str, partial: &Path, watch: Watch) -> Result<()> {
        let mut tries = 0;
        loop {
            tries += 1;
            let size_before = file_size(partial);
            let outcome = self.runtime.block_on(async {
                tokio::select! {
                    outcome = self.transfer(url, name, partial, watch) => outcome,
                    error = self.until_caller_leaves() => Err(error),
                }
            });
            let may_resume = file_size(partial) > size_before && tries < MAX_TRIES;
            match outcome {
                Err(error @ Error::Download { .. }) if may_resume => {
                    tracing::debug!(%error, "resuming the download");
                }
                outcome => return outcome,
            }
        }
    }

    async fn until_caller_leaves(&self) -> Error {
        loop {
            tokio::time::sleep(TICK).await;
            if let Err(error) = self.caller.check() {
                return error;
            }
        }
    }

    async fn transfer(
        &self,
        url: &str,
        name: &str,
        partial: &Path,
        watch: Watch<'_>,
    ) -> Result<()> {
        let stamp_path = partial.with_extension("stamp");
        let mut rest = self.request_rest(url, partial, &stamp_path).await?;

        let file = if rest.start > 0 {
            File::options().append(true).open(partial)
        } else {
            File::create(partial)
        };
        let mut file = file.map_err(Error::cache(partial))?;
        fs::write(&stamp_path, rest.stamp()).map_err(Error::cache(&stamp_path))?;

        let size = rest.file_size();
        let mut done = rest.start;
        let mut reported_at: Option<Instant> = None;
        let broke_off = |error| network_error(url, error);
        while let Some(chunk) = rest.response.chunk().await.map_err(broke_off)? {
            if reported_at.is_none_or(|at| at.elapsed() >= TICK) {
                watch(Arrived {
                    name: name.into(),
                    path: partial.into(),
                    bytes: done,
                    size: size.unwrap_or(done + 1),
                });
                reported_at = Some(Instant::now());
            }
            file.write_all(&chunk).map_err(Error::cache(partial))?;
            done += chunk.len() as u64;
        }
        file.sync_all().map_err(Error::cache(partial))
    }

    /// Asks for what `partial` lacks. That is the whole file if the server cannot send a part, or
    /// if the file has changed: two versions joined would load, and then talk nonsense.
    async fn request_rest(&self, url: &str, partial: &Path, stamp_path: &Path) -> Result<Rest> {
        let rest = self.get(url, file_size(partial)).await?;
        let is_same_version = || fs::read_to_string(stamp_path).is_ok_and(|s| s == rest.stamp());
        match rest.response.status() {
            StatusCode::PARTIAL_CONTENT if is_same_version() => Ok(rest),
            // The server sends the whole file, whatever was asked for.
            StatusCode::OK => Ok(Rest { start: 0, ..rest }),
            _ => self.get(url, 0).await,
        }
    }

    /// Asks for a file from the byte `start` on.
    async fn get(&self, url: &str, start: u64) -> Result<Rest> {
        let mut request = self.client.get(url);
        if let Some(token) = &self.settings.token {
            // reqwest drops this when redirected to another host.
            request = request.bearer_auth(token);
        }
        if start > 0 {
            request = request.header(RANGE, format!("bytes={start}-"));
        }
        let sent = request.send().await;
        let response = sent.map_err(|error| network_error(url, error))?;

        let status = response.status();
        match status {
            StatusCode::OK => Ok(Rest { response, start }),
            StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE if start > 0 => {
                Ok(Rest { response, start })
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND => {
                Err(Error::Refused {
                    url: without_password(url),
                    status: status.as_u16(),
                })
            }
            _ => Err(Error::Download {
                url: without_password(url),
                reason: format!("the server answered {}", status.as_u16()),
            }),
        }
    }
}

/// A response that carries a file from the byte `start` to its end.
struct Rest {
    response: Response,
    start: u64,
}

impl Rest {
    /// The size of the whole file, if the server tells.
    fn file_size(&self) -> Option<u64> {
        Some(self.start + self.response.content_length()?)
    }

    /// Identifies the version of the file.
    fn stamp(&self) -> String {
        let etag = self.response.headers().get(ETAG);
        format!("{etag:?} {:?}", self.file_size())
    }
}

/// The size of a file, or zero if there is none.
fn file_size(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

/// Makes a URL fit to show, since a mirror's address may hold a password.
fn without_password(url: &str) -> String {
    if let Ok(mut parsed) = Url::parse(url)
        && parsed.set_password(None).is_ok()
    {
        return parsed.into();
    }
    url.into()
}

/// Keeps only the innermost cause. It says what happened, while the outer ones may hold a signed
/// address.
fn network_error(url: &str, error: reqwest::Error) -> Error {
    let error = error.without_url();
    let mut innermost: &dyn std::error::Error = &error;
    while let Some(cause) = innermost.source() {
        innermost = cause;
    }
    Error::Download {
        url: without_password(url),
        reason: innermost.to_string(),
    }
}
