//! The in-process models. Internal to `agent-reach`: nothing here is a stable API.

mod cache;
mod caller;
mod chat;
mod encoder;
mod error;
mod llama;
mod model_thread;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use reach_shared::model::message::{ModelReply, ModelRequest, Progress};

use crate::cache::chat_model::Settings;
use crate::chat::engine::Engine;
use crate::encoder::Encoder;
pub use crate::error::Error;
use crate::model_thread::Host;

/// The model used when none is named.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
/// The embedding model used when none is named.
pub const DEFAULT_EMBEDDER: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

/// A chat model that runs on this machine's CPU, on a thread of its own, one request at a time.
#[derive(Debug)]
pub struct LocalModel(Host<Engine>);

impl LocalModel {
    /// Names a model: a Hugging Face id, or the absolute path of a folder with `config.json`,
    /// `tokenizer.json` and `*.safetensors`. Does no I/O.
    pub fn new(model: &str) -> Self {
        Self::with(Settings::from_env(model))
    }

    fn with(settings: Settings) -> Self {
        Self(Host::new(settings, crate::cache::chat_model::open))
    }

    /// Downloads, quantises and loads the model, skipping whatever is already done. May be retried after a failure.
    pub async fn prepare(
        &self,
        progress: Arc<dyn Fn(Progress) + Send + Sync>,
    ) -> Result<(), Error> {
        self.0.prepare(progress).await
    }

    /// Replies to `request`, preparing first if needed. Dropping the future stops the work.
    ///
    /// A `temperature` of 0.1 or less always picks the likeliest token.
    pub async fn complete(
        &self,
        request: &ModelRequest,
        temperature: f64,
        max_tokens: u32,
    ) -> Result<ModelReply, Error> {
        let request = request.clone();
        self.0
            .run(Arc::new(|_| ()), move |engine, caller| {
                engine.complete(&request, temperature, max_tokens as usize, caller)
            })
            .await
    }
}

/// A BERT sentence model, named and run as a [`LocalModel`] is.
#[derive(Debug)]
pub struct LocalEmbedder(Host<Encoder>);

impl LocalEmbedder {
    /// Does no I/O.
    pub fn new(model: &str) -> Self {
        Self(Host::new(
            Settings::from_env(model),
            crate::cache::chat_model::open_encoder,
        ))
    }

    /// Downloads and loads the model, skipping whatever is already done.
    pub async fn prepare(
        &self,
        progress: Arc<dyn Fn(Progress) + Send + Sync>,
    ) -> Result<(), Error> {
        self.0.prepare(progress).await
    }

    /// The vector of a text's start.
    pub async fn embed(&self, text: &str) -> Result<Vec<f32>, Error> {
        let text = text.to_owned();
        self.0
            .run(Arc::new(|_| ()), move |encoder, _| encoder.embed(&text))
            .await
    }
}
