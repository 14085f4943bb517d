//! The trait that every kind of tool implements.

use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value;

use super::attempt::Attempt;
use crate::tool::invocation::Invocation;

/// What carries one tool's calls out.
pub(super) trait ToolBackend: Send + Sync {
    /// Refuses arguments that fit the schema but that it cannot carry. An error is worded for the model.
    fn vet(&self, _args: &Value) -> Result<(), String> {
        Ok(())
    }

    /// One attempt. It is dropped at the tool's timeout, and its outcome is then unknown.
    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt>;
}

/// A backend gives up by this share of the timeout while it still knows that nothing has been applied.
pub(super) fn early(timeout: Duration) -> tokio::time::Instant {
    tokio::time::Instant::now() + timeout.mul_f64(0.9)
}
