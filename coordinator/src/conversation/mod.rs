//! What passes between the runs of one conversation.

pub(crate) mod history;
mod takeover;
