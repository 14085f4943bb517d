//! Writes short journals for tests, and folds them as they grow.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::id::{CallId, CallRef, Seq, TaskId};
use crate::journal::event::{
    Arrival, CallResult, Checked, Choice, Ending, Event, Ground, Hold, Inherited, Node, Payload,
    Ruling, Stop, Verdict,
};
use crate::journal::outcome::Status;
use crate::journal::state::{Call, RunState, TaskState};
use crate::journal::thought::Hypothesis;
use crate::json::Object;
use crate::model::message::{ModelReply, Usage};
use crate::time::Millis;
use crate::topology::Approver;

/// The time from one event to the next, unless a test moves the clock itself.
pub(super) const TICK: Millis = 10;
/// When every draft lapses.
pub(super) const EXPIRY: Millis = 9_000;

/// A run whose events a test writes one by one.
#[derive(Clone)]
pub(super) struct Script {
    pub(super) run: RunState,
    /// The time of the last event.
    pub(super) now: Millis,
}

impl Script {
    /// A run that has been accepted, and is queued.
    pub(super) fn accepted(arrival: Arrival) -> Self {
        let mut script = Self {
            run: RunState::new("run_1".into()),
            now: 0,
        };
        script.of_run(Payload::RunAccepted(Box::new(arrival)));
        script
    }

    /// A run under way, whose task 1 the worker `desk` has begun.
    pub(super) fn working() -> Self {
        Self::working_on(Arrival::default())
    }

    pub(super) fn working_on(arrival: Arrival) -> Self {
        let mut script = Self::accepted(arrival);
        script.of_run(run_started());
        script.add_task(node("desk"));
        script.of_task(1, Payload::TaskStarted {});
        script
    }

    /// A run whose task 1 has proposed its call 1, a refund, and then had these events.
    pub(super) fn with_call(events: impl IntoIterator<Item = Payload>) -> Self {
        let mut script = Self::working();
        script.of_task(1, proposed("refund"));
        script.all_of_task(1, events);
        script
    }

    pub(super) fn of_run(&mut self, payload: Payload) {
        self.record(None, payload);
    }

    pub(super) fn of_task(&mut self, task: TaskId, payload: Payload) {
        self.record(Some(task), payload);
    }

    pub(super) fn all_of_task(&mut self, task: TaskId, events: impl IntoIterator<Item = Payload>) {
        for payload in events {
            self.of_task(task, payload);
        }
    }

    /// Adds a node as the plan's next version, and gives it the next number.
    pub(super) fn add_task(&mut self, node: Node) -> TaskId {
        let id = self.run.tasks.len() as TaskId + 1;
        self.of_run(Payload::PlanRevised {
            version: self.run.plan_version + 1,
            added: vec![Node { id, ..node }],
            aborted: Vec::new(),
            frontier: Vec::new(),
        });
        id
    }

    pub(super) fn task(&self, id: TaskId) -> &TaskState {
        self.run.task(id).unwrap()
    }

    /// Call 1 of task 1.
    pub(super) fn call(&self) -> &Call {
        self.run.call(1, 1).unwrap()
    }

    fn record(&mut self, task: Option<TaskId>, payload: Payload) {
        self.now += TICK;
        self.run.apply(&Event {
            seq: self.run.seq + 1,
            at: self.now,
            task,
            payload,
        });
    }
}

/// The number of the first event that [`Script::with_call`] is given.
pub(super) const FIRST: Seq = 6;

/// The time of an event, if no test has moved the clock.
pub(super) fn time_of(seq: Seq) -> Millis {
    Millis::from(seq) * TICK
}

pub(super) fn object(value: Value) -> Object {
    serde_json::from_value(value).unwrap()
}

pub(super) fn tokens(input_tokens: u64) -> Usage {
    Usage {
        input_tokens,
        ..Usage::default()
    }
}

pub(super) fn node(worker: &str) -> Node {
    Node {
        worker: worker.into(),
        ..Node::default()
    }
}

