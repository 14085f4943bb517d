//! Puts a call's arguments into an HTTP request.
//!
//! An argument goes where the URL has its `{name}`, or where an imported operation has a parameter
//! for it. The remaining ones form the body, or the query if the request has no body. A model
//! chooses these values, so none of them may be able to leave the place that it is given.
//!
//! The errors here are worded for the model.

use reach_shared::json::{self, Object};
use reach_shared::topology::{Body, FORM, Http, Layout, Method, Parameter, Piece, Place, pieces};
use reqwest::RequestBuilder;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, COOKIE, HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;
use url::Url;

use super::encode::{Pairs, add_pairs, escape, fill, form, joined, url_piece, usual_place};
use crate::tool::invocation::Invocation;
use crate::tool::path;
use crate::tool::web::header_map;

/// All of a tool's request that is known before a call's arguments are.
pub(super) struct RequestTemplate {
    settings: Http,
    /// The headers that every call has.
    fixed_headers: HeaderMap,
    /// The names of the arguments that stand in the URL as `{name}`.
    url_arguments: Vec<String>,
    /// The URL, if no argument stands in it. It is then parsed only once.
    plain_url: Option<Url>,
    /// Where the other arguments go.
    layout: Layout,
}

impl RequestTemplate {
    pub(super) fn new(settings: &Http) -> Self {
        let layout = match &settings.layout {
            Some(imported) => imported.clone(),
            None => default_layout(settings),
        };
        let url_arguments: Vec<_> = pieces(settings.url.expose())
            .into_iter()
            .filter_map(Piece::argument)
            .map(str::to_owned)
            .collect();
        let plain_url = if url_arguments.is_empty() {
            fill_url(settings, &Value::Null).ok()
        } else {
            None
        };
        Self {
            plain_url,
            settings: settings.clone(),
            fixed_headers: fixed_headers(settings, &layout),
            url_arguments,
            layout,
        }
    }

    /// Says whether none of these arguments stands in the URL, be it in its path or its query.
    pub(super) fn has_fixed_url(&self, args: &Value) -> bool {
        self.url_arguments.is_empty() && self.url(args) == self.filled_url(args)
    }

    /// Builds the whole request for one call.
    pub(super) fn request(
        &self,
        client: &reqwest::Client,
        invocation: &Invocation,
    ) -> Result<RequestBuilder, String> {
        let method = match self.settings.method {
            Method::Get => reqwest::Method::GET,
            Method::Post => reqwest::Method::POST,
            Method::Put => reqwest::Method::PUT,
            Method::Patch => reqwest::Method::PATCH,
            Method::Delete => reqwest::Method::DELETE,
        };
        let args = &invocation.marked_args;
        let mut headers = self.fixed_headers.clone();
        let body = self.body(args);
        if body.is_none() && self.settings.method.has_body() {
            // Some servers refuse such a request without a length (411), and others refuse an
            // empty body that claims to be JSON.
            headers.insert(CONTENT_LENGTH, 0.into());
            if self.layout.body.is_some() {
                headers.remove(CONTENT_TYPE);
            }
        }
        let mut request = client
            .request(method, self.url(args)?)
            .headers(headers)
            .headers(self.argument_headers(args)?);
        if let Some(header) = &self.settings.idempotency_header {
            request = request.header(header, &invocation.idempotency_key);
        }
        if let Some(body) = body {
            request = request.body(body);
        }
        Ok(request)
    }

    /// Returns the URL with its query.
    pub(super) fn url(&self, args: &Value) -> Result<Url, String> {
        let mut url = self.filled_url(args)?;
        let query = self.query(args, &url)?;
        // Even adding no pairs would leave a `?` at the end.
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        Ok(url)
    }

    /// Returns the topology's URL with an argument in place of each `{name}`.
    fn filled_url(&self, args: &Value) -> Result<Url, String> {
        match &self.plain_url {
            Some(url) => Ok(url.clone()),
            None => fill_url(&self.settings, args),
        }
    }

    /// Returns the pairs that arguments add to the query of `url`.
    fn query(&self, args: &Value, url: &Url) -> Result<Pairs, String> {
        let mut query = Pairs::new();
        for parameter in &self.layout.parameters {
            match &args[&parameter.argument] {
                // These fields become parameters of their own, so one could stand in for a bound or
                // a fixed one.
                Value::Object(fields) if parameter.place == Place::Query => {
                    for (key, field) in fields {
                        if self.is_name_taken(key, args, url) {
                            let argument = &parameter.argument;
                            return Err(format!("`{argument}` must not have the field `{key}`."));
                        }
                        add_pairs(&mut query, key, field, Place::Query);
                    }
                }
                value => add_pairs(&mut query, &parameter.name, value, parameter.place),
            }
        }
        if self.layout.body.is_none() {
            for (name, value) in self.remaining(args) {
                add_pairs(&mut query, name, value, Place::Query);
            }
        }
        Ok(query)
    }

