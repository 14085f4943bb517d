//! A two-layer model with grouped-query attention, sharded weights and one token per byte.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use candle_core::{DType, Device, Tensor};
use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

use super::WAITING;
use crate::cache::chat_model;
use crate::chat::engine::Engine;
use crate::files;
use crate::llama::config::Config;
use crate::llama::forward::{Llama, Part};
use crate::math::sequence::Sequence;
use crate::settings::Settings;

/// A text for comparing models, which is longer than a page.
pub(super) const TOKENS: Range<u32> = 10..80;

/// A model as it would be published, and a cache of its own that starts empty.
pub(super) struct Tiny {
    /// Holds the config, the tokenizer and the shards.
    pub folder: TempDir,
    pub cache: TempDir,
    pub config: Config,
    pub config_json: Value,
}

impl Tiny {
    pub(super) fn new() -> Self {
        Self::with(json!({}))
    }

    /// A model whose `config.json` has these changes.
    pub(super) fn with(changes: Value) -> Self {
        let folder = TempDir::new().unwrap();
        let write = |name: &str, json: &Value| {
            fs::write(folder.path().join(name), json.to_string()).unwrap()
        };
        let mut config = json!({
            "model_type": "llama",
            "hidden_size": 256,
            "intermediate_size": 64,
            "num_hidden_layers": 2,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "head_dim": 80,
            "vocab_size": 272,
            "max_position_embeddings": 1024,
            "rms_norm_eps": 1e-5,
        });
        for (key, value) in changes.as_object().unwrap() {
            config[key] = value.clone();
        }
        write("config.json", &config);
        write("tokenizer.json", &tokenizer());
        let config_json = config;
        let config = Config::parse(config_json.to_string().as_bytes(), Path::new("")).unwrap();

        let mut random = fastrand::Rng::with_seed(1);
        let mut index = Map::new();
        for (number, specs) in config.tensors().chunks(12).enumerate() {
            let file = format!("model-{number}.safetensors");
            let mut tensors = HashMap::new();
            for spec in specs {
                let centre = if spec.name.ends_with("norm.weight") {
                    1.0
                } else {
                    0.0
                };
                let values = (0..spec.shape.iter().product())
                    .map(|_: usize| centre + (random.f32() - 0.5) / 4.0);
                let tensor =
                    Tensor::from_vec(values.collect(), spec.shape.clone(), &Device::Cpu).unwrap();
                tensors.insert(spec.name.clone(), tensor.to_dtype(DType::BF16).unwrap());
                index.insert(spec.name.clone(), file.as_str().into());
            }
            candle_core::safetensors::save(&tensors, folder.path().join(file)).unwrap();
        }
        write(
            "model.safetensors.index.json",
            &json!({"weight_map": index}),
        );
        Self {
            folder,
            cache: TempDir::new().unwrap(),
            config,
            config_json,
        }
    }

    pub(super) fn settings(&self) -> Settings {
        Settings {
            model: self.folder.path().to_str().unwrap().into(),
            cache: Some(self.cache.path().into()),
            endpoint: String::new(),
            token: None,
            read_timeout: Duration::from_secs(60),
            threads: None,
            cpu: None,
        }
    }

    pub(super) fn engine(&self) -> Engine {
        chat_model::open(&self.settings(), &WAITING).unwrap()
    }

    /// The published weights, as `f32`.
    pub(super) fn weights(&self) -> HashMap<String, Tensor> {
        let mut weights = HashMap::new();
        for shard in files::shards_in(self.folder.path()).unwrap() {
            for (name, tensor) in candle_core::safetensors::load(shard, &Device::Cpu).unwrap() {
                weights.insert(name, tensor.to_dtype(DType::F32).unwrap());
            }
        }
        weights
    }

    /// The entries of a folder in the cache.
    pub(super) fn cached(&self, folder: &str) -> Vec<PathBuf> {
        fs::read_dir(self.cache.path().join(folder))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect()
    }
}

/// A `tokenizer.json` with a token for each byte, ChatML's two markers, and some that go with tools.
pub(super) fn tokenizer() -> Value {
    let mut alphabet: Vec<_> = ByteLevel::alphabet().into_iter().collect();
    alphabet.sort_unstable();
    let vocab: Map<_, _> = alphabet
        .iter()
        .enumerate()
        .map(|(id, c)| (c.to_string(), id.into()))
        .collect();
    let added = |id: u32, content: &str, special: bool| {
        json!({"id": id, "content": content, "special": special,
               "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
    };
    let bytes = json!({
        "type": "ByteLevel",
        "add_prefix_space": false,
        "trim_offsets": true,
        "use_regex": false,
    });
    json!({
        "added_tokens": [
            added(256, "<|im_start|>", false), added(257, "<|im_end|>", true),
            added(258, "<tool_call>", false), added(259, "</tool_call>", false),
            added(260, "<|tool_call|>", true),
        ],
        "pre_tokenizer": bytes,
        "decoder": bytes,
        "model": {"type": "BPE", "vocab": vocab, "merges": []},
    })
}

/// The scores of the token that follows [`TOKENS`].
pub(super) fn logits(engine: &Engine) -> Vec<f32> {
    let llama = &engine.llama;
    feed(
        llama,
        &mut llama.config.empty_sequence(),
        &Vec::from_iter(TOKENS),
    )
}

/// Has the model read `tokens` in one pass, and gives the scores of the next.
pub(super) fn feed(llama: &Llama, sequence: &mut Sequence, tokens: &[u32]) -> Vec<f32> {
    let part = Part {
        sequence,
        tokens: tokens.into(),
        wanted: 1,
    };
    llama.pass(&mut [part], &WAITING).unwrap().remove(0)
}

/// Damages a file without changing its size.
pub(super) fn flip_a_bit(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(path, bytes).unwrap();
}
