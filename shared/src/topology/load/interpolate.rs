//! Expands `${NAME}` and `${NAME:-default}` in the file's strings.
//!
//! It runs after parsing, so a variable's value can never add keys to the file.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::topology::load::recognise;
use crate::topology::load::report::Problem;
use crate::topology::secret::Redactor;

/// Looks an environment variable up.
pub(crate) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Under these keys, at any depth, what comes from the environment may be a credential.
const CONNECTION_KEYS: [&str; 7] = [
    "api_key", "base_url", "command", "env", "headers", "http", "url",
];

/// Expands every string of a table, and returns the secrets that the environment gave.
pub(crate) fn expand_all(
    table: &mut DeTable<'_>,
    environment: Environment<'_>,
) -> Result<Redactor, Vec<Problem>> {
    let mut expander = Expander::new(environment);
    expander.table(table, Place::default());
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

/// Where a string stands in the file.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    /// Whether it is under one of the [`CONNECTION_KEYS`].
    is_connection: bool,
    /// Whether it belongs to a chat bot or a target of notifications.
    is_webhook: bool,
    /// Its key, or in a command the word before it, if that is an option such as `--token`.
    label: &'a str,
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

    fn table(&mut self, table: &mut DeTable<'_>, outer: Place<'_>) {
        for (key, value) in table.iter_mut() {
            let label = key.get_ref().as_ref();
            let place = Place {
                is_connection: outer.is_connection || CONNECTION_KEYS.contains(&label),
                is_webhook: outer.is_webhook || matches!(label, "chat" | "notify"),
                label,
            };
            self.value(value, place);
        }
    }

    fn value(&mut self, value: &mut Spanned<DeValue<'_>>, place: Place<'_>) {
        let span = value.span();
        match value.get_mut() {
            DeValue::String(text) if text.contains("${") => match self.text(text, place) {
                Ok(expanded) => *text = expanded.into(),
                Err(cause) => self.problems.push(cause.at(span)),
            },
            DeValue::Array(items) => {
                let mut label = place.label;
                for item in items.iter_mut() {
                    self.value(item, Place { label, ..place });
                    label = match item.get_ref().as_str() {
                        Some(option) if option.starts_with('-') && !option.contains('=') => option,
                        _ => place.label,
                    };
                }
            }
            DeValue::Table(table) => self.table(table, place),
            _ => {}
        }
    }

    fn text(&mut self, text: &str, place: Place<'_>) -> Result<String, Unexpandable> {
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
                expanded += &self.variable(inside, place, label_at_end(before))?;
                rest = after;
            }
        }
        expanded += rest;
        if place.is_connection {
            for word in expanded.split([' ', '=']).chain([expanded.as_str()]) {
                self.redactor.add_password(word);
            }
        }
        Ok(expanded)
    }

    /// The value of `NAME` or `NAME:-default`, which the text before it calls `label`.
    fn variable(
        &mut self,
        inside: &str,
        place: Place<'_>,
        label: &str,
    ) -> Result<String, Unexpandable> {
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
        if place.is_connection && place.is_webhook {
            recognise::add_webhook_variable(name, label, &value, &mut self.redactor);
        } else if place.is_connection {
            recognise::add_variable(name, &[place.label, label], &value, &mut self.redactor);
        }
        Ok(value)
    }
}

/// The name that a text gives to what follows it, as `?key=`, `X-Token: ` and `Bearer ` do.
fn label_at_end(text: &str) -> &str {
    let named = text.trim_end_matches(['=', ':', ' ', '"', '\'']);
    if named.len() == text.len() {
        return "";
    }
    let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    named
        .rsplit(|c| !is_name_char(c))
        .next()
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_value_is_a_credential_by_its_place() {
        let environment = |_: &str| Some("hunter22".to_owned());
        for (source, is_masked) in [
            ("http.url = 'https://a.example/${X}?shop=${X}'", false),
            ("http.url = 'https://a.example/?key=${X}'", true),
            ("http.url = 'https://me:${X}@a.example'", true),
            ("http.headers.X-Shop = '${X}'", false),
            ("http.body.api_token = '${X}'", true),
            ("chat.url = 'https://a.example/${X}'", true),
            ("chat.url = 'https://a.example/?chat=${CHAT_ID}'", false),
            ("command = ['crm', '--shop', '${X}']", false),
            (
                "command = ['curl', '-H', 'Authorization: Bearer ${X}']",
                true,
            ),
            ("instructions = 'The key is ${KEY}.'", false),
        ] {
            let mut table = DeTable::parse(source).unwrap();
            let Ok(redactor) = expand_all(table.get_mut(), &environment) else {
                panic!("{source}");
            };
            let mut text = "hunter22".to_owned();
            redactor.text(&mut text);
            assert_eq!(text != "hunter22", is_masked, "{source}");
        }
    }

    #[test]
    fn variables_defaults_and_escapes_are_expanded_once() {
        let environment = |name: &str| match name {
            "A" => Some("${B}".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        };
        let mut expander = Expander::new(&environment);
        let expanded = expander.text(
            "${A}|${B:-x}|${EMPTY:-y}|${EMPTY}|$${A}|$5",
            Place::default(),
        );
        assert_eq!(expanded.unwrap(), "${B}|x|y||${A}|$5");
        for bad in ["${B}", "${", "${}", "${A B}", "${B:-${A}}"] {
            assert!(expander.text(bad, Place::default()).is_err(), "{bad}");
        }
    }
}
