//! An operation's parameters and body as one flat set of arguments, so that rules and `bind` can name each.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::document::Document;
use crate::tool::inline::inline;
use reach_shared::json::Object;
use reach_shared::text::head;
use reach_shared::topology::names::safe_name;
use reach_shared::topology::schema::Schema;
use reach_shared::topology::{Body, FORM, Http, Layout, Method, Parameter, Piece, Place, pieces};

/// OpenAPI says that parameters of these names are ignored.
const OWN_HEADERS: [&str; 3] = ["accept", "content-type", "authorization"];

pub(super) struct Arguments<'a> {
    document: &'a Document,
    http: &'a mut Http,
    credentials: Vec<String>,
    idempotency_header: Option<&'a str>,
    properties: Object,
    required: Vec<Value>,
    layout: Layout,
    /// The body allows fields that it does not name.
    open: bool,
}

impl<'a> Arguments<'a> {
    pub(super) fn new(
        document: &'a Document,
        http: &'a mut Http,
        credentials: Vec<String>,
        idempotency_header: Option<&'a str>,
    ) -> Self {
        let (properties, required, layout) = Default::default();
        Self {
            document,
            http,
            credentials,
            idempotency_header,
            properties,
            required,
            layout,
            open: false,
        }
    }

    fn schema(&self, schema: &Value) -> Result<Value, String> {
        let mut plain = inline(schema, &self.document.0)?;
        drop_read_only(&mut plain);
        Ok(plain)
    }

    /// Returns the name that the argument got.
    fn add(&mut self, name: &str, schema: Value, required: bool) -> String {
        let mut argument = head(safe_name(name).trim_matches('_'), 56).to_owned();
        while argument.is_empty() || self.properties.contains_key(&argument) {
            argument += &format!("_{}", self.properties.len());
        }
        self.properties.insert(argument.clone(), schema);
        self.required
            .extend(required.then(|| argument.clone().into()));
        argument
    }

    /// Those of a later place replace those of an earlier one.
    pub(super) fn add_parameters(&mut self, places: [&Value; 2]) -> Result<(), String> {
        let mut all = IndexMap::new();
        for parameter in places
            .into_iter()
            .filter_map(|place| place["parameters"].as_array())
            .flatten()
        {
            let parameter = self.document.resolve(parameter)?;
            let key = parameter["in"].as_str().zip(parameter["name"].as_str());
            all.insert(key.ok_or("a parameter has no `name` or `in`")?, parameter);
        }
        let url = self.http.url.expose().to_owned();
        // Documents forget to list these.
        for name in pieces(&url).into_iter().filter_map(Piece::argument) {
            all.entry(("path", name)).or_insert(&Value::Null);
        }
        all.sort_by(|(a, _), _, (b, _), _| (*b == "path").cmp(&(*a == "path")));
        all.into_iter()
            .try_for_each(|((place, name), parameter)| self.add_parameter(place, name, parameter))
    }

    fn add_parameter(&mut self, place: &str, name: &str, parameter: &Value) -> Result<(), String> {
        let is_name = |other: &str| other.eq_ignore_ascii_case(name);
        if place == "header" && self.idempotency_header.is_some_and(is_name) {
            self.http.idempotency_header = Some(name.into());
            return Ok(());
        }
        let is_fixed = place == "header"
            && OWN_HEADERS
                .into_iter()
                .chain(self.http.headers.keys().map(String::as_str))
                .any(is_name);
        if is_fixed || (place != "path" && self.credentials.iter().any(|other| is_name(other))) {
            return Ok(());
        }
        let content = parameter["content"]
            .as_object()
            .and_then(|content| content.values().next());
        let mut schema = self.schema(&content.unwrap_or(parameter)["schema"])?;
        if let Some(said) = parameter["description"].as_str() {
            schema["description"] = head(said.trim(), 300).into();
        }
        let style = parameter["style"].as_str();
        let place = match (place, style, parameter["explode"].as_bool()) {
            ("path", None | Some("simple"), _) => {
                let placeholder = format!("{{{name}}}");
                if self.http.url.expose().contains(&placeholder) {
                    let argument = self.add(name, schema, true);
                    self.http.url = self
                        .http
                        .url
                        .expose()
                        .replace(&placeholder, &format!("{{{argument}}}"))
                        .into();
                }
                return Ok(());
            }
            ("query", ..) if content.is_some() => Place::QueryJson,
            ("query", Some("deepObject"), _) => Place::QueryNested,
            ("query", _, Some(true)) | ("query", None | Some("form"), None) => Place::Query,
            ("query", Some("spaceDelimited"), _) => Place::QueryJoined(' '),
            ("query", Some("pipeDelimited"), _) => Place::QueryJoined('|'),
            ("query", ..) => Place::QueryJoined(','),
            ("header", ..) if reqwest::header::HeaderName::try_from(name).is_ok() => Place::Header,
            ("cookie", ..) => Place::Cookie,
            _ => {
                return Err(format!(
                    "the parameter `{name}` is in `{}`, which cannot be sent",
                    style.unwrap_or(place)
                ));
            }
        };
        let argument = self.add(name, schema, parameter["required"] == true);
        self.layout.parameters.push(Parameter {
            argument,
            name: name.into(),
            place,
        });
        Ok(())
    }

