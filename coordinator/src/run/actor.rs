//! The coordinator actor: one per active run. Every event of the run passes through it, one at a time.

use std::collections::HashMap;
use std::sync::Arc;

use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef, SupervisionEvent};
use reach_shared::id::TaskId;
use reach_shared::journal::event::{Payload, Stop};
use reach_shared::journal::state::RunState;
use reach_shared::time;
use reach_store::StoreError;
use reach_worker::{Proposal, Receipt};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::sequencer::Sequencer;
use super::workers::{Hired, Spans};
use crate::conversation::history;
use crate::lifecycle::activation::Activation;
use crate::lifecycle::engine::Engine;
use crate::{Error, Status, plan};

pub(super) struct Coordinator;

pub(super) enum Message {
    /// For a run that has only just arrived, outside any conversation, the store can hold nothing yet.
    Begin {
        is_news: bool,
    },
    /// `hire` tells a task's present worker from one that has died.
    Proposal {
        task: TaskId,
        hire: u64,
        proposal: Proposal,
        reply: oneshot::Sender<Receipt>,
    },
    WorkerGone {
        actor: ActorId,
        panic: Option<String>,
    },
    /// The store may hold a signal.
    Attend,
    Deadline,
    Drain,
}

pub(super) struct Start {
    pub engine: Arc<Engine>,
    pub activation: Arc<Activation>,
    pub sequencer: Sequencer,
    pub done: oneshot::Sender<Result<RunState, Error>>,
    pub span: tracing::Span,
    pub is_news: bool,
}

pub(super) struct Run {
    pub engine: Arc<Engine>,
    pub myself: ActorRef<Message>,
    pub sequencer: Sequencer,
    pub spans: Spans,
    pub workers: HashMap<TaskId, Hired>,
    pub hires: u64,
    /// The count of signals as last read.
    pub attention: i64,
    _alarms: AbortOnDropHandle<()>,
}

type Done = oneshot::Sender<Result<RunState, Error>>;

impl Actor for Coordinator {
    type Msg = Message;
    /// Empty once the run has been given up.
    type State = Option<(Box<Run>, Done)>;
    type Arguments = Start;

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        start: Start,
    ) -> Result<Self::State, ActorProcessingErr> {
        let Start {
            engine,
            activation,
            sequencer,
            done,
            span,
            is_news,
        } = start;
        let time_left = engine
            .topology
            .0
            .file
            .limits
            .deadline
            .0
            .saturating_sub(time::duration(sequencer.ledger().run.active_ms));
        myself
            .cast(Message::Begin { is_news })
            .map_err(|_| "the coordinator's mailbox is closed")?;
        let (actor, draining) = (myself.clone(), engine.draining.clone());
        let alarms = tokio::spawn(async move {
            let deadline = async {
                tokio::time::sleep(time_left).await;
                actor.cast(Message::Deadline)
            };
            let drain = async {
                draining.cancelled().await;
                actor.cast(Message::Drain)
            };
            let attend = async {
                loop {
                    activation.attention.notified().await;
                    let _ = actor.cast(Message::Attend);
                }
            };
            let _: (_, _, ()) = tokio::join!(deadline, drain, attend);
        });
        let _alarms = AbortOnDropHandle::new(alarms);
        Ok(Some((
            Run {
                engine,
                myself,
                sequencer,
                spans: Spans::new(span),
                workers: HashMap::new(),
                hires: 0,
                attention: 0,
                _alarms,
            }
            .into(),
            done,
        )))
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let Some((run, _)) = state else { return Ok(()) };
        let handled = run.handle(message).await;
        let Some(result) = run.sequencer.intact().and(handled).transpose() else {
            return Ok(());
        };
        if let Some((run, done)) = state.take() {
            drop(run);
            let _ = done.send(result);
        }
        myself.stop(None);
        Ok(())
    }

    /// An exit notice outranks the messages that the worker sent before it, so it goes to the back of the queue.
    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Message>,
        event: SupervisionEvent,
        _: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let (worker, panic) = match event {
            SupervisionEvent::ActorTerminated(worker, ..) => (worker, None),
            SupervisionEvent::ActorFailed(worker, error) => (worker, Some(error.to_string())),
            _ => return Ok(()),
        };
        let _ = myself.cast(Message::WorkerGone {
            actor: worker.get_id(),
            panic,
        });
        Ok(())
    }
}

impl Run {
    /// Returns the run's state once it has been given up. ractor allocates this future for each message, so its rare and
    /// large parts are boxed.
    async fn handle(&mut self, message: Message) -> Result<Option<RunState>, Error> {
        self.sequencer.intact()?;
        let (mut wake_workers, mut taken) = (true, None);
        match message {
            Message::Begin { is_news } => {
                let inherited =
                    history::inherited(&self.engine.topology.0.file, &self.sequencer.ledger());
                self.sequencer
                    .record(None, Payload::RunStarted { inherited });
                if !is_news {
                    Box::pin(self.attend()).await?;
                }
            }
            Message::Proposal {
                task,
                hire,
                proposal,
                reply,
            } => {
                wake_workers = matches!(proposal, Proposal::Record(Payload::RunStopping(_)));
                taken = self
                    .consider(task, hire, proposal)
                    .await?
                    .map(|receipt| (reply, receipt));
            }
            Message::WorkerGone { actor, panic } => {
                wake_workers = panic.is_some();
                self.dismiss(actor, panic);
            }
            Message::Attend => Box::pin(self.attend()).await?,
            Message::Deadline => self.stop(Status::Incomplete, "deadline"),
            Message::Drain => self.sequencer.drain(),
        }
        loop {
            wake_workers |= self.take_own_steps().await?;
            // Only now, so that the worker finds its next effect waiting. If it has moved on meanwhile, it must look again.
            if let Some((reply, receipt)) = taken.take() {
                wake_workers |= reply.send(receipt).is_err();
            }
            self.dispatch(wake_workers).await?;
            self.sequencer.flush_at_a_pause();
            if !self.workers.is_empty() {
                return Ok(None);
            }
            self.sequencer.flush();
            let before = self.sequencer.ledger().run.seq;
            let following = Box::pin(self.follow_joins()).await?;
            let (seq, draining) = {
                let ledger = self.sequencer.ledger();
                (ledger.run.seq, ledger.draining)
            };
            if draining {
                return self.sequencer.interrupt().await.map(Some);
            } else if seq != before {
                continue;
            } else if following {
                return Ok(None);
            }
            let ending = plan::gather(
                &self.engine.topology.0.file,
                &self.sequencer.ledger(),
                time::now(),
            );
            let unlearned = self
                .engine
                .unlearned(&self.sequencer.ledger())
                .next()
                .is_some();
            if let Some(settled) =
                Box::pin(self.sequencer.settle(ending, self.attention, unlearned)).await?
            {
                if unlearned {
                    self.engine.learn_later(settled.id.clone());
                }
                return Ok(Some(settled));
            }
            let seen = self.attention;
            Box::pin(self.attend()).await?;
            if self.attention == seen {
                return Err(StoreError::Fenced.into());
            }
        }
    }

    /// The first limit stands. A cancel overrides it.
    pub(super) fn stop(&mut self, status: Status, reason: &str) {
        let stopped = self
            .sequencer
            .ledger()
            .run
            .stop
            .as_ref()
            .map(|stop| stop.status);
        if stopped.is_none_or(|stopped| stopped != status && status == Status::Cancelled) {
            self.sequencer.record(
                None,
                Payload::RunStopping(Stop {
                    status,
                    reason: reason.into(),
                }),
            );
        }
    }
}
