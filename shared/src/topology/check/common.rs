//! The checks that several kinds of table need.
//!
//! Each adds its fault to the part that `faults` stands for, so the caller says which key it is.

use indexmap::IndexMap;
use serde_json::Value;

use crate::text::suggest;
use crate::topology::choices;
use crate::topology::expression::rule::Rule;
use crate::topology::fault::Faults;
use crate::topology::keys::file::File;
use crate::topology::keys::model::DEFAULT_MODEL;
use crate::topology::names::is_valid_name;
use crate::topology::policy::BUILTIN_PREFIX;
use crate::topology::schema::Schema;
use crate::topology::secret::Secret;

/// Workers and tools are offered to models as functions, whose names providers restrict.
pub(super) fn check_name(name: &str, faults: &mut Faults<'_>) {
    if !is_valid_name(name) {
        let fix = "use up to 64 ASCII letters, digits, `_` and `-`; \
            the `description` may be in any language";
        let message = format!("`{name}` is not a name that models accept");
        faults.add(&[], message, fix);
    } else if name.starts_with(BUILTIN_PREFIX) {
        refuse_reserved_name(name, faults);
    }
}

pub(super) fn refuse_reserved_name(name: &str, faults: &mut Faults<'_>) {
    let message = format!("the name `{name}` is reserved for the runtime");
    faults.add(&[], message, "choose another");
}

pub(super) fn require_model(name: &str, file: &File, faults: &mut Faults<'_>) {
    if file.models.contains_key(name) {
        return;
    }
    let fix = if name == DEFAULT_MODEL {
        "add `[models.default]` with `provider = \"local\"` or `\"openai\"`, \
         or name another with `model`"
            .to_owned()
    } else {
        suggest_key(name, &file.models)
    };
    faults.add(&[], format!("there is no model `{name}`"), fix);
}

pub(super) fn require_worker(name: &str, file: &File, faults: &mut Faults<'_>) {
    if !file.workers.contains_key(name) {
        let fix = suggest_key(name, &file.workers);
        faults.add(&[], format!("there is no worker `{name}`"), fix);
    }
}

/// Any name that an MCP server could list passes, since no server has been asked yet.
pub(super) fn require_tool(name: &str, file: &File, faults: &mut Faults<'_>) {
    if !file.tools.contains_key(name) && file.server_of(name).is_none() {
        let fix = suggest_key(name, &file.tools);
        faults.add(&[], format!("there is no tool `{name}`"), fix);
    }
}

/// The fix for a name that is not a key of `table`.
pub(super) fn suggest_key<T>(name: &str, table: &IndexMap<String, T>) -> String {
    suggest(name, table.keys().map(String::as_str))
}

/// Checks the `headers` of the table that `faults` stands for.
pub(super) fn check_headers(headers: &IndexMap<String, Secret>, faults: &mut Faults<'_>) {
    for (name, value) in headers {
        if http::HeaderName::try_from(name).is_err()
            || http::HeaderValue::try_from(value.expose()).is_err()
        {
            faults.add(
                &["headers", name],
                format!("`{name}` is not a valid header"),
                "remove spaces from its name and line breaks from its value",
            );
        }
    }
}

/// Checks that each key of a `choices` table is a property that the model fills in. A misspelt one
/// would limit nothing.
pub(super) fn check_choices(
    rules: &IndexMap<String, Rule>,
    schema: &Schema,
    faults: &mut Faults<'_>,
) {
    if rules.is_empty() {
        return;
    }
    let known = choices::property_names(schema.source());
    for name in rules.keys() {
        if !known.contains(name) {
            let fix = suggest(name, known.iter().map(String::as_str));
            let message = format!("the model fills in no property `{name}` here");
            faults.add(&["choices", name], message, fix);
        }
    }
}

/// Checks that the `args` of a table whose `call` is the tool `name` fit that tool.
pub(super) fn check_call_arguments(
    name: &str,
    args: &IndexMap<String, Rule>,
    file: &File,
    faults: &mut Faults<'_>,
) {
    // The arguments of a tool that a program or a server describes are left to the gate.
    let Some(tool) = file.tools.get(name) else {
        return;
    };
    let Some(parameters) = &tool.parameters else {
        return;
    };
    let Ok(schema) = parameters.for_arguments(&tool.bound_arguments()) else {
        return;
    };
    let known: Vec<&str> = schema.properties().collect();
    let is_closed = schema.source()["additionalProperties"] == false;
    for argument in args.keys() {
        if is_closed && !known.contains(&argument.as_str()) {
            let message = format!("`{name}` takes no argument `{argument}` from its caller");
            let fix = suggest(argument, known.iter().copied());
            faults.add(&["args", argument], message, fix);
        }
    }
    let required = schema.source()["required"].as_array();
    for argument in required.into_iter().flatten().filter_map(Value::as_str) {
        if !args.contains_key(argument) {
            let message = format!("`{name}` needs the argument `{argument}`");
            faults.add(&["call"], message, "give a rule for it in `args`");
        }
    }
}