    /// Says whether an argument, a parameter or the query of `url` has this name already.
    fn is_name_taken(&self, name: &str, args: &Value, url: &Url) -> bool {
        let parameters = &self.layout.parameters;
        args.get(name).is_some()
            || parameters.iter().any(|parameter| parameter.name == name)
            || url.query_pairs().any(|(fixed, _)| fixed == name)
    }

    /// Returns the headers that arguments make, cookies among them.
    pub(super) fn argument_headers(&self, args: &Value) -> Result<HeaderMap, String> {
        let mut headers = HeaderMap::new();
        for parameter in &self.layout.parameters {
            let value = &args[&parameter.argument];
            if value.is_null() {
                continue;
            }
            let not_plain = || format!("`{}` must be one line of plain text.", parameter.argument);
            let (name, text) = match parameter.place {
                Place::Header => {
                    let name = HeaderName::try_from(&parameter.name).map_err(|_| not_plain())?;
                    (name, joined(value, ','))
                }
                Place::Cookie => (COOKIE, self.cookies_with(parameter, value, &headers)),
                _ => continue,
            };
            headers.insert(name, HeaderValue::try_from(text).map_err(|_| not_plain())?);
        }
        Ok(headers)
    }

    /// Returns the cookies so far with one more, since all of them must share one header.
    fn cookies_with(&self, parameter: &Parameter, value: &Value, headers: &HeaderMap) -> String {
        let cookie = format!("{}={}", parameter.name, escape(&joined(value, ',')));
        let earlier = headers.get(COOKIE).or(self.fixed_headers.get(COOKIE));
        match earlier.and_then(|earlier| earlier.to_str().ok()) {
            Some(earlier) => format!("{earlier}; {cookie}"),
            None => cookie,
        }
    }

    /// Returns the body in its media type, if the request has one.
    fn body(&self, args: &Value) -> Option<String> {
        let body = self.layout.body.as_ref()?;
        let content = if let Some(template) = &self.settings.body {
            fill(template, args).unwrap_or_default()
        } else if let Some(name) = &body.argument {
            args.get(name)?.clone()
        } else {
            let fields: Object = self
                .remaining(args)
                .map(|(name, value)| (name.clone(), value.clone()))
                .collect();
            Value::Object(fields)
        };
        Some(match content {
            Value::Object(fields) if body.media_type.starts_with(FORM) => {
                let mut pairs = Pairs::new();
                for (name, field) in &fields {
                    let place = body.styles.get(name).copied();
                    add_pairs(&mut pairs, name, field, place.unwrap_or(usual_place(field)));
                }
                form(&pairs)
            }
            other if body.media_type.contains("json") => json::write(&other),
            other => json::text(&other).into(),
        })
    }

    /// Returns the arguments that have no place of their own.
    fn remaining<'a>(&self, args: &'a Value) -> impl Iterator<Item = (&'a String, &'a Value)> {
        // The schema has made sure that the arguments are an object.
        let fields = args.as_object().into_iter().flatten();
        fields.filter(|(name, _)| !self.has_place_for(name))
    }

    fn has_place_for(&self, argument: &str) -> bool {
        let parameters = &self.layout.parameters;
        self.url_arguments.iter().any(|name| name == argument)
            || parameters.iter().any(|known| known.argument == argument)
    }
}

/// Puts the arguments that stand in the URL into their places.
fn fill_url(settings: &Http, args: &Value) -> Result<Url, String> {
    let mut url = String::new();
    for piece in pieces(settings.url.expose()) {
        match piece {
            Piece::Text(text) => url += text,
            Piece::Argument(name) => {
                let value = &args[name];
                if value.is_null() {
                    return Err(format!("`{name}` is required."));
                }
                let text = url_piece(value);
                // Each of these would name another path, however it is escaped. A server or a
                // proxy may well turn `..%2F` back into `../`.
                let climbs = |leaf| path::steps_up(&json::text(leaf)) > 0;
                let is_in_path = !url.contains('?');
                if is_in_path
                    && (matches!(text.as_str(), "" | ".") || json::leaves(value).any(climbs))
                {
                    return Err(format!("`{name}` must not be {value}."));
                }
                url += &text;
            }
        }
    }
    Url::parse(&url).map_err(|error| format!("These arguments make no URL: {error}."))
}

/// Returns the layout of a tool that is written by hand: a JSON body, if its method takes one.
fn default_layout(settings: &Http) -> Layout {
    let mut layout = Layout {
        parameters: Vec::new(),
        body: None,
    };
    if settings.method.has_body() {
        layout.body = Some(Body {
            media_type: "application/json".into(),
            argument: None,
            styles: Default::default(),
        });
    }
    layout
}

/// Returns the headers that every call has. The topology's come last, so they replace the others.
fn fixed_headers(settings: &Http, layout: &Layout) -> HeaderMap {
    let mut headers = Vec::new();
    if let Some(body) = &layout.body {
        headers.push((CONTENT_TYPE.as_str(), body.media_type.as_str()));
    }
    // An imported API that also speaks XML should not choose it.
    if settings.layout.is_some() {
        headers.push(("accept", "application/json, */*;q=0.5"));
    }
    for (name, value) in &settings.headers {
        headers.push((name, value.expose()));
    }
    header_map(headers.into_iter())
}
