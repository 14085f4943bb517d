//! Following one chat: its messages, its questions as they close, and what the workers are doing.

use std::collections::VecDeque;
use std::fmt;

use reach_shared::id::RunId;
use reach_shared::journal::state::RunState;
use reach_shared::topology::File;
use reach_shared::topology::template::Template;
use serde::Serialize;
use tokio::sync::watch;

use super::buttons;
use super::hub::Line;
use super::message::Message;
use crate::conversation::history;
use crate::error::Error;

/// How many messages are read at once.
pub(super) const PAGE: u32 = 100;

/// News of a chat.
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
/// match watch.next().await? {
///     Some(Update::Message(message)) => assert_eq!(message.text, "Hello"),
///     other => panic!("{other:?}"),
/// }
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq)]
pub enum Update {
    /// A new message, or a question again because it has closed.
    Message(Box<Message>),
    /// The workers are doing something else.
    Progress(Progress),
}

/// What the workers are doing for a chat.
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
/// watch.next().await?;
/// let update = watch.next().await?;
/// assert!(matches!(update, Some(Update::Progress(progress)) if progress.working));
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Progress {
    /// Whether the customer has an answer to wait for.
    pub working: bool,
    /// The `progress` of the latest tool that has one, in the customer's language.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// One reader's place in a chat. It comes from [`Chat::watch`](super::Chat::watch).
///
/// ```
/// # use agent_reach::example::saying;
/// use futures::FutureExt;
/// use serde_json::json;
///
/// # agent_reach::example::run("", async |runtime| {
/// let site = runtime.channel("site").unwrap();
/// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
/// chat.receive(saying("Hello")).await?;
/// let mut watch = chat.watch(None);
/// watch.next().await?;
/// watch.next().await?;
/// // The message and the progress have been told, and nothing has happened since.
/// assert!(watch.next().now_or_never().is_none());
/// # Ok(()) });
/// ```
pub struct Watch {
    line: Line,
    chat: String,
    changes: watch::Receiver<()>,
    /// The last message that the reader has.
    after: Option<i64>,
    /// The questions that the reader knows as open.
    open_questions: Vec<i64>,
    /// What the reader was last told. There is none before the first look.
    progress: Option<Progress>,
    unsent: VecDeque<Update>,
}

impl Watch {
    pub(super) fn new(line: Line, chat: String, after: Option<i64>) -> Self {
        Self {
            changes: line.hub.feed.subscribe(&chat),
            line,
            chat,
            after,
            open_questions: Vec::new(),
            progress: None,
            unsent: VecDeque::new(),
        }
    }

    /// The next update, or `None` once the runtime no longer keeps up.
    ///
    /// ```
    /// # use agent_reach::example::saying;
    /// use serde_json::json;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let site = runtime.channel("site").unwrap();
    /// let chat = site.customer(&json!({"sub": "c-1"})).unwrap();
    /// chat.receive(saying("Hello")).await?;
    /// let mut watch = chat.watch(None);
    /// assert!(watch.next().await?.is_some());
    /// # Ok(()) });
    /// ```
    pub async fn next(&mut self) -> Result<Option<Update>, Error> {
        while self.unsent.is_empty() {
            if self.progress.is_some() {
                self.unsent.shrink_to_fit();
                let draining = &self.line.activations().resources().draining;
                let changed = draining.run_until_cancelled(self.changes.changed()).await;
                if !matches!(changed, Some(Ok(()))) {
                    return Ok(None);
                }
            }
            // It is boxed so that a reader who only waits does not keep its room.
            Box::pin(self.look()).await?;
        }
        Ok(self.unsent.pop_front())
    }

    async fn look(&mut self) -> Result<(), Error> {
        // Progress is read first and sent last, so that work never seems over before its answer.
        let progress = progress(&self.line, &self.chat).await?;
        if self.progress.is_none() {
            self.catch_up().await?;
        } else {
            self.look_at_questions().await?;
        }
        loop {
            let after = self.after.unwrap_or(0);
            let stored = self.line.chats().after(&self.chat, after, PAGE).await?;
            let is_all = stored.len() < PAGE as usize;
            for message in buttons::show(&self.line, &self.chat, stored).await? {
                self.after = Some(message.seq);
                self.send(message);
            }
            if is_all {
                break;
            }
        }
        if self.progress.as_ref() != Some(&progress) {
            self.unsent.push_back(Update::Progress(progress.clone()));
            self.progress = Some(progress);
        }
        Ok(())
    }

    /// Finds where a new reader starts. One who has been away is sent their questions again, since
    /// these may have closed meanwhile.
    async fn catch_up(&mut self) -> Result<(), Error> {
        let mut latest = self.line.chats().before(&self.chat, i64::MAX, PAGE).await?;
        latest.reverse();
        let Some(after) = self.after else {
            self.after = latest.first().map(|oldest| oldest.seq - 1);
            return Ok(());
        };
        latest.retain(|message| message.seq <= after);
        for message in buttons::show(&self.line, &self.chat, latest).await? {
            if message.confirm.is_some() {
                self.send(message);
            }
        }
        Ok(())
    }

    async fn look_at_questions(&mut self) -> Result<(), Error> {
        for seq in std::mem::take(&mut self.open_questions) {
            match buttons::show_one(&self.line, &self.chat, seq).await? {
                Some(question) if is_open(&question) => self.open_questions.push(seq),
                Some(question) => self.send(question),
                None => {}
            }
        }
        Ok(())
    }

    fn send(&mut self, message: Message) {
        if is_open(&message) {
            self.open_questions.push(message.seq);
        }
        self.unsent.push_back(Update::Message(Box::new(message)));
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watch").field(&self.chat).finish()
    }
}

fn is_open(message: &Message) -> bool {
    message.confirm.as_ref().is_some_and(|confirm| confirm.open)
}

async fn progress(line: &Line, chat: &str) -> Result<Progress, Error> {
    let activity = line.chats().activity(chat).await?;
    let text = match &activity.run {
        Some(run) => progress_text(line, run).await?,
        None => None,
    };
    Ok(Progress {
        working: activity.has_waiting_messages || activity.run.is_some(),
        text,
    })
}

async fn progress_text(line: &Line, run: &RunId) -> Result<Option<String>, Error> {
    let topology = line.topology();
    let mut tools = topology.file.tools.values();
    if tools.all(|tool| tool.progress.is_none()) {
        return Ok(None);
    }
    let Some(run) = line.store().events().load(run).await? else {
        return Ok(None);
    };
    let Some(template) = latest_template(&topology.file, &run) else {
        return Ok(None);
    };
    // The customer's language may show only in their earlier turns.
    let ledger = history::ledger(line.store(), topology, run).await?;
    Ok(template.render(&ledger.facts(line.now())).ok())
}

/// A call's text stays after the call, because a call is often over before it could be read.
fn latest_template<'a>(file: &'a File, run: &RunState) -> Option<&'a Template> {
    let mut latest = None;
    for (_, call) in run.calls() {
        if call.attempts > 0
            && let Some(tool) = file.tools.get(&call.tool)
            && let Some(template) = &tool.progress
        {
            latest = Some(template);
        }
    }
    latest
}
