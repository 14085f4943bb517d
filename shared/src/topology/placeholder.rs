//! The places in a URL, a body or a command where an argument goes.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(&'a str),
    Argument(&'a str),
}

impl<'a> Piece<'a> {
    pub fn argument(self) -> Option<&'a str> {
        match self {
            Self::Argument(name) => Some(name),
            Self::Text(_) => None,
        }
    }
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Splits a text at each `{name}`. Other braces are text.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut from) = (Vec::new(), 0);
    for (open, _) in text.match_indices('{') {
        let rest = &text[open + 1..];
        let name = rest
            .split(|c| !is_name_char(c) && c != '-')
            .next()
            .unwrap_or("");
        if !name.is_empty() && rest[name.len()..].starts_with('}') {
            pieces.extend([Piece::Text(&text[from..open]), Piece::Argument(name)]);
            from = open + name.len() + 2;
        }
    }
    pieces.push(Piece::Text(&text[from..]));
    pieces.retain(|piece| *piece != Piece::Text(""));
    pieces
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
