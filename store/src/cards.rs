//! Keeping and finding cards.

use std::collections::BTreeSet;

use serde_json::json;

use crate::db::Pool;
use crate::db::{Db, sql};
use crate::error::Result;
use crate::terms::{self, best_first};
use reach_shared::card::{CardId, CardStatus, NewCard};
use reach_shared::json;
use reach_shared::json::Object;
use reach_shared::time::Millis;
use reach_worker::learning::card;
use reach_worker::learning::card::StoredCard;
use reach_worker::learning::keywords;

/// Held by every transaction that changes cards, since one change reads and writes several.
pub(crate) const LOCK: &str = "cards";
const SHOWN: usize = 5;
/// The best keyword matches that are looked at more closely.
const SHORTLIST: usize = 25;
const VERIFIED_WEIGHT: f64 = 3.0;
const OTHER_SCENE_WEIGHT: f64 = 0.3;

/// What becomes of the seeds that a store has already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Seeding {
    /// They stay as they are. A reader's topology may be older than that of the runtime beside it.
    Add,
    /// Those that the topology no longer has are put to sleep, and those that it has again are woken.
    Match,
}

fn decode((id, body): (CardId, String)) -> Result<StoredCard> {
    Ok(StoredCard {
        id,
        ..serde_json::from_str(&body)?
    })
}

async fn by_id(db: &mut Db, ids: impl IntoIterator<Item = CardId>) -> Result<Vec<StoredCard>> {
    let ids = Vec::from_iter(ids);
    let mut rows: Vec<(CardId, String)> = sql("SELECT id, body FROM cards WHERE id = ANY($1)")
        .bind(ids.clone())
        .all(db)
        .await?;
    rows.sort_by_key(|(id, _)| ids.iter().position(|wanted| wanted == id));
    rows.into_iter().map(decode).collect()
}

async fn all(db: &mut Db, which: &str) -> Result<Vec<StoredCard>> {
    sql(format!(
        "SELECT id, body FROM cards WHERE {which} ORDER BY id"
    ))
    .all(db)
    .await?
    .into_iter()
    .map(decode)
    .collect()
}

/// The cards on these shelves whose keywords best match a card's rule.
async fn like(db: &mut Db, shelves: &[String], card: &StoredCard) -> Result<Vec<StoredCard>> {
    let found = terms::CARDS
        .search(db, shelves, &keywords::terms(&card.card.rule))
        .await?;
    by_id(db, found.into_iter().take(SHORTLIST).map(|(id, _)| id)).await
}

/// The shelves of these statuses that a worker sees in a run with this context.
fn shelves(worker: Option<&str>, context: &Object, statuses: &[CardStatus]) -> Vec<String> {
    let places = [(None, None), (worker, None), (worker, Some(context))];
    let all = places.iter().flat_map(|(worker, private)| {
        statuses
            .iter()
            .map(|status| card::shelf(*worker, *private, *status))
    });
    all.collect::<BTreeSet<_>>().into_iter().collect()
}

async fn write(db: &mut Db, card: &mut StoredCard) -> Result<()> {
    let write = match card.id {
        0 => sql("INSERT INTO cards (seed, body) VALUES ($1, $2) RETURNING id"),
        _ => sql(
            "INSERT INTO cards (seed, body, id) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET body = excluded.body RETURNING id",
        ),
    };
    let write = write
        .bind(card.seed.as_deref())
        .bind(serde_json::to_string(card)?)
        .and("", Some(card.id).filter(|id| *id != 0));
    card.id = write.value(db).await?.unwrap_or(card.id);
    Ok(())
}

/// Stores a card, and brings the index and the pool's conflicts up to date with it.
async fn save(db: &mut Db, card: &mut StoredCard) -> Result<()> {
    let mut rivals = Vec::new();
    if card.owner().is_none() && card.is_usable() {
        let pool = shelves(
            None,
            &Object::new(),
            &[CardStatus::Verified, CardStatus::Candidate],
        );
        rivals = like(db, &pool, card).await?;
        rivals.retain(|other| {
            other.id != card.id && (card.contradicts(other) || other.contradicts(card))
        });
    }
    let former = std::mem::replace(
        &mut card.conflicts,
        rivals.iter().map(|other| other.id).collect(),
    );
    write(db, card).await?;
    let changed = Vec::from_iter(former.symmetric_difference(&card.conflicts).copied());
    for mut other in by_id(db, changed).await? {
        other.conflicts.retain(|id| *id != card.id);
        other
            .conflicts
            .extend(card.conflicts.contains(&other.id).then_some(card.id));
        write(db, &mut other).await?;
    }
    terms::CARDS
        .put(db, card.id, &card.shelf(), &card.terms())
        .await
}

