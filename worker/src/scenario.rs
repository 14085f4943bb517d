//! Builds ledgers for the tests of the gate and the loop, with no store, model or network.
//!
//! A [`Scenario`] plays the coordinator: it folds events into a ledger, and asks the real gate and
//! the real steps for the events that are theirs to decide. A test supplies only what comes from
//! outside, which is the model's replies, the tools' attempts and people's decisions.

use std::path::Path;
use std::sync::Arc;

use reach_shared::id::{CallId, RunId, TaskId};
use reach_shared::journal::event::{
    Arrival, Choice, Event, Inherited, Node, Payload, Ruling, Stop,
};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Call, CallStage, Ledger, RunState, TaskState};
use reach_shared::model::message::ModelReply;
use reach_shared::time::Millis;
use reach_shared::topology::Topology;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::agents::Agents;
use crate::gate::{Gated, Release};
use crate::services::Services;
use crate::step::{Effect, Observed};
use crate::supplied::Supplied;
use crate::tool::{Attempt, Fault, read_openapi};

/// The moment at which every scenario begins.
pub(crate) const START: Millis = 1_700_000_000_000;

/// How long every attempt takes.
pub(crate) const DURATION_MS: Millis = 7;

/// Declares a Rust tool with more `keys`. None of its arguments is required.
pub(crate) fn tool(name: &str, permission: &str, keys: &str) -> String {
    format!(
        r#"
        [tools.{name}]
        description = "A tool."
        permission = "{permission}"
        parameters.type = "object"
        parameters.properties.order_id = {{}}
        parameters.properties.amount = {{ type = "number" }}
        parameters.properties.count = {{ type = "integer" }}
        parameters.properties.note = {{ type = "string" }}
        {keys}
        "#
    )
}

/// Declares a worker with more `keys`.
pub(crate) fn worker(name: &str, tools: &[&str], keys: &str) -> String {
    format!(
        r#"
        [workers.{name}]
        description = "A worker."
        instructions = "Help."
        tools = {tools:?}
        {keys}
        "#
    )
}

