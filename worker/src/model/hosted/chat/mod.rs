//! OpenAI's Chat Completions protocol, which many other servers speak too.

mod reply;
mod request;
mod reserved;

pub(super) use request::encode;
