//! `agents.toml`: its keys, and loading it with errors that point at the line and name the fix.

mod check;
mod customer;
mod expression;
mod fault;
mod keys;
mod load;
pub mod names;
mod placeholder;
mod policy;
pub mod schema;
pub mod secret;
mod sql;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub use check::all::predecessors;
pub use check::tool::check_arguments;
pub use expression::{reads, rule, template};
pub use fault::Fault;
pub use keys::backend::*;
pub use keys::file::*;
pub use keys::learning::*;
pub use keys::model::*;
pub use keys::service::*;
pub use keys::source::*;
pub use keys::tool::*;
pub use load::import::{Listed, Skipped};
pub use load::operation::{ImportedOperation, OperationTool, ReadOpenApi};
pub use load::report::TopologyError;
use load::report::{Problem, Problems};
pub use placeholder::{Piece, pieces};
pub use policy::*;
use serde::Deserialize;
use serde_json::Value;
pub use sql::Statement;
use toml::de::{DeTable, Deserializer};

use crate::customer::CustomerKeys;
use crate::file::read_text;
use crate::json::{self, Object};
use crate::topology::reads::Kind;
use crate::topology::secret::Redactor;

/// Far above any hand-written file.
const MAX_FILE_MIB: u64 = 8;

/// An `agents.toml`, loaded and checked.
#[derive(Debug, Clone)]
pub struct Topology {
    pub file: File,
    /// What relative paths start from.
    pub folder: PathBuf,
    pub redactor: Redactor,
    /// The keys of `context` that rules and templates read, each with what it is used as.
    pub context_keys: BTreeMap<String, BTreeSet<Kind>>,
    /// Those that say whose run it is: the keys that tools are bound to and memories are kept by.
    pub identity_keys: BTreeSet<String>,
    pub customer_keys: CustomerKeys,
    pub skipped: Skipped,
}

impl Topology {
    pub fn load(path: &Path, read_openapi: ReadOpenApi) -> Result<Self, TopologyError> {
        let source = read_text(path, MAX_FILE_MIB)
            .map_err(|error| TopologyError::unreadable(path, &error))?;
        Self::parse(
            &source,
            path,
            &|name| std::env::var(name).ok(),
            read_openapi,
        )
    }

    /// Checks `source` as if it were the file at `path`.
    pub fn parse(
        source: &str,
        path: &Path,
        environment: &dyn Fn(&str) -> Option<String>,
        read_openapi: ReadOpenApi,
    ) -> Result<Self, TopologyError> {
        let source = source.trim_start_matches('\u{feff}');
        let fail = |problems: Vec<Problem>| TopologyError::new(path, source, problems);
        let folder = std::path::absolute(path)
            .map_err(|error| TopologyError::unreadable(path, &error.into()))?;
        let folder = folder.parent().unwrap_or(&folder).to_owned();

        let mut table =
            DeTable::parse(source).map_err(|error| fail(vec![Problem::from_toml(&error)]))?;
        let mut redactor =
            load::interpolate::expand_all(table.get_mut(), environment).map_err(fail)?;
        let mut file = File::deserialize(Deserializer::from(table.clone()))
            .map_err(|error| fail(vec![Problem::from_toml(&error)]))?;

        let mut problems = Problems::new(table.get_ref());
        check::all::read_instructions(&mut file, &folder, &mut problems);
        let skipped = load::import::import(&mut file, &folder, read_openapi, &mut problems);
        let context_keys = check::all::check(&file, &folder, &skipped, &mut problems);
        customer::check(
            &file,
            context_keys.keys().map(String::as_str),
            &mut problems,
        );
        problems.finish().map_err(fail)?;

        load::credentials::collect(&file, &mut redactor);
        Ok(Self {
            identity_keys: identity_keys(&file),
            customer_keys: customer::keys(&file),
            file,
            folder,
            redactor,
            context_keys,
            skipped,
        })
    }

    pub fn store_url(&self) -> DatabaseUrl {
        self.file.store.url.within(&self.folder)
    }

    /// Gives each value the type that rules use it as. Command lines, CSV and OpenAI's metadata have only text, and to a
    /// rule `"true"` is simply not `true`.
    pub fn typed(&self, mut context: Object) -> Result<Object, String> {
        let customer_keys = self.customer_keys.names();
        for (key, value) in &mut context {
            // `42.0` and `42` are one number, and the store finds a run by the text of its context.
            if value.is_f64() {
                *value = json::canonical(value);
            }
            // A customer's id keeps its type. Rules compare it as text in either form.
            if value.is_null() || customer_keys.contains(&key.as_str()) {
                continue;
            }
            let (fits, wanted): (fn(&Value) -> bool, _) =
                match Vec::from_iter(self.context_keys.get(key).into_iter().flatten())[..] {
                    [Kind::Flag] => (Value::is_boolean, "true or false"),
                    [Kind::Number] => (Value::is_number, "a number"),
                    _ => continue,
                };
            let read = json::text(value).to_lowercase().parse().ok().filter(fits);
            *value = read.ok_or_else(|| {
                format!("a rule uses the context's `{key}` as {wanted}, but it is {value}")
            })?;
        }
        Ok(context)
    }

    /// Whether two contexts are those of different customers.
    pub fn tells_apart(&self, a: &Object, b: &Object) -> bool {
        let differs = |key: &String| {
            a.get(key)
                .zip(b.get(key))
                .is_some_and(|(a, b)| json::text(a) != json::text(b))
        };
        self.identity_keys.iter().any(differs)
    }

    /// The limits for one worker's tasks.
    pub fn limits_of(&self, worker: &Worker) -> Limits {
        let limits = &self.file.limits;
        Limits {
            max_steps: worker.max_steps.unwrap_or(limits.max_steps),
            observation_chars: worker.observation_chars.unwrap_or(limits.observation_chars),
            window: worker.window.unwrap_or(limits.window),
            max_iterations: worker.max_iterations.unwrap_or(limits.max_iterations),
            retries: worker.retries.unwrap_or(limits.retries),
            backoff: worker.backoff.unwrap_or(limits.backoff),
            ..limits.clone()
        }
    }

    /// The JSON Schema of the file, for editors.
    pub fn json_schema() -> Value {
        let settings = schemars::generate::SchemaSettings::draft07();
        settings
            .into_generator()
            .into_root_schema_for::<File>()
            .to_value()
    }
}

fn identity_keys(file: &File) -> BTreeSet<String> {
    let bound = file.tools.values().flat_map(|tool| tool.bind.values());
    let fields = bound.flat_map(|rule| rule.reads().through(&file.define).fields);
    let scopes = file
        .workers
        .values()
        .filter_map(|worker| Some(worker.memory.as_ref()?.scope.clone()));
    fields
        .filter(|(variable, _)| variable == "context")
        .map(|(_, key)| key)
        .chain(scopes)
        .collect()
}
