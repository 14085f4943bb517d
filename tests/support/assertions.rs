//! Assertions that print the whole text or outcome when they fail.

use std::fmt::Debug;

use agent_reach::{Outcome, Status};

/// The debug text of a value, in which a test can look for words wherever they are nested.
pub(crate) fn text_of(anything: impl Debug) -> String {
    format!("{anything:?}")
}

/// Asserts that the text contains every one of the parts.
#[track_caller]
pub(crate) fn assert_has(text: impl AsRef<str>, parts: &[&str]) {
    let text = text.as_ref();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Asserts that the text contains none of the parts.
#[track_caller]
pub(crate) fn assert_lacks(text: impl AsRef<str>, parts: &[&str]) {
    let text = text.as_ref();
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}

/// Asserts how a run ended. An empty `reason` means that the outcome must give none.
#[track_caller]
pub(crate) fn assert_ends(outcome: &Outcome, status: Status, reason: &str) {
    let given_reason = outcome.reason.as_deref().unwrap_or("");
    assert_eq!(outcome.status, status, "{outcome:#?}");
    assert_eq!(given_reason, reason, "{outcome:#?}");
}

/// Prints what a test has measured for the manual, which `--nocapture` shows.
#[expect(clippy::print_stdout, reason = "the figures are for whoever runs it")]
pub(crate) fn print_figures(figures: &str) {
    println!("{}", figures.trim_end());
}
