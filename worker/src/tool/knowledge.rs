//! The `knowledge` backend, which searches a library of help articles.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::json;

use super::attempt::{Attempt, Fault};
use super::backend::{ToolBackend, early_deadline};
use super::invocation::Invocation;
use crate::knowledge::Library;

/// The backend that searches one library.
pub(super) struct KnowledgeTool {
    library: Arc<Library>,
    timeout: Duration,
}

impl KnowledgeTool {
    pub(super) fn new(library: Arc<Library>, timeout: Duration) -> Self {
        Self { library, timeout }
    }
}

impl ToolBackend for KnowledgeTool {
    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(async {
            let query = reach_shared::json::text(&invocation.args["query"]);
            let deadline = early_deadline(self.timeout);
            let to_embed = invocation.query_to_embed.as_deref().unwrap_or(&query);
            match self.library.search(&query, to_embed, Some(deadline)).await {
                Ok(found) => Attempt::answered(json!(found)),
                // Indexing goes on meanwhile, or starts again, so another attempt may succeed.
                Err(cause) => Attempt::failed(Fault::NotApplied, cause),
            }
        })
    }
}
