//! Turns text into tokens and back, for prompts and for the grammar.

use std::path::Path;

use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use reach_shared::model::message::ModelRequest;
use serde_json::Value;
use tokenizers::Tokenizer;

use super::controls::{Controls, Piece};
use super::template::TemplateSource;
use super::wording::Wording;
use crate::error::{Error, Result};

/// A request as tokens. It ends where the model's reply begins.
pub(crate) struct Prompt {
    pub tokens: Vec<u32>,
    /// How many of the tokens are the same in every run: the instructions, tools and examples.
    pub fixed_length: usize,
}

impl Prompt {
    pub(crate) fn fixed_tokens(&self) -> &[u32] {
        &self.tokens[..self.fixed_length]
    }
}

/// A model's tokens.
pub(crate) struct Vocabulary {
    tokenizer: Tokenizer,
    /// The bytes of each token, in the form in which llguidance searches them.
    trie: TokTrie,
    pub wording: Wording,
    pub end_of_turn: u32,
    /// The token that the model expects before everything else, if any.
    opening: Option<u32>,
    /// Whether text encodes to exactly its own bytes. SentencePiece adds a space, and then text
    /// that the grammar forces cannot be fed as a batch.
    is_exact: bool,
}

impl Vocabulary {
    /// Takes a `tokenizer.json` that was read from `path`. `size` is the number of the model's
    /// logits, which may be more than the tokenizer uses.
    pub(crate) fn new(
        mut json: Value,
        path: &Path,
        template: &TemplateSource,
        size: usize,
    ) -> Result<Self> {
        let bad_file = |error| Error::bad_file(path, error);
        let wording = Wording::new(template, Controls::mark(&mut json))?;
        let end_of_turn = wording.end_of_turn()?;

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
        let first = around_text.get_ids().first().copied();
        let opening = first.filter(|&token| token != end_of_turn);

        let is_exact = trie.decode_str(&encode(&tokenizer, "a")?) == "a";
        Ok(Self {
            tokenizer,
            trie,
            wording,
            end_of_turn,
            opening,
            is_exact,
        })
    }

    pub(crate) fn prompt(&self, request: &ModelRequest) -> Result<Prompt> {
        let worded = self.wording.word(request)?;
        let mut tokens = Vec::new();
        if let Some(opening) = self.opening
            && worded.pieces.first() != Some(&Piece::Control(opening))
        {
            tokens.push(opening);
        }
        let (fixed, of_the_run) = worded.pieces.split_at(worded.fixed_pieces);
        self.push_pieces(fixed, &mut tokens)?;
        let fixed_length = tokens.len();
        self.push_pieces(of_the_run, &mut tokens)?;
        Ok(Prompt {
            tokens,
            fixed_length,
        })
    }

    fn push_pieces(&self, pieces: &[Piece], tokens: &mut Vec<u32>) -> Result<()> {
        for piece in pieces {
            match piece {
                Piece::Control(token) => tokens.push(*token),
                Piece::Text(text) => tokens.extend(encode(&self.tokenizer, text)?),
            }
        }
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
