//! A run's events in types that a program can match on.
//!
//! The journal's own types change with the runtime. These are promised, and so say only what a
//! program is likely to show or act on.

use reach_shared::id::CallId;
use reach_shared::journal::event::{self, Payload};
use reach_shared::journal::outcome::{InboxItem, Status};
use reach_shared::journal::state::{RunState, TaskState};
use reach_shared::model::message::ModelReply;
use reach_store::Event;
use serde_json::Value;

use crate::error::Error;

/// One event of a run, typed.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::RunEvent;
/// use futures::TryStreamExt;
///
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.submit(customer("Where is A-1?")).await?;
/// let events: Vec<RunEvent> = run.events().try_collect().await?;
/// let reply = events.iter().find(|event| event.record.kind == "model_replied");
/// assert_eq!(reply.unwrap().worker.as_deref(), Some("desk"));
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct RunEvent {
    /// What happened.
    pub kind: EventKind,
    /// The worker of its task, unless it concerns the whole run.
    pub worker: Option<String>,
    /// The event as it is stored, with its number, time and task.
    pub record: Event,
}

/// What happened in a [`RunEvent`]. Variants and their fields may be added.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::{Approver, EventKind};
/// use futures::TryStreamExt;
///
/// # agent_reach::example::run("", async |runtime| {
/// let mut events = runtime.submit(customer("Refund A-1, 120")).await?.events();
/// let mut waits_for = None;
/// while let Some(event) = events.try_next().await? {
///     if let EventKind::CallHeld { item, .. } = event.kind {
///         waits_for = Some(item.approver);
///     }
/// }
/// assert_eq!(waits_for, Some(Approver::Operator));
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum EventKind {
    /// The request arrived.
    #[non_exhaustive]
    Accepted {
        /// The customer's message.
        input: String,
    },
    /// The run got its turn: at first, and again after each wait or interruption.
    Started,
    /// A worker began a task.
    #[non_exhaustive]
    TaskStarted {
        /// The name of its stage, or else of its worker.
        name: String,
    },
    /// A model replied. Its text has yet to be verified, so it is not the answer.
    #[non_exhaustive]
    ModelReplied {
        /// The model's name under `models`.
        model: String,
        /// Its text, calls and usage.
        reply: ModelReply,
    },
    /// The gate refused a call.
    #[non_exhaustive]
    CallRefused {
        /// The call.
        call: EventCall,
        /// What the model is told.
        cause: String,
    },
    /// The gate holds a call until someone agrees.
    #[non_exhaustive]
    CallHeld {
        /// The call.
        call: EventCall,
        /// The item to decide.
        item: Box<InboxItem>,
    },
    /// An attempt at a call began.
    #[non_exhaustive]
    CallStarted {
        /// The call.
        call: EventCall,
    },
    /// An attempt failed, and another will follow.
    #[non_exhaustive]
    CallRetried {
        /// The call.
        call: EventCall,
        /// What went wrong.
        error: String,
    },
    /// Nobody knows whether a write took effect.
    #[non_exhaustive]
    CallUnknown {
        /// The call.
        call: EventCall,
        /// The item by which a person says so.
        item: Box<InboxItem>,
    },
    /// A call got its result.
    #[non_exhaustive]
    CallFinished {
        /// The call.
        call: EventCall,
        /// Whether it succeeded.
        ok: bool,
        /// The result or the error.
        result: Value,
    },
    /// An inbox item was decided.
    #[non_exhaustive]
    Decided {
        /// The item's id.
        item: String,
        /// Who decided.
        by: String,
    },
    /// A task ended.
    #[non_exhaustive]
    TaskFinished {
        /// The name of its stage, or else of its worker.
        name: String,
        /// How it ended.
        status: Status,
        /// Its JSON answer, if its worker has an `output`.
        output: Option<Value>,
    },
    /// The run ended, or began to wait.
    #[non_exhaustive]
    Settled {
        /// Where it stands.
        status: Status,
        /// What the customer is told.
        answer: Option<String>,
    },
    /// Any other event, or an erased one. Its [`record`](RunEvent::record) says which.
    Other,
}

