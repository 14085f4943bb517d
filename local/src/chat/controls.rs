//! Tells a model's control tokens, such as `<|im_end|>`, from text that merely spells them.
//!
//! A chat template gives one string, in which its own markers and the messages are mixed. So each
//! message is [escaped](Controls::escape) before the template sees it, and the string is then
//! [split](Controls::split) at the markers that are still whole. A customer thus cannot end their
//! turn and start one as the system.

use serde_json::Value;

/// Breaks up the spelling of a control token. It and the next are Unicode noncharacters, which are
/// set aside for a program's own use.
const BREAK: char = '\u{FDD0}';
/// Stands for today's date in a template. A line that holds it is left out: the true date would
/// make a new prefix every day, and the runtime tells it in the conversation anyway.
pub(super) const DATE: char = '\u{FDD1}';

/// A part of a prompt.
#[derive(Debug, PartialEq)]
pub(crate) enum Piece {
    Control(u32),
    Text(String),
}

/// A model's control tokens.
#[derive(Default)]
pub(crate) struct Controls {
    /// The longest come first, so that one which starts with another wins.
    tokens: Vec<Control>,
    /// The characters that any of them starts with.
    initials: Vec<char>,
}

struct Control {
    id: u32,
    spelling: String,
}

impl Controls {
    /// Finds the control tokens in a `tokenizer.json`, and marks each as special there, since only
    /// special tokens are kept out of plain text. Many models do not mark tags like `<tool_call>`.
    pub(crate) fn mark(tokenizer_json: &mut Value) -> Self {
        let mut controls = Self::default();
        let added = tokenizer_json.get_mut("added_tokens");
        for token in added.and_then(Value::as_array_mut).into_iter().flatten() {
            let spelling = token["content"].as_str().unwrap_or_default().to_owned();
            let is_tag = spelling.starts_with('<') && spelling.ends_with('>');
            if (is_tag || token["special"] == true)
                && let Some(id) = token["id"].as_u64().and_then(|id| u32::try_from(id).ok())
                && let [initial, _, ..] = spelling.chars().collect::<Vec<_>>()[..]
            {
                token["special"] = true.into();
                controls.tokens.push(Control { id, spelling });
                if !controls.initials.contains(&initial) {
                    controls.initials.push(initial);
                }
            }
        }
        let tokens = &mut controls.tokens;
        tokens.sort_by_key(|token| std::cmp::Reverse(token.spelling.len()));
        controls
    }

    pub(super) fn has(&self, spelling: &str) -> bool {
        self.tokens.iter().any(|token| token.spelling == spelling)
    }

    /// Changes a text so that [`split`](Self::split) gives it back as plain text.
    pub(super) fn escape(&self, text: &str) -> String {
        let text = text.replace(DATE, "");
        let mut escaped = String::with_capacity(text.len());
        for (index, character) in text.char_indices() {
            escaped.push(character);
            if self.at_start_of(&text[index..]).is_some() {
                escaped.push(BREAK);
            }
        }
        escaped
    }

    /// Escapes every string and key of a JSON value.
    pub(super) fn escape_json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.escape(text).into(),
            Value::Array(items) => items.iter().map(|item| self.escape_json(item)).collect(),
            Value::Object(fields) => fields
                .iter()
                .map(|(key, field)| (self.escape(key), self.escape_json(field)))
                .collect(),
            other => other.clone(),
        }
    }

    /// Splits what a template gave into control tokens and the plain text between them.
    pub(super) fn split(&self, rendered: &str) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let mut text_start = 0;
        for (index, _) in rendered.char_indices() {
            if index >= text_start
                && let Some(token) = self.at_start_of(&rendered[index..])
            {
                pieces.extend(plain_text(&rendered[text_start..index]));
                pieces.push(Piece::Control(token.id));
                text_start = index + token.spelling.len();
            }
        }
        pieces.extend(plain_text(&rendered[text_start..]));
        pieces
    }

    fn at_start_of(&self, text: &str) -> Option<&Control> {
        if !text.starts_with(&self.initials[..]) {
            return None;
        }
        let mut tokens = self.tokens.iter();
        tokens.find(|token| text.starts_with(&token.spelling))
    }
}

/// The text between two control tokens as the model reads it, unless nothing is left.
fn plain_text(escaped: &str) -> Option<Piece> {
    let lines = escaped.split_inclusive('\n');
    let undated: String = lines.filter(|line| !line.contains(DATE)).collect();
    let text = undated.replace(BREAK, "");
    if text.is_empty() {
        None
    } else {
        Some(Piece::Text(text))
    }
}
