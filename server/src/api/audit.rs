//! `/v1/audit`: every write that was sent or drafted.

use agent_reach::{AuditEntry, AuditFilter, WriteStatus};
use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;

use super::status::parse_time;
use crate::error::Result;
use crate::extract::{Query, context_filter};
use crate::guard::Access;
use crate::paging::{Page, Paging};
use crate::routes::Routes;
use crate::state::AppState;

pub(crate) fn add(routes: &mut Routes) {
    routes
        .get("/v1/audit", Access::Operator, list)
        .named(
            "listWrites",
            "Every write that was sent or drafted, in order of its run's arrival.",
        )
        .query::<Paging>()
        .query::<AuditQuery>()
        .gives::<Page<AuditEntry>>(200, "A page.");
}

/// Which writes to list.
#[derive(Deserialize, JsonSchema)]
struct AuditQuery {
    run: Option<String>,
    worker: Option<String>,
    tool: Option<String>,
    status: Option<WriteStatus>,
    /// `KEY=VALUE`, such as `customer_id=c-1`.
    context: Option<String>,
    #[schemars(extend("format" = "date-time"))]
    since: Option<String>,
    #[schemars(extend("format" = "date-time"))]
    until: Option<String>,
}

async fn list(
    State(state): State<AppState>,
    Query(paging): Query<Paging>,
    Query(query): Query<AuditQuery>,
) -> Result<Json<Page<AuditEntry>>> {
    let mut filter = AuditFilter::default();
    filter.run = query.run;
    filter.worker = query.worker;
    filter.tool = query.tool;
    filter.status = query.status;
    filter.context = context_filter(query.context.as_deref())?;
    filter.since = query.since.as_deref().map(parse_time).transpose()?;
    filter.until = query.until.as_deref().map(parse_time).transpose()?;
    let cursor = paging.cursor.as_deref();
    let limit = paging.checked_limit()?;
    let page = state.journal().audit_page(filter, cursor, limit).await?;
    Ok(Json(Page::before(page.entries, page.next)))
}
