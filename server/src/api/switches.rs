//! `/v1/switches`: holding every write, or one tool's, and letting them go again.

use agent_reach::Switch;
use axum::extract::State;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::auth::caller::Caller;
use crate::error::Result;
use crate::extract::Body;
use crate::guard::Access;
use crate::paging::Page;
use crate::routes::Routes;
use crate::state::AppState;

pub(crate) fn add(routes: &mut Routes) {
    routes
        .get("/v1/switches", Access::Operator, list)
        .named("listSwitches", "Lists the switches that hold writes.")
        .gives::<Page<Switch>>(200, "Those that are on.");
    routes
        .post("/v1/switches/hold", Access::Operator, hold)
        .named(
            "holdWrites",
            "Makes every write, or one tool's, wait for an operator, on all nodes.",
        )
        .body::<HoldOrder>()
        .gives::<Page<Switch>>(200, "The switches that are on now.");
    routes
        .post("/v1/switches/release", Access::Operator, release)
        .named(
            "releaseWrites",
            "Turns a switch off. The drafts that it has made stay in the inbox.",
        )
        .body::<ReleaseOrder>()
        .gives::<Page<Switch>>(200, "The switches that are still on.");
}

async fn list(State(state): State<AppState>) -> Result<Json<Page<Switch>>> {
    Ok(Json(Page::whole(state.journal().switches().list().await?)))
}

/// Which writes to hold.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct HoldOrder {
    /// The default is every tool.
    tool: Option<String>,
    /// What the inbox tells those who decide the drafts.
    reason: Option<String>,
}

async fn hold(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Body(HoldOrder { tool, reason }): Body<HoldOrder>,
) -> Result<Json<Page<Switch>>> {
    let switches = state.journal().switches();
    switches
        .hold(tool.as_deref(), &caller.name, reason.as_deref())
        .await?;
    list(State(state)).await
}

/// Which switch to turn off.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReleaseOrder {
    /// The default is the switch that holds every tool.
    tool: Option<String>,
}

async fn release(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Body(ReleaseOrder { tool }): Body<ReleaseOrder>,
) -> Result<Json<Page<Switch>>> {
    let switches = state.journal().switches();
    switches.release(tool.as_deref(), &caller.name).await?;
    list(State(state)).await
}
