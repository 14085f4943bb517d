//! [`Desk`], the handle that a program holds.

use reach_shared::id::ItemId;
use reach_shared::photo::Photo;
use reach_store::{Feedback, Rating, Scope, Store};
use serde_json::Value;

use super::calls::{self, CallRecord};
use super::changes::Changes;
use super::channel::{self, ChannelRef};
use super::conversation_figures::{self, ConversationFigures};
use super::facts::{self, Facts};
use super::feedback;
use super::item::{self, ItemRecord};
use super::span::Span;
use super::threads::{self, Threads, View};
use super::transcript::{self, Message};
use super::unanswered::{self, QuestionGroup, Shortfall};
use crate::error::Error;
use crate::records;
use crate::topology::Topology;

/// A support team's view of a store.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::desk::Desk;
///
/// # agent_reach::example::run("", async |runtime| {
/// let waiting = runtime.run(customer("Refund A-1, 120")).await?;
/// let draft = &waiting.pending[0];
/// let desk: Desk = runtime.journal().desk();
/// assert_eq!(desk.item(&draft.id).await?.customer.as_deref(), Some("c-1"));
/// # Ok(()) });
/// ```
#[derive(Debug, Clone)]
pub struct Desk {
    store: Store,
    topology: Topology,
}

impl Desk {
    pub(crate) fn new(store: Store, topology: Topology) -> Self {
        Self { store, topology }
    }

    /// Follows the store, to learn when anything that was read from it may be out of date.
    ///
    /// ```
    /// use agent_reach::desk::View;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let desk = runtime.journal().desk();
    /// let mut changes = desk.changes();
    /// changes.next().await?;
    /// assert!(desk.threads(View::Open, "Lin", 0, 20).await?.threads.is_empty());
    /// # Ok(()) });
    /// ```
    pub fn changes(&self) -> Changes {
        Changes::new(self.store.clone())
    }

    /// Up to `limit` open threads of one view, as `person` sees it, after the first `skip`. The one
    /// that has waited longest comes first.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::desk::View;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.run(customer("Refund A-1, 120")).await?;
    /// let page = runtime.journal().desk().threads(View::Waiting, "Lin", 0, 20).await?;
    /// assert_eq!(page.threads[0].preview, "Refund A-1, 120");
    /// # Ok(()) });
    /// ```
    pub async fn threads(
        &self,
        view: View,
        person: &str,
        skip: usize,
        limit: usize,
    ) -> Result<Threads, Error> {
        threads::list(&self.store, &self.topology.0, view, person, skip, limit).await
    }

    /// An inbox item, whether it is still open or not.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let waiting = runtime.run(customer("Refund A-1, 120")).await?;
    /// let draft = &waiting.pending[0];
    /// assert!(runtime.journal().desk().item(&draft.id).await?.open);
    /// # Ok(()) });
    /// ```
    pub async fn item(&self, id: &str) -> Result<ItemRecord, Error> {
        item::read(&self.store, &self.topology.0, id, self.store.now()).await
    }

    /// The channel that a conversation is on, if it is on one.
    ///
    /// ```
    /// # use agent_reach::example::saying;
    /// use serde_json::json;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
    /// chat.receive(saying("Where is A-1?")).await?;
    /// # let answer = agent_reach::example::answer(&runtime, &chat).await?;
    /// let summary = runtime.journal().summary(&answer.run.unwrap()).await?;
    /// let channel = runtime.journal().desk().channel_of(&summary.conversation.unwrap());
    /// assert_eq!(channel.unwrap().name, "site");
    /// # Ok(()) });
    /// ```
    pub fn channel_of(&self, conversation: &str) -> Option<ChannelRef> {
        channel::of(&self.topology.0, conversation)
    }

    /// A photo that a transcript or an inbox item names.
    ///
    /// ```
    /// # use agent_reach::example::{customer, PNG};
    /// use agent_reach::photo;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let request = customer("I want a person.").photo(photo::read(PNG.to_vec())?);
    /// let outcome = runtime.run(request).await?;
    /// let photo = runtime.journal().desk().photo(&outcome.pending[0].photos[0].id).await?;
    /// assert_eq!(photo.bytes(), PNG);
    /// # Ok(()) });
    /// ```
    pub async fn photo(&self, id: &str) -> Result<Photo, Error> {
        let photo = self.store.photos().for_staff(id).await?;
        photo.ok_or_else(|| Error::NotFound(format!("there is no photo `{id}`")))
    }

    /// What was looked up for a run's customer, and what has been written for them.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// assert_eq!(runtime.journal().desk().facts(&run).await?.looked_up[0].tool, "track");
    /// # Ok(()) });
    /// ```
    pub async fn facts(&self, run: &str) -> Result<Facts, Error> {
        facts::read(&self.store, &self.topology.0, run).await
    }

