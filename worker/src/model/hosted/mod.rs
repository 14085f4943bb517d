//! Models behind a URL.
//!
//! Three things are kept apart, so that most providers need no code of their own:
//!
//! - The *protocol* says how requests and replies look. `chat`, `responses` and `messages` each
//!   implement one, in the terms of `protocol`.
//! - The *address* says where a request goes, and with which credentials.
//! - The *quirks* say how one server or model departs from its protocol.
//!
//! [`Hosted`] joins them. It has `history` prepare the conversation and the protocol write it,
//! sends the request, and feeds the response to the protocol's reader. `failure` says what an
//! error from the server means.

mod address;
mod chat;
mod client;
mod embeddings;
mod failure;
mod finish;
mod history;
mod lenient;
mod messages;
mod protocol;
mod quirks;
mod responses;
mod size;
mod unions;

pub(super) use client::Hosted;
pub(super) use embeddings::HostedEmbedder;
