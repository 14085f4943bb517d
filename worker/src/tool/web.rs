//! The HTTP client that a runtime's tools, models and notifications share, and helpers for its use.

use std::error::Error;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::dingtalk::DingtalkBots;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Servers commonly close an idle connection after 5 seconds. A write that is sent just then has an
/// unknown outcome, so the client gives such a connection up first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// A cloneable handle to the HTTP client.
///
/// The client is built on first use, since loading the system's certificates takes a while and may
/// not be needed.
#[derive(Clone, Default)]
pub(crate) struct Web {
    client: Arc<OnceLock<Result<reqwest::Client, String>>>,
    /// Tools and notifications may post through one bot, and then count against one limit.
    pub(super) dingtalk: Arc<DingtalkBots>,
}

impl Web {
    /// Returns the client, or why this machine cannot have one.
    pub(crate) fn client(&self) -> Result<&reqwest::Client, String> {
        match self.client.get_or_init(build_client) {
            Ok(client) => Ok(client),
            Err(cause) => Err(cause.clone()),
        }
    }
}

fn build_client() -> Result<reqwest::Client, String> {
    let built = reqwest::Client::builder()
        .user_agent(concat!("agent-reach/", env!("CARGO_PKG_VERSION")))
        // A redirect could carry a call and its credentials elsewhere, or repeat a write.
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .build();
    built.map_err(|error| {
        let cause = describe(error);
        format!("{cause}; is the `ca-certificates` package installed?")
    })
}

/// Words an error with all its causes, and without the URL, which may be a secret.
pub(crate) fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut text = error.to_string();
    let mut source = error.source();
    while let Some(cause) = source {
        text += &format!(": {cause}");
        source = cause.source();
    }
    text
}

/// Reads a body until it ends or is longer than `limit`. The length tells the caller which it was.
pub(crate) async fn read_up_to(
    mut response: reqwest::Response,
    limit: usize,
) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Collects headers, marked so that no log shows them. A later one replaces an earlier of its name.
///
/// # Panics
///
/// If a name or a value is not valid. Those of a topology are checked when it is loaded.
pub(crate) fn header_map<'a>(headers: impl Iterator<Item = (&'a str, &'a str)>) -> HeaderMap {
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let name = HeaderName::try_from(name).expect("headers are checked at load");
        let mut value = HeaderValue::try_from(value).expect("headers are checked at load");
        value.set_sensitive(true);
        map.insert(name, value);
    }
    map
}
