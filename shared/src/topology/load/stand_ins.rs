//! Lets a topology load without the secrets and addresses of its services.
//!
//! Whoever only reads the store calls no model and no tool, and should not need their keys. So a
//! variable that is not set gets a stand-in wherever it only says how to reach a service. The
//! store's own `url`, and whatever rules, names and texts are made of, are needed as ever.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::topology::load::interpolate::Environment;
use crate::topology::load::report::Problem;

/// The tables of the file that say how to reach a service, or who may reach this one.
const SERVICES: [&str; 7] = [
    "models",
    "embeddings",
    "mcp",
    "openapi",
    "server",
    "notify",
    "channels",
];

/// The keys of a tool that do so.
const BACKENDS: [&str; 6] = ["http", "sql", "command", "env", "email", "chat"];

/// The variables that were not set, each with the string that it stands in.
#[derive(Default)]
pub(crate) struct StandIns(Vec<StandIn>);

struct StandIn {
    variable: String,
    span: Range<usize>,
}

impl StandIns {
    /// Puts a stand-in for each such variable into the table.
    pub(crate) fn put_into(table: &mut DeTable<'_>, environment: Environment<'_>) -> Self {
        let mut stand_ins = Self::default();
        stand_ins.table(table, &[], environment);
        stand_ins
    }

    /// The first of the variables, if there are any.
    pub(crate) fn first_variable(&self) -> Option<String> {
        self.0.first().map(|stand_in| stand_in.variable.clone())
    }

    /// Whether a problem is with a string that has a stand-in, and so may be none of the file's.
    pub(crate) fn explain(&self, problem: &Problem) -> bool {
        self.behind(problem).is_some()
    }

    /// Names the variable in place of a problem that its stand-in has caused.
    pub(crate) fn reword(&self, mut problem: Problem) -> Problem {
        if let Some(StandIn { variable, .. }) = self.behind(&problem) {
            problem.message = format!("the environment variable `{variable}` is not set");
            problem.fix = format!("set it (`export {variable}=…`)");
        }
        problem
    }

    fn behind(&self, problem: &Problem) -> Option<&StandIn> {
        let span = problem.span.as_ref()?;
        self.0.iter().find(|stand_in| stand_in.span == *span)
    }

    fn table(&mut self, table: &mut DeTable<'_>, path: &[&str], environment: Environment<'_>) {
        for (key, value) in table.iter_mut() {
            let path = [path, &[key.get_ref().as_ref()]].concat();
            self.value(value, &path, environment);
        }
    }

    fn value(
        &mut self,
        value: &mut Spanned<DeValue<'_>>,
        path: &[&str],
        environment: Environment<'_>,
    ) {
        let span = value.span();
        match value.get_mut() {
            DeValue::Table(table) => self.table(table, path, environment),
            DeValue::Array(items) => {
                for item in items.iter_mut() {
                    self.value(item, path, environment);
                }
            }
            DeValue::String(text) if is_about_a_service(path) => {
                while let Some(place) = first_unset(text, environment) {
                    self.0.push(StandIn {
                        variable: text[place.start + "${".len()..place.end - "}".len()].into(),
                        span: span.clone(),
                    });
                    let stand_in = stand_in(path, text, place.start);
                    text.to_mut().replace_range(place, stand_in);
                }
                // An empty key needs no stand-in, but its provider must not be allowed to miss it.
                if path.last() == Some(&"api_key")
                    && let Some(variable) = empty_variable(text, environment)
                {
                    self.0.push(StandIn { variable, span });
                }
            }
            _ => {}
        }
    }
}

fn is_about_a_service(path: &[&str]) -> bool {
    match path {
        ["tools", _name, key, ..] => BACKENDS.contains(key),
        [table, ..] => SERVICES.contains(table),
        [] => false,
    }
}

/// Where the first `${NAME}` stands that has neither a value nor a default.
fn first_unset(text: &str, environment: Environment<'_>) -> Option<Range<usize>> {
    for (start, _) in text.match_indices("${") {
        let end = start + text[start..].find('}')? + 1;
        let name = &text[start + "${".len()..end - "}".len()];
        let is_escaped = text[..start].ends_with('$');
        if !is_escaped && !name.contains(":-") && environment(name).is_none() {
            return Some(start..end);
        }
    }
    None
}

/// The variable that a text consists of, if it gives nothing, as `${NAME:-}` does while it is unset.
fn empty_variable(text: &str, environment: Environment<'_>) -> Option<String> {
    let inside = text.strip_prefix("${")?.strip_suffix('}')?;
    let name = inside.strip_suffix(":-").unwrap_or(inside);
    let has_a_value = environment(name).is_some_and(|value| !value.is_empty());
    if has_a_value || name.contains([':', '}']) {
        return None;
    }
    Some(name.to_owned())
}

/// A value that has the form of what the variable at byte `at` of this key's text would give.
fn stand_in(path: &[&str], text: &str, at: usize) -> &'static str {
    match path {
        [.., "sql", "url"] if at == 0 => "postgres://unset.invalid/unset",
        [.., "email", "url"] if at == 0 => "smtp://unset.invalid",
        [.., "email", "from"] if !text.contains('@') => "unset@unset.invalid",
        [.., key] if key.ends_with("url") && at == 0 => "http://unset.invalid",
        // A digit will do for a port as well as for a host, a path or a key.
        _ => "1",
    }
}
