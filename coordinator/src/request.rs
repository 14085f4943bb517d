//! A request as a program builds it, and the limits that it must keep.

use reach_shared::id::ConversationId;
use reach_shared::journal::event::Arrival;
use reach_shared::json::{self, Object};
use reach_shared::photo::{MAX_PHOTOS, Photo, PhotoRef};
use reach_shared::text;
use reach_shared::topology::{Depth, Topology};
use reach_store::RequestKey;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::error::Error;

/// The message and any earlier turns that come with it share this.
const MAX_INPUT_BYTES: usize = 1 << 20;
const MAX_CONTEXT_BYTES: usize = 64 << 10;
const MAX_CONVERSATION_BYTES: usize = 256;

/// What a customer asks for, with what the host knows about them.
///
/// ```
/// use agent_reach::Request;
///
/// let request = Request::new("Where is order A-1001?")
///     .context("customer_id", "c-1")
///     .conversation("chat-7");
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Request {
    pub(crate) arrival: Arrival,
    idempotency_key: Option<String>,
    /// The store has been asked for its key already, and no run had it.
    pub(crate) is_key_new: bool,
    /// The photos that have yet to be stored. Once the request is checked, its arrival names them.
    pub(crate) photos: Vec<Photo>,
    /// It was written before the last question had reached the customer, so it cannot answer that.
    pub(crate) is_early: bool,
}

impl Request {
    /// A request with the customer's message.
    ///
    /// ```
    /// use agent_reach::{Request, Status};
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// assert_eq!(runtime.run(Request::new("Hello")).await?.status, Status::Done);
    /// # Ok(()) });
    /// ```
    pub fn new(input: impl Into<String>) -> Self {
        let arrival = Arrival {
            input: input.into(),
            ..Arrival::default()
        };
        Self {
            arrival,
            idempotency_key: None,
            is_key_new: false,
            photos: Vec::new(),
            is_early: false,
        }
    }

    /// Adds a fact that the host vouches for, such as `customer_id`. Rules read it, and models
    /// neither see nor set it.
    ///
    /// ```
    /// use agent_reach::Request;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let request = Request::new("Refund A-1, 20").context("customer_id", "c-7");
    /// assert_eq!(runtime.run(request).await?.actions[0].args["customer_id"], "c-7");
    /// # Ok(()) });
    /// ```
    pub fn context(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.arrival.context.insert(key.into(), value.into());
        self
    }

    /// Adds one of up to five photos, from [`photo::read`](crate::photo::read). With a photo, the
    /// message may be empty.
    ///
    /// ```
    /// # use agent_reach::example::{customer, PNG};
    /// use agent_reach::photo;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let request = customer("I want a person.").photo(photo::read(PNG.to_vec())?);
    /// assert_eq!(runtime.run(request).await?.pending[0].photos.len(), 1);
    /// # Ok(()) });
    /// ```
    pub fn photo(mut self, photo: Photo) -> Self {
        self.photos.push(photo);
        self
    }

    /// Makes it a turn of a conversation. It sees the earlier turns of its own customer there, and
    /// nobody else's.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// runtime.run(customer("Cancel A-1").conversation("chat-1")).await?;
    /// let outcome = runtime.run(customer("Yes").conversation("chat-1")).await?;
    /// assert_eq!(outcome.actions[0].tool, "cancel_order");
    /// # Ok(()) });
    /// ```
    pub fn conversation(mut self, id: impl Into<String>) -> Self {
        self.arrival.conversation = Some(ConversationId::from(id.into()));
        self
    }

    /// Sends it straight to one worker.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Status;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// assert_eq!(runtime.run(customer("Hello").worker("desk")).await?.status, Status::Done);
    /// assert!(runtime.run(customer("Hello").worker("nobody")).await.is_err());
    /// # Ok(()) });
    /// ```
    pub fn worker(mut self, name: impl Into<String>) -> Self {
        self.arrival.worker = Some(name.into());
        self
    }

    /// Marks it as written by an outsider, such as an inbound email. It then grounds nothing, and
    /// taints its conversation.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Approver;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// // An outsider's yes would count for nothing, so an operator is asked in their place.
    /// let outcome = runtime.run(customer("Cancel A-1").untrusted()).await?;
    /// assert_eq!(outcome.pending[0].approver, Approver::Operator);
    /// # Ok(()) });
    /// ```
    pub fn untrusted(mut self) -> Self {
        self.arrival.untrusted = true;
        self
    }

    /// Sets how much thought its tasks get, whatever the topology says.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Depth;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let outcome = runtime.run(customer("Why is A-1 late?").depth(Depth::Ralph)).await?;
    /// assert!(!outcome.evidence.is_empty());
    /// # Ok(()) });
    /// ```
    pub fn depth(mut self, depth: Depth) -> Self {
        self.arrival.depth = Some(depth);
        self
    }

