//! Sends one HTTP request, and says what its reply or its failure means.
//!
//! HTTP tools, OAuth, chat messages and webhooks all go through [`exchange`], so that a status
//! means the same for each of them.

use encoding_rs::{Encoding, UTF_8};
use mime::Mime;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{RequestBuilder, StatusCode};

use crate::backoff;
use crate::tool::attempt::{Attempt, Fault, MAX_RESULT_BYTES};
use crate::tool::web::{describe, read_up_to};

/// What stands in for the body of a redirect.
const REDIRECTED: &str =
    "the server redirects, and redirects are not followed; give the tool the final URL";

/// What must be known of a request to say what a status means.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RequestKind {
    /// Whether it may change something.
    pub is_write: bool,
    /// Whether no argument stands in its path or its query. A 404 then cannot be the fault of the arguments.
    pub has_fixed_url: bool,
}

impl RequestKind {
    /// A message that is posted to a URL from the topology.
    pub(crate) const WEBHOOK: Self = Self {
        is_write: true,
        has_fixed_url: true,
    };
}

/// Sends `request` once, and reads the reply. The caller sets the timeout.
pub(crate) async fn exchange(request: RequestBuilder, kind: RequestKind) -> Attempt {
    let response = match request.send().await {
        Ok(response) => response,
        Err(error) => return Attempt::failed(fault_without_reply(&error), describe(error)),
    };
    let status = response.status();
    let retry_after = backoff::retry_after(response.headers());
    let encoding = declared_encoding(response.headers()).unwrap_or(UTF_8);

    let body = read_up_to(response, MAX_RESULT_BYTES).await;
    let mut attempt = if status.is_redirection() {
        Attempt::answered(REDIRECTED.into())
    } else {
        let body = match body {
            Ok(body) => body,
            Err(error) => return Attempt::failed(Fault::Uncertain, describe(error)),
        };
        let (text, _, _) = encoding.decode(&body);
        // Decoding can make the start of a body that is too large look small enough.
        if body.len() > MAX_RESULT_BYTES {
            Attempt::oversized(text.as_bytes())
        } else {
            Attempt::of_bytes(text.as_bytes())
        }
    };
    attempt.retry_after = retry_after;
    with_status(attempt, status.as_u16(), kind)
}

/// Says of a reply's body what it means with this status.
pub(in crate::tool) fn with_status(
    mut attempt: Attempt,
    status: u16,
    kind: RequestKind,
) -> Attempt {
    attempt.fault = fault_of_status(status, kind);
    attempt.status = Some(status);
    attempt.is_throttled = status == StatusCode::TOO_MANY_REQUESTS;
    if attempt.is_transient_failure() {
        attempt.retry_after = attempt
            .retry_after
            .max(backoff::retry_after_in(&attempt.value));
    }
    attempt
}

/// Returns the encoding that a reply names as its `charset`.
fn declared_encoding(headers: &HeaderMap) -> Option<&'static Encoding> {
    let media_type: Mime = headers.get(CONTENT_TYPE)?.to_str().ok()?.parse().ok()?;
    let charset = media_type.get_param(mime::CHARSET)?;
    Encoding::for_label(charset.as_str().as_bytes())
}

/// Sorts a request that got no reply. Once there was a connection, it may have arrived.
fn fault_without_reply(error: &reqwest::Error) -> Fault {
    if error.is_connect() {
        Fault::NotApplied
    } else if error.is_builder() {
        Fault::Rejected
    } else {
        Fault::Uncertain
    }
}

fn fault_of_status(status: u16, kind: RequestKind) -> Option<Fault> {
    match status {
        200..300 => None,
        // A form handler redirects like this after it has done the work.
        302 | 303 if kind.is_write => Some(Fault::Uncertain),
        // The service turned the request away because too many have come.
        429 => Some(Fault::NotApplied),
        // The service may have done the work before it timed out or failed.
        408 | 500.. => Some(Fault::Uncertain),
        // The topology has the wrong URL or the wrong credentials.
        404 if kind.has_fixed_url => Some(Fault::Broken),
        ..400 | 401 | 403 => Some(Fault::Broken),
        400..500 => Some(Fault::Rejected),
    }
}
