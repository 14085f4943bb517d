//! The conversations of channels, each with all that was said in it.
//!
//! A chat numbers its messages in one sequence, and whoever adds one holds the chat's row until
//! they commit. So a reader who has seen one message has missed none before it.
//!
//! | Module | Does |
//! |---|---|
//! | [`incoming`] | Stores what a customer sends, once |
//! | [`batches`] | Gathers those messages for their run |
//! | [`outgoing`] | Stores what the customer is told, and queues it for their service |
//! | [`log`] | Reads a chat, and finds the chats that have changed |
//! | [`held`] | Finds all of one customer's |
//! | [`spending`] | Counts what anonymous senders use |
//! | [`notes`] | Keeps the little that a channel's nodes must agree on |

pub(crate) mod batches;
pub(crate) mod erase;
pub(crate) mod handle;
pub(crate) mod held;
pub(crate) mod incoming;
pub(crate) mod log;
pub(crate) mod message;
pub(crate) mod notes;
pub(crate) mod outgoing;
pub(crate) mod spending;
