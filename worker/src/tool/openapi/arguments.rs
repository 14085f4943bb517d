//! Makes one flat set of arguments of an operation's parameters and body.
//!
//! They are flat so that rules and `bind` can name each. The result is a JSON Schema for the model,
//! and a [`Layout`] that tells the HTTP backend where each argument goes.

use indexmap::IndexMap;
use reach_shared::json::Object;
use reach_shared::text::head;
use reach_shared::topology::names::{is_valid_name, safe_name};
use reach_shared::topology::schema::Schema;
use reach_shared::topology::{Body, FORM, Http, Layout, Method, Parameter, Piece, Place, pieces};
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::{Value, json};

use super::document::Document;
use crate::tool::inline::{DESCRIPTION_CHARS, inline};

/// OpenAPI says that header parameters of these names are ignored.
const IGNORED_HEADERS: [&str; 3] = ["accept", "content-type", "authorization"];

/// Parts of the media types that can be sent, the most wanted first.
const MEDIA_TYPES: [&str; 5] = ["application/json", "json", "*/*", FORM, "text/"];

/// This leaves room for the suffix that tells two arguments of one name apart.
const ARGUMENT_NAME_CHARS: usize = 56;

/// What identifies a parameter in OpenAPI.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ParameterId<'a> {
    /// Its `in`: `path`, `query`, `header` or `cookie`.
    location: &'a str,
    name: &'a str,
}

/// Collects the arguments of one operation, and completes its request as it goes.
pub(super) struct Arguments<'a> {
    document: &'a Document,
    http: &'a mut Http,
    /// The names of the parameters that carry credentials.
    credentials: Vec<&'a str>,
    /// The name under which the topology wants an idempotency key to be sent.
    idempotency_header: Option<&'a str>,
    properties: Object,
    required: Vec<Value>,
    layout: Layout,
    /// Whether the body allows fields that it does not name.
    is_open: bool,
}

impl<'a> Arguments<'a> {
    pub(super) fn new(
        document: &'a Document,
        http: &'a mut Http,
        credentials: Vec<&'a str>,
        idempotency_header: Option<&'a str>,
    ) -> Self {
        Self {
            document,
            http,
            credentials,
            idempotency_header,
            properties: Object::new(),
            required: Vec::new(),
            layout: Layout::default(),
            is_open: false,
        }
    }

    /// Adds the parameters of a path and of one of its operations, which may replace the path's.
    pub(super) fn add_parameters(&mut self, item: &Value, operation: &Value) -> Result<(), String> {
        let mut parameters = IndexMap::new();
        for owner in [item, operation] {
            let Some(listed) = owner["parameters"].as_array() else {
                continue;
            };
            for parameter in listed {
                let parameter = self.document.resolve(parameter)?;
                let incomplete = "a parameter has no `name` or `in`";
                let location = parameter["in"].as_str().ok_or(incomplete)?;
                let name = parameter["name"].as_str().ok_or(incomplete)?;
                parameters.insert(ParameterId { location, name }, parameter);
            }
        }
        // Documents forget to list some of the parameters in their paths.
        let url = self.http.url.expose().to_owned();
        for name in pieces(&url).into_iter().filter_map(Piece::argument) {
            let location = "path";
            let id = ParameterId { location, name };
            parameters.entry(id).or_insert(&Value::Null);
        }
        // Those in the path come first, so that they keep their names if others have the same.
        parameters.sort_by_key(|id, _| id.location != "path");
        for (id, parameter) in parameters {
            self.add_parameter(id, parameter)?;
        }
        Ok(())
    }

