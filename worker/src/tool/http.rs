//! HTTP tools.

use percent_encoding::utf8_percent_encode;
use reach_shared::json::{self, Object};
use reach_shared::outcome::Permission;
use reach_shared::secret::URL_ESCAPED;
use reach_shared::topology::{Http, Method, Piece, pieces};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use url::Url;

use super::{Attempt, Fault, MAX_RESULT_BYTES, Web, describe, read_up_to};
use crate::backoff;
use crate::gate::Permit;

pub(super) struct HttpTool {
    settings: Http,
    headers: HeaderMap,
    in_url: Vec<String>,
    write: bool,
    web: Web,
}

impl HttpTool {
    pub(super) fn new(settings: &Http, permission: Permission, web: Web) -> Self {
        let mut headers = HeaderMap::new();
        if settings.method.has_body() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        for (name, value) in &settings.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.expose()).ok());
            let (name, mut value) = header.expect("headers are checked at load");
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let in_url = pieces(settings.url.expose()).into_iter().filter_map(Piece::argument).map(str::to_owned).collect();
        Self { settings: settings.clone(), headers, in_url, write: permission > Permission::Read, web }
    }

    fn remaining<'a>(&'a self, args: &'a Value) -> impl Iterator<Item = (&'a String, &'a Value)> {
        args.as_object().into_iter().flatten().filter(|(name, _)| !self.in_url.contains(name))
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
                    let text = json::text(value);
                    // Each would name another path, however it is escaped.
                    if !url.contains('?') && ["", ".", ".."].contains(&&*text) {
                        return Err(format!("`{name}` must not be {value}."));
                    }
                    url.extend(utf8_percent_encode(&text, URL_ESCAPED));
                }
            }
        }
        let mut url = Url::parse(&url).map_err(|error| format!("These arguments make no URL: {error}."))?;
        if !self.settings.method.has_body() {
            for (name, value) in self.remaining(args).filter(|(_, value)| !value.is_null()) {
                for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                    url.query_pairs_mut().append_pair(name, &json::text(value));
                }
            }
        }
        Ok(url)
    }

    fn request(&self, permit: &Permit) -> Result<reqwest::RequestBuilder, String> {
        let method = match self.settings.method {
            Method::Get => reqwest::Method::GET,
            Method::Post => reqwest::Method::POST,
            Method::Put => reqwest::Method::PUT,
            Method::Patch => reqwest::Method::PATCH,
            Method::Delete => reqwest::Method::DELETE,
        };
        let args = permit.args();
        let mut request = self.web.client()?.request(method, self.url(args)?).headers(self.headers.clone());
        if let Some(header) = &self.settings.idempotency_header {
            request = request.header(header, permit.idempotency_key());
        }
        if self.settings.method.has_body() {
            let body = match &self.settings.body {
                Some(template) => fill(template, args).unwrap_or_default(),
                None => {
                    self.remaining(args).map(|(name, value)| (name.clone(), value.clone())).collect::<Object>().into()
                }
            };
            request = request.body(body.to_string());
        }
        Ok(request)
    }

    pub(super) async fn call(&self, permit: &Permit) -> Attempt {
        let response = match self.request(permit) {
            Ok(request) => request.send().await,
            Err(cause) => return Attempt::failed(Fault::Broken, cause),
        };
        let response = match response {
            Ok(response) => response,
            Err(error) if error.is_connect() => return Attempt::failed(Fault::NotApplied, describe(error)),
            Err(error) if error.is_builder() => return Attempt::failed(Fault::Rejected, describe(error)),
            Err(error) => return Attempt::failed(Fault::Uncertain, describe(error)),
        };
        let (status, retry_after) = (response.status().as_u16(), backoff::retry_after(response.headers()));
        let attempt = match read_up_to(response, MAX_RESULT_BYTES).await {
            _ if (300..400).contains(&status) => Attempt::answered(
                "the server redirects, and redirects are not followed; give the tool the final URL".into(),
            ),
            Ok(body) if body.len() > MAX_RESULT_BYTES => Attempt::oversized(&body),
            Ok(body) => {
                let text = String::from_utf8_lossy(&body);
                let text = text.trim_start_matches('\u{feff}');
                Attempt::answered(serde_json::from_str(text).unwrap_or_else(|_| text.into()))
            }
            Err(error) => return Attempt::failed(Fault::Uncertain, describe(error)),
        };
        Attempt { fault: self.fault(status), status: Some(status), retry_after, ..attempt }
    }

    fn fault(&self, status: u16) -> Option<Fault> {
        Some(match status {
            200..300 => return None,
            // A form handler answers so after it has done the work.
            302 | 303 if self.write => Fault::Uncertain,
            429 => Fault::NotApplied,
            408 | 500.. => Fault::Uncertain,
            404 if self.in_url.is_empty() => Fault::Broken,
            ..400 | 401 | 403 => Fault::Broken,
            400..500 => Fault::Rejected,
        })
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
        Value::Object(fields) => {
            fields.iter().filter_map(|(key, field)| Some((key.clone(), fill(field, args)?))).collect()
        }
        other => other.clone(),
    })
}
