//! The shop's own view of its store: every customer's runs, the inbox, the audit, and what was
//! learnt.
//!
//! Nothing here is for a customer or a model to see. What a run may read of earlier runs goes
//! through the conversation's history and the worker's shelves, which are kept to one customer.

use std::time::Duration;

use reach_shared::card::{CardEdit, CardStatus, NewCard};
use reach_shared::id::ItemId;
use reach_shared::journal::outcome::{AuditEntry, InboxItem, Outcome, Task};
use reach_shared::time;
use reach_store::{Erased, Event, Forgotten, RunQuery, RunSummary, Search, Seeding, Store};
use reach_worker::learning::card::{Card, StoredCard, trust};
use reach_worker::learning::memory::Memory;
use serde_json::Value;

use super::audit::{self, AuditPage};
use super::event_stream::EventStream;
use super::events::Events;
use super::export::{self, CustomerRecords};
use super::filters::{AuditFilter, CardFilter, InboxFilter, MemoryFilter, RunFilter};
use super::switches::Switches;
use crate::conversation::takeover;
use crate::desk::Desk;
use crate::error::Error;
use crate::lifecycle::{setup, upkeep};
use crate::records;
use crate::reports::replay::{self, Comparison, Frame};
use crate::reports::{eval, stats};
use crate::request::Request;
use crate::topology::Topology;

/// How many runs or memories are listed when a filter has no limit.
const DEFAULT_LIMIT: u32 = 50;

const MOST_REASON_BYTES: usize = 64;

/// The record of all runs in one store. It needs no model or tool, and works beside other
/// processes.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::{InboxFilter, Status};
///
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.run(customer("Where is A-1?")).await?.run;
/// let journal = runtime.journal();
/// assert_eq!(journal.summary(&run).await?.status, Status::Done);
/// assert!(journal.inbox(InboxFilter::default()).await?.is_empty());
/// # Ok(()) });
/// ```
#[derive(Debug, Clone)]
pub struct Journal {
    store: Store,
    topology: Topology,
}

impl Journal {
    pub(super) fn new(store: Store, topology: Topology) -> Self {
        Self { store, topology }
    }

    /// Opens a topology's store without starting a runtime. It adds those of the topology's
    /// `[[cards]]` that are new.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::{Journal, Status, Topology};
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let journal = Journal::open(&Topology::load("agents.toml")?).await?;
    /// assert_eq!(journal.outcome(&run).await?.status, Status::Done);
    /// # Ok(()) });
    /// ```
    pub async fn open(topology: &Topology) -> Result<Self, Error> {
        let store = Store::open(&topology.0.store_url()).await?;
        setup::seed_cards(&store, &topology.0, Seeding::Add).await?;
        Ok(Self::new(store, topology.clone()))
    }

    /// Leaves a SQLite store whole in its one file, unless another process is using it just then.
    /// [`Runtime::shutdown`](crate::Runtime::shutdown) does so too. Nothing is lost without it.
    ///
    /// ```
    /// use agent_reach::{Journal, Topology};
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let journal = Journal::open(&Topology::load("agents.toml")?).await?;
    /// journal.close().await;
    /// std::fs::copy(".reach/reach.db", "backup.db")?;
    /// # Ok(()) });
    /// ```
    pub async fn close(self) {
        self.store.fold_log().await;
    }

    /// Whether runtimes on other machines may share it.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// // This store is a SQLite file.
    /// assert!(!runtime.journal().is_shared());
    /// # Ok(()) });
    /// ```
    pub fn is_shared(&self) -> bool {
        self.store.is_shared()
    }

    /// Moves this SQLite store, whole, into an empty PostgreSQL database, and returns the number of
    /// runs.
    ///
    /// No runtime may be using it. Afterwards it refuses to open, so that no run is carried on in
    /// both.
    ///
    /// ```
    /// use agent_reach::{Error, Journal, Topology};
    ///
    /// # #[cfg(feature = "postgres")]
    /// # agent_reach::example::build("", async |builder| {
    /// let journal = Journal::open(&Topology::load("agents.toml")?).await?;
    /// // The target is written like `postgres://user:password@host/name`.
    /// let refused = journal.move_to("sqlite://other.db").await;
    /// assert!(matches!(refused, Err(Error::Invalid(_))));
    /// # Ok(()) });
    /// ```
    #[cfg(feature = "postgres")]
    pub async fn move_to(self, url: &str) -> Result<u64, Error> {
        use reach_shared::topology::DatabaseUrl;

        let Ok(url @ DatabaseUrl::Postgres(_)) = DatabaseUrl::try_from(url.to_owned()) else {
            let fix = "write the target like postgres://user:password@host/name";
            return Err(Error::Invalid(fix.into()));
        };
        let target = Store::open(&url).await?;
        Ok(self.store.move_to(&target).await?)
    }

