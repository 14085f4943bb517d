//! OpenAI's Chat Completions, which many other servers speak too.

mod reply;
mod request;

use super::quirks::Quirk;
use super::{Prompt, Reader};

/// A tool's name, and the one under which a server that reserves it is told of the tool.
const SEARCH: (&str, &str) = ("search", "reach_search");

pub(super) fn write(prompt: &Prompt<'_>) -> serde_json::Result<(Vec<u8>, Box<dyn Reader>)> {
    let reply = reply::Reply::new(prompt.quirks.has(Quirk::ReservedSearch));
    Ok((prompt.encode(&request::Body::new(prompt))?, Box::new(reply)))
}
