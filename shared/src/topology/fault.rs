//! What is wrong with a topology, and under which key.
//!
//! A check knows keys, not lines. It adds each [`Fault`] to a [`Faults`], and the loader finds the
//! line of each when it makes the error.

/// One thing that is wrong with a topology.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    /// The path to the key at fault. A number picks an element of a list.
    pub keys: Vec<String>,
    /// What is wrong.
    pub message: String,
    /// What to do about it. It is empty if the message says enough.
    pub fix: String,
}

impl Fault {
    /// A fault under this path of keys.
    pub fn new(keys: &[&str], message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            keys: keys.iter().map(|key| (*key).to_owned()).collect(),
            message: message.into(),
            fix: fix.into(),
        }
    }
}
