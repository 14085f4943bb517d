//! One table of a topology while it is being built.
//!
//! A builder's methods chain, and so cannot fail. A mistake is noted here, and fails the build.

use std::sync::Arc;
use std::time::Duration;

use reach_shared::json::Object;
use reach_shared::topology::closure::{Function, Scope};
use serde::Serialize;
use serde_json::Value;

use super::variables::{RuleError, Variables};

/// A table's keys, with the closures that they name.
#[derive(Default)]
pub(super) struct Table {
    pub keys: Object,
    pub rules: Vec<NamedRule>,
    pub mistakes: Vec<String>,
}

/// A closure, with its name under `[define]`.
pub(super) struct NamedRule {
    pub name: String,
    pub function: Arc<Function>,
}

impl Table {
    /// Sets the key at the end of a dotted path.
    pub(super) fn set(&mut self, path: &str, value: impl Into<Value>) {
        let keys: Vec<&str> = path.split('.').collect();
        self.set_at(&keys, value.into());
    }

    /// A key is set only once, so that no later line can quietly undo a rule.
    pub(super) fn set_at(&mut self, path: &[&str], mut value: Value) {
        for key in path.iter().rev() {
            value = Object::from_iter([((*key).to_owned(), value)]).into();
        }
        if let Value::Object(keys) = value
            && let Err(path) = merge(&mut self.keys, keys)
        {
            self.mistakes.push(format!("`{path}` is set twice"));
        }
    }

    /// Adds to the list under a key.
    pub(super) fn push(&mut self, key: &str, item: Value) {
        match self.keys.get_mut(key) {
            Some(Value::Array(items)) => items.push(item),
            _ => self.set_at(&[key], Value::Array(vec![item])),
        }
    }

    /// Adds a closure under a name.
    pub(super) fn define<T: Serialize>(
        &mut self,
        name: String,
        rule: impl Fn(&Variables<'_>) -> Result<T, RuleError> + Send + Sync + 'static,
    ) {
        let function = move |scope: Scope<'_>| -> Result<Value, String> {
            let value = rule(&Variables::new(scope)).map_err(|error| error.to_string())?;
            serde_json::to_value(value).map_err(|error| error.to_string())
        };
        let function = Arc::new(function);
        self.rules.push(NamedRule { name, function });
    }

    /// Adds a closure for one of the keys of `owner`, and returns the name by which the inbox and
    /// the journal will know it.
    pub(super) fn rule_for<T: Serialize>(
        &mut self,
        owner: &str,
        key: &str,
        rule: impl Fn(&Variables<'_>) -> Result<T, RuleError> + Send + Sync + 'static,
    ) -> String {
        let owner = owner.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let stem = format!("rust_{owner}_{key}_");
        let earlier = self
            .rules
            .iter()
            .filter(|rule| rule.name.starts_with(&stem));
        let name = format!("{stem}{}", earlier.count() + 1);
        self.define(name.clone(), rule);
        name
    }

    /// Takes over the closures and mistakes of the table at `place`, and returns its keys.
    pub(super) fn adopt(&mut self, place: &str, inner: Self) -> Value {
        self.rules.extend(inner.rules);
        for mistake in inner.mistakes {
            self.mistakes.push(format!("in `{place}`, {mistake}"));
        }
        inner.keys.into()
    }

    /// Adds a table such as `[tools.NAME]`.
    pub(super) fn add(&mut self, kind: &str, name: &str, inner: Self) {
        let keys = self.adopt(&format!("{kind}.{name}"), inner);
        self.set_at(&[kind, name], keys);
    }
}

/// The error is the path of a key that both have.
fn merge(table: &mut Object, more: Object) -> Result<(), String> {
    for (key, value) in more {
        match (table.get_mut(&key), value) {
            (None, value) => {
                table.insert(key, value);
            }
            (Some(Value::Object(table)), Value::Object(more)) => {
                merge(table, more).map_err(|path| format!("{key}.{path}"))?;
            }
            (Some(Value::Array(items)), Value::Array(more)) if is_of_tables(items) => {
                items.extend(more);
            }
            (Some(_), _) => return Err(key),
        }
    }
    Ok(())
}

/// A list of tables, such as rules or stages, is added to. Any other list is one value.
fn is_of_tables(items: &[Value]) -> bool {
    items.iter().all(Value::is_object)
}

/// A length of time as a file has it.
pub(super) fn period(length: Duration) -> String {
    format!("{}ms", length.as_millis())
}

/// The rule that reads one key of the context.
pub(super) fn context_rule(key: &str) -> String {
    if key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        format!("context.{key}")
    } else {
        format!("context[{}]", Value::from(key))
    }
}

/// A list of names.
pub(super) fn names(names: impl IntoIterator<Item = impl Into<String>>) -> Value {
    let names: Vec<String> = names.into_iter().map(Into::into).collect();
    names.into()
}
