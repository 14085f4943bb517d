//! Shares the work of one step among the cores.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, OnceLock};

/// Computes `work` for each number below `count`, on candle's own threads. They spin between matrix
/// products, so a second pool would fight them for the cores.
pub(super) fn map_in_parallel<T: Send + Sync>(
    count: usize,
    work: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    if count == 1 {
        return vec![work(0)];
    }
    let results: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
    let panic = Mutex::new(None);
    candle_core::utils::barrier_pool().execute_chunked(count, |numbers| {
        // A panic that crossed the pool would poison it for the whole process. So it is caught
        // here, and resumed on the calling thread.
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            for number in numbers {
                results[number].get_or_init(|| work(number));
            }
        }));
        if let Err(payload) = outcome
            && let Ok(mut panic) = panic.lock()
        {
            *panic = Some(payload);
        }
    });
    if let Ok(Some(payload)) = panic.into_inner() {
        resume_unwind(payload);
    }
    results
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect()
}
