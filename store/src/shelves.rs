//! The store as one worker sees it, for one customer.

use reach_shared::card::CardId;
use reach_shared::id::MemoryId;
use reach_worker::learning::card::StoredCard;
use reach_worker::learning::memory::{Embedding, Memory};
use reach_worker::learning::records::{TrackRecord, tool_record, worker_record};
use reach_worker::learning::shelves::{Lookup, LookupError, Reader, Shelves};

use crate::cards::Cards;
use crate::error::StoreError;
use crate::lessons::Lessons;
use crate::memories::Memories;

/// The memories and cards of one [`Reader`].
pub struct OwnShelves {
    pub(crate) memories: Memories,
    pub(crate) cards: Cards,
    pub(crate) lessons: Lessons,
    pub(crate) reader: Reader,
    pub(crate) may_have_cards: bool,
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

impl Shelves for OwnShelves {
    fn search_memories<'a>(
        &'a self,
        text: &'a str,
        meaning: Option<&'a Embedding>,
        known: &'a [&'a str],
    ) -> Lookup<'a, Vec<Memory>> {
        Box::pin(async move {
            match &self.reader.memory_shelf {
                Some(shelf) => Ok(self.memories.recall(shelf, text, meaning, known).await?),
                None => Ok(Vec::new()),
            }
        })
    }

    fn memories<'a>(&'a self, ids: &'a [MemoryId]) -> Lookup<'a, Vec<Memory>> {
        Box::pin(async move { Ok(self.memories.memories_by_id(ids).await?) })
    }

    fn search_cards<'a>(&'a self, text: &'a str) -> Lookup<'a, Vec<StoredCard>> {
        Box::pin(async move {
            if !self.may_have_cards {
                return Ok(Vec::new());
            }
            let Reader {
                worker, context, ..
            } = &self.reader;
            Ok(self.cards.matching_cards(worker, context, text).await?)
        })
    }

    fn cards<'a>(&'a self, ids: &'a [CardId]) -> Lookup<'a, Vec<StoredCard>> {
        Box::pin(async move { Ok(self.cards.cards_by_id(ids).await?) })
    }

    fn tool_record<'a>(&'a self, tool: &'a str) -> Lookup<'a, Option<TrackRecord>> {
        Box::pin(async move { Ok(self.lessons.track_record(&tool_record(tool)).await?) })
    }

    fn own_record(&self) -> Lookup<'_, Option<TrackRecord>> {
        Box::pin(async move {
            Ok(self
                .lessons
                .track_record(&worker_record(&self.reader.worker))
                .await?)
        })
    }
}
