pub(crate) mod chat_model;
pub(crate) mod download;
pub(crate) mod quantise;
pub(crate) mod weights;
