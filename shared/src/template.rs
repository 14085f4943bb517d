//! Templates: Jinja text over the same variables as rules.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::{Environment, UndefinedBehavior};
use serde::Deserialize;

use crate::rule::{Reads, Variables};
use crate::time;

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
        crate::compile::safely(source, Self::compile)
    }
}

impl Template {
    fn compile(source: String) -> Result<Self, String> {
        let invalid = |error| format!("not a valid template: {error}");
        let mut environment = Environment::new();
        // Printing what is not there is an error; testing for it is not.
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        environment.set_fuel(Some(1_000_000));
        environment.add_template_owned(NAME, source).map_err(invalid)?;
        let mut reads = Reads::default();
        for path in environment.get_template(NAME).map_err(invalid)?.undeclared_variables(true) {
            let mut parts = path.split('.').map(str::to_owned);
            let Some(name) = parts.next().filter(|name| environment.globals().all(|(global, _)| global != name)) else {
                continue;
            };
            reads.fields.extend(parts.next().map(|field| (name.clone(), field)));
            reads.variables.insert(name);
        }
        Ok(Self { environment: environment.into(), reads })
    }

    /// The template as written.
    pub fn source(&self) -> String {
        self.environment.get_template(NAME).map(|template| template.source().to_owned()).unwrap_or_default()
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
        let text =
            self.environment.get_template(NAME).and_then(|template| template.render(minijinja::value::Serde(known)));
        text.map(|text| text.trim().to_owned()).map_err(|error| format!("the template cannot be filled in: {error}"))
    }
}
