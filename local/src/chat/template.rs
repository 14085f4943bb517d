//! Runs a model's chat template as Hugging Face's `transformers` does, for which it was written.

use std::sync::Arc;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Enumerator, Kwargs, Object, Serde};
use minijinja::{Environment, ErrorKind, Value};
use reach_shared::model::text_calls::spaced_json;
use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Value as Json, json};

use super::controls::DATE;
use crate::error::{Error, Result};

const NAME: &str = "chat template";
/// The most steps in one rendering, so that a template that never ends is an error.
const FUEL: u64 = 50_000_000;

/// A chat template as it was published.
#[derive(Default)]
pub(crate) struct TemplateSource {
    /// The Jinja text, if the model has any.
    pub jinja: Option<String>,
    /// The spellings of the tokens that begin and end a text, which some templates print.
    pub bos_token: String,
    pub eos_token: String,
}

/// A compiled chat template.
pub(super) struct Template(Environment<'static>);

impl Template {
    pub(super) fn new(jinja: &str, source: &TemplateSource) -> Result<Self> {
        let mut syntax = SyntaxConfig::builder();
        syntax.trim_blocks(true).lstrip_blocks(true);

        let mut environment = Environment::new();
        environment.set_syntax(syntax.build().map_err(Error::internal)?);
        environment.set_fuel(Some(FUEL));
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_filter("tojson", to_json);
        environment.add_function("raise_exception", raise_exception);
        environment.add_global("bos_token", source.bos_token.as_str());
        environment.add_global("eos_token", source.eos_token.as_str());
        environment.add_global("enable_thinking", false);
        // Llama 3 would otherwise list the tools after the fixed prefix, and print a day in 2024.
        environment.add_global("tools_in_user_message", false);
        environment.add_global("date_string", DATE.to_string());
        environment.add_function("strftime_now", |_format: &str| DATE.to_string());
        environment
            .add_template_owned(NAME, without_generation_tags(jinja))
            .map_err(failed)?;
        Ok(Self(environment))
    }

    /// Writes a conversation. With `opens_reply` it ends where the model's next turn begins.
    pub(super) fn render(
        &self,
        messages: &[Json],
        tools: &[Json],
        opens_reply: bool,
    ) -> Result<String> {
        let context = json!({
            "messages": messages,
            "tools": if tools.is_empty() { None } else { Some(tools) },
            "add_generation_prompt": opens_reply,
        });
        let template = self.0.get_template(NAME).map_err(Error::internal)?;
        template.render(in_order(&context)).map_err(failed)
    }
}

fn failed(error: minijinja::Error) -> Error {
    Error::UnsupportedModel(format!("its chat template fails ({error})"))
}

/// `{% generation %}` only marks the text that a model is trained on. A block that always runs
/// takes its place, so that the white space around it is treated the same.
fn without_generation_tags(jinja: &str) -> String {
    let mut jinja = jinja.to_owned();
    for opening in ["{% ", "{%- "] {
        jinja = jinja
            .replace(
                &format!("{opening}generation "),
                &format!("{opening}if true "),
            )
            .replace(
                &format!("{opening}endgeneration "),
                &format!("{opening}endif "),
            );
    }
    jinja
}

fn raise_exception(message: String) -> Result<Value, minijinja::Error> {
    Err(minijinja::Error::new(ErrorKind::InvalidOperation, message))
}

/// Writes JSON as Python does. Jinja's own filter would escape it for HTML.
fn to_json(value: &Value, options: Kwargs) -> Result<String, minijinja::Error> {
    let invalid = |error: serde_json::Error| {
        minijinja::Error::new(ErrorKind::BadSerialization, error.to_string())
    };
    let json = serde_json::to_value(value).map_err(invalid)?;
    let Some(width) = options.get::<Option<u8>>("indent")? else {
        return Ok(spaced_json(&json));
    };
    let indent = vec![b' '; width.into()];
    let formatter = PrettyFormatter::with_indent(&indent);
    let mut writer = serde_json::Serializer::with_formatter(Vec::new(), formatter);
    json.serialize(&mut writer).map_err(invalid)?;
    Ok(String::from_utf8_lossy(&writer.into_inner()).into_owned())
}

/// Converts JSON for a template. minijinja's own maps would sort a schema's properties, which the
/// model must write in the order that they have.
fn in_order(json: &Json) -> Value {
    match json {
        Json::Array(items) => items.iter().map(in_order).collect(),
        Json::Object(fields) => Value::from_object(OrderedMap(fields.clone())),
        other => Serde(other).into(),
    }
}

#[derive(Debug)]
struct OrderedMap(reach_shared::json::Object);

impl Object for OrderedMap {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.0.get(key.as_str()?).map(in_order)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.0.keys().map(|key| key.as_str().into()).collect())
    }
}
