//! Puts the topology's credentials where an operation wants them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::utf8_percent_encode;
use reach_shared::topology::secret::URL_ESCAPED;
use reach_shared::topology::{Http, Oauth, OpenApi};
use serde_json::Value;
use url::Url;

use super::document::Document;

/// The security schemes that may apply to one operation.
pub(super) struct Schemes<'a> {
    /// Those that the operation asks for come first, and then all that the document declares. Many
    /// documents ask for none, and their servers still want a key.
    schemes: Vec<&'a Value>,
    /// The operation says with `security: []` that it takes no credentials.
    is_public: bool,
}

impl<'a> Schemes<'a> {
    pub(super) fn of(document: &'a Document, operation: &'a Value) -> Self {
        let declared = &document.root()["components"]["securitySchemes"];
        let requirements = operation["security"]
            .as_array()
            .or(document.root()["security"].as_array());

        let mut schemes = Vec::new();
        if let Some(requirements) = requirements {
            for requirement in requirements.iter().filter_map(Value::as_object) {
                schemes.extend(requirement.keys().map(|name| &declared[name]));
            }
        }
        if let Some(all) = declared.as_object() {
            schemes.extend(all.values());
        }
        let resolve = |scheme| document.resolve(scheme).ok();
        Self {
            schemes: schemes.into_iter().filter_map(resolve).collect(),
            is_public: requirements.is_some_and(Vec::is_empty),
        }
    }

    /// The names of the parameters that carry credentials. No model is asked for those.
    pub(super) fn parameter_names(&self) -> Vec<&'a str> {
        let names = self.schemes.iter().map(|scheme| scheme["name"].as_str());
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
        let api_key = settings.api_key.clone().unwrap_or_default();
        let api_key = api_key.expose().trim();
        if !api_key.is_empty() {
            self.add_api_key(api_key, settings.oauth.is_some(), http);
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

    /// Sends the key where the first scheme that takes one says, or else as a bearer token.
    fn add_api_key(&self, key: &str, has_oauth: bool, http: &mut Http) {
        let takes_key = |scheme: &Value| {
            let name = scheme["scheme"].as_str().unwrap_or_default();
            !name.eq_ignore_ascii_case("basic") && (!has_oauth || scheme["type"] == "apiKey")
        };
        if let Some(scheme) = self.schemes.iter().find(|scheme| takes_key(scheme))
            && let Some(location) = scheme["in"].as_str()
            && let Some(name) = scheme["name"].as_str()
        {
            match location {
                "header" => add_header(http, name, key.into()),
                "cookie" => add_header(http, "Cookie", format!("{name}={key}")),
                _ => add_to_query(http, name, key),
            }
        } else {
            add_header(http, "Authorization", format!("Bearer {key}"));
        }
    }

    /// The topology's token endpoint, or else the document's. Either may be relative to the API.
    fn token_url(&self, oauth: &Oauth, base_url: &str) -> Option<Url> {
        let url = if oauth.token_url.is_empty() {
            let mut schemes = self.schemes.iter();
            schemes.find_map(|scheme| scheme["flows"]["clientCredentials"]["tokenUrl"].as_str())?
        } else {
            &oauth.token_url
        };
        Url::parse(base_url).ok()?.join(url).ok()
    }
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
