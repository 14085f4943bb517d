//! A conversation as a record: all that was said and decided, in the order in which it happened.
//!
//! A run's outcome has only its latest answer. A run that waits has answered before that too, so
//! the messages are read from its events.

use std::collections::HashMap;
use std::time::SystemTime;

use reach_shared::id::{ItemId, RunId};
use reach_shared::journal::event::{Choice, Event, Payload};
use reach_shared::journal::outcome::Outcome;
use reach_shared::journal::state::RunState;
use reach_shared::photo::PhotoRef;
use reach_shared::time;
use reach_shared::topology::Topology;
use reach_store::{Feedback, Scope, Store};
use schemars::JsonSchema;
use serde::Serialize;

use super::calls::RulingRecord;
use crate::conversation::outgoing::person_who_answered;
use crate::error::Error;

/// The fewest events that are asked for at once. Some turn out to have said nothing.
const LEAST_MOMENTS: u32 = 8;

/// One entry of a transcript. Only its `feedback` ever changes, unless its customer is forgotten or
/// a newer message takes it in.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
# agent_reach::example::run("", async |runtime| {
let run = runtime.run(customer("Where is A-1?")).await?.run;
let messages = runtime.journal().desk().run_messages(&run, None, 20).await?;
assert_eq!(messages[1].text.as_deref(), Some("Where is A-1?"));
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "TranscriptMessage")]
#[non_exhaustive]
pub struct Message {
    /// Its id.
    pub id: String,
    /// The run that it belongs to.
    pub run: String,
    /// When it was said.
    #[serde(serialize_with = "time::rfc3339")]
    #[schemars(with = "String")]
    pub at: SystemTime,
    /// Which side it is from.
    pub from: Sender,
    /// The name of the person on the team, or the ids that say who the customer is.
    pub author: Option<String>,
    /// What was said. A decision that was not made by a message has no text.
    pub text: Option<String>,
    /// The photos that the customer sent with it.
    pub photos: Vec<PhotoRef>,
    /// The decision that it was, if it was one.
    pub ruling: Option<RulingRecord>,
    /// The tool of the call that was decided.
    pub tool: Option<String>,
    /// For an answer, what its run had come to at that moment.
    pub outcome: Option<Outcome>,
    /// For an answer, how the customer has rated its run.
    pub feedback: Option<Feedback>,
}

/// The side that a message is from.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::desk::Sender;

# agent_reach::example::run("", async |runtime| {
let run = runtime.run(customer("Where is A-1?")).await?.run;
let messages = runtime.journal().desk().run_messages(&run, None, 20).await?;
assert_eq!(messages[0].from, Sender::Agent);
assert_eq!(messages[1].from, Sender::Customer);
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Sender {
    /// The customer.
    Customer,
    /// The workers, or the runtime in their place.
    Agent,
    /// A person on the team.
    Staff,
}

/// Up to `limit` messages before the one named `before`, newest first.
pub(super) async fn read(
    store: &Store,
    topology: &Topology,
    scope: Scope<'_>,
    mut before: Option<ItemId>,
    limit: u32,
) -> Result<Vec<Message>, Error> {
    let wanted = limit.max(LEAST_MOMENTS);
    let mut messages = Vec::new();
    loop {
        let moments = store.desk().moments(scope, before.as_ref(), wanted).await?;
        let mut by_run: HashMap<RunId, Vec<Message>> = HashMap::new();
        for moment in &moments {
            if !by_run.contains_key(&moment.run) {
                let events = store.events().all(&moment.run).await?;
                by_run.insert(moment.run.clone(), of_run(topology, &moment.run, &events));
            }
            let id = moment.to_string();
            let mut of_its_run = by_run[&moment.run].iter();
            messages.extend(of_its_run.find(|message| message.id == id).cloned());
            if messages.len() >= limit as usize {
                return Ok(messages);
            }
        }
        if moments.len() < wanted as usize {
            return Ok(messages);
        }
        before = moments.last().cloned();
    }
}

/// The ids that say who a run's customer is, as one text.
pub(super) fn customer_name(topology: &Topology, run: &RunState) -> Option<String> {
    let customer = topology.customer_keys.identify(&run.context());
    if !customer.is_known() {
        return None;
    }
    let ids: Vec<&str> = customer.ids().values().map(String::as_str).collect();
    Some(ids.join(" / "))
}

/// The messages of one run, oldest first.
pub(crate) fn of_run(topology: &Topology, id: &RunId, events: &[Event]) -> Vec<Message> {
    let mut run = RunState::new(id.clone());
    let mut messages = Vec::new();
    for event in events {
        // A decision closes its item, so the item's tool is looked up before it is folded in.
        let tool = decided_tool(&run, event);
        run.apply(event);
        messages.extend(message(topology, &run, event, tool));
    }
    // The run that followed it has its message again.
    if run.was_superseded() {
        messages.clear();
    }
    messages
}

fn decided_tool(run: &RunState, event: &Event) -> Option<String> {
    let Payload::ItemDecided { item, .. } = &event.payload else {
        return None;
    };
    let (_, call) = run.calls().find(|(_, call)| call.item() == Some(*item))?;
    Some(call.tool.clone())
}

/// What an event said, if anything. `run` has folded it in.
fn message(
    topology: &Topology,
    run: &RunState,
    event: &Event,
    tool: Option<String>,
) -> Option<Message> {
    let blank = |from| Message {
        id: format!("{}-{}", run.id, event.seq),
        run: run.id.to_string(),
        at: time::to_system(event.at),
        from,
        author: None,
        text: None,
        photos: Vec::new(),
        ruling: None,
        tool,
        outcome: None,
        feedback: None,
    };
    match &event.payload {
        Payload::RunAccepted(arrival) if arrival.reply.is_none() => Some(Message {
            author: customer_name(topology, run),
            text: Some(arrival.input.clone()),
            photos: arrival.photos.clone(),
            ..blank(Sender::Customer)
        }),
        Payload::RunSettled(ending) => {
            let answer = ending.answer.clone().filter(|answer| !answer.is_empty())?;
            let mut message = blank(Sender::Agent);
            if ending.was_resolved() {
                message.from = Sender::Staff;
                message.author = person_who_answered(run);
            }
            message.text = Some(answer);
            message.outcome = Some(run.outcome());
            Some(message)
        }
        Payload::ItemDecided { ruling, .. } => {
            let mut message = blank(Sender::Staff);
            match ruling.choice {
                // A person's answer reaches the customer when the run settles.
                Choice::Answered { .. } => return None,
                Choice::Expired | Choice::Replaced { .. } => message.from = Sender::Agent,
                _ if ruling.is_signed_by_the_customer() => {
                    message.from = Sender::Customer;
                    message.author = customer_name(topology, run);
                }
                _ => message.author = Some(ruling.by.clone()),
            }
            message.text = ruling.said.clone();
            message.ruling = Some(RulingRecord::of(ruling));
            Some(message)
        }
        _ => None,
    }
}
