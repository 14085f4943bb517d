//! The error for a backend that this build leaves out.
//!
//! A topology loads the same in every build, so a missing feature shows only when a tool is set up.

/// Tells the user which Cargo feature to turn on.
pub(crate) fn needs_feature(feature: &str) -> String {
    format!("turn on the `{feature}` feature of agent-reach")
}
