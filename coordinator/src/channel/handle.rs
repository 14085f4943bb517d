//! [`Channel`], the handle that an adapter holds.

use std::fmt;
use std::sync::Arc;

use futures::future::join_all;
use reach_shared::id::ConversationId;
use reach_shared::json::{self, Object};
use reach_shared::topology::{Channel as Settings, ChannelKind};
use reach_store::ChatHead;
use serde_json::{Value, json};

use super::chat::Chat;
use super::hub::{Hub, Line, random_text};
use super::service::Service;
use super::{deliver, dispatch};
use crate::error::Error;

/// Does what the web channels need until the runtime shuts down. The others need their service.
pub(crate) async fn keep_up(hub: &Arc<Hub>) {
    let resources = hub.activations.resources();
    let mut lines = Vec::new();
    for (name, settings) in &resources.topology.file.channels {
        if settings.kind == ChannelKind::Web {
            lines.extend(Line::find(hub, name));
        }
    }
    if lines.is_empty() {
        return;
    }
    let mut dispatchers = Vec::new();
    for line in &lines {
        dispatchers.push(dispatch::keep_up(line, None));
    }
    tokio::select! {
        _ = join_all(dispatchers) => {}
        () = hub.feed.keep_up(&resources.store) => {}
        () = resources.draining.cancelled() => {}
    }
}

/// One of a runtime's channels. It is cheap to clone.
///
/// ```
/// # use agent_reach::example::saying;
/// use agent_reach::channel::Channel;
///
/// # agent_reach::example::run("", async |runtime| {
/// let site: Channel = runtime.channel("site").unwrap();
/// site.visitor("browser-7").receive(saying("Hello")).await?;
/// # Ok(()) });
/// ```
#[derive(Clone)]
pub struct Channel(Line);

impl Channel {
    pub(crate) fn find(hub: &Arc<Hub>, name: &str) -> Option<Self> {
        Line::find(hub, name).map(Self)
    }

    /// Its name under `channels`.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// assert_eq!(runtime.channel("site").unwrap().name(), "site");
    /// # Ok(()) });
    /// ```
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// Its table in the topology.
    ///
    /// ```
    /// use agent_reach::channel::Kind;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// assert_eq!(site.settings().kind, Kind::Web);
    /// # Ok(()) });
    /// ```
    pub fn settings(&self) -> &Settings {
        self.0.settings()
    }

    /// The chat of a visitor to the shop's site who is not signed in.
    ///
    /// ```
    /// # use agent_reach::example::saying;
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// site.visitor("browser-7").receive(saying("Hello")).await?;
    /// assert!(site.visitor("browser-8").messages(None).await?.items.is_empty());
    /// # Ok(()) });
    /// ```
    pub fn visitor(&self, id: &str) -> Chat {
        let name = format!("visitor-{}", json::digest(&id.into()));
        self.chat(&name, None, Object::new(), true)
    }

    /// The chat of a customer whom the shop's site has signed in, with these claims. There is none
    /// if they do not say who it is, by `sub` or by the customer that their context names.
    ///
    /// ```
    /// use serde_json::json;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// assert!(site.customer(&json!({"sub": "c-1"})).is_some());
    /// assert!(site.customer(&json!({})).is_none());
    /// # Ok(()) });
    /// ```
    pub fn customer(&self, claims: &Value) -> Option<Chat> {
        let context = self.settings().context_of(claims, self.0.now());
        let customer = self.0.topology().customer_keys.identify(&context);
        let subject = json::ids_as_text(&claims["sub"]);
        if json::is_blank(&subject) && !customer.is_known() {
            return None;
        }
        let name = json::digest(&json!([subject, customer.ids()]));
        Some(self.chat(&format!("customer-{name}"), None, context, false))
    }

    /// The chat that a service knows by `name`. Its [`Service`] is given the `address` back with
    /// each message. `sender` is what the service has verified of whoever writes, if anything.
    ///
    /// ```
    /// # use agent_reach::example::saying;
    /// use agent_reach::channel::Received;
    /// use serde_json::json;
    ///
    /// # agent_reach::example::run(agent_reach::example::BOT, async |runtime| {
    /// let bot = runtime.channel("bot").unwrap();
    /// let chat = bot.contact("chat-7", &json!({"chat": 7}), None);
    /// assert!(matches!(chat.receive(saying("Hello")).await?, Received::Stored(_)));
    /// # Ok(()) });
    /// ```
    pub fn contact(&self, name: &str, address: &Value, sender: Option<&Value>) -> Chat {
        let context = match sender {
            Some(sender) => self.settings().context_of(sender, self.0.now()),
            None => Object::new(),
        };
        let is_anonymous = !self
            .0
            .topology()
            .customer_keys
            .identify(&context)
            .is_known();
        self.chat(name, Some(address.to_string()), context, is_anonymous)
    }

    fn chat(
        &self,
        name: &str,
        address: Option<String>,
        context: Object,
        is_anonymous: bool,
    ) -> Chat {
        let head = ChatHead {
            id: ConversationId::of_client(&Settings::client(self.name()), name).into(),
            channel: self.name().into(),
            address,
            is_anonymous,
            context,
        };
        Chat::new(self.0.clone(), head)
    }

