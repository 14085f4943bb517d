//! The check that every argument which a tool mentions exists.
//!
//! It runs at load where the file has the tool's `parameters`. It runs again when the runtime
//! starts, by which time a Rust type or an MCP server has supplied those of the other tools.

use indexmap::IndexMap;
use serde_json::json;

use crate::text::suggest;
use crate::topology::check::common::check_choices;
use crate::topology::expression::rule::Rule;
use crate::topology::fault::{Fault, Faults};
use crate::topology::keys::tool::Tool;
use crate::topology::schema::Schema;
use crate::topology::sites;

/// Checks a tool against `parameters`, and returns the schema that the model must meet.
///
/// The keys of each fault start inside the tool's table.
pub fn check_arguments(
    tool: &Tool,
    parameters: Option<&Schema>,
    definitions: &IndexMap<String, Rule>,
) -> Result<Schema, Vec<Fault>> {
    let schema = schema_for_model(tool, parameters)
        .map_err(|cause| vec![Fault::new(&["parameters"], cause, "")])?;
    let mut found = Vec::new();
    let faults = &mut Faults::new(&mut found);
    check_examples(tool, &schema, faults);
    check_choices(&tool.choices, &schema, faults);
    if lists_every_argument(&schema) {
        check_mentions(tool, &schema, definitions, faults);
    }
    if found.is_empty() {
        Ok(schema)
    } else {
        Err(found)
    }
}

fn schema_for_model(tool: &Tool, parameters: Option<&Schema>) -> Result<Schema, String> {
    let parameters = match parameters {
        Some(parameters) => parameters,
        None => &Schema::new(json!({}))?,
    };
    parameters.for_arguments(&tool.bound_arguments())
}

fn lists_every_argument(schema: &Schema) -> bool {
    let schema = schema.source();
    schema["additionalProperties"] == false && schema.get("patternProperties").is_none()
}

fn check_examples(tool: &Tool, schema: &Schema, faults: &mut Faults<'_>) {
    for (index, example) in tool.examples.iter().enumerate() {
        if let Err(cause) = schema.check(&example.clone().into()) {
            faults.element("examples", index).add(
                &[],
                format!("this example does not fit `parameters`: {cause}"),
                "correct the example, leaving out bound arguments",
            );
        }
    }
}

/// Checks the arguments that `grounded`, the backend, and the tool's rules and templates name.
fn check_mentions(
    tool: &Tool,
    schema: &Schema,
    definitions: &IndexMap<String, Rule>,
    faults: &mut Faults<'_>,
) {
    let known: Vec<&str> = schema.properties().chain(tool.bound_arguments()).collect();
    for (index, name) in tool.grounded.iter().enumerate() {
        require_argument(name, &known, &mut faults.element("grounded", index));
    }
    for (index, name) in tool.free_text.iter().enumerate() {
        require_argument(name, &known, &mut faults.element("free_text", index));
    }
    let backend = tool.backend();
    for mention in backend.mentions() {
        let faults = &mut faults.under(&[backend.key(), mention.key]);
        require_argument(&mention.argument, &known, faults);
    }
    for site in sites::of_tool(tool) {
        for name in site.reads.through(definitions).fields_of("args") {
            require_argument(name, &known, &mut faults.under(&site.keys));
        }
    }
}

fn require_argument(name: &str, known: &[&str], faults: &mut Faults<'_>) {
    if !known.contains(&name) {
        let similar = suggest(name, known.iter().copied());
        let fix = format!("{similar}\nan argument is listed under `parameters` or `bind`");
        faults.add(&[], format!("this tool has no argument `{name}`"), fix);
    }
}
