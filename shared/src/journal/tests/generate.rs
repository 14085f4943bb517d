//! Generates journals from a seed.
//!
//! A [`plausible`] journal is one that the runtime could have written: each event is drawn from
//! those that fit the state so far. An [`arbitrary`] one has any events in any order.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::json;

use super::support::*;
use crate::id::{CallId, Seq, TaskId};
use crate::journal::event::{
    Arrival, CallResult, Checked, Choice, Ending, Event, Failure, Finding, Ground, Inherited, Node,
    Payload, Recall, Verdict,
};
use crate::journal::outcome::{ItemKind, Status};
use crate::journal::state::{Call, CallStage, RunState, TaskState};
use crate::json::Object;
use crate::model::message::ModelReply;
use crate::time::Millis;
use crate::topology::{Depth, Untrusted};

const MAX_EVENTS: Seq = 60;
const MAX_TASKS: usize = 4;

/// Any of these payloads in any order and at any time. They may name tasks and calls that do not
/// exist.
pub(super) fn arbitrary(seed: u64, payloads: &[Payload]) -> Vec<Event> {
    let mut rng = Rng::with_seed(seed);
    let mut events = Vec::new();
    // Chance alone would seldom give a journal a call early enough for much to happen to it.
    if rng.bool() {
        events = plausible(seed);
        let is_reply = |event: &Event| matches!(event.payload, Payload::ModelReplied { .. });
        let first_reply = events.iter().position(is_reply);
        events.truncate(first_reply.map_or(0, |index| index + 1));
    }
    for _ in 0..2 * MAX_EVENTS {
        let tasks = [
            None,
            Some(0),
            Some(1),
            Some(1),
            Some(1),
            Some(2),
            Some(TaskId::MAX),
        ];
        let times = [Millis::MIN, -1, 0, rng.i64(0..1_000), Millis::MAX];
        events.push(Event {
            // The stored examples decide the item 6, so most events open that one, if any.
            seq: rng.choice([0, 6, 6, 6, 6, Seq::MAX]).unwrap(),
            at: rng.choice(times).unwrap(),
            task: rng.choice(tasks).unwrap(),
            payload: rng.choice(payloads).unwrap().clone(),
        });
    }
    events
}

/// The journal of a run that goes its way at random, up to its end or to [`MAX_EVENTS`].
pub(super) fn plausible(seed: u64) -> Vec<Event> {
    let mut rng = Rng::with_seed(seed);
    let mut run = RunState::new("run_1".into());
    let mut events = Vec::new();
    let mut at = 0;
    while run.seq < MAX_EVENTS {
        let candidates = Candidates::after(&run, &mut rng);
        let Some(Candidate { task, payload }) = rng.choice(candidates) else {
            break;
        };
        at += rng.i64(0..100);
        let event = Event {
            seq: run.seq + 1,
            at,
            task,
            payload,
        };
        run.apply(&event);
        events.push(event);
    }
    events
}

struct Candidate {
    task: Option<TaskId>,
    payload: Payload,
}

/// Collects the events that could come next in a run.
struct Candidates<'a> {
    run: &'a RunState,
    rng: &'a mut Rng,
    found: Vec<Candidate>,
}

impl<'a> Candidates<'a> {
    fn after(run: &'a RunState, rng: &'a mut Rng) -> Vec<Candidate> {
        let mut candidates = Self {
            run,
            rng,
            found: Vec::new(),
        };
        candidates.collect();
        candidates.found
    }

    fn collect(&mut self) {
        let run = self.run;
        if run.seq == 0 {
            let arrival = Arrival {
                context: self.some_context(),
                untrusted: self.one_in(10),
                ..Arrival::default()
            };
            self.add(None, Payload::RunAccepted(Box::new(arrival)));
            return;
        }
        self.decisions();
        match run.status() {
            Status::Queued | Status::Waiting => self.start(),
            Status::Running => self.work(),
            _ => {}
        }
    }

    fn start(&mut self) {
        let inherited = Inherited {
            tainted: self.one_in(10),
            sets: self.some_context(),
            ..Inherited::default()
        };
        self.add(None, Payload::RunStarted { inherited });
    }

    fn work(&mut self) {
        let run = self.run;
        if run.tasks.is_empty() || (run.tasks.len() < MAX_TASKS && self.one_in(4)) {
            self.new_task();
        }
        // A run is started again after a crash.
        if self.one_in(20) {
            self.start();
        }
        if run.stop.is_none() && self.one_in(20) {
            let status = self.pick([Status::Cancelled, Status::Incomplete]);
            self.add(None, stopping(status));
        }
        for task in &run.tasks {
            if task.ending_or_stall().is_none() && !task.held_back {
                self.task_events(task);
            }
        }
        if !run.open_items().is_empty() {
            self.add(None, settled(Status::Waiting));
        } else if self.found.is_empty() {
            self.add(None, settled(Status::Done));
        }
    }

    /// A task of its own, one that an earlier task delegates, or a node of a Ralph plan.
    fn new_task(&mut self) {
        let run = self.run;
        let id = run.tasks.len() as TaskId + 1;
        let ralph_task = run.tasks.iter().find(|task| task.is_ralph());
        let ralph_task = ralph_task.map(|task| task.node.id);
        let node = match ralph_task {
            Some(ralph_task) => probe(id, ralph_task),
            None if id > 1 => Node {
                id,
                parent: Some((1, id)),
                ..node("billing")
            },
            None => Node { id, ..node("desk") },
        };
        let mut aborted = Vec::new();
        let mut frontier = Vec::new();
        if ralph_task.is_some() {
            frontier.push(id);
            if self.rng.bool() {
                aborted.push(id - 1);
            }
        }
        let revision = Payload::PlanRevised {
            version: run.plan_version + 1,
            added: vec![node],
            aborted,
            frontier,
        };
        self.add(ralph_task, revision);
    }

