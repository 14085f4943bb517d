//! One `[models.NAME]` table, ready to be asked.
//!
//! This is where a table's `provider` is turned into a model, and where the limits that hold for
//! a single attempt are applied. Trying again is the route's job.

use std::sync::Arc;
use std::time::{Duration, Instant};

use reach_shared::model::message::ModelReply;
use reach_shared::time::{self, Millis};
use reach_shared::topology::{self, Provider, ToolCalls, Topology};
use tracing::Instrument;

use super::error::ModelError;
use super::hosted::Hosted;
use super::interface::{BuildRequest, DynModel, OnProgress};
use super::room::LeastRoom;
use super::text_calls::TextCalls;
use super::throttle::Throttle;
use crate::breaker::{self, Breaker};
use crate::telemetry;
use crate::tool::Web;

/// How long a model behind a URL may take, unless its table sets a `timeout`.
const HOSTED_TIMEOUT: Duration = Duration::from_secs(120);

/// One declared model, shared by all workers that use it.
pub(crate) struct Endpoint {
    pub(super) name: String,
    pub(super) settings: topology::Model,
    pub(super) least_room: LeastRoom,
    model: Arc<dyn DynModel>,
    timeout: Duration,
    throttle: Arc<Throttle>,
    breaker: Breaker,
}

/// A reply, with who gave it and how long it took.
pub(crate) struct Answered {
    /// The name of the model's table.
    pub model: String,
    pub reply: ModelReply,
    /// The time of this one attempt, without its wait for the throttle.
    pub duration_ms: Millis,
}

impl Endpoint {
    /// Builds the model that `settings` declare, unless the program has `supplied` its own.
    pub(crate) fn new(
        name: &str,
        settings: &topology::Model,
        topology: &Topology,
        supplied: Option<Arc<dyn DynModel>>,
        throttle: Arc<Throttle>,
        web: &Web,
    ) -> Result<Self, String> {
        let is_hosted = supplied.is_none() && settings.provider.protocol().is_some();
        let timeout = match settings.timeout {
            Some(timeout) => timeout.0,
            None if is_hosted => HOSTED_TIMEOUT,
            // Only the run's deadline limits a model in this process.
            None => Duration::MAX,
        };

        let mut model = match supplied {
            Some(model) => model,
            None => declared_model(name, settings, topology, web)?,
        };
        // The local model writes its calls as text anyway, and reads them itself.
        if settings.tool_calls == ToolCalls::Text && settings.provider != Provider::Local {
            model = Arc::new(TextCalls::new(model));
        }

        Ok(Self {
            name: name.into(),
            settings: settings.clone(),
            least_room: LeastRoom::of(settings),
            model,
            timeout,
            throttle,
            breaker: Breaker::new(&topology.file.limits),
        })
    }

    /// Gets the model ready, which for a local one may mean downloading it.
    pub(crate) async fn prepare(&self, progress: &OnProgress) -> Result<(), ModelError> {
        self.model.prepare(progress).await
    }

    /// Makes one attempt, once the throttle admits it and unless the breaker is open.
    pub(crate) async fn complete(
        &self,
        prompter: BuildRequest<'_>,
    ) -> Result<Answered, ModelError> {
        let _slot = self.throttle.admit().await;
        if !self.breaker.admits(time::now()) {
            return Err(ModelError::retryable(breaker::OPEN));
        }

        let began = Instant::now();
        let span = telemetry::chat(&self.settings);
        let traced_prompter = || {
            let request = prompter();
            telemetry::chat_asked(&span, &request);
            request
        };
        let result = tokio::time::timeout(self.timeout, self.model.complete(&traced_prompter))
            .instrument(span.clone())
            .await
            .unwrap_or_else(|_elapsed| Err(self.timed_out()));
        telemetry::chat_ended(span, result.as_ref().ok());

        let is_down = result.as_ref().is_err_and(ModelError::is_outage);
        self.breaker.record(!is_down, time::now());

        let mut reply = result?;
        if let Some(price) = self.settings.price {
            reply.usage.cost = Some(price.of(&reply.usage));
        }
        Ok(Answered {
            model: self.name.clone(),
            reply,
            duration_ms: time::millis(began.elapsed()),
        })
    }

    fn timed_out(&self) -> ModelError {
        ModelError::retryable(format!(
            "no reply within {:?}; raise its `timeout` if it is slow",
            self.timeout
        ))
    }
}

/// Builds the model that a table's `provider` stands for.
#[cfg_attr(
    not(feature = "local"),
    expect(unused_variables, reason = "only a local model has a folder")
)]
fn declared_model(
    name: &str,
    settings: &topology::Model,
    topology: &Topology,
    web: &Web,
) -> Result<Arc<dyn DynModel>, String> {
    if let Some(protocol) = settings.provider.protocol() {
        let hosted = Hosted::new(name, settings, protocol, web.clone())?;
        return Ok(Arc::new(hosted));
    }
    match settings.provider {
        #[cfg(feature = "local")]
        Provider::Local => {
            let local = super::local::Local::new(&settings.model, &topology.folder);
            Ok(Arc::new(local))
        }
        #[cfg(not(feature = "local"))]
        Provider::Local => Err(format!(
            "the model `{name}` is `local`; turn on the `local` feature of agent-reach"
        )),
        _ => Err(format!(
            "the model `{name}` is `custom`; supply it from Rust with `.model(\"{name}\", …)`"
        )),
    }
}
