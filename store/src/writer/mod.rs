//! The one writer of a process's appends.
//!
//! A sync to disk costs much the same for one event as for a thousand. So whatever queues up during
//! one commit goes into the next, and a busy store syncs rarely. An append passes through these
//! modules in order:
//!
//! 1. [`handle`] queues it as a [`job`].
//! 2. [`task`] gathers the jobs into a [`batch`], and decides when to commit.
//! 3. [`transaction`] writes the batch, and refuses the jobs of owners that have lost their runs.

mod batch;
pub(crate) mod handle;
mod job;
mod task;
mod transaction;
