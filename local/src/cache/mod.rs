//! The model cache: finds a model on disk, or puts it there.
//!
//! [`chat_model::open`] and [`embedding_model::open`] are the ways in. Processes may share the
//! cache, so whoever writes to a model's folder holds its lock.
//!
//! ```text
//! models/OWNER--NAME/    a model from the hub; `folder-HASH` for one from a folder of the user's
//!     lock
//!     config.json        from the hub, as are tokenizer.json and the files of the chat template
//!     weights-2.q8       a chat model's quantised weights
//!     model.safetensors  an embedding model's weights
//!     download/          a chat model's files, until they are quantised
//! prefixes/              prompts that have been computed; see `chat::prefixes`
//! ```

pub(crate) mod chat_model;
mod download;
pub(crate) mod embedding_model;
mod location;
mod quantise;
mod template_files;
mod weights;
