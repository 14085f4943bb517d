//! A run's worker actors: starting one for each task that has something to do, and starting it
//! again if it panics.

use std::collections::HashMap;
use std::sync::Arc;

use ractor::{Actor, ActorId, ActorRef};
use reach_shared::id::{ConversationId, TaskId};
use reach_shared::journal::event::Payload;
use reach_shared::photo::Photo;
use reach_worker::{Agent, Assignment, WorkerActor, WorkerMessage};
use tracing::Span;

use super::link::TaskLink;
use super::message::{Message, WorkerId};
use super::resources::Resources;
use super::sequencer::Sequencer;
use crate::error::Error;

/// How often a task's worker is started again after a panic, before the run fails.
const RESTARTS: u32 = 3;

/// The run's span, and one for each task that has not ended. A task's span outlasts its workers.
pub(super) struct Spans {
    run: Span,
    conversation: Option<ConversationId>,
    tasks: HashMap<TaskId, Span>,
}

impl Spans {
    /// A task's span, which is opened when it is first needed.
    pub(super) fn of(&mut self, task: TaskId, agent: &Agent) -> &Span {
        let conversation = self.conversation.as_ref().map(ConversationId::as_str);
        self.tasks
            .entry(task)
            .or_insert_with(|| agent.span(&self.run, task, conversation))
    }
}

struct RunningWorker {
    id: WorkerId,
    actor: ActorRef<WorkerMessage>,
}

/// A task that has something to do and no worker.
struct Unattended {
    task: TaskId,
    agent: Arc<Agent>,
    has_started: bool,
}

/// The worker actors of one run.
pub(super) struct Workers {
    coordinator: ActorRef<Message>,
    running: HashMap<TaskId, RunningWorker>,
    started: u64,
    /// The customer's photos, once the first worker has needed them.
    photos: Option<Vec<Photo>>,
    spans: Spans,
}

impl Workers {
    pub(super) fn new(
        coordinator: ActorRef<Message>,
        run_span: Span,
        conversation: Option<ConversationId>,
    ) -> Self {
        let id = conversation.as_ref().map(ConversationId::as_str);
        run_span.record("gen_ai.conversation.id", id);
        let spans = Spans {
            run: run_span,
            conversation,
            tasks: HashMap::new(),
        };
        Self {
            coordinator,
            running: HashMap::new(),
            started: 0,
            photos: None,
            spans,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    /// Whether this worker still has its task.
    pub(super) fn is_current(&self, worker: WorkerId) -> bool {
        self.running
            .get(&worker.task)
            .is_some_and(|running| running.id == worker)
    }

    pub(super) fn spans(&mut self) -> &mut Spans {
        &mut self.spans
    }

    /// Has every worker look at its task again.
    pub(super) fn wake_all(&self) {
        for worker in self.running.values() {
            // One that has just stopped is replaced when the notice of its exit arrives.
            let _ = worker.actor.cast(WorkerMessage::Wake);
        }
    }

    /// Gives a worker to every task that has something to do and none yet.
    pub(super) async fn start_missing(
        &mut self,
        resources: &Resources,
        sequencer: &mut Sequencer,
    ) -> Result<(), Error> {
        for unattended in self.unattended(resources, sequencer) {
            if self.photos.is_none() {
                self.photos = Some(Box::pin(photos_to_show(resources, sequencer)).await?);
            }
            if !unattended.has_started {
                sequencer.record(Some(unattended.task), Payload::TaskStarted {});
            }
            self.started += 1;
            let id = WorkerId {
                task: unattended.task,
                number: self.started,
            };
            let assignment = self.assignment(resources, sequencer, id, unattended.agent);
            let spawn =
                Actor::spawn_linked(None, WorkerActor, assignment, self.coordinator.get_cell());
            // Most messages start no worker, so their futures should not have room for this one.
            let (actor, _) = Box::pin(spawn)
                .await
                .map_err(|error| Error::Internal(error.to_string()))?;
            let _ = actor.cast(WorkerMessage::Wake);
            self.running.insert(id.task, RunningWorker { id, actor });
        }
        Ok(())
    }

    /// Forgets a worker that has stopped, and records its panic if it had one. If its task still
    /// needs a worker, [`Self::start_missing`] starts another from the run's state.
    pub(super) fn remove(
        &mut self,
        resources: &Resources,
        sequencer: &mut Sequencer,
        actor: ActorId,
        panic: Option<String>,
    ) {
        let Some(worker) = self
            .running
            .values()
            .find(|worker| worker.actor.get_id() == actor)
        else {
            return;
        };
        let task = worker.id.task;
        self.running.remove(&task);

        let Some(mut error) = panic else {
            return;
        };
        resources.topology.redactor.text(&mut error);
        let restarts = sequencer
            .ledger()
            .run
            .task(task)
            .map_or(0, |task| task.restarts);
        let event = if restarts < RESTARTS {
            Payload::TaskRestarted { error }
        } else {
            Payload::TaskStalled {
                reason: "panicked".into(),
                error: format!("the worker keeps panicking: {error}"),
            }
        };
        sequencer.record(Some(task), event);
    }

    /// Finds the tasks that need a worker, and closes the spans of those that have ended.
    fn unattended(&mut self, resources: &Resources, sequencer: &Sequencer) -> Vec<Unattended> {
        let ledger = sequencer.ledger();
        self.spans.tasks.retain(|id, _| {
            ledger
                .run
                .task(*id)
                .is_some_and(|task| task.ending.is_none())
        });

        let mut unattended = Vec::new();
        for task in &ledger.run.tasks {
            if task.ending.is_some() || self.running.contains_key(&task.node.id) {
                continue;
            }
            if let Some(agent) = resources.agent_of(task)
                && !agent
                    .steps()
                    .next_effects(&ledger, task, resources.store.now())
                    .is_empty()
            {
                unattended.push(Unattended {
                    task: task.node.id,
                    agent: agent.clone(),
                    has_started: task.started,
                });
            }
        }
        unattended
    }

    /// Puts together all that a worker will be able to reach.
    fn assignment(
        &mut self,
        resources: &Resources,
        sequencer: &Sequencer,
        worker: WorkerId,
        agent: Arc<Agent>,
    ) -> Assignment {
        let link = TaskLink {
            worker,
            agent: agent.clone(),
            ledger: sequencer.subscribe(),
            coordinator: self.coordinator.clone(),
            clock: resources.store.clock().clone(),
        };
        let shelves = resources.shelves(
            &agent,
            &sequencer.ledger(),
            sequencer.lease().may_have_cards,
        );
        Assignment {
            span: self.spans.of(worker.task, &agent).clone(),
            agent,
            run: Box::new(link),
            shelves: Box::new(shelves),
            photos: self.photos.clone().unwrap_or_default(),
            ownership: resources.owner.clone(),
            clock: resources.store.clock().clone(),
        }
    }
}

/// Photos are large, so they are read only if some model could be shown them.
async fn photos_to_show(resources: &Resources, sequencer: &Sequencer) -> Result<Vec<Photo>, Error> {
    if !resources
        .topology
        .file
        .models
        .values()
        .any(|model| model.vision)
    {
        return Ok(Vec::new());
    }
    let photos = resources.store.photos().of_run(&sequencer.ledger().run);
    Ok(photos.await?)
}
