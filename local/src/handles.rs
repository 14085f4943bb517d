//! The two types through which the rest of the runtime uses a local model.

use std::sync::{Arc, OnceLock};

use reach_shared::model::message::{ModelReply, ModelRequest};

use crate::cache;
use crate::caller::Caller;
use crate::chat::batch::Batch;
use crate::chat::sampling::Sampling;
use crate::encoder::Encoder;
use crate::error::Error;
use crate::model_thread::{ModelThread, OnProgress};
use crate::settings::Settings;

/// A chat model that runs on this machine's CPU, on threads of its own.
pub struct LocalModel {
    pub(crate) thread: ModelThread<Batch>,
    /// Whoever prepared the model is also told when it reads a worker's instructions at length.
    progress: OnceLock<OnProgress>,
}

impl LocalModel {
    /// Names a model, without doing any I/O. `model` is the absolute path of a GGUF file or of a
    /// model's folder, or a Hugging Face id, which may end with a quantisation such as `:Q4_K_M`.
    pub fn new(model: &str) -> Self {
        Self::with(Settings::from_env(model))
    }

    pub(crate) fn with(settings: Settings) -> Self {
        let open = |settings: &_, caller: &Caller| {
            cache::chat_model::open(settings, caller).map(Batch::new)
        };
        Self {
            thread: ModelThread::new(settings, open),
            progress: OnceLock::new(),
        }
    }

    /// Downloads, quantises and loads the model, skipping whatever is already done. It may be
    /// called again after a failure.
    pub async fn prepare(&self, progress: OnProgress) -> Result<(), Error> {
        self.progress.get_or_init(|| progress.clone());
        self.thread.prepare(progress).await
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
        let sampling = Sampling {
            temperature,
            max_tokens: max_tokens as usize,
        };
        let progress = match self.progress.get() {
            Some(progress) => progress.clone(),
            None => Arc::new(|_| ()),
        };
        let add = move |batch: &mut Batch, _: &Caller| Ok(batch.add(request, sampling, progress));
        let answered = self.thread.run(add).await?;
        answered.await.map_err(Error::internal)?
    }
}

/// A BERT sentence model, which is named and run as a [`LocalModel`] is.
pub struct LocalEmbedder(ModelThread<Encoder>);

impl LocalEmbedder {
    /// Names a model, without doing any I/O.
    pub fn new(model: &str) -> Self {
        let settings = Settings::from_env(model);
        Self(ModelThread::new(settings, cache::embedding_model::open))
    }

    /// Downloads and loads the model, skipping whatever is already done.
    pub async fn prepare(&self, progress: OnProgress) -> Result<(), Error> {
        self.0.prepare(progress).await
    }

    /// Gives the vector of a text. Of a long text, only the start is read.
    pub async fn embed(&self, text: &str) -> Result<Vec<f32>, Error> {
        let text = text.to_owned();
        self.0
            .run(move |encoder, _caller| encoder.embed(&text))
            .await
    }
}
