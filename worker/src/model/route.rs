//! Gets one reply from a worker's model or, if that stays down, from its fallbacks.
//!
//! [`Route::ask`] starts a request, and the caller then calls [`Asking::attempt`] until it gives a
//! reply or anything but [`Unanswered::Retried`]. The loop is the caller's so that it can journal
//! each failed attempt, and check the run's budget before the next.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use reach_shared::model::message::{ModelReply, ModelRequest, Usage};
use reach_shared::photo::Photo;
use reach_shared::privacy::Masking;
use reach_shared::topology::secret::Redactor;
use reach_shared::topology::{Limits, Provider};
use tokio::time::Instant;

use super::endpoint::{Answered, Endpoint};
use super::error::{ErrorKind, ModelError};
use super::interface::{BuildRequest, ModelHooks, OnProgress};
use super::masked;
use super::recorded::Recorded;
use super::room::Room;
use super::unanswered::Unanswered;
use crate::backoff::Setback;
use crate::recording::Recorder;

/// A customer is not kept waiting for one model for longer than this while another is untried.
const LONGEST_WAIT_BEFORE_FALLBACK: Duration = Duration::from_secs(10);

/// The models that one asker's requests go to.
pub(crate) struct Route {
    /// A model, followed by its fallbacks in the order in which they are tried. It is never empty.
    endpoints: Vec<Arc<Endpoint>>,
    /// Only an evaluation that is recorded or played back has this.
    recorded: Option<Recorded>,
}

impl Route {
    pub(crate) fn new(endpoints: Vec<Arc<Endpoint>>) -> Self {
        Self {
            endpoints,
            recorded: None,
        }
    }

    /// Has a trial's recorder, if there is one, record or answer the requests of this `asker`.
    pub(crate) fn recorded_by(mut self, recorder: Option<&Arc<Recorder>>, asker: &str) -> Self {
        self.recorded = recorder.map(|recorder| Recorded {
            asker: asker.into(),
            recorder: recorder.clone(),
        });
        self
    }

    /// Gets each model ready, which for a local one may mean downloading it.
    pub(crate) async fn prepare(&self, progress: &OnProgress) -> Result<(), ModelError> {
        for endpoint in &self.endpoints {
            endpoint.prepare(progress).await?;
        }
        Ok(())
    }

    /// The provider of the model that is asked first.
    pub(crate) fn provider(&self) -> Provider {
        self.endpoints[0].settings.provider
    }

    /// Starts a request. Nothing is sent until its first attempt.
    pub(crate) fn ask<'a>(
        &'a self,
        prompter: BuildRequest<'a>,
        limits: &'a Limits,
        redactor: &'a Redactor,
        masking: Option<&'a Masking>,
    ) -> Asking<'a> {
        let fallbacks = self.endpoints[1..].iter();
        Asking {
            current: Candidate::new(&self.endpoints[0]),
            recorded: self.recorded.as_ref(),
            others: fallbacks.map(|endpoint| Candidate::new(endpoint)).collect(),
            prompter,
            limits,
            redactor,
            masking,
            hooks: None,
            last_error: None,
            can_fold: false,
            photos: &[],
            began: Instant::now(),
            time_allowed: limits.deadline.0,
        }
    }
}

/// One model of a route, and how it has done with one request.
struct Candidate<'a> {
    endpoint: &'a Endpoint,
    room: Room,
    failures: u32,
    /// When it may be asked again, once it has failed.
    ready_at: Option<Instant>,
    /// Whether it has let the others go first once, so that it is now worth waiting for.
    has_given_way: bool,
}

impl<'a> Candidate<'a> {
    fn new(endpoint: &'a Endpoint) -> Self {
        Self {
            endpoint,
            room: Room::new(&endpoint.settings),
            failures: 0,
            ready_at: None,
            has_given_way: false,
        }
    }
}

