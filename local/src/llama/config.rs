//! A model's `config.json`, and the tensors that it implies.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, Result};

/// The values in one Q8_0 block. A matrix's rows must be whole blocks.
pub(crate) const Q8_BLOCK: usize = 32;
const DEFAULT_ROPE_THETA: f64 = 10_000.0;

/// The sizes of a Llama model, under the names that `config.json` gives them.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Config {
    /// The width of a token's hidden state.
    pub hidden_size: usize,
    /// The width inside a layer's feed-forward network.
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    /// The number of query heads.
    pub num_attention_heads: usize,
    pub vocab_size: usize,
    /// The context, in tokens.
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    /// Whether the matrix that embeds tokens also scores them.
    #[serde(default)]
    pub tie_word_embeddings: bool,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    rope_theta: Option<f64>,
    /// Some configs have `rope_theta` in here.
    #[serde(default)]
    rope_parameters: Value,
}

/// A tensor's name in the safetensors files, and its shape.
pub(crate) struct TensorSpec {
    pub name: String,
    pub shape: Vec<usize>,
}

impl TensorSpec {
    fn new(module: &str, shape: &[usize]) -> Self {
        Self {
            name: format!("{module}.weight"),
            shape: shape.into(),
        }
    }

    /// The length of a matrix's rows, or `None` for a vector.
    pub(crate) fn columns(&self) -> Option<usize> {
        match self.shape[..] {
            [_rows, columns] => Some(columns),
            _ => None,
        }
    }
}

impl Config {
    /// Parses the contents of the file at `path`, and turns down a model that cannot run here.
    pub(crate) fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let bad_file = |error| Error::bad_file(path, error);
        let json: Value = serde_json::from_slice(bytes).map_err(bad_file)?;
        if json["model_type"] != "llama" {
            let reason = format!("its architecture is {}", json["model_type"]);
            return Err(Error::UnsupportedModel(reason));
        }
        if let Some(reason) = unsupported_feature(&json) {
            return Err(Error::UnsupportedModel(reason.into()));
        }
        let config = Self::deserialize(&json).map_err(bad_file)?;
        if !config.has_usable_sizes() {
            let reason = "its layer sizes do not divide evenly into heads and blocks of 32";
            return Err(Error::UnsupportedModel(reason.into()));
        }
        Ok(config)
    }

    /// The number of key and value heads. Several query heads may share one.
    pub(crate) fn kv_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    /// The width of one head's query, key or value.
    pub(crate) fn head_dim(&self) -> usize {
        self.head_dim
            .unwrap_or_else(|| self.hidden_size / self.num_attention_heads)
    }

    /// The base of the wavelengths with which positions are encoded.
    pub(crate) fn rope_theta(&self) -> f64 {
        self.rope_theta
            .or(self.rope_parameters["rope_theta"].as_f64())
            .unwrap_or(DEFAULT_ROPE_THETA)
    }

    /// Every tensor, in the order of the cached weights file. `Llama::new` takes them in the same.
    pub(crate) fn tensors(&self) -> Vec<TensorSpec> {
        let hidden = self.hidden_size;
        let inner = self.intermediate_size;
        let queries = self.num_attention_heads * self.head_dim();
        let keys = self.kv_heads() * self.head_dim();

        let mut specs = vec![
            TensorSpec::new("model.embed_tokens", &[self.vocab_size, hidden]),
            TensorSpec::new("model.norm", &[hidden]),
        ];
        if !self.tie_word_embeddings {
            specs.push(TensorSpec::new("lm_head", &[self.vocab_size, hidden]));
        }
        for layer in 0..self.num_hidden_layers {
            let in_layer = |module: &str, shape: &[usize]| {
                TensorSpec::new(&format!("model.layers.{layer}.{module}"), shape)
            };
            specs.extend([
                in_layer("input_layernorm", &[hidden]),
                in_layer("self_attn.q_proj", &[queries, hidden]),
                in_layer("self_attn.k_proj", &[keys, hidden]),
                in_layer("self_attn.v_proj", &[keys, hidden]),
                in_layer("self_attn.o_proj", &[hidden, queries]),
                in_layer("post_attention_layernorm", &[hidden]),
                in_layer("mlp.gate_proj", &[inner, hidden]),
                in_layer("mlp.up_proj", &[inner, hidden]),
                in_layer("mlp.down_proj", &[hidden, inner]),
            ]);
        }
        specs
    }

    /// Whether query heads fall into equal groups, a head into pairs, and every row into blocks.
    fn has_usable_sizes(&self) -> bool {
        let splits_into = |size: usize, part: usize| size > 0 && size.is_multiple_of(part);
        // The heads are checked first, since `head_dim` may divide by their number.
        self.num_hidden_layers > 0
            && splits_into(self.num_attention_heads, self.kv_heads())
            && splits_into(self.head_dim(), 2)
            && splits_into(self.hidden_size, Q8_BLOCK)
            && splits_into(self.intermediate_size, Q8_BLOCK)
            && splits_into(self.num_attention_heads * self.head_dim(), Q8_BLOCK)
    }
}

/// Names a variation on Llama that the config asks for, and that the forward pass lacks.
fn unsupported_feature(json: &Value) -> Option<&'static str> {
    let is_other_than = |value: &Value, usual: &str| !value.is_null() && value != usual;
    let rope_type = &json["rope_parameters"]["rope_type"];
    if !json["rope_scaling"].is_null() || is_other_than(rope_type, "default") {
        Some("it uses RoPE scaling")
    } else if is_other_than(&json["hidden_act"], "silu") {
        Some("its activation is not SiLU")
    } else if json["attention_bias"] == true || json["mlp_bias"] == true {
        Some("its layers have biases")
    } else if !json["quantization_config"].is_null() {
        Some("its weights are already quantised")
    } else {
        None
    }
}
