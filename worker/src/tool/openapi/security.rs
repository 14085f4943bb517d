//! Puts the topology's credentials where an operation wants them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use indexmap::IndexMap;
use percent_encoding::utf8_percent_encode;
use reach_shared::text::suggest;
use reach_shared::topology::secret::{Secret, URL_ESCAPED};
use reach_shared::topology::{Fault, Http, Oauth, OpenApi};
use serde_json::Value;
use url::Url;

use super::document::Document;

/// Checks that each name under `api_keys` is that of one of the document's security schemes.
pub(super) fn check_key_names(document: &Document, settings: &OpenApi) -> Result<(), Fault> {
    let declared = declared_schemes(document);
    for name in settings.api_keys.keys() {
        if !declared.contains_key(name.as_str()) {
            return Err(Fault::new(
                &["api_keys", name],
                format!("the document has no security scheme `{name}`"),
                suggest(name, declared.keys().copied()),
            ));
        }
    }
    Ok(())
}

fn declared_schemes(document: &Document) -> IndexMap<&str, &Value> {
    let mut schemes = IndexMap::new();
    let declared = document.root()["components"]["securitySchemes"].as_object();
    for (name, scheme) in declared.into_iter().flatten() {
        if let Ok(scheme) = document.resolve(scheme) {
            schemes.insert(name.as_str(), scheme);
        }
    }
    schemes
}

/// The security schemes that may apply to one operation.
pub(super) struct Schemes<'a> {
    /// Those that the operation asks for come first, and then all that the document declares. Many
    /// documents ask for none, and their servers still want a key.
    schemes: IndexMap<&'a str, &'a Value>,
    /// The names of those that it asks for.
    asked_for: Vec<&'a str>,
    /// The operation says with `security: []` that it takes no credentials.
    is_public: bool,
}

impl<'a> Schemes<'a> {
    pub(super) fn of(document: &'a Document, operation: &'a Value) -> Self {
        let requirements = operation["security"]
            .as_array()
            .or(document.root()["security"].as_array());
        let mut asked_for = Vec::new();
        if let Some(requirements) = requirements {
            for requirement in requirements.iter().filter_map(Value::as_object) {
                asked_for.extend(requirement.keys().map(String::as_str));
            }
        }
        let mut schemes = declared_schemes(document);
        schemes.sort_by_key(|name, _| {
            let place = asked_for.iter().position(|asked| asked == name);
            place.unwrap_or(usize::MAX)
        });
        Self {
            schemes,
            asked_for,
            is_public: requirements.is_some_and(Vec::is_empty),
        }
    }

    /// The names of the parameters that carry credentials. No model is asked for those.
    pub(super) fn parameter_names(&self) -> Vec<&'a str> {
        let names = self.schemes.values().map(|scheme| scheme["name"].as_str());
        names.flatten().collect()
    }

    /// Adds the credentials in `settings` to the operation's request.
    pub(super) fn apply(
        &self,
        settings: &OpenApi,
        base_url: &str,
        http: &mut Http,
    ) -> Result<(), String> {
        if self.is_public {
            return Ok(());
        }
        if let Some(username) = &settings.username {
            let password = settings.password.clone().unwrap_or_default();
            let pair = BASE64_STANDARD.encode(format!("{username}:{}", password.expose()));
            add_header(http, "Authorization", format!("Basic {pair}"));
        }
        for (name, scheme) in &self.schemes {
            let is_wanted = self.asked_for.is_empty() || self.asked_for.contains(name);
            if is_wanted && let Some(key) = settings.api_keys.get(*name) {
                add_key(scheme, key, http);
            }
        }
        if let Some(key) = &settings.api_key {
            add_key(self.scheme_for_api_key(settings), key, http);
        }
        if let Some(oauth) = &settings.oauth {
            let token_url = self
                .token_url(oauth, base_url)
                .ok_or("the document names no URL for client credentials; set `oauth.token_url`")?;
            http.oauth = Some(Oauth {
                token_url: token_url.into(),
                ..oauth.clone()
            });
        }
        Ok(())
    }

    /// The first scheme that takes a key, and that is not given one in another way.
    fn scheme_for_api_key(&self, settings: &OpenApi) -> &'a Value {
        for (name, scheme) in &self.schemes {
            let is_named = |key: &str, wanted: &str| {
                let own = scheme[key].as_str().unwrap_or_default();
                own.eq_ignore_ascii_case(wanted)
            };
            let mut headers = settings.headers.keys();
            let has_its_own = settings.api_keys.contains_key(*name)
                || headers.any(|header| is_named("name", header))
                || (settings.oauth.is_some() && scheme["type"] != "apiKey");
            if !has_its_own && !is_named("scheme", "basic") {
                return scheme;
            }
        }
        &Value::Null
    }

    /// The topology's token endpoint, or else the document's. Either may be relative to the API.
    fn token_url(&self, oauth: &Oauth, base_url: &str) -> Option<Url> {
        let url = if oauth.token_url.is_empty() {
            let mut schemes = self.schemes.values();
            schemes.find_map(|scheme| scheme["flows"]["clientCredentials"]["tokenUrl"].as_str())?
        } else {
            &oauth.token_url
        };
        Url::parse(base_url).ok()?.join(url).ok()
    }
}

/// Sends a key where its scheme says, or else as a bearer token.
fn add_key(scheme: &Value, key: &Secret, http: &mut Http) {
    let key = key.expose().trim();
    if key.is_empty() {
        return;
    }
    match (scheme["in"].as_str(), scheme["name"].as_str()) {
        (Some("header"), Some(name)) => add_header(http, name, key.into()),
        (Some("cookie"), Some(name)) => add_cookie(http, name, key),
        (Some(_), Some(name)) => add_to_query(http, name, key),
        _ => add_header(http, "Authorization", format!("Bearer {key}")),
    }
}

/// Adds a cookie to any others, since all of them must share one header.
fn add_cookie(http: &mut Http, name: &str, value: &str) {
    let cookies = match http.headers.get("Cookie") {
        Some(earlier) => format!("{}; {name}={value}", earlier.expose()),
        None => format!("{name}={value}"),
    };
    http.headers.insert("Cookie".into(), cookies.into());
}

/// Adds a header, unless the request has one of this name already.
fn add_header(http: &mut Http, name: &str, value: String) {
    http.headers.entry(name.into()).or_insert(value.into());
}

fn add_to_query(http: &mut Http, name: &str, value: &str) {
    let name = utf8_percent_encode(name, URL_ESCAPED);
    let value = utf8_percent_encode(value, URL_ESCAPED);
    let url = http.url.expose();
    let joiner = if url.contains('?') { '&' } else { '?' };
    http.url = format!("{url}{joiner}{name}={value}").into();
}
