//! A model's `config.json`, and the tensors that it implies.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, Result};

/// Values in one Q8_0 block. A matrix's rows must be whole blocks.
pub(crate) const BLOCK: usize = 32;

#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub vocab_size: usize,
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    rope_theta: Option<f64>,
    #[serde(default)]
    rope_parameters: Value,
}

/// A tensor's name in the safetensors files, and its shape.
pub(crate) struct TensorSpec {
    pub name: String,
    pub shape: Vec<usize>,
}

impl Config {
    pub(crate) fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let json: Value = serde_json::from_slice(bytes).map_err(|e| Error::bad_file(path, e))?;
        let unsupported = |reason: &str| Err(Error::UnsupportedModel(reason.into()));
        if json["model_type"] != "llama" {
            return unsupported(&format!("its architecture is {}", json["model_type"]));
        }
        let differs = |value: &Value, usual: &str| !value.is_null() && value != usual;
        for (found, reason) in [
            (!json["rope_scaling"].is_null(), "it uses RoPE scaling"),
            (
                differs(&json["rope_parameters"]["rope_type"], "default"),
                "it uses RoPE scaling",
            ),
            (
                differs(&json["hidden_act"], "silu"),
                "its activation is not SiLU",
            ),
            (
                json["attention_bias"] == true || json["mlp_bias"] == true,
                "its layers have biases",
            ),
            (
                !json["quantization_config"].is_null(),
                "its weights are already quantised",
            ),
        ] {
            if found {
                return unsupported(reason);
            }
        }
        let config = Self::deserialize(&json).map_err(|e| Error::bad_file(path, e))?;
        if !config.has_usable_sizes() {
            return unsupported("its layer sizes do not divide evenly into heads and blocks of 32");
        }
        Ok(config)
    }

    fn has_usable_sizes(&self) -> bool {
        let divides = |size: usize, by: usize| size > 0 && size.is_multiple_of(by);
        self.num_hidden_layers > 0
            && divides(self.num_attention_heads, self.kv_heads())
            && divides(self.head_dim(), 2)
            && [
                self.hidden_size,
                self.intermediate_size,
                self.num_attention_heads * self.head_dim(),
            ]
            .iter()
            .all(|&size| divides(size, BLOCK))
    }

    pub(crate) fn kv_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub(crate) fn head_dim(&self) -> usize {
        self.head_dim
            .unwrap_or_else(|| self.hidden_size / self.num_attention_heads)
    }

    pub(crate) fn rope_theta(&self) -> f64 {
        self.rope_theta
            .or(self.rope_parameters["rope_theta"].as_f64())
            .unwrap_or(10_000.0)
    }

    /// Every tensor, in the order of the cache file, which is the order that `Llama::new` takes them in.
    pub(crate) fn tensors(&self) -> Vec<TensorSpec> {
        let spec = |name: &str, shape: &[usize]| TensorSpec {
            name: format!("{name}.weight"),
            shape: shape.into(),
        };
        let (hidden, inner) = (self.hidden_size, self.intermediate_size);
        let (queries, keys) = (
            self.num_attention_heads * self.head_dim(),
            self.kv_heads() * self.head_dim(),
        );
        let mut specs = vec![
            spec("model.embed_tokens", &[self.vocab_size, hidden]),
            spec("model.norm", &[hidden]),
        ];
        if !self.tie_word_embeddings {
            specs.push(spec("lm_head", &[self.vocab_size, hidden]));
        }
        for layer in 0..self.num_hidden_layers {
            let part =
                |name: &str, shape: &[usize]| spec(&format!("model.layers.{layer}.{name}"), shape);
            specs.extend([
                part("input_layernorm", &[hidden]),
                part("self_attn.q_proj", &[queries, hidden]),
                part("self_attn.k_proj", &[keys, hidden]),
                part("self_attn.v_proj", &[keys, hidden]),
                part("self_attn.o_proj", &[hidden, queries]),
                part("post_attention_layernorm", &[hidden]),
                part("mlp.gate_proj", &[inner, hidden]),
                part("mlp.up_proj", &[inner, hidden]),
                part("mlp.down_proj", &[hidden, inner]),
            ]);
        }
        specs
    }
}