    /// Lists runs, newest first.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::RunFilter;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let runs = runtime.journal().runs(RunFilter::default()).await?;
    /// assert_eq!(runs[0].run, run);
    /// # Ok(()) });
    /// ```
    pub async fn runs(&self, filter: RunFilter) -> Result<Vec<RunSummary>, Error> {
        let query = RunQuery {
            run: None,
            status: filter.status,
            reason: filter.reason.map(check_reason).transpose()?,
            conversation: filter.conversation,
            client: filter.client,
            context: filter.context,
            search: parse_search(filter.search)?,
            latest_turns: filter.latest_turns,
            before: filter.before,
            limit: filter.limit.unwrap_or(DEFAULT_LIMIT),
        };
        let store = self.store_for(query.search.is_some() || query.reason.is_some());
        Ok(store.runs().list(&query).await?)
    }

    /// The store on connections that no run needs, for a list that may have to read every record.
    fn store_for(&self, is_scan: bool) -> Store {
        if is_scan {
            self.store.for_scans()
        } else {
            self.store.for_reports()
        }
    }

    /// One run's line of that list.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let summary = runtime.journal().summary(&run).await?;
    /// assert_eq!(summary.input.as_deref(), Some("Where is A-1?"));
    /// # Ok(()) });
    /// ```
    pub async fn summary(&self, run: &str) -> Result<RunSummary, Error> {
        let query = RunQuery {
            run: Some(run.into()),
            limit: 1,
            ..RunQuery::default()
        };
        let mut found = self.store.runs().list(&query).await?;
        found.pop().ok_or_else(|| Error::no_run(run))
    }

    /// The run that each request's idempotency key has begun or decided already, if there is one.
    ///
    /// It asks the store once, however many they are. The other requests are marked as new, so that
    /// submitting them does not ask again.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let mut first = customer("Hello").idempotency_key("row-1");
    /// let mut second = customer("Hello").idempotency_key("row-2");
    /// let run = runtime.run(first.clone()).await?.run;
    /// let earlier = runtime.journal().earlier_runs(&mut [&mut first, &mut second]).await?;
    /// assert_eq!(earlier, [Some(run), None]);
    /// # Ok(()) });
    /// ```
    pub async fn earlier_runs(
        &self,
        requests: &mut [&mut Request],
    ) -> Result<Vec<Option<String>>, Error> {
        let keys: Vec<_> = requests.iter().map(|one| one.key_digest()).collect();
        let wanted = keys.iter().flatten().cloned().collect();
        let taken = self.store.runs().all_keyed(wanted).await?;
        let mut runs = Vec::with_capacity(keys.len());
        for (request, key) in requests.iter_mut().zip(keys) {
            let run = key.and_then(|key| taken.get(&key).cloned());
            request.is_key_new = run.is_none();
            runs.push(run);
        }
        Ok(runs)
    }

    /// Frees the idempotency keys of these requests, so that each is a new run when it is next
    /// submitted. The earlier runs stay.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let request = customer("Hello").idempotency_key("row-1");
    /// let first = runtime.run(request.clone()).await?;
    /// runtime.journal().free_keys(&[&request]).await?;
    /// assert_ne!(runtime.run(request).await?.run, first.run);
    /// # Ok(()) });
    /// ```
    pub async fn free_keys(&self, requests: &[&Request]) -> Result<(), Error> {
        let keys = requests.iter().filter_map(|one| one.key_digest()).collect();
        Ok(self.store.runs().free_keys(keys).await?)
    }

