//! OpenAI's embeddings API, which many other servers speak too.

use reach_shared::topology::secret::Secret;
use reach_shared::topology::{Embeddings, Provider};
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::{Value, json};

use super::quirks::Quirks;
use super::{address, failure};
use crate::model::error::ModelError;
use crate::tool::{Web, describe, read_up_to};

/// The most that a reply may have for each vector, which is ample.
const MAX_VECTOR_BYTES: usize = 1 << 20;

/// One vector of a reply.
#[derive(Deserialize)]
struct Item {
    /// The place of its text in the request.
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

/// A server that turns text into vectors.
pub(in crate::model) struct HostedEmbedder {
    pub url: String,
    api_key: Secret,
    web: Web,
}

impl HostedEmbedder {
    pub(in crate::model) fn new(settings: &Embeddings, web: Web) -> Self {
        let base = match settings.base_url.expose() {
            "" => Provider::Openai.base_url(),
            configured => configured,
        };
        Self {
            url: address::embeddings_url(base),
            api_key: settings.api_key.clone(),
            web,
        }
    }

    /// Asks `model` for the vectors of some texts.
    pub(in crate::model) async fn embed(
        &self,
        model: &str,
        texts: &[&str],
    ) -> Result<Vec<Vec<f32>>, ModelError> {
        let client = self.web.client().map_err(ModelError::fatal)?;
        let body = json!({"model": model, "input": texts, "encoding_format": "float"});
        let mut request = client
            .post(&self.url)
            .header(CONTENT_TYPE, "application/json")
            .body(body.to_string());
        let key = self.api_key.expose().trim();
        if !key.is_empty() {
            request = request.bearer_auth(key);
        }

        let network_error = |error| ModelError::fatal(describe(error));
        let response = request.send().await.map_err(network_error)?;
        let status = response.status();
        let reply = read_up_to(response, MAX_VECTOR_BYTES * texts.len())
            .await
            .map_err(network_error)?;
        let reply = serde_json::from_slice(&reply)
            .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&reply)));

        if let Ok(mut items) = Vec::<Item>::deserialize(&reply["data"]) {
            items.sort_by_key(|item| item.index);
            return Ok(items.into_iter().map(|item| item.embedding).collect());
        }
        let error = failure::of_response(status, &reply, None, Quirks::default());
        Err(failure::name_table(error, "embeddings"))
    }
}
