//! Getting one reply: retries, more room, then the fallbacks.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use reach_shared::model::message::{ModelReply, Usage};
use reach_shared::time::{self, Millis};
use reach_shared::topology::secret::Redactor;
use reach_shared::topology::{self, Limits, Provider, ToolCalls, Topology};
use tracing::Instrument;

use super::hosted::Hosted;
use super::text_calls::TextCalls;
use super::unanswered::Unanswered;
use super::{DynModel, ModelError, OnProgress, Prompter, Throttle};
use crate::breaker;
use crate::breaker::Breaker;
use crate::tool::Web;
use crate::{backoff, telemetry};

/// The room given to a reply when `max_tokens` is not set: the next each time one is cut off.
const ROOM: [u32; 3] = [500, 2000, 8000];

/// One `[models.NAME]`, shared by all workers that use it.
pub(crate) struct Endpoint {
    name: String,
    pub settings: topology::Model,
    model: Arc<dyn DynModel>,
    timeout: Duration,
    throttle: Arc<Throttle>,
    /// Where in `ROOM` requests start. It rises for a model that spends a whole reply on thinking.
    least_room: AtomicUsize,
    breaker: Breaker,
}

impl Endpoint {
    pub(crate) fn new(
        name: &str,
        settings: &topology::Model,
        topology: &Topology,
        supplied: Option<Arc<dyn DynModel>>,
        throttle: Arc<Throttle>,
        web: &Web,
    ) -> Result<Self, String> {
        let hosted = supplied.is_none() && settings.provider.protocol().is_some();
        let in_text =
            settings.tool_calls == ToolCalls::Text && settings.provider != Provider::Local;
        let model: Arc<dyn DynModel> = match (supplied, settings.provider) {
            (Some(model), _) => model,
            (None, provider) if let Some(protocol) = provider.protocol() => {
                Arc::new(Hosted::new(name, settings, protocol, web.clone())?)
            }
            #[cfg(feature = "local")]
            (None, Provider::Local) => {
                Arc::new(super::local::Local::new(&settings.model, &topology.folder))
            }
            #[cfg(not(feature = "local"))]
            (None, Provider::Local) => {
                return Err(format!(
                    "the model `{name}` is `local`; turn on the `local` feature of agent-reach"
                ));
            }
            (None, _) => {
                return Err(format!(
                    "the model `{name}` is `custom`; supply it from Rust with `.model(\"{name}\", …)`"
                ));
            }
        };
        Ok(Self {
            name: name.into(),
            settings: settings.clone(),
            model: if in_text {
                Arc::new(TextCalls(model))
            } else {
                model
            },
            timeout: settings.timeout.map_or(
                if hosted {
                    Duration::from_secs(120)
                } else {
                    Duration::MAX
                },
                |timeout| timeout.0,
            ),
            throttle,
            least_room: 0.into(),
            breaker: Breaker::new(&topology.file.limits),
        })
    }

    pub(crate) async fn prepare(&self, progress: &OnProgress) -> Result<(), ModelError> {
        self.model.prepare(progress).await
    }

    pub(crate) async fn complete(
        &self,
        request: Prompter<'_>,
    ) -> Result<(ModelReply, Millis), ModelError> {
        let _slot = self.throttle.admit().await;
        if !self.breaker.admits(time::now()) {
            return Err(ModelError::retryable(breaker::OPEN));
        }
        let began = Instant::now();
        let span = telemetry::chat(&self.settings);
        let request = || {
            let request = request();
            telemetry::chat_asked(&span, &request);
            request
        };
        let replied = tokio::time::timeout(self.timeout, self.model.complete(&request))
            .instrument(span.clone())
            .await;
        let replied = replied.unwrap_or_else(|_| {
            Err(ModelError::retryable(format!(
                "no reply within {:?}; raise its `timeout` if it is slow",
                self.timeout
            )))
        });
        telemetry::chat_ended(span, replied.as_ref().ok());
        self.breaker.record(
            !replied
                .as_ref()
                .is_err_and(|error| error.retryable && !error.throttled),
            time::now(),
        );
        let mut reply = replied?;
        reply.usage.cost = self
            .settings
            .price
            .map(|price| price.of(&reply.usage))
            .or(reply.usage.cost);
        Ok((reply, time::millis(began.elapsed())))
    }
}

