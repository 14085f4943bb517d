//! A run's workers: starting them, weighing what they propose, and restarting those that panic.

use std::collections::HashMap;

use ractor::{Actor, ActorId, ActorRef};
use reach_shared::id::{CallId, ItemId, TaskId};
use reach_shared::journal::event::{CallResult, Choice, Failure, Payload, Ruling};
use reach_shared::time;
use reach_worker::{Agent, Assignment, Effect, Proposal, Receipt, WorkerActor, WorkerMessage};
use tracing::Span;

use super::actor::{Message, Run};
use crate::Error;

/// How often a task's worker is started again after a panic, before the run fails.
const RESTARTS: u32 = 3;

pub(super) struct Hired {
    number: u64,
    actor: ActorRef<WorkerMessage>,
}

/// The run's span, and one for each task that has not ended.
pub(super) struct Spans {
    run: Span,
    tasks: HashMap<TaskId, Span>,
}

impl Spans {
    pub(super) fn new(run: Span) -> Self {
        Self {
            run,
            tasks: HashMap::new(),
        }
    }

    pub(super) fn of(&mut self, task: TaskId, agent: &Agent) -> &Span {
        self.tasks
            .entry(task)
            .or_insert_with(|| agent.span(&self.run, task))
    }
}

impl Run {
    fn effects(&self, task: TaskId) -> Vec<Effect> {
        let ledger = self.sequencer.ledger();
        let effects = ledger.run.task(task).and_then(|task| {
            Some(
                self.engine
                    .agents
                    .agent(&task.node.worker)?
                    .steps()
                    .next_effects(&ledger, task, time::now()),
            )
        });
        effects.unwrap_or_default()
    }

    /// Gives every task that has something to do a worker.
    pub(super) async fn dispatch(&mut self, wake: bool) -> Result<(), Error> {
        for hired in self.workers.values().filter(|_| wake) {
            let _ = hired.actor.cast(WorkerMessage::Wake);
        }
        let idle: Vec<_> = {
            let ledger = self.sequencer.ledger();
            self.spans.tasks.retain(|task, _| {
                ledger
                    .run
                    .task(*task)
                    .is_some_and(|task| task.ending.is_none())
            });
            let idle =
                ledger.run.tasks.iter().filter(|task| {
                    task.ending.is_none() && !self.workers.contains_key(&task.node.id)
                });
            idle.map(|task| (task.node.id, task.node.worker.clone(), task.started))
                .collect()
        };
        for (task, worker, started) in idle {
            let Some(agent) = self
                .engine
                .agents
                .agent(&worker)
                .filter(|_| !self.effects(task).is_empty())
                .cloned()
            else {
                continue;
            };
            if !started {
                self.sequencer.record(Some(task), Payload::TaskStarted {});
            }
            self.hires += 1;
            let (hire, myself) = (self.hires, self.myself.clone());
            let reader = agent.learner().reader(
                &self.engine.topology.0.customer_keys,
                self.sequencer.ledger().run.context(),
            );
            let assignment = Assignment {
                span: self.spans.of(task, &agent).clone(),
                owner: self.engine.owner.clone(),
                agent,
                task,
                ledger: self.sequencer.subscribe(),
                propose: Box::new(move |proposal, reply| {
                    drop(myself.cast(Message::Proposal {
                        task,
                        hire,
                        proposal,
                        reply,
                    }))
                }),
                store: Box::new(
                    self.engine
                        .store
                        .shelves(reader, self.sequencer.lease.may_have_cards),
                ),
            };
            let spawned = Box::pin(Actor::spawn_linked(
                None,
                WorkerActor,
                assignment,
                self.myself.get_cell(),
            ))
            .await;
            let (actor, _) = spawned.map_err(|error| Error::Internal(error.to_string()))?;
            let _ = actor.cast(WorkerMessage::Wake);
            self.workers.insert(
                task,
                Hired {
                    number: hire,
                    actor,
                },
            );
        }
        Ok(())
    }

    /// The next `dispatch` starts a new worker, from the journal's state, if the task still needs one.
    pub(super) fn dismiss(&mut self, actor: ActorId, panic: Option<String>) {
        let task = self
            .workers
            .extract_if(|_, hired| hired.actor.get_id() == actor)
            .map(|(task, _)| task)
            .next();
        let Some((task, mut error)) = task.zip(panic) else {
            return;
        };
        self.engine.topology.0.redactor.text(&mut error);
        let restarts = self
            .sequencer
            .ledger()
            .run
            .task(task)
            .map_or(0, |task| task.restarts);
        let stalled = Payload::TaskStalled {
            reason: "panicked".into(),
            error: format!("the worker keeps panicking: {error}"),
        };
        self.sequencer.record(
            Some(task),
            if restarts < RESTARTS {
                Payload::TaskRestarted { error }
            } else {
                stalled
            },
        );
    }

    /// Takes a proposal, if it still applies.
    pub(super) async fn consider(
        &mut self,
        task: TaskId,
        hire: u64,
        proposal: Proposal,
    ) -> Result<Option<Receipt>, Error> {
        let open = self
            .sequencer
            .ledger()
            .run
            .task(task)
            .is_some_and(|task| task.ending.is_none());
        if !open
            || self
                .workers
                .get(&task)
                .is_none_or(|hired| hired.number != hire)
        {
            return Ok(None);
        }
        match proposal {
            Proposal::Record(Payload::RunStopping(stop)) => self.stop(stop.status, &stop.reason),
            Proposal::Record(payload) => self.sequencer.record(Some(task), payload),
            Proposal::Start(call) if self.effects(task).contains(&Effect::Send(call)) => {
                self.sequencer
                    .record(Some(task), Payload::CallStarted { call });
                if self
                    .sequencer
                    .ledger()
                    .run
                    .call(task, call)
                    .is_some_and(|call| call.is_write())
                {
                    let commit = self.sequencer.commit();
                    return Ok(Some(Receipt::Committing(Box::pin(async {
                        commit.owned().await.is_ok()
                    }))));
                }
            }
            Proposal::Start(_) => return Ok(None),
            Proposal::Withdraw(call, item) => Box::pin(self.withdraw(task, call, &item)).await?,
        }
        Ok(Some(Receipt::Recorded))
    }

    async fn withdraw(&mut self, task: TaskId, call: CallId, item: &ItemId) -> Result<(), Error> {
        let ruling = Ruling {
            choice: Choice::Withdrawn,
            by: "customer".into(),
        };
        let result = match self
            .engine
            .store
            .inbox()
            .rule(item, &ruling, None, None)
            .await?
        {
            true => CallResult::ok("The draft is withdrawn, and will not run."),
            false => CallResult::failed(
                Failure::Rejected,
                "It is too late: the draft has been decided.",
            ),
        };
        if let Some(decided) = self
            .engine
            .store
            .inbox()
            .load_decided(&item.run, time::now())
            .await?
        {
            self.sequencer.update_earlier(decided);
        }
        self.sequencer.record(
            Some(task),
            Payload::CallFinished {
                call,
                result: result.into(),
                duration_ms: 0,
            },
        );
        Ok(())
    }
}
