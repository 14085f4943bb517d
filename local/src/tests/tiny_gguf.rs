//! Converts the tiny model to GGUF, as llama.cpp's converter would.

use std::collections::BTreeMap;
use std::f32::consts::TAU;
use std::fs::File;
use std::path::Path;

use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};

use super::tiny::{Tiny, tokenizer};

const TEMPLATE: &str =
    "{{ bos_token }}{% for m in messages %}[{{ m.content }}]{{ eos_token }}{% endfor %}";

/// The contents of a GGUF file, which a test may change before it is written.
pub(super) struct TinyGguf {
    pub metadata: BTreeMap<String, Value>,
    pub tensors: BTreeMap<String, QTensor>,
}

impl TinyGguf {
    pub(super) fn new(tiny: &Tiny, dtype: GgmlDType) -> Self {
        let mut gguf = Self {
            metadata: BTreeMap::new(),
            tensors: BTreeMap::new(),
        };
        gguf.add_sizes(tiny);
        gguf.add_tokenizer(tiny);
        gguf.add_tensors(tiny, dtype);
        gguf
    }

    pub(super) fn set(&mut self, key: &str, text: &str) {
        self.metadata.insert(key.into(), Value::String(text.into()));
    }

    pub(super) fn add_vector(&mut self, name: &str, values: &[f32]) {
        let tensor = Tensor::new(values, &Device::Cpu).unwrap();
        let tensor = QTensor::quantize(&tensor, GgmlDType::F32).unwrap();
        self.tensors.insert(name.into(), tensor);
    }

    pub(super) fn write(&self, path: &Path) {
        let metadata: Vec<_> = self.metadata.iter().map(|(k, v)| (k.as_str(), v)).collect();
        let tensors: Vec<_> = self.tensors.iter().map(|(k, v)| (k.as_str(), v)).collect();
        gguf_file::write(&mut File::create(path).unwrap(), &metadata, &tensors).unwrap();
    }

    /// Writes two parts, of which only the first has the metadata.
    pub(super) fn write_split(mut self, folder: &Path, stem: &str) {
        let second = Self {
            metadata: BTreeMap::new(),
            tensors: self.tensors.split_off("blk.1"),
        };
        self.write(&folder.join(format!("{stem}-00001-of-00002.gguf")));
        second.write(&folder.join(format!("{stem}-00002-of-00002.gguf")));
    }

    fn add_sizes(&mut self, tiny: &Tiny) {
        let config = &tiny.config_json;
        let family = config["model_type"].as_str().unwrap();
        self.set("general.architecture", family);
        for (key, name) in [
            ("block_count", "num_hidden_layers"),
            ("context_length", "max_position_embeddings"),
            ("embedding_length", "hidden_size"),
            ("feed_forward_length", "intermediate_size"),
            ("attention.head_count", "num_attention_heads"),
            ("attention.head_count_kv", "num_key_value_heads"),
            ("attention.key_length", "head_dim"),
            ("attention.layer_norm_rms_epsilon", "rms_norm_eps"),
            ("attention.scale", "attention_multiplier"),
            ("embedding_scale", "embedding_multiplier"),
            ("residual_scale", "residual_multiplier"),
            ("logit_scale", "logits_scaling"),
        ] {
            let value = match (config[name].as_u64(), config[name].as_f64()) {
                (Some(whole), _) => Value::U32(whole as u32),
                (None, Some(number)) => Value::F32(number as f32),
                (None, None) => continue,
            };
            self.metadata.insert(format!("{family}.{key}"), value);
        }
        if config["rope_scaling"].is_object() {
            let divisor = |pair: u8| match TAU * 10_000f32.powf(f32::from(pair) / 32.0) {
                ..4.0 => 1.0,
                16.0.. => 8.0,
                wavelength => {
                    let smooth = (16.0 / wavelength - 1.0) / 3.0;
                    1.0 / ((1.0 - smooth) / 8.0 + smooth)
                }
            };
            self.add_vector(
                "rope_freqs.weight",
                &(0..32).map(divisor).collect::<Vec<_>>(),
            );
        }
    }

    fn add_tokenizer(&mut self, tiny: &Tiny) {
        let json = tokenizer();
        let mut tokens: Vec<_> = json["model"]["vocab"]
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect();
        let mut kinds = vec![1; tokens.len()];
        for added in json["added_tokens"].as_array().unwrap() {
            tokens.push(added["content"].as_str().unwrap().into());
            kinds.push(if added["special"] == true { 3 } else { 4 });
        }
        tokens.extend(["12", "34", "aĠ"].map(String::from));
        kinds.resize(tokens.len(), 1);
        tokens.extend((tokens.len()..tiny.config.vocab_size).map(|id| format!("[PAD{id}]")));
        kinds.resize(tokens.len(), 5);

        let merges = ["1 2", "3 4", "a Ġ"].map(|merge| Value::String(merge.into()));
        for (key, value) in [
            (
                "tokens",
                Value::Array(tokens.into_iter().map(Value::String).collect()),
            ),
            (
                "token_type",
                Value::Array(kinds.into_iter().map(Value::I32).collect()),
            ),
            ("merges", Value::Array(merges.into())),
            ("bos_token_id", Value::U32(256)),
            ("eos_token_id", Value::U32(257)),
            ("add_bos_token", Value::Bool(true)),
        ] {
            self.metadata.insert(format!("tokenizer.ggml.{key}"), value);
        }
        self.set("tokenizer.ggml.model", "gpt2");
        self.set("tokenizer.ggml.pre", "llama-bpe");
        self.set("tokenizer.chat_template", TEMPLATE);
    }

    fn add_tensors(&mut self, tiny: &Tiny, dtype: GgmlDType) {
        let is_qwen = tiny.config_json["model_type"]
            .as_str()
            .unwrap()
            .starts_with("qwen");
        for (name, mut tensor) in tiny.weights() {
            if !is_qwen && (name.contains("q_proj") || name.contains("k_proj")) {
                let halves =
                    tensor.reshape(((), 2, tiny.config.head_dim() / 2, tiny.config.hidden_size));
                let alternating = halves.unwrap().transpose(1, 2).unwrap();
                tensor = alternating.reshape(tensor.shape()).unwrap();
            }
            let stored_as = match tensor.dims() {
                [_, columns] if columns.is_multiple_of(dtype.block_size()) => dtype,
                [_, _] => GgmlDType::Q8_0,
                _ => GgmlDType::F32,
            };
            let stored = QTensor::quantize(&tensor, stored_as).unwrap();
            self.tensors.insert(gguf_name(name), stored);
        }
    }
}

fn gguf_name(mut name: String) -> String {
    for (usual, in_gguf) in [
        ("model.layers", "blk"),
        ("model.embed_tokens", "token_embd"),
        ("model.norm", "output_norm"),
        ("lm_head", "output"),
        ("input_layernorm", "attn_norm"),
        ("post_attention_layernorm", "ffn_norm"),
        ("self_attn.o_proj", "attn_output"),
        ("self_attn.", "attn_"),
        ("mlp.", "ffn_"),
        ("_proj", ""),
    ] {
        name = name.replace(usual, in_gguf);
    }
    name
}
