//! The journal, its indexes and what outlives a run, on SQLite or PostgreSQL.

#![allow(missing_docs)]

mod append;
mod cards;
mod claims;
mod conversations;
mod database;
mod db;
mod deliveries;
mod erase;
mod error;
mod events;
mod figures;
mod inbox;
mod lease;
mod lessons;
mod marks;
mod memories;
mod once_keys;
mod owners;
#[cfg(feature = "postgres")]
mod postgres;
mod record;
mod runs;
mod schedules;
mod shelves;
mod signals;
mod sqlite;
mod store;
pub mod sums;
mod terms;
#[cfg(feature = "postgres")]
mod transfer;
mod turns;
mod writer;

pub use append::{Append, Loss, Release, RequestKey};
pub use cards::{Cards, Seeding};
pub use claims::{Claim, Claims};
pub use conversations::{Conversations, Turn};
pub use deliveries::{Deliveries, Delivery};
pub use erase::{Erased, Eraser, Forgotten};
pub use error::{Result, StoreError};
pub use events::Events;
pub use figures::Figures;
pub use inbox::Inbox;
pub use lease::Lease;
pub use lessons::Lessons;
pub use memories::Memories;
pub use once_keys::OnceKeys;
pub use owners::{Owner, Owners};
pub use record::Event;
pub use runs::{KeyedRun, RunQuery, RunSummary, Runs};
pub use schedules::{ScheduleState, Schedules};
pub use shelves::OwnShelves;
pub use signals::{PendingSignals, Signals};
pub use store::Store;
pub use turns::{History, Speaker, Turns};
pub use writer::{Commit, Writer};
