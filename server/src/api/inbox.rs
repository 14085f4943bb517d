//! `/v1/inbox`: what waits for a person, and the decisions about it.
//!
//! An operator may decide any item. A client may only pass on what its own customer says to a
//! draft that awaits the customer's confirmation.

use agent_reach::{Approver, Decision, InboxFilter, InboxItem};
use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::outcomes::{OutcomeResponse, wait_briefly};
use super::visible::find_run;
use crate::auth::caller::Caller;
use crate::error::{Refusal, Result};
use crate::extract::{Body, Path, Query};
use crate::guard::Access;
use crate::paging::{Page, Paging};
use crate::routes::Routes;
use crate::state::AppState;

pub(crate) fn add(routes: &mut Routes) {
    routes
        .get("/v1/inbox", Access::Operator, list)
        .named("listInbox", "Lists what waits for a person, oldest first.")
        .query::<Paging>()
        .query::<InboxQuery>()
        .gives::<Page<InboxItem>>(200, "A page.");
    OutcomeResponse::document(
        routes
            .post("/v1/inbox/{id}/approve", Access::AnyKey, approve)
            .named(
                "approveItem",
                "Lets a draft run. A client may give only its own customer's confirmation.",
            )
            .body::<Approval>(),
    );
    OutcomeResponse::document(
        routes
            .post("/v1/inbox/{id}/reject", Access::AnyKey, reject)
            .named(
                "rejectItem",
                "Refuses a draft. A client may give only its own customer's refusal.",
            )
            .body::<Rejection>(),
    );
    OutcomeResponse::document(
        routes
            .post("/v1/inbox/{id}/resolve", Access::Operator, resolve)
            .named(
                "resolveItem",
                "Says what became of a write, or answers an escalation.",
            )
            .body::<Resolution>(),
    );
}

/// Which items to list.
#[derive(Deserialize, JsonSchema)]
struct InboxQuery {
    conversation: Option<String>,
}

async fn list(
    State(state): State<AppState>,
    Query(paging): Query<Paging>,
    Query(query): Query<InboxQuery>,
) -> Result<Json<Page<InboxItem>>> {
    let mut filter = InboxFilter::default();
    filter.conversation = query.conversation;
    filter.after = paging.cursor.clone();
    filter.limit = Some(paging.fetch_limit()?);
    let items = state.journal().inbox(filter).await?;
    Ok(Json(paging.page(items, |item| item.id.clone())))
}

/// Lets a draft run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Approval {
    /// For operators: arguments in place of all the model's.
    args: Option<Map<String, Value>>,
}

async fn approve(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Body(Approval { args }): Body<Approval>,
) -> Result<OutcomeResponse> {
    let decision = match args {
        None => Decision::approve(),
        Some(args) if caller.is_operator() => Decision::approve_with(args.into()),
        Some(_) => return Err(Refusal::operators_only()),
    };
    decide(&state, &caller, &id, decision).await
}

/// Refuses a draft.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rejection {
    /// What the model is told.
    reason: Option<String>,
}

async fn reject(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Body(Rejection { reason }): Body<Rejection>,
) -> Result<OutcomeResponse> {
    let decision = Decision::reject(reason.as_deref().unwrap_or("no reason was given"));
    decide(&state, &caller, &id, decision).await
}

/// Settles an unknown outcome or an escalation. It has one of its two fields.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Resolution {
    /// For an unknown outcome. A write that did not happen is sent again.
    #[serde(rename = "as")]
    finding: Option<Finding>,
    /// For an escalation: what to tell the customer.
    answer: Option<String>,
}

/// Whether a write took effect.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Finding {
    Happened,
    #[serde(alias = "not_happened")]
    NotHappened,
}

async fn resolve(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Body(resolution): Body<Resolution>,
) -> Result<OutcomeResponse> {
    let decision = match (resolution.finding, resolution.answer) {
        (Some(Finding::Happened), None) => Decision::happened(),
        (Some(Finding::NotHappened), None) => Decision::not_happened(),
        (None, Some(answer)) => Decision::answer(answer),
        _ => return Err(Refusal::invalid("give either `as` or `answer`")),
    };
    decide(&state, &caller, &id, decision).await
}

/// Signs a decision with the caller's name, submits it, and waits a little for what follows.
async fn decide(
    state: &AppState,
    caller: &Caller,
    item_id: &str,
    decision: Decision,
) -> Result<OutcomeResponse> {
    let signed = if caller.is_operator() {
        decision.by(&caller.name)
    } else {
        check_awaits_own_customer(state, caller, item_id).await?;
        decision.by(format!("customer of {}", caller.name))
    };
    let run = state.runtime().submit_decision(item_id, signed).await?;
    wait_briefly(state, caller, run.id(), run.outcome()).await
}

/// Refuses a client unless the item is open, in one of its own runs, and the customer's to decide.
async fn check_awaits_own_customer(state: &AppState, client: &Caller, item_id: &str) -> Result<()> {
    // An item's id is its run's id, a dash and a number.
    let run = item_id.rsplit_once('-').map_or(item_id, |(run, _)| run);
    match find_run(state, client, run).await {
        Ok(_) => {}
        Err(refusal) if refusal.is_not_found() => return Err(Refusal::operators_only()),
        Err(refusal) => return Err(refusal),
    }
    let outcome = state.journal().outcome(run).await?;
    match outcome.pending.iter().find(|item| item.id == item_id) {
        Some(item) if item.approver == Approver::Customer => Ok(()),
        Some(_) => Err(Refusal::operators_only()),
        None => Err(Refusal::new(
            StatusCode::CONFLICT,
            format!("{item_id} is not open; nothing was changed"),
        )),
    }
}