    /// Makes runs of the channel's messages and sends their answers to its service, until the
    /// future is dropped or the runtime shuts down. Any number of nodes may do so at once.
    ///
    /// ```
    /// # use agent_reach::example::saying;
    /// use serde_json::json;
    ///
    /// # agent_reach::example::run(agent_reach::example::BOT, async |runtime| {
    /// # let (service, mut sent) = agent_reach::example::service();
    /// let bot = runtime.channel("bot").unwrap();
    /// bot.contact("chat-7", &json!(7), None).receive(saying("Hello")).await?;
    /// tokio::select! {
    ///     () = bot.connect(&service) => panic!("the runtime has shut down"),
    ///     outgoing = sent.recv() => assert_eq!(outgoing.unwrap().message.text, "Hello."),
    /// }
    /// # Ok(()) });
    /// ```
    pub async fn connect(&self, service: &dyn Service) {
        tokio::select! {
            () = dispatch::keep_up(&self.0, Some(service)) => {}
            () = deliver::keep_up(&self.0, service) => {}
            () = self.0.activations().resources().draining.cancelled() => {}
        }
    }

    /// Whether this is the one node that is to fetch the channel's messages. Ask before each fetch:
    /// when that node dies, another becomes it.
    ///
    /// ```
    /// # agent_reach::example::run(agent_reach::example::BOT, async |runtime| {
    /// assert!(runtime.channel("bot").unwrap().is_reader().await?);
    /// # Ok(()) });
    /// ```
    pub async fn is_reader(&self) -> Result<bool, Error> {
        let owner = &self.0.activations().resources().owner;
        Ok(self.0.chats().lead(self.name(), owner).await?)
    }

    /// A random key that the store keeps for this channel, and that all nodes therefore share.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// assert_eq!(site.own_key().await?, site.own_key().await?);
    /// # Ok(()) });
    /// ```
    pub async fn own_key(&self) -> Result<Arc<str>, Error> {
        let known = self.0.hub.own_keys.get(self.name()).map(|key| key.clone());
        if let Some(key) = known {
            return Ok(key);
        }
        let fresh = random_text()?;
        let key: Arc<str> = self
            .0
            .chats()
            .note_or(self.name(), "key", &fresh)
            .await?
            .into();
        self.0.hub.own_keys.insert(self.name().into(), key.clone());
        Ok(key)
    }

    /// The adapter's notes of one kind, such as its cursors, each with its name.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// site.set_note("cursor", "inbox-1", "41").await?;
    /// assert_eq!(site.notes("cursor").await?.len(), 1);
    /// # Ok(()) });
    /// ```
    pub async fn notes(&self, kind: &str) -> Result<Vec<(String, String)>, Error> {
        Ok(self
            .0
            .chats()
            .notes(self.name(), &format!("{kind}/"))
            .await?)
    }

    /// One such note.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// site.set_note("cursor", "inbox-1", "41").await?;
    /// assert_eq!(site.note("cursor", "inbox-1").await?.as_deref(), Some("41"));
    /// # Ok(()) });
    /// ```
    pub async fn note(&self, kind: &str, name: &str) -> Result<Option<String>, Error> {
        Ok(self
            .0
            .chats()
            .note(self.name(), &format!("{kind}/{name}"))
            .await?)
    }

    /// Keeps a note in the store.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// site.set_note("cursor", "inbox-1", "41").await?;
    /// site.set_note("cursor", "inbox-1", "42").await?;
    /// assert_eq!(site.note("cursor", "inbox-1").await?.as_deref(), Some("42"));
    /// # Ok(()) });
    /// ```
    pub async fn set_note(&self, kind: &str, name: &str, value: &str) -> Result<(), Error> {
        let name = format!("{kind}/{name}");
        Ok(self.0.chats().set_note(self.name(), &name, value).await?)
    }

    /// Deletes a note, unless it has been given another value than this meanwhile.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// site.set_note("cursor", "inbox-1", "41").await?;
    /// site.clear_note("cursor", "inbox-1", "41").await?;
    /// assert_eq!(site.note("cursor", "inbox-1").await?, None);
    /// # Ok(()) });
    /// ```
    pub async fn clear_note(&self, kind: &str, name: &str, value: &str) -> Result<(), Error> {
        let name = format!("{kind}/{name}");
        Ok(self.0.chats().clear_note(self.name(), &name, value).await?)
    }

    /// A text without the topology's secrets, fit for the log.
    ///
    /// ```
    /// # agent_reach::example::run(agent_reach::example::BOT, async |runtime| {
    /// let bot = runtime.channel("bot").unwrap();
    /// let token = bot.settings().token.expose();
    /// assert!(!bot.redacted(format!("GET /bot{token} failed")).contains(token));
    /// # Ok(()) });
    /// ```
    pub fn redacted(&self, mut text: String) -> String {
        self.0.topology().redactor.text(&mut text);
        text
    }
}

impl fmt::Debug for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Channel").field(&self.name()).finish()
    }
}
