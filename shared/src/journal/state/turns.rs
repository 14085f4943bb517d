//! Reads across the runs of one conversation.
//!
//! A ledger owns the runs and the facts of a rule borrow them. Both read them through [`Turns`].

use std::iter;
use std::sync::OnceLock;

use super::call::Call;
use super::run::RunState;
use crate::language::{self, Language};

/// A host may send a history of any length, and telling each message's language takes time.
const MESSAGES_READ: usize = 20;

/// A run, and the other runs of its conversation on either side of it.
#[derive(Clone, Copy)]
pub(super) struct Turns<'a> {
    pub(super) beyond_history: &'a [RunState],
    pub(super) earlier: &'a [RunState],
    pub(super) run: &'a RunState,
    pub(super) later: &'a [RunState],
    pub(super) detected_language: &'a OnceLock<Language>,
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

    /// The language that the run's context names, or else that of its latest message with one.
    pub(super) fn language(self, usual: Language) -> Language {
        if let Some(given) = self.run.context().get("language")
            && let Some(language) = given.as_str().and_then(Language::from_tag)
        {
            return language;
        }
        *self.detected_language.get_or_init(|| self.detect(usual))
    }

    fn detect(self, usual: Language) -> Language {
        let runs = iter::once(self.run).chain(self.earlier.iter().rev());
        let newest_first = runs.flat_map(|run| {
            let history = run.arrival.history.iter().rev();
            let earlier = history.map(|(message, _answer)| message.as_str());
            iter::once(run.arrival.input.as_str()).chain(earlier)
        });
        language::of_messages(newest_first.take(MESSAGES_READ), usual)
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
