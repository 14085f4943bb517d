//! The articles of one tool, ready to be searched.
//!
//! Nothing is read until the library is prepared or first searched, so a run that never searches
//! waits for nothing. The work is then done in a task of its own, and goes on if a search gives up
//! on it. Keywords are ready first, and serve alone for as long as the vectors are not.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use reach_shared::article::Found;
use reach_shared::topology::{Knowledge, Topology};
use reach_shared::{private, text};
use tempfile::TempDir;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::DropGuard;

use super::files::Listing;
use super::index::Index;
use super::job::{Job, blocking};
use super::meanings::Meanings;
use super::search::{Meaning, search};
use super::vectors::{Digest, unit};
use crate::model::Embedder;
use crate::words::Query;

/// A longer query is searched for by its start.
const MAX_QUERY_CHARS: usize = 2000;
/// How long after a failure to embed the articles a search has that tried again.
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// The articles of one tool.
pub struct Library {
    loader: Arc<Loader>,
    _stop_on_drop: DropGuard,
}

/// What the task that opens a library shares with it.
struct Loader {
    settings: Knowledge,
    /// The topology's folder.
    folder: PathBuf,
    /// Where the index is kept.
    index_folder: PathBuf,
    embedder: Option<Arc<Embedder>>,
    job: Job,
    state: watch::Sender<State>,
}

/// How far a library has got with opening.
#[derive(Clone, Default)]
struct State {
    is_loading: bool,
    /// The passages, or why they could not be indexed.
    index: Option<Result<Opened, String>>,
    meanings: Option<Arc<Meanings>>,
    /// When embedding them last failed.
    failed_at: Option<Instant>,
}

impl State {
    fn needs_loading(&self) -> bool {
        let is_time_to_retry = self.failed_at.is_some_and(|at| at.elapsed() >= RETRY_AFTER);
        !self.is_loading && (!matches!(self.index, Some(Ok(_))) || is_time_to_retry)
    }

    /// Whether a search has nothing to wait for. None waits for a model that has failed before.
    fn is_settled(&self) -> bool {
        !self.is_loading || self.failed_at.is_some()
    }

    fn index(&self) -> Result<Arc<Index>, String> {
        match &self.index {
            Some(Ok(opened)) => Ok(opened.index.clone()),
            Some(Err(cause)) => Err(format!("the articles cannot be indexed: {cause}")),
            None => Err("the articles are still being indexed".into()),
        }
    }
}

/// An index, and the folder that it is in.
#[derive(Clone)]
struct Opened {
    index: Arc<Index>,
    folder: PathBuf,
    /// The folder is removed with this, if it is a temporary one.
    _temporary: Option<Arc<TempDir>>,
}

impl Library {
    pub(super) fn new(
        settings: &Knowledge,
        topology: &Topology,
        embedder: Option<Arc<Embedder>>,
        job: Job,
    ) -> Self {
        // Tools and topologies with the same paths share an index, and others leave it alone.
        let name = Digest::of(&format!("{:?}", settings.paths));
        let indexes = topology.state_folder().join("knowledge");
        Self {
            _stop_on_drop: job.stop.clone().drop_guard(),
            loader: Arc::new(Loader {
                settings: settings.clone(),
                folder: topology.folder.clone(),
                index_folder: indexes.join(format!("{:016x}", name.0)),
                embedder,
                job,
                state: watch::Sender::default(),
            }),
        }
    }

    /// Indexes and embeds whatever has changed. A failure to embed is only logged.
    pub async fn prepare(&self) -> Result<(), String> {
        self.state_by(None).await.index().map(drop)
    }

