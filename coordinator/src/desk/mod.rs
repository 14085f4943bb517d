//! What a support team reads while it works: the open threads, their transcripts, and each inbox
//! item with the facts around it. [`Journal::desk`](crate::Journal::desk) is the way in.
//!
//! All of it is made from the journal on demand, and none of it is for a customer or a model.

mod calls;
mod changes;
mod channel;
mod conversation_figures;
mod facts;
mod feedback;
mod handle;
mod item;
mod similar;
mod span;
mod threads;
mod transcript;
mod unanswered;

pub use calls::{CallRecord, CallStatus, HoldRecord, RulingRecord};
pub use changes::Changes;
pub use channel::ChannelRef;
pub use conversation_figures::{ConversationFigures, ReasonCount};
pub use facts::Facts;
pub(crate) use feedback::rate;
pub use handle::Desk;
pub use item::ItemRecord;
pub use span::Span;
pub use threads::{Thread, ThreadCounts, Threads, View};
pub(crate) use transcript::of_run as messages_of_run;
pub use transcript::{Message, Sender};
pub use unanswered::{Question, QuestionGroup, Shortfall};

/// The result of [`Desk::rate`].
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::desk::Rating;
///
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.run(customer("Where is A-1?")).await?.run;
/// let feedback = runtime.journal().desk().rate(&run, Rating::Up, None).await?;
/// assert_eq!(feedback.comment, None);
/// # Ok(()) });
/// ```
///
pub use reach_store::Feedback;

/// A thumb, for [`Desk::rate`].
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::desk::{Rating, Span};
///
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.run(customer("Hello").conversation("chat-1")).await?.run;
/// runtime.journal().desk().rate(&run, Rating::Up, None).await?;
/// let figures = runtime.journal().desk().conversation_figures(Span::default()).await?;
/// assert_eq!(figures.thumbs_up, 1);
/// # Ok(()) });
/// ```
///
pub use reach_store::Rating;
