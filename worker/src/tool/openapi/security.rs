//! Puts the topology's credentials where an operation wants them.

use base64::Engine;
use percent_encoding::utf8_percent_encode;
use serde_json::Value;

use super::document::Document;
use reach_shared::topology::secret::URL_ESCAPED;
use reach_shared::topology::{Http, Oauth, OpenApi};

/// Returns the names of the parameters that carry credentials. No model is asked for those.
pub(super) fn apply(
    document: &Document,
    settings: &OpenApi,
    operation: &Value,
    base: &str,
    http: &mut Http,
) -> Result<Vec<String>, String> {
    let declared = &document.0["components"]["securitySchemes"];
    let wanted = operation["security"]
        .as_array()
        .or(document.0["security"].as_array());
    let named = wanted
        .into_iter()
        .flatten()
        .filter_map(Value::as_object)
        .flat_map(|requirement| requirement.keys());
    let all = declared
        .as_object()
        .into_iter()
        .flat_map(|schemes| schemes.values());
    // The operation's own schemes first. Many documents name none, and their servers still want a key.
    let schemes = named
        .map(|name| &declared[name])
        .chain(all)
        .filter_map(|scheme| document.resolve(scheme).ok());
    let schemes = Vec::from_iter(schemes);
    let parameters = schemes
        .iter()
        .filter_map(|scheme| scheme["name"].as_str())
        .map(Into::into)
        .collect();
    if wanted.is_some_and(Vec::is_empty) {
        return Ok(parameters);
    }
    let mut header = |name: &str, value: String| {
        http.headers.entry(name.into()).or_insert(value.into());
    };
    if let Some(username) = &settings.username {
        let pair = format!(
            "{username}:{}",
            settings.password.clone().unwrap_or_default().expose()
        );
        header(
            "Authorization",
            format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(pair)),
        );
    }
    if let Some(key) = settings
        .api_key
        .as_ref()
        .map(|key| key.expose().trim())
        .filter(|key| !key.is_empty())
    {
        let is_basic = |scheme: &Value| {
            scheme["scheme"]
                .as_str()
                .is_some_and(|name| name.eq_ignore_ascii_case("basic"))
        };
        let scheme = schemes.iter().find(|scheme| {
            !is_basic(scheme) && (settings.oauth.is_none() || scheme["type"] == "apiKey")
        });
        match scheme.and_then(|scheme| scheme["in"].as_str().zip(scheme["name"].as_str())) {
            Some(("header", name)) => header(name, key.into()),
            Some(("cookie", name)) => header("Cookie", format!("{name}={key}")),
            Some((_, name)) => {
                let [name, key] = [name, key].map(|text| utf8_percent_encode(text, URL_ESCAPED));
                let joiner = if http.url.expose().contains('?') {
                    '&'
                } else {
                    '?'
                };
                http.url = format!("{}{joiner}{name}={key}", http.url.expose()).into();
            }
            None => header("Authorization", format!("Bearer {key}")),
        }
    }
    if let Some(oauth) = &settings.oauth {
        let stated = schemes
            .iter()
            .find_map(|scheme| scheme["flows"]["clientCredentials"]["tokenUrl"].as_str());
        let url = Some(oauth.token_url.as_str())
            .filter(|url| !url.is_empty())
            .or(stated);
        let url = url.and_then(|url| url::Url::parse(base).ok()?.join(url).ok());
        let token_url = url
            .ok_or("the document names no URL for client credentials; set `oauth.token_url`")?
            .into();
        http.oauth = Some(Oauth {
            token_url,
            ..oauth.clone()
        });
    }
    Ok(parameters)
}