    /// Finds the passages for a query, best first. If the vectors are not there `by` a certain
    /// time, it goes by keywords alone. `to_embed` is the query as the embedding model may see it.
    pub async fn search(
        &self,
        query: &str,
        to_embed: &str,
        by: Option<Instant>,
    ) -> Result<Vec<Found>, String> {
        let state = self.state_by(by).await;
        let index = state.index()?;
        let text = text::head(query.trim(), MAX_QUERY_CHARS);
        let query = Query::new(text, &index.languages);
        // To a model, one number or code is much like another.
        let mut vector = None;
        if let Some(meanings) = &state.meanings
            && query.has_words()
        {
            let to_embed = text::head(to_embed.trim(), MAX_QUERY_CHARS);
            vector = until(by, self.embed_query(to_embed, meanings))
                .await
                .flatten();
        }

        let loader = self.loader.clone();
        blocking(move || {
            let meaning = match (&vector, &state.meanings) {
                (Some(query), Some(passages)) => Some(Meaning { query, passages }),
                _ => None,
            };
            search(&index, &query, meaning, &loader.settings)
                .map_err(|error| format!("the articles cannot be searched: {error}"))
        })
        .await
    }

    /// The vectors of its passages, if they are ready.
    pub(super) fn meanings(&self) -> Option<Arc<Meanings>> {
        self.loader.state.borrow().meanings.clone()
    }

    /// Starts whatever is left to do, and returns the state once that is done or time is up.
    async fn state_by(&self, deadline: Option<Instant>) -> State {
        let state = &self.loader.state;
        let must_load = state.send_if_modified(|state| {
            let must_load = state.needs_loading();
            state.is_loading |= must_load;
            must_load
        });
        if must_load {
            tokio::spawn(self.loader.clone().load());
        }
        until(deadline, state.subscribe().wait_for(State::is_settled)).await;
        state.borrow().clone()
    }

    async fn embed_query(&self, text: &str, meanings: &Meanings) -> Option<Vec<f32>> {
        let vector = self.loader.embedder.as_ref()?.embed(text).await?.vector;
        if !meanings.is_comparable(&vector) {
            tracing::warn!(
                "[embeddings] now gives vectors of another length, so only keywords are used; \
                 delete {} and start again",
                self.loader.index_folder.display()
            );
            return None;
        }
        Some(unit(vector))
    }
}

impl Loader {
    async fn load(self: Arc<Self>) {
        let known = self.state.borrow().index.clone();
        let opened = match known {
            Some(Ok(opened)) => Ok(opened),
            _ => {
                let loader = self.clone();
                blocking(move || loader.open_index()).await
            }
        };
        let index = Some(opened.clone());
        self.state.send_modify(|state| state.index = index);

        if let (Ok(opened), Some(embedder)) = (opened, &self.embedder) {
            let meanings = Meanings::open(&opened.folder, opened.index, embedder, &self.job);
            match self.job.stop.run_until_cancelled(meanings).await {
                Some(Ok(meanings)) => self.state.send_modify(|state| {
                    state.meanings = Some(Arc::new(meanings));
                    state.failed_at = None;
                }),
                Some(Err(error)) => {
                    tracing::warn!(error, "[embeddings] failed, so only keywords are used");
                    let now = Some(Instant::now());
                    self.state.send_modify(|state| state.failed_at = now);
                }
                None => {}
            }
        }
        self.state.send_modify(|state| state.is_loading = false);
    }

    fn open_index(&self) -> Result<Opened, String> {
        let mut folder = self.index_folder.clone();
        let mut temporary = None;
        // A node whose store is on a server may have no folder that it can write to.
        if let Err(error) = create_writable(&folder) {
            let path = folder.display();
            tracing::warn!(%path, %error, "the index is kept only until this process ends");
            let own = tempfile::tempdir().map_err(|error| error.to_string())?;
            folder = own.path().to_owned();
            temporary = Some(Arc::new(own));
        }
        let listing = Listing::of(&self.settings, &self.folder);
        let index = Index::open(&folder, &listing, &self.job).map_err(|error| error.to_string())?;
        if self.job.stop.is_cancelled() {
            return Err("the runtime is shutting down".into());
        }
        Ok(Opened {
            index: Arc::new(index),
            folder,
            _temporary: temporary,
        })
    }
}

fn create_writable(folder: &Path) -> std::io::Result<()> {
    private::create_folder(folder.parent().unwrap_or(folder))?;
    private::create_folder(folder)?;
    tempfile::tempfile_in(folder).map(drop)
}

/// Waits for some work, but not beyond a deadline if there is one.
async fn until<T>(deadline: Option<Instant>, work: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(deadline) => timeout_at(deadline, work).await.ok(),
        None => Some(work.await),
    }
}
