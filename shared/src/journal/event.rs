//! The journal's events. They are stored for good: add variants and optional fields, never rename or remove.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::card::{CardId, CardStatus};
use crate::id::{CallId, CallRef, ConversationId, MemoryId, Seq, TaskId};
use crate::journal::compact::Compact;
use crate::journal::outcome::{Phase, Status};
use crate::journal::thought::{Hypothesis, Iteration, Reflection};
use crate::json::Object;
use crate::model::message::{ModelReply, Usage};
use crate::time::Millis;
use crate::topology::Untrusted;
use crate::topology::{Approver, Depth};

/// The version of the envelope and payloads that this build writes.
pub const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub seq: Seq,
    pub at: Millis,
    pub task: Option<TaskId>,
    pub payload: Payload,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Payload {
    RunAccepted(Box<Arrival>),
    /// The run got its turn: at first, and again after each wait or interruption.
    RunStarted {
        /// What the conversation had gathered, so that it outlives the bounded history.
        #[serde(default, skip_serializing_if = "is_default")]
        inherited: Inherited,
    },
    /// With a task, it is that Ralph task's part of the tree that changes.
    PlanRevised {
        version: u32,
        added: Vec<Node>,
        #[serde(default, skip_serializing_if = "is_default")]
        aborted: Vec<TaskId>,
        /// The only nodes of that task that may run in this version.
        #[serde(default, skip_serializing_if = "is_default")]
        frontier: Vec<TaskId>,
    },
    /// A person has taken the conversation over, or with `None` handed it back.
    TakenOver {
        by: Option<String>,
    },
    /// A cancel or a limit: nothing new starts.
    RunStopping(Stop),
    /// The run ended, or waits.
    RunSettled(Ending),

    TaskStarted {},
    TaskRestarted {
        error: String,
    },
    /// The task cannot go on until the run is resumed.
    TaskStalled {
        reason: String,
        error: String,
    },
    TaskFinished(Ending),

    Recalled(Recall),
    /// A task without this event has the depth `react`.
    DepthChosen {
        depth: Depth,
        why: String,
    },
    /// The prompt was too long for the model, so it is made shorter from here on.
    ContextFolded {
        model: String,
        error: String,
    },
    ModelRetried {
        model: String,
        error: String,
        #[serde(default, skip_serializing_if = "is_default")]
        usage: Usage,
    },
    ModelReplied {
        model: String,
        reply: Arc<ModelReply>,
        duration_ms: Millis,
    },
    CallChecked {
        call: CallId,
        verdict: Verdict,
    },
    /// For a write, this is on disk before the call leaves.
    CallStarted {
        call: CallId,
    },
    CallRetried {
        call: CallId,
        error: String,
        wait_ms: Millis,
        /// The write may have been applied.
        #[serde(default, skip_serializing_if = "is_default")]
        uncertain: bool,
    },
    CallUnknown {
        call: CallId,
        error: String,
    },
    CallFinished {
        call: CallId,
        result: Arc<CallResult>,
        duration_ms: Millis,
    },
    AnswerJudged {
        model: String,
        /// What the judge found missing, if anything.
        missing: Option<String>,
        usage: Usage,
    },
    StepVerified(Finding),
    Iterated(Box<Iteration>),
    ItemDecided {
        item: Seq,
        ruling: Ruling,
    },

    /// The reflection that follows an answer.
    Reflected {
        reflection: Option<Box<Reflection>>,
        /// What the model said that was not taken, or why it said nothing.
        #[serde(default, skip_serializing_if = "is_default")]
        dropped: Vec<String>,
        usage: Usage,
    },
    /// What was kept of a finished task.
    Learned {
        #[serde(default, skip_serializing_if = "is_default")]
        memory: Option<MemoryId>,
        /// The cards that it made, repeated or used, and where each stood afterwards.
        #[serde(default, skip_serializing_if = "is_default")]
        cards: Vec<(CardId, CardStatus)>,
    },
}

