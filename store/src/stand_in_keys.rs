//! The keys under which personal values get their stand-ins.
//!
//! A phone number is easy to guess from a plain digest. So each key is derived from a random seed
//! that the store was created with, and that no model's provider ever sees.

use reach_shared::journal::event::Arrival;
use reach_shared::json;
use serde_json::json;

use crate::db::{Pool, sql};
use crate::error::{Result, StoreError};

/// The key of the conversation that a request belongs to, which is the same on every node.
pub(crate) async fn of_request(pool: &Pool, arrival: &Arrival) -> Result<String> {
    let seed: Option<String> = sql("SELECT seed FROM stand_in_seed")
        .value(&mut pool.get().await?)
        .await?;
    let seed = seed.ok_or_else(|| StoreError::Failed("its `stand_in_seed` is empty".into()))?;

    // A host that keeps the history itself names no conversation, so the first message stands for
    // one.
    let conversation = match (&arrival.conversation, arrival.history.first()) {
        (Some(id), _) => json!(id),
        (None, Some((first, _answer))) => json!([arrival.client, arrival.context, first]),
        (None, None) => json!([arrival.client, arrival.context, arrival.input]),
    };
    Ok(json::digest(&json!([seed, conversation])))
}
