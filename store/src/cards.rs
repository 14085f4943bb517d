//! The cards of all workers, as the people who run them list, add and review them.
//!
//! A run reads cards only through [`OwnShelves`](crate::OwnShelves). The rules that apply to cards
//! are in [`reach_worker::learning::card`].

use std::collections::BTreeSet;

use indexmap::IndexMap;
use reach_shared::card::{CardId, NewCard};
use reach_shared::customer::CustomerKeys;
use reach_shared::time::Millis;
use reach_worker::learning::card::{StoredCard, seed_digest};

use crate::card_table;
use crate::db::{Db, Pool};
use crate::error::Result;

/// The lock of every transaction that changes cards, since one change reads and writes several.
pub(crate) const LOCK: &str = "cards";

/// What becomes of the seeds that a store has already.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Seeding {
    /// They stay as they are. A process that only reads may have an older topology than the runtime
    /// beside it.
    Add,
    /// Those that the topology lacks become dormant, and those that it has again are woken.
    Match,
}

/// A topology's seeds, by their digests.
type Seeds = IndexMap<String, NewCard>;

/// The cards of all workers.
#[derive(Debug, Clone)]
pub struct Cards {
    pub(crate) pool: Pool,
    /// The checks at start-up use the writer's connection, which is open by then.
    pub(crate) urgent: Pool,
}

impl Cards {
    /// Every card but the dormant seeds, oldest first.
    pub async fn list(&self) -> Result<Vec<StoredCard>> {
        let mut db = self.pool.get().await?.patient();
        let mut cards = card_table::all(&mut db).await?;
        cards.retain(|card| !card.dormant);
        Ok(cards)
    }

    /// Adds all of these cards or none, and returns the card that each has become.
    pub async fn add(&self, cards: Vec<StoredCard>) -> Result<Vec<StoredCard>> {
        let mut db = self.pool.begin_alone(LOCK).await?;
        let mut added = Vec::new();
        for card in cards {
            added.push(card_table::add(&mut db, card).await?);
        }
        db.commit().await?;
        Ok(added)
    }

    /// Fills an empty store with another's cards, exactly as they are.
    pub async fn copy(&self, cards: &[StoredCard]) -> Result<()> {
        let mut db = self.pool.begin_alone(LOCK).await?;
        for card in cards {
            card_table::write(&mut db, card).await?;
            card_table::index(&mut db, card).await?;
        }
        db.commit().await
    }

    /// Changes a card and returns it, if it exists.
    pub async fn change(
        &self,
        id: CardId,
        now: Millis,
        change: impl FnOnce(&mut StoredCard),
    ) -> Result<Option<StoredCard>> {
        let mut db = self.pool.begin_alone(LOCK).await?;
        let card = card_table::change(&mut db, id, now, change).await?;
        db.commit().await?;
        Ok(card)
    }

    /// Gives the store a topology's seeds. One that it has already keeps its record and its status.
    pub async fn seed(
        &self,
        seeds: impl Iterator<Item = NewCard>,
        how: Seeding,
        now: Millis,
    ) -> Result<()> {
        let mut wanted: Seeds = seeds.map(|card| (seed_digest(&card), card)).collect();
        // Most starts change nothing, and so need not wait for the lock.
        let stored = card_table::seeds(&mut self.urgent.get().await?).await?;
        if is_seeded(&stored, &wanted, how) {
            return Ok(());
        }

        let mut db = self.pool.begin_alone(LOCK).await?;
        for stored in card_table::seeds(&mut db).await? {
            let digest = stored.seed.unwrap_or_default();
            let is_unwanted = wanted.shift_remove(&digest).is_none();
            if how == Seeding::Match && stored.dormant != is_unwanted {
                card_table::change(&mut db, stored.id, now, |card| card.dormant = is_unwanted)
                    .await?;
            }
        }
        for (digest, seed) in wanted {
            let mut card = StoredCard::new(seed, now);
            card.seed = Some(digest);
            card_table::save(&mut db, &mut card).await?;
        }
        db.commit().await
    }

    /// Gives each private card that has only the context of its run to the customer named there.
    ///
    /// Older stores hold such cards. It takes a topology to say who the customer is, so a runtime
    /// does this when it starts, and no migration can.
    pub async fn find_customers(&self, keys: &CustomerKeys) -> Result<()> {
        let mut db = self.urgent.get().await?.patient();
        if card_table::lacking_customer(&mut db).await?.is_empty() {
            return Ok(());
        }
        drop(db);

        let mut db = self.pool.begin_alone(LOCK).await?.patient();
        for mut card in card_table::lacking_customer(&mut db).await? {
            card.find_customer(keys);
            card_table::save(&mut db, &mut card).await?;
        }
        db.commit().await
    }
}

/// Whether seeding would change nothing.
fn is_seeded(stored: &[StoredCard], wanted: &Seeds, how: Seeding) -> bool {
    let present: BTreeSet<&String> = stored
        .iter()
        .filter(|card| how == Seeding::Add || !card.dormant)
        .filter_map(|card| card.seed.as_ref())
        .collect();
    let has_all = wanted.keys().all(|digest| present.contains(digest));
    match how {
        Seeding::Add => has_all,
        Seeding::Match => has_all && present.len() == wanted.len(),
    }
}

/// The cards that came from these runs, or from any with this context value.
pub(crate) async fn of_customer(
    db: &mut Db,
    key: &str,
    value: &str,
    runs: &[String],
) -> Result<Vec<StoredCard>> {
    let runs: BTreeSet<&String> = runs.iter().collect();
    let mut cards = card_table::all(db).await?;
    cards.retain(|card| {
        let source_run = card.card.source_run.as_ref();
        card.has_context_value(key, value) || source_run.is_some_and(|run| runs.contains(run))
    });
    Ok(cards)
}

/// Deletes those cards, and counts them. The transaction must hold [`LOCK`].
pub(crate) async fn erase(db: &mut Db, key: &str, value: &str, runs: &[String]) -> Result<u64> {
    let cards = of_customer(db, key, value, runs).await?;
    for card in &cards {
        card_table::delete(db, card).await?;
    }
    Ok(cards.len() as u64)
}
