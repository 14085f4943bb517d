//! The [`Recorder`], which one trial's models and tools share.
//!
//! Tasks run side by side, so a playback does not go by order. It looks for the first unused entry
//! that matches, and where there is none it notes a [`Mismatch`].

use std::sync::{Mutex, MutexGuard, PoisonError};

use reach_shared::json;
use reach_shared::model::message::ModelRequest;
use reach_shared::topology::secret::Redactor;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::aliases::Aliases;
use super::request::{Difference, RequestParts};
use super::stored::{Exchange, RecordedCall, RecordedReply, RecordedResult, RecordedTrial};

/// Why a recording has no answer to something that a trial has asked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mismatch {
    /// Who asked, and what the recording lacks.
    pub message: String,
    /// How the request or call differs from the nearest that is recorded, if there is one.
    pub differences: Vec<Difference>,
}

impl Mismatch {
    fn new(message: String, differences: Vec<Difference>) -> Self {
        Self {
            message,
            differences,
        }
    }
}

/// Records one trial, or plays one back.
pub struct Recorder {
    is_playing: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What has been recorded so far or, in a playback, what has yet to be used.
    trial: RecordedTrial,
    aliases: Aliases,
    /// Only the first is kept, since any other may follow from it.
    mismatch: Option<Mismatch>,
}

impl Recorder {
    /// Starts an empty recording.
    pub fn recording() -> Self {
        Self {
            is_playing: false,
            state: Mutex::default(),
        }
    }

    /// Answers from what was recorded of a trial, if the recording has it.
    pub fn playing(trial: Option<RecordedTrial>) -> Self {
        let mut state = State::default();
        match trial {
            Some(trial) => state.trial = trial,
            None => {
                let message = "the recording has no case of this name and context".into();
                state.mismatch = Some(Mismatch::new(message, Vec::new()));
            }
        }
        Self {
            is_playing: true,
            state: Mutex::new(state),
        }
    }

    /// Hands over what has been recorded.
    pub fn take_trial(&self) -> RecordedTrial {
        std::mem::take(&mut self.lock().trial)
    }

    /// Hands over the first mismatch since this was last called.
    pub fn take_mismatch(&self) -> Option<Mismatch> {
        self.lock().mismatch.take()
    }

    pub(crate) fn is_playing(&self) -> bool {
        self.is_playing
    }

    /// Writes a request down without its secrets, and without what differs from trial to trial.
    pub(crate) fn parts(&self, request: &ModelRequest, redactor: &Redactor) -> RequestParts {
        let mut parts = RequestParts::of(request);
        let mut state = self.lock();
        for text in parts.texts() {
            redactor.text(text);
            state.aliases.hide(text);
        }
        parts
    }

    pub(crate) fn add_reply(&self, asker: &str, request: RequestParts, mut reply: RecordedReply) {
        let mut state = self.lock();
        for text in reply.texts() {
            state.aliases.hide_known(text);
        }
        state.trial.replies.push(Exchange {
            asker: asker.into(),
            request,
            reply,
        });
    }

    /// The recorded reply to this request, or a failure if there is none.
    pub(crate) fn play_reply(&self, asker: &str, request: &RequestParts) -> RecordedReply {
        let mut state = self.lock();
        let unused = &mut state.trial.replies;
        let is_same = |other: &Exchange| other.asker == asker && other.request == *request;
        if let Some(index) = unused.iter().position(is_same) {
            let mut reply = unused.remove(index).reply;
            for text in reply.texts() {
                state.aliases.restore(text);
            }
            return reply;
        }

        let own = unused.iter().filter(|other| other.asker == asker);
        let compared = own.map(|other| request.differences(&other.request));
        let nearest = compared.min_by_key(Vec::len);
        let error = match nearest {
            Some(_) => {
                format!("a request of `{asker}` to its model no longer matches the recording")
            }
            None => format!("`{asker}` asks its model more often than in the recording"),
        };
        let mismatch = Mismatch::new(error.clone(), nearest.unwrap_or_default());
        state.mismatch.get_or_insert(mismatch);
        RecordedReply::Failed { error }
    }

    pub(crate) fn add_result(&self, call: RecordedCall, attempt: Value) {
        let result = RecordedResult { call, attempt };
        self.lock().trial.results.push(result);
    }

    /// The recorded attempt at this call, if there is one.
    pub(crate) fn play_result(&self, call: &RecordedCall) -> Option<Value> {
        let unused = &mut self.lock().trial.results;
        let index = unused.iter().position(|other| {
            other.call.tool == call.tool && call_differences(call, &other.call).is_empty()
        })?;
        Some(unused.remove(index).attempt)
    }

    /// Notes that a call needs a result which the recording lacks, and returns the words for that.
    pub(crate) fn lacks_result(&self, call: &RecordedCall) -> String {
        let mut state = self.lock();
        let unused = state.trial.results.iter();
        let own = unused.filter(|other| other.call.tool == call.tool);
        let compared = own.map(|other| call_differences(call, &other.call));
        let differences = compared.min_by_key(Vec::len).unwrap_or_default();
        let message = format!(
            "the recording has no result for this call of `{}`",
            call.tool
        );
        let mismatch = Mismatch::new(message.clone(), differences);
        state.mismatch.get_or_insert(mismatch);
        message
    }

    pub(crate) fn add_description(&self, tool: &str, description: String) {
        let descriptions = &mut self.lock().trial.descriptions;
        descriptions.insert(tool.into(), description);
    }

    pub(crate) fn play_description(&self, tool: &str) -> Option<String> {
        self.lock().trial.descriptions.get(tool).cloned()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How a call differs from a recorded one of the same tool.
fn call_differences(now: &RecordedCall, recorded: &RecordedCall) -> Vec<Difference> {
    let mut differences = Vec::new();
    if !json::same(&now.args, &recorded.args) {
        differences.push(Difference {
            part: "arguments".into(),
            recorded: Some(recorded.args.to_string()),
            now: Some(now.args.to_string()),
        });
    }
    if now.query != recorded.query {
        differences.push(Difference {
            part: "query".into(),
            recorded: recorded.query.clone(),
            now: now.query.clone(),
        });
    }
    differences
}