/// One request on its way along a route.
pub(crate) struct Asking<'a> {
    /// The model that the next attempt goes to.
    current: Candidate<'a>,
    /// The models that have not been tried yet, and then those that have given way.
    others: VecDeque<Candidate<'a>>,
    recorded: Option<&'a Recorded>,
    prompter: BuildRequest<'a>,
    limits: &'a Limits,
    redactor: &'a Redactor,
    masking: Option<&'a Masking>,
    hooks: Option<&'a dyn ModelHooks>,
    /// An error that ends the request, and that waits until the attempt's tokens are on record.
    last_error: Option<String>,
    /// Whether the caller could make a shorter prompt.
    can_fold: bool,
    /// What a model with `vision` is shown beside the prompt.
    photos: &'a [Photo],
    began: Instant,
    /// How long after it began a reply is still of use.
    time_allowed: Duration,
}

impl<'a> Asking<'a> {
    /// Has these photos go with the prompt to each model that can see.
    pub(crate) fn showing(self, photos: &'a [Photo]) -> Self {
        Self { photos, ..self }
    }

    /// Has these run around each attempt.
    pub(crate) fn hooked(self, hooks: Option<&'a dyn ModelHooks>) -> Self {
        Self { hooks, ..self }
    }

    /// Says whether the caller could make a shorter prompt. If so, an overflow is
    /// [`Unanswered::PromptTooLong`] rather than [`Unanswered::Failed`].
    pub(crate) fn foldable(self, can_fold: bool) -> Self {
        Self { can_fold, ..self }
    }

    /// Says how much of the run's `deadline` has gone already.
    pub(crate) fn after_time_spent(mut self, spent: Duration) -> Self {
        self.time_allowed = self.time_allowed.saturating_sub(spent);
        self
    }

    /// Says whether the reply is likely to need more than the first room, as a round of the Ralph
    /// loop is. A reply that is cut off is paid for twice.
    pub(crate) fn long(mut self, is_long: bool) -> Self {
        if is_long {
            self.current.room.grow();
            for other in &mut self.others {
                other.room.grow();
            }
        }
        self
    }

    /// Waits out any backoff, and makes one attempt. Replies and errors come back redacted.
    pub(crate) async fn attempt(&mut self) -> Result<Answered, Unanswered> {
        let Some(recorded) = self.recorded else {
            return self.ask_current().await;
        };
        // It is boxed so that a run outside an evaluation does not pay for its size.
        Box::pin(recorded.attempt(self.prompter, self.redactor, self.ask_current())).await
    }

    async fn ask_current(&mut self) -> Result<Answered, Unanswered> {
        if let Some(error) = self.last_error.take() {
            return Err(Unanswered::Failed { error });
        }
        if let Some(ready_at) = self.current.ready_at.take() {
            tokio::time::sleep_until(ready_at).await;
        }

        let endpoint = self.current.endpoint;
        self.current.room.raise_to(&endpoint.least_room);
        let max_tokens = self.current.room.tokens();
        let prompter = self.prompter;
        let masking = masked::applied(self.masking, endpoint);
        let photos = self.photos;
        let unmasked = || {
            let mut request = prompter();
            request.temperature = endpoint.settings.temperature;
            request.max_tokens = max_tokens;
            if endpoint.settings.vision {
                request.photos = photos.to_vec();
            }
            request
        };
        let mut hooked = None;
        if let Some(hooks) = self.hooks {
            let request = hooked.insert(Box::new(unmasked()));
            if let Err(error) = hooks.before(request).await {
                return Err(self.after_failure(error.of_a_hook()));
            }
        }
        // Masking comes last, so that it also covers what a hook has added.
        let with_settings = || {
            let mut request = match &hooked {
                Some(request) => ModelRequest::clone(request),
                None => unmasked(),
            };
            if let Some(masking) = masking {
                masking.hide(&mut request);
            }
            request
        };

        let mut answered = match endpoint.complete(&with_settings).await {
            Ok(answered) => answered,
            Err(error) => return Err(self.after_failure(error)),
        };
        endpoint.least_room.learn_from(&answered.reply);
        if answered.reply.cut && self.current.room.grow() {
            return Err(Unanswered::Retried {
                model: answered.model,
                error: format!("the reply was cut off at {max_tokens} tokens"),
                usage: answered.reply.usage,
            });
        }
        // The reply stays in the run's state for as long as the run is active.
        answered.reply.calls.shrink_to_fit();
        if let Some(masking) = masking {
            masking.restore(&mut answered.reply);
        }
        redact(&mut answered.reply, self.redactor);
        if let Some(request) = &hooked {
            Box::pin(self.show_to_hooks(request, &mut answered)).await?;
        }
        Ok(answered)
    }

