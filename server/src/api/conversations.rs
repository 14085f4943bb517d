//! Conversations, and a person's part in them.

use agent_reach::{Outcome, RunFilter, RunSummary};
use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::runs::{self, Run};
use crate::Server;
use crate::auth::{Access, Caller};
use crate::error::{Refusal, Result};
use crate::extract::{Body, Page, Paging, Path, Query};
use crate::routes::Routes;

pub(super) fn add(routes: &mut Routes) {
    use Access::{AnyKey, Operator};
    routes
        .add(
            "GET /v1/conversations listConversations",
            AnyKey,
            "The latest run of each conversation, newest first.",
            list,
        )
        .query::<Paging>()
        .gives::<Page<RunSummary>>(200, "A page.");
    routes
        .add(
            "GET /v1/conversations/{id} getConversation",
            AnyKey,
            "A conversation's runs, newest first.",
            get,
        )
        .query::<Paging>()
        .gives::<Conversation>(200, "A page.");
    routes
        .add(
            "POST /v1/conversations/{id}/take-over takeOver",
            Operator,
            "Stops models from answering in a conversation.",
            take_over,
        )
        .gives::<Holder>(200, "Who has it now.");
    routes
        .add(
            "POST /v1/conversations/{id}/hand-back handBack",
            Operator,
            "Lets them answer again.",
            hand_back,
        )
        .gives::<Holder>(200, "Who has it now.");
    routes
        .add(
            "POST /v1/conversations/{id}/reply reply",
            Operator,
            "Says something to the customer.",
            reply,
        )
        .body::<Reply>()
        .gives::<Outcome>(200, "The run that has it as its answer.");
}

#[derive(Serialize, JsonSchema)]
struct Holder {
    /// The person who answers in place of the workers.
    taken_over_by: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Conversation {
    #[serde(flatten)]
    holder: Holder,
    #[serde(flatten)]
    turns: Page<Run>,
}

async fn list(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<RunSummary>>> {
    let mut filter = RunFilter::default();
    filter.latest_turns = true;
    Ok(paging.page(
        runs::page(&server, &caller, &paging, filter).await?,
        |run| run.run.clone(),
    ))
}

async fn get(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Query(paging): Query<Paging>,
) -> Result<Json<Conversation>> {
    let (mut filter, mut turns) = (RunFilter::default(), Vec::new());
    filter.conversation = Some(id.clone());
    for request in runs::page(&server, &caller, &paging, filter).await? {
        turns.push(runs::whole(&server, &caller, request).await?);
    }
    if turns.is_empty() && paging.cursor.is_none() {
        return Err(Refusal::new(
            StatusCode::NOT_FOUND,
            format!("there is no conversation `{id}`"),
        ));
    }
    let holder = Holder {
        taken_over_by: server
            .journal()
            .taken_over_by(&caller.stored_conversation(&id))
            .await?,
    };
    Ok(Json(Conversation {
        holder,
        turns: paging.page(turns, |run| run.outcome.run.clone()).0,
    }))
}

async fn take_over(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Result<Json<Holder>> {
    server.journal().take_over(&id, &caller.name).await?;
    Ok(Json(Holder {
        taken_over_by: Some(caller.name),
    }))
}

async fn hand_back(State(server): State<Server>, Path(id): Path<String>) -> Result<Json<Holder>> {
    server.journal().hand_back(&id).await?;
    Ok(Json(Holder {
        taken_over_by: None,
    }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reply {
    text: String,
}

async fn reply(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Body(Reply { text }): Body<Reply>,
) -> Result<Json<Outcome>> {
    Ok(Json(
        server.runtime().reply(&id, &caller.name, &text).await?,
    ))
}
