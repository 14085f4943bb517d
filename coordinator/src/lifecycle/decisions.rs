//! A person's decision on an inbox item.
//!
//! The decision is checked and stored here, by whichever process it reaches. The run's next owner
//! journals it and carries it out. Only the first decision on an item counts.

use std::sync::Arc;

use reach_shared::id::ItemId;
use reach_shared::journal::event::{Choice, Event, Payload, Ruling, Verdict};
use reach_shared::journal::outcome::ItemKind;
use reach_shared::journal::state::{OpenItem, RunState, covers};
use reach_shared::json;
use reach_shared::privacy::remove_from_value;
use reach_shared::topology::Approver;
use reach_store::RequestKey;
use serde_json::Value;

use super::activation::Activation;
use super::activations::Activations;
use super::claim::IfBusy;
use super::next_approval;
use crate::conversation::history;
use crate::error::Error;
use crate::run::Resources;
use crate::undelivered;

/// Stores a decision on the item with this id, and sets its run going. If it came with an
/// idempotency key, it counts only if that is free.
pub(crate) async fn decide(
    activations: &Arc<Activations>,
    id: &str,
    mut ruling: Ruling,
    key: Option<&RequestKey>,
) -> Result<Arc<Activation>, Error> {
    let privacy = &activations.resources().topology.file.privacy;
    match &mut ruling.choice {
        Choice::Rejected { reason: text } | Choice::Answered { answer: text } => {
            privacy.drop_from(text)
        }
        Choice::Approved { args: Some(edit) } if !json::too_deep(edit) => {
            remove_from_value(edit, &privacy.drop)
        }
        _ => {}
    }

    let mut id = id.to_owned();
    loop {
        let decided = decide_item(activations, &id, ruling.clone(), key).await;
        if matches!(decided, Err(Error::AlreadyDecided { .. }))
            && let Some(next) = next_approval::item_after(activations, &id).await?
            && next.to_string() != id
        {
            id = next.to_string();
        } else {
            return decided;
        }
    }
}

async fn decide_item(
    activations: &Arc<Activations>,
    id: &str,
    mut ruling: Ruling,
    key: Option<&RequestKey>,
) -> Result<Arc<Activation>, Error> {
    let resources = activations.resources();
    let item = ItemId::parse(id).ok_or_else(|| no_such_item(id))?;
    if undelivered::is_one(&item) {
        let run = undelivered::decide(&resources.store, &item, &ruling.choice).await?;
        return Ok(activations.activate(&run.ok_or_else(|| no_such_item(id))?, IfBusy::Wait));
    }
    let run = resources
        .store
        .events()
        .load(&item.run)
        .await?
        .ok_or_else(|| no_such_item(id))?;
    let open = open_item(&run, &item)?;
    // In a cluster, a node with the right topology carries the decision out.
    if let Some(name) = &run.arrival.topology
        && *name != resources.topology.file.name
        && !resources.store.is_shared()
    {
        return Err(Error::of_another_topology(&run.id, name));
    }

    if let Some(fault) = misfit(open.kind, &ruling.choice) {
        return Err(Error::Invalid(format!("{id} {fault}")));
    }
    if next_approval::is_repeated(open, &ruling) {
        return Ok(activations.wake(&item.run));
    }
    if let Choice::Approved { args: Some(edit) } = &mut ruling.choice {
        remove_bound_arguments(resources, open, edit)?;
        check_edit(resources, &run, open, &ruling).await?;
    }
    if resources.draining.is_cancelled() {
        return Err(Error::ShuttingDown);
    }

    let now = resources.store.now();
    if resources
        .store
        .inbox()
        .decide(&item, &ruling, Some(now), key)
        .await?
    {
        return Ok(activations.wake(&item.run));
    }
    if open.expires_at.is_some_and(|at| at <= now) {
        // The run goes on as after a rejection, so that the item leaves the inbox.
        activations
            .activate(&item.run, IfBusy::Wait)
            .outcome()
            .await?;
        return Err(too_late(&item, "has expired"));
    }
    Err(too_late(&item, "was already decided"))
}

