//! Reads across the runs of one conversation.
//!
//! A ledger owns the runs and the facts of a rule borrow them. Both read them through [`Turns`].

use std::iter;

use super::call::Call;
use super::run::RunState;
use crate::text;

/// The language that is assumed when no message shows one.
const DEFAULT_LANGUAGE: &str = "en";

/// A run, and the other runs of its conversation on either side of it.
#[derive(Clone, Copy)]
pub(super) struct Turns<'a> {
    pub(super) beyond_history: &'a [RunState],
    pub(super) earlier: &'a [RunState],
    pub(super) run: &'a RunState,
    pub(super) later: &'a [RunState],
}

impl<'a> Turns<'a> {
    /// The runs of the history and the run itself, in order of arrival.
    pub(super) fn runs(self) -> impl DoubleEndedIterator<Item = &'a RunState> {
        self.earlier.iter().chain([self.run]).chain(self.later)
    }

    /// Those, after the runs that the history has no room for.
    pub(super) fn all_runs(self) -> impl DoubleEndedIterator<Item = &'a RunState> {
        self.beyond_history.iter().chain(self.runs())
    }

    /// The history's calls to real tools that have a result.
    pub(super) fn results(self) -> impl Iterator<Item = &'a Call> {
        self.runs()
            .flat_map(RunState::calls)
            .map(|(_, call)| call)
            .filter(|call| call.has_tool_result())
    }

    /// What the customer wrote in the history, oldest first.
    pub(super) fn messages(self) -> impl Iterator<Item = &'a str> {
        self.runs().flat_map(messages_of)
    }

    /// The same, of all runs.
    pub(super) fn all_messages(self) -> impl Iterator<Item = &'a str> {
        self.all_runs().flat_map(messages_of)
    }

    /// The language of the run's request, or else of the latest before it that shows one.
    pub(super) fn language(self) -> &'static str {
        let mut newest_first = iter::once(self.run).chain(self.earlier.iter().rev());
        newest_first
            .find_map(|run| text::language(&run.arrival.input))
            .unwrap_or(DEFAULT_LANGUAGE)
    }
}

/// The messages of the history that came with a run's request, and then the request itself. An
/// untrusted request has none, since it is not the customer's writing.
fn messages_of(run: &RunState) -> impl Iterator<Item = &str> {
    let history = run.arrival.history.iter();
    history
        .map(|(message, _answer)| message.as_str())
        .chain([run.arrival.input.as_str()])
        .take_while(|_| !run.arrival.untrusted)
}