    /// What a run has come to so far.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let outcome = runtime.journal().outcome(&run).await?;
    /// assert_eq!(outcome.answer.as_deref(), Some("It has shipped."));
    /// # Ok(()) });
    /// ```
    pub async fn outcome(&self, run: &str) -> Result<Outcome, Error> {
        records::outcome(&self.store, &run.into()).await
    }

    /// A run's task tree, parents before their children.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let tasks = runtime.journal().tasks(&run).await?;
    /// assert_eq!(tasks[0].name, "desk");
    /// # Ok(()) });
    /// ```
    pub async fn tasks(&self, run: &str) -> Result<Vec<Task>, Error> {
        Ok(records::load(&self.store, &run.into()).await?.tree())
    }

    /// A run's events so far.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let events = runtime.journal().trace(&run).await?;
    /// assert!(events.iter().any(|event| event.kind == "call_finished"));
    /// # Ok(()) });
    /// ```
    pub async fn trace(&self, run: &str) -> Result<Vec<Event>, Error> {
        let events = self.store.events().records(&run.into(), 0).await?;
        if events.is_empty() {
            return Err(Error::no_run(run));
        }
        Ok(events)
    }

    /// Follows a run's events after number `after`, each once it is on disk. A slow reader holds
    /// nothing up.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let mut events = runtime.journal().events(&run, 2);
    /// assert_eq!(events.next().await?.unwrap().seq, 3);
    /// # Ok(()) });
    /// ```
    pub fn events(&self, run: &str, after: u32) -> Events {
        Events::new(self.store.clone(), run.into(), after)
    }

    /// The same events, typed and as a `Stream`. It ends once nobody is carrying the run on.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use futures::TryStreamExt;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// // A reader that had two events before it lost its connection goes on with the third.
    /// let mut events = runtime.journal().stream(&run, 2);
    /// assert_eq!(events.try_next().await?.unwrap().record.seq, 3);
    /// # Ok(()) });
    /// ```
    pub fn stream(&self, run: &str, after: u32) -> EventStream {
        EventStream::new(self.events(run, 0), after)
    }

    /// Lists what waits for a person, in order of its run's arrival.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::InboxFilter;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.run(customer("Refund A-1, 120")).await?;
    /// let items = runtime.journal().inbox(InboxFilter::default()).await?;
    /// assert_eq!(items[0].why, "It is over 100.");
    /// # Ok(()) });
    /// ```
    pub async fn inbox(&self, filter: InboxFilter) -> Result<Vec<InboxItem>, Error> {
        let mut after = None;
        if let Some(id) = &filter.after {
            let invalid = || Error::Invalid(format!("`{id}` is not an inbox item's id"));
            after = Some(ItemId::parse(id).ok_or_else(invalid)?);
        }
        let conversation = filter.conversation.as_deref();
        let limit = filter.limit.unwrap_or(u32::MAX);
        records::inbox(
            &self.store.for_reports(),
            conversation,
            after.as_ref(),
            limit,
        )
        .await
    }

    /// Every write that was sent or drafted, oldest first.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::{AuditFilter, WriteStatus};
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.run(customer("Refund A-1, 20")).await?;
    /// let audit = runtime.journal().audit(AuditFilter::default()).await?;
    /// assert_eq!(audit[0].status, WriteStatus::Applied);
    /// # Ok(()) });
    /// ```
    pub async fn audit(&self, filter: AuditFilter) -> Result<Vec<AuditEntry>, Error> {
        audit::whole(&self.store, &filter).await
    }

    /// Up to `limit` of those writes, in order of their runs' arrival. `cursor` is the `next` of
    /// the page before.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::AuditFilter;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.run(customer("Refund A-1, 20")).await?;
    /// runtime.run(customer("Refund A-2, 30")).await?;
    /// let journal = runtime.journal();
    /// let first = journal.audit_page(AuditFilter::default(), None, 1).await?;
    /// let second = journal.audit_page(AuditFilter::default(), first.next.as_deref(), 1).await?;
    /// assert_eq!(second.entries[0].args["order_id"], "A-2");
    /// # Ok(()) });
    /// ```
    pub async fn audit_page(
        &self,
        filter: AuditFilter,
        cursor: Option<&str>,
        limit: u32,
    ) -> Result<AuditPage, Error> {
        audit::page(&self.store, &filter, cursor, limit as usize).await
    }

