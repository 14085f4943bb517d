//! What a run says of a Ralph task that had to stop before it had an answer.
//!
//! It has the premises without any value that lacks a source. Their quotes are results of tools, so
//! those are only in the outcome's `evidence`.

use reach_shared::journal::outcome::{Standing, Status};
use reach_shared::journal::state::Ledger;

use crate::phrases;

/// The lines that say what was found, what was ruled out and what is open.
pub(super) fn report(ledger: &Ledger) -> Vec<String> {
    let run = &ledger.run;
    let mut found = vec![phrases::FOUND.to(ledger).to_owned()];
    let mut ruled_out = vec![phrases::RULED_OUT.to(ledger).to_owned()];
    let mut open = vec![phrases::STILL_OPEN.to(ledger).to_owned()];
    for task in run.tasks.iter().filter(|task| !task.ended_as(Status::Done)) {
        for premise in run.premises(task) {
            let lines = match premise.standing {
                _ if premise.grounded.is_empty() => continue,
                Standing::Accepted => &mut found,
                Standing::Rejected => &mut ruled_out,
                _ => &mut open,
            };
            let words: Vec<&str> = premise.grounded.split_whitespace().collect();
            lines.push(format!("- {}", words.join(" ")));
        }
    }
    let sections = [found, ruled_out, open].into_iter();
    sections.filter(|lines| lines.len() > 1).flatten().collect()
}
