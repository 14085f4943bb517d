//! Templates: Jinja text over the same variables as rules.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::value::ValueKind;
use minijinja::{Environment, ErrorKind, UndefinedBehavior};
use serde::Deserialize;

use crate::time;
use crate::topology::expression::rule::{Reads, Variables};

const NAME: &str = "template";

/// A Jinja template. Values put into it stay text: they are never read as template themselves.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", description = "A Jinja template.")]
pub struct Template {
    environment: Arc<Environment<'static>>,
    reads: Reads,
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        crate::topology::expression::compile::safely(source, Self::compile)
    }
}

impl Template {
    fn compile(source: String) -> Result<Self, String> {
        let invalid = |error| format!("not a valid template: {error}");
        let mut environment = Environment::new();
        // Printing what is not there is an error; testing for it is not.
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        environment.set_fuel(Some(1_000_000));
        environment.set_formatter(|out, state, value| match value.kind() {
            // Jinja would show a customer Python's `None`, `True` and `['x']`.
            ValueKind::None => Ok(()),
            ValueKind::Bool | ValueKind::Seq | ValueKind::Map => {
                Ok(out.write_str(&serde_json::to_string(value).unwrap_or_default())?)
            }
            _ => minijinja::escape_formatter(out, state, value),
        });
        environment
            .add_template_owned(NAME, source.clone())
            .map_err(invalid)?;
        if let Some(name) = unknown_filter(&environment, &source) {
            return Err(format!(
                "there is no filter `{name}`; Jinja has such as `join`, `length` and `format`"
            ));
        }
        let mut reads = Reads::default();
        for path in environment
            .get_template(NAME)
            .map_err(invalid)?
            .undeclared_variables(true)
        {
            let path = Vec::from_iter(path.split('.'));
            if environment.globals().all(|(global, _)| global != path[0]) {
                reads.add_path(&path);
            }
        }
        Ok(Self {
            environment: environment.into(),
            reads,
        })
    }

    /// The template as written.
    pub fn source(&self) -> String {
        self.environment
            .get_template(NAME)
            .map(|template| template.source().to_owned())
            .unwrap_or_default()
    }

    /// The variables that it reads.
    pub fn reads(&self) -> &Reads {
        &self.reads
    }

    /// The text, without the space around it.
    pub fn render(&self, variables: &dyn Variables) -> Result<String, String> {
        let mut known = BTreeMap::new();
        for name in &self.reads.variables {
            let value = if name == "now" {
                Some(time::utc(variables.now()).to_rfc3339().into())
            } else {
                variables.get(name)?
            };
            known.extend(value.map(|value| (name, value)));
        }
        let text = self
            .environment
            .get_template(NAME)
            .and_then(|template| template.render(minijinja::value::Serde(known)));
        text.map(|text| text.trim().to_owned())
            .map_err(|error| format!("the template cannot be filled in: {error}"))
    }
}

/// minijinja looks a filter up only when it is reached, which for a `reply` is after the write.
fn unknown_filter<'a>(environment: &Environment<'_>, source: &'a str) -> Option<&'a str> {
    source.match_indices('|').find_map(|(at, _)| {
        let name = source[at + 1..]
            .trim_start()
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()?;
        let applied = environment.empty_state().apply_filter(name, &[]);
        // In text or in quotes, a second bar would do no harm.
        let is_filter = || {
            Environment::new()
                .template_from_str(&format!("{}|{}", &source[..at], &source[at..]))
                .is_err()
        };
        (applied.is_err_and(|error| error.kind() == ErrorKind::UnknownFilter) && is_filter())
            .then_some(name)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_print_as_json_does_and_what_is_missing_is_an_error() {
        let render = |source: &str| {
            Template::try_from(source.to_owned())?.render(&json!({"args": [null, true, ["已"]]}))
        };
        assert_eq!(
            render("{{ args[0] }}|a {{ args[1] }} {{ args[2] }} {{ '|b' | upper }}").unwrap(),
            r#"|a true ["已"] |B"#
        );
        assert!(render("{{ args[3] }}").is_err());
    }
}