    fn add_parameter(&mut self, id: ParameterId<'_>, parameter: &Value) -> Result<(), String> {
        let ParameterId { location, name } = id;
        if location == "header"
            && let Some(header) = self.idempotency_header
            && header.eq_ignore_ascii_case(name)
        {
            self.http.idempotency_header = Some(name.into());
            return Ok(());
        }
        if self.is_supplied(id) {
            return Ok(());
        }
        let described = content_of(parameter).unwrap_or(parameter);
        let mut schema = self.plain_schema(&described["schema"])?;
        if let Some(description) = parameter["description"].as_str() {
            schema["description"] = head(description.trim(), DESCRIPTION_CHARS).into();
        }
        if location == "path" && matches!(parameter["style"].as_str(), None | Some("simple")) {
            self.add_to_path(name, schema);
            return Ok(());
        }
        let place = place_of(id, parameter)?;
        let argument = self.add_argument(name, schema, parameter["required"] == true);
        self.layout.parameters.push(Parameter {
            argument,
            name: name.into(),
            place,
        });
        Ok(())
    }

    /// Whether the runtime supplies a parameter, so that no model may.
    fn is_supplied(&self, id: ParameterId<'_>) -> bool {
        let is_name = |other: &str| other.eq_ignore_ascii_case(id.name);
        let is_credential = self.credentials.iter().any(|other| is_name(other));
        match id.location {
            "path" => false,
            "header" => {
                let is_fixed = self.http.headers.keys().any(|other| is_name(other));
                is_credential || is_fixed || IGNORED_HEADERS.into_iter().any(is_name)
            }
            _ => is_credential,
        }
    }

    fn add_to_path(&mut self, name: &str, schema: Value) {
        let placeholder = format!("{{{name}}}");
        if self.http.url.expose().contains(&placeholder) {
            let argument = self.add_argument(name, schema, true);
            let url = self.http.url.expose();
            self.http.url = url.replace(&placeholder, &format!("{{{argument}}}")).into();
        }
    }

    /// Adds a request body: each of its fields as an argument, or else the whole as `body`.
    pub(super) fn add_body(&mut self, body: &Value) -> Result<(), String> {
        let body = self.document.resolve(body)?;
        let content = match body["content"].as_object() {
            Some(content) if !content.is_empty() => content,
            _ => return Ok(()),
        };
        let is_required = body["required"] == true;
        if self.http.method == Method::Get {
            if is_required {
                return Err("it is a GET that needs a body".into());
            }
            return Ok(());
        }
        let media_type = choose_media_type(content)?;
        let schema = self.plain_schema(&content[media_type]["schema"])?;
        let styles = styles_of_fields(&content[media_type]["encoding"]);
        let argument = if let Some(fields) = self.flat_fields(&schema) {
            self.properties.extend(fields.clone());
            self.required.extend_from_slice(required_names(&schema));
            self.is_open = schema["additionalProperties"] == true;
            None
        } else if media_type.starts_with("text/") && !media_type.contains("json") {
            Some(self.add_argument("body", json!({"type": "string"}), is_required))
        } else {
            Some(self.add_argument("body", schema, is_required))
        };
        let media_type = if media_type.contains('*') {
            "application/json"
        } else {
            media_type
        };
        if HeaderValue::try_from(media_type).is_err() {
            return Err("its body's media type is not valid".into());
        }
        self.layout.body = Some(Body {
            media_type: media_type.into(),
            argument,
            styles,
        });
        Ok(())
    }

    /// The fields of a body, if they say all about it and each can be an argument under its name.
    fn flat_fields<'s>(&self, schema: &'s Value) -> Option<&'s Object> {
        let fields = schema["properties"].as_object()?;
        let is_free = |name: &String| is_valid_name(name) && !self.properties.contains_key(name);
        let is_listed = |name: &Value| fields.keys().any(|field| field == name);
        let is_flat = !fields.is_empty()
            && fields.keys().all(is_free)
            && required_names(schema).iter().all(is_listed)
            && schema.get("anyOf").is_none()
            && !schema["additionalProperties"].is_object();
        if is_flat { Some(fields) } else { None }
    }

    /// Puts the layout into the request, and returns the schema of the arguments.
    pub(super) fn finish(self) -> Result<Schema, String> {
        self.http.layout = Some(self.layout);
        Schema::new(json!({
            "type": "object",
            "properties": self.properties,
            "required": self.required,
            "additionalProperties": self.is_open,
        }))
    }

    /// Adds an argument, and returns the name that it got: one that is valid and not yet taken.
    fn add_argument(&mut self, name: &str, schema: Value, is_required: bool) -> String {
        let mut argument = head(safe_name(name).trim_matches('_'), ARGUMENT_NAME_CHARS).to_owned();
        while argument.is_empty() || self.properties.contains_key(&argument) {
            argument += &format!("_{}", self.properties.len());
        }
        self.properties.insert(argument.clone(), schema);
        if is_required {
            self.required.push(argument.clone().into());
        }
        argument
    }

    fn plain_schema(&self, schema: &Value) -> Result<Value, String> {
        let mut plain = inline(schema, self.document.root())?;
        drop_read_only(&mut plain);
        Ok(plain)
    }
}

