//! Translates the vocabulary of a GGUF file into a `tokenizer.json`.
//!
//! GGUF holds the tokens and their merges. Of the rule that first splits a text into words it holds
//! only a name, so the rules of the families that run here are written out below.

use reach_shared::json::Object;
use serde_json::{Value, json};

use super::Gguf;
use crate::error::{Error, Result};

/// The kinds of token that are not ordinary, by their numbers in `tokenizer.ggml.token_type`.
const CONTROL: u64 = 3;
const USER_DEFINED: u64 = 4;
const UNUSED: u64 = 5;

pub(super) fn translate(gguf: &Gguf) -> Result<Value> {
    if gguf.required("tokenizer.ggml.model", Value::as_str)? != "gpt2" {
        let reason = "its tokenizer is not byte-level BPE, the only kind that is read from GGUF";
        return Err(Error::UnsupportedModel(reason.into()));
    }
    let splitting = Splitting::named(gguf.required("tokenizer.ggml.pre", Value::as_str)?)?;
    let tokens = gguf.required("tokenizer.ggml.tokens", Value::as_array)?;
    let kinds = &gguf.metadata["tokenizer.ggml.token_type"];

    let mut vocabulary = Object::new();
    let mut added = Vec::new();
    for (id, token) in tokens.iter().enumerate() {
        let kind = kinds[id].as_u64();
        if kind != Some(UNUSED) {
            vocabulary.insert(token.as_str().unwrap_or_default().into(), id.into());
        }
        if matches!(kind, Some(CONTROL | USER_DEFINED)) {
            added.push(json!({
                "id": id,
                "content": token,
                "special": kind == Some(CONTROL),
                "single_word": false,
                "lstrip": false,
                "rstrip": false,
                "normalized": false,
            }));
        }
    }
    let normalizer = match splitting {
        Splitting::Qwen2 => json!({"type": "NFC"}),
        _ => Value::Null,
    };
    Ok(json!({
        "added_tokens": added,
        "normalizer": normalizer,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitting.steps()},
        "post_processor": opening_token(gguf),
        "decoder": to_bytes(false),
        "model": {
            "type": "BPE",
            "ignore_merges": splitting == Splitting::Llama3,
            "vocab": vocabulary,
            "merges": gguf.required("tokenizer.ggml.merges", Value::as_array)?,
        },
    }))
}

/// The part of a `tokenizer_config.json` that the chat template needs.
pub(super) fn template(gguf: &Gguf) -> Value {
    json!({
        "chat_template": gguf.metadata["tokenizer.chat_template"],
        "bos_token": spelling(gguf, &gguf.metadata["tokenizer.ggml.bos_token_id"]),
        "eos_token": spelling(gguf, &gguf.metadata["tokenizer.ggml.eos_token_id"]),
    })
}

fn spelling<'a>(gguf: &'a Gguf, id: &Value) -> Option<&'a Value> {
    gguf.metadata["tokenizer.ggml.tokens"].get(id.as_u64()? as usize)
}

/// The step that puts a token before every text, if the model expects one.
fn opening_token(gguf: &Gguf) -> Option<Value> {
    if gguf.metadata["tokenizer.ggml.add_bos_token"] != true {
        return None;
    }
    let id = &gguf.metadata["tokenizer.ggml.bos_token_id"];
    let steps = json!([
        {"SpecialToken": {"id": "bos", "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
    ]);
    Some(json!({
        "type": "TemplateProcessing",
        "single": steps,
        "pair": steps,
        "special_tokens": {"bos": {"id": "bos", "ids": [id], "tokens": [spelling(gguf, id)?]}},
    }))
}

/// A rule for splitting a text into words.
#[derive(Clone, Copy, PartialEq)]
enum Splitting {
    /// Keeps up to three digits together. SmolLM3 has it too.
    Llama3,
    /// Is Llama 3's, but with each digit apart.
    Qwen2,
    /// Is GPT-2's, with each digit apart. SmolLM2 and Granite have it.
    StarCoder,
}

impl Splitting {
    fn named(name: &str) -> Result<Self> {
        match name {
            "llama-bpe" | "llama3" | "llama-v3" | "smaug-bpe" => Ok(Self::Llama3),
            "qwen2" => Ok(Self::Qwen2),
            "smollm" | "refact" | "starcoder" => Ok(Self::StarCoder),
            _ => Err(Error::UnsupportedModel(format!(
                "its tokenizer splits text by an unknown rule, `{name}`"
            ))),
        }
    }

    fn steps(self) -> [Value; 2] {
        match self {
            Self::Llama3 => [split_words(3), to_bytes(false)],
            Self::Qwen2 => [split_words(1), to_bytes(false)],
            Self::StarCoder => [
                json!({"type": "Digits", "individual_digits": true}),
                to_bytes(true),
            ],
        }
    }
}

fn split_words(most_digits: usize) -> Value {
    let words = [
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)",
        r"[^\r\n\p{L}\p{N}]?\p{L}+",
        &format!(r"\p{{N}}{{1,{most_digits}}}"),
        r" ?[^\s\p{L}\p{N}]+[\r\n]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    ];
    json!({
        "type": "Split",
        "pattern": {"Regex": words.join("|")},
        "behavior": "Isolated",
        "invert": false,
    })
}

/// The step that spells each byte as a character, and may first split words as GPT-2 does.
fn to_bytes(splits_words: bool) -> Value {
    json!({
        "type": "ByteLevel",
        "add_prefix_space": false,
        "trim_offsets": false,
        "use_regex": splits_words,
    })
}
