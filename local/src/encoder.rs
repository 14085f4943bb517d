//! Sentence embeddings: a BERT model's states, averaged over the tokens.

use std::fs;
use std::path::Path;

use candle_core::{Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config, DTYPE};
use tokenizers::{Tokenizer, TruncationParams};

use crate::error::{Error, Result};

pub(crate) const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const MAX_TOKENS: usize = 256;

pub(crate) struct Encoder {
    model: BertModel,
    tokenizer: Tokenizer,
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| Error::bad_file(path, error))
}

pub(crate) fn settings(config: &Path) -> Result<Config> {
    serde_json::from_slice(&read(config)?)
        .map_err(|error| Error::bad_file(config, format!("it is not a BERT model's: {error}")))
}

impl Encoder {
    pub(crate) fn load(folder: &Path) -> Result<Self> {
        let [config, tokenizer, weights] = FILES.map(|name| folder.join(name));
        let settings = settings(&config)?;
        let mut splitter =
            Tokenizer::from_file(&tokenizer).map_err(|error| Error::bad_file(&tokenizer, error))?;
        let truncation = TruncationParams {
            max_length: MAX_TOKENS.min(settings.max_position_embeddings),
            ..Default::default()
        };
        splitter
            .with_padding(None)
            .with_truncation(Some(truncation))
            .map_err(Error::internal)?;
        let model = VarBuilder::from_buffered_safetensors(read(&weights)?, DTYPE, &Device::Cpu)
            .and_then(|tensors| BertModel::load(tensors, &settings))
            .map_err(|error| Error::bad_file(&weights, error))?;
        Ok(Self {
            model,
            tokenizer: splitter,
        })
    }

    pub(crate) fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let tokens = self.tokenizer.encode(text, true).map_err(Error::internal)?;
        let embed = || {
            let ids = Tensor::new(tokens.get_ids(), &Device::Cpu)?.unsqueeze(0)?;
            self.model
                .forward(&ids, &ids.zeros_like()?, None)?
                .squeeze(0)?
                .mean(0)?
                .to_vec1()
        };
        embed().map_err(Error::internal)
    }
}
