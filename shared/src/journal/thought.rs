//! What a worker thought about its own work, as the journal keeps it.
//!
//! A model's words get here only after the runtime has checked them, so every quote was found in
//! a real observation. These types are parts of events, and are stored for good like them.

use serde::{Deserialize, Serialize};

use crate::card::CardId;
use crate::exhibit::Shown;
use crate::id::{CallId, RunId, TaskId};
use crate::journal::defaults::is_default;
use crate::journal::ending::Ending;
use crate::journal::outcome::evidence::Standing;

/// What a node of a Ralph plan sets out to show. Its action is the node's `text`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hypothesis {
    /// What is supposed. It is empty for a node that only calculates, reads on or shows.
    pub premise: String,
    /// What the action should observe if the premise is true.
    pub expected: String,
    /// The node whose observation called for it. Without one, the request did.
    #[serde(skip_serializing_if = "is_default")]
    pub cites: Option<TaskId>,
    /// Whether the answer depends on it.
    #[serde(skip_serializing_if = "is_default")]
    pub key: bool,
}

/// One round of a Ralph task, once the runtime has checked it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Iteration {
    /// The hypotheses that it judged.
    #[serde(skip_serializing_if = "is_default")]
    pub tested: Vec<Tested>,
    /// What the worker made of its work so far.
    #[serde(skip_serializing_if = "is_default")]
    pub reflection: Option<Reflection>,
    /// The answer, if it reached one.
    #[serde(skip_serializing_if = "is_default")]
    pub conclusion: Option<Conclusion>,
    /// Whether the plan before it brought a new observation.
    pub progress: bool,
    /// What the model said that was not taken, and why.
    #[serde(skip_serializing_if = "is_default")]
    pub dropped: Vec<String>,
    /// Each premise so far that states a value without a source, as it reads without that value.
    #[serde(skip_serializing_if = "is_default")]
    pub reworded: Vec<(TaskId, String)>,
    /// The reported anomalies of a standing goal that it found to be over.
    #[serde(skip_serializing_if = "is_default")]
    pub over: Vec<String>,
}

/// The verdict on a hypothesis.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tested {
    /// The node whose hypothesis it is.
    pub node: TaskId,
    /// Whether the observation bore it out.
    pub accepted: bool,
    /// Whether the observation shows nothing either way. The hypothesis is then not rejected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inconclusive: bool,
    /// The words of the observation that decide it.
    pub quote: String,
    /// The node whose observation has those words, if it is another.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<TaskId>,
}

impl Tested {
    /// What the verdict makes of the hypothesis.
    pub fn standing(&self) -> Standing {
        if self.inconclusive {
            Standing::Inconclusive
        } else if self.accepted {
            Standing::Accepted
        } else {
            Standing::Rejected
        }
    }
}

/// An answer that cites real observations.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conclusion {
    /// The ending that it gives the task.
    pub ending: Ending,
    /// The observations that it rests on.
    pub cites: Vec<Citation>,
    /// The result that it shows as a table or a chart.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shown: Option<Shown>,
    /// The names of the new anomalies that it reports, if its run is of a standing goal.
    #[serde(default, skip_serializing_if = "is_default")]
    pub about: Vec<String>,
}

/// Where a quote was found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Citation {
    /// The run, if it is an earlier one of the conversation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run: Option<RunId>,
    /// The task that made the observation.
    pub task: TaskId,
    /// The call whose result has the quote. Without one, the task's own result has it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub call: Option<CallId>,
    /// The words that were found there.
    pub quote: String,
}

/// A worker's answers to three questions: is the goal met, which action went wrong, and is there a
/// rule worth reusing?
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reflection {
    /// Whether the worker holds that the goal is met.
    pub goal_met: bool,
    /// What is still missing.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: String,
    /// The action that went wrong, if one did.
    #[serde(skip_serializing_if = "is_default")]
    pub mistake: Option<Mistake>,
    /// The rule worth reusing, if there is one.
    #[serde(skip_serializing_if = "is_default")]
    pub lesson: Option<Lesson>,
    /// The cards that the worker acted on.
    #[serde(skip_serializing_if = "is_default")]
    pub applied: Vec<Applied>,
}

/// An action that went wrong.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Mistake {
    /// What went wrong, in the worker's words.
    pub what: String,
    /// The result that shows it.
    pub cites: Citation,
}

/// A rule that a worker drew from its work, which may become a card.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lesson {
    /// A few words to know it by.
    pub title: String,
    /// The situation that it applies to.
    pub scene: String,
    /// What to do in that situation.
    pub rule: String,
    /// A case in which the rule does not hold.
    pub counterexample: String,
}

/// A card that the task acted on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Applied {
    /// The card.
    pub card: CardId,
    /// Whether its rule proved right.
    pub held: bool,
    /// A result that bears this out. One that failed or is empty does not count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cites: Option<Citation>,
}
