//! The list that a team works through. It has one line for each thread that is open.
//!
//! A thread is a conversation, or a run outside any. It is open while it has an undecided inbox
//! item, or a person has taken it over. Lines are sorted and counted from the store's indexes, and
//! only those of the wanted page are read from the journal.

use std::collections::HashMap;
use std::time::SystemTime;

use reach_shared::journal::outcome::InboxItem;
use reach_shared::text;
use reach_shared::time::{self, Millis};
use reach_shared::topology::{Approver, Topology};
use reach_store::{RunQuery, Scope, Store, TakeOver, Undecided};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::channel::{self, ChannelRef};
use super::transcript::{self, Sender, customer_name};
use crate::error::Error;
use crate::{records, undelivered};

/// How much of the latest message a line has.
const PREVIEW_CHARS: usize = 200;

/// How many of a thread's last messages are searched for its preview.
const PREVIEW_MESSAGES: u32 = 4;

/// A part of the open threads.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::desk::View;

# agent_reach::example::run("", async |runtime| {
runtime.run(customer("Hello").conversation("chat-1")).await?;
let journal = runtime.journal();
journal.take_over("chat-1", "Lin").await?;
assert_eq!(journal.desk().threads(View::Mine, "Lin", 0, 20).await?.threads.len(), 1);
assert!(journal.desk().threads(View::Mine, "Sam", 0, 20).await?.threads.is_empty());
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum View {
    /// Those of `waiting`, `mine` and `colleagues` together.
    #[default]
    Open,
    /// Those that wait for someone on the team, and that nobody has taken over.
    Waiting,
    /// Those that this person has taken over.
    Mine,
    /// Those that someone else has taken over.
    Colleagues,
    /// Those that wait only for their customer's confirmation.
    Customers,
}

/// One line of the list.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::desk::View;
use agent_reach::ItemKind;

# agent_reach::example::run("", async |runtime| {
runtime.run(customer("Refund A-1, 120")).await?;
let page = runtime.journal().desk().threads(View::Waiting, "Lin", 0, 20).await?;
assert_eq!(page.threads[0].items[0].kind, ItemKind::Approval);
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Thread {
    /// Its conversation, unless it is a run outside any.
    pub conversation: Option<String>,
    /// The channel that it is on.
    pub channel: Option<ChannelRef>,
    /// Its latest run.
    pub run: String,
    /// The ids that say who its customer is, unless that is a visitor.
    pub customer: Option<String>,
    /// The person who answers in place of the workers.
    pub taken_over_by: Option<String>,
    /// Its undecided items, oldest first.
    pub items: Vec<InboxItem>,
    /// Since when it has waited for a decision or an answer, if it waits for one.
    #[serde(serialize_with = "time::optional_rfc3339")]
    #[schemars(with = "Option<String>")]
    pub waiting_since: Option<SystemTime>,
    /// The start of the last thing that the customer or a person on the team said.
    pub preview: String,
    /// When that was said.
    #[serde(serialize_with = "time::optional_rfc3339")]
    #[schemars(with = "Option<String>")]
    pub said_at: Option<SystemTime>,
}

/// How many threads each view has.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::desk::View;

# agent_reach::example::run("", async |runtime| {
runtime.run(customer("Refund A-1, 120")).await?;
let page = runtime.journal().desk().threads(View::Waiting, "Lin", 0, 20).await?;
assert_eq!(page.counts.to_do, 1);
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ThreadCounts {
    /// Those of the view `waiting`.
    pub waiting: usize,
    /// Those of the view `mine`.
    pub mine: usize,
    /// Those of the view `colleagues`.
    pub colleagues: usize,
    /// Those of the view `customers`.
    pub customers: usize,
    /// Those that wait for this person: all of `waiting`, and those of `mine` with an open item.
    pub to_do: usize,
}

/// A page of one view.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::desk::View;
///
/// # agent_reach::example::run("", async |runtime| {
/// runtime.run(customer("Refund A-1, 120")).await?;
/// let page = runtime.journal().desk().threads(View::Waiting, "Lin", 0, 20).await?;
/// assert_eq!(page.threads.len(), page.counts.waiting);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Threads {
    /// The lines of the page.
    pub threads: Vec<Thread>,
    /// The sizes of all views.
    pub counts: ThreadCounts,
}

/// What the indexes say of an open thread.
#[derive(Debug, Default)]
struct Line {
    conversation: Option<String>,
    taken_over_by: Option<String>,
    /// Oldest first.
    items: Vec<Undecided>,
}

impl Line {
    fn waits_for_the_team_since(&self) -> Option<Millis> {
        let mut items = self.items.iter();
        let first = items.find(|item| item.approver != Approver::Customer)?;
        Some(first.opened_at)
    }

