//! Each family's arithmetic agrees with candle's own model of it, which shares no code with ours.

use std::collections::HashMap;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::smol::smollm3;
use candle_transformers::models::{llama, qwen2, qwen3};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::tiny::{TOKENS, Tiny, logits};
use crate::error::Error;
use crate::llama::config::Config;

/// The [`distance`] that rounding to 8 bits stays below, on any processor.
pub(super) const ROUNDING: f32 = 0.1;

/// The changes to the tiny model's config that make one of each family.
pub(super) fn families() -> [Value; 5] {
    let scaling = json!({
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 16,
    });
    [
        json!({"model_type": "llama", "head_dim": 64, "rope_scaling": scaling}),
        json!({"model_type": "qwen2", "head_dim": 64, "tie_word_embeddings": true}),
        json!({"model_type": "qwen3"}),
        json!({"model_type": "smollm3", "head_dim": 64, "num_hidden_layers": 4,
               "no_rope_layers": [1, 1, 1, 0]}),
        json!({"model_type": "granite", "head_dim": 64, "embedding_multiplier": 3.0,
               "attention_multiplier": 0.03, "residual_multiplier": 0.4, "logits_scaling": 2.0}),
    ]
}

/// In a last layer, which is where the SmolLM3 above has none, positions change little.
fn first_layer_without_rope() -> Value {
    json!({"model_type": "smollm3", "head_dim": 64, "no_rope_layers": [0, 1]})
}

/// The size of the difference between two sets of logits, as a share of the size of the second.
pub(super) fn distance(got: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(got.len(), expected.len());
    let difference: f32 = got.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    let size: f32 = expected.iter().map(|logit| logit.powi(2)).sum();
    (difference / size).sqrt()
}

fn config_for_candle<T: DeserializeOwned>(tiny: &Tiny) -> T {
    let mut config = json!({
        "sliding_window": 1024,
        "max_window_layers": 2,
        "use_sliding_window": false,
        "tie_word_embeddings": false,
        "attention_bias": false,
        "hidden_act": "silu",
        "rope_theta": 10_000.0,
    });
    for (key, value) in tiny.config_json.as_object().unwrap() {
        config[key] = value.clone();
    }
    serde_json::from_value(config).unwrap()
}

/// A Granite is a Llama with its constants multiplied into its weights.
fn granite_as_llama(weights: &mut HashMap<String, Tensor>) {
    for (name, tensor) in weights {
        let factor = match name.rsplit('.').nth(1).unwrap() {
            "embed_tokens" => 3.0,
            "q_proj" => 0.03 * 64f64.sqrt(),
            "o_proj" | "down_proj" => 0.4,
            "lm_head" => 0.5,
            _ => 1.0,
        };
        *tensor = (&*tensor * factor).unwrap();
    }
}

fn candles_logits(tiny: &Tiny) -> candle_core::Result<Vec<f32>> {
    let family = tiny.config_json["model_type"].as_str().unwrap();
    let mut weights = tiny.weights();
    if family == "granite" {
        granite_as_llama(&mut weights);
    }
    let weights = VarBuilder::from_tensors(weights, DType::F32, &Device::Cpu);
    let input = Tensor::from_iter(TOKENS, &Device::Cpu)?.unsqueeze(0)?;
    let logits = match family {
        "qwen2" => {
            qwen2::ModelForCausalLM::new(&config_for_candle(tiny), weights)?.forward(&input, 0)
        }
        "qwen3" => {
            qwen3::ModelForCausalLM::new(&config_for_candle(tiny), weights)?.forward(&input, 0)
        }
        "smollm3" => {
            smollm3::ModelForCausalLM::new(&config_for_candle(tiny), weights)?.forward(&input, 0)
        }
        _ => {
            let config = config_for_candle::<llama::LlamaConfig>(tiny).into_config(false);
            let mut cache = llama::Cache::new(false, DType::F32, &config, &Device::Cpu)?;
            llama::Llama::load(weights, &config)?.forward(&input, 0, &mut cache)
        }
    };
    logits?.flatten_all()?.to_vec1()
}

#[test]
fn each_family_scores_as_candles_model_of_it() {
    for family in families().into_iter().chain([first_layer_without_rope()]) {
        let tiny = Tiny::with(family.clone());
        let distance = distance(&logits(&tiny.engine()), &candles_logits(&tiny).unwrap());
        assert!(distance < ROUNDING, "{distance} for {family}");
    }
}

/// Otherwise the test above would pass without them.
#[test]
fn the_ways_to_encode_positions_matter_more_than_rounding() {
    let [llama, ..] = families();
    for (family, key, usual) in [
        (llama, "rope_scaling", Value::Null),
        (first_layer_without_rope(), "no_rope_layers", json!([1, 1])),
    ] {
        let mut plain = family.clone();
        plain[key] = usual;
        let [with, without] = [family, plain].map(|config| logits(&Tiny::with(config).engine()));
        assert!(distance(&with, &without) > 1.5 * ROUNDING, "{key}");
    }
}

#[test]
fn a_variation_that_is_not_computed_is_turned_down_by_name() {
    let usual = Tiny::new().config_json;
    for (key, value, cause) in [
        ("model_type", json!("qwen3_moe"), "qwen3_moe"),
        ("rope_scaling", json!({"type": "yarn"}), "RoPE scaling"),
        ("use_sliding_window", json!(true), "sliding window"),
        (
            "quantization_config",
            json!({"bits": 4}),
            "already quantised",
        ),
        ("num_hidden_layers", json!(u32::MAX), "sizes"),
    ] {
        let mut config = usual.clone();
        config[key] = value;
        let error = Config::parse(config.to_string().as_bytes(), "".as_ref()).unwrap_err();
        assert!(matches!(error, Error::UnsupportedModel(reason) if reason.contains(cause)));
    }
}
