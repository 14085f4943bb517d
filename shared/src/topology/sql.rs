//! Finds a query's statements and its `:name` arguments, outside its strings and comments.

use super::placeholder::is_name_char;
use super::{DatabaseUrl, SqlBackend};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Statement {
    /// Each argument's name, with the text before it.
    parts: Vec<(String, String)>,
    tail: String,
}

impl Statement {
    /// The arguments, once for each place that takes one.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|(_, name)| name.as_str())
    }

    /// The text, with each argument in the form that the database binds.
    pub fn text(&self, mut place: impl FnMut(&str) -> String) -> String {
        self.parts
            .iter()
            .map(|(before, name)| format!("{before}{}", place(name)))
            .collect::<String>()
            + &self.tail
    }
}

impl SqlBackend {
    /// SQLite splits statements itself, since its triggers have semicolons inside. Comments are left out.
    pub fn statements(&self) -> Result<Vec<Statement>, String> {
        let (mut statements, mut current, mut rest) =
            (Vec::new(), Statement::default(), self.query.as_str());
        let word = |text: &str| {
            text.find(|c| !is_name_char(c) && c != '$')
                .unwrap_or(text.len())
        };
        let foreign = match self.url {
            DatabaseUrl::Sqlite(_) => "?$@{",
            DatabaseUrl::Postgres(_) => "${",
            DatabaseUrl::Mysql(_) => "?{",
        };
        while let Some(first) = rest.chars().next() {
            let mut length = first.len_utf8();
            if let Some(comment) = comment(rest, &self.url) {
                length = comment;
                current.tail.push(' ');
            } else if first == ';' && !matches!(self.url, DatabaseUrl::Sqlite(_)) {
                statements.push(std::mem::take(&mut current));
            } else if first == ':' && rest[1..].starts_with(|c: char| c.is_alphabetic() || c == '_')
            {
                length += word(&rest[1..]);
                current
                    .parts
                    .push((std::mem::take(&mut current.tail), rest[1..length].into()));
            } else {
                length = match quoted(rest, &self.url) {
                    Some(length) => length,
                    None if foreign.contains(first) => {
                        return Err(format!(
                            "`{first}` does not bind an argument; write `:name`, with the argument's name"
                        ));
                    }
                    None if rest.starts_with("::") => 2,
                    None => word(rest).max(length),
                };
                current.tail += &rest[..length];
            }
            rest = &rest[length..];
        }
        statements.push(current);
        statements
            .retain(|statement| !(statement.parts.is_empty() && statement.tail.trim().is_empty()));
        Ok(statements)
    }
}

/// The length of what starts with `open` and runs up to and including `close`, or to the end.
fn span(text: &str, open: &str, close: &str) -> Option<usize> {
    let inner = text.strip_prefix(open)?;
    Some(
        inner
            .find(close)
            .map_or(text.len(), |at| open.len() + at + close.len()),
    )
}

/// MySQL's `/*!` and `/*+` are not comments.
fn comment(text: &str, database: &DatabaseUrl) -> Option<usize> {
    let block = span(text, "/*", "*/").filter(|_| !text[2..].starts_with(['!', '+']));
    match database {
        DatabaseUrl::Mysql(_) => {
            let dashes =
                span(text, "--", "\n").filter(|_| text[2..].starts_with(char::is_whitespace));
            block.or(dashes).or_else(|| span(text, "#", "\n"))
        }
        DatabaseUrl::Sqlite(_) | DatabaseUrl::Postgres(_) => {
            block.or_else(|| span(text, "--", "\n"))
        }
    }
}

fn quoted(text: &str, database: &DatabaseUrl) -> Option<usize> {
    let plain = |quote| span(text, quote, quote);
    let with_backslashes = |open: &str, close: char| {
        let mut escaped = false;
        let end = text.strip_prefix(open)?.find(|c| {
            !std::mem::take(&mut escaped) && {
                escaped = c == '\\';
                c == close
            }
        });
        Some(end.map_or(text.len(), |at| open.len() + at + 1))
    };
    match database {
        DatabaseUrl::Sqlite(_) => ["'", "\"", "`"]
            .into_iter()
            .find_map(plain)
            .or_else(|| span(text, "[", "]")),
        DatabaseUrl::Mysql(_) => with_backslashes("'", '\'')
            .or_else(|| with_backslashes("\"", '"'))
            .or_else(|| plain("`")),
        DatabaseUrl::Postgres(_) => {
            let tag = text.strip_prefix('$').and_then(|rest| {
                rest.find(|c| !is_name_char(c))
                    .filter(|at| rest[*at..].starts_with('$'))
            });
            let escaped = ["E'", "e'"]
                .into_iter()
                .find_map(|open| with_backslashes(open, '\''));
            escaped.or_else(|| {
                ["'", "\""]
                    .into_iter()
                    .chain(tag.map(|at| &text[..at + 2]))
                    .find_map(plain)
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_dialects_strings_and_comments_are_left_alone() {
        for (url, query, expected) in [
            (
                "sqlite:a",
                "SELECT ':a', [x:b], 'it''s ?' -- :c\n/* :d */ :id; :id_2",
                "SELECT ':a', [x:b], 'it''s ?'    <id>; <id_2>",
            ),
            (
                "postgres://h",
                "SELECT :id::int, $f$ :a; $f$, E'\\':b', j ? 'k', l[1:2]; :x;",
                "SELECT <id>::int, $f$ :a; $f$, E'\\':b', j ? 'k', l[1:2]| <x>",
            ),
            (
                "mysql://h",
                "SET @a := '\\';:b'; # :c;\n:id",
                "SET @a := '\\';:b'|  <id>",
            ),
        ] {
            let sql = SqlBackend {
                url: url.to_owned().try_into().unwrap(),
                query: query.into(),
                init: None,
                max_rows: None,
            };
            let texts = sql
                .statements()
                .unwrap()
                .into_iter()
                .map(|statement| statement.text(|name| format!("<{name}>")));
            assert_eq!(Vec::from_iter(texts).join("|"), expected);
        }
    }
}
