//! Gathers the jobs of one transaction, and joins a run's successive appends into one.

use std::collections::HashMap;

use super::job::{Job, Target};
use crate::lease::Lease;

/// The most jobs in one transaction.
const MAX_JOBS: usize = 1024;

/// The jobs of one transaction, in the order in which they were queued.
#[derive(Default)]
pub(super) struct Batch {
    pub jobs: Vec<Job>,
    /// Whether anybody waits for one of them.
    pub is_awaited: bool,
    /// Where each run's latest job is, if nobody waits for it. It can take in the run's next.
    joinable: HashMap<Lease, usize>,
}

impl Batch {
    pub(super) fn is_full(&self) -> bool {
        self.jobs.len() >= MAX_JOBS
    }

    pub(super) fn add(&mut self, job: Job) {
        let is_awaited = job.done.is_some();
        self.is_awaited |= is_awaited;
        let Target::Owned(lease) = job.target else {
            self.jobs.push(job);
            return;
        };
        let index = match self.joinable.remove(&lease) {
            Some(index) if may_join(&self.jobs[index], &job) => {
                let earlier = &mut self.jobs[index];
                earlier.append.absorb(job.append);
                earlier.done = job.done;
                index
            }
            _ => {
                self.jobs.push(job);
                self.jobs.len() - 1
            }
        };
        if !is_awaited {
            self.joinable.insert(lease, index);
        }
    }
}

fn may_join(earlier: &Job, next: &Job) -> bool {
    // A settling may be refused, and must not take other events with it.
    !next.append.settles() && earlier.append.last_seq == next.append.seq_before()
}
