//! Cards and memories.

use agent_reach::{Card, CardFilter, CardStatus, Memory, MemoryFilter, NewCard};
use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Server;
use crate::auth::Access::Operator;
use crate::error::Result;
use crate::extract::{Body, Page, Paging, Path, Query, pair};
use crate::routes::Routes;

pub(super) fn add(routes: &mut Routes) {
    const CARD: &str = "The card as it is now.";
    routes
        .add(
            "GET /v1/cards listCards",
            Operator,
            "Lists cards, newest first.",
            cards,
        )
        .query::<Paging>()
        .query::<Which>()
        .gives::<Page<Card>>(200, "A page.");
    routes
        .add(
            "POST /v1/cards addCard",
            Operator,
            "Adds a card, or merges it into one that says the same.",
            add_card,
        )
        .body::<NewCard>()
        .gives::<Card>(200, CARD);
    routes
        .add(
            "POST /v1/cards/{number}/verify verifyCard",
            Operator,
            "Vouches for a card.",
            verify,
        )
        .gives::<Card>(200, CARD);
    routes
        .add(
            "POST /v1/cards/{number}/retire retireCard",
            Operator,
            "Stops a card from being shown.",
            retire,
        )
        .gives::<Card>(200, CARD);
    routes
        .add(
            "POST /v1/cards/{number}/share shareCard",
            Operator,
            "Puts a verified card into the pool of all workers.",
            share,
        )
        .gives::<Card>(200, CARD);
    routes
        .add(
            "GET /v1/memories listMemories",
            Operator,
            "Lists memories, newest first.",
            memories,
        )
        .query::<Paging>()
        .query::<Whose>()
        .gives::<Page<Memory>>(200, "A page.");
    routes
        .add(
            "DELETE /v1/memories/{number} deleteMemory",
            Operator,
            "Deletes a memory.",
            delete,
        )
        .gives::<Deleted>(200, "It is gone.");
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    status: Option<CardStatus>,
    worker: Option<String>,
}

async fn cards(
    State(server): State<Server>,
    Query(paging): Query<Paging>,
    Query(which): Query<Which>,
) -> Result<Json<Page<Card>>> {
    let (before, wanted) = (paging.number()?.unwrap_or(i64::MAX), paging.wanted()?);
    let mut filter = CardFilter::default();
    (filter.status, filter.worker) = (which.status, which.worker);
    let cards = server
        .journal()
        .cards(filter)
        .await?
        .into_iter()
        .rev()
        .filter(|card| card.id < before);
    Ok(paging.page(cards.take(wanted as usize).collect(), |card| {
        card.id.to_string()
    }))
}

async fn add_card(State(server): State<Server>, Body(card): Body<NewCard>) -> Result<Json<Card>> {
    Ok(Json(server.journal().add_cards([card]).await?.remove(0)))
}

async fn verify(State(server): State<Server>, Path(id): Path<i64>) -> Result<Json<Card>> {
    Ok(Json(server.journal().verify_card(id).await?))
}

async fn retire(State(server): State<Server>, Path(id): Path<i64>) -> Result<Json<Card>> {
    Ok(Json(server.journal().retire_card(id).await?))
}

async fn share(State(server): State<Server>, Path(id): Path<i64>) -> Result<Json<Card>> {
    Ok(Json(server.journal().share_card(id).await?))
}

#[derive(Deserialize, JsonSchema)]
struct Whose {
    worker: Option<String>,
    /// `KEY=VALUE`, such as `customer_id=c-1`.
    context: Option<String>,
}

async fn memories(
    State(server): State<Server>,
    Query(paging): Query<Paging>,
    Query(whose): Query<Whose>,
) -> Result<Json<Page<Memory>>> {
    let mut filter = MemoryFilter::default();
    (filter.worker, filter.context, filter.before, filter.limit) = (
        whose.worker,
        pair(whose.context)?,
        paging.number()?,
        Some(paging.wanted()?),
    );
    Ok(
        paging.page(server.journal().memories(filter).await?, |memory| {
            memory.id.to_string()
        }),
    )
}

#[derive(Serialize, JsonSchema)]
struct Deleted {
    deleted: i64,
}

async fn delete(State(server): State<Server>, Path(id): Path<i64>) -> Result<Json<Deleted>> {
    server.journal().delete_memory(id).await?;
    Ok(Json(Deleted { deleted: id }))
}
