//! Identifiers.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::time::Millis;

/// Names a run. Later runs sort after earlier ones.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RunId(Arc<str>);

impl RunId {
    /// The id of a run that arrives at `now`.
    pub fn new(now: Millis, random: u64) -> Self {
        Self(format!("run_{now:011x}{:013x}", random >> 12).into())
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for RunId {
    fn from(id: &str) -> Self {
        Self(id.into())
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Names a conversation among those of all clients.
///
/// Each client of the server names its conversations as it likes, so two may both have one called
/// `7`. To keep them apart, the conversation `7` of the client `shop` is stored, and shown to
/// operators, as `shop:7`. A client's name has no colon.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ConversationId(String);

impl ConversationId {
    const SEPARATOR: char = ':';

    /// The conversation that a client calls `name`.
    pub fn of_client(client: &str, name: &str) -> Self {
        Self(format!("{client}{}{name}", Self::SEPARATOR))
    }

    /// The client whose conversation it is, if it is one's.
    pub fn client(&self) -> Option<&str> {
        let (client, _) = self.0.split_once(Self::SEPARATOR)?;
        Some(client)
    }

    /// What a client calls it. Anyone but its own client knows it by the whole id.
    pub fn name_for(&self, client: &str) -> &str {
        match self.0.split_once(Self::SEPARATOR) {
            Some((owner, name)) if owner == client => name,
            _ => &self.0,
        }
    }

    /// The whole id, as operators see it.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for ConversationId {
    fn from(id: &str) -> Self {
        Self(id.into())
    }
}

impl From<String> for ConversationId {
    fn from(id: String) -> Self {
        Self(id)
    }
}

impl From<ConversationId> for String {
    fn from(id: ConversationId) -> Self {
        id.0
    }
}

/// A task's number within its run, from 1.
pub type TaskId = u32;

/// A call's number within its task, from 1.
pub type CallId = u32;

/// An event's number within its run, from 1.
pub type Seq = u32;

/// A memory's number in its store.
pub type MemoryId = i64;

/// Names a call from anywhere.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallRef {
    /// Its run.
    pub run: RunId,
    /// Its task.
    pub task: TaskId,
    /// Its number in that task.
    pub call: CallId,
}

/// Names an inbox item by the event that opened it, so that no two items can share an id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ItemId {
    /// The run that waits.
    pub run: RunId,
    /// The event that opened the item.
    pub seq: Seq,
}

impl ItemId {
    /// Reads the form that `Display` writes.
    pub fn parse(id: &str) -> Option<Self> {
        let (run, seq) = id.rsplit_once('-')?;
        Some(Self {
            run: run.into(),
            seq: seq.parse().ok()?,
        })
    }
}

impl fmt::Display for ItemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.run, self.seq)
    }
}
