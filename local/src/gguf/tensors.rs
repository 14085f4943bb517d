//! Gives the tensors of a GGUF file the names that they have in safetensors.

use std::collections::HashSet;

use super::Gguf;
use crate::error::{Error, Result};
use crate::llama::config::{Config, Family};
use crate::published::PublishedTensors;

/// The tensor in which GGUF stores Llama 3's RoPE scaling.
pub(super) const ROPE_DIVISORS: &str = "rope_freqs.weight";

/// Each part of a name in GGUF, with what stands for it in safetensors.
const NAME_PARTS: [(&str, &str); 15] = [
    ("token_embd", "model.embed_tokens"),
    ("output_norm", "model.norm"),
    ("output", "lm_head"),
    ("blk", "model.layers"),
    ("attn_norm", "input_layernorm"),
    ("attn_q", "self_attn.q_proj"),
    ("attn_k", "self_attn.k_proj"),
    ("attn_v", "self_attn.v_proj"),
    ("attn_output", "self_attn.o_proj"),
    ("attn_q_norm", "self_attn.q_norm"),
    ("attn_k_norm", "self_attn.k_norm"),
    ("ffn_norm", "post_attention_layernorm"),
    ("ffn_gate", "mlp.gate_proj"),
    ("ffn_up", "mlp.up_proj"),
    ("ffn_down", "mlp.down_proj"),
];

impl Gguf {
    /// The names of the matrices that have 4 bits, in order.
    pub(super) fn four_bit_matrices(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (gguf_name, tensor) in &self.tensors {
            if tensor.encoding.has_four_bits() && tensor.shape.len() == 2 {
                names.push(usual_name(gguf_name));
            }
        }
        names.sort();
        names
    }

    /// Fails if there is a tensor that the forward pass would not use: the model would load, and
    /// then talk nonsense.
    pub(crate) fn into_tensors(mut self, config: &Config) -> Result<PublishedTensors> {
        self.tensors.remove(ROPE_DIVISORS);
        let used: HashSet<_> = config.tensors().into_iter().map(|spec| spec.name).collect();
        let family_interleaves = !matches!(config.family, Family::Qwen2 | Family::Qwen3);

        let mut tensors = PublishedTensors::new();
        for (gguf_name, mut tensor) in self.tensors {
            let name = usual_name(&gguf_name);
            if !used.contains(&name) {
                let reason = format!("it has a tensor of an unknown use, {gguf_name}");
                return Err(Error::UnsupportedModel(reason));
            }
            let is_rotated = name.contains("q_proj") || name.contains("k_proj");
            tensor.is_interleaved = family_interleaves && is_rotated;
            tensors.insert(name, tensor);
        }
        Ok(tensors)
    }
}

fn usual_name(gguf_name: &str) -> String {
    let mut parts = Vec::new();
    for part in gguf_name.split('.') {
        match NAME_PARTS.iter().find(|(in_gguf, _)| *in_gguf == part) {
            Some((_, usual)) => parts.push(*usual),
            None => parts.push(part),
        }
    }
    parts.join(".")
}
