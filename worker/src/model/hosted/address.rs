//! Says where a request goes, and with which credentials.
//!
//! Users copy `base_url` from their provider's documentation, which may give it with or without
//! the route, a version or a query. All of those forms are taken.

use reach_shared::topology::{Model, Protocol, Provider};
use reqwest::header::HeaderMap;

use crate::tool::header_map;

/// The version of the Messages protocol that `messages` speaks.
const ANTHROPIC_VERSION: &str = "2023-06-01";

/// The URL to which a model's requests are posted.
pub(super) fn url(settings: &Model, protocol: Protocol) -> String {
    let mut base = settings.address().trim_end_matches('/').to_owned();
    // Azure's portal shows a resource's URL without the path of its API.
    if is_azure(settings, &base) && !has_path(&base) {
        base += "/openai/v1";
    }
    match protocol {
        Protocol::Chat => join_route(&base, "/chat/completions"),
        Protocol::Responses => join_route(&base, "/responses"),
        // Anthropic's own clients are given the URL without its `/v1`.
        Protocol::Messages => join_route(base.trim_end_matches("/v1"), "/v1/messages"),
    }
}

/// Appends a route to `base`, which may have a query, or end with the route already.
pub(super) fn join_route(base: &str, route: &str) -> String {
    let query_start = base.find('?').unwrap_or(base.len());
    let (path, query) = base.split_at(query_start);
    let path = path.trim_end_matches('/').trim_end_matches(route);
    format!("{path}{route}{query}")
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
