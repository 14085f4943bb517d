//! The models that run in this process, on the CPU.
//!
//! [`LocalModel`] replies to chat requests, and [`LocalEmbedder`] turns text into vectors. Each
//! hands its work to a thread of its own (`model_thread`), which loads the model on first use.
//!
//! - `cache` finds the model on disk, or downloads and quantises it. `published` and `gguf` read
//!   the formats that models come in.
//! - `chat` takes one request from prompt to reply.
//! - `llama` is the chat model and `encoder` the embedding model. Both are made of `math`.
//!
//! This crate is internal to `agent-reach`. Nothing here is a stable API.

mod cache;
mod caller;
mod chat;
mod encoder;
mod encoding;
mod error;
mod files;
mod gguf;
mod handles;
mod llama;
mod math;
mod model_thread;
mod published;
mod settings;
#[cfg(test)]
mod tests;

pub use crate::error::Error;
pub use crate::handles::{LocalEmbedder, LocalModel};
pub use crate::settings::{DEFAULT_EMBEDDER, DEFAULT_MODEL};
