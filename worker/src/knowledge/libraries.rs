//! The libraries of a topology, one for each tool with `knowledge`.

use std::sync::Arc;

use indexmap::IndexMap;
use reach_shared::article::{Found, Source};
use reach_shared::journal::state::{Ledger, RunState};
use reach_shared::text::suggest;
use reach_shared::topology::{Privacy, Topology};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::job::Job;
use super::library::Library;
use super::sources::{Attribution, Shown};
use crate::model::{Embedder, OnProgress};

/// Every library of a topology, by the name of its tool.
pub struct Libraries {
    by_tool: IndexMap<String, Arc<Library>>,
    embedder: Option<Arc<Embedder>>,
    stop: CancellationToken,
}

impl Libraries {
    /// Reads no file yet.
    pub(crate) fn new(
        topology: &Topology,
        embedder: Option<&Arc<Embedder>>,
        progress: Option<OnProgress>,
    ) -> Self {
        let progress = progress.unwrap_or_else(|| Arc::new(|_| {}));
        let stop = CancellationToken::new();
        let mut by_tool = IndexMap::new();
        for (name, tool) in &topology.file.tools {
            if let Some(settings) = &tool.knowledge {
                let job = Job {
                    tool: name.clone(),
                    progress: progress.clone(),
                    stop: stop.child_token(),
                };
                let library = Library::new(settings, topology, embedder.cloned(), job);
                by_tool.insert(name.clone(), Arc::new(library));
            }
        }
        Self {
            by_tool,
            embedder: embedder.cloned(),
            stop,
        }
    }

    /// The library of the tool with this name.
    pub fn of_tool(&self, name: &str) -> Result<Arc<Library>, String> {
        self.by_tool.get(name).cloned().ok_or_else(|| {
            let fix = suggest(name, self.by_tool.keys().map(String::as_str));
            format!("there is no tool `{name}` with `knowledge`; {fix}")
        })
    }

    /// Brings every library up to date, which otherwise its first search waits for.
    pub async fn prepare(&self) -> Result<(), String> {
        for (name, library) in &self.by_tool {
            let prepared = library.prepare().await;
            prepared.map_err(|cause| format!("the tool `{name}`: {cause}"))?;
        }
        Ok(())
    }

    /// Stops any indexing. What has been done is kept.
    pub(crate) fn close(&self) {
        self.stop.cancel();
    }

    /// Works out which articles the answer of a run rests on. It is `None` if none was found.
    pub fn sources(
        &self,
        ledger: &Ledger,
        answer: &str,
        privacy: &Privacy,
    ) -> Option<impl Future<Output = Vec<Source>> + use<>> {
        if self.by_tool.is_empty() {
            return None;
        }
        let mut shown = self.shown_in(&ledger.run);
        // A model that calls nothing may answer from what it found a turn ago.
        if ledger.run.calls().next().is_none()
            && let Some(previous) = ledger.earlier.last()
        {
            shown.extend(self.shown_in(previous));
        }
        if shown.is_empty() {
            return None;
        }
        let mut question = ledger.run.arrival.input.clone();
        let mut answer = answer.to_owned();
        if privacy.masks() && self.embedder.is_some() {
            // Both may go to the embedding model.
            let mut stand_ins = ledger.stand_ins(privacy);
            stand_ins.remove_unfindable(&mut question);
            stand_ins.remove_unfindable(&mut answer);
        }
        let attribution = Attribution {
            question,
            answer,
            shown,
            embedder: self.embedder.clone(),
        };
        Some(attribution.sources())
    }

    /// The passages that the searches of a run found.
    fn shown_in(&self, run: &RunState) -> Vec<Shown> {
        let mut shown = Vec::new();
        for (_, call) in run.calls() {
            if let Some(library) = self.by_tool.get(&call.tool)
                && let Some(result) = call.result()
            {
                shown.extend(passages(result.value.to_value(), library));
            }
        }
        // A stage that was carried over from the previous turn has its result, but not its call.
        for task in run.tasks.iter().filter(|task| task.node.carried) {
            if let Some(call) = &task.node.call
                && let Some(library) = self.by_tool.get(&call.tool)
            {
                shown.extend(passages(task.result().unwrap_or_default(), library));
            }
        }
        shown
    }
}

/// The passages in a search's result. That of a failed search has none.
fn passages(result: Value, library: &Library) -> impl Iterator<Item = Shown> {
    let all: Vec<Found> = serde_json::from_value(result).unwrap_or_default();
    all.into_iter().map(|found| Shown {
        found,
        meanings: library.meanings(),
    })
}
