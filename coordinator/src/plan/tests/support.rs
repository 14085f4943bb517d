//! A run whose tasks a test carries out by writing their events.

use std::mem;
use std::sync::Arc;

use reach_shared::id::{CallId, CallRef, RunId, TaskId};
use reach_shared::journal::event::{
    Arrival, Checked, Ending, Event, Hold, Inherited, Node, Payload, Stop, Verdict,
};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Ledger, RunState};
use reach_shared::model::message::ModelReply;
use reach_shared::time::Millis;
use reach_shared::topology::{Approver, Depth, File};
use serde_json::{Value, json};

use crate::{Topology, plan};

const NOW: Millis = 0;

const MODEL: &str = r#"
[models.default]
provider = "custom"
"#;

const WORKERS: &str = r#"
[workers.orders]
description = "Looks orders up."
output = { type = "object", properties = { refund = {}, none = {}, missing = {} } }

[workers.billing]
description = "Refunds."
output = { type = "object", properties = { sum = {}, missing = {} } }

[workers.support]
description = "Takes complaints."
"#;

/// The stages of a pipeline, given as the contents of their tables.
pub(super) fn stages(stages: &[&str]) -> String {
    let mut toml = String::new();
    for stage in stages {
        toml += &format!("[[coordinator.pipeline]]\n{stage}\n");
    }
    toml
}

pub(super) fn request(text: &str) -> Arrival {
    Arrival {
        input: text.into(),
        ..Arrival::default()
    }
}

pub(super) fn done(answer: &str) -> Ending {
    Ending::answered(Status::Done, answer)
}

pub(super) fn question(text: &str) -> Ending {
    Ending::answered(Status::NeedsInput, text)
}

pub(super) fn output(value: Value) -> Ending {
    Ending {
        output: Some(value),
        ..Ending::new(Status::Done)
    }
}

pub(super) fn workers(nodes: &[Node]) -> Vec<&str> {
    nodes.iter().map(|node| node.worker.as_str()).collect()
}

/// A topology, and the current run of a conversation.
pub(super) struct Scenario {
    topology: Topology,
    pub(super) ledger: Ledger,
}

impl Scenario {
    /// A run under way in a topology with this text and the workers `orders`, `billing` and
    /// `support`.
    pub(super) fn new(toml: &str) -> Self {
        Self::with_request(toml, request("Please help."))
    }

    pub(super) fn with_request(toml: &str, arrival: Arrival) -> Self {
        Self::without_workers(&format!("{WORKERS}{toml}"), arrival)
    }

    /// The same, for a text that declares its own workers.
    pub(super) fn without_workers(toml: &str, arrival: Arrival) -> Self {
        let topology = Topology::parse(&format!("{MODEL}{toml}"), "agents.toml").unwrap();
        let ledger = Ledger {
            run: RunState::new("run_0".into()),
            earlier: Vec::new(),
            later: Vec::new(),
            beyond_history: Vec::new(),
            draining: false,
            definitions: topology.0.file.define.clone(),
            locale: topology.0.file.locale,
            detected_language: Default::default(),
            scans: Default::default(),
        };
        let mut scenario = Self { topology, ledger };
        scenario.start(arrival);
        scenario
    }

    pub(super) fn file(&self) -> &File {
        &self.topology.0.file
    }

    pub(super) fn run(&self) -> &RunState {
        &self.ledger.run
    }

    pub(super) fn record(&mut self, task: Option<TaskId>, payload: Payload) {
        let seq = self.run().seq + 1;
        self.ledger.run.apply(&Event {
            seq,
            at: NOW,
            task,
            payload,
        });
    }

    /// Records the plan's next version, and returns the nodes that it adds.
    pub(super) fn revise(&mut self) -> Vec<Node> {
        let Some(revision) = plan::revise(self.file(), &self.ledger, NOW) else {
            return Vec::new();
        };
        let Payload::PlanRevised { added, .. } = revision.clone() else {
            panic!("{revision:?} is no revision");
        };
        assert!(!added.is_empty(), "a revision must add a task");
        self.record(None, revision);
        added
    }

    pub(super) fn gather(&self) -> Ending {
        plan::gather(self.file(), &self.ledger, NOW)
    }

    /// The text that the customer gets.
    pub(super) fn answer(&self) -> String {
        self.gather().answer.unwrap()
    }

    pub(super) fn finish(&mut self, task: TaskId, ending: Ending) {
        self.record(Some(task), Payload::TaskFinished(ending));
    }

    pub(super) fn stop(&mut self, status: Status, reason: &str) {
        let reason = reason.into();
        self.record(None, Payload::RunStopping(Stop { status, reason }));
    }

