//! The HTTP client that a runtime's tools and models share.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

/// Built on first use, since loading the system's certificates takes a while and may not be needed.
#[derive(Clone, Default)]
pub(crate) struct Web(Arc<OnceLock<Result<reqwest::Client, String>>>);

impl Web {
    pub(crate) fn client(&self) -> Result<&reqwest::Client, String> {
        let build = || {
            reqwest::Client::builder()
                .user_agent(concat!("agent-reach/", env!("CARGO_PKG_VERSION")))
                // A redirect could carry a call and its credentials elsewhere, or repeat a write.
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(Duration::from_secs(10))
                // Servers commonly close idle connections after 5 s. A write sent just then has an unknown outcome.
                .pool_idle_timeout(Duration::from_secs(4))
                .build()
                .map_err(|error| {
                    format!(
                        "{}; is the `ca-certificates` package installed?",
                        describe(error)
                    )
                })
        };
        self.0.get_or_init(build).as_ref().map_err(Clone::clone)
    }
}

/// An error with its causes, and without the URL, which may be a secret.
pub(crate) fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
        error.source()
    });
    causes
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

/// Reads a body until it ends or is longer than `limit`.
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

/// Headers that were checked at load, marked so that no log shows them. A later one replaces an earlier.
pub(crate) fn header_map<'a>(headers: impl Iterator<Item = (&'a str, &'a str)>) -> HeaderMap {
    let mut map = HeaderMap::new();
    for (name, value) in headers {
        let header = HeaderName::try_from(name)
            .ok()
            .zip(HeaderValue::try_from(value).ok());
        let (name, mut value) = header.expect("headers are checked at load");
        value.set_sensitive(true);
        map.insert(name, value);
    }
    map
}