impl Payload {
    /// The tokens that it accounts for.
    pub fn usage(&self) -> Usage {
        match self {
            Self::ModelReplied { reply, .. } => reply.usage,
            Self::ModelRetried { usage, .. }
            | Self::AnswerJudged { usage, .. }
            | Self::Reflected { usage, .. } => *usage,
            _ => Usage::default(),
        }
    }
}

/// The phase of the worker's loop that an event of this type belongs to.
pub fn phase(kind: &str) -> Option<Phase> {
    match kind {
        "recalled" | "depth_chosen" | "context_folded" | "model_retried" | "model_replied" => {
            Some(Phase::Plan)
        }
        "call_checked" | "call_started" => Some(Phase::Act),
        "call_retried" | "call_unknown" | "call_finished" => Some(Phase::Observe),
        "answer_judged" | "step_verified" | "iterated" | "task_finished" => Some(Phase::Verify),
        _ => None,
    }
}

/// A request as it arrived.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Arrival {
    pub input: String,
    #[serde(skip_serializing_if = "is_default")]
    pub context: Object,
    #[serde(skip_serializing_if = "is_default")]
    pub conversation: Option<ConversationId>,
    #[serde(skip_serializing_if = "is_default")]
    pub worker: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub untrusted: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub depth: Option<Depth>,
    #[serde(skip_serializing_if = "is_default")]
    pub client: Option<String>,
    /// Earlier messages and their answers, from a host that keeps the history itself.
    #[serde(skip_serializing_if = "is_default")]
    pub history: Vec<(String, String)>,
    /// In place of an `input`: what a person on the team says to the customer unasked, and who.
    #[serde(skip_serializing_if = "is_default")]
    pub reply: Option<(String, String)>,
}

/// What a task was given from earlier runs. Memories and cards are named, not copied, so that deleting one deletes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recall {
    #[serde(skip_serializing_if = "is_default")]
    pub memories: Vec<MemoryId>,
    #[serde(skip_serializing_if = "is_default")]
    pub cards: Vec<CardId>,
    /// Which of several alternative tools has done best.
    #[serde(skip_serializing_if = "is_default")]
    pub advice: Vec<String>,
    /// One of the memories is of a tainted conversation.
    #[serde(skip_serializing_if = "is_default")]
    pub tainted: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inherited {
    pub tainted: bool,
    /// Context that tools added with `sets`.
    pub sets: Object,
}

/// A task as the plan states it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub id: TaskId,
    pub worker: String,
    /// The task and call that delegated it. The call is 0 for a node of a Ralph plan.
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<(TaskId, CallId)>,
    #[serde(skip_serializing_if = "is_default")]
    pub stage: Option<StageRef>,
    #[serde(skip_serializing_if = "is_default")]
    pub text: Option<String>,
    /// Its element of `for_each`.
    #[serde(skip_serializing_if = "is_default")]
    pub item: Option<Value>,
    /// The tasks whose results it sees.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Vec<TaskId>,
    /// Set for a task that needs no worker, such as a skipped one.
    #[serde(skip_serializing_if = "is_default")]
    pub ended: Option<Ending>,
    /// It was done in the run whose question this run answers, and the customer has had its answer.
    #[serde(skip_serializing_if = "is_default")]
    pub carried: bool,
    /// Set for a node of a Ralph plan.
    #[serde(skip_serializing_if = "is_default")]
    pub hypothesis: Option<Box<Hypothesis>>,
    /// Such a node that the Ralph task's own worker carries out. It ends with its first observation.
    #[serde(skip_serializing_if = "is_default")]
    pub probe: bool,
}

/// Names a pipeline stage in a way that survives edits to the others.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StageRef {
    pub name: String,
    /// How many earlier stages have the same name.
    #[serde(skip_serializing_if = "is_default")]
    pub nth: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub status: Status,
    pub reason: String,
}

/// How a task or run ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub status: Status,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// Text for the customer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answer: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: Option<Value>,
    /// Text for the team.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
}

impl Ending {
    pub fn new(status: Status) -> Self {
        Self {
            status,
            reason: None,
            answer: None,
            output: None,
            error: None,
        }
    }

    pub fn answered(status: Status, answer: impl Into<String>) -> Self {
        Self {
            answer: Some(answer.into()),
            ..Self::new(status)
        }
    }

