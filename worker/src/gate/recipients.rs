//! Tells the recipients of an email that a model chose from those that the topology did.

use reach_shared::journal::state::Ledger;
use reach_shared::{json, text};
use serde_json::Value;

use crate::tool::Declared;

/// Returns the addresses, of a call with these final `args`, of which the model gave any part.
pub(super) fn chosen_by_the_model(tool: &Declared, args: &Value, ledger: &Ledger) -> Vec<String> {
    let Some(email) = &tool.policy.email else {
        return Vec::new();
    };
    let mut template = String::new();
    let mut arguments = vec!["to"];
    if let Some(to) = &email.to {
        template = to.source();
        arguments = to.reads().fields_of("args").collect();
    }
    let (fixed, free): (Vec<&str>, Vec<&str>) = arguments
        .into_iter()
        .partition(|name| is_fixed(tool, name, ledger));
    // A template that indexes `args`, or passes it on whole, does not show which of them it reads.
    let shows_its_arguments = template.matches("args").count() == template.matches("args.").count();
    if free.is_empty() && shows_its_arguments {
        return Vec::new();
    }

    let mut addresses = tool.recipients(args);
    addresses.retain(|address| {
        let mut given = fixed.iter().flat_map(|name| json::leaves(&args[*name]));
        !text::contains_whole(&template, address)
            && !given.any(|value| text::contains_whole(&json::text(value), address))
    });
    addresses
}

/// Whether the topology sets an argument without the model, or lists all the values that it takes.
fn is_fixed(tool: &Declared, name: &str, ledger: &Ledger) -> bool {
    if let Some(rule) = tool.policy.bind.get(name) {
        let reads = rule.reads().through(&ledger.definitions);
        return !reads.variables.contains("args");
    }
    let schema = &tool.schema.source()["properties"][name];
    let is_listed = |schema: &Value| schema.get("enum").is_some() || schema.get("const").is_some();
    is_listed(schema) || is_listed(&schema["items"])
}
