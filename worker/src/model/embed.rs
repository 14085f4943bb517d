//! Turns text into vectors, for finding similar memories.

use std::time::Duration;

use crate::learning::memory::Embedding;
use reach_shared::topology::secret::{Redactor, Secret};
use reach_shared::topology::{EmbeddingProvider, Embeddings, Provider, Topology};
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};

use super::hosted::{failure, route_url};
use super::{ModelError, OnProgress};
use crate::tool::{Web, describe, read_up_to};

pub(crate) struct Embedder {
    model: String,
    backend: Backend,
    timeout: Duration,
    redactor: Redactor,
}

enum Backend {
    Hosted {
        url: String,
        key: Secret,
        web: Web,
    },
    #[cfg(feature = "local")]
    Local(reach_local::LocalEmbedder),
}

impl Embedder {
    pub(crate) fn new(
        settings: &Embeddings,
        topology: &Topology,
        web: &Web,
    ) -> Result<Self, String> {
        let (model, backend) = match settings.provider {
            EmbeddingProvider::Openai => {
                let base = Some(settings.base_url.expose()).filter(|url| !url.is_empty());
                let url = route_url(base.unwrap_or(Provider::Openai.base_url()), "/embeddings");
                (
                    settings.model.clone(),
                    Backend::Hosted {
                        url,
                        key: settings.api_key.clone(),
                        web: web.clone(),
                    },
                )
            }
            #[cfg(feature = "local")]
            EmbeddingProvider::Local => {
                let model = super::local::locate(
                    &settings.model,
                    reach_local::DEFAULT_EMBEDDER,
                    &topology.folder,
                );
                (
                    model.clone(),
                    Backend::Local(reach_local::LocalEmbedder::new(&model)),
                )
            }
            #[cfg(not(feature = "local"))]
            EmbeddingProvider::Local => {
                return Err(
                    "[embeddings] is `local`; turn on the `local` feature of agent-reach".into(),
                );
            }
        };
        let timeout = settings
            .timeout
            .map_or(Duration::from_secs(15), |timeout| timeout.0);
        Ok(Self {
            model,
            backend,
            timeout,
            redactor: topology.redactor.clone(),
        })
    }

    #[cfg_attr(
        not(feature = "local"),
        expect(
            unused_variables,
            reason = "only a local model has anything to prepare"
        )
    )]
    pub(crate) async fn prepare(&self, progress: &OnProgress) -> Result<(), ModelError> {
        match &self.backend {
            Backend::Hosted { .. } => Ok(()),
            #[cfg(feature = "local")]
            Backend::Local(model) => model
                .prepare(progress.clone())
                .await
                .map_err(ModelError::fatal),
        }
    }

    /// A failure stops no run: keywords stand in for the vector.
    pub(crate) async fn embed(&self, text: &str) -> Option<Embedding> {
        let warn = |error: &String| {
            tracing::warn!(error, "[embeddings] failed, so only keywords are used")
        };
        self.try_embed(text).await.inspect_err(warn).ok()
    }

    pub(crate) async fn try_embed(&self, text: &str) -> Result<Embedding, String> {
        let vector = tokio::time::timeout(self.timeout, self.vector(text)).await;
        match vector.unwrap_or_else(|_| {
            Err(ModelError::fatal(format!(
                "no reply within {:?}",
                self.timeout
            )))
        }) {
            Ok(vector) => Ok(Embedding {
                model: self.model.clone(),
                vector,
            }),
            Err(ModelError { mut message, .. }) => {
                self.redactor.text(&mut message);
                Err(message)
            }
        }
    }

    async fn vector(&self, text: &str) -> Result<Vec<f32>, ModelError> {
        match &self.backend {
            #[cfg(feature = "local")]
            Backend::Local(model) => model.embed(text).await.map_err(ModelError::fatal),
            Backend::Hosted { url, key, web } => {
                let body =
                    json!({"model": self.model, "input": [text], "encoding_format": "float"});
                let mut post = web
                    .client()
                    .map_err(ModelError::fatal)?
                    .post(url)
                    .header(CONTENT_TYPE, "application/json");
                if !key.expose().trim().is_empty() {
                    post = post.bearer_auth(key.expose().trim());
                }
                let unreachable = |error| ModelError::fatal(describe(error));
                let response = post
                    .body(body.to_string())
                    .send()
                    .await
                    .map_err(unreachable)?;
                let status = response.status();
                let body = read_up_to(response, 1 << 20).await.map_err(unreachable)?;
                let mut body = serde_json::from_slice(&body)
                    .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&body)));
                let vector = body
                    .pointer_mut("/data/0/embedding")
                    .and_then(|vector| serde_json::from_value(vector.take()).ok());
                vector.ok_or_else(|| {
                    failure::placed(
                        failure::sort(Some(status.as_u16()), &body, None),
                        "embeddings",
                    )
                })
            }
        }
    }
}