    pub fn fault(status: Status, reason: &str, error: impl Into<String>) -> Self {
        Self {
            error: Some(error.into()),
            ..Self::new(status).because(reason)
        }
    }

    /// Whether a person gave its answer.
    pub fn was_resolved(&self) -> bool {
        self.reason.as_deref() == Some("resolved")
    }

    #[must_use]
    pub fn because(self, reason: &str) -> Self {
        Self {
            reason: Some(reason.into()),
            ..self
        }
    }
}

/// What the gate made of a call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Refused {
        cause: String,
        #[serde(default, skip_serializing_if = "is_default")]
        ground: Ground,
    },
    Allowed(Checked),
    Held {
        checked: Checked,
        hold: Hold,
    },
    Joined {
        checked: Checked,
        first: CallRef,
    },
    Delegated {
        task: String,
    },
}

/// Why the gate refuses a call.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ground {
    /// The model got it wrong.
    #[default]
    Mistake,
    /// Its worker holds no tool of that name.
    NoSuchTool,
    /// A rule of the topology does not let it through.
    Policy,
    /// Another call holds its `once` key.
    Repeat,
}

impl Verdict {
    pub fn checked(&self) -> Option<&Checked> {
        match self {
            Self::Allowed(checked) | Self::Held { checked, .. } | Self::Joined { checked, .. } => {
                Some(checked)
            }
            Self::Refused { .. } | Self::Delegated { .. } => None,
        }
    }
}

/// A call's final arguments, and the tool that they were checked for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checked {
    pub args: Arc<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub write: bool,
    /// A digest of the tool's definition, to notice when it changes under a waiting call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub definition: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub why: String,
    pub approver: Approver,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires_at: Option<Millis>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallResult {
    pub value: Compact,
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    /// The parts of `value` that outsiders wrote.
    #[serde(skip_serializing_if = "is_default")]
    pub untrusted: Untrusted,
    /// Context that the call added.
    #[serde(skip_serializing_if = "is_default")]
    pub sets: Object,
}

impl CallResult {
    pub fn ok(value: impl Into<Value>) -> Self {
        Self {
            value: value.into().into(),
            ..Self::default()
        }
    }

    pub fn failed(failure: Failure, value: impl Into<Value>) -> Self {
        Self {
            failure: Some(failure),
            ..Self::ok(value)
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// The gate did not let it run.
    Refused,
    /// A person said no, or nobody said yes in time.
    Declined,
    /// The tool said no, and the model may try something else.
    Rejected,
    /// The tool does not work, and a person must take over.
    Broken,
}

/// What the verify phase found in a step that does not end the task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "finding", rename_all = "snake_case")]
pub enum Finding {
    Continue,
    /// `done_when` holds: no more calls.
    GoalMet,
    /// The answer is empty, cut off or does not fit `output`.
    Malformed {
        feedback: String,
    },
    /// The answer came before the work was done.
    Unverified {
        feedback: String,
    },
}

impl Finding {
    /// What the model is told, if its step was not right.
    pub fn feedback(&self) -> Option<&str> {
        match self {
            Self::Malformed { feedback } | Self::Unverified { feedback } => Some(feedback),
            Self::Continue | Self::GoalMet => None,
        }
    }
}

/// A decision on an inbox item, and who made it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    #[serde(flatten)]
    pub choice: Choice,
    pub by: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "decision", rename_all = "snake_case")]
pub enum Choice {
    Approved {
        #[serde(default, skip_serializing_if = "is_default")]
        args: Option<Value>,
    },
    Rejected {
        reason: String,
    },
    Expired,
    Withdrawn,
    Happened,
    NotHappened,
    Answered {
        answer: String,
    },
}

impl Choice {
    pub fn in_words(&self) -> &'static str {
        match self {
            Self::Approved { .. } => "approved",
            Self::Rejected { .. } => "rejected",
            Self::Expired => "marked as expired",
            Self::Withdrawn => "withdrawn",
            Self::Happened => "resolved as happened",
            Self::NotHappened => "resolved as not happened",
            Self::Answered { .. } => "answered",
        }
    }
}
