//! Expands `${NAME}` and `${NAME:-default}` in the file's strings.
//!
//! It runs after parsing, so a variable's value can never add keys to the file.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::topology::load::report::Problem;
use crate::topology::secret::Redactor;

/// Looks an environment variable up.
pub(crate) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Under these keys, at any depth, what comes from the environment is taken for a secret.
const SECRET_KEYS: [&str; 5] = ["api_key", "base_url", "headers", "http", "url"];

/// Expands every string of a table, and returns the secrets that the environment gave.
pub(crate) fn expand_all(
    table: &mut DeTable<'_>,
    environment: Environment<'_>,
) -> Result<Redactor, Vec<Problem>> {
    let mut expander = Expander::new(environment);
    expander.table(table, false);
    if expander.problems.is_empty() {
        Ok(expander.redactor)
    } else {
        Err(expander.problems)
    }
}

/// Why a string cannot be expanded.
#[derive(Debug)]
enum Unexpandable {
    Malformed,
    Unset { name: String },
}

impl Unexpandable {
    fn at(self, span: std::ops::Range<usize>) -> Problem {
        match self {
            Self::Malformed => Problem {
                span: Some(span),
                message: "`${` starts no variable".into(),
                fix:
                    "write `${NAME}` or `${NAME:-default}`, or `$${` for the characters themselves"
                        .into(),
            },
            Self::Unset { name } => Problem {
                span: Some(span),
                message: format!("the environment variable `{name}` is not set"),
                fix: format!(
                    "set it (`export {name}=…`), or give a default: `${{{name}:-default}}`"
                ),
            },
        }
    }
}

struct Expander<'a> {
    environment: Environment<'a>,
    redactor: Redactor,
    problems: Vec<Problem>,
}

impl<'a> Expander<'a> {
    fn new(environment: Environment<'a>) -> Self {
        Self {
            environment,
            redactor: Redactor::default(),
            problems: Vec::new(),
        }
    }

    fn table(&mut self, table: &mut DeTable<'_>, is_secret: bool) {
        for (key, value) in table.iter_mut() {
            let is_secret_key = SECRET_KEYS.contains(&key.get_ref().as_ref());
            self.value(value, is_secret || is_secret_key);
        }
    }

    fn value(&mut self, value: &mut Spanned<DeValue<'_>>, is_secret: bool) {
        let span = value.span();
        match value.get_mut() {
            DeValue::String(text) if text.contains("${") => match self.text(text, is_secret) {
                Ok(expanded) => *text = expanded.into(),
                Err(cause) => self.problems.push(cause.at(span)),
            },
            DeValue::Array(items) => {
                for item in items.iter_mut() {
                    self.value(item, is_secret);
                }
            }
            DeValue::Table(table) => self.table(table, is_secret),
            _ => {}
        }
    }

    fn text(&mut self, text: &str, is_secret: bool) -> Result<String, Unexpandable> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
            expanded += before;
            if before.ends_with('$') {
                // `$${` stands for `${`, whose `$` has just been copied.
                expanded.push('{');
                rest = after;
            } else {
                let (inside, after) = after.split_once('}').ok_or(Unexpandable::Malformed)?;
                expanded += &self.variable(inside, is_secret)?;
                rest = after;
            }
        }
        Ok(expanded + rest)
    }

    /// The value of `NAME` or `NAME:-default`.
    fn variable(&mut self, inside: &str, is_secret: bool) -> Result<String, Unexpandable> {
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) => (name, Some(default)),
            None => (inside, None),
        };
        let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '_';
        if name.is_empty() || !name.chars().all(is_name_char) || inside.contains("${") {
            return Err(Unexpandable::Malformed);
        }
        let value = (self.environment)(name);
        // As in a shell, the default also stands in for an empty value.
        if let Some(default) = default
            && value.as_deref().is_none_or(str::is_empty)
        {
            return Ok(default.to_owned());
        }
        let value = value.ok_or_else(|| Unexpandable::Unset { name: name.into() })?;
        if is_secret {
            self.redactor.add_from_environment(&value);
        }
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_defaults_and_escapes_are_expanded_once() {
        let environment = |name: &str| match name {
            "A" => Some("${B}".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        };
        let mut expander = Expander::new(&environment);
        let expanded = expander.text("${A}|${B:-x}|${EMPTY:-y}|${EMPTY}|$${A}|$5", false);
        assert_eq!(expanded.unwrap(), "${B}|x|y||${A}|$5");
        for bad in ["${B}", "${", "${}", "${A B}", "${B:-${A}}"] {
            assert!(expander.text(bad, false).is_err(), "{bad}");
        }
    }
}
