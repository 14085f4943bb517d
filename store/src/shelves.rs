//! The store as one worker sees it, for one customer.
//!
//! This is a run's only way to memories and cards. Each lookup is limited to the [`Reader`] that
//! the handle was made for, the lookups by id too.

use reach_shared::card::CardId;
use reach_shared::id::MemoryId;
use reach_worker::learning::card::{StoredCard, ranking, shelf};
use reach_worker::learning::keywords;
use reach_worker::learning::memory::{Embedding, Memory};
use reach_worker::learning::records::{TrackRecord, tool_record, worker_record};
use reach_worker::learning::shelves::{Lookup, LookupError, Reader, Shelves};

use crate::db::Pool;
use crate::error::StoreError;
use crate::own_memories::{self, Search};
use crate::{card_table, track_records};

/// The memories and cards of one [`Reader`].
pub struct OwnShelves {
    pub(crate) pool: Pool,
    pub(crate) has_pgvector: bool,
    pub(crate) reader: Reader,
    /// If this is false, a search for cards is spared its queries.
    pub(crate) may_have_cards: bool,
}

impl Shelves for OwnShelves {
    fn search_memories<'a>(
        &'a self,
        text: &'a str,
        meaning: Option<&'a Embedding>,
        known: &'a [&'a str],
    ) -> Lookup<'a, Vec<Memory>> {
        Box::pin(async move {
            let Some(own) = self.reader.memories() else {
                return Ok(Vec::new());
            };
            let search = Search {
                own,
                text,
                meaning,
                known,
                has_pgvector: self.has_pgvector,
            };
            Ok(search.run(&mut self.pool.get().await?).await?)
        })
    }

    fn memories<'a>(&'a self, ids: &'a [MemoryId]) -> Lookup<'a, Vec<Memory>> {
        Box::pin(async move {
            match self.reader.memories() {
                Some(own) if !ids.is_empty() => {
                    Ok(own_memories::by_id(&mut self.pool.get().await?, own, ids).await?)
                }
                _ => Ok(Vec::new()),
            }
        })
    }

    fn search_findings<'a>(
        &'a self,
        text: &'a str,
        known: &'a [&'a str],
    ) -> Lookup<'a, Vec<Memory>> {
        Box::pin(async move {
            let search = Search {
                own: &self.reader.findings,
                text,
                meaning: None,
                known,
                has_pgvector: self.has_pgvector,
            };
            Ok(search.run(&mut self.pool.get().await?).await?)
        })
    }

    fn findings<'a>(&'a self, ids: &'a [MemoryId]) -> Lookup<'a, Vec<Memory>> {
        Box::pin(async move {
            if ids.is_empty() {
                return Ok(Vec::new());
            }
            let own = &self.reader.findings;
            Ok(own_memories::by_id(&mut self.pool.get().await?, own, ids).await?)
        })
    }

    fn search_cards<'a>(&'a self, text: &'a str) -> Lookup<'a, Vec<StoredCard>> {
        Box::pin(async move {
            if !self.may_have_cards {
                return Ok(Vec::new());
            }
            let terms = keywords::terms(text);
            let mut db = self.pool.get().await?;
            let mut matches = Vec::new();
            for status in ranking::SHOWN_STATUSES {
                let shelves = shelf::to_search(&self.reader.worker, &self.reader.customer, status);
                matches.extend(card_table::search(&mut db, shelves, &terms).await?);
            }
            // The index is read before the cards, and a card may have changed in between.
            matches.retain(|found| self.reader.may_see(&found.card));
            Ok(ranking::choose(matches, &terms))
        })
    }

    fn cards<'a>(&'a self, ids: &'a [CardId]) -> Lookup<'a, Vec<StoredCard>> {
        Box::pin(async move {
            if ids.is_empty() {
                return Ok(Vec::new());
            }
            let mut cards = card_table::by_id(&mut self.pool.get().await?, ids).await?;
            cards.retain(|card| self.reader.may_see(card));
            Ok(cards)
        })
    }

    fn tool_record<'a>(&'a self, tool: &'a str) -> Lookup<'a, Option<TrackRecord>> {
        Box::pin(async move { Ok(track_records::find(&self.pool, &tool_record(tool)).await?) })
    }

    fn own_record(&self) -> Lookup<'_, Option<TrackRecord>> {
        Box::pin(async move {
            let name = worker_record(&self.reader.worker);
            Ok(track_records::find(&self.pool, &name).await?)
        })
    }
}

impl From<StoreError> for LookupError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Away(cause) => Self::Away(cause),
            StoreError::Failed(cause) => Self::Failed(cause),
            _ => Self::Failed(error.to_string()),
        }
    }
}