    fn waiting_since(&self) -> Option<Millis> {
        if self.taken_over_by.is_some() || self.waits_for_the_team_since().is_some() {
            return self.waits_for_the_team_since();
        }
        Some(self.items.first()?.opened_at)
    }

    /// The one view besides `open` that it is in.
    fn view(&self, person: &str) -> View {
        match &self.taken_over_by {
            Some(holder) if holder == person => View::Mine,
            Some(_) => View::Colleagues,
            None if self.waits_for_the_team_since().is_some() => View::Waiting,
            None => View::Customers,
        }
    }

    fn is_in(&self, view: View, person: &str) -> bool {
        match view {
            View::Open => self.view(person) != View::Customers,
            _ => self.view(person) == view,
        }
    }
}

pub(super) async fn list(
    store: &Store,
    topology: &Topology,
    view: View,
    person: &str,
    skip: usize,
    limit: usize,
) -> Result<Threads, Error> {
    let mut undecided = store.desk().undecided(store.now()).await?;
    undecided.extend(undelivered::undecided(store).await?);
    undecided.sort_by_key(|item| item.opened_at);
    let lines = lines(undecided, store.desk().take_overs().await?);
    let counts = count(&lines, person);

    let in_view = lines.into_iter().filter(|line| line.is_in(view, person));
    let page: Vec<Line> = in_view.skip(skip).take(limit).collect();
    let mut threads = Vec::new();
    for line in page {
        threads.extend(read(store, topology, line).await?);
    }
    Ok(Threads { threads, counts })
}

/// Groups the items by thread. The longest wait comes first, and what waits for nothing last.
fn lines(undecided: Vec<Undecided>, take_overs: Vec<TakeOver>) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    let mut of_conversation = HashMap::new();
    let mut of_run = HashMap::new();
    for take_over in take_overs {
        of_conversation.insert(take_over.conversation.clone(), lines.len());
        lines.push(Line {
            conversation: Some(take_over.conversation),
            taken_over_by: Some(take_over.person),
            items: Vec::new(),
        });
    }
    for item in undecided {
        let place = match &item.conversation {
            Some(conversation) => of_conversation.entry(conversation.clone()),
            None => of_run.entry(item.run.to_string()),
        };
        let index = *place.or_insert(lines.len());
        if index == lines.len() {
            lines.push(Line {
                conversation: item.conversation.clone(),
                ..Line::default()
            });
        }
        lines[index].items.push(item);
    }
    lines.sort_by_key(|line| line.waiting_since().unwrap_or(Millis::MAX));
    lines
}

fn count(lines: &[Line], person: &str) -> ThreadCounts {
    let mut counts = ThreadCounts::default();
    for line in lines {
        let view = line.view(person);
        match view {
            View::Mine => counts.mine += 1,
            View::Colleagues => counts.colleagues += 1,
            View::Customers => counts.customers += 1,
            View::Waiting | View::Open => counts.waiting += 1,
        }
        if view != View::Colleagues && line.waits_for_the_team_since().is_some() {
            counts.to_do += 1;
        }
    }
    counts
}

/// Fills a line in from the journal. There is none if its runs have been erased meanwhile.
async fn read(store: &Store, topology: &Topology, line: Line) -> Result<Option<Thread>, Error> {
    let latest = match (&line.conversation, line.items.first()) {
        (Some(conversation), _) => {
            let query = RunQuery {
                conversation: Some(conversation.clone()),
                limit: 1,
                ..RunQuery::default()
            };
            let turn = store.runs().list(&query).await?.pop();
            turn.map(|turn| turn.run)
        }
        (None, item) => item.map(|first| first.run.to_string()),
    };
    let Some(latest) = latest else {
        return Ok(None);
    };
    let Some(run) = store.events().load(&latest.as_str().into()).await? else {
        return Ok(None);
    };

    let scope = match &line.conversation {
        Some(conversation) => Scope::Conversation(conversation),
        None => Scope::Run(&latest),
    };
    let messages = transcript::read(store, topology, scope, None, PREVIEW_MESSAGES).await?;
    // A bare yes says nothing of what the thread is about.
    let last = messages
        .iter()
        .find(|message| message.from != Sender::Agent && message.ruling.is_none());
    let said = last.and_then(|message| message.text.as_deref());
    let ids: Vec<_> = line.items.iter().map(|open| open.item.clone()).collect();
    Ok(Some(Thread {
        customer: customer_name(topology, &run),
        items: records::items(store, &ids).await?,
        waiting_since: line.waiting_since().map(time::to_system),
        preview: text::head(said.unwrap_or(&run.arrival.input), PREVIEW_CHARS).into(),
        said_at: last.map(|message| message.at),
        channel: line
            .conversation
            .as_deref()
            .and_then(|id| channel::of(topology, id)),
        conversation: line.conversation,
        taken_over_by: line.taken_over_by,
        run: latest,
    }))
}
