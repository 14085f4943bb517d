//! Translates the metadata of a GGUF file into a `config.json`.

use serde_json::{Value, json};

use super::Gguf;
use super::tensors::ROPE_DIVISORS;
use crate::error::{Error, Result};
use crate::llama::config::Family;

/// Each key of `config.json`, with the key that follows the architecture's name in GGUF.
const REQUIRED: [(&str, &str); 6] = [
    ("hidden_size", "embedding_length"),
    ("intermediate_size", "feed_forward_length"),
    ("num_hidden_layers", "block_count"),
    ("num_attention_heads", "attention.head_count"),
    ("max_position_embeddings", "context_length"),
    ("rms_norm_eps", "attention.layer_norm_rms_epsilon"),
];
const OPTIONAL: [(&str, &str); 7] = [
    ("num_key_value_heads", "attention.head_count_kv"),
    ("head_dim", "attention.key_length"),
    ("rope_theta", "rope.freq_base"),
    ("attention_multiplier", "attention.scale"),
    ("embedding_multiplier", "embedding_scale"),
    ("residual_multiplier", "residual_scale"),
    ("logits_scaling", "logit_scale"),
];

pub(super) fn translate(gguf: &Gguf) -> Result<Value> {
    // The families that run here have the same names in both formats.
    let architecture = gguf.required("general.architecture", Value::as_str)?;
    Family::named(&architecture.into())?;
    let full_key = |key: &str| format!("{architecture}.{key}");
    if gguf.metadata[full_key("expert_count")].as_u64() > Some(0) {
        return Err(Error::UnsupportedModel("it is a mixture of experts".into()));
    }

    let mut config = json!({
        "model_type": architecture,
        "vocab_size": gguf.required("tokenizer.ggml.tokens", Value::as_array)?.len(),
        "tie_word_embeddings": !gguf.tensors.contains_key("output.weight"),
        "four_bit_matrices": gguf.four_bit_matrices(),
        "attention_bias": gguf.tensors.contains_key("blk.0.attn_q.bias"),
    });
    for (name, key) in REQUIRED {
        config[name] = gguf
            .required(&full_key(key), Value::as_number)?
            .clone()
            .into();
    }
    for (name, key) in OPTIONAL {
        if let Some(value) = gguf.metadata.get(full_key(key)) {
            config[name] = value.clone();
        }
    }
    if let Some(kind) = gguf.metadata.get(full_key("rope.scaling.type"))
        && kind != "none"
    {
        config["rope_scaling"] = json!({"rope_type": kind});
    }
    if let Some(divisors) = gguf.tensors.get(ROPE_DIVISORS) {
        config["rope_divisors"] = divisors.read(0..divisors.count()?)?.into();
    }
    Ok(config)
}
