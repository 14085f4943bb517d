//! Keeps the old turns of long conversations in memory, so that each new turn need not read and
//! fold them all again.
//!
//! The gate and the rules need every turn that has a draft or a write, however far back. Such a turn
//! seldom changes, and its row says when it has. So it costs the next turn only that row.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use reach_shared::id::Seq;
use reach_shared::journal::state::RunState;

use crate::events::Folded;

/// The most journal that is kept. The states take a few times as much.
const MOST_BYTES: usize = 8 << 20;

/// All is dropped after this time, so that conversations which have ended make room.
const KEPT_FOR: Duration = Duration::from_secs(10 * 60);

/// Folded runs by their numbers.
#[derive(Debug, Default)]
pub(crate) struct OldTurns(Mutex<Kept>);

#[derive(Debug, Default)]
struct Kept {
    states: HashMap<i64, RunState>,
    bytes: usize,
    since: Option<Instant>,
}

impl OldTurns {
    /// A run's state, if it is kept and the run's last event is still the one numbered `seq`.
    pub(crate) fn get(&self, run: i64, seq: Seq) -> Option<RunState> {
        let kept = self.lock();
        kept.states
            .get(&run)
            .filter(|state| state.seq == seq)
            .cloned()
    }

    /// Keeps a run's state, if there is room for it.
    pub(crate) fn put(&self, run: i64, folded: &Folded) {
        let mut kept = self.lock();
        if kept.bytes + folded.bytes <= MOST_BYTES {
            kept.bytes += folded.bytes;
            kept.since.get_or_insert_with(Instant::now);
            kept.states.insert(run, folded.state.clone());
        }
    }

    fn lock(&self) -> MutexGuard<'_, Kept> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if kept.since.is_some_and(|since| since.elapsed() > KEPT_FOR) {
            *kept = Kept::default();
        }
        kept
    }
}
