//! Turns text into vectors, with which similar memories and help articles are found.
//!
//! The topology's `[embeddings]` table names the model. It is behind OpenAI's embeddings API, or
//! runs in this process.

use std::time::Duration;

use futures::TryFutureExt;
use reach_shared::privacy::{self, Kind};
use reach_shared::topology::secret::Redactor;
use reach_shared::topology::{EmbeddingProvider, Embeddings, Topology};

use super::error::ModelError;
use super::hosted::HostedEmbedder;
use super::interface::OnProgress;
use crate::learning::memory::Embedding;
use crate::tool::Web;

/// How long one request may take, unless the table sets a `timeout`.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);

/// Some services that speak OpenAI's API take no more texts at once than this.
const HOSTED_TEXTS_PER_REQUEST: usize = 10;

/// The topology's embedding model.
pub(crate) struct Embedder {
    /// The model's name. It is kept with each vector, since two models' vectors do not compare.
    model: String,
    backend: Backend,
    timeout: Duration,
    redactor: Redactor,
    /// What a hosted model must not see.
    masked: Vec<Kind>,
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
            masked: topology.file.privacy.mask.clone(),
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
        Ok(Embedding {
            model: self.model.clone(),
            vector: self.in_time(self.embed_all(&[text])).await?.remove(0),
        })
    }

    /// Gives one vector for each text, all of one length. The error is redacted.
    pub(crate) async fn embed_all(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, String> {
        let mut vectors = Vec::new();
        match &self.backend {
            Backend::Hosted(server) => {
                for texts in texts.chunks(HOSTED_TEXTS_PER_REQUEST) {
                    let masked: Vec<String> = texts.iter().map(|text| self.mask(text)).collect();
                    let masked: Vec<&str> = masked.iter().map(String::as_str).collect();
                    let reply = server.embed(&self.model, &masked);
                    let reply = reply.map_err(|error| self.redacted(error.message));
                    vectors.extend(self.in_time(reply).await?);
                }
            }
            // It cannot hang, but is slow on a busy machine, where a timeout would end the indexing.
            #[cfg(feature = "local")]
            Backend::Local(model) => {
                for text in texts {
                    let vector = model.embed(text).await;
                    vectors.push(vector.map_err(|error| self.redacted(error.to_string()))?);
                }
            }
        }
        let is_sound = |vector: &Vec<f32>| !vector.is_empty() && vector.len() == vectors[0].len();
        if vectors.len() != texts.len() || !vectors.iter().all(is_sound) {
            return Err("the reply does not have one whole vector for each text".into());
        }
        Ok(vectors)
    }

    /// Tells this model from any other whose vectors would not compare with its own.
    #[cfg(feature = "knowledge")]
    pub(crate) fn identity(&self) -> String {
        match &self.backend {
            Backend::Hosted(server) if self.model.is_empty() => server.url.clone(),
            _ => self.model.clone(),
        }
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        match tokio::time::timeout(self.timeout, work).await {
            Ok(result) => result,
            Err(_elapsed) => Err(format!("no reply within {:?}", self.timeout)),
        }
    }

    /// Nothing comes back that a value would have to be put into, so it needs no stand-in.
    fn mask(&self, text: &str) -> String {
        let mut text = text.to_owned();
        privacy::remove(&mut text, &self.masked);
        text
    }

    fn redacted(&self, mut message: String) -> String {
        self.redactor.text(&mut message);
        message
    }
}
