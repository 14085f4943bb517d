//! A chat's messages as an adapter hands them in, and as their customer sees them.

use std::fmt;
use std::time::{Duration, SystemTime};

use reach_shared::photo::{Photo, PhotoRef};
use reach_shared::time;
use reach_store::{ChatMessage, MessageBody, Rating};
use serde::Serialize;

use crate::desk::Sender;

/// What a customer has sent. Start from its default.
///
/// ```
/// use agent_reach::channel::Incoming;
/// use serde_json::json;
///
/// # agent_reach::example::run("", async |runtime| {
/// let site = runtime.channel("site").unwrap();
/// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
/// let mut incoming = Incoming::default();
/// incoming.id = Some("m-1".into());
/// incoming.text = "Hello".into();
/// chat.receive(incoming.clone()).await?;
/// chat.receive(incoming).await?;
/// assert_eq!(chat.messages(None).await?.items.len(), 1);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Incoming {
    /// The sender's id for it. The same id again, in the same chat, is the same message.
    pub id: Option<String>,
    /// What they wrote.
    pub text: String,
    /// The photos that came with it.
    pub photos: Vec<Photo>,
    /// The service's names for its photos, which [`Service::fetch`](super::Service::fetch) is asked
    /// for later, so that the service need not wait for them.
    pub remote_photos: Vec<String>,
    /// It has something else, such as a voice message. The customer is told that this was not read.
    pub is_unreadable: bool,
    /// The button that they pressed. With one, all else is ignored.
    pub choice: Option<Choice>,
    /// The tag of the language that their app is in.
    pub language: Option<String>,
    /// The number of the last message from the shop that was on their screen, or 0 for none. A typed
    /// yes confirms no question that came after it. Without this, all that was sent counts as seen.
    pub seen: Option<i64>,
}

/// One of the two buttons of a question. As text it is short enough for any service's button.
///
/// ```
/// # use agent_reach::example::saying;
/// use agent_reach::channel::{Choice, Incoming, Received};
/// use serde_json::json;
///
/// # agent_reach::example::run("", async |runtime| {
/// let site = runtime.channel("site").unwrap();
/// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
/// chat.receive(saying("Cancel A-1")).await?;
/// # let question = agent_reach::example::answer(&runtime, &chat).await?;
/// let mut press = Incoming::default();
/// press.choice = Some(Choice { message: question.seq, is_yes: true });
/// assert!(matches!(chat.receive(press).await?, Received::Stored(_)));
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Choice {
    /// The number of the message that asked.
    pub message: i64,
    /// Whether it is the yes.
    pub is_yes: bool,
}

impl Choice {
    /// Reads the form that `Display` writes.
    ///
    /// ```
    /// use agent_reach::channel::Choice;
    ///
    /// let yes = Choice { message: 7, is_yes: true };
    /// assert_eq!(Choice::parse(&yes.to_string()), Some(yes));
    /// ```
    pub fn parse(text: &str) -> Option<Self> {
        let (answer, message) = text.strip_prefix("reach-")?.split_once('-')?;
        let is_yes = match answer {
            "yes" => true,
            "no" => false,
            _ => return None,
        };
        let message = message.parse().ok()?;
        Some(Self { message, is_yes })
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let answer = if self.is_yes { "yes" } else { "no" };
        write!(f, "reach-{answer}-{}", self.message)
    }
}

/// What came of an incoming message.
///
/// ```
/// # use agent_reach::example::saying;
/// use agent_reach::channel::Received;
/// use serde_json::json;
///
/// # agent_reach::example::run("", async |runtime| {
/// let site = runtime.channel("site").unwrap();
/// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
/// match chat.receive(saying("Hello")).await? {
///     Received::Stored(message) => assert_eq!(message.text, "Hello"),
///     other => panic!("{other:?}"),
/// }
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq)]
pub enum Received {
    /// It is on disk, since now or since an earlier delivery.
    Stored(Message),
    /// It is a button of this question, which can no longer be answered. Nothing was changed.
    Stale(Message),
    /// It was not stored. A customer on a service has been told why.
    Refused(Refused),
}

/// Why a message was not stored.
///
/// ```
/// # use agent_reach::example::saying;
/// use agent_reach::channel::{Received, Refused};
/// use serde_json::json;
///
/// # agent_reach::example::run("", async |runtime| {
/// let site = runtime.channel("site").unwrap();
/// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
/// assert_eq!(chat.receive(saying("")).await?, Received::Refused(Refused::Empty));
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refused {
    /// It has no text and no photo.
    #[error("the message is empty")]
    Empty,
    /// It is a button of no question in this chat.
    #[error("this chat has no such question")]
    NoSuchQuestion,
    /// Its text is over the channel's `max_chars`.
    #[error("the message is too long")]
    TooLong,
    /// It has more than five photos.
    #[error("a message has at most 5 photos")]
    TooManyPhotos,
    /// Its chat is over the channel's `messages_per_minute`, for this much longer.
    #[error("too many messages were sent; wait a moment")]
    TooFast(Duration),
    /// Its sender is anonymous, and the channel's budget is used up for this much longer.
    #[error("no more messages from visitors can be taken today")]
    OverBudget(Duration),
    /// It has photos, and its chat or channel takes none for this much longer.
    #[error("no more photos can be taken today; send the message without them")]
    NoMorePhotos(Duration),
}