    /// A run's calls to tools, in the order in which they were proposed.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let calls = runtime.journal().desk().calls(&run).await?;
    /// assert_eq!(calls[0].args["order_id"], "A-1");
    /// # Ok(()) });
    /// ```
    pub async fn calls(&self, run: &str) -> Result<Vec<CallRecord>, Error> {
        let events = records::events(&self.store, &run.into()).await?;
        Ok(calls::of_journal(&self.topology.0, run.into(), &events))
    }

    /// Stores the customer's rating of a run's answer, in place of any earlier one.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::desk::Rating;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let feedback = runtime.journal().desk().rate(&run, Rating::Down, Some("When?")).await?;
    /// assert_eq!(feedback.comment.as_deref(), Some("When?"));
    /// # Ok(()) });
    /// ```
    pub async fn rate(
        &self,
        run: &str,
        rating: Rating,
        comment: Option<&str>,
    ) -> Result<Feedback, Error> {
        feedback::rate(&self.store, &self.topology.0, run, rating, comment).await
    }

    /// Figures on the stored conversations that began within a time.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::desk::Span;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.run(customer("Hello").conversation("chat-1")).await?;
    /// let figures = runtime.journal().desk().conversation_figures(Span::default()).await?;
    /// assert_eq!(figures.count, 1);
    /// # Ok(()) });
    /// ```
    pub async fn conversation_figures(&self, span: Span) -> Result<ConversationFigures, Error> {
        conversation_figures::compute(&self.store, span).await
    }

    /// The latest 1000 questions that were not answered well, for one cause or for any. Similar
    /// ones are grouped, and the largest group comes first.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::desk::{Rating, Span};
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let desk = runtime.journal().desk();
    /// desk.rate(&run, Rating::Down, Some("When?")).await?;
    /// let groups = desk.unanswered(Span::default(), None).await?;
    /// assert_eq!(groups[0].question, "Where is A-1?");
    /// # Ok(()) });
    /// ```
    pub async fn unanswered(
        &self,
        span: Span,
        cause: Option<Shortfall>,
    ) -> Result<Vec<QuestionGroup>, Error> {
        unanswered::list(&self.store, &self.topology.0, span, cause).await
    }

    /// A run as lines for a file of cases, of which the last expects it to go better than it did.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("I want a person.")).await?.run;
    /// let cases = runtime.journal().desk().case_to_mend(&run).await?;
    /// assert_eq!(cases[0]["input"], "I want a person.");
    /// # Ok(()) });
    /// ```
    pub async fn case_to_mend(&self, run: &str) -> Result<Vec<Value>, Error> {
        unanswered::cases(&self.store, &self.topology.0, run).await
    }

    /// Up to `limit` messages of a conversation, newest first. With `before`, they are those
    /// before the message with that id.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.run(customer("Hello").conversation("chat-1")).await?;
    /// let messages = runtime.journal().desk().conversation_messages("chat-1", None, 20).await?;
    /// assert_eq!(messages[0].text.as_deref(), Some("Hello."));
    /// # Ok(()) });
    /// ```
    pub async fn conversation_messages(
        &self,
        conversation: &str,
        before: Option<&str>,
        limit: u32,
    ) -> Result<Vec<Message>, Error> {
        self.messages(Scope::Conversation(conversation), before, limit)
            .await
    }

    /// The same for one run alone.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Where is A-1?")).await?.run;
    /// let messages = runtime.journal().desk().run_messages(&run, None, 20).await?;
    /// assert_eq!(messages.len(), 2);
    /// # Ok(()) });
    /// ```
    pub async fn run_messages(
        &self,
        run: &str,
        before: Option<&str>,
        limit: u32,
    ) -> Result<Vec<Message>, Error> {
        self.messages(Scope::Run(run), before, limit).await
    }

    async fn messages(
        &self,
        scope: Scope<'_>,
        before: Option<&str>,
        limit: u32,
    ) -> Result<Vec<Message>, Error> {
        let mut last = None;
        if let Some(id) = before {
            let invalid = || Error::Invalid(format!("`{id}` is not a message's id"));
            last = Some(ItemId::parse(id).ok_or_else(invalid)?);
        }
        let mut messages =
            transcript::read(&self.store, &self.topology.0, scope, last, limit).await?;

        let runs = messages.iter().map(|message| message.run.clone()).collect();
        let ratings = self.store.ratings().of_runs(runs).await?;
        for message in messages
            .iter_mut()
            .filter(|message| message.outcome.is_some())
        {
            message.feedback = ratings.get(&message.run).cloned();
        }
        Ok(messages)
    }
}
