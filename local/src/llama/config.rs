//! A model's `config.json`, and the tensors that it implies.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::math::matrix::BLOCK;
use crate::math::sequence::Sequence;

/// Far more than any model has. It keeps a damaged number from filling the memory.
const MAX_LAYERS: usize = 1024;
const DEFAULT_ROPE_THETA: f64 = 10_000.0;
/// SmolLM3 leaves out the positions in every fourth layer, unless its config says otherwise.
const DEFAULT_NO_ROPE_INTERVAL: usize = 4;

/// The variations on Llama that run here.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Family {
    Llama,
    /// Scales its embeddings, attention, residuals and logits by constants.
    Granite,
    /// Leaves out the positions in some layers.
    SmolLm3,
    /// Adds biases to its queries, keys and values. Qwen2.5 is one too.
    Qwen2,
    /// Normalises each head of its queries and keys.
    Qwen3,
}

impl Family {
    /// The family with this name in a `config.json` or a GGUF file.
    pub(crate) fn named(name: &Value) -> Result<Self> {
        Self::deserialize(name)
            .map_err(|_| Error::UnsupportedModel(format!("its architecture is {name}")))
    }
}

/// Llama 3's way to stretch its context.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct RopeScaling {
    pub factor: f64,
    pub low_freq_factor: f64,
    pub high_freq_factor: f64,
    pub original_max_position_embeddings: f64,
}

/// The sizes of a model, under the names that `config.json` gives them.
#[derive(Debug, Clone, Deserialize)]
pub(crate) struct Config {
    #[serde(rename = "model_type")]
    pub family: Family,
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
    #[serde(default = "one")]
    pub embedding_multiplier: f32,
    /// Scales what each layer adds to the hidden state.
    #[serde(default = "one")]
    pub residual_multiplier: f32,
    /// Divides the logits.
    #[serde(default = "one")]
    pub logits_scaling: f32,
    #[serde(skip)]
    pub scaling: Option<RopeScaling>,
    /// What the speed of each pair of dimensions is divided by. This is how `scaling` comes from
    /// GGUF, and is in no published config.
    #[serde(default)]
    pub rope_divisors: Vec<f64>,
    /// The matrices that a GGUF file has in 4 bits. This too is in no published config.
    #[serde(default)]
    pub four_bit_matrices: HashSet<String>,
    attention_multiplier: Option<f32>,
    #[serde(default)]
    attention_bias: bool,
    /// Despite its name, this has a 1 for each layer that does use RoPE.
    no_rope_layers: Option<Vec<u8>>,
    no_rope_layer_interval: Option<usize>,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    rope_theta: Option<f64>,
    /// Some configs have `rope_theta` in here.
    #[serde(default)]
    rope_parameters: Value,
}

fn one() -> f32 {
    1.0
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
        Family::named(&json["model_type"])?;
        if let Some(reason) = unsupported_feature(&json) {
            return Err(Error::UnsupportedModel(reason.into()));
        }
        let mut config = Self::deserialize(&json).map_err(bad_file)?;
        let rope = rope_settings(&json);
        if rope_type(rope) == "llama3" {
            config.scaling = Some(RopeScaling::deserialize(rope).map_err(bad_file)?);
        }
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

    /// A sequence of no tokens, in the shape of this model's.
    pub(crate) fn empty_sequence(&self) -> Sequence {
        Sequence::new(self.num_hidden_layers, self.kv_heads(), self.head_dim())
    }

    /// The base of the wavelengths with which positions are encoded.
    pub(crate) fn rope_theta(&self) -> f64 {
        self.rope_theta
            .or(self.rope_parameters["rope_theta"].as_f64())
            .unwrap_or(DEFAULT_ROPE_THETA)
    }

    /// Whether a layer encodes the tokens' positions.
    pub(crate) fn has_rope(&self, layer: usize) -> bool {
        if self.family != Family::SmolLm3 {
            return true;
        }
        if let Some(flags) = &self.no_rope_layers {
            return flags.get(layer) != Some(&0);
        }
        let interval = self.no_rope_layer_interval;
        !(layer + 1).is_multiple_of(interval.unwrap_or(DEFAULT_NO_ROPE_INTERVAL))
    }

    /// What the product of a query and a key is multiplied by.
    pub(crate) fn attention_scale(&self) -> f32 {
        let usual = (self.head_dim() as f32).sqrt().recip();
        self.attention_multiplier.unwrap_or(usual)
    }

    /// Every tensor, in the order of the cached weights file.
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

            let bias = |module: &str, length: usize| TensorSpec {
                name: format!("model.layers.{layer}.self_attn.{module}.bias"),
                shape: vec![length],
            };
            if self.attention_bias || self.family == Family::Qwen2 {
                specs.push(bias("q_proj", queries));
                specs.push(bias("k_proj", keys));
                specs.push(bias("v_proj", keys));
            }
            if self.attention_bias && self.family != Family::Qwen2 {
                specs.push(bias("o_proj", hidden));
            }
            if self.family == Family::Qwen3 {
                specs.push(in_layer("self_attn.q_norm", &[self.head_dim()]));
                specs.push(in_layer("self_attn.k_norm", &[self.head_dim()]));
            }
        }
        specs
    }

    /// Whether query heads fall into equal groups, a head into pairs, and every row into blocks.
    fn has_usable_sizes(&self) -> bool {
        let splits_into = |size: usize, part: usize| size > 0 && size.is_multiple_of(part);
        // The heads are checked first, since `head_dim` may divide by their number.
        (1..=MAX_LAYERS).contains(&self.num_hidden_layers)
            && splits_into(self.num_attention_heads, self.kv_heads())
            && splits_into(self.head_dim(), 2)
            && splits_into(self.hidden_size, BLOCK)
            && splits_into(self.intermediate_size, BLOCK)
            && splits_into(self.num_attention_heads * self.head_dim(), BLOCK)
    }
}

/// Newer configs have as `rope_parameters` what older ones have as `rope_scaling`.
fn rope_settings(json: &Value) -> &Value {
    match &json["rope_scaling"] {
        Value::Null => &json["rope_parameters"],
        scaling => scaling,
    }
}

fn rope_type(settings: &Value) -> &str {
    let name = settings.get("rope_type").or(settings.get("type"));
    name.and_then(Value::as_str).unwrap_or("default")
}

/// Names a variation on Llama that the config asks for, and that the forward pass lacks.
fn unsupported_feature(json: &Value) -> Option<&'static str> {
    let is_other_than = |value: &Value, usual: &str| !value.is_null() && value != usual;
    if !matches!(rope_type(rope_settings(json)), "default" | "llama3") {
        Some("it uses RoPE scaling of another kind than Llama 3's")
    } else if json["use_sliding_window"] == true {
        Some("its attention has a sliding window")
    } else if is_other_than(&json["hidden_act"], "silu") {
        Some("its activation is not SiLU")
    } else if json["mlp_bias"] == true {
        Some("its feed-forward layers have biases")
    } else if !json["quantization_config"].is_null() {
        Some("its weights are already quantised")
    } else {
        None
    }
}
