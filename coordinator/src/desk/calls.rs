//! The whole story of a call: what was proposed, why it waited, who decided what, and what came of
//! it.

use std::time::SystemTime;

use reach_shared::id::{RunId, Seq};
use reach_shared::journal::event::{Choice, Event, Failure, Payload, Ruling, Verdict};
use reach_shared::journal::state::{Call, CallStage, RunState, TaskState};
use reach_shared::topology::{Approver, BUILTIN_PREFIX, Topology};
use reach_shared::{text, time};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

/// How much of a result a record holds. The run's events have all of it.
const RESULT_CHARS: usize = 8000;

/// One call to a tool, as the team reads it.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
# agent_reach::example::run("", async |runtime| {
let run = runtime.run(customer("Refund A-1, 20")).await?.run;
let calls = runtime.journal().desk().calls(&run).await?;
assert!(calls[0].write);
assert_eq!(calls[0].bound, ["customer_id"]);
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct CallRecord {
    /// Its run.
    pub run: String,
    /// Its task's number in the run.
    pub task: u32,
    /// Its number in that task.
    pub call: u32,
    /// The worker.
    pub worker: String,
    /// The tool.
    pub tool: String,
    /// Whether it passed the gate as a write of its own.
    pub write: bool,
    /// Whether a stage of the pipeline made it by its rules, with no model.
    pub by_stage: bool,
    /// The name of the fact that the runtime looked up with it, for another call's rules.
    pub fact: Option<String>,
    /// The arguments that count, bound ones included.
    pub args: Value,
    /// The names of the arguments that the runtime sets, and that nobody can edit.
    pub bound: Vec<String>,
    /// The arguments as the model proposed them, if a person put others in their place.
    pub proposed_args: Option<Value>,
    /// Where it stands.
    pub status: CallStatus,
    /// Its result or error. A long one is cut, and is then text.
    pub result: Value,
    /// When it was first sent, or else drafted or given up.
    #[serde(serialize_with = "time::optional_rfc3339")]
    #[schemars(with = "Option<String>")]
    pub at: Option<SystemTime>,
    /// Each time that it waited for a person, oldest first.
    pub holds: Vec<HoldRecord>,
}

/// Where a call stands.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::desk::CallStatus;

# agent_reach::example::run("", async |runtime| {
let waiting = runtime.run(customer("Refund A-1, 120")).await?;
let draft = &waiting.pending[0];
let calls = runtime.journal().desk().calls(&draft.run).await?;
assert_eq!(calls[0].status, CallStatus::Held);
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallStatus {
    /// It is being checked, sent or tried again.
    UnderWay,
    /// It is a draft that waits for approval.
    Held,
    /// It repeats another write, and was not sent itself.
    Joined,
    /// It worked.
    Succeeded,
    /// The tool answered, and said no.
    TurnedDown,
    /// The tool did not work, and nothing was changed.
    Failed,
    /// The tool reported an error, but may have made the change first.
    Doubtful,
    /// It was sent, and nobody knows whether it took effect.
    Unknown,
    /// The gate did not let it run.
    Refused,
    /// It was rejected, withdrawn, given up or left to expire.
    NotSent,
}

/// One wait of a call for a person: as a draft, or as a write whose outcome was unknown.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
# agent_reach::example::run("", async |runtime| {
let waiting = runtime.run(customer("Refund A-1, 120")).await?;
let draft = &waiting.pending[0];
let calls = runtime.journal().desk().calls(&draft.run).await?;
assert_eq!(calls[0].holds[0].why, "It is over 100.");
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct HoldRecord {
    /// The id of its inbox item.
    pub item: String,
    /// Why it waited.
    pub why: String,
    /// Whom it waited for.
    pub approver: Approver,
    /// The decision, once there is one.
    pub ruling: Option<RulingRecord>,
}

/// A decision on an inbox item.
#[cfg_attr(
    doc,
    doc = r#"
