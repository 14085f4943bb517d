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
pub use service::{Failure, Outgoing, Pending, Service};
pub use watch::{Progress, Update, Watch};

/// The result of [`Channel::settings`].
///
/// ```
/// use std::time::Duration;
///
/// # agent_reach::example::run(agent_reach::example::BOT, async |runtime| {
/// let bot = runtime.topology().channel("bot").unwrap();
/// assert_eq!(bot.settle(), Duration::ZERO);
/// assert!(bot.max_chars() >= 1000);
/// assert_eq!(bot.api(), "https://bot.example.com");
/// assert_eq!(bot.cipher_key(), None);
/// # Ok(()) });
/// ```
///
pub use reach_shared::topology::Channel as Settings;

/// The `kind` of a channel's [`Settings`].
///
/// ```
/// use agent_reach::channel::Kind;
///
/// # agent_reach::example::run("", async |runtime| {
/// assert_eq!(runtime.topology().channel("site").unwrap().kind, Kind::Web);
/// # Ok(()) });
/// ```
///
pub use reach_shared::topology::ChannelKind as Kind;

/// One of the `demo` of a channel's [`Settings`].
///
/// ```
/// # agent_reach::example::run("", async |runtime| {
/// let site = runtime.topology().channel("site").unwrap();
/// assert_eq!(site.demo[0].claims["sub"], "c-1");
/// # Ok(()) });
/// ```
///
pub use reach_shared::topology::DemoCustomer;

/// The `title` or `greeting` of a channel's [`Settings`].
///
/// ```
/// use agent_reach::channel::Wording;
///
/// # agent_reach::example::run("", async |runtime| {
/// let site = runtime.topology().channel("site").unwrap();
/// assert!(matches!(&site.greeting, Some(Wording::ByLanguage(texts)) if texts["en"] == "Hello!"));
/// # Ok(()) });
/// ```
///
pub use reach_shared::topology::Wording;
