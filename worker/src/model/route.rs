//! Gets one reply from a worker's model or, if that stays down, from its fallbacks.
//!
//! [`Route::ask`] starts a request, and the caller then calls [`Asking::attempt`] until it gives a
//! reply or anything but [`Unanswered::Retried`]. The loop is the caller's so that it can journal
//! each failed attempt, and check the run's budget before the next.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use reach_shared::model::message::{ModelReply, Usage};
use reach_shared::topology::secret::Redactor;
use reach_shared::topology::{Limits, Provider};

use super::endpoint::{Answered, Endpoint};
use super::error::ModelError;
use super::interface::BuildRequest;
use super::unanswered::Unanswered;
use crate::backoff;

/// The tokens that a reply may take when `max_tokens` is not set. Each time that a reply is cut
/// off, the request is repeated with the next of these.
const REPLY_ROOMS: [u32; 3] = [500, 2000, 8000];

/// A model, followed by its fallbacks in the order in which they are tried. It is never empty.
pub(crate) struct Route(pub Vec<Arc<Endpoint>>);

impl Route {
    /// The provider of the model that is asked first.
    pub(crate) fn provider(&self) -> Provider {
        self.0[0].settings.provider
    }

    /// Starts a request. Nothing is sent until its first attempt.
    pub(crate) fn ask<'a>(
        &'a self,
        prompter: BuildRequest<'a>,
        limits: &'a Limits,
        redactor: &'a Redactor,
    ) -> Asking<'a> {
        Asking {
            endpoint: &self.0[0],
            fallbacks: &self.0[1..],
            prompter,
            limits,
            redactor,
            can_fold: false,
            failures: 0,
            room: 0,
            wait: Duration::ZERO,
        }
    }
}

/// One request on its way along a route.
pub(crate) struct Asking<'a> {
    /// The model that the next attempt goes to.
    endpoint: &'a Endpoint,
    /// The models that have not been tried yet.
    fallbacks: &'a [Arc<Endpoint>],
    prompter: BuildRequest<'a>,
    limits: &'a Limits,
    redactor: &'a Redactor,
    /// Whether the caller could make a shorter prompt.
    can_fold: bool,
    /// How often `endpoint` has failed this request.
    failures: u32,
    /// The index in [`REPLY_ROOMS`] for the next attempt.
    room: usize,
    /// The backoff before the next attempt.
    wait: Duration,
}

impl Asking<'_> {
    /// Says whether the caller could make a shorter prompt. If so, an overflow is
    /// [`Unanswered::PromptTooLong`] rather than [`Unanswered::Failed`].
    pub(crate) fn foldable(self, can_fold: bool) -> Self {
        Self { can_fold, ..self }
    }

    /// Waits out any backoff, and makes one attempt. Replies and errors come back redacted.
    pub(crate) async fn attempt(&mut self) -> Result<Answered, Unanswered> {
        if !self.wait.is_zero() {
            tokio::time::sleep(std::mem::take(&mut self.wait)).await;
        }

        let endpoint = self.endpoint;
        self.room = self.room.max(endpoint.least_room.load(Relaxed));
        let max_tokens = self.max_tokens();
        let prompter = self.prompter;
        let with_settings = || {
            let mut request = prompter();
            request.temperature = endpoint.settings.temperature;
            request.max_tokens = max_tokens;
            request
        };

        match endpoint.complete(&with_settings).await {
            Ok(answered) if answered.reply.cut && self.has_more_room() => {
                Err(self.after_cut(answered))
            }
            Ok(mut answered) => {
                // The reply stays in the run's state for as long as the run is active.
                answered.reply.calls.shrink_to_fit();
                redact(&mut answered.reply, self.redactor);
                Ok(answered)
            }
            Err(error) => Err(self.after_failure(error)),
        }
    }

    fn max_tokens(&self) -> u32 {
        match self.endpoint.settings.max_tokens {
            Some(configured) => configured.get(),
            None => REPLY_ROOMS[self.room],
        }
    }

    /// Whether a longer reply could be allowed. A configured `max_tokens` is never exceeded.
    fn has_more_room(&self) -> bool {
        self.endpoint.settings.max_tokens.is_none() && self.room + 1 < REPLY_ROOMS.len()
    }

    /// Gives the next attempt more room than the reply that was cut off had.
    fn after_cut(&mut self, cut: Answered) -> Unanswered {
        let error = format!("the reply was cut off at {} tokens", self.max_tokens());
        self.room += 1;
        let only_thought = cut.reply.text.is_empty() && cut.reply.calls.is_empty();
        if only_thought {
            self.endpoint.least_room.fetch_max(self.room, Relaxed);
        }
        Unanswered::Retried {
            model: cut.model,
            error,
            usage: cut.reply.usage,
        }
    }

    /// Decides between folding the prompt, trying again, falling back and giving up.
    fn after_failure(&mut self, mut error: ModelError) -> Unanswered {
        let model = self.endpoint.name.clone();
        self.redactor.text(&mut error.message);
        self.failures += 1;

        if error.overflowed && self.can_fold {
            return Unanswered::PromptTooLong {
                model,
                error: error.message,
            };
        }

        if error.retryable && self.failures <= self.limits.retries {
            let base = self.limits.backoff.0;
            self.wait = backoff::wait(base, self.failures, error.retry_after, fastrand::f64());
        } else if error.retryable
            && let [next, later @ ..] = self.fallbacks
        {
            self.endpoint = next;
            self.fallbacks = later;
            self.failures = 0;
            self.room = 0;
        } else {
            return Unanswered::Failed {
                error: format!("the model `{model}` failed: {error}"),
            };
        }
        Unanswered::Retried {
            model,
            error: error.message,
            usage: Usage::default(),
        }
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