/// The call that an event is about.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::{EventKind, RunEvent};
/// use futures::TryStreamExt;
///
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.submit(customer("Where is A-1?")).await?;
/// let events: Vec<RunEvent> = run.events().try_collect().await?;
/// let mut orders = Vec::new();
/// for event in events {
///     if let EventKind::CallStarted { call, .. } = event.kind {
///         orders.push(call.args["order_id"].clone());
///     }
/// }
/// assert_eq!(orders, ["A-1"]);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct EventCall {
    /// Its number within its task.
    pub id: u32,
    /// The tool.
    pub tool: String,
    /// The arguments. Once the call has passed the gate, the bound ones are among them.
    pub args: Value,
    /// Whether it has passed the gate as a write.
    pub write: bool,
}

impl RunEvent {
    /// Folds an event into its run, and describes it.
    pub(super) fn fold(record: Event, run: &mut RunState) -> Result<Self, Error> {
        let mut described = Self {
            kind: EventKind::Other,
            worker: None,
            record,
        };
        let Some(event) = described.record.to_typed()? else {
            return Ok(described);
        };
        run.apply(&event);
        let task = event.task.and_then(|task| run.task(task));
        described.worker = task.map(|task| task.node.worker.clone());
        if let Some(kind) = kind_of(&event, run, task) {
            described.kind = kind;
        }
        Ok(described)
    }
}

/// `run` and `task` are as the event leaves them.
fn kind_of(event: &event::Event, run: &RunState, task: Option<&TaskState>) -> Option<EventKind> {
    let kind = match &event.payload {
        Payload::RunAccepted(arrival) => EventKind::Accepted {
            input: arrival.input.clone(),
        },
        Payload::RunStarted { .. } => EventKind::Started,
        Payload::TaskStarted {} => EventKind::TaskStarted {
            name: task?.name().into(),
        },
        Payload::ModelReplied { model, reply, .. } => EventKind::ModelReplied {
            model: model.clone(),
            reply: ModelReply::clone(reply),
        },
        Payload::CallChecked {
            call,
            verdict: event::Verdict::Refused { cause, .. },
        } => EventKind::CallRefused {
            call: call_of(task?, *call)?,
            cause: cause.clone(),
        },
        Payload::CallChecked {
            call,
            verdict: event::Verdict::Held { .. },
        } => EventKind::CallHeld {
            call: call_of(task?, *call)?,
            item: item_of(run, task?, *call)?,
        },
        Payload::CallStarted { call } => EventKind::CallStarted {
            call: call_of(task?, *call)?,
        },
        Payload::CallRetried { call, error, .. } => EventKind::CallRetried {
            call: call_of(task?, *call)?,
            error: error.clone(),
        },
        Payload::CallUnknown { call, .. } => EventKind::CallUnknown {
            call: call_of(task?, *call)?,
            item: item_of(run, task?, *call)?,
        },
        Payload::CallFinished { call, result, .. } => EventKind::CallFinished {
            call: call_of(task?, *call)?,
            ok: result.failure.is_none(),
            result: result.value.to_value(),
        },
        Payload::ItemDecided { item, ruling } => EventKind::Decided {
            item: run.item_id(*item).to_string(),
            by: ruling.by.clone(),
        },
        Payload::TaskFinished(ending) => EventKind::TaskFinished {
            name: task?.name().into(),
            status: ending.status,
            output: ending.output.clone(),
        },
        Payload::RunSettled(ending) => EventKind::Settled {
            status: ending.status,
            answer: ending.answer.clone(),
        },
        _ => return None,
    };
    Some(kind)
}

fn call_of(task: &TaskState, id: CallId) -> Option<EventCall> {
    let call = task.call(id)?;
    Some(EventCall {
        id,
        tool: call.tool.clone(),
        args: call.args().clone(),
        write: call.is_write(),
    })
}

/// The inbox item that a call waits on.
fn item_of(run: &RunState, task: &TaskState, call: CallId) -> Option<Box<InboxItem>> {
    let seq = task.call(call)?.item()?;
    let open = run.open_items().into_iter().find(|open| open.seq == seq)?;
    Some(Box::new(run.inbox_item(open)))
}
