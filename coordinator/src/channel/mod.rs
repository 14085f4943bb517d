//! Channels: the ways by which customers write to the shop, and hear back.
//!
//! [`Runtime::channel`](crate::Runtime::channel) is the way in. An adapter checks who is writing,
//! finds their [`Chat`], and hands it each message. All else is the same for every channel:
//!
//! 1. `receive.rs` holds the sender to the channel's limits, and stores the message once.
//! 2. `dispatch.rs` waits until the messages have settled, and makes one run of them.
//! 3. The run's answers are stored in the chat, each with the event that it comes from.
//! 4. A browser follows the chat through `watch.rs`. A [`Service`] is sent them by `deliver.rs`.
//!
//! Each step leaves its result in the store, so any node can take the next.

mod budget;
mod buttons;
mod chat;
mod deliver;
mod dispatch;
mod feed;
mod handle;
mod hub;
mod message;
mod notices;
mod receive;
mod service;
mod thumbs;
mod watch;

pub use chat::Chat;
pub use handle::Channel;
pub(crate) use handle::keep_up;
pub(crate) use hub::Hub;
pub use message::{Choice, Confirm, Incoming, Link, Message, Page, Received, Refused};
pub use reach_shared::topology::{Channel as Settings, ChannelKind as Kind, DemoCustomer, Wording};
pub use service::{Failure, Outgoing, Pending, Service};
pub use watch::{Progress, Update, Watch};
