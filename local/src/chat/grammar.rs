//! What the model is allowed to write: calls to the tools on offer, or an answer.

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{InferenceCapabilities, TokEnv};
use llguidance::{Matcher, ParserFactory};
use reach_shared::model::message::ModelRequest;
use reach_shared::model::text_calls::{CALLS_CLOSE, CALLS_OPEN, call_head};
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};

/// Calls in one reply. A small model would otherwise repeat itself up to the token limit.
const MAX_CALLS: usize = 4;
/// Keywords that the engine knows but rejects in some forms, such as a pattern with a look-ahead.
const FRAGILE: [&str; 6] = [
    "pattern",
    "patternProperties",
    "format",
    "multipleOf",
    "minLength",
    "maxLength",
];

pub(crate) struct Grammars(ParserFactory);

impl Grammars {
    pub(crate) fn new(vocabulary: &TokEnv) -> Result<Self> {
        // No slices: they take longer to build than they save on a process's few masks.
        let mut factory = ParserFactory::new(vocabulary, InferenceCapabilities::default(), &[])
            .map_err(Error::internal)?;
        factory.set_stderr_log_level(0);
        // Verbose errors quote the reply so far, which may hold customer data.
        factory.limits_mut().verbose_errors = false;
        Ok(Self(factory))
    }

    pub(crate) fn matcher(&self, request: &ModelRequest, may_call: bool) -> Result<Matcher> {
        let (mut choices, mut rules) = (Vec::new(), String::new());
        if may_call && !request.tools.is_empty() {
            choices.push("calls");
            let calls: Vec<_> = (0..request.tools.len())
                .map(|index| format!("call_{index}"))
                .collect();
            // A small model tends to follow the call that is due with one that nobody asked for.
            let more = if request.must_call {
                String::new()
            } else {
                format!("(\", \" call){{0,{}}}", MAX_CALLS - 1)
            };
            rules += &format!("calls: {CALLS_OPEN:?} call {more} {CALLS_CLOSE:?}\n");
            rules += &format!("call: {}\n", calls.join(" | "));
            for (rule, tool) in calls.iter().zip(&request.tools) {
                let mut parameters = tool.parameters.as_object().cloned().unwrap_or_default();
                parameters.entry("type").or_insert("object".into());
                let schema = self.usable(parameters, " ", &format!("tool `{}`", tool.name))?;
                let head = Value::from(call_head(&tool.name));
                rules += &format!(
                    "{rule}: {head} {rule}_arguments \"}}\"\n{rule}_arguments: %json {schema}\n"
                );
            }
        }
        if !request.must_call || request.tools.is_empty() {
            choices.push("answer");
            rules += &match &request.output {
                Some(schema) => {
                    let schema = schema.as_object().cloned().unwrap_or_default();
                    format!("answer: %json {}\n", self.usable(schema, "", "the output")?)
                }
                None if request.tools.is_empty() => "answer: /(?s:.+)/\n".into(),
                // Otherwise a malformed call would pass as text.
                None => "answer: TEXT\nTEXT: /(?s:.+)/ & ~/(?s:.*<tool_call.*|\\s*<.*)/\n".into(),
            };
        }
        self.compile(format!("start: {}\n{rules}", choices.join(" | ")))
            .map_err(|reason| Error::UnsupportedSchema {
                of: "the tools and output together".into(),
                reason,
            })
    }

    fn compile(&self, lark: String) -> Result<Matcher, String> {
        let matcher = Matcher::new(self.0.create_parser(TopLevelGrammar::from_lark(lark)));
        match matcher.get_error() {
            // Later lines quote the whole grammar.
            Some(error) => Err(error.lines().next().unwrap_or_default().into()),
            None => Ok(matcher),
        }
    }

    /// As much of `schema` as the engine can enforce. The runtime checks the rest.
    fn usable(&self, mut schema: Map<String, Value>, space: &str, of: &str) -> Result<Value> {
        let options = json!({
            "lenient": true,
            "whitespace_flexible": false,
            "item_separator": format!(",{space}"),
            "key_separator": format!(":{space}"),
        });
        schema.insert("x-guidance".into(), options);
        let mut plain = Value::Object(schema);
        let mut closed = plain.clone();
        let mut combined = false;
        visit(&mut plain, &mut |schema| {
            combined |= combines_objects(schema)
        });
        if !combined {
            visit(&mut closed, &mut close);
        }
        let mut loose = closed.clone();
        visit(&mut loose, &mut |schema| {
            schema.retain(|keyword, _| !FRAGILE.contains(&keyword.as_str()))
        });
        let mut reason = String::new();
        for candidate in [closed, loose, plain] {
            match self.compile(format!("start: %json {candidate}\n")) {
                Ok(_) => return Ok(candidate),
                Err(error) => reason = error,
            }
        }
        Err(Error::UnsupportedSchema {
            of: of.into(),
            reason,
        })
    }
}

/// Whether one object's properties may be listed in several places, none of which can then be closed.
fn combines_objects(schema: &Map<String, Value>) -> bool {
    schema
        .get("allOf")
        .and_then(Value::as_array)
        .is_some_and(|parts| parts.len() > 1)
        || (schema.contains_key("properties")
            && ["allOf", "anyOf", "oneOf", "$ref"]
                .iter()
                .any(|keyword| schema.contains_key(*keyword)))
}

/// JSON Schema allows unlisted properties by default, and a small model would invent them.
fn close(schema: &mut Map<String, Value>) {
    let Some(listed) = schema.get("properties").and_then(Value::as_object) else {
        return;
    };
    let mut required = schema
        .get("required")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    if required.all(|name| name.as_str().is_some_and(|name| listed.contains_key(name))) {
        schema.entry("additionalProperties").or_insert(false.into());
    }
}

/// Calls `each` on a schema and every schema inside it, but not on data such as `const` or property names.
fn visit(schema: &mut Value, each: &mut dyn FnMut(&mut Map<String, Value>)) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(|schema| visit(schema, each)),
        Value::Object(schema) => {
            each(schema);
            for (keyword, value) in schema {
                match (keyword.as_str(), value) {
                    (
                        "properties" | "patternProperties" | "$defs" | "definitions",
                        Value::Object(named),
                    ) => {
                        named.values_mut().for_each(|schema| visit(schema, each));
                    }
                    (
                        "items"
                        | "prefixItems"
                        | "additionalProperties"
                        | "allOf"
                        | "anyOf"
                        | "oneOf",
                        value,
                    ) => {
                        visit(value, each);
                    }
                    _ => {}
                }
            }
        }
        _ => {}
    }
}
