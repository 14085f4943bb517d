//! Turns text into tokens and back, for prompts and for the grammar.
//!
//! Prompts are in ChatML, where a turn is `<|im_start|>ROLE\nTEXT<|im_end|>\n`. The two markers are
//! only ever added as tokens. Text that spells one stays text, so a customer cannot end their turn
//! and start one as the system.

use std::path::Path;

use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use reach_shared::model::text_calls::{Role, Turn};
use serde_json::Value;
use tokenizers::Tokenizer;

use crate::error::{Error, Result};

const START_OF_TURN: &str = "<|im_start|>";
const END_OF_TURN: &str = "<|im_end|>";

/// A model's tokens.
pub(crate) struct Vocabulary {
    tokenizer: Tokenizer,
    /// The bytes of each token, in the form in which llguidance searches them.
    trie: TokTrie,
    start_of_turn: u32,
    pub end_of_turn: u32,
    /// The token that the model expects before everything else, if any.
    pub opening: Vec<u32>,
    /// Whether text encodes to exactly its own bytes. SentencePiece adds a space, and then text
    /// that the grammar forces cannot be fed as a batch.
    is_exact: bool,
}

impl Vocabulary {
    /// Parses the contents of the `tokenizer.json` at `path`. `size` is the number of the model's
    /// logits, which may be more than the tokenizer uses.
    pub(crate) fn parse(bytes: &[u8], path: &Path, size: usize) -> Result<Self> {
        let bad_file = |error| Error::bad_file(path, error);
        let mut json: Value = serde_json::from_slice(bytes).map_err(bad_file)?;
        let no_markers = || {
            Error::UnsupportedModel(format!(
                "its tokenizer lacks ChatML's {START_OF_TURN} and {END_OF_TURN}"
            ))
        };
        let start_of_turn = make_special(&mut json, START_OF_TURN).ok_or_else(no_markers)?;
        let end_of_turn = make_special(&mut json, END_OF_TURN).ok_or_else(no_markers)?;

        let token_bytes = token_bytes(&json, path, size)?;
        let trie = TokTrie::from(&TokRxInfo::new(size as u32, end_of_turn), &token_bytes);

        let mut tokenizer: Tokenizer = serde_json::from_value(json).map_err(bad_file)?;
        // This has special tokens in a text encoded like any other text.
        tokenizer.set_encode_special_tokens(true);
        tokenizer
            .with_padding(None)
            .with_truncation(None)
            .map_err(Error::internal)?;

        // Encoding an empty text shows what the tokenizer puts around every text.
        let around_text = tokenizer.encode_fast("", true).map_err(Error::internal)?;
        let mut opening = around_text.get_ids().to_vec();
        opening.retain(|&token| token != start_of_turn && token != end_of_turn);
        opening.truncate(1);

        let is_exact = trie.decode_str(&encode(&tokenizer, "a")?) == "a";
        Ok(Self {
            tokenizer,
            trie,
            start_of_turn,
            end_of_turn,
            opening,
            is_exact,
        })
    }

    /// Appends whole turns to `tokens`.
    pub(crate) fn push_turns(&self, turns: &[Turn], tokens: &mut Vec<u32>) -> Result<()> {
        for turn in turns {
            self.open_turn(turn.role, &turn.text, tokens)?;
            tokens.push(self.end_of_turn);
            tokens.extend(encode(&self.tokenizer, "\n")?);
        }
        Ok(())
    }

    /// Appends a turn that begins with `text`, and is not ended.
    pub(crate) fn open_turn(&self, role: Role, text: &str, tokens: &mut Vec<u32>) -> Result<()> {
        tokens.push(self.start_of_turn);
        tokens.extend(encode(&self.tokenizer, &format!("{role}\n{text}"))?);
        Ok(())
    }

    /// The text that these tokens spell.
    pub(crate) fn text(&self, tokens: &[u32]) -> String {
        self.trie.decode_str(tokens)
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| {
            encode(&self.tokenizer, text)
                .unwrap_or_else(|_| self.trie.greedy_tokenize(text.as_bytes()))
        })
    }

    fn tokenize_is_canonical(&self) -> bool {
        self.is_exact
    }
}

/// The tokens of a text, with nothing added around it.
fn encode(tokenizer: &Tokenizer, text: &str) -> Result<Vec<u32>> {
    let encoding = tokenizer
        .encode_fast(text, false)
        .map_err(Error::internal)?;
    Ok(encoding.get_ids().into())
}

/// Marks an added token as special, and returns its id. Only special tokens are kept out of plain
/// text, and some models do not mark ChatML's two.
fn make_special(tokenizer_json: &mut Value, content: &str) -> Option<u32> {
    let added = tokenizer_json.get_mut("added_tokens")?.as_array_mut()?;
    let token = added.iter_mut().find(|token| token["content"] == content)?;
    token["special"] = true.into();
    u32::try_from(token["id"].as_u64()?).ok()
}

/// The bytes of each of `size` tokens. Those that the tokenizer does not use have none.
fn token_bytes(tokenizer_json: &Value, path: &Path, size: usize) -> Result<Vec<Vec<u8>>> {
    let mut tokens =
        llguidance::token_bytes_from_tokenizer_json(tokenizer_json).map_err(|error| {
            Error::UnsupportedModel(format!("its tokenizer is of an unknown kind ({error})"))
        })?;
    if tokens.len() > size {
        let reason = format!("it has {} tokens and the model {size}", tokens.len());
        return Err(Error::bad_file(path, reason));
    }
    tokens.resize(size, Vec::new());
    Ok(tokens)
}