/// Changes a card, if it exists.
pub(crate) async fn change(
    db: &mut Db,
    id: CardId,
    now: Millis,
    change: impl FnOnce(&mut StoredCard),
) -> Result<Option<StoredCard>> {
    let Some(mut card) = by_id(db, [id]).await?.pop() else {
        return Ok(None);
    };
    let before = (card.card.clone(), card.shelf());
    change(&mut card);
    card.updated_at = now;
    if before == (card.card.clone(), card.shelf()) {
        write(db, &mut card).await?
    } else {
        save(db, &mut card).await?
    }
    Ok(Some(card))
}

/// Adds a card, or merges it into one that says the same. A retired one stays retired, unless a person vouches for the new.
pub(crate) async fn add(db: &mut Db, mut new: StoredCard) -> Result<StoredCard> {
    let statuses = [
        CardStatus::Verified,
        CardStatus::Candidate,
        CardStatus::Retired,
    ];
    let known = like(db, &shelves(new.owner(), &new.context, &statuses), &new).await?;
    // A clean card must not be swallowed by one that is held back, nor may a held one's words get into a clean one.
    let is_held = |card: &StoredCard| card.awaits_review();
    let absorbs = |old: &StoredCard| {
        let available = !old.dormant
            && (!old.card.needs_review || new.card.needs_review)
            && (!old.private || is_held(&new))
            && old.may_be_shown_with(&new.doubtful_terms);
        (available || old.card.status == CardStatus::Retired) && old.repeats(&new)
    };
    let Some(mut old) = known.into_iter().find(absorbs) else {
        save(db, &mut new).await?;
        return Ok(new);
    };
    if !is_held(&new) {
        old.add_scenes(new.all_scenes());
        if new.card.status == CardStatus::Verified {
            old.verify();
            old.card.shared |= new.card.shared;
        }
    }
    old.updated_at = new.updated_at;
    save(db, &mut old).await?;
    Ok(old)
}

/// Deletes the cards that came from these runs, or from any with this context value, and counts them.
pub(crate) async fn erase(db: &mut Db, key: &str, value: &str, runs: &[String]) -> Result<u64> {
    let (mut theirs, runs) = (all(db, "TRUE").await?, BTreeSet::from_iter(runs));
    theirs.retain(|stored| {
        stored.context.get(key).is_some_and(|own| own == value)
            || stored
                .card
                .source_run
                .as_ref()
                .is_some_and(|run| runs.contains(run))
    });
    for gone in &theirs {
        sql("DELETE FROM cards WHERE id = $1")
            .bind(gone.id)
            .run(db)
            .await?;
        for mut other in by_id(db, gone.conflicts.clone()).await? {
            other.conflicts.remove(&gone.id);
            write(db, &mut other).await?;
        }
    }
    Ok(theirs.len() as u64)
}

/// The cards of all workers.
#[derive(Debug, Clone)]
pub struct Cards {
    pub(crate) pool: Pool,
    pub(crate) urgent: Pool,
}

impl Cards {
    /// The cards that best match a task's text, verified ones first.
    pub async fn matching_cards(
        &self,
        worker: &str,
        context: &Object,
        text: &str,
    ) -> Result<Vec<StoredCard>> {
        let mut db = self.pool.get().await?;
        let (terms, context, mut scores) =
            (keywords::terms(text), json::as_texts(context), Vec::new());
        let wanted = BTreeSet::from_iter(terms.iter().cloned());
        for (status, weight) in [
            (CardStatus::Verified, VERIFIED_WEIGHT),
            (CardStatus::Candidate, 1.0),
        ] {
            let mut found = terms::CARDS
                .search(&mut db, &shelves(Some(worker), &context, &[status]), &terms)
                .await?;
            found.truncate(SHORTLIST);
            for card in by_id(&mut db, Vec::from_iter(found.iter().map(|(id, _)| *id))).await? {
                // A card that this task may not see must not take the place of one that it may.
                if !card.may_be_shown_with(&wanted) {
                    continue;
                }
                let words = found
                    .iter()
                    .find(|(id, _)| *id == card.id)
                    .map_or(0.0, |(_, score)| *score);
                let in_scene = card
                    .all_scenes()
                    .any(|scene| card::is_about(scene, &wanted));
                scores.push((
                    card.id,
                    words * weight * if in_scene { 1.0 } else { OTHER_SCENE_WEIGHT },
                ));
            }
        }
        let mut cards = by_id(
            &mut db,
            best_first(scores).into_iter().take(SHOWN).map(|(id, _)| id),
        )
        .await?;
        cards.sort_by_key(|card| card.card.status != CardStatus::Verified);
        Ok(cards)
    }