/// A model and its fallbacks.
pub(crate) struct Route(pub Vec<Arc<Endpoint>>);

pub(crate) struct Answered {
    pub model: String,
    pub reply: ModelReply,
    pub duration_ms: Millis,
}

/// One request on its way along a route.
pub(crate) struct Asking<'a> {
    remaining: &'a [Arc<Endpoint>],
    request: Prompter<'a>,
    limits: &'a Limits,
    redactor: &'a Redactor,
    failures: u32,
    room: usize,
    wait: Duration,
    can_fold: bool,
}

impl Route {
    /// The provider of the model that is asked first.
    pub(crate) fn provider(&self) -> Provider {
        self.0[0].settings.provider
    }

    pub(crate) fn ask<'a>(
        &'a self,
        request: Prompter<'a>,
        limits: &'a Limits,
        redactor: &'a Redactor,
    ) -> Asking<'a> {
        Asking {
            remaining: &self.0,
            request,
            limits,
            redactor,
            failures: 0,
            room: 0,
            wait: Duration::ZERO,
            can_fold: false,
        }
    }
}

impl Asking<'_> {
    /// Says that a shorter prompt could be made, so that an overflow gives `PromptTooLong`.
    pub(crate) fn foldable(self, can_fold: bool) -> Self {
        Self { can_fold, ..self }
    }

    /// One attempt. The error says whether another should follow.
    pub(crate) async fn attempt(&mut self) -> Result<Answered, Unanswered> {
        if !self.wait.is_zero() {
            tokio::time::sleep(std::mem::take(&mut self.wait)).await;
        }
        let endpoint = &self.remaining[0];
        let (model, fixed_room) = (endpoint.name.clone(), endpoint.settings.max_tokens);

        self.room = self.room.max(endpoint.least_room.load(Relaxed));
        let (max_tokens, make) = (fixed_room.map_or(ROOM[self.room], Into::into), self.request);
        let request = || {
            let mut request = make();
            (request.temperature, request.max_tokens) = (endpoint.settings.temperature, max_tokens);
            request
        };
        let mut failure = match endpoint.complete(&request).await {
            Ok((reply, _)) if reply.cut && fixed_room.is_none() && self.room + 1 < ROOM.len() => {
                self.room += 1;
                if reply.text.is_empty() && reply.calls.is_empty() {
                    endpoint.least_room.fetch_max(self.room, Relaxed);
                }
                let error = format!("the reply was cut off at {max_tokens} tokens");
                return Err(Unanswered::Retried {
                    model,
                    error,
                    usage: reply.usage,
                });
            }
            Ok((mut reply, duration_ms)) => {
                reply.calls.shrink_to_fit();
                let arguments = reply.calls.iter_mut().map(|call| &mut call.arguments);
                [&mut reply.text, &mut reply.reasoning]
                    .into_iter()
                    .chain(arguments)
                    .for_each(|text| self.redactor.text(text));
                reply
                    .opaque
                    .iter_mut()
                    .for_each(|opaque| self.redactor.value(Arc::make_mut(opaque)));
                return Ok(Answered {
                    model,
                    reply,
                    duration_ms,
                });
            }
            Err(failure) => failure,
        };
        self.redactor.text(&mut failure.message);
        self.failures += 1;
        if failure.overflowed && self.can_fold {
            return Err(Unanswered::PromptTooLong {
                model,
                error: failure.message,
            });
        } else if failure.retryable && self.failures <= self.limits.retries {
            self.wait = backoff::wait(
                self.limits.backoff.0,
                self.failures,
                failure.retry_after,
                fastrand::f64(),
            );
        } else if failure.retryable && self.remaining.len() > 1 {
            (self.remaining, self.failures, self.room) = (&self.remaining[1..], 0, 0);
        } else {
            return Err(Unanswered::Failed {
                error: format!("the model `{model}` failed: {failure}"),
            });
        }
        Err(Unanswered::Retried {
            model,
            error: failure.message,
            usage: Usage::default(),
        })
    }
}
