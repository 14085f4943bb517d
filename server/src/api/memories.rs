//! `/v1/memories`: listing and deleting what workers remember.

use agent_reach::{Memory, MemoryFilter};
use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::extract::{Path, Query, context_filter};
use crate::guard::Access;
use crate::paging::{Page, Paging};
use crate::routes::Routes;
use crate::state::AppState;

pub(crate) fn add(routes: &mut Routes) {
    routes
        .get("/v1/memories", Access::Operator, list)
        .named("listMemories", "Lists memories, newest first.")
        .query::<Paging>()
        .query::<MemoryQuery>()
        .gives::<Page<Memory>>(200, "A page.");
    routes
        .delete("/v1/memories/{number}", Access::Operator, delete)
        .named("deleteMemory", "Deletes a memory.")
        .gives::<Deleted>(200, "It is gone.");
}

/// Which memories to list.
#[derive(Deserialize, JsonSchema)]
struct MemoryQuery {
    worker: Option<String>,
    /// `KEY=VALUE`, such as `customer_id=c-1`.
    context: Option<String>,
    /// Words and ids that must all be in the memory or its context. Up to 200 characters.
    search: Option<String>,
}

async fn list(
    State(state): State<AppState>,
    Query(paging): Query<Paging>,
    Query(query): Query<MemoryQuery>,
) -> Result<Json<Page<Memory>>> {
    let mut filter = MemoryFilter::default();
    filter.worker = query.worker;
    filter.context = context_filter(query.context.as_deref())?;
    filter.search = query.search;
    filter.before = paging.numeric_cursor()?;
    filter.limit = Some(paging.fetch_limit()?);
    let memories = state.journal().memories(filter).await?;
    Ok(Json(paging.page(memories, |memory| memory.id.to_string())))
}

/// The number of the memory that was deleted.
#[derive(Serialize, JsonSchema)]
struct Deleted {
    deleted: i64,
}

async fn delete(State(state): State<AppState>, Path(id): Path<i64>) -> Result<Json<Deleted>> {
    state.journal().delete_memory(id).await?;
    Ok(Json(Deleted { deleted: id }))
}
