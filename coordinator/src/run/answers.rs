//! The answers to writes that the store has yet to take.
//!
//! A write leaves only once its start is on disk, but the store can fail before its answer is. The
//! run then stops, and all else that it had not stored is worked out again later. An answer cannot
//! be, so it is kept in memory, and the run's next coordinator in this runtime records it.

use dashmap::DashMap;
use reach_shared::id::{CallId, RunId, TaskId};
use reach_shared::journal::event::Payload;
use reach_shared::journal::state::{Call, CallStage, RunState};
use reach_shared::time::Millis;

/// What came of one attempt at a write.
#[derive(Clone)]
pub(crate) struct Answer {
    pub task: TaskId,
    call: CallId,
    /// These two tell the attempt from one that another node has made since.
    attempt: u32,
    sent_at: Millis,
    /// The event that it leads to.
    pub event: Payload,
}

impl Answer {
    /// The answer to the attempt at this call that is under way.
    pub(super) fn new(task: TaskId, call: &Call, event: Payload) -> Self {
        Self {
            task,
            call: call.id,
            attempt: call.attempts,
            sent_at: call.last_sent_at,
            event,
        }
    }

    /// Whether a journal has the attempt's start, and nothing of how it went.
    fn is_missing_from(&self, run: &RunState) -> bool {
        run.call(self.task, self.call).is_some_and(|call| {
            call.stage == CallStage::Sent
                && call.attempts == self.attempt
                && call.last_sent_at == self.sent_at
        })
    }
}

/// The answers that a runtime keeps, by run.
#[derive(Default)]
pub(crate) struct KeptAnswers(DashMap<RunId, Vec<Answer>>);

impl KeptAnswers {
    /// Keeps the answers of a run that has stopped on an error. Some may have been stored.
    pub(super) fn keep(&self, run: &RunId, answers: Vec<Answer>) {
        if !answers.is_empty() {
            self.0.entry(run.clone()).or_default().extend(answers);
        }
    }

    pub(crate) fn has_any(&self, run: &RunId) -> bool {
        self.0.contains_key(run)
    }

    /// The answers that a stored run lacks. If there are none, all of the run's are dropped.
    pub(crate) fn missing_from(&self, run: &RunState) -> Vec<Answer> {
        let mut missing = match self.0.get(&run.id) {
            Some(answers) => answers.clone(),
            None => return Vec::new(),
        };
        missing.retain(|answer| answer.is_missing_from(run));
        if missing.is_empty() {
            self.forget(&run.id);
        }
        missing
    }

    pub(crate) fn forget(&self, run: &RunId) {
        self.0.remove(run);
    }

    /// Logs what is known of each write, for the person who will be asked whether it happened. The
    /// results themselves are customers' data, and stay out of the log.
    pub(crate) fn log_as_lost(&self) {
        for entry in &self.0 {
            for answer in entry.value() {
                if let Payload::CallFinished { result, .. } = &answer.event {
                    tracing::error!(
                        run = %entry.key(),
                        task = answer.task,
                        call = answer.call,
                        succeeded = result.failure.is_none(),
                        "a write was answered, but the store may not have taken the answer"
                    );
                }
            }
        }
    }
}
