//! Reviewing what workers have learnt: their cards and memories.

use reach_shared::card;
use reach_shared::time;
use reach_worker::learning::card::StoredCard;

use crate::{Card, CardStatus, Error, Journal, Memory, NewCard, Topology};

/// Which cards to list. The default is all.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct CardFilter {
    /// Only those with this status.
    pub status: Option<CardStatus>,
    /// Only this worker's, and the pool's.
    pub worker: Option<String>,
}

/// Which memories to list. The default is the newest 50.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct MemoryFilter {
    /// Only this worker's.
    pub worker: Option<String>,
    /// Only those whose context has all these keys and values.
    pub context: Vec<(String, String)>,
    /// Only those older than the one with this id, for the next page.
    pub before: Option<i64>,
    /// At most so many.
    pub limit: Option<u32>,
}

impl Topology {
    /// Says whether a journal would take a card, so that a whole file can be checked first.
    pub fn check_card(&self, card: &NewCard) -> Result<(), Error> {
        card::check(card, self.0.file.card_holders()).map_err(Error::Invalid)
    }
}

impl Journal {
    /// Lists cards, oldest first.
    pub async fn cards(&self, filter: CardFilter) -> Result<Vec<Card>, Error> {
        let admits = |card: &Card| {
            filter.status.is_none_or(|status| card.status == status)
                && (filter.worker.is_none() || card.shared || card.worker == filter.worker)
        };
        Ok(self
            .store
            .cards()
            .cards()
            .await?
            .iter()
            .map(StoredCard::view)
            .filter(admits)
            .collect())
    }

    /// Adds all of these cards or none, and returns what each has become. One that says the same as a known card
    /// is merged into that.
    pub async fn add_cards(
        &self,
        cards: impl IntoIterator<Item = NewCard>,
    ) -> Result<Vec<Card>, Error> {
        let checked = |card| {
            self.topology
                .check_card(&card)
                .map(|()| StoredCard::new(card, time::now()))
        };
        let cards = cards.into_iter().map(checked).collect::<Result<_, _>>()?;
        Ok(self
            .store
            .cards()
            .add_cards(cards)
            .await?
            .iter()
            .map(StoredCard::view)
            .collect())
    }

    /// Vouches for a card, a retired one too. Every customer's runs are then shown it, so read it first.
    pub async fn verify_card(&self, id: i64) -> Result<Card, Error> {
        self.change_card(id, StoredCard::verify).await
    }

    /// Stops a card from being shown.
    pub async fn retire_card(&self, id: i64) -> Result<Card, Error> {
        self.change_card(id, |stored| {
            (stored.card.status, stored.card.shared) = (CardStatus::Retired, false)
        })
        .await
    }

    /// Puts a verified card into the pool that all workers see. [`Card::conflicts`] names those there that say otherwise.
    pub async fn share_card(&self, id: i64) -> Result<Card, Error> {
        let is_trusted = |card: &Card| card.status == CardStatus::Verified && !card.needs_review;
        let card = self
            .change_card(id, |stored| {
                stored.card.shared |= is_trusted(&stored.view())
            })
            .await?;
        Some(card).filter(is_trusted).ok_or_else(|| {
            Error::Invalid(format!(
                "card {id} must be verified first: `reach cards verify {id}`"
            ))
        })
    }

    async fn change_card(
        &self,
        id: i64,
        change: impl FnOnce(&mut StoredCard),
    ) -> Result<Card, Error> {
        let card = self
            .store
            .cards()
            .change_card(id, time::now(), change)
            .await?;
        card.as_ref().map(StoredCard::view).ok_or_else(|| {
            Error::NotFound(format!("there is no card {id}; `reach cards` lists them"))
        })
    }

    /// Lists memories, newest first.
    pub async fn memories(&self, filter: MemoryFilter) -> Result<Vec<Memory>, Error> {
        Ok(self
            .store
            .memories()
            .memories(
                filter.worker.as_deref(),
                &filter.context,
                filter.before,
                filter.limit.unwrap_or(50),
            )
            .await?)
    }

    /// Deletes a memory. The run that it summarises stays; [`Journal::forget`] erases both.
    pub async fn delete_memory(&self, id: i64) -> Result<(), Error> {
        let deleted = self.store.memories().delete_memory(id).await?;
        deleted.then_some(()).ok_or_else(|| {
            Error::NotFound(format!(
                "there is no memory {id}; `reach memories` lists them"
            ))
        })
    }
}
