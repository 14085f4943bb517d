//! The embedding model. A text's vector is a BERT model's hidden states, averaged over its tokens.

use std::path::Path;

use candle_core::{Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{self, BertModel};
use tokenizers::{Tokenizer, TruncationParams};

use crate::error::{Error, Result};
use crate::files;

/// How many tokens of a text are read.
const MAX_TOKENS: usize = 256;

/// A loaded embedding model.
pub(crate) struct Encoder {
    model: BertModel,
    tokenizer: Tokenizer,
}

impl Encoder {
    /// Loads the model from a folder with its config, its tokenizer and one file of weights.
    pub(crate) fn load(folder: &Path) -> Result<Self> {
        let config = read_config(&folder.join(files::CONFIG))?;
        Ok(Self {
            tokenizer: read_tokenizer(&folder.join(files::TOKENIZER), &config)?,
            model: read_weights(&folder.join(files::WEIGHTS), &config)?,
        })
    }

    pub(crate) fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let encoding = self.tokenizer.encode(text, true).map_err(Error::internal)?;
        self.mean_state(encoding.get_ids()).map_err(Error::internal)
    }

    fn mean_state(&self, tokens: &[u32]) -> candle_core::Result<Vec<f32>> {
        // The model takes a batch of texts, and for each token the sentence that it belongs to.
        let batch = Tensor::new(tokens, &Device::Cpu)?.unsqueeze(0)?;
        let sentences = batch.zeros_like()?;
        let states = self.model.forward(&batch, &sentences, None)?.squeeze(0)?;
        states.mean(0)?.to_vec1()
    }
}

/// Reads `config.json`, and fails if the model is of another kind.
pub(crate) fn read_config(path: &Path) -> Result<bert::Config> {
    serde_json::from_slice(&files::read(path)?)
        .map_err(|error| Error::bad_file(path, format!("it is not a BERT model's: {error}")))
}

fn read_tokenizer(path: &Path, config: &bert::Config) -> Result<Tokenizer> {
    let mut tokenizer = Tokenizer::from_file(path).map_err(|error| Error::bad_file(path, error))?;
    let truncation = TruncationParams {
        max_length: MAX_TOKENS.min(config.max_position_embeddings),
        ..Default::default()
    };
    tokenizer
        .with_padding(None)
        .with_truncation(Some(truncation))
        .map_err(Error::internal)?;
    Ok(tokenizer)
}

fn read_weights(path: &Path, config: &bert::Config) -> Result<BertModel> {
    VarBuilder::from_buffered_safetensors(files::read(path)?, bert::DTYPE, &Device::Cpu)
        .and_then(|tensors| BertModel::load(tensors, config))
        .map_err(|error| Error::bad_file(path, error))
}
