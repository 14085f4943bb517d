//! Refuses a query with a key that its route does not take.
//!
//! A misspelt filter would otherwise be dropped, and the caller given the whole list as if it were
//! the part that they had asked for.

use std::sync::{Arc, PoisonError, RwLock};

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;

use crate::error::{Refusal, Result};
use crate::extract::Query;

/// Other people's clients add keys of their own to these routes, such as Azure's `api-version`.
const OPENAI_ROUTES: [&str; 2] = ["/v1/chat/completions", "/v1/models"];

/// How much of an unknown key a refusal repeats.
const MAX_KEY_CHARS: usize = 64;

/// The keys that one route takes. They are added while it is declared, and clones share them.
#[derive(Clone, Default)]
pub(crate) struct QueryKeys(Arc<RwLock<Vec<String>>>);

impl QueryKeys {
    pub(crate) fn add(&self, key: &str) {
        let mut keys = self.0.write().unwrap_or_else(PoisonError::into_inner);
        keys.push(key.into());
    }

    fn check(&self, given: &str) -> Result<()> {
        let keys = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if keys.iter().any(|key| key == given) {
            return Ok(());
        }
        let given: String = given.chars().take(MAX_KEY_CHARS).collect();
        let taken = if keys.is_empty() {
            "none".into()
        } else {
            format!("`{}`", keys.join("`, `"))
        };
        Err(Refusal::new(
            StatusCode::BAD_REQUEST,
            format!("this route has no query key `{given}`; it takes {taken}"),
        ))
    }
}

/// Whether this server alone says what a route's query may have.
pub(crate) fn are_ours(path: &str) -> bool {
    path.starts_with("/v1/") && !OPENAI_ROUTES.contains(&path)
}

/// Passes a request on if its route takes every key of its query.
pub(crate) async fn refuse_unknown(
    State(keys): State<QueryKeys>,
    Query(pairs): Query<Vec<(String, String)>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    for (key, _) in &pairs {
        keys.check(key)?;
    }
    Ok(next.run(request).await)
}
