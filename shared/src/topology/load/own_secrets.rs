//! Refuses a server key or a signing secret that would come from a `${NAME:-default}` default.
//!
//! A variable in that place says that the secret is kept out of the file. Its default is what
//! everyone who has seen the file knows, and it would take over unnoticed when the variable is
//! missing. This runs before variables are expanded, while the two can still be told apart.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::topology::load::interpolate::Environment;
use crate::topology::load::report::Problem;

/// Stands for every entry of a table or a list.
const EACH: &str = "*";

/// Where the secrets stand that let their holder in, or sign in the topology's name.
const PLACES: &[&[&str]] = &[
    &["server", "keys", EACH, "key"],
    &["notify", EACH, "secret"],
    &["channels", EACH, "secret"],
    &["channels", EACH, "token"],
    &["channels", EACH, "aes_key"],
    &["tools", EACH, "chat", "secret"],
];

/// Fails if any of those secrets lacks its variable.
pub(crate) fn check(table: &DeTable<'_>, environment: Environment<'_>) -> Result<(), Vec<Problem>> {
    let mut problems = Vec::new();
    for place in PLACES {
        for secret in values_at(table, place) {
            if let DeValue::String(text) = secret.get_ref()
                && let Some(name) = missing_variable(text, environment)
            {
                problems.push(Problem {
                    span: Some(secret.span()),
                    message: format!(
                        "the environment variable `{name}` is not set; a secret has no default"
                    ),
                    fix: format!(
                        "write `${{{name}}}`, and set a secret of your own: `export {name}=…`"
                    ),
                });
            }
        }
    }
    if problems.is_empty() {
        Ok(())
    } else {
        Err(problems)
    }
}

fn values_at<'a, 'i>(table: &'a DeTable<'i>, place: &[&str]) -> Vec<&'a Spanned<DeValue<'i>>> {
    let mut values = Vec::from_iter(table.get(place[0]));
    for key in &place[1..] {
        let mut inner = Vec::new();
        for value in values {
            match value.get_ref() {
                DeValue::Table(entries) if *key == EACH => inner.extend(entries.values()),
                DeValue::Array(entries) if *key == EACH => inner.extend(entries.iter()),
                other => inner.extend(other.get(*key)),
            }
        }
        values = inner;
    }
    values
}

/// The first variable of a secret that is not set, or whose default would be used.
fn missing_variable<'a>(text: &'a str, environment: Environment<'_>) -> Option<&'a str> {
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        rest = after;
        if before.ends_with('$') {
            continue;
        }
        let (inside, _) = after.split_once('}')?;
        let Some((name, default)) = inside.split_once(":-") else {
            if environment(inside).is_none() {
                return Some(inside);
            }
            continue;
        };
        // `${NAME:-}` alone gives no secret at all, which is right for a bot that signs nothing.
        let gives_nothing = default.is_empty() && text == format!("${{{inside}}}");
        if !gives_nothing && environment(name).is_none_or(|value| value.is_empty()) {
            return Some(name);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_needs_each_of_its_variables() {
        let environment = |name: &str| match name {
            "SET" => Some("value".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        };
        for (text, missing) in [
            ("written-out", None),
            ("${SET:-default}", None),
            ("${UNSET:-}", None),
            ("$${UNSET:-default}", None),
            ("${UNSET}", Some("UNSET")),
            ("${EMPTY:-default}", Some("EMPTY")),
            ("${SET}${UNSET:-default}", Some("UNSET")),
            ("known-start-${UNSET:-}", Some("UNSET")),
        ] {
            assert_eq!(missing_variable(text, &environment), missing, "{text}");
        }
    }
}