    /// Gives a conversation to a person.
    ///
    /// Until it is handed back no model answers in it. Each message becomes an escalation, and so
    /// does a task that is under way once it needs its model. It fails with [`Error::TakenOver`] if
    /// someone else has the conversation.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Status;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.run(customer("Hello").conversation("chat-1")).await?;
    /// runtime.journal().take_over("chat-1", "Lin").await?;
    /// let outcome = runtime.run(customer("Where is A-1?").conversation("chat-1")).await?;
    /// assert_eq!(outcome.status, Status::Escalated);
    /// # Ok(()) });
    /// ```
    pub async fn take_over(&self, conversation: &str, person: &str) -> Result<(), Error> {
        self.pass_on(conversation, person, Some(person)).await
    }

    /// Lets the workers answer a conversation's next message, whoever has it.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.run(customer("Hello").conversation("chat-1")).await?;
    /// let journal = runtime.journal();
    /// journal.take_over("chat-1", "Lin").await?;
    /// journal.hand_back("chat-1").await?;
    /// assert_eq!(journal.taken_over_by("chat-1").await?, None);
    /// # Ok(()) });
    /// ```
    pub async fn hand_back(&self, conversation: &str) -> Result<(), Error> {
        takeover::give_to(&self.store, &conversation.into(), None, |_| true).await
    }

    /// Passes a conversation from one person to another, or with `None` to the workers. It fails
    /// with [`Error::TakenOver`] if a third person has it.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.run(customer("Hello").conversation("chat-1")).await?;
    /// let journal = runtime.journal();
    /// journal.take_over("chat-1", "Lin").await?;
    /// journal.pass_on("chat-1", "Lin", Some("Sam")).await?;
    /// assert_eq!(journal.taken_over_by("chat-1").await?.as_deref(), Some("Sam"));
    /// # Ok(()) });
    /// ```
    pub async fn pass_on(
        &self,
        conversation: &str,
        from: &str,
        to: Option<&str>,
    ) -> Result<(), Error> {
        let yields_it = |holder: &str| holder == from || Some(holder) == to;
        takeover::give_to(&self.store, &conversation.into(), to, yields_it).await
    }

    /// The open threads, their transcripts and the facts around each inbox item.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// assert_eq!(runtime.journal().desk().calls(&run).await?[0].tool, "track");
    /// # Ok(()) });
    /// ```
    pub fn desk(&self) -> Desk {
        Desk::new(self.store.for_reports(), self.topology.clone())
    }

    /// The switches that hold writes.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// assert!(runtime.journal().switches().list().await?.is_empty());
    /// # Ok(()) });
    /// ```
    pub fn switches(&self) -> Switches {
        Switches::new(self.store.clone(), self.topology.clone())
    }

    /// The person who has taken a conversation over, if anyone has.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.run(customer("Hello").conversation("chat-1")).await?;
    /// let journal = runtime.journal();
    /// journal.take_over("chat-1", "Lin").await?;
    /// assert_eq!(journal.taken_over_by("chat-1").await?.as_deref(), Some("Lin"));
    /// # Ok(()) });
    /// ```
    pub async fn taken_over_by(&self, conversation: &str) -> Result<Option<String>, Error> {
        let conversations = self.store.conversations();
        Ok(conversations.taken_over_by(&conversation.into()).await?)
    }

    /// A run frame by frame.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let frames = runtime.journal().replay(&run).await?;
    /// assert_eq!(frames[0].calls[0].tool, "track");
    /// assert_eq!(frames[1].text, "It has shipped.");
    /// # Ok(()) });
    /// ```
    pub async fn replay(&self, run: &str) -> Result<Vec<Frame>, Error> {
        replay::frames(&self.store.for_reports(), &self.topology.0, &run.into()).await
    }

    /// Puts the calls of one recorded run, or of all, through another topology's gate. Each is
    /// judged in the state that was recorded for it, so one difference does not hide the next.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Topology;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.run(customer("Refund A-1, 60")).await?;
    /// let source = std::fs::read_to_string("agents.toml")?.replace("> 100", "> 50");
    /// let stricter = Topology::parse(&source, "agents.toml")?;
    /// let comparison = runtime.journal().replay_against(&stricter, None).await?;
    /// assert_eq!(comparison.divergences.len(), 1);
    /// # Ok(()) });
    /// ```
    pub async fn replay_against(
        &self,
        new: &Topology,
        run: Option<&str>,
    ) -> Result<Comparison, Error> {
        replay::compare(&self.store.for_scans(), &new.0, run).await
    }

