//! How well the desk answers: customers' thumbs, figures on conversations, and the questions that
//! it has failed.

use agent_reach::desk::{ConversationFigures, Feedback, QuestionGroup, Rating, Shortfall, Span};
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::status::parse_time;
use super::visible::find_run;
use crate::auth::caller::Caller;
use crate::error::Result;
use crate::extract::{Body, Path, Query};
use crate::guard::Access;
use crate::paging::Page;
use crate::routes::Routes;
use crate::state::AppState;

const JSON_LINES: &str = "application/x-ndjson";

pub(crate) fn add(routes: &mut Routes) {
    routes
        .post("/v1/runs/{id}/feedback", Access::AnyKey, rate)
        .named(
            "rateRun",
            "Gives the customer's thumb for a run's answer, in place of any earlier one.",
        )
        .body::<Thumb>()
        .gives::<Feedback>(200, "The rating as it is stored.");
    routes
        .get("/v1/stats/conversations", Access::Operator, figures)
        .named(
            "getConversationStats",
            "Figures on the conversations that began within a time.",
        )
        .query::<SpanQuery>()
        .gives::<ConversationFigures>(200, "The figures.");
    routes
        .get("/v1/unanswered", Access::Operator, unanswered)
        .named(
            "listUnanswered",
            "The latest 1000 questions that were not answered well, in groups of similar ones.",
        )
        .query::<SpanQuery>()
        .query::<CauseQuery>()
        .gives::<Page<QuestionGroup>>(200, "The groups, largest first.");
    routes
        .get("/v1/unanswered/{id}/case", Access::Operator, case)
        .named(
            "getUnansweredCase",
            "A run as a case for `reach eval`, which fails until it is answered better.",
        )
        .gives_media(200, "A line for each turn.", JSON_LINES, json!({}));
}

/// A customer's rating.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Thumb {
    pub rating: Rating,
    /// Up to 2000 characters.
    pub comment: Option<String>,
}

async fn rate(
    State(state): State<AppState>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Body(Thumb { rating, comment }): Body<Thumb>,
) -> Result<Json<Feedback>> {
    find_run(&state, &caller, &id).await?;
    let desk = state.journal().desk();
    Ok(Json(desk.rate(&id, rating, comment.as_deref()).await?))
}

/// The time that a report covers.
#[derive(Deserialize, JsonSchema)]
struct SpanQuery {
    #[schemars(extend("format" = "date-time"))]
    since: Option<String>,
    #[schemars(extend("format" = "date-time"))]
    until: Option<String>,
}

impl SpanQuery {
    fn parse(&self) -> Result<Span> {
        let mut span = Span::default();
        span.since = self.since.as_deref().map(parse_time).transpose()?;
        span.until = self.until.as_deref().map(parse_time).transpose()?;
        Ok(span)
    }
}

async fn figures(
    State(state): State<AppState>,
    Query(span): Query<SpanQuery>,
) -> Result<Json<ConversationFigures>> {
    let desk = state.journal().desk();
    Ok(Json(desk.conversation_figures(span.parse()?).await?))
}

/// Which questions to list.
#[derive(Deserialize, JsonSchema)]
struct CauseQuery {
    cause: Option<Shortfall>,
}

async fn unanswered(
    State(state): State<AppState>,
    Query(span): Query<SpanQuery>,
    Query(CauseQuery { cause }): Query<CauseQuery>,
) -> Result<Json<Page<QuestionGroup>>> {
    let desk = state.journal().desk();
    Ok(Json(Page::whole(
        desk.unanswered(span.parse()?, cause).await?,
    )))
}

async fn case(State(state): State<AppState>, Path(id): Path<String>) -> Result<impl IntoResponse> {
    let mut lines = String::new();
    for line in state.journal().desk().case_to_mend(&id).await? {
        lines += &format!("{line}\n");
    }
    Ok(([(header::CONTENT_TYPE, JSON_LINES)], lines))
}
