//! All that a program which embeds the runtime can call.

pub(crate) mod decision;
pub(crate) mod error;
pub(crate) mod journal;
pub(crate) mod learning;
pub(crate) mod request;
pub(crate) mod runtime;
pub(crate) mod topology;
