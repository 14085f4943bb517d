//! The worker actor: one per running task. It starts the effects that the task's state calls for, and stops when
//! there are none, be it because the task has ended or because it waits.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef};
use reach_shared::panic_message;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::Assignment;
use crate::step::Slot;

/// See the module's description.
pub struct WorkerActor;

/// What a worker is told.
pub enum WorkerMessage {
    /// The task's state may have changed.
    Wake,
    /// The effect with this number is over.
    Done(u64),
    /// An effect panicked. ractor does not see panics in tasks, so the actor fails in its place.
    Panicked(String),
}

pub struct Working {
    assignment: Arc<Assignment>,
    busy: HashMap<Slot, (u64, AbortOnDropHandle<()>)>,
    started: u64,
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
            assignment: assignment.into(),
            busy: HashMap::new(),
            started: 0,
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
            WorkerMessage::Done(done) => working.busy.retain(|_, (number, _)| *number != done),
            WorkerMessage::Panicked(message) => return Err(message.into()),
        }
        let wanted = working.assignment.wanted();
        // This is how a cancel or a limit drops reads and model calls. A sent write stays wanted until it settles.
        working
            .busy
            .retain(|slot, _| wanted.iter().any(|(wanted, _)| wanted == slot));
        for (slot, effect) in wanted {
            if working.busy.contains_key(&slot) {
                continue;
            }
            working.started += 1;
            let (number, myself, assignment) =
                (working.started, myself.clone(), working.assignment.clone());
            let carry_out = async move {
                let _ = myself.cast(
                    match AssertUnwindSafe(assignment.carry_out(effect))
                        .catch_unwind()
                        .await
                    {
                        Ok(()) => WorkerMessage::Done(number),
                        Err(panic) => WorkerMessage::Panicked(panic_message(&*panic).to_owned()),
                    },
                );
            };
            let task = tokio::spawn(carry_out.instrument(working.assignment.span.clone()));
            working
                .busy
                .insert(slot, (number, AbortOnDropHandle::new(task)));
        }
        if working.busy.is_empty() {
            myself.stop(None);
        }
        Ok(())
    }
}
