//! What a support team reads while it works: the open threads, their transcripts, and each inbox
//! item with the facts around it. [`Journal::desk`](crate::Journal::desk) is the way in.
//!
//! All of it is made from the journal on demand, and none of it is for a customer or a model.

mod calls;
mod changes;
mod facts;
mod handle;
mod item;
mod threads;
mod transcript;

pub use calls::{CallRecord, CallStatus, HoldRecord, RulingRecord};
pub use changes::Changes;
pub use facts::Facts;
pub use handle::Desk;
pub use item::ItemRecord;
pub use threads::{Thread, ThreadCounts, Threads, View};
pub use transcript::{Message, Sender};
