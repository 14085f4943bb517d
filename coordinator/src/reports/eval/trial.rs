//! Plays the cases of one trial on its runtime.

use std::sync::Arc;

use reach_shared::customer::Customer;
use reach_shared::journal::state::RunState;
use reach_shared::privacy::{Masking, StandIns};
use reach_shared::time::Millis;
use reach_store::sums::{Sums, Tally};
use reach_worker::{CannedResults, ChatTurn, Mismatch, Recorder, SimulatedCustomer};

use super::case::Case;
use super::dialogue::Dialogue;
use super::miss::{Miss, Played};
use crate::error::Error;
use crate::lifecycle::activations::Activations;
use crate::lifecycle::intake;
use crate::request::Request;

/// One run of one case.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::eval::{Case, Options};
/// use agent_reach::Topology;
///
/// # agent_reach::example::build("", async |builder| {
/// let topology = Topology::load("agents.toml")?;
/// let case = Case::new(&topology, customer("Refund A-1, 20"), "size(actions) == 1")?;
/// builder.evaluate(&[case], Options::default(), |trial| assert!(trial.miss.is_none())).await?;
/// # Ok(()) });
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Trial {
    /// The case's place among those given, from 0.
    pub case: usize,
    /// What happened instead, unless it met its `expect`.
    pub miss: Option<Miss>,
}

/// A trial, with its figures.
pub(super) struct Tried {
    pub trial: Trial,
    pub effort: Effort,
}

/// What one case has used. A run that it only carried on counts with what has been added to it.
#[derive(Default)]
pub(super) struct Effort {
    pub tally: Tally,
    pub active_ms: Millis,
    /// The simulated customer's tokens, which are no part of what the desk costs.
    pub customer_tokens: u64,
}

impl Effort {
    /// Adds runs so many `times`, where -1 takes them away.
    fn count(&mut self, runs: &[RunState], times: i32) {
        for run in runs {
            self.tally.add(&Sums::of(run).runs, times.into());
            self.active_ms += run.active_ms * Millis::from(times);
        }
    }
}

/// Why a case could not be played to its end.
enum Interruption {
    Mismatch(Mismatch),
    /// The simulated customer gave no message that could be sent.
    Customer(String),
    /// The whole evaluation cannot go on.
    Error(Error),
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// The runtime of one trial, and all that its cases share.
pub(super) struct TrialRuntime<'a> {
    pub activations: Arc<Activations>,
    pub canned: Arc<CannedResults>,
    pub recorder: Option<Arc<Recorder>>,
    pub customer: Option<SimulatedCustomer<'a>>,
    pub dialogue: Dialogue,
}

impl TrialRuntime<'_> {
    /// Plays and judges the case that stands at `place`.
    pub(super) async fn play(&mut self, case: &Case, place: usize) -> Result<Tried, Error> {
        let topology = self.activations.resources().topology.clone();
        let speaker = topology
            .customer_keys
            .identify(&case.request.arrival.context);
        self.canned.put_first(&case.canned);

        let mut effort = Effort::default();
        effort.count(&self.dialogue.runs, -1);
        let ending = if case.is_simulated {
            self.converse(case, &speaker, &mut effort).await
        } else {
            self.send(case.request.clone(), &speaker).await
        };
        effort.count(&self.dialogue.runs, 1);

        let played = Played::new(&topology, case, &speaker, &self.dialogue);
        let miss = match ending {
            Ok(()) => played.judge(self.activations.resources().store.now()),
            Err(Interruption::Mismatch(mismatch)) => {
                Some(played.broken_off(mismatch.message.clone(), Some(mismatch)))
            }
            Err(Interruption::Customer(cause)) => {
                let error = format!("the simulated customer cannot go on: {cause}");
                Some(played.broken_off(error, None))
            }
            Err(Interruption::Error(error)) => return Err(error),
        };
        let trial = Trial { case: place, miss };
        Ok(Tried { trial, effort })
    }

    /// Sends the simulated customer's messages until they stop, or have used up their turns.
    async fn converse(
        &mut self,
        case: &Case,
        speaker: &Customer,
        effort: &mut Effort,
    ) -> Result<(), Interruption> {
        for turn in 0..case.max_turns {
            let Some(message) = self.next_message(case, speaker, effort).await? else {
                break;
            };
            let request = case.request_for(message, turn == 0);
            if let Err(error) = request.check(&self.activations.resources().topology) {
                return Err(Interruption::Customer(error.to_string()));
            }
            self.send(request, speaker).await?;
        }
        Ok(())
    }

    /// What the simulated customer says next, unless they end the conversation.
    async fn next_message(
        &self,
        case: &Case,
        speaker: &Customer,
        effort: &mut Effort,
    ) -> Result<Option<String>, Interruption> {
        let Some(customer) = &self.customer else {
            let cause = "the case was made for a topology that has `[models.customer]`";
            return Err(Error::Invalid(cause.into()).into());
        };
        let mut chat = Vec::new();
        for turn in self.dialogue.turns_of(speaker) {
            chat.push(ChatTurn {
                message: &turn.message,
                answer: &turn.answer,
            });
        }
        let masking = self.masking();
        let description = &case.request.arrival.input;
        let reply = customer.reply(description, &chat, masking.as_ref()).await;
        self.check_playback()?;
        let reply = reply.map_err(Interruption::Customer)?;
        effort.customer_tokens += reply.tokens;
        Ok(reply.message)
    }

    /// An answer may quote what a real tool has returned, so `[privacy]` holds for the customer's
    /// model as it does for a worker's.
    fn masking(&self) -> Option<Masking> {
        let privacy = &self.activations.resources().topology.file.privacy;
        let latest = self.dialogue.runs.last()?;
        if !privacy.masks() {
            return None;
        }
        let mut stand_ins = StandIns::new(&latest.gathered.stand_in_key, &privacy.mask);
        for run in &self.dialogue.runs {
            run.collect_values(&mut stand_ins, privacy);
        }
        Some(Masking::new(stand_ins))
    }

    /// Sends one message, and waits until all that it has set going is over.
    async fn send(&mut self, request: Request, speaker: &Customer) -> Result<(), Interruption> {
        let resources = self.activations.resources();
        let mut message = request.arrival.input.clone();
        resources.topology.file.privacy.drop_from(&mut message);

        let activation = intake::submit(&self.activations, request).await?;
        let outcome = activation.outcome().await?;
        // A reflection is part of what a run costs.
        self.activations.idle().await;
        self.dialogue
            .add(&resources.store, speaker.clone(), message, outcome)
            .await?;
        self.check_playback()
    }

    fn check_playback(&self) -> Result<(), Interruption> {
        match self.recorder.as_deref().and_then(Recorder::take_mismatch) {
            Some(mismatch) => Err(Interruption::Mismatch(mismatch)),
            None => Ok(()),
        }
    }
}