    /// Settles the run, and starts the conversation's next with this message.
    pub(super) fn next_turn(&mut self, message: &str) {
        self.record(None, Payload::RunSettled(self.gather()));
        let id = format!("run_{}", self.ledger.earlier.len() + 1);
        let next = RunState::new(RunId::from(id.as_str()));
        let previous = mem::replace(&mut self.ledger.run, next);
        self.ledger.earlier.push(previous);
        self.start(request(message));
    }

    /// Has a task's model propose one call to each of these tools, and returns the first's number.
    pub(super) fn propose(&mut self, task: TaskId, tools: &[&str]) -> CallId {
        let first = self.run().task(task).unwrap().calls.len() as CallId + 1;
        let mut reply = ModelReply::default();
        for tool in tools {
            reply = reply.and_call(*tool, json!({}));
        }
        let payload = Payload::ModelReplied {
            model: "default".into(),
            reply: Arc::new(reply),
            duration_ms: 0,
        };
        self.record(Some(task), payload);
        first
    }

    pub(super) fn check(&mut self, task: TaskId, call: CallId, verdict: Verdict) {
        self.record(Some(task), Payload::CallChecked { call, verdict });
    }

    /// Has the planner, which is task 1, delegate to each of these workers in one reply.
    pub(super) fn delegate(&mut self, workers: &[&str]) {
        let first = self.propose(1, workers);
        for (call, worker) in (first..).zip(workers) {
            let task = format!("A task for {worker}.");
            self.check(1, call, Verdict::Delegated { task });
        }
    }

    /// Has a task draft a refund, and returns the call's number.
    pub(super) fn draft_refund(&mut self, task: TaskId, approver: Approver) -> CallId {
        let call = self.propose(task, &["refund_order"]);
        let hold = Hold {
            why: String::new(),
            approver,
            ..Hold::default()
        };
        let checked = refund();
        self.check(task, call, Verdict::Held { checked, hold });
        call
    }

    /// Has a task propose a refund that joins call 1 of task 1 of the conversation's first run.
    pub(super) fn join_first_refund(&mut self, task: TaskId) {
        let call = self.propose(task, &["refund_order"]);
        let first = CallRef {
            run: "run_0".into(),
            task: 1,
            call: 1,
        };
        let checked = refund();
        let verdict = Verdict::Joined {
            checked,
            first,
            to_draft: false,
        };
        self.check(task, call, verdict);
    }

    /// Makes task 1 a Ralph task with the probes 2 and 3, of which those of `frontier` may run.
    pub(super) fn plan_probes(&mut self, frontier: &[TaskId]) {
        let depth = Payload::DepthChosen {
            depth: Depth::Ralph,
            why: String::new(),
        };
        self.record(Some(1), depth);
        let probe = |id| Node {
            id,
            worker: self.run().tasks[0].node.worker.clone(),
            parent: Some((1, Node::NO_CALL)),
            hypothesis: Some(Box::default()),
            probe: true,
            ..Node::default()
        };
        let revision = Payload::PlanRevised {
            version: 2,
            added: vec![probe(2), probe(3)],
            aborted: Vec::new(),
            frontier: frontier.to_vec(),
        };
        self.record(Some(1), revision);
    }

    fn start(&mut self, arrival: Arrival) {
        self.record(None, Payload::RunAccepted(Box::new(arrival)));
        let inherited = Inherited::default();
        self.record(None, Payload::RunStarted { inherited });
    }
}

/// A run in a topology whose only worker, `desk`, has the request as task 1.
pub(super) fn direct(toml: &str, message: &str) -> Scenario {
    let toml = format!("[workers.desk]\ndescription = \"Helps.\"\n{toml}");
    let mut scenario = Scenario::without_workers(&toml, request(message));
    assert_eq!(workers(&scenario.revise()), ["desk"]);
    scenario
}

/// A run whose planner is task 1.
pub(super) fn planned(toml: &str) -> Scenario {
    let mut scenario = Scenario::new(toml);
    assert_eq!(workers(&scenario.revise()), ["coordinator"]);
    scenario
}

/// A run whose pipeline has given `orders`, `billing` and `support` the tasks 1, 2 and 3 at once.
pub(super) fn side_by_side(toml: &str) -> Scenario {
    let stages = stages(&[
        "worker = 'orders'",
        "worker = 'billing'",
        "worker = 'support'",
    ]);
    let mut scenario = Scenario::new(&format!("{toml}\n{stages}"));
    assert_eq!(scenario.revise().len(), 3);
    scenario
}

fn refund() -> Checked {
    Checked {
        args: Arc::new(json!({"order_id": "A-1", "amount": 5, "customer_id": "c-1"})),
        write: true,
        definition: String::new(),
    }
}
