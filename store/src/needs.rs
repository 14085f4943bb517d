//! What a topology must be and have to carry a run on.
//!
//! A run's row holds this as one text, so that a node can pass over runs that are not for it
//! without reading them. The text is words: the topology's name after an `@`, and the names of
//! workers and tools.

use std::collections::BTreeSet;

use reach_shared::journal::state::RunState;
use reach_shared::topology::{COORDINATOR, File};

const TOPOLOGY_SIGN: char = '@';

/// The needs of a stored run.
#[derive(Debug, Clone, Copy)]
pub struct Needs<'a>(pub &'a str);

impl<'a> Needs<'a> {
    /// The name of the run's topology, if that is another than this one.
    pub fn other_topology(self, file: &File) -> Option<&'a str> {
        let name = self.0.split(' ').next()?.strip_prefix(TOPOLOGY_SIGN)?;
        if name == as_word(&file.name) {
            None
        } else {
            Some(name)
        }
    }

    /// The workers and tools that it needs.
    pub fn names(self) -> impl Iterator<Item = &'a str> {
        let words = self.0.split_whitespace();
        words.filter(|word| !word.starts_with(TOPOLOGY_SIGN))
    }
}

/// The text for a run that needs these workers and tools.
pub(crate) fn text<'a>(run: &RunState, names: impl IntoIterator<Item = &'a str>) -> String {
    let mut text = String::new();
    if let Some(topology) = &run.arrival.topology {
        text.push(TOPOLOGY_SIGN);
        text += &as_word(topology);
    }
    for name in names {
        if !text.is_empty() {
            text.push(' ');
        }
        text += name;
    }
    text
}

/// The text for a run as it stands: the workers of its open tasks, and the tools of its open calls.
/// It is `None` if there are none, and the text from before then stays.
pub(crate) fn of_run(run: &RunState) -> Option<String> {
    let mut names = BTreeSet::new();
    for task in &run.tasks {
        if task.ending.is_none() && task.node.worker != COORDINATOR {
            names.insert(task.node.worker.as_str());
        }
    }
    for (_, call) in run.calls() {
        if call.reaches_a_tool() && call.result().is_none() {
            names.insert(call.tool.as_str());
        }
    }
    if names.is_empty() {
        return None;
    }
    Some(text(run, names))
}

/// A file's name may have spaces, which here stand between words.
fn as_word(name: &str) -> String {
    name.replace(char::is_whitespace, "_")
}