/// The item, or why it can no longer be decided.
fn open_item<'a>(run: &'a RunState, item: &ItemId) -> Result<OpenItem<'a>, Error> {
    if let Some((_, first)) = run.rulings.iter().find(|(seq, _)| *seq == item.seq) {
        let how = format!("was already {} by {}", first.choice.in_words(), first.by);
        return Err(too_late(item, &how));
    }
    match run
        .open_items()
        .into_iter()
        .find(|open| open.seq == item.seq)
    {
        Some(open) => Ok(open),
        None if run.cancelled() => Err(too_late(item, "is void, as its run was cancelled")),
        None => Err(no_such_item(&item.to_string())),
    }
}

/// Why an item of this kind cannot be decided in this way, if it cannot.
fn misfit(kind: ItemKind, choice: &Choice) -> Option<&'static str> {
    match kind {
        ItemKind::Approval => match choice {
            Choice::Approved { .. } | Choice::Rejected { .. } => None,
            _ => Some("is a draft; approve or reject it"),
        },
        ItemKind::UnknownOutcome => match choice {
            Choice::Happened | Choice::NotHappened => None,
            _ => {
                Some("is a write whose outcome is unknown; resolve it as happened or not-happened")
            }
        },
        _ => match choice {
            Choice::Answered { answer } if answer.trim().is_empty() => {
                Some("is an escalation; its answer must not be empty")
            }
            Choice::Answered { .. } => None,
            _ => Some("is an escalation; resolve it with an answer"),
        },
    }
}

/// The gate would ignore them anyway. They go before the edit is stored because the model is told
/// of an edit, and must not see what is bound.
fn remove_bound_arguments(
    resources: &Resources,
    open: OpenItem<'_>,
    edit: &mut Value,
) -> Result<(), Error> {
    if let Some(call) = open.call
        && let Some(tool) = resources.topology.file.tools.get(&call.tool)
        && let Value::Object(args) = edit
    {
        args.retain(|name, _| !tool.bind.contains_key(name));
    }
    if !edit.is_object() || json::too_deep(edit) {
        return Err(Error::Invalid("the arguments must be a JSON object".into()));
    }
    Ok(())
}

/// Puts edited arguments through the gate on a copy of the run, so that a typing error does not use
/// the draft up.
async fn check_edit(
    resources: &Resources,
    run: &RunState,
    open: OpenItem<'_>,
    ruling: &Ruling,
) -> Result<(), Error> {
    let now = resources.store.now();
    let mut ledger = history::ledger(&resources.store, &resources.topology, run.clone()).await?;
    ledger.run.apply(&Event {
        seq: run.seq + 1,
        at: now,
        task: Some(open.task.node.id),
        payload: Payload::ItemDecided {
            item: open.seq,
            ruling: ruling.clone(),
        },
    });
    if let Some(agent) = resources.agent_of(open.task)
        && let Some(task) = ledger.run.task(open.task.node.id)
        && let Some(draft) = open.call
        && let Some(edited) = task.call(draft.id)
    {
        let gate = agent.gate().on_earlier_facts();
        let fault = match gate.check(&ledger, task, edited, now).verdict {
            Verdict::Refused { cause, .. } => cause,
            // The customer's next yes might be meant for the question that they have seen.
            Verdict::Held { checked, hold }
                if hold.approver == Approver::Customer
                    && edited.is_decided_by_an_operator()
                    && !covers(draft.args(), &checked.args) =>
            {
                "This call needs the customer's own yes, so an edit can only lower an amount. \
                 For anything else, reject it and ask them."
                    .into()
            }
            _ => return Ok(()),
        };
        return Err(Error::Invalid(format!("{fault} The draft is unchanged.")));
    }
    Ok(())
}

fn no_such_item(id: &str) -> Error {
    Error::NotFound(format!(
        "there is no open inbox item `{id}`; `reach inbox` lists them"
    ))
}

fn too_late(item: &ItemId, how: &str) -> Error {
    Error::AlreadyDecided {
        message: format!("{item} {how}; nothing was changed"),
        run: item.run.to_string(),
    }
}