/// Declares the worker `desk` with two tools. `lookup` is a read whose field `note` is untrusted,
/// and `refund` has this permission and these keys.
pub(crate) fn desk(permission: &str, refund_keys: &str) -> String {
    worker("desk", &["lookup", "refund"], "")
        + &tool("lookup", "read", r#"untrusted = ["note"]"#)
        + &tool("refund", permission, refund_keys)
}

/// A request with this message and context.
pub(crate) fn request(input: &str, context: Value) -> Arrival {
    Arrival {
        input: input.into(),
        context: context.as_object().unwrap().clone(),
        ..Arrival::default()
    }
}

/// The request of most tests, in which the customer `c-1` names the order `A-1`.
pub(crate) fn usual_request() -> Arrival {
    request("Please refund order A-1.", json!({"customer_id": "c-1"}))
}

/// The arguments of most calls.
pub(crate) fn order(id: impl Into<Value>) -> Value {
    json!({"order_id": id.into()})
}

/// An attempt that the tool answered with this value.
pub(crate) fn answered(value: Value) -> Attempt {
    Attempt {
        value,
        fault: None,
        answered: true,
        is_cut: false,
        is_echo: false,
        status: None,
        retry_after: None,
        is_throttled: false,
    }
}

/// An attempt that went wrong without an answer.
pub(crate) fn failed(fault: Fault) -> Attempt {
    Attempt {
        fault: Some(fault),
        answered: false,
        ..answered(json!("it failed"))
    }
}

/// One conversation with one task that is under way.
#[derive(Clone)]
pub(crate) struct Scenario {
    agents: Arc<Agents>,
    pub ledger: Ledger,
    /// The task that the methods act on.
    pub task_id: TaskId,
    pub now: Millis,
}

impl Scenario {
    /// Starts a task of the worker `desk` for the [`usual_request`].
    pub(crate) fn new(topology: &str) -> Self {
        Self::with_request(topology, usual_request())
    }

    /// Starts a task of the worker `desk` for this request.
    pub(crate) fn with_request(topology: &str, request: Arrival) -> Self {
        let mut scenario = Self {
            agents: build_agents(topology),
            ledger: Ledger {
                locale: Default::default(),
                detected_language: Default::default(),
                scans: Default::default(),
                run: RunState::new(RunId::new(START, 0)),
                earlier: Vec::new(),
                later: Vec::new(),
                beyond_history: Vec::new(),
                draining: false,
                definitions: Arc::default(),
            },
            task_id: 0,
            now: START,
        };
        scenario.start_run(request, Inherited::default());
        scenario
    }

    /// Begins another conversation, without the cost of loading the topology again.
    pub(crate) fn restart(&mut self, request: Arrival) {
        self.now = START;
        self.ledger.earlier.clear();
        self.ledger.run = RunState::new(RunId::new(START, 0));
        self.start_run(request, Inherited::default());
    }

    /// Leaves the run as it stands, and starts the conversation's next one.
    pub(crate) fn next_turn(&mut self, request: Arrival) {
        // A run's id is made from the moment of its arrival.
        self.now += 1;
        let id = RunId::new(self.now, 0);
        let earlier = std::mem::replace(&mut self.ledger.run, RunState::new(id));
        let inherited = earlier.gathered.clone();
        self.ledger.earlier.push(earlier);
        self.start_run(request, inherited);
    }

    fn start_run(&mut self, request: Arrival, inherited: Inherited) {
        self.append(None, Payload::RunAccepted(request.into()));
        self.append(None, Payload::RunStarted { inherited });
        self.start_task("desk");
    }

    /// Adds a task to the run, and goes on with that one.
    pub(crate) fn start_task(&mut self, worker: &str) {
        self.start_task_after(worker, &[]);
    }

    /// Adds a task that sees the results of these others, and goes on with that one.
    pub(crate) fn start_task_after(&mut self, worker: &str, after: &[TaskId]) {
        self.task_id = self.ledger.run.tasks.len() as TaskId + 1;
        let node = Node {
            id: self.task_id,
            worker: worker.into(),
            after: after.into(),
            ..Node::default()
        };
        let plan = Payload::PlanRevised {
            version: self.ledger.run.plan_version + 1,
            added: vec![node],
            aborted: Vec::new(),
            frontier: Vec::new(),
        };
        self.append(None, plan);
        self.record(Payload::TaskStarted {});
    }

    /// Goes on under another topology, as a run does after a restart.
    pub(crate) fn change_topology(&mut self, topology: &str) {
        self.agents = build_agents(topology);
    }

    /// Stops the run, as a cancel or a limit does.
    pub(crate) fn stop(&mut self, status: Status) {
        let reason = "stopped".into();
        self.append(None, Payload::RunStopping(Stop { status, reason }));
    }

    /// Folds an event of the task into the ledger.
    pub(crate) fn record(&mut self, payload: Payload) {
        self.append(Some(self.task_id), payload);
    }

    fn append(&mut self, task: Option<TaskId>, payload: Payload) {
        let event = Event {
            seq: self.ledger.run.seq + 1,
            at: self.now,
            task,
            payload,
        };
        self.ledger.run.apply(&event);
    }

    pub(crate) fn task(&self) -> &TaskState {
        self.ledger.run.task(self.task_id).unwrap()
    }

    pub(crate) fn call(&self, call: CallId) -> &Call {
        self.task().call(call).unwrap()
    }

    pub(crate) fn agent(&self) -> &Agent {
        self.agents.agent(&self.task().node.worker).unwrap()
    }

    /// Records a reply of the model, which opens a step.
    pub(crate) fn reply(&mut self, reply: ModelReply) {
        self.record(Payload::ModelReplied {
            model: "default".into(),
            reply: reply.into(),
            duration_ms: 0,
        });
    }

    /// Opens a step with one call.
    pub(crate) fn propose(&mut self, tool: &str, args: Value) -> CallId {
        self.reply(ModelReply::call(tool, args));
        self.task().calls.len() as CallId
    }

    /// Asks the gate about a call, and records nothing.
    pub(crate) fn ask_gate(&self, call: CallId) -> Gated {
        let gate = self.agent().gate();
        gate.check(&self.ledger, self.task(), self.call(call), self.now)
    }

    /// Asks the gate about a call, and records its verdict.
    pub(crate) fn check(&mut self, call: CallId) -> Gated {
        let gated = self.ask_gate(call);
        let verdict = gated.verdict.clone();
        self.record(Payload::CallChecked { call, verdict });
        gated
    }

    /// Proposes a call and puts it through the gate.
    pub(crate) fn submit(&mut self, tool: &str, args: Value) -> CallId {
        let call = self.propose(tool, args);
        self.check(call);
        call
    }

    /// Records the start of an attempt at a call that the gate has allowed.
    pub(crate) fn start(&mut self, call: CallId) {
        let stage = &self.call(call).stage;
        assert!(matches!(stage, CallStage::Ready { .. }), "{stage:?}");
        self.record(Payload::CallStarted { call });
    }

    pub(crate) fn release(&self, call: CallId) -> Release {
        let gate = self.agent().gate();
        gate.release(&self.ledger, self.task(), self.call(call))
    }

    /// Makes one attempt at a call, and records and returns the event that it leads to.
    pub(crate) fn attempt(&mut self, call: CallId, attempt: Attempt) -> Payload {
        // At this value the backoff is neither shortened nor lengthened.
        const NO_JITTER: f64 = 0.5;

        self.start(call);
        let observed = Observed {
            attempt,
            duration_ms: DURATION_MS,
        };
        let event = self.agent().steps().observe(
            &self.ledger,
            self.task(),
            self.call(call),
            observed,
            self.now,
            NO_JITTER,
        );
        self.record(event.clone());
        event
    }

    /// Takes a call from the model's proposal to the tool's `result`.
    pub(crate) fn complete(&mut self, tool: &str, args: Value, result: Value) -> CallId {
        let call = self.submit(tool, args);
        self.attempt(call, answered(result));
        call
    }

    /// Records a person's decision on the inbox item that a call waits on.
    pub(crate) fn decide(&mut self, call: CallId, choice: Choice) {
        let item = self.call(call).item().unwrap();
        let ruling = Ruling::new(choice, "ann");
        self.record(Payload::ItemDecided { item, ruling });
    }

    /// Approves a held call as it is.
    pub(crate) fn approve(&mut self, call: CallId) {
        self.decide(call, Choice::Approved { args: None });
    }

    pub(crate) fn effects(&self) -> Vec<Effect> {
        let steps = self.agent().steps();
        steps.next_effects(&self.ledger, self.task(), self.now)
    }

    /// Verifies the last step, and records and returns the events.
    pub(crate) fn verify(&mut self) -> Vec<Payload> {
        let steps = self.agent().steps();
        let events = steps.verify(&self.ledger, self.task(), self.now);
        for event in &events {
            self.record(event.clone());
        }
        events
    }
}

/// Loads a topology that declares no model of its own. Nothing that it names is ever called.
fn build_agents(source: &str) -> Arc<Agents> {
    let source = format!("[models.default]\nprovider = \"custom\"\n{source}");
    let path = Path::new("agents.toml");
    let topology = Topology::parse(&source, path, &|_| None, read_openapi).unwrap();
    let services = Services::new(&topology, Supplied::absent(&topology)).unwrap();
    Arc::new(Agents::new(&topology, &services, None).unwrap())
}
