//! `${NAME}` and `${NAME:-default}` in strings. It runs after parsing, so a value can never add keys to the file.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::topology::load::report::Problem;
use crate::topology::secret::Redactor;

type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Under these keys, what comes from the environment is taken for a secret.
const SECRET_KEYS: [&str; 5] = ["api_key", "base_url", "headers", "http", "url"];

pub(crate) fn expand_all(
    table: &mut DeTable<'_>,
    environment: Environment<'_>,
) -> Result<Redactor, Vec<Problem>> {
    let mut walk = Walk {
        environment,
        redactor: Redactor::default(),
        problems: Vec::new(),
    };
    walk.table(table, false);
    if walk.problems.is_empty() {
        Ok(walk.redactor)
    } else {
        Err(walk.problems)
    }
}

struct Walk<'a> {
    environment: Environment<'a>,
    redactor: Redactor,
    problems: Vec<Problem>,
}

impl Walk<'_> {
    fn table(&mut self, table: &mut DeTable<'_>, secret: bool) {
        for (key, value) in table.iter_mut() {
            self.value(
                value,
                secret || SECRET_KEYS.contains(&key.get_ref().as_ref()),
            );
        }
    }

    fn value(&mut self, value: &mut Spanned<DeValue<'_>>, secret: bool) {
        let span = value.span();
        match value.get_mut() {
            DeValue::String(text) if text.contains("${") => match self.text(text, secret) {
                Ok(expanded) => *text = expanded.into(),
                Err((message, fix)) => self.problems.push(Problem {
                    span: Some(span),
                    message,
                    fix,
                }),
            },
            DeValue::Array(items) => items.iter_mut().for_each(|item| self.value(item, secret)),
            DeValue::Table(table) => self.table(table, secret),
            _ => {}
        }
    }

    fn text(&mut self, mut rest: &str, secret: bool) -> Result<String, (String, String)> {
        let malformed = || {
            (
                "`${` starts no variable".into(),
                "write `${NAME}` or `${NAME:-default}`, or `$${` for the characters themselves"
                    .into(),
            )
        };
        let mut expanded = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            expanded += before;
            if before.ends_with('$') {
                expanded.push('{');
                rest = after;
                continue;
            }
            let (inside, after) = after.split_once('}').ok_or_else(malformed)?;
            let (name, default) = inside
                .split_once(":-")
                .map_or((inside, None), |(name, default)| (name, Some(default)));
            if name.is_empty()
                || !name
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                || inside.contains("${")
            {
                return Err(malformed());
            }
            // As in a shell, the default also stands in for an empty value.
            match (
                (self.environment)(name).filter(|value| !value.is_empty() || default.is_none()),
                default,
            ) {
                (Some(value), _) => {
                    if secret {
                        self.redactor.add_from_environment(&value);
                    }
                    expanded += &value;
                }
                (None, Some(default)) => expanded += default,
                (None, None) => {
                    let fix = format!(
                        "set it (`export {name}=…`), or give a default: `${{{name}:-default}}`"
                    );
                    return Err((format!("the environment variable `{name}` is not set"), fix));
                }
            }
            rest = after;
        }
        Ok(expanded + rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_defaults_and_escapes() {
        let environment = |name: &str| {
            [("A", "${B}"), ("EMPTY", "")]
                .iter()
                .find(|pair| pair.0 == name)
                .map(|pair| pair.1.to_owned())
        };
        let mut walk = Walk {
            environment: &environment,
            redactor: Redactor::default(),
            problems: Vec::new(),
        };
        assert_eq!(
            walk.text("${A}|${B:-x}|${EMPTY:-y}|${EMPTY}|$${A}|$5", false)
                .unwrap(),
            "${B}|x|y||${A}|$5"
        );
        for bad in ["${B}", "${", "${}", "${A B}", "${B:-${A}}"] {
            assert!(walk.text(bad, false).is_err(), "{bad}");
        }
    }
}
