//! OpenAI's embeddings API, which many other servers speak too.

use reach_shared::topology::secret::Secret;
use reach_shared::topology::{Embeddings, Provider};
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};

use super::{address, failure};
use crate::model::error::ModelError;
use crate::tool::{Web, describe, read_up_to};

/// The longest reply, which is ample for one vector.
const MAX_REPLY_BYTES: usize = 1 << 20;

/// A server that turns text into vectors.
pub(in crate::model) struct HostedEmbedder {
    url: String,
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
            url: address::join_route(base, "/embeddings"),
            api_key: settings.api_key.clone(),
            web,
        }
    }

    /// Asks `model` for the vector of one text.
    pub(in crate::model) async fn embed(
        &self,
        model: &str,
        text: &str,
    ) -> Result<Vec<f32>, ModelError> {
        let client = self.web.client().map_err(ModelError::fatal)?;
        let body = json!({"model": model, "input": [text], "encoding_format": "float"});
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
        let reply = read_up_to(response, MAX_REPLY_BYTES)
            .await
            .map_err(network_error)?;
        let mut reply = serde_json::from_slice(&reply)
            .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&reply)));

        if let Some(vector) = reply.pointer_mut("/data/0/embedding")
            && let Ok(vector) = serde_json::from_value(vector.take())
        {
            return Ok(vector);
        }
        let error = failure::of_response(status, &reply, None);
        Err(failure::name_table(error, "embeddings"))
    }
}
