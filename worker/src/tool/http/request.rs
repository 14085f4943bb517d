//! Puts a call's arguments into a request. None of them can leave the place that it is given.

use percent_encoding::utf8_percent_encode;
use reach_shared::json::{self, Object};
use reach_shared::topology::secret::URL_ESCAPED;
use reach_shared::topology::{Body, FORM, Http, Layout, Method, Parameter, Piece, Place, pieces};
use reqwest::header::{CONTENT_TYPE, COOKIE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use url::Url;

use crate::tool::invocation::Invocation;
use crate::tool::web::header_map;

pub(super) struct Recipe {
    settings: Http,
    headers: HeaderMap,
    in_url: Vec<String>,
    layout: Layout,
}

fn elements(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A list's elements, or an object's keys and values in turn.
fn joined(value: &Value, separator: char) -> String {
    let parts: Vec<_> = match value {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, field)| [key.into(), json::text(field)])
            .collect(),
        other => elements(other).iter().map(json::text).collect(),
    };
    parts.join(separator.encode_utf8(&mut [0; 4]))
}

/// The pairs that one value makes in a query or a form.
fn pairs(name: &str, value: &Value, place: Place) -> Vec<(String, String)> {
    let nested =
        |key: &dyn std::fmt::Display, part: &Value| pairs(&format!("{name}[{key}]"), part, place);
    match (place, value) {
        (_, Value::Null) | (Place::Header | Place::Cookie, _) => Vec::new(),
        (Place::QueryJson, _) => vec![(name.into(), value.to_string())],
        (Place::QueryJoined(separator), _) => vec![(name.into(), joined(value, separator))],
        (Place::QueryNested, Value::Object(fields)) => fields
            .iter()
            .flat_map(|(key, field)| nested(key, field))
            .collect(),
        (Place::QueryNested, Value::Array(items))
            if name.contains('[') || items.iter().any(Value::is_object) =>
        {
            items
                .iter()
                .enumerate()
                .flat_map(|(index, item)| nested(&index, item))
                .collect()
        }
        _ => elements(value)
            .iter()
            .map(|item| (name.into(), json::text(item).into()))
            .collect(),
    }
}

