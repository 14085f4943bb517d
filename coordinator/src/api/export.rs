//! All that a store holds on one customer, which is what `forget` would erase.

use reach_shared::journal::outcome::AuditEntry;
use reach_shared::journal::state::RunState;
use reach_shared::topology::Topology;
use reach_store::{Event, Feedback, Store};
use reach_worker::learning::card::{Card, StoredCard};
use reach_worker::learning::memory::Memory;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::channel;
use crate::desk::{self, Message};
use crate::error::Error;

/// What [`Journal::export`](crate::Journal::export) finds.
///
/// ```
/// # use agent_reach::example::customer;
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.run(customer("Where is A-1?")).await?.run;
/// let records = runtime.journal().export("customer_id", "c-1").await?;
/// assert_eq!(records.runs.len(), 1);
/// assert!(records.chats.is_empty());
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CustomerRecords {
    /// Their runs, oldest first, with those from before they signed in.
    pub runs: Vec<RunRecords>,
    /// Their chats on channels, with what has yet to reach a run or was answered without one.
    pub chats: Vec<ChatRecords>,
    /// The photos that they have sent.
    pub photos: Vec<PhotoRecord>,
    /// What workers remember of them.
    pub memories: Vec<Memory>,
    /// The lessons that were drawn from their runs.
    pub cards: Vec<Card>,
    /// The paths of the files that their runs wrote with export tools.
    pub exports: Vec<String>,
}

/// All that is held of one run.
///
/// ```
/// # use agent_reach::example::customer;
/// # agent_reach::example::run("", async |runtime| {
/// runtime.run(customer("Refund A-1, 20")).await?;
/// let records = runtime.journal().export("customer_id", "c-1").await?;
/// assert_eq!(records.runs[0].writes[0].tool, "refund");
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RunRecords {
    /// Its id.
    pub run: String,
    /// Its conversation.
    pub conversation: Option<String>,
    /// Its context.
    pub context: Map<String, Value>,
    /// What was said and decided, oldest first.
    pub messages: Vec<Message>,
    /// The writes that it sent or drafted.
    pub writes: Vec<AuditEntry>,
    /// The customer's rating of its answer.
    pub feedback: Option<Feedback>,
    /// Its whole journal, which the messages and the writes are made from.
    pub events: Vec<Event>,
}

/// One chat on a channel.
///
/// ```
/// # use agent_reach::example::saying;
/// use serde_json::json;
///
/// # agent_reach::example::run("", async |runtime| {
/// let site = runtime.channel("site").unwrap();
/// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
/// chat.receive(saying("Hello")).await?;
/// let records = runtime.journal().export("customer_id", "c-1").await?;
/// assert_eq!(records.chats[0].messages[0].text, "Hello");
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ChatRecords {
    /// Its conversation.
    pub conversation: String,
    /// How its service reaches the customer. It is null for a web channel.
    pub address: Value,
    /// Its messages as the customer sees them, oldest first.
    pub messages: Vec<channel::Message>,
}

/// A photo with its file.
///
/// ```
/// # use agent_reach::example::{customer, PNG};
/// use agent_reach::photo;
///
/// # agent_reach::example::run("", async |runtime| {
/// runtime.run(customer("Hello").photo(photo::read(PNG.to_vec())?)).await?;
/// let records = runtime.journal().export("customer_id", "c-1").await?;
/// assert_eq!(records.photos[0].media_type, "image/png");
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PhotoRecord {
    /// The id by which messages name it.
    pub id: String,
    /// Its type, such as `image/jpeg`.
    pub media_type: String,
    /// The file, in Base64.
    pub base64: String,
}

pub(super) async fn collect(
    store: &Store,
    topology: &Topology,
    key: &str,
    value: &str,
) -> Result<CustomerRecords, Error> {
    let held = store.eraser().held(topology, key, value).await?;
    let mut ratings = store.ratings().of_runs(held.runs.clone()).await?;
    let mut runs = Vec::new();
    for id in held.runs {
        let run = id.as_str().into();
        let events = store.events().all(&run).await?;
        let state = RunState::after(run, &events);
        runs.push(RunRecords {
            conversation: state.arrival.conversation.clone().map(String::from),
            context: state.context(),
            messages: desk::messages_of_run(topology, &state.id, &events),
            writes: state.audit(),
            feedback: ratings.remove(&id),
            events: store.events().records(&state.id, 0).await?,
            run: id,
        });
    }

    let mut chats = Vec::new();
    for chat in held.chats {
        let messages = chat.messages.into_iter();
        chats.push(ChatRecords {
            conversation: chat.id,
            address: chat
                .address
                .and_then(|json| json.parse().ok())
                .unwrap_or_default(),
            messages: messages
                .map(|stored| channel::Message::of(stored, false))
                .collect(),
        });
    }
    let mut photos = Vec::new();
    for id in held.photos {
        if let Some(photo) = store.photos().for_staff(&id).await? {
            photos.push(PhotoRecord {
                id,
                media_type: photo.media_type().into(),
                base64: photo.base64(),
            });
        }
    }
    Ok(CustomerRecords {
        runs,
        chats,
        photos,
        memories: held.memories,
        cards: held.cards.iter().map(StoredCard::view).collect(),
        exports: held.exports,
    })
}
