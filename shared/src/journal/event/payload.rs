//! The envelope of an event, and the list of all that can happen in a run.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::arrival::{Arrival, Inherited};
use super::node::Node;
use super::result::CallResult;
use super::ruling::Ruling;
use super::step::{Finding, Recall};
use super::verdict::Verdict;
use crate::card::{CardId, CardStatus};
use crate::id::{CallId, MemoryId, Seq, TaskId};
use crate::journal::defaults::is_default;
use crate::journal::ending::{Ending, Stop};
use crate::journal::outcome::labels::Phase;
use crate::journal::thought::{Iteration, Reflection};
use crate::model::message::{ModelReply, Usage};
use crate::time::Millis;
use crate::topology::Depth;

/// The version of the envelope and payloads that this build writes.
pub const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub seq: Seq,
    pub at: Millis,
    pub task: Option<TaskId>,
    pub payload: Payload,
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
