//! What a worker may say to its run's coordinator, and what it hears back.
//!
//! The list is closed on purpose. A worker reports what its model said and what its tool replied.
//! It cannot state a verdict, an approval, a call's result or the end of its task: the coordinator
//! works those out from the reports, by the gate and the rules of the topology.

use futures::future::BoxFuture;
use reach_shared::id::CallId;
use reach_shared::journal::event::Recall;
use reach_shared::model::message::{ModelReply, Usage};
use reach_shared::time::Millis;
use reach_shared::topology::Depth;

use crate::gate::Permit;
use crate::model::Unanswered;
use crate::step::Observed;

/// A worker's report on its own task, or its request to send a call.
pub enum Proposal {
    /// These memories and cards were found for the task.
    Recalled(Recall),
    /// The memories and cards could not be looked up, for this reason.
    LookupFailed(String),
    /// The task gets more thought than the plain loop gives it.
    DepthChosen {
        /// How much.
        depth: Depth,
        /// The reason, for whoever reads the trace.
        why: String,
    },
    /// The model has given the task's next step.
    ModelReplied {
        /// The model's name in the topology.
        model: String,
        /// What it said, and the calls that it wants.
        reply: ModelReply,
        /// How long it took.
        duration_ms: Millis,
    },
    /// One attempt to ask the model gave no reply.
    Unanswered(Unanswered),
    /// A model has judged the answer of the last step.
    AnswerJudged {
        /// The model's name in the topology.
        model: String,
        /// What it found missing, if anything.
        missing: Option<String>,
        /// What the judgement cost.
        usage: Usage,
    },
    /// The model was not asked, because the run has used up its tokens.
    OutOfTokens,
    /// The worker is ready to send this call, and asks for its permit.
    StartCall(CallId),
    /// An attempt at this call is over.
    Attempted(CallId, Observed),
    /// This call was sent, and nobody saw its attempt through.
    ReplyLost(CallId),
}

/// The coordinator's answer to a proposal that it took. One that no longer applies gets none.
pub enum Receipt {
    /// The proposal is part of the run's state, and nothing is left for the worker to do about it.
    Recorded,
    /// The read may be sent at once.
    Read(Permit),
    /// The write may be sent once its intent is on disk. There is no other way to its permit, and
    /// if the intent cannot be stored there is no permit.
    Write(BoxFuture<'static, Option<Permit>>),
}
