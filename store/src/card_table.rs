//! The statements that read and write cards, for use inside a transaction of the caller's.
//!
//! A card is one row of JSON. A transaction that writes any must hold the cards' lock.

use reach_shared::card::CardId;
use reach_shared::time::Millis;
use reach_worker::learning::card::ranking::{Match, SHORTLIST};
use reach_worker::learning::card::{StoredCard, conflicts, merge, shelf};
use reach_worker::learning::keywords;

use crate::db::{Db, sql};
use crate::error::Result;
use crate::row::row;
use crate::terms::{self, Filter};

row! {
    struct CardRow {
        id: CardId,
        body: String,
    }
}

impl CardRow {
    fn into_card(self) -> Result<StoredCard> {
        let mut card: StoredCard = serde_json::from_str(&self.body)?;
        card.id = self.id;
        Ok(card)
    }
}

/// Those of these cards that still exist, in the order given.
pub(crate) async fn by_id(db: &mut Db, ids: &[CardId]) -> Result<Vec<StoredCard>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let mut rows: Vec<CardRow> = sql("SELECT id, body FROM cards WHERE id = ANY($1)")
        .bind(ids.to_vec())
        .all(db)
        .await?;
    rows.sort_by_key(|row| ids.iter().position(|id| *id == row.id));
    rows.into_iter().map(CardRow::into_card).collect()
}

/// Every card, oldest first.
pub(crate) async fn all(db: &mut Db) -> Result<Vec<StoredCard>> {
    select(db, "TRUE").await
}

/// The cards that came from a topology, oldest first.
pub(crate) async fn seeds(db: &mut Db) -> Result<Vec<StoredCard>> {
    select(db, "seed IS NOT NULL").await
}

/// The private cards that do not say whose they are.
pub(crate) async fn lacking_customer(db: &mut Db) -> Result<Vec<StoredCard>> {
    // No text of a card can match these patterns, because JSON escapes the quotes in it.
    let condition = r#"body LIKE '%"private":true%' AND body NOT LIKE '%"private_to":{%'"#;
    select(db, condition).await
}

async fn select(db: &mut Db, condition: &'static str) -> Result<Vec<StoredCard>> {
    let find = format!("SELECT id, body FROM cards WHERE {condition} ORDER BY id");
    let rows: Vec<CardRow> = sql(find).all(db).await?;
    rows.into_iter().map(CardRow::into_card).collect()
}

/// The cards on these shelves whose keywords best match the terms, best first.
pub(crate) async fn search(
    db: &mut Db,
    shelves: Vec<String>,
    terms: &[String],
) -> Result<Vec<Match>> {
    let mut found = terms::CARDS
        .search(db, shelves, terms, Filter::all())
        .await?;
    found.truncate(SHORTLIST);
    let ids: Vec<CardId> = found.iter().map(|entry| entry.id).collect();
    let mut matches = Vec::new();
    for card in by_id(db, &ids).await? {
        if let Some(entry) = found.iter().find(|entry| entry.id == card.id) {
            let score = entry.score;
            matches.push(Match { card, score });
        }
    }
    Ok(matches)
}

/// The cards on these shelves whose keywords best match a card's rule.
async fn similar(db: &mut Db, shelves: Vec<String>, card: &StoredCard) -> Result<Vec<StoredCard>> {
    let matches = search(db, shelves, &keywords::terms(&card.card.rule)).await?;
    Ok(matches.into_iter().map(|found| found.card).collect())
}

/// Adds a card, or merges it into one that says the same. Returns the card that it has become.
pub(crate) async fn add(db: &mut Db, new: StoredCard) -> Result<StoredCard> {
    let known = similar(db, shelf::to_merge_with(&new), &new).await?;
    let mut card = merge::merge(known, new);
    save(db, &mut card).await?;
    Ok(card)
}

/// Changes a card, if it exists.
pub(crate) async fn change(
    db: &mut Db,
    id: CardId,
    now: Millis,
    change: impl FnOnce(&mut StoredCard),
) -> Result<Option<StoredCard>> {
    let Some(mut card) = by_id(db, &[id]).await?.pop() else {
        return Ok(None);
    };
    let content_before = card.card.clone();
    let shelf_before = shelf::of(&card);
    change(&mut card);
    card.updated_at = now;
    // Most changes only count a use, which alters neither the index nor any conflict.
    if card.card == content_before && shelf::of(&card) == shelf_before {
        write(db, &card).await?;
    } else {
        save(db, &mut card).await?;
    }
    Ok(Some(card))
}

/// Stores a card, and brings the index and the pool's conflicts up to date with it.
///
/// A new card is given its id.
pub(crate) async fn save(db: &mut Db, card: &mut StoredCard) -> Result<()> {
    let mut pool = Vec::new();
    if conflicts::can_conflict(card) {
        pool = similar(db, shelf::pool(), card).await?;
    }
    let affected = conflicts::update(card, &pool);
    if card.id == 0 {
        card.id = insert(db, card).await?;
    } else {
        write(db, card).await?;
    }
    for mut other in by_id(db, &affected).await? {
        conflicts::mirror(card, &mut other);
        write(db, &other).await?;
    }
    index(db, card).await
}

async fn insert(db: &mut Db, card: &StoredCard) -> Result<CardId> {
    let id = sql("INSERT INTO cards (seed, body) VALUES ($1, $2) RETURNING id")
        .bind(card.seed.as_deref())
        .bind(serde_json::to_string(card)?)
        .value(db)
        .await?;
    Ok(id.unwrap_or_default())
}

/// Writes the row of a card that has an id, and nothing else.
pub(crate) async fn write(db: &mut Db, card: &StoredCard) -> Result<()> {
    let write = "INSERT INTO cards (seed, body, id) VALUES ($1, $2, $3)
                 ON CONFLICT (id) DO UPDATE SET body = excluded.body";
    sql(write)
        .bind(card.seed.as_deref())
        .bind(serde_json::to_string(card)?)
        .bind(card.id)
        .run(db)
        .await?;
    Ok(())
}

/// Puts a card on its shelf of the keyword index.
pub(crate) async fn index(db: &mut Db, card: &StoredCard) -> Result<()> {
    terms::CARDS
        .put(db, card.id, &shelf::of(card), &card.terms())
        .await
}

/// Deletes a card, and takes it out of the conflicts of others.
pub(crate) async fn delete(db: &mut Db, card: &StoredCard) -> Result<()> {
    sql("DELETE FROM cards WHERE id = $1")
        .bind(card.id)
        .run(db)
        .await?;
    let rivals: Vec<CardId> = card.conflicts.iter().copied().collect();
    for mut rival in by_id(db, &rivals).await? {
        rival.conflicts.remove(&card.id);
        write(db, &rival).await?;
    }
    Ok(())
}
