//! [`Chat`], one customer's conversation on a channel.

use std::fmt;

use reach_shared::photo::Photo;
use reach_store::{ChatHead, Feedback, Rating};

use super::hub::Line;
use super::message::{Incoming, Page, Received};
use super::watch::{PAGE, Watch};
use super::{buttons, dispatch, notices, receive, thumbs};
use crate::error::Error;

/// One customer's conversation on a channel. All that it gives is theirs, and fit for them to see.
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
/// assert_eq!(answer.text, "It has shipped.");
/// # Ok(()) });
/// ```
#[derive(Clone)]
pub struct Chat {
    line: Line,
    head: ChatHead,
}

impl Chat {
    pub(super) fn new(line: Line, head: ChatHead) -> Self {
        Self { line, head }
    }

    /// Takes a message from the customer, and returns once it is on disk.
    ///
    /// ```
    /// use agent_reach::channel::{Incoming, Received};
    /// use serde_json::json;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
    /// let mut incoming = Incoming::default();
    /// incoming.text = "Where is A-1?".into();
    /// assert!(matches!(chat.receive(incoming).await?, Received::Stored(_)));
    /// # Ok(()) });
    /// ```
    pub async fn receive(&self, incoming: Incoming) -> Result<Received, Error> {
        receive::receive(&self.line, &self.head, incoming).await
    }

    /// Its latest 100 messages, or the 100 before the one with this number.
    ///
    /// ```
    /// # use agent_reach::example::saying;
    /// use serde_json::json;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
    /// chat.receive(saying("Hello")).await?;
    /// assert_eq!(chat.messages(None).await?.items[0].text, "Hello");
    /// # Ok(()) });
    /// ```
    pub async fn messages(&self, before: Option<i64>) -> Result<Page, Error> {
        let chat = &self.head.id;
        let before = before.unwrap_or(i64::MAX);
        let mut stored = self.line.chats().before(chat, before, PAGE + 1).await?;
        let more = stored.len() > PAGE as usize;
        stored.truncate(PAGE as usize);
        stored.reverse();
        let items = buttons::show(&self.line, chat, stored).await?;
        Ok(Page { items, more })
    }

    /// Follows it from the message after the one with this number, or from its latest 100.
    ///
    /// ```
    /// # use agent_reach::example::saying;
    /// use agent_reach::channel::Update;
    /// use serde_json::json;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
    /// chat.receive(saying("Hello")).await?;
    /// let mut watch = chat.watch(None);
    /// assert!(matches!(watch.next().await?, Some(Update::Message(_))));
    /// # Ok(()) });
    /// ```
    pub fn watch(&self, after: Option<i64>) -> Watch {
        Watch::new(self.line.clone(), self.head.id.clone(), after)
    }

    /// Stores the customer's rating of the workers' answer with this number.
    ///
    /// ```
    /// # use agent_reach::example::saying;
    /// use agent_reach::desk::Rating;
    /// use serde_json::json;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
    /// chat.receive(saying("Where is A-1?")).await?;
    /// # let answer = agent_reach::example::answer(&runtime, &chat).await?;
    /// let feedback = chat.rate(answer.seq, Rating::Up, Some("Quick!")).await?;
    /// assert_eq!(feedback.rating, Rating::Up);
    /// # Ok(()) });
    /// ```
    pub async fn rate(
        &self,
        message: i64,
        rating: Rating,
        comment: Option<&str>,
    ) -> Result<Feedback, Error> {
        thumbs::rate(&self.line, &self.head.id, message, rating, comment).await
    }

    /// A photo that was sent in it.
    ///
    /// ```
    /// # use agent_reach::example::PNG;
    /// use agent_reach::channel::Incoming;
    /// use agent_reach::photo;
    /// use serde_json::json;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
    /// let mut incoming = Incoming::default();
    /// incoming.photos.push(photo::read(PNG.to_vec())?);
    /// chat.receive(incoming).await?;
    /// let page = chat.messages(None).await?;
    /// assert_eq!(chat.photo(&page.items[0].photos[0].id).await?.bytes(), PNG);
    /// # Ok(()) });
    /// ```
    pub async fn photo(&self, id: &str) -> Result<Photo, Error> {
        let photo = self
            .line
            .store()
            .photos()
            .in_chat(&self.head.id, id)
            .await?;
        photo.ok_or_else(|| Error::NotFound("there is no such photo in this chat".into()))
    }

    /// Sends the channel's greeting to a customer who has opened the chat. `language` is the tag of
    /// the language that their app is in.
    ///
    /// ```
    /// use serde_json::json;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
    /// chat.greet(Some("zh")).await?;
    /// assert_eq!(chat.messages(None).await?.items[0].text, "您好！");
    /// # Ok(()) });
    /// ```
    pub async fn greet(&self, language: Option<&str>) -> Result<(), Error> {
        notices::greet(&self.line, &self.head, language).await
    }

    /// Notes that the service's own agents have it, until the customer's next message is received.
    ///
    /// ```
    /// # use agent_reach::example::saying;
    /// use serde_json::json;
    ///
    /// # agent_reach::example::run(agent_reach::example::BOT, async |runtime| {
    /// let bot = runtime.channel("bot").unwrap();
    /// let chat = bot.contact("chat-7", &json!(7), None);
    /// chat.receive(saying("Hello")).await?;
    /// # let outgoing = agent_reach::example::outgoing(&bot).await?;
    /// // The service says that one of its own agents has taken the chat.
    /// chat.hand_over().await?;
    /// # Ok(()) });
    /// ```
    pub async fn hand_over(&self) -> Result<(), Error> {
        Ok(self.line.chats().hand_over(&self.head.id).await?)
    }

    /// Closes its escalations, because the service's own agents have dealt with them.
    ///
    /// ```
    /// # use agent_reach::example::saying;
    /// use agent_reach::InboxFilter;
    /// use serde_json::json;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
    /// chat.receive(saying("I want a person.")).await?;
    /// # agent_reach::example::answer(&runtime, &chat).await?;
    /// chat.hand_back().await?;
    /// assert!(runtime.journal().inbox(InboxFilter::default()).await?.is_empty());
    /// # Ok(()) });
    /// ```
    pub async fn hand_back(&self) -> Result<(), Error> {
        dispatch::close_escalations(&self.line, &self.head.id, &self.head.context).await
    }

    /// Puts a message into the inbox that the service had accepted, and now reports as failed.
    ///
    /// ```
    /// # use agent_reach::example::saying;
    /// use agent_reach::{InboxFilter, ItemKind};
    /// use serde_json::json;
    ///
    /// # agent_reach::example::run(agent_reach::example::BOT, async |runtime| {
    /// let bot = runtime.channel("bot").unwrap();
    /// let chat = bot.contact("chat-7", &json!(7), None);
    /// chat.receive(saying("Hello")).await?;
    /// # let outgoing = agent_reach::example::outgoing(&bot).await?;
    /// chat.report_failure(outgoing.message.seq, "The bot was blocked.").await?;
    /// let items = runtime.journal().inbox(InboxFilter::default()).await?;
    /// assert_eq!(items[0].kind, ItemKind::Undelivered);
    /// # Ok(()) });
    /// ```
    pub async fn report_failure(&self, message: i64, cause: &str) -> Result<(), Error> {
        let ChatHead { id, channel, .. } = &self.head;
        let deliveries = self.line.store().deliveries();
        Ok(deliveries
            .fail_late(channel, id, message, cause, self.line.now())
            .await?)
    }
}

impl fmt::Debug for Chat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Chat").field(&self.head.id).finish()
    }
}
