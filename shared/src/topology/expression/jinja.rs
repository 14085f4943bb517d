//! Compiles and renders one Jinja text, which is a [template](super::template) in one language.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::value::ValueKind;
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use serde::Deserialize;

use crate::language::Language;
use crate::topology::expression::reads::Reads;
use crate::topology::expression::rule::Variables;
use crate::topology::expression::{compile, cut, money, template_arithmetic, template_operators};

/// The name of the one template in each environment. Errors show it.
const NAME: &str = "template";

/// The most instructions that one rendering may take, so that no loop can hold a run up.
const FUEL: u64 = 1_000_000;

/// A compiled text. Values put into it stay text: they are never read as template themselves.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Jinja {
    source: String,
    /// It holds the template that is rendered, in which arithmetic is decimal.
    environment: Arc<Environment<'static>>,
    reads: Reads,
}

impl Jinja {
    fn compile(source: String) -> Result<Self, String> {
        let invalid = |error| format!("not a valid template: {error}");
        let mut environment = new_environment();
        environment
            .add_template_owned(NAME, source.clone())
            .map_err(invalid)?;
        if let Some(name) = unknown_filter(&environment, &source) {
            return Err(format!(
                "there is no filter `{name}`; Jinja has such as `join`, `length` and `format`"
            ));
        }
        let reads = reads_of(&environment).map_err(invalid)?;
        environment
            .add_template_owned(NAME, template_operators::rewrite(&source))
            .map_err(invalid)?;
        Ok(Self {
            source,
            environment: environment.into(),
            reads,
        })
    }

    /// The text as written.
    pub(super) fn source(&self) -> &str {
        &self.source
    }

    /// What the text names.
    pub(super) fn reads(&self) -> &Reads {
        &self.reads
    }

    /// The text, without the space around it. Its sums are written as `language` writes them, or
    /// else as its reader's language does.
    pub(super) fn render(
        &self,
        variables: &dyn Variables,
        language: Option<Language>,
    ) -> Result<String, String> {
        let mut values = BTreeMap::new();
        // Telling the reader's language takes time, so it is done only if it may be needed.
        if self.source.contains(money::FILTER) {
            let language = language.unwrap_or_else(|| variables.language());
            values.insert(money::SEPARATOR, language.decimal_separator().into());
        }
        for name in &self.reads.variables {
            if name == "now" {
                let now = variables.locale().timezone.local(variables.now());
                values.insert(name.as_str(), now.to_rfc3339().into());
                continue;
            }
            let value = match variables.get(name) {
                Ok(Some(value)) => cut::for_template(&value),
                Ok(None) => continue,
                // A definition that fails is an error only if the text gets as far as reading it.
                Err(cause) => minijinja::Error::new(ErrorKind::InvalidOperation, cause).into(),
            };
            values.insert(name.as_str(), value);
        }
        let text = self
            .environment
            .get_template(NAME)
            .and_then(|template| template.render(minijinja::Value::from_pairs(values)))
            .map_err(|error| format!("the template cannot be filled in: {error}"))?;
        Ok(text.trim().to_owned())
    }
}

impl TryFrom<String> for Jinja {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        compile::safely(source, Self::compile)
    }
}

fn new_environment() -> Environment<'static> {
    let mut environment = Environment::new();
    // Printing what is not there is an error; testing for it is not.
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_fuel(Some(FUEL));
    template_arithmetic::declare(&mut environment);
    environment.add_filter(money::FILTER, money::money);
    // Jinja's own formatter would show a customer Python's `None`, `True` and `['x']`.
    environment.set_formatter(|out, state, value| match value.kind() {
        ValueKind::None => Ok(()),
        ValueKind::Bool | ValueKind::Seq | ValueKind::Map => {
            let json = serde_json::to_string(value).unwrap_or_default();
            Ok(out.write_str(&json)?)
        }
        _ => minijinja::escape_formatter(out, state, value),
    });
    environment
}

/// What an environment's template names, apart from Jinja's own globals such as `range`.
fn reads_of(environment: &Environment<'_>) -> Result<Reads, minijinja::Error> {
    let with_fields = true;
    let mut reads = Reads::default();
    for path in environment
        .get_template(NAME)?
        .undeclared_variables(with_fields)
    {
        let path: Vec<&str> = path.split('.').collect();
        let is_global = environment.globals().any(|(name, _)| name == path[0]);
        if !is_global {
            reads.add_path(&path);
        }
    }
    Ok(reads)
}

/// The first filter in a template that does not exist.
///
/// minijinja looks a filter up only when it is reached, which for a `reply` is after the write.
fn unknown_filter<'a>(environment: &Environment<'_>, source: &'a str) -> Option<&'a str> {
    let ends_name = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    for (bar, _) in source.match_indices('|') {
        let name = source[bar + 1..].trim_start().split(ends_name).next()?;
        let applied = environment.empty_state().apply_filter(name, &[]);
        let is_unknown = applied.is_err_and(|error| error.kind() == ErrorKind::UnknownFilter);
        if is_unknown && starts_filter(source, bar) {
            return Some(name);
        }
    }
    None
}