    /// Those that still exist, in the order given.
    pub async fn cards_by_id(&self, ids: &[CardId]) -> Result<Vec<StoredCard>> {
        if ids.is_empty() {
            Ok(Vec::new())
        } else {
            by_id(&mut self.pool.get().await?, ids.to_vec()).await
        }
    }

    /// Every card but the seeds that the topology no longer has, oldest first.
    pub async fn cards(&self) -> Result<Vec<StoredCard>> {
        Ok(all(&mut self.pool.get().await?.patient(), "TRUE")
            .await?
            .into_iter()
            .filter(|card| !card.dormant)
            .collect())
    }

    /// Adds all of them or none, and returns the card that each has become.
    pub async fn add_cards(&self, cards: Vec<StoredCard>) -> Result<Vec<StoredCard>> {
        let (mut db, mut added) = (self.pool.begin_alone(LOCK).await?, Vec::new());
        for card in cards {
            added.push(add(&mut db, card).await?);
        }
        db.commit().await?;
        Ok(added)
    }

    /// Fills an empty store with another's cards, exactly as they are.
    pub async fn copy_cards(&self, cards: &[StoredCard]) -> Result<()> {
        let mut db = self.pool.begin_alone(LOCK).await?;
        for card in cards {
            write(&mut db, &mut card.clone()).await?;
            terms::CARDS
                .put(&mut db, card.id, &card.shelf(), &card.terms())
                .await?;
        }
        db.commit().await
    }

    pub async fn change_card(
        &self,
        id: CardId,
        now: Millis,
        how: impl FnOnce(&mut StoredCard),
    ) -> Result<Option<StoredCard>> {
        let mut db = self.pool.begin_alone(LOCK).await?;
        let card = change(&mut db, id, now, how).await?;
        db.commit().await?;
        Ok(card)
    }

    /// Gives the store a topology's seeds. One that it had already keeps its record, and stays retired.
    pub async fn seed_cards(
        &self,
        seeds: impl Iterator<Item = NewCard>,
        how: Seeding,
        now: Millis,
    ) -> Result<()> {
        let key = |card: &NewCard| {
            json::digest(&json!([
                card.title,
                card.scene,
                card.scenes,
                card.rule,
                card.counterexample,
                card.worker,
                card.status
            ]))
        };
        let mut wanted: indexmap::IndexMap<String, NewCard> =
            seeds.map(|card| (key(&card), card)).collect();
        let stored = all(&mut self.urgent.get().await?, "seed IS NOT NULL").await?;
        let known = BTreeSet::from_iter(
            stored
                .iter()
                .filter(|card| how == Seeding::Add || !card.dormant)
                .flat_map(|card| &card.seed),
        );
        if wanted.keys().all(|seed| known.contains(seed))
            && (how == Seeding::Add || known.len() == wanted.len())
        {
            return Ok(());
        }
        let mut db = self.pool.begin_alone(LOCK).await?;
        for StoredCard {
            seed,
            id,
            dormant: was_dormant,
            ..
        } in all(&mut db, "seed IS NOT NULL").await?
        {
            let dormant = wanted.shift_remove(&seed.unwrap_or_default()).is_none();
            if how == Seeding::Match && dormant != was_dormant {
                change(&mut db, id, now, |card| card.dormant = dormant).await?;
            }
        }
        for (seed, card) in wanted {
            save(
                &mut db,
                &mut StoredCard {
                    seed: Some(seed),
                    ..StoredCard::new(card, now)
                },
            )
            .await?;
        }
        db.commit().await
    }
}
