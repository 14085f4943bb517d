//! The keys of a request's context that a topology reads, and the types that it needs them in.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::topology::expression::reads::Kind;
use crate::topology::keys::file::File;
use crate::topology::sites;
use crate::{json, long_number};

/// Keys of `context`, each with what rules use it as. The set is empty where no rule shows that.
pub(super) type ContextKeys = BTreeMap<String, BTreeSet<Kind>>;

/// The keys that a file's rules, templates and memories read.
pub(super) fn keys_read_by(file: &File) -> ContextKeys {
    let mut keys = ContextKeys::new();
    for site in sites::of_file(file) {
        for key in site.reads.fields_of("context") {
            let kinds = keys.entry(key.to_owned()).or_default();
            if let Some(shown) = site.reads.context.get(key) {
                kinds.extend(shown);
            }
            if site.is_condition && site.reads.only_context.is_some() {
                kinds.insert(Kind::Flag);
            }
        }
        let key_behind = |name: &str| file.define.get(name)?.context_key(&file.define);
        for (name, shown) in &site.reads.names {
            if let Some(key) = key_behind(name) {
                keys.entry(key.to_owned()).or_default().extend(shown);
            }
        }
        if site.is_condition
            && let Some(key) = site.reads.only_name.as_deref().and_then(key_behind)
        {
            keys.entry(key.to_owned()).or_default().insert(Kind::Flag);
        }
    }
    for worker in file.workers.values() {
        if let Some(memory) = &worker.memory {
            keys.entry(memory.scope.clone()).or_default();
        }
    }
    keys
}

/// Makes a value a flag or a number, if rules use its key as that and as nothing else.
pub(super) fn convert(key: &str, value: &mut Value, kinds: &BTreeSet<Kind>) -> Result<(), String> {
    if value.is_null() || kinds.len() > 1 {
        return Ok(());
    }
    let wanted = match kinds.first() {
        Some(Kind::Flag) => "true or false",
        Some(Kind::Number) => "a number",
        Some(Kind::Text) | None => return Ok(()),
    };
    let text = json::text(value).to_lowercase();
    if kinds.contains(&Kind::Number) && long_number::is_long(text.trim()) {
        *value = text.trim().into();
        return Ok(());
    }
    *value = match text.parse() {
        Ok(flag @ Value::Bool(_)) if kinds.contains(&Kind::Flag) => flag,
        Ok(number @ Value::Number(_)) if kinds.contains(&Kind::Number) => number,
        _ => {
            return Err(format!(
                "a rule uses the context's `{key}` as {wanted}, but it is {value}"
            ));
        }
    };
    Ok(())
}
