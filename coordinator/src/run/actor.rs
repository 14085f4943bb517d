//! The coordinator as an actor, of which there is one for each active run.
//!
//! Its mailbox is what puts a run's events in order: proposals, signals and alarms all arrive here
//! and are handled one at a time. It is also the supervisor of the run's workers.

use std::sync::Arc;
use std::time::Duration;

use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent};
use reach_shared::journal::state::{Ledger, RunState};
use reach_shared::time;
use reach_store::Lease;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Span;

use super::coordinator::{Coordinator, Next, Released};
use super::joins::CarryOn;
use super::message::Message;
use super::resources::Resources;
use super::sequencer::Sequencer;
use super::workers::Workers;
use crate::conversation::history;
use crate::error::Error;

/// A run that has its turn, with what its coordinator needs.
pub(crate) struct Start {
    pub resources: Arc<Resources>,
    pub lease: Lease,
    pub run: RunState,
    /// It is notified when the store may hold a signal for the run.
    pub signalled: Arc<Notify>,
    /// It is false for a run that nobody else can know of yet.
    pub may_have_signals: bool,
    pub carry_on: Arc<dyn CarryOn>,
}

/// Carries a run on until it ends, waits or is interrupted. `None` means that its coordinator
/// panicked, and that the run must be read from the journal again.
pub(crate) async fn coordinate(start: Box<Start>) -> Result<Option<Released>, Error> {
    let (done, released) = oneshot::channel();
    // It is boxed so that what starting needs is not kept for as long as the run takes.
    Box::pin(spawn(*start, done)).await?;
    match released.await {
        Ok(released) => released.map(Some),
        Err(_) => Ok(None),
    }
}

async fn spawn(start: Start, done: Done) -> Result<(), Error> {
    let resources = start.resources;
    let ledger = history::ledger(&resources.store, &resources.topology, start.run).await?;
    let arguments = Arguments {
        resources,
        lease: start.lease,
        ledger,
        signalled: start.signalled,
        may_have_signals: start.may_have_signals,
        carry_on: start.carry_on,
        span: Span::current(),
        done,
    };
    match Actor::spawn(None, CoordinatorActor, arguments).await {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::Internal(error.to_string())),
    }
}

/// Tells [`coordinate`] how the run was given up.
type Done = oneshot::Sender<Result<Released, Error>>;

struct CoordinatorActor;

struct Arguments {
    resources: Arc<Resources>,
    lease: Lease,
    ledger: Ledger,
    signalled: Arc<Notify>,
    may_have_signals: bool,
    carry_on: Arc<dyn CarryOn>,
    span: Span,
    done: Done,
}

/// The actor's state for as long as it owns the run.
struct Active {
    coordinator: Coordinator,
    done: Done,
    _alarms: AbortOnDropHandle<()>,
}

impl Actor for CoordinatorActor {
    type Msg = Message;
    /// It is empty once the run has been given up.
    type State = Option<Box<Active>>;
    type Arguments = Arguments;

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        arguments: Arguments,
    ) -> Result<Self::State, ActorProcessingErr> {
        let Arguments {
            resources,
            lease,
            ledger,
            signalled,
            may_have_signals,
            carry_on,
            span,
            done,
        } = arguments;
        myself
            .cast(Message::Begin { may_have_signals })
            .map_err(|_| "the coordinator's mailbox is closed")?;

        let deadline = resources.topology.file.limits.deadline.0;
        let time_left = deadline.saturating_sub(time::duration(ledger.run.active_ms));
        let alarms = tokio::spawn(raise_alarms(
            myself.clone(),
            time_left,
            resources.draining.clone(),
            signalled,
        ));

        let workers = Workers::new(myself, span, ledger.run.arrival.conversation.clone());
        let sequencer = Sequencer::new(resources.clone(), lease, ledger);
        Ok(Some(Box::new(Active {
            coordinator: Coordinator::new(resources, sequencer, workers, carry_on),
            done,
            _alarms: AbortOnDropHandle::new(alarms),
        })))
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let Some(active) = state else {
            return Ok(());
        };
        let result = match active.coordinator.handle(message).await {
            Ok(Next::Listen) => return Ok(()),
            Ok(Next::Stop(released)) => Ok(released),
            Err(error) => Err(error),
        };
        if let Some(active) = state.take() {
            // The caller may exit once it has the result, so the runtime's parts are let go first.
            drop(active.coordinator);
            let _ = active.done.send(result);
        }
        myself.stop(None);
        Ok(())
    }

    /// ractor gives an exit notice priority over the messages that the worker sent before it. Those
    /// must count first, so the notice goes to the back of the mailbox.
    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Message>,
        event: SupervisionEvent,
        _: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let gone = match event {
            SupervisionEvent::ActorTerminated(worker, ..) => Message::WorkerGone {
                actor: worker.get_id(),
                panic: None,
            },
            SupervisionEvent::ActorFailed(worker, error) => Message::WorkerGone {
                actor: worker.get_id(),
                panic: Some(error.to_string()),
            },
            _ => return Ok(()),
        };
        let _ = myself.cast(gone);
        Ok(())
    }
}

/// Turns the deadline, a shutdown and signals into messages. It runs until it is aborted, and a
/// message that cannot be sent is for an actor that has stopped.
async fn raise_alarms(
    actor: ActorRef<Message>,
    time_left: Duration,
    draining: CancellationToken,
    signalled: Arc<Notify>,
) {
    let deadline = async {
        tokio::time::sleep(time_left).await;
        let _ = actor.cast(Message::Deadline);
    };
    let shutdown = async {
        draining.cancelled().await;
        let _ = actor.cast(Message::Drain);
    };
    let signals = async {
        loop {
            signalled.notified().await;
            let _ = actor.cast(Message::Signalled);
        }
    };
    tokio::join!(deadline, shutdown, signals);
}
