//! `/v1/conversations`: reading conversations, and a person's part in them.
//!
//! An operator can take a conversation over, reply in it and hand it back. In between, no model
//! answers.

use agent_reach::{Outcome, RunFilter, RunSummary};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::new_run::{IDEMPOTENCY_HEADER, idempotency_key};
use super::visible::{Run, list_runs, with_outcome};
use crate::auth::caller::Caller;
use crate::error::{Refusal, Result};
use crate::extract::{Body, Path, Query};
use crate::guard::Access;
use crate::paging::{Page, Paging};
use crate::routes::Routes;
use crate::state::AppState;

pub(crate) fn add(routes: &mut Routes) {
    routes
        .get("/v1/conversations", Access::AnyKey, list)
        .named(
            "listConversations",
            "The latest run of each conversation, newest first.",
        )
        .query::<Paging>()
        .gives::<Page<RunSummary>>(200, "A page.");
    routes
        .get("/v1/conversations/{id}", Access::AnyKey, get)
        .named("getConversation", "A conversation's runs, newest first.")
        .query::<Paging>()
        .gives::<Conversation>(200, "A page.");
    routes
        .post(
            "/v1/conversations/{id}/take-over",
            Access::Operator,
            take_over,
        )
        .named("takeOver", "Stops models from answering in a conversation.")
        .body::<Handover>()
        .gives::<Holder>(200, "Who has it now.");
    routes
        .post(
            "/v1/conversations/{id}/hand-back",
            Access::Operator,
            hand_back,
        )
        .named("handBack", "Lets them answer again.")
        .body::<Handover>()
        .gives::<Holder>(200, "Who has it now.");
    routes
        .post("/v1/conversations/{id}/reply", Access::Operator, reply)
        .named("reply", "Says something to the customer.")
        .body::<Reply>()
        .header(IDEMPOTENCY_HEADER, "Makes a redelivery the same reply.")
        .gives::<Outcome>(200, "The run that has it as its answer.");
}

/// Who answers in a conversation.
#[derive(Serialize, JsonSchema)]
struct Holder {
    /// The person who answers in place of the workers.
    taken_over_by: Option<String>,
}

/// A page of a conversation's turns, and who answers in it.
#[derive(Serialize, JsonSchema)]
struct Conversation {
    #[serde(flatten)]
    holder: Holder,
    #[serde(flatten)]
    turns: Page<Run>,
}

async fn list(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<RunSummary>>> {
    let mut filter = RunFilter::default();
    filter.latest_turns = true;
    let runs = list_runs(&state, &caller, &paging, filter).await?;
    Ok(Json(paging.page(runs, |summary| summary.run.clone())))
}

async fn get(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Query(paging): Query<Paging>,
) -> Result<Json<Conversation>> {
    let mut filter = RunFilter::default();
    filter.conversation = Some(id.clone());
    let mut turns = Vec::new();
    for summary in list_runs(&state, &caller, &paging, filter).await? {
        turns.push(with_outcome(&state, &caller, summary).await?);
    }
    // A conversation exists only through its runs, but a later page may well be empty.
    if turns.is_empty() && paging.cursor.is_none() {
        return Err(Refusal::not_found(format!(
            "there is no conversation `{id}`"
        )));
    }

    let stored_id = caller.stored_conversation(&id);
    let taken_over_by = state.journal().taken_over_by(&stored_id).await?;
    Ok(Json(Conversation {
        holder: Holder { taken_over_by },
        turns: paging.page(turns, |turn| turn.outcome.run.clone()),
    }))
}

/// A conversation that a colleague has stays theirs, unless the caller shows that they know.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Handover {
    /// The colleague who has the conversation.
    from: Option<String>,
}

async fn take_over(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Body(Handover { from }): Body<Handover>,
) -> Result<Json<Holder>> {
    let from = from.as_deref().unwrap_or(&caller.name);
    let journal = state.journal();
    journal.pass_on(&id, from, Some(&caller.name)).await?;
    Ok(Json(Holder {
        taken_over_by: Some(caller.name),
    }))
}

async fn hand_back(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Body(Handover { from }): Body<Handover>,
) -> Result<Json<Holder>> {
    let from = from.as_deref().unwrap_or(&caller.name);
    state.journal().pass_on(&id, from, None).await?;
    Ok(Json(Holder {
        taken_over_by: None,
    }))
}

/// What a person says to the customer.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reply {
    text: String,
}

async fn reply(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    headers: HeaderMap,
    Body(Reply { text }): Body<Reply>,
) -> Result<Json<Outcome>> {
    if let Some(holder) = state.journal().taken_over_by(&id).await?
        && holder != caller.name
    {
        let message = format!("{holder} has taken this conversation over; nothing was sent");
        return Err(Refusal::new(StatusCode::CONFLICT, message).because("taken_over"));
    }
    let runtime = state.runtime();
    let outcome = match idempotency_key(&headers) {
        Some(key) => runtime.reply_once(&id, &caller.name, &text, &key).await?,
        None => runtime.reply(&id, &caller.name, &text).await?,
    };
    Ok(Json(outcome))
}
