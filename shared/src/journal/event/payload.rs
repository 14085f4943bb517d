//! The envelope of an event, and the list of all that can happen in a run.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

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

/// One entry of a run's journal.
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    /// Its number in the run, from 1.
    pub seq: Seq,
    /// When it happened.
    pub at: Millis,
    /// The task that it concerns, unless it concerns the whole run.
    pub task: Option<TaskId>,
    /// What happened.
    pub payload: Payload,
}

/// What happened in an event.
///
/// The variants come in four groups: the run, its tasks, the steps of a task, and learning.
///
/// The store keeps a variant's name as the event's type and its content beside that. So every
/// variant needs content, if only `{}`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Payload {
    /// A request arrived. This is every run's first event.
    RunAccepted(Box<Arrival>),
    /// The run got its turn. This happens at first, and again after each wait or interruption.
    RunStarted {
        /// What the conversation had gathered. It is copied here so that it outlives the bounded
        /// history.
        #[serde(default, skip_serializing_if = "is_default")]
        inherited: Inherited,
    },
    /// The plan has a new version. If the event has a task, that is a Ralph task, and only its part
    /// of the tree changes.
    PlanRevised {
        /// The number of the new version, from 1.
        version: u32,
        /// The new tasks, numbered on from the run's last.
        added: Vec<Node>,
        /// The nodes that the Ralph task has dropped.
        #[serde(default, skip_serializing_if = "is_default")]
        aborted: Vec<TaskId>,
        /// The only nodes of the Ralph task that may run in this version.
        #[serde(default, skip_serializing_if = "is_default")]
        frontier: Vec<TaskId>,
    },
    /// A person took the conversation over, or handed it back.
    TakenOver {
        /// Who has the conversation. It is `None` once they have handed it back.
        by: Option<String>,
    },
    /// The run was cancelled or reached a limit, so nothing new starts.
    RunStopping(Stop),
    /// The run ended, or began to wait for a person.
    RunSettled(Ending),

    /// A worker began the task.
    TaskStarted {},
    /// The task's worker panicked, and was started again from the journal.
    TaskRestarted {
        /// What the panic said.
        error: String,
    },
    /// The task cannot go on until the run is resumed.
    TaskStalled {
        /// A short name for the cause, such as `unknown_worker`.
        reason: String,
        /// What the team must put right.
        error: String,
    },
    /// The task ended.
    TaskFinished(Ending),

    /// The task was given memories, cards or advice.
    Recalled(Recall),
    /// The task's depth was chosen. A task without this event has the depth `react`.
    DepthChosen {
        /// The depth.
        depth: Depth,
        /// What led to the choice.
        why: String,
    },
    /// The prompt was too long for the model, so it is made shorter from here on.
    ContextFolded {
        /// The model that was asked.
        model: String,
        /// How the prompt was found to be too long.
        error: String,
    },
    /// A request to a model gave no usable reply, and is made again.
    ModelRetried {
        /// The model that was asked.
        model: String,
        /// What went wrong.
        error: String,
        /// The tokens that the failed request used all the same.
        #[serde(default, skip_serializing_if = "is_default")]
        usage: Usage,
    },
    /// A model replied. This begins a step, and numbers the reply's calls on from the task's last.
    ModelReplied {
        /// The model that replied.
        model: String,
        /// Its text, calls and usage.
        reply: Arc<ModelReply>,
        /// How long the reply took.
        duration_ms: Millis,
    },
    /// The runtime added a read, to look up one of the `facts` of another call's tool.
    FactRequested {
        /// The read's number within the event's task.
        call: CallId,
        /// The call whose rules need the fact.
        for_call: CallId,
        /// The fact's name.
        fact: String,
        /// The tool to read.
        tool: String,
        /// Its arguments, without the bound ones.
        args: Value,
    },
    /// The gate gave its verdict on a call. An approved call is checked a second time.
    CallChecked {
        /// The call's number within the event's task.
        call: CallId,
        /// What is to become of the call.
        verdict: Verdict,
    },
    /// An attempt at a call began. For a write, this is on disk before the call leaves.
    CallStarted {
        /// The call's number within the event's task.
        call: CallId,
    },
    /// An attempt failed, and another will follow.
    CallRetried {
        /// The call's number within the event's task.
        call: CallId,
        /// What went wrong.
        error: String,
        /// How long to wait before the next attempt.
        wait_ms: Millis,
        /// Whether the failed attempt at a write may have been applied.
        #[serde(default, skip_serializing_if = "is_default")]
        uncertain: bool,
    },
    /// Nobody knows whether a write took effect. This opens an inbox item.
    CallUnknown {
        /// The call's number within the event's task.
        call: CallId,
        /// Why the outcome is unknown.
        error: String,
        /// How long the attempt took, or 0 if a crash has left that unknown too.
        #[serde(default, skip_serializing_if = "is_default")]
        duration_ms: Millis,
    },
    /// A call got its result, which may be a failure.
    CallFinished {
        /// The call's number within the event's task.
        call: CallId,
        /// The result.
        result: Arc<CallResult>,
        /// How long the last attempt took.
        duration_ms: Millis,
    },
    /// A model judged the answer of the latest step against the calls.
    AnswerJudged {
        /// The model that judged.
        model: String,
        /// What the judge found missing, if anything.
        missing: Option<String>,
        /// The tokens that judging used.
        usage: Usage,
    },
    /// The latest step was verified, and the task goes on.
    StepVerified(Finding),
    /// A Ralph task completed one iteration.
    Iterated(Box<Iteration>),
    /// An inbox item of the event's task was decided.
    ItemDecided {
        /// The event that opened the item.
        item: Seq,
        /// The decision, and who made it.
        ruling: Ruling,
    },

    /// The worker reflected on the task after its answer.
    Reflected {
        /// The reflection, unless the model gave none that could be used.
        reflection: Option<Box<Reflection>>,
        /// What the model said that was not taken, or why it said nothing.
        #[serde(default, skip_serializing_if = "is_default")]
        dropped: Vec<String>,
        /// The tokens that reflecting used.
        usage: Usage,
    },
    /// What a finished task left behind was stored.
    Learned {
        /// The memory that was made of it, if any.
        #[serde(default, skip_serializing_if = "is_default")]
        memory: Option<MemoryId>,
        /// The findings that were kept of it.
        #[serde(default, skip_serializing_if = "is_default")]
        findings: Vec<MemoryId>,
        /// The cards that it made, repeated or used, and where each stood afterwards.
        #[serde(default, skip_serializing_if = "is_default")]
        cards: Vec<(CardId, CardStatus)>,
    },
}

impl Payload {
    /// The tokens that the event accounts for.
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
///
/// It takes the stored name of the type, because an erased event has no payload.
pub fn phase(kind: &str) -> Option<Phase> {
    match kind {
        "recalled" | "depth_chosen" | "context_folded" | "model_retried" | "model_replied" => {
            Some(Phase::Plan)
        }
        "fact_requested" | "call_checked" | "call_started" => Some(Phase::Act),
        "call_retried" | "call_unknown" | "call_finished" => Some(Phase::Observe),
        "answer_judged" | "step_verified" | "iterated" | "task_finished" => Some(Phase::Verify),
        _ => None,
    }
}