    pub(super) fn add_body(&mut self, body: &Value) -> Result<(), String> {
        let body = self.document.resolve(body)?;
        let Some(content) = body["content"]
            .as_object()
            .filter(|content| !content.is_empty())
        else {
            return Ok(());
        };
        let required = body["required"] == true;
        if self.http.method == Method::Get {
            return if required {
                Err("it is a GET that needs a body".into())
            } else {
                Ok(())
            };
        }
        let kinds = ["application/json", "json", "*/*", FORM, "text/"];
        let chosen = kinds.into_iter().find_map(|kind| {
            content
                .iter()
                .find(|(media_type, _)| media_type.contains(kind))
        });
        let offered = || Vec::from_iter(content.keys().map(String::as_str)).join(" or ");
        let (media_type, media) = chosen.ok_or_else(|| {
            format!(
                "its body is {}, and only JSON, forms and text are sent",
                offered()
            )
        })?;
        let mut schema = self.schema(&media["schema"])?;
        let is_free = |name: &String| {
            !self.properties.contains_key(name) && safe_name(name) == *name && name.len() <= 64
        };
        let fields = schema["properties"]
            .as_object()
            .filter(|fields| !fields.is_empty() && fields.keys().all(is_free));
        let names = schema["required"].as_array().into_iter().flatten();
        let is_plain = schema.get("anyOf").is_none() && !schema["additionalProperties"].is_object();
        let argument = match fields.filter(|fields| {
            is_plain
                && names
                    .clone()
                    .all(|name| fields.keys().any(|key| key == name))
        }) {
            Some(fields) => {
                self.properties.extend(fields.clone());
                self.required.extend(names.cloned());
                self.open = schema["additionalProperties"] == true;
                None
            }
            None => {
                if media_type.starts_with("text/") && !media_type.contains("json") {
                    schema = json!({"type": "string"});
                }
                Some(self.add("body", schema, required))
            }
        };
        let media_type = if media_type.contains('*') {
            "application/json"
        } else {
            media_type
        };
        reqwest::header::HeaderValue::try_from(media_type)
            .map_err(|_| "its body's media type is not valid")?;
        self.layout.body = Some(Body {
            media_type: media_type.into(),
            argument,
        });
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Schema, String> {
        self.http.layout = Some(self.layout);
        Schema::new(
            json!({"type": "object", "properties": self.properties, "required": self.required, "additionalProperties": self.open}),
        )
    }
}

/// The server sets these fields, and a request leaves them out.
fn drop_read_only(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else {
        return;
    };
    let mut dropped = Vec::new();
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        dropped.extend(
            fields
                .iter()
                .filter(|(_, field)| field["readOnly"] == true)
                .map(|(name, _)| name.clone()),
        );
        fields.retain(|name, _| !dropped.contains(name));
        fields.values_mut().for_each(drop_read_only);
    }
    for (key, value) in schema {
        match (key.as_str(), value) {
            ("required", Value::Array(names)) => {
                names.retain(|name| !dropped.iter().any(|gone| gone == name))
            }
            ("anyOf", Value::Array(branches)) => branches.iter_mut().for_each(drop_read_only),
            ("items" | "additionalProperties", inner) => drop_read_only(inner),
            _ => {}
        }
    }
}
