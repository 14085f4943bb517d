//! Ways to read what the runtime sent to a model: who asked, with which tools and which results.

use agent_reach::model::{Message, ModelRequest, ScriptedModel};

use super::assertions::text_of;

/// The name of the worker that a request comes from, or `coordinator`.
///
/// The tests' topologies begin all instructions with `INSTRUCTIONS-<name>`. For a request that
/// begins otherwise the name is empty.
pub(crate) fn asker(request: &ModelRequest) -> &str {
    match request.instructions.strip_prefix("INSTRUCTIONS-") {
        Some(rest) => rest.lines().next().unwrap_or(""),
        None => "",
    }
}

/// The requests that one worker has made of the model, oldest first.
pub(crate) fn requests_of(model: &ScriptedModel, worker: &str) -> Vec<ModelRequest> {
    model
        .requests()
        .into_iter()
        .filter(|request| asker(request) == worker)
        .collect()
}

/// The tool results that a request shows to the model, oldest first.
pub(crate) fn results(request: &ModelRequest) -> Vec<String> {
    let mut results = Vec::new();
    for message in &request.messages {
        if let Message::Tool { content, .. } = message {
            results.push(content.clone());
        }
    }
    results
}

/// The tool results in the model's latest request.
pub(crate) fn last_results(model: &ScriptedModel) -> Vec<String> {
    results(model.requests().last().unwrap())
}

/// Whether a request asks the model what a finished task has taught.
pub(crate) fn is_reflection(request: &ModelRequest) -> bool {
    request.instructions.contains("This task is over")
}

/// The debug text of all the messages in the model's latest step. A reflection is not a step.
pub(crate) fn last_seen(model: &ScriptedModel) -> String {
    let requests = model.requests();
    let latest_step = requests.iter().rfind(|request| !is_reflection(request));
    text_of(&latest_step.unwrap().messages)
}

/// The names of the tools that a request offers, without the runtime's own `reach_*` tools.
pub(crate) fn offered(request: &ModelRequest) -> Vec<&str> {
    request
        .tools
        .iter()
        .map(|tool| tool.name.as_str())
        .filter(|name| !name.starts_with("reach_"))
        .collect()
}