/// A message as its chat's customer sees it.
///
/// ```
/// # use agent_reach::example::saying;
/// use agent_reach::desk::Sender;
/// use serde_json::json;
///
/// # agent_reach::example::run("", async |runtime| {
/// let site = runtime.channel("site").unwrap();
/// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
/// chat.receive(saying("Where is A-1?")).await?;
/// # let answer = agent_reach::example::answer(&runtime, &chat).await?;
/// assert_eq!(answer.from, Sender::Agent);
/// assert!(answer.run.is_some());
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Message {
    /// Its number as text.
    pub id: String,
    /// Its number, which is higher for each later message of its chat.
    pub seq: i64,
    /// Which side it is from.
    pub from: Sender,
    /// What was said.
    pub text: String,
    /// When it was stored.
    #[serde(serialize_with = "time::rfc3339")]
    pub at: SystemTime,
    /// The id that the customer sent it with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    /// The customer's photos.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub photos: Vec<PhotoRef>,
    /// The help articles that an answer rests on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Link>,
    /// The buttons of a request to confirm.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirm: Option<Confirm>,
    /// The name of the person on the team who wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The run whose answer it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// How the customer has rated that run's answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rating: Option<Rating>,
}

/// A help article.
///
/// ```
/// # use agent_reach::example::saying;
/// use serde_json::json;
///
/// # #[cfg(feature = "knowledge")]
/// # agent_reach::example::run(agent_reach::example::HELP, async |runtime| {
/// let site = runtime.channel("site").unwrap();
/// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
/// chat.receive(saying("How do returns work?")).await?;
/// # let answer = agent_reach::example::answer(&runtime, &chat).await?;
/// assert_eq!(answer.sources[0].title, "Returns");
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Link {
    /// Its title.
    pub title: String,
    /// Where customers can read it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

/// The buttons of a request to confirm.
///
/// ```
/// # use agent_reach::example::saying;
/// use serde_json::json;
///
/// # agent_reach::example::run("", async |runtime| {
/// let site = runtime.channel("site").unwrap();
/// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
/// chat.receive(saying("Cancel A-1")).await?;
/// # let question = agent_reach::example::answer(&runtime, &chat).await?;
/// assert!(question.confirm.unwrap().open);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Confirm {
    /// Whether pressing one would still decide anything.
    pub open: bool,
    /// The label of the yes.
    pub yes: String,
    /// The label of the no.
    pub no: String,
}

/// Some of a chat's messages.
///
/// ```
/// # use agent_reach::example::saying;
/// use serde_json::json;
///
/// # agent_reach::example::run("", async |runtime| {
/// let site = runtime.channel("site").unwrap();
/// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
/// chat.receive(saying("Hello")).await?;
/// let page = chat.messages(None).await?;
/// assert_eq!(page.items.len(), 1);
/// assert!(!page.more);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Page {
    /// The messages, oldest first.
    pub items: Vec<Message>,
    /// Whether there are older ones.
    pub more: bool,
}

impl Message {
    /// Leaves out all that is stored for the runtime or the team. `is_open` is for a question.
    pub(crate) fn of(stored: ChatMessage, is_open: bool) -> Self {
        let mut message = Self {
            id: stored.seq.to_string(),
            seq: stored.seq,
            from: Sender::Customer,
            text: String::new(),
            at: time::to_system(stored.at),
            client_id: None,
            photos: Vec::new(),
            sources: Vec::new(),
            confirm: None,
            name: None,
            run: None,
            rating: None,
        };
        match stored.body {
            MessageBody::Heard(heard) => {
                message.text = heard.text;
                message.client_id = heard.client_id;
                message.photos = heard.photos;
            }
            MessageBody::Said(said) => {
                message.from = match said.staff {
                    Some(_) => Sender::Staff,
                    None => Sender::Agent,
                };
                message.text = said.text;
                message.name = said.staff;
                message.run = stored.run;
                for source in said.sources {
                    message.sources.push(Link {
                        title: source.title,
                        url: source.url,
                    });
                }
                message.confirm = said.question.map(|question| Confirm {
                    open: is_open,
                    yes: question.yes,
                    no: question.no,
                });
            }
        }
        message
    }
}