    /// Lets the hooks change or drop a reply. The provider bills its tokens either way.
    async fn show_to_hooks(
        &mut self,
        request: &ModelRequest,
        answered: &mut Answered,
    ) -> Result<(), Unanswered> {
        let Some(hooks) = self.hooks else {
            return Ok(());
        };
        let usage = answered.reply.usage;
        let Err(error) = hooks.after(request, &mut answered.reply).await else {
            answered.reply.usage = usage;
            redact(&mut answered.reply, self.redactor);
            return Ok(());
        };
        let error = match self.after_failure(error.of_a_hook()) {
            Unanswered::Retried { error, .. } => error,
            Unanswered::Failed { error } | Unanswered::PromptTooLong { error, .. } => {
                self.last_error.insert(error).clone()
            }
        };
        Err(Unanswered::Retried {
            model: answered.model.clone(),
            error,
            usage,
        })
    }

    /// Decides between asking for less, folding the prompt, trying again, falling back and giving
    /// up.
    fn after_failure(&mut self, mut error: ModelError) -> Unanswered {
        let model = self.current.endpoint.name.clone();
        self.redactor.text(&mut error.message);
        if let Some(wait) = error.retry_after {
            error.message += &format!("; it asks for a wait of {wait:.0?}");
        }

        let goes_on = if error.may_pass() {
            self.wait_or_fall_back(&error)
        } else if self.current.room.shrink_for(&error.message) {
            true
        } else if error.kind == ErrorKind::Overflow && self.can_fold {
            let error = error.message;
            return Unanswered::PromptTooLong { model, error };
        } else if error.kind == ErrorKind::Exhausted {
            self.fall_back()
        } else if self.current.endpoint.settings.vision && !self.photos.is_empty() {
            // A provider refuses a photo that is damaged, or too large for it. The customer still
            // needs an answer, in this turn and in those that inherit the photo.
            self.photos = &[];
            true
        } else {
            // A wrong key or request must be noticed, so no further fallback may hide it.
            self.others.retain(|other| other.has_given_way);
            self.fall_back()
        };
        if !goes_on {
            let error = format!("the model `{model}` failed: {error}");
            return Unanswered::Failed { error };
        }
        Unanswered::Retried {
            model,
            error: error.message,
            usage: Usage::default(),
        }
    }

    /// Chooses the next attempt after a failure that may pass, and says whether there is one.
    fn wait_or_fall_back(&mut self, error: &ModelError) -> bool {
        self.current.failures += 1;
        let setback = Setback {
            failures: self.current.failures,
            is_throttled: error.kind == ErrorKind::Throttled,
            retry_after: error.retry_after,
        };
        let time_left = self.time_allowed.saturating_sub(self.began.elapsed());
        let Some(wait) = setback.next_wait(self.limits, time_left, fastrand::f64()) else {
            return self.fall_back();
        };
        self.current.ready_at = Some(Instant::now() + wait);

        let is_slow = wait > LONGEST_WAIT_BEFORE_FALLBACK || setback.failures > self.limits.retries;
        if is_slow
            && !self.current.has_given_way
            && let Some(next) = self.others.pop_front()
        {
            self.current.has_given_way = true;
            self.others.push_back(mem::replace(&mut self.current, next));
        }
        true
    }

    /// Gives the current model up, and says whether there is another.
    fn fall_back(&mut self) -> bool {
        let Some(next) = self.others.pop_front() else {
            return false;
        };
        self.current = next;
        true
    }
}

/// Removes the topology's secrets from a reply, since it is about to be journaled.
fn redact(reply: &mut ModelReply, redactor: &Redactor) {
    redactor.text(&mut reply.text);
    redactor.text(&mut reply.reasoning);
    for call in &mut reply.calls {
        // The gate refuses a call that this has changed, so no tool gets the changed one.
        redactor.json(&mut call.arguments);
    }
    if let Some(opaque) = &mut reply.opaque {
        redactor.value(Arc::make_mut(opaque));
    }
}
