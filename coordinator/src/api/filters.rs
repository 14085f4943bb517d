//! Which records a [`Journal`](crate::Journal) is to list.
//!
//! Fields may be added, so make a filter with `default()` and then set the ones that you need.

use std::time::SystemTime;

use reach_shared::card::CardStatus;
use reach_shared::journal::outcome::{AuditEntry, Status, WriteStatus};
use reach_shared::json;
use reach_worker::learning::card::Card;

/// Which runs to list. The default is the newest 50.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::{RunFilter, Status};
///
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.run(customer("Where is A-1?")).await?.run;
/// runtime.run(customer("Refund A-1, 120")).await?;
/// let mut filter = RunFilter::default();
/// filter.status = Some(Status::Waiting);
/// assert_eq!(runtime.journal().runs(filter).await?.len(), 1);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct RunFilter {
    /// Only those with this status.
    pub status: Option<Status>,
    /// Only those that ended, or wait, for this [reason](crate::Outcome::reason).
    pub reason: Option<String>,
    /// Only those of this conversation.
    pub conversation: Option<String>,
    /// Only those of this [client](crate::Request::client).
    pub client: Option<String>,
    /// Only those whose context has all these keys and values.
    pub context: Vec<(String, String)>,
    /// Only those with all these words and ids in their request, context, conversation or id. It
    /// may have up to 200 characters.
    pub search: Option<String>,
    /// Only the latest run of each conversation.
    pub latest_turns: bool,
    /// Only those that arrived before the run with this id, for the next page.
    pub before: Option<String>,
    /// At most so many.
    pub limit: Option<u32>,
}

/// Which inbox items to list. The default is all.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::InboxFilter;
///
/// # agent_reach::example::run("", async |runtime| {
/// runtime.run(customer("Refund A-1, 120").conversation("chat-1")).await?;
/// let mut filter = InboxFilter::default();
/// filter.conversation = Some("chat-2".into());
/// assert!(runtime.journal().inbox(filter).await?.is_empty());
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct InboxFilter {
    /// Only those of this conversation.
    pub conversation: Option<String>,
    /// Only those after the one with this id, for the next page.
    pub after: Option<String>,
    /// At most so many.
    pub limit: Option<u32>,
}

/// Which writes to list. The default is all.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::AuditFilter;
///
/// # agent_reach::example::run("", async |runtime| {
/// runtime.run(customer("Refund A-1, 20")).await?;
/// let mut filter = AuditFilter::default();
/// filter.context = vec![("customer_id".into(), "c-1".into())];
/// assert_eq!(runtime.journal().audit(filter).await?.len(), 1);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct AuditFilter {
    /// Only this run's.
    pub run: Option<String>,
    /// Only this worker's.
    pub worker: Option<String>,
    /// Only this tool's.
    pub tool: Option<String>,
    /// Only those with this status.
    pub status: Option<WriteStatus>,
    /// Only those whose context has all these keys and values.
    pub context: Vec<(String, String)>,
    /// Only those from this moment on.
    pub since: Option<SystemTime>,
    /// Only those before this moment.
    pub until: Option<SystemTime>,
}

impl AuditFilter {
    /// The store has chosen the runs already, so `run` is not looked at here.
    pub(super) fn admits(&self, entry: &AuditEntry) -> bool {
        let is_in_context = |(key, wanted): &(String, String)| {
            entry
                .context
                .get(key)
                .is_some_and(|value| json::text(value) == *wanted)
        };
        self.worker
            .as_ref()
            .is_none_or(|worker| *worker == entry.worker)
            && self.tool.as_ref().is_none_or(|tool| *tool == entry.tool)
            && self.status.is_none_or(|status| status == entry.status)
            && self.context.iter().all(is_in_context)
            && self.since.is_none_or(|since| entry.at >= since)
            && self.until.is_none_or(|until| entry.at < until)
    }
}

/// Which cards to list. The default is all.
///
/// ```
/// use agent_reach::{CardFilter, CardStatus, NewCard};
///
/// # agent_reach::example::run("", async |runtime| {
/// let journal = runtime.journal();
/// let new = NewCard::new("A parcel is late", "Track it first.", "Guessing a date.");
/// let card = journal.add_cards([new]).await?.remove(0);
/// journal.retire_card(card.id).await?;
/// let mut filter = CardFilter::default();
/// filter.status = Some(CardStatus::Retired);
/// assert_eq!(journal.cards(filter).await?.len(), 1);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct CardFilter {
    /// Only those with this status.
    pub status: Option<CardStatus>,
    /// Only this worker's, and the pool's.
    pub worker: Option<String>,
}

impl CardFilter {
    pub(super) fn admits(&self, card: &Card) -> bool {
        let is_the_workers = self.worker.is_none() || card.shared || card.worker == self.worker;
        is_the_workers && self.status.is_none_or(|status| status == card.status)
    }
}

/// Which memories to list. The default is the newest 50.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::MemoryFilter;
///
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.run(customer("Where is A-1?")).await?.run;
/// runtime.idle().await;
/// let mut filter = MemoryFilter::default();
/// filter.search = Some("A-1".into());
/// assert_eq!(runtime.journal().memories(filter).await?.len(), 1);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct MemoryFilter {
    /// Only this worker's.
    pub worker: Option<String>,
    /// Only those whose context has all these keys and values.
    pub context: Vec<(String, String)>,
    /// Only those that this finds, as [`RunFilter::search`] finds runs.
    pub search: Option<String>,
    /// Only those older than the one with this id, for the next page.
    pub before: Option<i64>,
    /// At most so many.
    pub limit: Option<u32>,
}
