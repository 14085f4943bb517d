//! What passes between the runs of one conversation: its history, the customer's yes or no to a
//! draft, and a person's part in it.

pub(crate) mod confirmation;
mod given_history;
pub(crate) mod history;
pub(crate) mod outgoing;
pub(crate) mod plain_answer;
pub(crate) mod reply_queue;
pub(crate) mod takeover;
