//! Turns text into vectors, with which similar memories are found.
//!
//! The topology's `[embeddings]` table names the model. It is behind OpenAI's embeddings API, or
//! runs in this process.

use std::time::Duration;

use reach_shared::topology::secret::Redactor;
use reach_shared::topology::{EmbeddingProvider, Embeddings, Topology};

use super::error::ModelError;
use super::hosted::HostedEmbedder;
use super::interface::OnProgress;
use crate::learning::memory::Embedding;
use crate::tool::Web;

/// How long one vector may take, unless the table sets a `timeout`.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);

/// The topology's embedding model.
pub(crate) struct Embedder {
    /// The model's name. It is kept with each vector, since two models' vectors do not compare.
    model: String,
    backend: Backend,
    timeout: Duration,
    redactor: Redactor,
}

/// Where the model runs.
enum Backend {
    Hosted(HostedEmbedder),
    #[cfg(feature = "local")]
    Local(reach_local::LocalEmbedder),
}

impl Embedder {
    pub(crate) fn new(
        settings: &Embeddings,
        topology: &Topology,
        web: &Web,
    ) -> Result<Self, String> {
        let embedder = |model, backend| Self {
            model,
            backend,
            timeout: settings.timeout.map_or(DEFAULT_TIMEOUT, |period| period.0),
            redactor: topology.redactor.clone(),
        };
        match settings.provider {
            EmbeddingProvider::Openai => {
                let backend = Backend::Hosted(HostedEmbedder::new(settings, web.clone()));
                Ok(embedder(settings.model.clone(), backend))
            }
            #[cfg(feature = "local")]
            EmbeddingProvider::Local => {
                let default = reach_local::DEFAULT_EMBEDDER;
                let model = super::local::resolve_name(&settings.model, default, &topology.folder);
                let backend = Backend::Local(reach_local::LocalEmbedder::new(&model));
                Ok(embedder(model, backend))
            }
            #[cfg(not(feature = "local"))]
            EmbeddingProvider::Local => {
                Err("[embeddings] is `local`; turn on the `local` feature of agent-reach".into())
            }
        }
    }

    /// Gets the model ready, which for a local one may mean downloading it.
    #[cfg_attr(
        not(feature = "local"),
        expect(
            unused_variables,
            reason = "only a local model has anything to prepare"
        )
    )]
    pub(crate) async fn prepare(&self, progress: &OnProgress) -> Result<(), ModelError> {
        match &self.backend {
            Backend::Hosted(_) => Ok(()),
            #[cfg(feature = "local")]
            Backend::Local(model) => model
                .prepare(progress.clone())
                .await
                .map_err(ModelError::fatal),
        }
    }

    /// Embeds a text for a run. A failure is only logged, since keywords stand in for the vector.
    pub(crate) async fn embed(&self, text: &str) -> Option<Embedding> {
        match self.try_embed(text).await {
            Ok(embedding) => Some(embedding),
            Err(error) => {
                tracing::warn!(error, "[embeddings] failed, so only keywords are used");
                None
            }
        }
    }

    /// Embeds a text, or says why that failed. The error is redacted.
    pub(crate) async fn try_embed(&self, text: &str) -> Result<Embedding, String> {
        let mut message = match tokio::time::timeout(self.timeout, self.vector(text)).await {
            Ok(Ok(vector)) => {
                let model = self.model.clone();
                return Ok(Embedding { model, vector });
            }
            Ok(Err(error)) => error.message,
            Err(_elapsed) => format!("no reply within {:?}", self.timeout),
        };
        self.redactor.text(&mut message);
        Err(message)
    }

    async fn vector(&self, text: &str) -> Result<Vec<f32>, ModelError> {
        match &self.backend {
            Backend::Hosted(server) => server.embed(&self.model, text).await,
            #[cfg(feature = "local")]
            Backend::Local(model) => model.embed(text).await.map_err(ModelError::fatal),
        }
    }
}
