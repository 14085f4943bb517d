//! The places in a URL, a body or a query where an argument goes.

use serde::Deserialize;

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

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Splits a text at each `{name}`. Other braces are text.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut from) = (Vec::new(), 0);
    for (open, _) in text.match_indices('{') {
        let rest = &text[open + 1..];
        let name = rest.split(|c| !is_name_char(c) && c != '-').next().unwrap_or("");
        if !name.is_empty() && rest[name.len()..].starts_with('}') {
            pieces.extend([Piece::Text(&text[from..open]), Piece::Argument(name)]);
            from = open + name.len() + 2;
        }
    }
    pieces.push(Piece::Text(&text[from..]));
    pieces.retain(|piece| *piece != Piece::Text(""));
    pieces
}

/// A query with each `:name` numbered, which is the form that sqlx binds.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", description = "SQL, with `:name` for each argument.")]
pub struct Sql {
    pub text: String,
    /// The argument for `?1`, `?2` and so on.
    pub names: Vec<String>,
}

impl TryFrom<String> for Sql {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        const QUOTES: [(&str, &str); 6] =
            [("'", "'"), ("\"", "\""), ("`", "`"), ("[", "]"), ("--", "\n"), ("/*", "*/")];
        let (mut sql, mut rest) = (Self { text: String::new(), names: Vec::new() }, source.as_str());
        while let Some(first) = rest.chars().next() {
            let word = |text: &'_ str| text.find(|c| !is_name_char(c) && c != '$').unwrap_or(text.len());
            let length = if let Some((open, close)) = QUOTES.iter().find(|(open, _)| rest.starts_with(open)) {
                rest[open.len()..].find(close).map_or(rest.len(), |at| open.len() + at + close.len())
            } else if first == ':' && word(&rest[1..]) > 0 {
                let (name, after) = rest[1..].split_at(word(&rest[1..]));
                let number = sql.names.iter().position(|known| known == name).unwrap_or_else(|| {
                    sql.names.push(name.into());
                    sql.names.len() - 1
                });
                sql.text += &format!("?{}", number + 1);
                rest = after;
                continue;
            } else if "?$@{".contains(first) {
                return Err(format!("`{first}` does not bind an argument; write `:name`, with the argument's name"));
            } else {
                word(rest).max(first.len_utf8())
            };
            sql.text += &rest[..length];
            rest = &rest[length..];
        }
        Ok(sql)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_in_braces_is_a_placeholder() {
        use Piece::{Argument, Text};
        assert_eq!(pieces("/a/{id}{订单}/{ x }{}"), [Text("/a/"), Argument("id"), Argument("订单"), Text("/{ x }{}")]);
    }

    #[test]
    fn names_in_strings_and_comments_are_left_alone() {
        let sql = Sql::try_from(
            "SELECT ':a', \"x:b\", 'it''s ?' -- :c\nFROM t /* :d */ WHERE a = :id OR b = :id_2 OR c = :id".to_owned(),
        );
        let text = "SELECT ':a', \"x:b\", 'it''s ?' -- :c\nFROM t /* :d */ WHERE a = ?1 OR b = ?2 OR c = ?1";
        assert_eq!(sql, Ok(Sql { text: text.into(), names: vec!["id".into(), "id_2".into()] }));
    }
}
