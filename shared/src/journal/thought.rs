//! What a worker thought about its own work, as the journal keeps it. Every quote here was found in an observation.

use serde::{Deserialize, Serialize};

use crate::card::CardId;
use crate::id::{CallId, RunId, TaskId};
use crate::journal::defaults::is_default;
use crate::journal::ending::Ending;

/// What a node of a Ralph plan sets out to show. Its action is the node's `text`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hypothesis {
    pub premise: String,
    pub expected: String,
    /// The node whose observation called for it. Without one, the request did.
    #[serde(skip_serializing_if = "is_default")]
    pub cites: Option<TaskId>,
    /// The answer depends on it.
    #[serde(skip_serializing_if = "is_default")]
    pub key: bool,
}

/// One round of a Ralph task, once the runtime has checked it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Iteration {
    #[serde(skip_serializing_if = "is_default")]
    pub tested: Vec<Tested>,
    #[serde(skip_serializing_if = "is_default")]
    pub reflection: Option<Reflection>,
    #[serde(skip_serializing_if = "is_default")]
    pub conclusion: Option<Conclusion>,
    /// The plan before it brought a new observation.
    pub progress: bool,
    /// What the model said that was not taken, and why.
    #[serde(skip_serializing_if = "is_default")]
    pub dropped: Vec<String>,
}

/// A hypothesis, accepted or rejected on its observation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tested {
    pub node: TaskId,
    pub accepted: bool,
    pub quote: String,
}

/// An answer that cites real observations.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conclusion {
    pub ending: Ending,
    pub cites: Vec<Citation>,
}

/// Where a quote was found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Citation {
    /// Set for an earlier run of the conversation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<RunId>,
    pub task: TaskId,
    /// Absent for a task's own result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub call: Option<CallId>,
    pub quote: String,
}

/// The answers to the three questions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reflection {
    pub goal_met: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub missing: String,
    #[serde(skip_serializing_if = "is_default")]
    pub mistake: Option<Mistake>,
    #[serde(skip_serializing_if = "is_default")]
    pub lesson: Option<Lesson>,
    #[serde(skip_serializing_if = "is_default")]
    pub applied: Vec<Applied>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mistake {
    pub what: String,
    pub cites: Citation,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lesson {
    pub title: String,
    pub scene: String,
    pub rule: String,
    pub counterexample: String,
}

/// A card that the task acted on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Applied {
    pub card: CardId,
    pub held: bool,
    /// A result that bears this out. One that failed or is empty does not.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cites: Option<Citation>,
}