/// Whether the `|` at byte `bar` is syntax. In text or in quotes, a second bar would do no harm.
fn starts_filter(source: &str, bar: usize) -> bool {
    let doubled = format!("{}|{}", &source[..bar], &source[bar..]);
    Environment::new().template_from_str(&doubled).is_err()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arithmetic_is_decimal_and_all_else_is_jinjas() {
        let known = json!({"args": {
            "lines": [{"paid": 0.1}, {"paid": 0.2}],
            "mean": "33.3333333333333333",
            "in": 2,
        }});
        let render = |source: &str| Jinja::try_from(source.to_owned())?.render(&known, None);
        for (source, expected) in [
            (
                "{{ 19.9 * 3 }} {{ 100.1 - 100 }} {{ 7 / 2 }}",
                "59.7 0.1 3.5",
            ),
            (
                "{{ 1 + 2 * 3 - 4 }} {{ (1 + 2) * -3 }} {{ 8 - 2 - 1 }}",
                "3 -9 5",
            ),
            (
                "{{ 2 ** 3 * 2 }} {{ -7 // 2 }} {{ -7 % 2 }} {{ 1e-1+0.2 }}",
                "16 -4 1 0.3",
            ),
            (
                "{{ '$' ~ 19.9 * 3 ~ '!' }} {{ 'a' + 'b' }} {{ '-' * 2 }}",
                "$59.7! ab --",
            ),
            ("{{ args.lines | sum(attribute='paid') }}", "0.3"),
            ("{{ args.lines | map(attribute='paid') | sum * 3 }}", "0.9"),
            (
                "{{ args.lines[-1].paid * args.lines | length + args.in - 1 }}",
                "1.4",
            ),
            (
                "{{ 2.675 | round(2) }} {{ 2.1 | round(method='ceil') }}",
                "2.68 3",
            ),
            (
                "{{ args.mean | round(2) }} {{ '%.1f' | format(args.mean) }}",
                "33.33 33.3",
            ),
            (
                "{{ args.mean }} {{ args.mean > 100 }}",
                "33.3333333333333333 false",
            ),
            (
                "{% if 0.1 + 0.2 == 0.3 and 1 < 1 + 1 <= 2 %}yes{% endif %}",
                "yes",
            ),
            (
                "{% set a = -1.1 * 3 -%} {{- a + 1 if a is not none else -1 -}}",
                "-2.3",
            ),
            (
                "{% for n in [1 + 1, 3] if n % 2 %}{{ {'a': {'b': n * 1.1}}.a.b }}{% endfor %}",
                "3.3",
            ),
            (
                "1 + {1} {# {{ 1 + #}{{ '2 * }}' }}{% raw %}{{ 1 + 1 }}{% endraw %}",
                "1 + {1} 2 * }}{{ 1 + 1 }}",
            ),
        ] {
            assert_eq!(render(source).as_deref(), Ok(expected), "{source}");
        }
        for source in [
            "{{ 1 / 0 }}",
            "{{ args.no + 1 }}",
            "{{ args.lines | sum('no') }}",
        ] {
            assert!(render(source).is_err(), "{source}");
        }
    }

    #[test]
    fn money_has_two_decimals_and_is_never_rounded() {
        let render = |sum: serde_json::Value, tag: &str| {
            let text = Jinja::try_from("{{ args | money }}".to_owned())?;
            text.render(&json!({ "args": sum }), Language::from_tag(tag))
        };
        for (sum, tag, expected) in [
            (json!(39.5), "en", "39.50"),
            (json!(39.5), "de", "39,50"),
            (json!(1200), "fr", "1200,00"),
            (json!(0), "ja", "0.00"),
            (json!(-0.5), "ru", "-0,50"),
            (json!(10.005), "zh", "10.005"),
            (json!(1e-7), "en", "0.0000001"),
            (json!("89.0000"), "en", "89.00"),
            (
                json!("12345678901234567890.1"),
                "en",
                "12345678901234567890.10",
            ),
        ] {
            assert_eq!(render(sum, tag).as_deref(), Ok(expected));
        }
        for no_sum in [json!(null), json!("ten"), json!(true), json!("1e999999999")] {
            assert!(render(no_sum, "en").is_err());
        }
    }

    #[test]
    fn values_print_as_json_does_and_what_is_missing_is_an_error() {
        let render = |source: &str| {
            let known = json!({"args": [null, true, ["已"]]});
            Jinja::try_from(source.to_owned())?.render(&known, None)
        };
        assert_eq!(
            render("{{ args[0] }}|a {{ args[1] }} {{ args[2] }} {{ '|b' | upper }}").unwrap(),
            r#"|a true ["已"] |B"#
        );
        assert!(render("{{ args[3] }}").is_err());
    }
}
