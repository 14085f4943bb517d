//! The tokenizer, for prompts and for the grammar engine.

use std::path::Path;

use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use reach_shared::model::text_calls::Turn;
use serde_json::Value;
use tokenizers::Tokenizer;

use crate::error::{Error, Result};

const START: &str = "<|im_start|>";
const END: &str = "<|im_end|>";

pub(crate) struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    start: u32,
    pub end: u32,
    /// What the model expects before everything else, if anything.
    pub opening: Vec<u32>,
    /// Whether text encodes to exactly its own bytes. SentencePiece adds a space, so forced text cannot be batched.
    exact: bool,
}

impl Vocabulary {
    /// `size` is the number of logits, which may be more than the tokenizer uses.
    pub(crate) fn parse(bytes: &[u8], path: &Path, size: usize) -> Result<Self> {
        let mut json: Value =
            serde_json::from_slice(bytes).map_err(|e| Error::bad_file(path, e))?;
        let mut marker = |name: &str| {
            let mut added = json.get_mut("added_tokens")?.as_array_mut()?.iter_mut();
            let token = added.find(|token| token["content"] == name)?;
            // Only special tokens are kept out of plain text, and some models do not mark these two.
            token["special"] = true.into();
            u32::try_from(token["id"].as_u64()?).ok()
        };
        let (Some(start), Some(end)) = (marker(START), marker(END)) else {
            return Err(Error::UnsupportedModel(format!(
                "its tokenizer lacks ChatML's {START} and {END}"
            )));
        };
        let mut words = llguidance::token_bytes_from_tokenizer_json(&json).map_err(|error| {
            Error::UnsupportedModel(format!("its tokenizer is of an unknown kind ({error})"))
        })?;
        if words.len() > size {
            return Err(Error::bad_file(
                path,
                format!("it has {} tokens and the model {size}", words.len()),
            ));
        }
        words.resize(size, Vec::new());
        let trie = TokTrie::from(&TokRxInfo::new(size as u32, end), &words);

        let mut tokenizer: Tokenizer =
            serde_json::from_value(json).map_err(|e| Error::bad_file(path, e))?;
        // This makes `<|im_end|>` in a customer's message plain text.
        tokenizer.set_encode_special_tokens(true);
        tokenizer
            .with_padding(None)
            .with_truncation(None)
            .map_err(Error::internal)?;
        let mut opening = tokenizer
            .encode_fast("", true)
            .map_err(Error::internal)?
            .get_ids()
            .to_vec();
        opening.retain(|&token| token != start && token != end);
        opening.truncate(1);
        let mut vocabulary = Self {
            tokenizer,
            trie,
            start,
            end,
            opening,
            exact: false,
        };
        vocabulary.exact = vocabulary.text(&vocabulary.encode("a")?) == "a";
        Ok(vocabulary)
    }

    fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self
            .tokenizer
            .encode_fast(text, false)
            .map_err(Error::internal)?
            .get_ids()
            .into())
    }

    pub(crate) fn push_turns(&self, turns: &[Turn], tokens: &mut Vec<u32>) -> Result<()> {
        for turn in turns {
            self.open_turn(&turn.role.to_string(), &turn.text, tokens)?;
            tokens.push(self.end);
            tokens.extend(self.encode("\n")?);
        }
        Ok(())
    }

    pub(crate) fn open_turn(&self, role: &str, text: &str, tokens: &mut Vec<u32>) -> Result<()> {
        tokens.push(self.start);
        tokens.extend(self.encode(&format!("{role}\n{text}"))?);
        Ok(())
    }

    pub(crate) fn text(&self, tokens: &[u32]) -> String {
        self.trie.decode_str(tokens)
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        let encode = |text: &str| {
            self.encode(text)
                .unwrap_or_else(|_| self.trie.greedy_tokenize(text.as_bytes()))
        };
        self.trie.tokenize_with_greedy_fallback(bytes, encode)
    }

    fn tokenize_is_canonical(&self) -> bool {
        self.exact
    }
}