/// A parameter that is sent as JSON has its schema under `content` and a media type.
fn content_of(parameter: &Value) -> Option<&Value> {
    parameter["content"].as_object()?.values().next()
}

/// How a parameter that is not in the path is sent.
fn place_of(id: ParameterId<'_>, parameter: &Value) -> Result<Place, String> {
    let ParameterId { location, name } = id;
    match location {
        "query" => Ok(place_in_query(parameter)),
        "header" if HeaderName::try_from(name).is_ok() => Ok(Place::Header),
        "cookie" => Ok(Place::Cookie),
        _ => {
            let form = parameter["style"].as_str().unwrap_or(location);
            Err(format!(
                "the parameter `{name}` is in `{form}`, which cannot be sent"
            ))
        }
    }
}

fn place_in_query(parameter: &Value) -> Place {
    let style = parameter["style"].as_str().unwrap_or("form");
    let explodes = parameter["explode"].as_bool().unwrap_or(style == "form");
    match style {
        _ if content_of(parameter).is_some() => Place::QueryJson,
        "deepObject" => Place::QueryNested,
        _ if explodes => Place::Query,
        "spaceDelimited" => Place::QueryJoined(' '),
        "pipeDelimited" => Place::QueryJoined('|'),
        _ => Place::QueryJoined(','),
    }
}

/// How a form's fields are written, by its `encoding`. That has the styles of a query's parameters.
fn styles_of_fields(encoding: &Value) -> IndexMap<String, Place> {
    let mut styles = IndexMap::new();
    for (name, field) in encoding.as_object().into_iter().flatten() {
        let place = place_in_query(field);
        if place != Place::Query {
            styles.insert(name.clone(), place);
        } else if field["contentType"] == "application/json" {
            styles.insert(name.clone(), Place::QueryJson);
        }
    }
    styles
}

fn choose_media_type(content: &Object) -> Result<&str, String> {
    let offered: Vec<&str> = content.keys().map(String::as_str).collect();
    for wanted in MEDIA_TYPES {
        if let Some(media_type) = offered.iter().find(|offer| offer.contains(wanted)) {
            return Ok(media_type);
        }
    }
    Err(format!(
        "its body is {}, and only JSON, forms and text are sent",
        offered.join(" or ")
    ))
}

fn required_names(schema: &Value) -> &[Value] {
    match &schema["required"] {
        Value::Array(names) => names,
        _ => &[],
    }
}

/// Removes the fields that the server sets, since a request leaves them out.
fn drop_read_only(schema: &mut Value) {
    let mut dropped = Vec::new();
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        fields.retain(|name, field| {
            let is_read_only = field["readOnly"] == true;
            if is_read_only {
                dropped.push(Value::from(name.as_str()));
            }
            !is_read_only
        });
        fields.values_mut().for_each(drop_read_only);
    }
    if let Some(Value::Array(names)) = schema.get_mut("required") {
        names.retain(|name| !dropped.contains(name));
    }
    if let Some(Value::Array(branches)) = schema.get_mut("anyOf") {
        branches.iter_mut().for_each(drop_read_only);
    }
    for key in ["items", "additionalProperties"] {
        if let Some(inner) = schema.get_mut(key) {
            drop_read_only(inner);
        }
    }
}
