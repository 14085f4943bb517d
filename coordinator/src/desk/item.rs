//! One inbox item, and what became of it afterwards.

use reach_shared::id::ItemId;
use reach_shared::journal::outcome::{InboxItem, Status};
use reach_shared::journal::state::RunState;
use reach_shared::time::Millis;
use reach_shared::topology::Topology;
use reach_store::Store;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::calls::{self, CallRecord, RulingRecord};
use super::transcript::customer_name;
use crate::error::Error;
use crate::{records, undelivered};

/// An inbox item as it stands now.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::{Decision, Status};

# agent_reach::example::run("", async |runtime| {
let waiting = runtime.run(customer("Refund A-1, 120")).await?;
let draft = &waiting.pending[0];
runtime.decide(&draft.id, Decision::approve()).await?;
let record = runtime.journal().desk().item(&draft.id).await?;
assert!(!record.open);
assert_eq!(record.status, Status::Done);
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ItemRecord {
    /// The item as it was put to a person.
    pub item: InboxItem,
    /// Whether it can still be decided.
    pub open: bool,
    /// Its decision. An item that is closed without one has expired just now, or became void.
    pub ruling: Option<RulingRecord>,
    /// Where its run stands.
    pub status: Status,
    /// For an escalation, the short name of its cause, such as `handed_over`.
    pub reason: Option<String>,
    /// The ids that say who its customer is, unless that is a visitor.
    pub customer: Option<String>,
    /// For a draft or an unknown outcome, the call as it stands now.
    pub call: Option<CallRecord>,
    /// The JSON Schema of that call's arguments, if its tool declares one.
    pub parameters: Option<Value>,
}

/// Reads an item as it stands at `now`.
pub(super) async fn read(
    store: &Store,
    topology: &Topology,
    id: &str,
    now: Millis,
) -> Result<ItemRecord, Error> {
    let missing = || Error::NotFound(format!("there is no inbox item `{id}`"));
    let item_id = ItemId::parse(id).ok_or_else(missing)?;
    if undelivered::is_one(&item_id) {
        let item = undelivered::item(store, &item_id)
            .await?
            .ok_or_else(missing)?;
        return of_undelivered(store, topology, item).await;
    }
    let ItemId { run: run_id, seq } = item_id;
    // A decision counts from when it is stored, which is before its run has journaled it.
    let run = store.inbox().load_decided(&run_id, now).await?;
    let run = run.ok_or_else(missing)?;
    let events = store.events().all(&run_id).await?;

    let at_first = RunState::after(run_id, events.iter().take_while(|event| event.seq <= seq));
    let mut first_items = at_first.open_items().into_iter();
    let opened = first_items
        .find(|item| item.seq == seq)
        .ok_or_else(missing)?;
    let has_expired = opened.expires_at.is_some_and(|at| at <= now);
    let mut items = run.open_items().into_iter();
    let still_open = items.find(|item| item.seq == seq);
    let mut item = match still_open {
        Some(open) => run.inbox_item(open),
        None => at_first.inbox_item(opened),
    };

    if still_open.is_some() {
        store.caps().read(&mut item.caps, None, now).await?;
    }

    let own_calls = calls::of_run(topology, &run, &events);
    let call = own_calls.iter().find(|call| waited_as(call, id)).cloned();
    let tool = call
        .as_ref()
        .and_then(|call| topology.file.tools.get(&call.tool));
    let parameters = tool.and_then(|tool| tool.parameters.as_ref());
    let ending = opened.task.ending.as_ref();
    Ok(ItemRecord {
        item,
        open: still_open.is_some() && !has_expired,
        ruling: RulingRecord::on(&run, seq),
        status: run.status(),
        reason: ending.and_then(|ending| ending.reason.clone()),
        customer: customer_name(topology, &run),
        call,
        parameters: parameters.map(|schema| Value::clone(schema.source())),
    })
}

/// Nothing is kept of a failed delivery once it has been dealt with, so its item is always open.
async fn of_undelivered(
    store: &Store,
    topology: &Topology,
    item: InboxItem,
) -> Result<ItemRecord, Error> {
    let run = records::load(store, &item.run.as_str().into()).await?;
    Ok(ItemRecord {
        item,
        open: true,
        ruling: None,
        status: run.status(),
        reason: None,
        customer: customer_name(topology, &run),
        call: None,
        parameters: None,
    })
}

fn waited_as(call: &CallRecord, item: &str) -> bool {
    call.holds.iter().any(|hold| hold.item == item)
}