    /// A recorded run as lines for a file of cases: its customer's earlier turns in its
    /// conversation, and then its own.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let cases = runtime.journal().to_cases(&run).await?;
    /// assert_eq!(cases[0]["input"], "Where is A-1?");
    /// # Ok(()) });
    /// ```
    pub async fn to_cases(&self, run: &str) -> Result<Vec<Value>, Error> {
        eval::cases_from_run(&self.store, &self.topology.0, &run.into()).await
    }

    /// Figures on runs as they last ended or waited. They name no customer, and outlive runs that
    /// are erased or pruned.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::stats::Filter;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let stats = runtime.journal().stats(Filter::default()).await?;
    /// assert_eq!(stats.total.count, 1);
    /// # Ok(()) });
    /// ```
    pub async fn stats(&self, filter: stats::Filter) -> Result<stats::Stats, Error> {
        let timezone = self.topology.0.file.locale.timezone;
        stats::compute(&self.store.for_reports(), filter, timezone).await
    }

    /// Lists cards, oldest first.
    ///
    /// ```
    /// use agent_reach::{CardFilter, NewCard};
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let journal = runtime.journal();
    /// let new = NewCard::new("A parcel is late", "Track it first.", "Guessing a date.");
    /// let card = journal.add_cards([new]).await?.remove(0);
    /// assert_eq!(journal.cards(CardFilter::default()).await?[0].id, card.id);
    /// # Ok(()) });
    /// ```
    pub async fn cards(&self, filter: CardFilter) -> Result<Vec<Card>, Error> {
        let stored = self.store.cards().list().await?;
        let cards = stored.iter().map(StoredCard::view);
        Ok(cards.filter(|card| filter.admits(card)).collect())
    }

    /// Adds all of these cards or none, and returns what each has become. One that says the same as
    /// a known card is merged into that.
    ///
    /// ```
    /// use agent_reach::NewCard;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let card = NewCard::new("A parcel is late", "Track it first.", "Guessing a date.");
    /// let added = runtime.journal().add_cards([card]).await?;
    /// assert_eq!(added[0].rule, "Track it first.");
    /// # Ok(()) });
    /// ```
    pub async fn add_cards(
        &self,
        cards: impl IntoIterator<Item = NewCard>,
    ) -> Result<Vec<Card>, Error> {
        let mut checked = Vec::new();
        for card in cards {
            self.topology.check_card(&card)?;
            checked.push(StoredCard::new(card, self.store.now()));
        }
        let added = self.store.cards().add(checked).await?;
        Ok(added.iter().map(StoredCard::view).collect())
    }

    /// Vouches for a card, a retired one too. Every customer's runs are then shown it, so read it
    /// first.
    ///
    /// ```
    /// use agent_reach::{CardStatus, NewCard};
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let journal = runtime.journal();
    /// let new = NewCard::new("A parcel is late", "Track it first.", "Guessing a date.");
    /// let card = journal.add_cards([new]).await?.remove(0);
    /// assert_eq!(journal.verify_card(card.id).await?.status, CardStatus::Verified);
    /// # Ok(()) });
    /// ```
    pub async fn verify_card(&self, id: i64) -> Result<Card, Error> {
        self.change_card(id, StoredCard::verify).await
    }

    /// Changes what a card says. It stays as trusted as it was.
    ///
    /// ```
    /// use agent_reach::{CardEdit, NewCard};
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let journal = runtime.journal();
    /// let new = NewCard::new("A parcel is late", "Track it first.", "Guessing a date.");
    /// let card = journal.add_cards([new]).await?.remove(0);
    /// let mut edit = CardEdit::default();
    /// edit.title = Some("Late parcels".into());
    /// assert_eq!(journal.edit_card(card.id, edit).await?.title, "Late parcels");
    /// # Ok(()) });
    /// ```
    pub async fn edit_card(&self, id: i64, edit: CardEdit) -> Result<Card, Error> {
        if edit == CardEdit::default() {
            return Err(Error::Invalid(
                "the edit changes nothing; give a text to change".into(),
            ));
        }
        // What the edit leaves out was checked when it was written, and is stood in for here.
        self.topology
            .check_card(&NewCard::new("-", "-", "-").edited(edit.clone()))?;
        self.change_card(id, |card| card.edit(edit)).await
    }

