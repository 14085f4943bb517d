//! Tests through the public API and the command line.
//!
//! Those marked `#[ignore]` need the real model or a small disk; `.ci/run` shows how to run them.
#![expect(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

mod approvals;
mod batch;
mod cli;
mod conversations;
mod crashes;
mod embedding;
mod failures;
mod hostile;
mod provenance;
mod provider;
mod records;
mod resources;
mod shop;
mod splitting;
mod support;
mod tools;
mod topology;
mod worker_loop;
mod writes;
