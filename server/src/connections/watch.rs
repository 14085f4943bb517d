//! What one connection waits for from its peer, and since when.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long a connection may take to bring the whole head of its next request.
const HEAD_WITHIN: Duration = Duration::from_secs(20);

/// How long a request's body, or the reading of a response, may stand still. Either may take as
/// long as it likes while it moves.
const PROGRESS_WITHIN: Duration = Duration::from_secs(30);

/// The state of one connection. Its task writes it, and the accepting loop reads it.
pub(super) struct Watch(Mutex<State>);

struct State {
    /// The requests whose head has come, and whose response has not been handed over whole.
    requests: usize,
    awaits_body: bool,
    /// The peer has yet to read what was sent, and nothing more can be written until it has.
    awaits_reader: bool,
    /// When anything last moved.
    since: Instant,
}

/// How long a connection has waited for its peer.
pub(super) struct Wait {
    pub length: Duration,
    pub is_overdue: bool,
}

impl Watch {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State {
            requests: 0,
            awaits_body: false,
            awaits_reader: false,
            since: Instant::now(),
        }))
    }

    /// Its wait, unless it is the server's turn.
    pub(super) fn wait(&self) -> Option<Wait> {
        let state = self.state();
        let limit = if state.awaits_body || state.awaits_reader {
            PROGRESS_WITHIN
        } else if state.requests == 0 {
            HEAD_WITHIN
        } else {
            return None;
        };
        let length = state.since.elapsed();
        Some(Wait {
            length,
            is_overdue: length >= limit,
        })
    }

    pub(super) fn request_began(&self) {
        self.state().requests += 1;
    }

    pub(super) fn request_ended(&self) {
        let mut state = self.state();
        state.requests -= 1;
        state.since = Instant::now();
    }

    /// Notes an attempt to read more of a request's body.
    pub(super) fn body_polled(&self, must_wait: bool) {
        let mut state = self.state();
        if !(must_wait && state.awaits_body) {
            state.since = Instant::now();
        }
        state.awaits_body = must_wait;
    }

    /// Notes an attempt to write more of a response.
    pub(super) fn write_polled(&self, must_wait: bool) {
        let mut state = self.state();
        if !(must_wait && state.awaits_reader) {
            state.since = Instant::now();
        }
        state.awaits_reader = must_wait;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