    /// Stops a card from being shown.
    ///
    /// ```
    /// use agent_reach::{CardStatus, NewCard};
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let journal = runtime.journal();
    /// let new = NewCard::new("A parcel is late", "Track it first.", "Guessing a date.");
    /// let card = journal.add_cards([new]).await?.remove(0);
    /// assert_eq!(journal.retire_card(card.id).await?.status, CardStatus::Retired);
    /// # Ok(()) });
    /// ```
    pub async fn retire_card(&self, id: i64) -> Result<Card, Error> {
        self.change_card(id, trust::retire).await
    }

    /// Puts a verified card into the pool that all workers see. [`Card::conflicts`] names those
    /// there that say otherwise.
    ///
    /// ```
    /// use agent_reach::NewCard;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let journal = runtime.journal();
    /// let new = NewCard::new("A parcel is late", "Track it first.", "Guessing a date.");
    /// let card = journal.add_cards([new]).await?.remove(0);
    /// journal.verify_card(card.id).await?;
    /// assert!(journal.share_card(card.id).await?.shared);
    /// # Ok(()) });
    /// ```
    pub async fn share_card(&self, id: i64) -> Result<Card, Error> {
        let card = self.change_card(id, trust::share).await?;
        if card.status != CardStatus::Verified || card.needs_review {
            return Err(Error::Invalid(format!(
                "card {id} must be verified first: `reach cards verify {id}`"
            )));
        }
        Ok(card)
    }

    async fn change_card(
        &self,
        id: i64,
        change: impl FnOnce(&mut StoredCard),
    ) -> Result<Card, Error> {
        match self
            .store
            .cards()
            .change(id, self.store.now(), change)
            .await?
        {
            Some(changed) => Ok(changed.view()),
            None => Err(Error::NotFound(format!(
                "there is no card {id}; `reach cards` lists them"
            ))),
        }
    }

    /// Lists memories, newest first.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::MemoryFilter;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// runtime.idle().await;
    /// let memories = runtime.journal().memories(MemoryFilter::default()).await?;
    /// assert!(memories[0].text.contains("Where is A-1?"));
    /// # Ok(()) });
    /// ```
    pub async fn memories(&self, filter: MemoryFilter) -> Result<Vec<Memory>, Error> {
        let worker = filter.worker.as_deref();
        let limit = filter.limit.unwrap_or(DEFAULT_LIMIT);
        let search = parse_search(filter.search)?;
        let store = self.store_for(search.is_some() || !filter.context.is_empty());
        Ok(store
            .memories()
            .list(
                worker,
                &filter.context,
                search.as_ref(),
                filter.before,
                limit,
            )
            .await?)
    }

    /// Deletes a memory. The run that it summarises stays, while [`Journal::forget`] erases both.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::MemoryFilter;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// runtime.idle().await;
    /// let journal = runtime.journal();
    /// let memories = journal.memories(MemoryFilter::default()).await?;
    /// journal.delete_memory(memories[0].id).await?;
    /// assert!(journal.memories(MemoryFilter::default()).await?.is_empty());
    /// # Ok(()) });
    /// ```
    pub async fn delete_memory(&self, id: i64) -> Result<(), Error> {
        if !self.store.memories().delete(id).await? {
            return Err(Error::NotFound(format!(
                "there is no memory {id}; `reach memories` lists them"
            )));
        }
        Ok(())
    }

    /// All that is stored of the customer with this context value, which is what
    /// [`Journal::forget`] would erase.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let records = runtime.journal().export("customer_id", "c-1").await?;
    /// assert_eq!(records.runs[0].run, run);
    /// # Ok(()) });
    /// ```
    pub async fn export(&self, key: &str, value: &str) -> Result<CustomerRecords, Error> {
        export::collect(&self.store, &self.topology.0, key, value).await
    }

