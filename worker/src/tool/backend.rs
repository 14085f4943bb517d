//! The trait that every kind of tool implements.
//!
//! A backend only carries calls out. The `Declared` that holds it applies the timeout and the
//! circuit breaker, catches a panic and removes secrets from the result.

use std::time::Duration;

use futures::future::BoxFuture;
use reach_shared::privacy::Kind;
use reach_shared::topology::{Backend, Tool, Topology};
use serde_json::Value;
use tokio::time::Instant;

use super::attempt::Attempt;
use super::invocation::Invocation;

/// What carries out one tool's calls, such as an HTTP request or a SQL query.
pub(super) trait ToolBackend: Send + Sync {
    /// Refuses arguments that fit the schema but that this backend cannot send.
    ///
    /// The gate asks before it allows or holds a call, so this must have no effect. The error is
    /// worded for the model.
    fn vet(&self, _args: &Value) -> Result<(), String> {
        Ok(())
    }

    /// Returns the addresses that a message with these vetted arguments would go to.
    fn recipients(&self, _args: &Value) -> Vec<String> {
        Vec::new()
    }

    /// Looks up what a model must know of the tool beyond its description, if there is anything.
    fn describe(&self) -> Option<BoxFuture<'_, Result<String, Attempt>>> {
        None
    }

    /// Says whether the call goes to a URL in which no argument stands. A status of 404, be it real
    /// or canned, is then a fault of the topology.
    fn has_fixed_url(&self, _invocation: &Invocation) -> bool {
        false
    }

    /// Makes one attempt.
    ///
    /// The future is dropped at the tool's timeout, and the outcome then counts as unknown. A
    /// backend may report `Fault::NotApplied` only if it can prove that nothing happened, because
    /// even a write is then sent again.
    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt>;
}

/// Returns the kinds of personal data that are removed from a tool's results.
pub(super) fn dropped_kinds(policy: &Tool, topology: &Topology) -> Vec<Kind> {
    match policy.backend() {
        // Help articles are the shop's own words, with its own phone number and bank account.
        Backend::Knowledge(_) => Vec::new(),
        _ => topology.file.privacy.drop.clone(),
    }
}

/// Returns when to give up on work that has applied nothing yet, such as connecting.
///
/// That is a little before the tool's `timeout`, so that the backend can still report that nothing
/// happened instead of leaving the outcome unknown.
pub(super) fn early_deadline(timeout: Duration) -> Instant {
    const SHARE_OF_TIMEOUT: f64 = 0.9;
    Instant::now() + timeout.mul_f64(SHARE_OF_TIMEOUT)
}
