//! Models that come as GGUF files.

use std::fs;
use std::path::Path;

use candle_core::Device;
use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::Value;
use serde_json::json;
use tempfile::TempDir;

use super::downloads::{Script, hub, prepare};
use super::families::{ROUNDING, distance, families};
use super::tiny::{Tiny, logits};
use super::tiny_gguf::TinyGguf;
use super::{WAITING, complete_once, request};
use crate::cache::chat_model;
use crate::chat::engine::Engine;
use crate::encoding::Encoding;
use crate::error::Result;
use crate::gguf::Gguf;
use crate::gguf::names::Models;
use crate::settings::Settings;

fn open(tiny: &Tiny, path: &Path) -> Result<Engine> {
    let settings = Settings {
        model: path.to_str().unwrap().into(),
        ..tiny.settings()
    };
    chat_model::open(&settings, &WAITING)
}

fn write_and_open(tiny: &Tiny, gguf: &TinyGguf) -> Result<Engine> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("tiny.gguf");
    gguf.write(&path);
    open(tiny, &path)
}

#[test]
fn each_family_scores_as_it_does_from_safetensors() {
    for family in families() {
        let tiny = Tiny::with(family.clone());
        let engine = write_and_open(&tiny, &TinyGguf::new(&tiny, GgmlDType::F32)).unwrap();
        let distance = distance(&logits(&engine), &logits(&tiny.engine()));
        // GGUF has the scaling as rounded numbers. All else is the very same.
        let is_scaled = family["rope_scaling"].is_object();
        let limit = if is_scaled { ROUNDING } else { 0.0 };
        assert!(distance <= limit, "{distance} for {family}");
    }
}

#[test]
fn each_quantisation_is_as_near_as_its_bits_allow() {
    let tiny = Tiny::with(json!({"intermediate_size": 256, "head_dim": 64}));
    let exact = logits(&tiny.engine());
    for (dtype, limit) in [
        (GgmlDType::F16, ROUNDING),
        (GgmlDType::BF16, ROUNDING),
        (GgmlDType::Q8_0, ROUNDING),
        (GgmlDType::Q6K, 0.2),
        (GgmlDType::Q5K, 0.3),
        (GgmlDType::Q5_0, 0.3),
        (GgmlDType::Q4K, 0.5),
        (GgmlDType::Q4_0, 0.5),
    ] {
        let engine = write_and_open(&tiny, &TinyGguf::new(&tiny, dtype)).unwrap();
        let distance = distance(&logits(&engine), &exact);
        assert!(distance < limit, "{distance} for {dtype:?}");
    }
}

#[test]
fn each_quantisation_is_read_as_candle_reads_it_and_four_bits_stay_four() {
    use GgmlDType::*;
    let tiny = Tiny::with(json!({"intermediate_size": 256, "head_dim": 64}));
    let path = tiny.folder.path().join("tiny.gguf");
    let mut cached_bytes = Vec::new();
    for dtype in [
        F16, BF16, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2K, Q3K, Q4K, Q5K, Q6K,
    ] {
        let gguf = TinyGguf::new(&tiny, dtype);
        gguf.write(&path);
        let stored = gguf.tensors["blk.0.ffn_up.weight"].dequantize(&Device::Cpu);
        let expected: Vec<f32> = stored.unwrap().flatten_all().unwrap().to_vec1().unwrap();

        let opened = Gguf::open(std::slice::from_ref(&path)).unwrap();
        let tensors = opened.into_tensors(&tiny.config).unwrap();
        let tensor = &tensors["model.layers.0.mlp.up_proj.weight"];
        let all = 0..expected.len();
        assert!(
            distance(&tensor.read(all.clone()).unwrap(), &expected) < 1e-6,
            "{dtype:?}"
        );
        if tensor.encoding.has_four_bits() {
            let repacked = Encoding::Q4_1.decode(&tensor.read_four_bits(all).unwrap());
            assert!(distance(&repacked, &expected) < 2e-3, "{dtype:?}");
        }
        if matches!(dtype, Q8_0 | Q4K) {
            open(&tiny, &path).unwrap();
            let weights = tiny.cached("models")[0].join("weights-2.q8");
            cached_bytes.push(weights.metadata().unwrap().len());
        }
    }
    assert!(
        cached_bytes[1] * 10 < cached_bytes[0] * 6,
        "{cached_bytes:?}"
    );
}

