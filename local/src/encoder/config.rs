//! A BERT model's `config.json`.

use std::path::Path;

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::files;

/// The sizes of a model, under the names that `config.json` gives them.
#[derive(Deserialize)]
pub(crate) struct Config {
    /// Some models begin their tensors' names with it.
    #[serde(default)]
    pub(super) model_type: String,
    pub(super) vocab_size: usize,
    pub(super) hidden_size: usize,
    pub(super) intermediate_size: usize,
    pub(super) num_hidden_layers: usize,
    pub(super) num_attention_heads: usize,
    pub(super) max_position_embeddings: usize,
    pub(super) type_vocab_size: usize,
    pub(super) layer_norm_eps: f32,
    pub(super) hidden_act: Activation,
    position_embedding_type: Option<String>,
}

/// What the feed-forward network does between its two matrices.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Activation {
    #[serde(alias = "gelu_new")]
    Gelu,
    Relu,
}

impl Config {
    /// Reads `config.json`, and fails if the model is of another kind.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let not_bert = |why| Error::bad_file(path, format!("it is not a BERT model's: {why}"));
        let config: Self = serde_json::from_slice(&files::read(path)?)
            .map_err(|error| not_bert(error.to_string()))?;
        let has_widths = config.hidden_size > 0 && config.intermediate_size > 0;
        if !has_widths
            || !config
                .hidden_size
                .is_multiple_of(config.num_attention_heads)
        {
            return Err(not_bert("its sizes do not divide into heads".into()));
        }
        let positions = config.position_embedding_type.as_deref();
        if positions.is_some_and(|kind| kind != "absolute") {
            return Err(not_bert("its positions are not absolute".into()));
        }
        Ok(config)
    }

    pub(super) fn head_dim(&self) -> usize {
        self.hidden_size / self.num_attention_heads
    }
}
