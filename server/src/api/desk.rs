//! What a support team reads while it works: threads, transcripts, items, a run's calls and facts,
//! and word that any of these may have changed.

use std::convert::Infallible;

use agent_reach::Event;
use agent_reach::desk::{
    CallRecord, Changes, ChannelRef, Facts, ItemRecord, Message, Thread, ThreadCounts, View,
};
use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse;
use axum::{Extension, Json};
use futures::StreamExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::visible::find_run;
use crate::auth::caller::Caller;
use crate::error::{Refusal, Result};
use crate::event_stream;
use crate::extract::{Path, Query};
use crate::guard::Access;
use crate::paging::{Page, Paging};
use crate::routes::Routes;
use crate::state::AppState;

pub(crate) fn add(routes: &mut Routes) {
    routes
        .get("/v1/threads", Access::Operator, threads)
        .named(
            "listThreads",
            "Lists the conversations and runs that are open, the longest wait first.",
        )
        .query::<Paging>()
        .query::<ThreadQuery>()
        .gives::<ThreadList>(200, "A page.");
    routes
        .get("/v1/inbox/{id}", Access::Operator, item)
        .named("getItem", "An inbox item, and what became of it.")
        .gives::<ItemRecord>(200, "The item, open or not.");
    routes
        .get(
            "/v1/conversations/{id}/messages",
            Access::Operator,
            conversation_messages,
        )
        .named(
            "listConversationMessages",
            "All that was said and decided in a conversation, newest first.",
        )
        .query::<Paging>()
        .gives::<Transcript>(200, "A page.");
    routes
        .get("/v1/runs/{id}/messages", Access::Operator, run_messages)
        .named("listRunMessages", "The same for one run.")
        .query::<Paging>()
        .gives::<Page<Message>>(200, "A page.");
    routes
        .get("/v1/runs/{id}/calls", Access::Operator, calls)
        .named(
            "listCalls",
            "A run's calls, with why each was held and who decided it.",
        )
        .gives::<Page<CallRecord>>(200, "All its calls.");
    routes
        .get("/v1/runs/{id}/facts", Access::Operator, facts)
        .named(
            "getFacts",
            "What was looked up for a run's customer, and their latest writes.",
        )
        .gives::<Facts>(200, "The facts.");
    routes
        .get("/v1/runs/{id}/trace", Access::Operator, trace)
        .named(
            "getTrace",
            "A run's events so far, without waiting for more.",
        )
        .gives::<Page<Event>>(200, "All its events.");
    routes
        .get("/v1/changes", Access::Operator, changes)
        .named(
            "followChanges",
            "An event at once, and another whenever anything in the store may have changed.",
        )
        .gives_media(200, "Server-sent events.", "text/event-stream", json!({}));
}

/// Which threads to list.
#[derive(Deserialize, JsonSchema)]
struct ThreadQuery {
    view: Option<View>,
}

/// A page of one view's threads, and the sizes of all views.
#[derive(Serialize, JsonSchema)]
struct ThreadList {
    #[serde(flatten)]
    page: Page<Thread>,
    counts: ThreadCounts,
}

async fn threads(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Query(paging): Query<Paging>,
    Query(query): Query<ThreadQuery>,
) -> Result<Json<ThreadList>> {
    // A thread has no lasting place in the list, so the cursor is the number of lines before it.
    let skip = usize::try_from(paging.numeric_cursor()?.unwrap_or(0)).unwrap_or(0);
    let limit = paging.fetch_limit()? as usize;
    let view = query.view.unwrap_or_default();
    let desk = state.journal().desk();
    let found = desk.threads(view, &caller.name, skip, limit).await?;
    Ok(Json(ThreadList {
        page: paging.page(found.threads, |_| (skip + limit - 1).to_string()),
        counts: found.counts,
    }))
}

async fn item(State(state): State<AppState>, Path(id): Path<String>) -> Result<Json<ItemRecord>> {
    Ok(Json(state.journal().desk().item(&id).await?))
}

/// A page of a conversation's messages, and who answers in it.
#[derive(Serialize, JsonSchema)]
struct Transcript {
    #[serde(flatten)]
    page: Page<Message>,
    /// The person who answers in place of the workers.
    taken_over_by: Option<String>,
    /// The channel that it is on.
    channel: Option<ChannelRef>,
}

async fn conversation_messages(
    State(state): State<AppState>,
    Path(id): Path<String>,
    Query(paging): Query<Paging>,
) -> Result<Json<Transcript>> {
    let journal = state.journal();
    let before = paging.cursor.as_deref();
    let limit = paging.fetch_limit()?;
    let desk = journal.desk();
    let messages = desk.conversation_messages(&id, before, limit).await?;
    // A conversation exists only through its messages, but a later page may well be empty.
    if messages.is_empty() && before.is_none() {
        return Err(Refusal::not_found(format!(
            "there is no conversation `{id}`"
        )));
    }
    Ok(Json(Transcript {
        page: paging.page(messages, |message| message.id.clone()),
        taken_over_by: journal.taken_over_by(&id).await?,
        channel: desk.channel_of(&id),
    }))
}

async fn run_messages(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Message>>> {
    find_run(&state, &caller, &id).await?;
    let before = paging.cursor.as_deref();
    let limit = paging.fetch_limit()?;
    let desk = state.journal().desk();
    let messages = desk.run_messages(&id, before, limit).await?;
    Ok(Json(paging.page(messages, |message| message.id.clone())))
}

async fn calls(
    State(state): State<AppState>,
    Path(id): Path<String>,
) -> Result<Json<Page<CallRecord>>> {
    Ok(Json(Page::whole(state.journal().desk().calls(&id).await?)))
}

async fn facts(State(state): State<AppState>, Path(id): Path<String>) -> Result<Json<Facts>> {
    Ok(Json(state.journal().desk().facts(&id).await?))
}

async fn trace(State(state): State<AppState>, Path(id): Path<String>) -> Result<Json<Page<Event>>> {
    Ok(Json(Page::whole(state.journal().trace(&id).await?)))
}

/// The stream ends at a reload, because its key may no longer be valid, and when the server stops
/// or loses its store. Its reader then connects again, and is told what is the matter.
async fn changes(State(state): State<AppState>) -> impl IntoResponse {
    let retired = state.until_runtime_is_retired();
    let changes = state.journal().desk().changes();
    let events = futures::stream::unfold(changes, |mut changes: Changes| async move {
        changes.next().await.ok()?;
        let event = sse::Event::default().event("changed").data("{}");
        Some((Ok::<_, Infallible>(event), changes))
    });
    event_stream::live(events.take_until(retired))
}
