//! Puts the recorder of an evaluation's trial between a worker and its models.
//!
//! It stands outside the masking of personal values, whose stand-ins differ in every conversation,
//! and outside retries and fallbacks, which a playback has no need of.

use std::sync::Arc;

use reach_shared::topology::secret::Redactor;

use super::endpoint::Answered;
use super::interface::BuildRequest;
use super::unanswered::Unanswered;
use crate::recording::{RecordedReply, Recorder};

/// A trial's recorder, as one asker uses it.
pub(super) struct Recorded {
    /// The worker's name, or the simulated customer's.
    pub asker: String,
    pub recorder: Arc<Recorder>,
}

impl Recorded {
    /// Makes the `live` attempt and records it or, in a playback, answers without it.
    pub(super) async fn attempt(
        &self,
        prompter: BuildRequest<'_>,
        redactor: &Redactor,
        live: impl Future<Output = Result<Answered, Unanswered>>,
    ) -> Result<Answered, Unanswered> {
        let request = self.recorder.parts(&prompter(), redactor);
        if self.recorder.is_playing() {
            return played(self.recorder.play_reply(&self.asker, &request));
        }
        let attempt = live.await;
        if let Some(reply) = to_record(&attempt) {
            self.recorder.add_reply(&self.asker, request, reply);
        }
        attempt
    }
}

/// What is kept of an attempt. Nothing is kept of one that another follows.
fn to_record(attempt: &Result<Answered, Unanswered>) -> Option<RecordedReply> {
    match attempt {
        Ok(answered) => {
            let mut reply = answered.reply.clone();
            // It is only for the provider, whom a playback does not ask.
            reply.opaque = None;
            let model = answered.model.clone();
            Some(RecordedReply::Answered { model, reply })
        }
        Err(Unanswered::PromptTooLong { model, error }) => Some(RecordedReply::PromptTooLong {
            model: model.clone(),
            error: error.clone(),
        }),
        Err(Unanswered::Failed { error }) => Some(RecordedReply::Failed {
            error: error.clone(),
        }),
        Err(Unanswered::Retried { .. }) => None,
    }
}

fn played(recorded: RecordedReply) -> Result<Answered, Unanswered> {
    match recorded {
        RecordedReply::Answered { model, reply } => Ok(Answered {
            model,
            reply,
            duration_ms: 0,
        }),
        RecordedReply::PromptTooLong { model, error } => {
            Err(Unanswered::PromptTooLong { model, error })
        }
        RecordedReply::Failed { error } => Err(Unanswered::Failed { error }),
    }
}