    fn decisions(&mut self) {
        for item in self.run.open_items() {
            let choice = match item.kind {
                ItemKind::Approval => self.pick([
                    Choice::Approved { args: None },
                    Choice::Approved {
                        args: Some(json!({"order": "A-2"})),
                    },
                    Choice::Rejected {
                        reason: "No.".into(),
                    },
                    Choice::Expired,
                    Choice::Withdrawn,
                ]),
                ItemKind::Undelivered => unreachable!("no event opens such an item"),
                ItemKind::UnknownOutcome => self.pick([Choice::Happened, Choice::NotHappened]),
                ItemKind::Escalation => Choice::Answered {
                    answer: "Done.".into(),
                },
            };
            self.add(Some(item.task.node.id), decided(item.seq, choice));
        }
    }

    fn task_events(&mut self, task: &TaskState) {
        let id = Some(task.node.id);
        if !task.started {
            self.add(id, Payload::TaskStarted {});
            return;
        }
        if let Some(stop) = &self.run.stop {
            self.add(id, task_finished(stop.status));
        }
        let mut is_between_steps = true;
        for call in &task.calls {
            if call.result().is_none() {
                is_between_steps = false;
                self.call_events(task.node.id, call);
            }
        }
        if is_between_steps {
            let payload = self.between_steps();
            self.add(id, payload);
        }
    }

    fn between_steps(&mut self) -> Payload {
        let usage = tokens(self.rng.u64(1..100));
        match self.rng.u8(0..16) {
            0 => Payload::Recalled(Recall {
                tainted: self.one_in(3),
                ..Recall::default()
            }),
            1 => Payload::DepthChosen {
                depth: Depth::Ralph,
                why: String::new(),
            },
            2 => Payload::ModelRetried {
                model: "default".into(),
                error: "Busy.".into(),
                usage,
            },
            3 => Payload::StepVerified(Finding::Continue),
            4 => stalled(),
            5 => task_finished(Status::Escalated),
            6 | 7 => Payload::TaskFinished(Ending::answered(Status::Done, "Done.")),
            _ => {
                let mut reply = ModelReply::default().with_usage(usage.input_tokens, 5);
                for _ in 0..self.rng.u8(1..=2) {
                    reply = reply.and_call("refund", json!({"order": "A-1"}));
                }
                replied(reply)
            }
        }
    }

    fn call_events(&mut self, task: TaskId, state: &Call) {
        let call = state.id;
        let payload = match state.stage {
            CallStage::Proposed | CallStage::Approved => checked(call, self.verdict(task, state)),
            CallStage::Ready { .. } => Payload::CallStarted { call },
            CallStage::Sent if self.one_in(4) => Payload::CallRetried {
                call,
                error: "Busy.".into(),
                wait_ms: 500,
                uncertain: state.is_write() && self.rng.bool(),
            },
            CallStage::Sent if state.is_write() && self.one_in(3) => Payload::CallUnknown {
                call,
                error: "Timed out.".into(),
                duration_ms: 0,
            },
            CallStage::Sent | CallStage::Joined | CallStage::Delegated { .. } => self.result(call),
            CallStage::Held { .. } | CallStage::Unknown { .. } | CallStage::Settled(_) => return,
        };
        self.add(Some(task), payload);
    }

    fn verdict(&mut self, task: TaskId, call: &Call) -> Verdict {
        // The arguments name the call, so that a test can tell which call an action comes from.
        let checked = |write| Checked {
            args: Arc::new(json!({"task": task, "call": call.id})),
            write,
            definition: String::new(),
        };
        let is_new = call.stage == CallStage::Proposed;
        match self.rng.u8(0..8) {
            0 => Verdict::Refused {
                cause: "No.".into(),
                ground: Ground::Policy,
            },
            1 => Verdict::Joined {
                checked: checked(true),
                first: earlier_write(),
                to_draft: false,
            },
            2 | 3 => Verdict::Held {
                checked: checked(true),
                hold: hold(),
            },
            4 if is_new => Verdict::Delegated {
                task: "Do it.".into(),
            },
            5 if is_new => Verdict::Allowed(checked(false)),
            _ => Verdict::Allowed(checked(true)),
        }
    }

    fn result(&mut self, call: CallId) -> Payload {
        let result = CallResult {
            cut: false,
            echo: false,
            value: self
                .pick([json!("ok"), json!({"b": [0.5], "a": "已"}), json!(null)])
                .into(),
            failure: self.pick([None, None, Some(Failure::Rejected)]),
            doubtful: false,
            untrusted: Untrusted::Whole(self.one_in(10)),
            sets: self.some_context(),
        };
        Payload::CallFinished {
            call,
            result: Arc::new(result),
            duration_ms: 7,
        }
    }

    /// One of few keys, so that different sources often set the same one.
    fn some_context(&mut self) -> Object {
        let key = self.pick(["customer", "tier", "shop"]);
        object(json!({ key: self.rng.u8(..) }))
    }

    fn add(&mut self, task: Option<TaskId>, payload: Payload) {
        self.found.push(Candidate { task, payload });
    }

    fn one_in(&mut self, times: u8) -> bool {
        self.rng.u8(0..times) == 0
    }

    fn pick<T, const N: usize>(&mut self, options: [T; N]) -> T {
        self.rng.choice(options).unwrap()
    }
}