/// A node of a Ralph task's plan, which that task's own worker carries out.
pub(super) fn probe(id: TaskId, ralph_task: TaskId) -> Node {
    Node {
        id,
        parent: Some((ralph_task, Node::NO_CALL)),
        hypothesis: Some(Box::new(Hypothesis::default())),
        probe: true,
        ..node("desk")
    }
}

pub(super) fn run_started() -> Payload {
    Payload::RunStarted {
        inherited: Inherited::default(),
    }
}

pub(super) fn settled(status: Status) -> Payload {
    Payload::RunSettled(Ending::new(status))
}

pub(super) fn stopping(status: Status) -> Payload {
    Payload::RunStopping(Stop {
        status,
        reason: "stopped".into(),
    })
}

pub(super) fn task_finished(status: Status) -> Payload {
    Payload::TaskFinished(Ending::new(status))
}

pub(super) fn stalled() -> Payload {
    Payload::TaskStalled {
        reason: "model_down".into(),
        error: "no reply".into(),
    }
}

pub(super) fn replied(reply: ModelReply) -> Payload {
    Payload::ModelReplied {
        model: "default".into(),
        reply: Arc::new(reply),
        duration_ms: 0,
    }
}

pub(super) fn proposed(tool: &str) -> Payload {
    replied(ModelReply::call(tool, json!({"order": "A-1"})))
}

/// The arguments of [`proposed`], with the one that the gate has bound.
pub(super) fn final_args() -> Value {
    json!({"order": "A-1", "customer": "c-1"})
}

pub(super) fn checked_args(write: bool) -> Checked {
    Checked {
        args: Arc::new(final_args()),
        write,
        definition: String::new(),
    }
}

pub(super) fn hold() -> Hold {
    Hold {
        why: "It is a large sum.".into(),
        approver: Approver::Customer,
        then: Vec::new(),
        expires_at: Some(EXPIRY),
        ..Hold::default()
    }
}

pub(super) fn earlier_write() -> CallRef {
    CallRef {
        run: "run_0".into(),
        task: 1,
        call: 1,
    }
}

pub(super) fn checked(call: CallId, verdict: Verdict) -> Payload {
    Payload::CallChecked { call, verdict }
}

// The events below are those of call 1.

pub(super) fn allowed_read() -> Payload {
    checked(1, Verdict::Allowed(checked_args(false)))
}

pub(super) fn allowed_write() -> Payload {
    checked(1, Verdict::Allowed(checked_args(true)))
}

pub(super) fn held() -> Payload {
    let verdict = Verdict::Held {
        checked: checked_args(true),
        hold: hold(),
    };
    checked(1, verdict)
}

pub(super) fn joined() -> Payload {
    let verdict = Verdict::Joined {
        checked: checked_args(true),
        first: earlier_write(),
        to_draft: false,
    };
    checked(1, verdict)
}

pub(super) fn refused() -> Payload {
    let verdict = Verdict::Refused {
        cause: "Not yours.".into(),
        ground: Ground::Policy,
    };
    checked(1, verdict)
}

pub(super) fn delegated() -> Payload {
    let task = "Refund A-1.".into();
    checked(1, Verdict::Delegated { task })
}

pub(super) fn sent() -> Payload {
    Payload::CallStarted { call: 1 }
}

pub(super) fn retried(uncertain: bool) -> Payload {
    Payload::CallRetried {
        call: 1,
        error: "busy".into(),
        wait_ms: 500,
        uncertain,
    }
}

pub(super) fn unknown() -> Payload {
    Payload::CallUnknown {
        call: 1,
        error: "timed out".into(),
        duration_ms: 0,
    }
}

pub(super) fn finished(result: CallResult) -> Payload {
    Payload::CallFinished {
        call: 1,
        result: Arc::new(result),
        duration_ms: 7,
    }
}

pub(super) fn succeeded() -> Payload {
    finished(CallResult::ok("refunded"))
}

/// A decision by `ann`.
pub(super) fn decided(item: Seq, choice: Choice) -> Payload {
    let ruling = Ruling::new(choice, "ann");
    Payload::ItemDecided { item, ruling }
}

pub(super) fn approved(item: Seq) -> Payload {
    decided(item, Choice::Approved { args: None })
}
