//! Says where a request goes, and with which credentials.
//!
//! Users copy `base_url` from their provider's documentation, which may give it with or without
//! the route, a version or a query. All of those forms are taken.

use reach_shared::topology::{Model, Protocol, Provider};
use reqwest::header::HeaderMap;

use crate::tool::header_map;

/// The version of the Messages protocol that `messages` speaks.
const ANTHROPIC_VERSION: &str = "2023-06-01";

/// The routes that a copied address may end in.
const ROUTES: [&str; 4] = [
    "/chat/completions",
    "/responses",
    "/messages",
    "/embeddings",
];

/// The URL to which a model's requests are posted.
pub(super) fn url(settings: &Model, protocol: Protocol) -> String {
    let Base { path, query } = Base::of(settings.address());
    // Azure's portal shows a resource's URL without the path of its API.
    let api = if is_azure(settings, path) && !has_path(path) {
        "/openai/v1"
    } else {
        ""
    };
    let path = format!("{path}{api}");
    match protocol {
        Protocol::Chat => format!("{path}/chat/completions{query}"),
        Protocol::Responses => format!("{path}/responses{query}"),
        // Anthropic's own clients are given the URL without its `/v1`.
        Protocol::Messages => format!("{}/v1/messages{query}", path.trim_end_matches("/v1")),
    }
}

/// The URL to which texts are posted for their embeddings.
pub(super) fn embeddings_url(base_url: &str) -> String {
    let Base { path, query } = Base::of(base_url);
    format!("{path}/embeddings{query}")
}

/// An address in the two parts that a route goes between.
struct Base<'a> {
    path: &'a str,
    /// It begins with `?`, or is empty.
    query: &'a str,
}

impl<'a> Base<'a> {
    fn of(address: &'a str) -> Self {
        let (path, query) = address.split_at(address.find('?').unwrap_or(address.len()));
        let mut path = path.trim_end_matches('/');
        for route in ROUTES {
            if let Some(without) = path.strip_suffix(route)
                && has_path(path)
            {
                path = without;
                break;
            }
        }
        Self { path, query }
    }
}

/// The headers of each request. Those in the model's table come last, so they replace ours.
pub(super) fn headers(settings: &Model, protocol: Protocol, url: &str) -> HeaderMap {
    let mut headers = vec![("content-type", "application/json")];
    if protocol == Protocol::Messages {
        headers.push(("anthropic-version", ANTHROPIC_VERSION));
    }

    let key = settings.api_key.expose().trim();
    let bearer = format!("Bearer {key}");
    if !key.is_empty() {
        // On Azure, a key with dots in it is an Entra token, which goes as a bearer token.
        let is_azure_key = is_azure(settings, url) && !key.contains('.');
        headers.push(match protocol {
            Protocol::Messages => ("x-api-key", key),
            Protocol::Chat | Protocol::Responses if is_azure_key => ("api-key", key),
            Protocol::Chat | Protocol::Responses => ("authorization", &bearer),
        });
    }

    for (name, value) in &settings.headers {
        headers.push((name, value.expose()));
    }
    header_map(headers.into_iter())
}

/// Whether the server is Azure's, even if the table names another provider of the same protocol.
fn is_azure(settings: &Model, url: &str) -> bool {
    settings.provider == Provider::Azure
        || host(url).ends_with(".azure.com")
        || url.contains("/openai/deployments/")
}

/// What stands between the second and the third slash of `scheme://host/path`.
fn host(url: &str) -> &str {
    url.split('/').nth(2).unwrap_or_default()
}

fn has_path(url: &str) -> bool {
    url.split('/').nth(3).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_takes_the_place_of_any_other_and_comes_before_the_query() {
        let cases = [
            (
                "https://gw/v1?x=1",
                Protocol::Messages,
                "https://gw/v1/messages?x=1",
            ),
            (
                "https://gw/v1/messages/",
                Protocol::Messages,
                "https://gw/v1/messages",
            ),
            (
                "https://gw/v1/chat/completions",
                Protocol::Responses,
                "https://gw/v1/responses",
            ),
            (
                "https://r.openai.azure.com?api-version=preview",
                Protocol::Chat,
                "https://r.openai.azure.com/openai/v1/chat/completions?api-version=preview",
            ),
            (
                "http://messages",
                Protocol::Chat,
                "http://messages/chat/completions",
            ),
        ];
        for (base_url, protocol, expected) in cases {
            let table =
                serde_json::json!({"provider": "openai", "model": "m", "base_url": base_url});
            let settings: Model = serde_json::from_value(table).unwrap();
            assert_eq!(url(&settings, protocol), expected);
        }
    }
}
