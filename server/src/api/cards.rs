//! `/v1/cards`: listing, adding and reviewing the lessons that workers use.

use agent_reach::{Card, CardEdit, CardFilter, CardStatus, NewCard};
use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::Result;
use crate::extract::{Body, Path, Query};
use crate::guard::Access;
use crate::paging::{Page, Paging};
use crate::routes::Routes;
use crate::state::AppState;

const CHANGED_CARD: &str = "The card as it is now.";

pub(crate) fn add(routes: &mut Routes) {
    routes
        .get("/v1/cards", Access::Operator, list)
        .named("listCards", "Lists cards, newest first.")
        .query::<Paging>()
        .query::<CardQuery>()
        .gives::<Page<Card>>(200, "A page.");
    routes
        .post("/v1/cards", Access::Operator, create)
        .named(
            "addCard",
            "Adds a card, or merges it into one that says the same.",
        )
        .body::<NewCard>()
        .gives::<Card>(200, CHANGED_CARD);
    routes
        .post("/v1/cards/{number}/edit", Access::Operator, edit)
        .named("editCard", "Changes what a card says.")
        .body::<CardEdit>()
        .gives::<Card>(200, CHANGED_CARD);
    routes
        .post("/v1/cards/{number}/verify", Access::Operator, verify)
        .named("verifyCard", "Vouches for a card.")
        .gives::<Card>(200, CHANGED_CARD);
    routes
        .post("/v1/cards/{number}/retire", Access::Operator, retire)
        .named("retireCard", "Stops a card from being shown.")
        .gives::<Card>(200, CHANGED_CARD);
    routes
        .post("/v1/cards/{number}/share", Access::Operator, share)
        .named(
            "shareCard",
            "Puts a verified card into the pool of all workers.",
        )
        .gives::<Card>(200, CHANGED_CARD);
}

/// Which cards to list.
#[derive(Deserialize, JsonSchema)]
struct CardQuery {
    status: Option<CardStatus>,
    worker: Option<String>,
}

async fn list(
    State(state): State<AppState>,
    Query(paging): Query<Paging>,
    Query(query): Query<CardQuery>,
) -> Result<Json<Page<Card>>> {
    let before = paging.numeric_cursor()?.unwrap_or(i64::MAX);
    let fetch_limit = paging.fetch_limit()? as usize;
    let mut filter = CardFilter::default();
    filter.status = query.status;
    filter.worker = query.worker;

    // The journal returns all cards at once, oldest first.
    let all_cards = state.journal().cards(filter).await?;
    let cards = all_cards
        .into_iter()
        .rev()
        .filter(|card| card.id < before)
        .take(fetch_limit)
        .collect();
    Ok(Json(paging.page(cards, |card| card.id.to_string())))
}

async fn create(State(state): State<AppState>, Body(card): Body<NewCard>) -> Result<Json<Card>> {
    // One card comes back for each that is given.
    let mut added = state.journal().add_cards([card]).await?;
    Ok(Json(added.remove(0)))
}

async fn edit(
    State(state): State<AppState>,
    Path(id): Path<i64>,
    Body(edit): Body<CardEdit>,
) -> Result<Json<Card>> {
    Ok(Json(state.journal().edit_card(id, edit).await?))
}

async fn verify(State(state): State<AppState>, Path(id): Path<i64>) -> Result<Json<Card>> {
    Ok(Json(state.journal().verify_card(id).await?))
}

async fn retire(State(state): State<AppState>, Path(id): Path<i64>) -> Result<Json<Card>> {
    Ok(Json(state.journal().retire_card(id).await?))
}

async fn share(State(state): State<AppState>, Path(id): Path<i64>) -> Result<Json<Card>> {
    Ok(Json(state.journal().share_card(id).await?))
}