#[test]
fn a_header_with_any_byte_changed_is_read_or_refused() {
    let tiny = Tiny::new();
    let path = tiny.folder.path().join("tiny.gguf");
    TinyGguf::new(&tiny, GgmlDType::Q4_0).write(&path);
    let mut header = fs::read(&path).unwrap();
    header.truncate(8000);
    let mut random = fastrand::Rng::with_seed(6);
    let mut refused = 0;
    for _ in 0..300 {
        let mut damaged = header.clone();
        damaged[random.usize(..header.len())] = random.u8(..);
        fs::write(&path, damaged).unwrap();
        refused += usize::from(Gguf::open(std::slice::from_ref(&path)).is_err());
    }
    assert!((30..300).contains(&refused), "{refused}");
}

#[test]
fn the_tokenizer_and_the_template_are_the_files_own() {
    let tiny = Tiny::new();
    let mut gguf = TinyGguf::new(&tiny, GgmlDType::Q8_0);
    let mut asking = request("a 1234");
    asking.instructions.clear();
    for (rule, expected) in [
        ("llama-bpe", "<|im_start|>/[/a/ /12/3/4/]/<|im_end|>"),
        ("qwen2", "<|im_start|>/[/a/ /1/2/3/4/]/<|im_end|>"),
        ("smollm", "<|im_start|>/[/a/ /1/2/3/4/]/<|im_end|>"),
    ] {
        gguf.set("tokenizer.ggml.pre", rule);
        let engine = write_and_open(&tiny, &gguf).unwrap();
        let tokens = engine.vocabulary.prompt(&asking).unwrap().tokens;
        let spelt: Vec<_> = tokens
            .chunks(1)
            .map(|token| engine.vocabulary.text(token))
            .collect();
        assert_eq!(spelt.join("/"), expected);
        let reply = complete_once(engine, &asking, 40);
        assert!(!reply.text.is_empty() && !reply.text.contains("[PAD"));
    }
}

#[test]
fn a_folder_may_hold_one_model_in_parts_and_a_replaced_file_is_noticed() {
    let tiny = Tiny::new();
    let folder = TempDir::new().unwrap();
    TinyGguf::new(&tiny, GgmlDType::F32).write_split(folder.path(), "tiny");
    let first = logits(&open(&tiny, folder.path()).unwrap());
    assert_eq!(first, logits(&tiny.engine()));

    TinyGguf::new(&tiny, GgmlDType::Q4_0).write_split(folder.path(), "tiny");
    assert_ne!(logits(&open(&tiny, folder.path()).unwrap()), first);

    fs::write(folder.path().join("other.gguf"), "").unwrap();
    let error = open(&tiny, folder.path()).err().unwrap().to_string();
    assert!(
        error.contains("[other.gguf, tiny-00001-of-00002.gguf]"),
        "{error}"
    );
}

#[test]
fn a_model_that_cannot_run_is_turned_down_with_its_cause() {
    let tiny = Tiny::new();
    let refusal = |change: &dyn Fn(&mut TinyGguf)| {
        let mut gguf = TinyGguf::new(&tiny, GgmlDType::Q8_0);
        change(&mut gguf);
        write_and_open(&tiny, &gguf).err().unwrap().to_string()
    };
    for (key, value, cause) in [
        (
            "general.architecture",
            "gemma3",
            "its architecture is \"gemma3\"",
        ),
        ("tokenizer.ggml.model", "llama", "not byte-level BPE"),
        ("tokenizer.ggml.pre", "tekken", "`tekken`"),
        ("llama.rope.scaling.type", "yarn", "RoPE scaling"),
        ("llama.block_count", "two", "no valid llama.block_count"),
        (
            "llama.attention.head_count_kv",
            "two",
            "tiny.gguf: invalid type",
        ),
    ] {
        let error = refusal(&|gguf| gguf.set(key, value));
        assert!(error.contains(cause), "{error}");
    }
    let experts = refusal(&|gguf| {
        drop(
            gguf.metadata
                .insert("llama.expert_count".into(), Value::U32(8)),
        )
    });
    assert!(experts.contains("mixture of experts"));
    assert!(
        refusal(&|gguf| gguf.add_vector("blk.0.ffn_up.bias", &[0.0; 64])).contains("ffn_up.bias")
    );
    assert!(refusal(&|gguf| gguf.add_vector("output_norm.weight", &[1.0; 64])).contains("shape"));
    assert!(
        refusal(&|gguf| gguf.add_vector("output_norm.weight", &[f32::NAN; 256]))
            .contains("not numbers")
    );
    assert!(refusal(&|gguf| drop(gguf.tensors.remove("blk.1.attn_v.weight"))).contains("lack"));
}