    /// Erases the content of every run with this context value from the store's files, and that of
    /// the turns which their customer had before signing in.
    ///
    /// Their inbox items, audit entries, ratings, chats, photos, memories and cards go too. It is
    /// refused while one of those runs is under way, or has a write whose outcome is unknown.
    /// The `once` keys of their writes stay in force, and the files that they exported are named in
    /// the result.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Status;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// runtime.idle().await;
    /// runtime.journal().forget("customer_id", "c-1").await?;
    /// assert_eq!(runtime.journal().outcome(&run).await?.status, Status::Erased);
    /// # Ok(()) });
    /// ```
    pub async fn forget(&self, key: &str, value: &str) -> Result<Erased, Error> {
        match self
            .store
            .eraser()
            .forget(&self.topology.0, key, value)
            .await?
        {
            Forgotten::Erased(erased) => {
                self.compact(&erased.exports).await?;
                Ok(erased)
            }
            Forgotten::InDoubt(run) => Err(Error::Busy(format!(
                "{run} has a write whose outcome is unknown, so nothing was erased; settle it with \
                 `reach resume` and `reach resolve`, then try again"
            ))),
            Forgotten::Busy(run) => Err(Error::Busy(format!(
                "{run} is under way, so nothing was erased; let it end or cancel it, then try again"
            ))),
        }
    }

    /// Deletes the runs that ended longer ago than `age`, and returns their number. Waiting runs
    /// stay, and so do conversations that have been active since.
    ///
    /// ```
    /// # use agent_reach::example::{customer, DAY};
    /// use agent_reach::Clock;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let clock = Clock::default();
    /// let runtime = builder.clock(clock.clone()).start().await?;
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// runtime.idle().await;
    /// clock.advance(100 * DAY);
    /// assert_eq!(runtime.journal().prune(90 * DAY).await?, 1);
    /// # Ok(()) });
    /// ```
    pub async fn prune(&self, age: Duration) -> Result<u64, Error> {
        let now = self.store.now();
        let before = now.saturating_sub(time::millis(age));
        let pruned = self.store.eraser().prune(before, now).await?;
        self.compact(&[]).await?;
        Ok(pruned)
    }

    /// Deletes the runs, messages and memories that are older than `[store] keep`, if that is set, and
    /// returns their number. [`Runtime::keep_up`](crate::Runtime::keep_up) does so by itself.
    ///
    /// ```
    /// # use agent_reach::example::{customer, DAY};
    /// use agent_reach::Clock;
    ///
    /// # agent_reach::example::build(agent_reach::example::KEEP, async |builder| {
    /// // This topology has `keep = "90d"`.
    /// let clock = Clock::default();
    /// let runtime = builder.clock(clock.clone()).start().await?;
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// runtime.idle().await;
    /// clock.advance(100 * DAY);
    /// assert!(runtime.journal().apply_keep().await? > 0);
    /// # Ok(()) });
    /// ```
    pub async fn apply_keep(&self) -> Result<u64, Error> {
        match self.topology.0.file.store.keep {
            Some(keep) => upkeep::sweep(&self.store, keep.0).await,
            None => Ok(0),
        }
    }

    /// Rids the store's files of what was deleted. Its error names the `exports` of erased runs,
    /// because the next try will no longer know them.
    async fn compact(&self, exports: &[String]) -> Result<(), Error> {
        let Err(cause) = self.store.eraser().compact().await else {
            return Ok(());
        };
        let mut message =
            format!("deleted text is still in the store's files, so try again ({cause})");
        if !exports.is_empty() {
            message += &format!("; these exported files remain too: {}", exports.join(", "));
        }
        Err(reach_store::StoreError::Failed(message).into())
    }
}

/// A reason is a short name, so anything else is a mistake that an empty list would hide.
fn check_reason(reason: String) -> Result<String, Error> {
    let is_in_name = |c: char| c.is_ascii_lowercase() || c == '_';
    if reason.is_empty() || reason.len() > MOST_REASON_BYTES || !reason.chars().all(is_in_name) {
        let fix = "write a reason as an outcome gives it, such as `tool_failed`";
        return Err(Error::Invalid(fix.into()));
    }
    Ok(reason)
}

fn parse_search(typed: Option<String>) -> Result<Option<Search>, Error> {
    match typed {
        Some(typed) => Ok(Some(Search::parse(&typed).map_err(Error::Invalid)?)),
        None => Ok(None),
    }
}