```
# use agent_reach::example::customer;
use agent_reach::Decision;

# agent_reach::example::run("", async |runtime| {
let waiting = runtime.run(customer("Refund A-1, 120")).await?;
let draft = &waiting.pending[0];
runtime.decide(&draft.id, Decision::reject("It was signed for.").by("Lin")).await?;
let ruling = runtime.journal().desk().item(&draft.id).await?.ruling.unwrap();
assert_eq!(ruling.by, "Lin");
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RulingRecord {
    /// Such as `approved`, `rejected`, `expired`, `withdrawn`, `happened` or `answered`.
    pub decision: String,
    /// Who decided.
    pub by: String,
    /// Why a draft was rejected.
    pub reason: Option<String>,
    /// Whether the approver put other arguments in place of the model's.
    pub edited: bool,
}

impl RulingRecord {
    pub(super) fn of(ruling: &Ruling) -> Self {
        let stored = serde_json::json!(ruling.choice);
        Self {
            decision: stored["decision"].as_str().unwrap_or_default().into(),
            by: ruling.by.clone(),
            reason: stored["reason"].as_str().map(String::from),
            edited: matches!(ruling.choice, Choice::Approved { args: Some(_) }),
        }
    }

    /// The decision on one of a run's items, if it has one.
    pub(super) fn on(run: &RunState, item: Seq) -> Option<Self> {
        let (_, ruling) = run.rulings.iter().find(|(seq, _)| *seq == item)?;
        Some(Self::of(ruling))
    }
}

/// The calls of a run with these events, in the order in which they were proposed.
pub(super) fn of_journal(topology: &Topology, id: RunId, events: &[Event]) -> Vec<CallRecord> {
    of_run(topology, &RunState::after(id, events), events)
}

/// The calls of a run. Their holds are read from `events`, as its state keeps only the latest.
pub(super) fn of_run(topology: &Topology, run: &RunState, events: &[Event]) -> Vec<CallRecord> {
    let mut records = Vec::new();
    for (task, call) in run.calls() {
        // A delegated call is a task of its own, and a built-in one reaches no tool.
        if !call.delegated && !call.tool.starts_with(BUILTIN_PREFIX) {
            for call in call.with_lookups() {
                records.push(record(topology, run, task, call, events));
            }
        }
    }
    records
}

fn record(
    topology: &Topology,
    run: &RunState,
    task: &TaskState,
    call: &Call,
    events: &[Event],
) -> CallRecord {
    let bound = match topology.file.tools.get(&call.tool) {
        Some(tool) => tool.bind.keys().cloned().collect(),
        None => Vec::new(),
    };
    let at = call.first_sent_at.or(call.drafted_at).or(call.settled_at);
    let own_events = events
        .iter()
        .filter(|event| event.task == Some(task.node.id));
    CallRecord {
        run: run.id.to_string(),
        task: task.node.id,
        call: call.id,
        worker: task.node.worker.clone(),
        tool: call.tool.clone(),
        write: call.is_write(),
        by_stage: task.node.is_a_stages_call(),
        fact: call.purpose.as_ref().map(|purpose| purpose.fact.clone()),
        args: call.args().clone(),
        bound,
        proposed_args: call.before_edit().cloned(),
        status: status(call),
        result: result(call),
        at: at.map(time::to_system),
        holds: own_events
            .filter_map(|event| hold(run, call, event))
            .collect(),
    }
}

fn status(call: &Call) -> CallStatus {
    let result = match &call.stage {
        CallStage::Held { .. } => return CallStatus::Held,
        CallStage::Unknown { .. } => return CallStatus::Unknown,
        CallStage::Joined => return CallStatus::Joined,
        CallStage::Settled(result) => result,
        _ => return CallStatus::UnderWay,
    };
    match result.failure {
        None if call.joined.is_some() => CallStatus::Joined,
        None => CallStatus::Succeeded,
        Some(_) if result.doubtful => CallStatus::Doubtful,
        Some(Failure::Refused) => CallStatus::Refused,
        Some(Failure::Declined) if call.attempts == 0 => CallStatus::NotSent,
        Some(Failure::Rejected) => CallStatus::TurnedDown,
        Some(Failure::Declined | Failure::Broken) => CallStatus::Failed,
    }
}

fn result(call: &Call) -> Value {
    if let CallStage::Unknown { error, .. } = &call.stage {
        return error.as_str().into();
    }
    let Some(result) = call.result() else {
        return Value::Null;
    };
    let whole = result.value.text();
    let head = text::head(whole, RESULT_CHARS);
    if head.len() < whole.len() {
        format!("{head}…").into()
    } else {
        result.value.to_value()
    }
}

/// The wait that an event of the call's task began for it, if it began one.
fn hold(run: &RunState, call: &Call, event: &Event) -> Option<HoldRecord> {
    let (why, approver) = match &event.payload {
        Payload::CallChecked {
            call: id,
            verdict: Verdict::Held { hold, .. },
        } if *id == call.id => (&hold.why, hold.approver),
        Payload::CallUnknown {
            call: id, error, ..
        } if *id == call.id => (error, Approver::Operator),
        _ => return None,
    };
    let item = run.item_id(event.seq);
    Some(HoldRecord {
        item: item.to_string(),
        why: why.clone(),
        approver,
        ruling: RulingRecord::on(run, event.seq),
    })
}
