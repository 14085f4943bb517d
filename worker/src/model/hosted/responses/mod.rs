//! OpenAI's Responses protocol, in which a conversation is a list of items.
//!
//! Nothing is stored with the provider, so reasoning comes back encrypted and is sent again. For
//! that, a reply's `opaque` lists its items in their order, each call as a placeholder.

mod reply;
mod request;

pub(super) use request::encode;
