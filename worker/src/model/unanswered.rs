//! Why one attempt along a route gave no reply, and the event that records it.

use reach_shared::journal::event::Payload;
use reach_shared::model::message::Usage;

/// An attempt that gave no reply. Each `error` is already redacted, so it may be journaled.
#[derive(Debug)]
pub enum Unanswered {
    /// Another attempt should follow, with the same model or with a fallback.
    Retried {
        /// The model that was asked.
        model: String,
        /// What went wrong.
        error: String,
        /// What the attempt cost. A reply that was cut off is paid for, although it is not used.
        usage: Usage,
    },
    /// The prompt does not fit the model's context. It should be folded, and then asked anew.
    PromptTooLong {
        /// The model that was asked.
        model: String,
        /// What its provider said.
        error: String,
    },
    /// No further attempt would help, so the task stalls until someone mends the cause.
    Failed {
        /// What went wrong.
        error: String,
    },
}

impl From<Unanswered> for Payload {
    fn from(unanswered: Unanswered) -> Self {
        match unanswered {
            Unanswered::Retried {
                model,
                error,
                usage,
            } => Self::ModelRetried {
                model,
                error,
                usage,
            },
            Unanswered::PromptTooLong { model, error } => Self::ContextFolded { model, error },
            Unanswered::Failed { error } => Self::TaskStalled {
                reason: "model_failed".into(),
                error,
            },
        }
    }
}