#[test]
fn a_damaged_file_is_named_with_what_is_wrong() {
    let tiny = Tiny::new();
    let path = tiny.folder.path().join("tiny.gguf");
    TinyGguf::new(&tiny, GgmlDType::Q8_0).write(&path);
    let sound = fs::read(&path).unwrap();

    // A vector's type follows its name, its number of dimensions and its length.
    let name = b"output_norm.weight";
    let name_start = sound
        .windows(name.len())
        .position(|bytes| bytes == name)
        .unwrap();
    let mut with_iq4_xs = sound.clone();
    with_iq4_xs[name_start + name.len() + 4 + 8] = 23;

    for (bytes, cause) in [
        (&sound[..sound.len() - 100], "it is cut short"),
        (&sound[..3000], "its header is damaged"),
        (&[], "its header is damaged"),
        (b"<!DOCTYPE html>", "it is not a GGUF file"),
        (&with_iq4_xs, "a quantisation that cannot be read"),
    ] {
        fs::write(&path, bytes).unwrap();
        let error = open(&tiny, &path).err().unwrap().to_string();
        assert!(
            error.contains("tiny.gguf") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_quantisation_is_found_by_the_end_of_a_name() {
    let names = [
        "m-BF16",
        "m.f16",
        "m-IQ4_XS",
        "m-Q4_K_M",
        "m-UD-Q4_K_M",
        "m-Q6_K",
        "mmproj-Q8_0",
    ];
    let models = Models::among(names.map(|name| format!("{name}.gguf")).into(), "test/m");
    assert_eq!(models.preferred().unwrap(), "m-Q6_K.gguf");
    assert_eq!(models.named("F16").unwrap(), "m.f16.gguf");
    assert_eq!(models.named("m-q4_k_m.gguf").unwrap(), "m-Q4_K_M.gguf");
    for (wanted, cause) in [
        ("Q4_K_M", "several"),
        ("Q4_K", "no GGUF model"),
        ("IQ4_XS", "cannot be read"),
    ] {
        assert!(
            models
                .named(wanted)
                .unwrap_err()
                .to_string()
                .contains(cause)
        );
    }
}

#[tokio::test]
async fn only_the_chosen_files_of_a_repository_are_fetched_and_only_once() {
    let tiny = Tiny::new();
    let folder = tiny.folder.path();
    TinyGguf::new(&tiny, GgmlDType::Q8_0).write(&folder.join("tiny-Q8_0.gguf"));
    TinyGguf::new(&tiny, GgmlDType::Q4_0).write_split(folder, "tiny-q4_0");
    // Many repositories of GGUF files have a config, but no tokenizer.
    fs::remove_file(folder.join("tokenizer.json")).unwrap();

    for (model, expected) in [
        ("test/tiny", &["tiny-Q8_0.gguf"][..]),
        (
            "test/tiny:Q4_0",
            &[
                "tiny-q4_0-00001-of-00002.gguf",
                "tiny-q4_0-00002-of-00002.gguf",
            ],
        ),
    ] {
        let (client, script) = hub(&tiny, model, Script::default()).await;
        prepare(&client()).await.unwrap();
        let seen = std::mem::take(&mut script.lock().unwrap().seen);
        let names = seen.iter().map(|(name, _)| name);
        assert_eq!(
            names
                .filter(|name| name.ends_with(".gguf"))
                .collect::<Vec<_>>(),
            expected
        );

        client().complete(&request("hi"), 0.0, 1).await.unwrap();
        assert_eq!(script.lock().unwrap().seen, []);
    }
    assert!(
        tiny.cached("models")
            .iter()
            .all(|model| !model.join("download").exists())
    );
}

#[tokio::test]
async fn a_repository_that_will_not_do_is_turned_down_before_its_files_are_fetched() {
    let tiny = Tiny::new();
    fs::write(tiny.folder.path().join("tiny-Q8_0.gguf"), "").unwrap();
    for (model, architecture, cause) in [
        (
            "test/tiny:Q5_K_M",
            None,
            "its GGUF files are [tiny-Q8_0.gguf]",
        ),
        ("test/tiny:Q8_0", Some("gemma3"), "gemma3"),
    ] {
        let (client, script) = hub(&tiny, model, Script::default()).await;
        script.lock().unwrap().architecture = architecture;
        let error = prepare(&client()).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(script.lock().unwrap().seen, []);
    }
}
