//! Finds a query's statements and its `:name` arguments, outside its strings and comments.
//!
//! This is no parser. It knows only as much of each dialect as it takes to tell where a string or
//! a comment ends, and leaves the rest to the database.

use crate::topology::keys::database::DatabaseUrl;
use crate::topology::placeholder::is_name_char;
use crate::topology::sql_changes::Changes;

/// One SQL statement, cut at its arguments.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Statement {
    parts: Vec<Part>,
    /// The text after the last argument.
    tail: String,
    changes: Changes,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Part {
    text_before: String,
    argument: String,
}

impl Statement {
    /// The arguments, once for each place that takes one.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(|part| part.argument.as_str())
    }

    /// The text, with each argument in the form that `place` gives it and the database binds.
    pub fn text(&self, mut place: impl FnMut(&str) -> String) -> String {
        let mut text = String::new();
        for part in &self.parts {
            text += &part.text_before;
            text += &place(&part.argument);
        }
        text + &self.tail
    }

    /// What it says of the rows that it changes.
    pub fn changes(&self) -> Changes {
        self.changes
    }

    fn push_argument(&mut self, name: &str) {
        self.parts.push(Part {
            text_before: std::mem::take(&mut self.tail),
            argument: name.into(),
        });
    }

    fn is_blank(&self) -> bool {
        self.parts.is_empty() && self.tail.trim().is_empty()
    }
}

/// The statements of a query, without its comments.
pub(super) fn statements(query: &str, database: &DatabaseUrl) -> Result<Vec<Statement>, String> {
    let mut statements = Vec::new();
    let mut current = Statement::default();
    let mut tokens = Vec::new();
    let mut rest = query;
    while !rest.is_empty() {
        if let Some(length) = comment_length(rest, database) {
            current.tail.push(' ');
            rest = &rest[length..];
        } else if let Some(after) = rest.strip_prefix(';')
            && !is_inside_trigger(&tokens, database)
        {
            current.changes = Changes::of(&std::mem::take(&mut tokens));
            statements.push(std::mem::take(&mut current));
            rest = after;
        } else if let Some(named) = rest.strip_prefix(':')
            && named.starts_with(|c: char| c.is_alphabetic() || c == '_')
        {
            let (name, after) = named.split_at(word_length(named));
            current.push_argument(name);
            rest = after;
        } else {
            let (token, after) = rest.split_at(token_length(rest, database)?);
            current.tail += token;
            if !token.trim().is_empty() {
                tokens.push(token.to_lowercase());
            }
            rest = after;
        }
    }
    current.changes = Changes::of(&tokens);
    statements.push(current);
    statements.retain(|statement| !statement.is_blank());
    Ok(statements)
}

/// Whether these tokens begin a trigger of SQLite and do not end it. Its body has semicolons.
fn is_inside_trigger(tokens: &[String], database: &DatabaseUrl) -> bool {
    let words: Vec<&str> = tokens.iter().map(String::as_str).collect();
    let is_trigger = matches!(
        words[..],
        ["create", "trigger", ..] | ["create", "temp" | "temporary", "trigger", ..]
    );
    matches!(database, DatabaseUrl::Sqlite(_)) && is_trigger && !words.ends_with(&[";", "end"])
}

/// The length of the string, cast, word or single character that a text starts with.
fn token_length(text: &str, database: &DatabaseUrl) -> Result<usize, String> {
    if let Some(length) = quoted_length(text, database) {
        return Ok(length);
    }
    if text.starts_with("::") {
        return Ok("::".len());
    }
    // These would be the database's own placeholders, or those of a URL, and would stay unbound.
    let other_placeholders = match database {
        DatabaseUrl::Sqlite(_) => "?$@{",
        DatabaseUrl::Postgres(_) => "${",
        DatabaseUrl::Mysql(_) => "?{",
    };
    match text.chars().next() {
        Some(first) if other_placeholders.contains(first) => Err(format!(
            "`{first}` does not bind an argument; write `:name`, with the argument's name"
        )),
        Some(first) => Ok(word_length(text).max(first.len_utf8())),
        None => Ok(0),
    }
}

fn word_length(text: &str) -> usize {
    text.find(|c| !is_name_char(c) && c != '$')
        .unwrap_or(text.len())
}

/// The length of the comment that a text starts with, if it does.
fn comment_length(text: &str, database: &DatabaseUrl) -> Option<usize> {
    let is_mysql = matches!(database, DatabaseUrl::Mysql(_));
    // MySQL reads what follows `/*!` and `/*+`, so these are not comments.
    if let Some(inside) = text.strip_prefix("/*")
        && !inside.starts_with(['!', '+'])
    {
        return enclosed_length(text, "/*", "*/");
    }
    if let Some(inside) = text.strip_prefix("--")
        && (!is_mysql || inside.starts_with(char::is_whitespace))
    {
        return enclosed_length(text, "--", "\n");
    }
    if is_mysql {
        return enclosed_length(text, "#", "\n");
    }
    None
}

/// The length of the string or quoted name that a text starts with, if it does.
fn quoted_length(text: &str, database: &DatabaseUrl) -> Option<usize> {
    let between = |quote| enclosed_length(text, quote, quote);
    match database {
        DatabaseUrl::Sqlite(_) => between("'")
            .or_else(|| between("\""))
            .or_else(|| between("`"))
            .or_else(|| enclosed_length(text, "[", "]")),
        DatabaseUrl::Mysql(_) => escaped_length(text, "'", '\'')
            .or_else(|| escaped_length(text, "\"", '"'))
            .or_else(|| between("`")),
        DatabaseUrl::Postgres(_) => escaped_length(text, "E'", '\'')
            .or_else(|| escaped_length(text, "e'", '\''))
            .or_else(|| between("'"))
            .or_else(|| between("\""))
            .or_else(|| between(dollar_quote(text)?)),
    }
}

/// PostgreSQL's `$$` or `$tag$`, if a text starts with one.
fn dollar_quote(text: &str) -> Option<&str> {
    let after_tag = text.strip_prefix('$')?.trim_start_matches(is_name_char);
    let after_quote = after_tag.strip_prefix('$')?;
    Some(&text[..text.len() - after_quote.len()])
}

/// The length of what starts with `open` and runs up to and including `close`, or to the end.
fn enclosed_length(text: &str, open: &str, close: &str) -> Option<usize> {
    match text.strip_prefix(open)?.find(close) {
        Some(at) => Some(open.len() + at + close.len()),
        None => Some(text.len()),
    }
}

/// Like [`enclosed_length`], for a string in which a backslash escapes the next character.
fn escaped_length(text: &str, open: &str, close: char) -> Option<usize> {
    let mut chars = text.strip_prefix(open)?.char_indices();
    while let Some((at, c)) = chars.next() {
        if c == close {
            return Some(open.len() + at + close.len_utf8());
        }
        if c == '\\' {
            chars.next();
        }
    }
    Some(text.len())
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
                "SELECT ':a', [x:b], 'it''s ?'    <id>| <id_2>",
            ),
            (
                "sqlite:a",
                "CREATE TRIGGER t DELETE ON a BEGIN SELECT CASE WHEN 1 THEN 2 END; END; :x",
                "CREATE TRIGGER t DELETE ON a BEGIN SELECT CASE WHEN 1 THEN 2 END; END| <x>",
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
            let database = url.to_owned().try_into().unwrap();
            let texts: Vec<String> = statements(query, &database)
                .unwrap()
                .iter()
                .map(|statement| statement.text(|name| format!("<{name}>")))
                .collect();
            assert_eq!(texts.join("|"), expected);
        }
    }
}
