//! The journal, its indexes and what outlives a run, on SQLite or PostgreSQL.
//!
//! [`Store::open`] opens the database. The store then hands out one small handle for each kind of
//! record, which has all the statements for it:
//!
//! | For | Handles |
//! |---|---|
//! | The journal | [`Writer`] appends, [`Events`] reads, [`Runs`] lists and [`Eraser`] erases |
//! | Who works on a run | [`Owners`], [`Claims`], [`Conversations`] |
//! | What a customer has said before | [`Turns`] |
//! | What passes through a channel | [`Chats`], [`Photos`] |
//! | What reaches a run from outside | [`Signals`], [`Inbox`], [`OnceKeys`] |
//! | What holds writes back | [`Caps`], [`Switches`] |
//! | What a support team follows | [`Desk`], [`Changes`], [`Ratings`], [`TurnNotes`] |
//! | The upkeep of a service | [`Deliveries`], [`Schedules`], [`Figures`], [`Health`] |
//! | What was learnt | [`Lessons`] keeps it, and people review [`Cards`] and [`Memories`] |
//! | What a worker may read of that | [`OwnShelves`] |
//!
//! Only the coordinator depends on this crate. The tables are described in `migrations/`. Callers
//! name a run by its id, and the tables refer to it by its number `n`, the order of its arrival.

mod append;
mod arg;
mod bulk;
mod caps;
mod card_table;
mod cards;
mod changes;
mod chat;
mod claims;
mod conversations;
mod database;
mod db;
mod deliveries;
mod desk;
mod erase;
mod error;
mod events;
mod feedback;
mod figures;
mod health;
mod inbox;
mod lease;
mod lessons;
mod lock_file;
mod marks;
mod memories;
mod needs;
mod node_lease;
mod old_turns;
mod once_keys;
mod own_memories;
mod owners;
mod payload;
mod photos;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "postgres")]
mod postgres_connection;
mod record;
mod request_keys;
mod row;
mod runs;
mod schedules;
mod search;
mod shelves;
mod signals;
mod sqlite;
mod sqlite_connection;
mod stand_in_keys;
mod store;
pub mod sums;
mod switches;
mod terms;
#[cfg(test)]
mod tests;
mod track_records;
#[cfg(feature = "postgres")]
mod transfer;
mod turn_notes;
mod turns;
mod writer;
mod writes;

pub use append::{Append, Loss, Release};
pub use caps::{Caps, CountedCall, Counting};
pub use cards::{Cards, Seeding};
pub use changes::Changes;
pub use chat::batches::{DueChat, MAX_BATCH};
pub use chat::handle::Chats;
pub use chat::held::HeldChat;
pub use chat::incoming::{ChatHead, NewMessage, Stored};
pub use chat::log::Activity;
pub use chat::message::{ChatMessage, Heard, MessageBody, Pressed, Question, Said};
pub use chat::outgoing::ChatUpdate;
pub use chat::spending::Spent;
pub use claims::{Claim, Claims};
pub use conversations::{Conversations, Turn};
pub use deliveries::{
    Attempted, Deliveries, Delivery, FailedDelivery, channel_target, notify_target,
};
pub use desk::{Desk, Scope, TakeOver, Undecided};
pub use erase::{Erased, Eraser, Forgotten, Held};
pub use error::{Result, StoreError};
pub use events::Events;
pub use feedback::{Feedback, Rating, Ratings};
pub use figures::Figures;
pub use health::Health;
pub use inbox::Inbox;
pub use lease::Lease;
pub use lessons::Lessons;
pub use memories::Memories;
pub use needs::Needs;
pub use once_keys::OnceKeys;
pub use owners::{Owner, Owners};
pub use photos::Photos;
pub use record::Event;
pub use request_keys::RequestKey;
pub use runs::{KeyedRun, RunQuery, RunSummary, Runs};
pub use schedules::{ScheduleState, Schedules};
pub use search::Search;
pub use shelves::OwnShelves;
pub use signals::{PendingSignals, Signals};
pub use store::Store;
pub use switches::Switches;
pub use turn_notes::{Exchange, NotedReason, NotedTurn, TurnNote, TurnNotes};
pub use turns::{History, Speaker, Turns, Wanted};
pub use writer::handle::{Commit, Writer};
pub use writes::{RunsWithWrites, WriteQuery};
