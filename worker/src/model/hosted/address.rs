//! Where a request goes, and with which credentials.

use reach_shared::topology::{Model, Protocol, Provider};
use reqwest::header::HeaderMap;

use crate::tool::header_map;

/// A route's URL, also if `base` has a query, or names the route already.
pub(in crate::model) fn route_url(base: &str, route: &str) -> String {
    let (path, query) = base.split_at(base.find('?').unwrap_or(base.len()));
    format!(
        "{}{route}{query}",
        path.trim_end_matches('/').trim_end_matches(route)
    )
}

fn is_azure(settings: &Model, url: &str) -> bool {
    let host = url.split('/').nth(2).unwrap_or_default();
    settings.provider == Provider::Azure
        || host.ends_with(".azure.com")
        || url.contains("/openai/deployments/")
}

pub(super) fn url(settings: &Model, protocol: Protocol) -> String {
    let base = settings.address().trim_end_matches('/');
    let is_bare_azure = is_azure(settings, base) && base.split('/').nth(3).is_none();
    let base = if is_bare_azure {
        format!("{base}/openai/v1")
    } else {
        base.to_owned()
    };
    match protocol {
        Protocol::Chat => route_url(&base, "/chat/completions"),
        Protocol::Responses => route_url(&base, "/responses"),
        // Anthropic's own clients are given the URL without its `/v1`.
        Protocol::Messages => route_url(base.trim_end_matches("/v1"), "/v1/messages"),
    }
}

pub(super) fn headers(settings: &Model, protocol: Protocol, url: &str) -> HeaderMap {
    let key = settings.api_key.expose().trim();
    let bearer = format!("Bearer {key}");
    let credential = match protocol {
        Protocol::Messages => ("x-api-key", key),
        // A key with dots in it is an Entra token.
        _ if is_azure(settings, url) && !key.contains('.') => ("api-key", key),
        _ => ("authorization", bearer.as_str()),
    };
    let version = (protocol == Protocol::Messages).then_some(("anthropic-version", "2023-06-01"));
    let own = [("content-type", "application/json")]
        .into_iter()
        .chain(version)
        .chain((!key.is_empty()).then_some(credential));
    header_map(
        own.chain(
            settings
                .headers
                .iter()
                .map(|(name, value)| (name.as_str(), value.expose())),
        ),
    )
}
