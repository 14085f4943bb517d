//! The places in a URL, a body or a command where an argument goes.
//!
//! They are written `{name}`. Unlike a template, a placeholder takes one argument as one piece, so
//! the backend can escape it for the place where it stands.

/// A part of a text with placeholders.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Piece<'a> {
    /// Text that stays as it is.
    Text(&'a str),
    /// The name of the argument that goes here.
    Argument(&'a str),
}

impl<'a> Piece<'a> {
    /// The argument's name, if this is a placeholder.
    pub fn argument(self) -> Option<&'a str> {
        match self {
            Self::Argument(name) => Some(name),
            Self::Text(_) => None,
        }
    }
}

/// Whether an argument's name may have this character wherever it is mentioned.
pub(super) fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Splits a text at each `{name}`. Other braces are text.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut text_start = 0;
    for (open, _) in text.match_indices('{') {
        if let Some(name) = name_before_brace(&text[open + 1..]) {
            pieces.push(Piece::Text(&text[text_start..open]));
            pieces.push(Piece::Argument(name));
            text_start = open + name.len() + "{}".len();
        }
    }
    pieces.push(Piece::Text(&text[text_start..]));
    pieces.retain(|piece| *piece != Piece::Text(""));
    pieces
}

/// The name that a text starts with, if a closing brace follows it.
fn name_before_brace(text: &str) -> Option<&str> {
    let end = text.find(|c| !is_name_char(c) && c != '-')?;
    if end > 0 && text[end..].starts_with('}') {
        Some(&text[..end])
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_in_braces_is_a_placeholder() {
        use Piece::{Argument, Text};
        assert_eq!(
            pieces("/a/{id}{订单}/{ x }{}"),
            [
                Text("/a/"),
                Argument("id"),
                Argument("订单"),
                Text("/{ x }{}")
            ]
        );
    }
}
