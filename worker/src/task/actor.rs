//! The worker actor, of which there is one for each running task.
//!
//! It starts the effects that its task calls for, each as a tokio task, so that its own handler
//! never waits for a model or a tool. It stops when there are none left, whether because the task
//! has ended or because it waits for a person.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use reach_shared::panic_message;
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, info_span};

use super::assignment::Assignment;
use super::{calls, planning};
use crate::step::{Effect, Slot};

/// The actor that carries out one [`Assignment`].
pub struct WorkerActor;

/// What a worker actor is told.
pub enum WorkerMessage {
    /// The task's state may have changed.
    Wake,
    /// The effect with this number is over.
    Done(u64),
    /// An effect panicked. ractor does not see panics in tasks, so the actor fails in its place.
    Panicked(String),
}

/// The state of a worker actor.
pub struct Working {
    assignment: Arc<Assignment>,
    running: HashMap<Slot, RunningEffect>,
    effects_started: u64,
}

/// An effect that is under way. Dropping it aborts the effect.
struct RunningEffect {
    /// It tells this effect from an aborted one of the same slot, whose message may still come.
    number: u64,
    _task: AbortOnDropHandle<()>,
}

impl Actor for WorkerActor {
    type Msg = WorkerMessage;
    type State = Working;
    type Arguments = Assignment;

    async fn pre_start(
        &self,
        _: ActorRef<WorkerMessage>,
        assignment: Assignment,
    ) -> Result<Working, ActorProcessingErr> {
        Ok(Working {
            assignment: Arc::new(assignment),
            running: HashMap::new(),
            effects_started: 0,
        })
    }

    async fn handle(
        &self,
        myself: ActorRef<WorkerMessage>,
        message: WorkerMessage,
        working: &mut Working,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            WorkerMessage::Wake => {}
            WorkerMessage::Done(number) => {
                working.running.retain(|_, effect| effect.number != number)
            }
            WorkerMessage::Panicked(message) => return Err(message.into()),
        }
        working.follow_the_task(&myself);
        if working.running.is_empty() {
            myself.stop(None);
        }
        Ok(())
    }
}

impl Working {
    /// Makes the running effects those that the task calls for now.
    fn follow_the_task(&mut self, myself: &ActorRef<WorkerMessage>) {
        let wanted = self.assignment.run.next_effects();
        // This is how a cancel or a limit drops reads and model calls. A write that has been sent
        // stays wanted until it settles.
        self.running
            .retain(|slot, _| wanted.iter().any(|effect| effect.slot() == Some(*slot)));
        for effect in wanted {
            if let Some(slot) = effect.slot()
                && !self.running.contains_key(&slot)
            {
                let running = self.start(effect, myself.clone());
                self.running.insert(slot, running);
            }
        }
    }

    fn start(&mut self, effect: Effect, myself: ActorRef<WorkerMessage>) -> RunningEffect {
        self.effects_started += 1;
        let number = self.effects_started;
        let assignment = self.assignment.clone();
        let work = async move {
            let work = AssertUnwindSafe(carry_out(&assignment, effect));
            let message = match work.catch_unwind().await {
                Ok(()) => WorkerMessage::Done(number),
                Err(panic) => WorkerMessage::Panicked(panic_message(&*panic).to_owned()),
            };
            // An actor that has stopped no longer needs to know.
            let _ = myself.cast(message);
        };
        let task = tokio::spawn(work.instrument(self.assignment.span.clone()));
        RunningEffect {
            number,
            _task: AbortOnDropHandle::new(task),
        }
    }
}

/// The large futures are boxed, so that the small effects do not pay for their size.
async fn carry_out(assignment: &Assignment, effect: Effect) {
    let step = assignment.read(|view| view.task().steps.len());
    match effect {
        Effect::Plan => {
            let span = info_span!("plan", step = step + 1);
            Box::pin(planning::plan(assignment)).instrument(span).await;
        }
        Effect::Judge => {
            let span = info_span!("verify", step);
            Box::pin(planning::judge(assignment)).instrument(span).await;
        }
        Effect::Wait(_, until) => assignment.sleep_until(until).await,
        Effect::Send(call) => Box::pin(calls::send(assignment, call, step)).await,
        Effect::Recover(call) => calls::recover(assignment, call).await,
        // These have no slot, since the coordinator carries them out.
        Effect::Check(_) | Effect::Verify => {}
    }
}
