//! Why one attempt along a route gave no reply, and the event that records it.

use reach_shared::journal::event::Payload;
use reach_shared::model::message::Usage;

/// An attempt that gave no reply. Each `error` is already redacted, so it may be journaled.
#[derive(Debug)]
pub(crate) enum Unanswered {
    /// Another attempt should follow, with the same model or with a fallback.
    Retried {
        model: String,
        error: String,
        /// What the attempt cost. A reply that was cut off is paid for, although it is not used.
        usage: Usage,
    },
    /// The prompt does not fit the model's context. It should be folded, and then asked anew.
    PromptTooLong { model: String, error: String },
    /// No further attempt would help, so the task stalls until someone mends the cause.
    Failed { error: String },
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