    /// Says who sent it, such as the name of an API key. Runs can be listed by this.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let run = runtime.run(customer("Hello").client("mail")).await?.run;
    /// assert_eq!(runtime.journal().summary(&run).await?.client.as_deref(), Some("mail"));
    /// # Ok(()) });
    /// ```
    pub fn client(mut self, name: impl Into<String>) -> Self {
        self.arrival.client = Some(name.into());
        self
    }

    /// Makes a redelivery the same run, for as long as that run is stored. Each client has keys of
    /// its own.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let request = customer("Refund A-1, 20").idempotency_key("message-41");
    /// let first = runtime.run(request.clone()).await?;
    /// assert_eq!(runtime.run(request).await?.run, first.run);
    /// # Ok(()) });
    /// ```
    pub fn idempotency_key(mut self, key: impl Into<String>) -> Self {
        self.idempotency_key = Some(key.into());
        self.is_key_new = false;
        self
    }

    /// Adds an earlier message and its answer, for a host that keeps the history itself and names
    /// no conversation. The message is empty where the host's side spoke first.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let request = customer("Where is A-1?").earlier("Do you ship to Oslo?", "We do.");
    /// let run = runtime.run(request).await?.run;
    /// assert!(runtime.journal().replay(&run).await?[0].prompt.contains("Oslo"));
    /// # Ok(()) });
    /// ```
    pub fn earlier(mut self, message: impl Into<String>, answer: impl Into<String>) -> Self {
        self.arrival.history.push((message.into(), answer.into()));
        self
    }

    /// The digests by which the store knows a redelivery, if the request has an idempotency key.
    pub(crate) fn key(&self) -> Option<RequestKey> {
        let key = self.key_digest()?;
        let mut arrival = json!(self.arrival);
        // Another node may have started the same tick already, and that run then hands on more.
        if let Some(fields) = arrival.as_object_mut() {
            fields.remove("watch");
        }
        Some(RequestKey {
            key,
            request: json::digest(&arrival),
        })
    }

    /// The digest of its idempotency key alone, if it has one.
    pub(crate) fn key_digest(&self) -> Option<String> {
        let key = self.idempotency_key.as_ref()?;
        Some(json::digest(&json!([self.arrival.client, key])))
    }

    /// Says whether a runtime with this topology would take it.
    pub(crate) fn check(&self, topology: &Topology) -> Result<(), Error> {
        self.typed_context(topology)?;
        Ok(())
    }

    /// The request as a runtime takes it: checked, with its context in the types that rules use,
    /// and without what `[privacy]` drops.
    pub(crate) fn checked(mut self, topology: &Topology) -> Result<Self, Error> {
        self.arrival.context = self.typed_context(topology)?;
        let privacy = &topology.file.privacy;
        privacy.drop_from(&mut self.arrival.input);
        for (message, answer) in &mut self.arrival.history {
            privacy.drop_from(message);
            privacy.drop_from(answer);
        }
        for photo in &self.photos {
            // A redelivery must come to the same names, and another customer's request to other ones.
            let Arrival {
                client,
                conversation,
                context,
                ..
            } = &self.arrival;
            let content = hex::encode(Sha256::digest(photo.bytes()));
            let id = json::digest(&json!([client, conversation, context, content]));
            self.arrival.photos.push(PhotoRef { id });
        }
        Ok(self)
    }

    fn typed_context(&self, topology: &Topology) -> Result<Object, Error> {
        if let Some(fault) = fault(self, topology) {
            return Err(Error::Invalid(fault));
        }
        topology
            .typed(self.arrival.context.clone())
            .map_err(Error::Invalid)
    }
}

/// What is wrong with a request, if anything.
fn fault(request: &Request, topology: &Topology) -> Option<String> {
    let arrival = &request.arrival;
    if arrival.input.trim().is_empty() && request.photos.is_empty() && arrival.photos.is_empty() {
        return Some("the request is empty".into());
    }
    if request.photos.len() > MAX_PHOTOS {
        return Some(format!("a request has at most {MAX_PHOTOS} photos"));
    }

    let mut bytes = arrival.input.len();
    for (message, answer) in &arrival.history {
        bytes += message.len() + answer.len();
    }
    if bytes > MAX_INPUT_BYTES {
        return Some("the request is longer than 1 MiB".into());
    }

    // The depth comes first, because measuring the size recurses.
    let context = &arrival.context;
    if context.values().any(json::too_deep) || json!(context).to_string().len() > MAX_CONTEXT_BYTES
    {
        return Some(format!(
            "the context is larger than 64 KiB, or nests deeper than {} levels",
            json::MAX_DEPTH
        ));
    }

    if let Some(id) = &arrival.conversation
        && !(1..=MAX_CONVERSATION_BYTES).contains(&id.as_str().len())
    {
        return Some(format!(
            "a conversation's id has 1 to {MAX_CONVERSATION_BYTES} bytes"
        ));
    }

    let workers = &topology.file.workers;
    if let Some(worker) = &arrival.worker
        && !workers.contains_key(worker)
    {
        let fix = text::suggest(worker, workers.keys().map(String::as_str));
        return Some(format!("there is no worker `{worker}`; {fix}"));
    }
    None
}