impl Recipe {
    pub(super) fn new(settings: &Http) -> Self {
        let json_body = || {
            settings.method.has_body().then(|| Body {
                media_type: "application/json".into(),
                argument: None,
            })
        };
        let layout = settings.layout.clone().unwrap_or_else(|| Layout {
            parameters: Vec::new(),
            body: json_body(),
        });
        let media_type = layout
            .body
            .iter()
            .map(|body| (CONTENT_TYPE.as_str(), body.media_type.as_str()));
        // An API that also speaks XML should not choose it.
        let accept = settings
            .layout
            .iter()
            .map(|_| ("accept", "application/json, */*;q=0.5"));
        let own = settings
            .headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.expose()));
        let in_url = pieces(settings.url.expose())
            .into_iter()
            .filter_map(Piece::argument)
            .map(str::to_owned)
            .collect();
        Self {
            settings: settings.clone(),
            headers: header_map(media_type.chain(accept).chain(own)),
            in_url,
            layout,
        }
    }

    pub(super) fn has_fixed_url(&self) -> bool {
        self.in_url.is_empty()
    }

    fn remaining<'a>(&'a self, args: &'a Value) -> impl Iterator<Item = (&'a String, &'a Value)> {
        let is_placed = |name: &String| {
            self.in_url.contains(name)
                || self
                    .layout
                    .parameters
                    .iter()
                    .any(|own| own.argument == *name)
        };
        args.as_object()
            .into_iter()
            .flatten()
            .filter(move |(name, _)| !is_placed(name))
    }

    fn given<'a>(&'a self, args: &'a Value) -> impl Iterator<Item = (&'a Parameter, &'a Value)> {
        self.layout
            .parameters
            .iter()
            .map(|own| (own, &args[&own.argument]))
            .filter(|(_, value)| !value.is_null())
    }

    /// An error is worded for the model.
    pub(super) fn url(&self, args: &Value) -> Result<Url, String> {
        let mut url = String::new();
        for piece in pieces(self.settings.url.expose()) {
            match piece {
                Piece::Text(text) => url += text,
                Piece::Argument(name) => {
                    let value = Some(&args[name])
                        .filter(|value| !value.is_null())
                        .ok_or_else(|| format!("`{name}` is required."))?;
                    let texts = Vec::from_iter(elements(value).iter().map(json::text));
                    let text = Vec::from_iter(
                        texts
                            .iter()
                            .map(|text| utf8_percent_encode(text, URL_ESCAPED).to_string()),
                    )
                    .join(",");
                    // Each would name another path, however it is escaped.
                    if !url.contains('?') && ["", ".", ".."].contains(&&*text) {
                        return Err(format!("`{name}` must not be {value}."));
                    }
                    url += &text;
                }
            }
        }
        let mut url =
            Url::parse(&url).map_err(|error| format!("These arguments make no URL: {error}."))?;
        let mut query = Vec::new();
        for (parameter, value) in self.given(args) {
            match value
                .as_object()
                .filter(|_| parameter.place == Place::Query)
            {
                Some(fields) => {
                    // These fields become parameters of their own, so one could stand in for a bound or fixed one.
                    let is_taken = |key: &&String| {
                        args.get(*key).is_some()
                            || self.layout.parameters.iter().any(|own| own.name == **key)
                            || url.query_pairs().any(|(name, _)| name == **key)
                    };
                    if let Some(key) = fields.keys().find(is_taken) {
                        return Err(format!(
                            "`{}` must not have the field `{key}`.",
                            parameter.argument
                        ));
                    }
                    query.extend(
                        fields
                            .iter()
                            .flat_map(|(key, field)| pairs(key, field, Place::Query)),
                    );
                }
                None => query.extend(pairs(&parameter.name, value, parameter.place)),
            }
        }
        query.extend(
            self.remaining(args)
                .filter(|_| self.layout.body.is_none())
                .flat_map(|(name, value)| pairs(name, value, Place::Query)),
        );
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        Ok(url)
    }

    /// The headers that arguments make. An error is worded for the model.
    pub(super) fn own_headers(&self, args: &Value) -> Result<HeaderMap, String> {
        let mut headers = HeaderMap::new();
        for (
            Parameter {
                argument,
                name,
                place,
            },
            value,
        ) in self.given(args)
        {
            let (header, text) = match place {
                Place::Header => (HeaderName::try_from(name).ok(), joined(value, ',')),
                Place::Cookie => {
                    let before = headers
                        .get(COOKIE)
                        .or(self.headers.get(COOKIE))
                        .and_then(|known| known.to_str().ok());
                    let before = before.map(|known| format!("{known}; ")).unwrap_or_default();
                    (
                        Some(COOKIE),
                        format!(
                            "{before}{name}={}",
                            utf8_percent_encode(&joined(value, ','), URL_ESCAPED)
                        ),
                    )
                }
                _ => continue,
            };
            let header = header.zip(HeaderValue::try_from(text).ok());
            let (header, value) =
                header.ok_or_else(|| format!("`{argument}` must be one line of plain text."))?;
            headers.insert(header, value);
        }
        Ok(headers)
    }

    fn body(&self, args: &Value) -> Option<String> {
        let Body {
            media_type,
            argument,
        } = self.layout.body.as_ref()?;
        let body = match (&self.settings.body, argument) {
            (Some(template), _) => fill(template, args).unwrap_or_default(),
            (None, Some(name)) => args.get(name)?.clone(),
            (None, None) => self
                .remaining(args)
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect::<Object>()
                .into(),
        };
        Some(match body {
            Value::Object(fields) if media_type.starts_with(FORM) => {
                let pairs = fields
                    .iter()
                    .flat_map(|(name, field)| pairs(name, field, Place::QueryNested));
                url::form_urlencoded::Serializer::new(String::new())
                    .extend_pairs(pairs)
                    .finish()
            }
            Value::String(text) if !media_type.contains("json") => text,
            other => other.to_string(),
        })
    }

    pub(super) fn request(
        &self,
        client: &reqwest::Client,
        invocation: &Invocation,
    ) -> Result<reqwest::RequestBuilder, String> {
        let method = match self.settings.method {
            Method::Get => reqwest::Method::GET,
            Method::Post => reqwest::Method::POST,
            Method::Put => reqwest::Method::PUT,
            Method::Patch => reqwest::Method::PATCH,
            Method::Delete => reqwest::Method::DELETE,
        };
        let args = &invocation.args;
        let mut request = client
            .request(method, self.url(args)?)
            .headers(self.headers.clone())
            .headers(self.own_headers(args)?);
        if let Some(header) = &self.settings.idempotency_header {
            request = request.header(header, &invocation.idempotency_key);
        }
        Ok(self
            .body(args)
            .into_iter()
            .fold(request, reqwest::RequestBuilder::body))
    }
}

/// A string that is one `{name}` becomes the argument with its type, or is left out with it.
fn fill(template: &Value, args: &Value) -> Option<Value> {
    Some(match template {
        Value::String(text) => match pieces(text)[..] {
            [Piece::Argument(name)] => args.get(name)?.clone(),
            ref pieces => {
                let filled = pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => (*text).into(),
                    Piece::Argument(name) => args.get(name).map(json::text).unwrap_or_default(),
                });
                filled.collect::<String>().into()
            }
        },
        Value::Array(items) => items.iter().filter_map(|item| fill(item, args)).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter_map(|(key, field)| Some((key.clone(), fill(field, args)?)))
            .collect(),
        other => other.clone(),
    })
}
