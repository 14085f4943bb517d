//! The model cache: finds a model on disk, or puts it there.
//!
//! [`chat_model::open`] and [`embedding_model::open`] are the ways in. Processes may share the
//! cache, so whoever writes to a model's folder holds its lock.
//!
//! ```text
//! models/OWNER--NAME/    a model from the hub; `folder-HASH` or `gguf-HASH` for the user's own
//!     lock
//!     config.json        from the hub or a GGUF file, as are tokenizer.json and the chat template
//!     weights-2.q8       a chat model's quantised weights
//!     model.safetensors  an embedding model's weights
//!     download/          a chat model's files, until they are quantised
//! prefixes/              prompts that have been computed; see `chat::prefixes`
//! ```

mod build;
pub(crate) mod chat_model;
mod download;
pub(crate) mod embedding_model;
mod location;
pub(crate) mod quantise;
mod shards;
pub(crate) mod source;
mod template_files;
mod weights;
