//! Anthropic's Messages protocol, in which a message is a list of blocks.
//!
//! A thinking block is signed together with all that stood before it, and is refused once any of
//! that has been folded or changed. So the `opaque` of a reply with thinking has two fields:
//! `blocks` lists its blocks in their order, each call as a placeholder, and `prefix` is the digest
//! of the request that it answered. The blocks are sent back only while that digest still holds.

mod block;
mod reply;
mod request;

pub(super) use request::encode;
