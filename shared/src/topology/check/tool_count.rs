//! The check that no model is offered more tools than its provider takes.

use std::iter;

use crate::topology::fault::Fault;
use crate::topology::keys::file::{File, Split};
use crate::topology::keys::model::{DEFAULT_MODEL, Model, Protocol, Provider, ToolCalls};

/// The services that speak Chat Completions refuse a request with more tools than this.
const MOST_TOOLS: usize = 128;

/// The runtime offers at most this many tools of its own beside a worker's.
pub const MOST_BUILTINS: usize = 7;

const MOST_OWN_TOOLS: usize = MOST_TOOLS - MOST_BUILTINS;

/// Finds the workers that hold too many tools, and a planner that has too many workers.
pub(crate) fn find_excess(file: &File) -> Vec<Fault> {
    let mut faults = Vec::new();
    for (name, worker) in &file.workers {
        let count = file.held(&worker.tools).len();
        if let Some(limit) = broken_limit(count, &worker.model, file) {
            faults.push(Fault::new(
                &["workers", name, "tools"],
                format!("`{name}` holds {count} tools, {limit}"),
                "list only those that it needs, or share them out among several workers",
            ));
        }
    }
    let planner = match &file.coordinator {
        Some(coordinator) => &coordinator.model,
        None => DEFAULT_MODEL,
    };
    let count = file.workers.len();
    if matches!(file.split(), Split::Planned)
        && let Some(limit) = broken_limit(count, planner, file)
    {
        faults.push(Fault::new(
            &["workers"],
            format!("the coordinator calls its {count} workers as tools, {limit}"),
            "join some workers, or declare a pipeline",
        ));
    }
    faults
}

/// Words the limit that `count` tools would break on a model or one of its fallbacks, if any.
fn broken_limit(count: usize, model: &str, file: &File) -> Option<String> {
    if count <= MOST_OWN_TOOLS {
        return None;
    }
    let fallbacks = file.models.get(model)?.fallback.iter();
    let mut route = iter::once(model).chain(fallbacks.map(String::as_str));
    let limited = route.find(|name| file.models.get(*name).is_some_and(is_limited))?;
    Some(format!(
        "but the model `{limited}` takes {MOST_TOOLS}, \
         of which the runtime's own leave {MOST_OWN_TOOLS}"
    ))
}

fn is_limited(model: &Model) -> bool {
    let is_own_server = matches!(
        model.provider,
        Provider::Ollama | Provider::Vllm | Provider::LlamaCpp
    );
    model.provider.protocol() == Some(Protocol::Chat)
        && model.tool_calls == ToolCalls::Native
        && !is_own_server
}
