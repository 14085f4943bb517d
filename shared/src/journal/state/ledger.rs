//! All that the decisions of one run are made from.
//!
//! A run's coordinator holds its [`Ledger`], and folds each new event into [`Ledger::run`].

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

use super::call::Call;
use super::facts::Facts;
use super::run::RunState;
use super::turns::Turns;
use crate::language::Language;
use crate::privacy::Scans;
use crate::time::Millis;
use crate::topology::Locale;
use crate::topology::rule::Rule;

/// A run with the rest of its conversation.
#[derive(Debug, Clone)]
pub struct Ledger {
    /// The run itself.
    pub run: RunState,
    /// The runs that arrived before it, oldest first.
    pub earlier: Vec<RunState>,
    /// The runs that took their turn while it waited.
    pub later: Vec<RunState>,
    /// The customer's other runs that `history` has no room for, as far as they matter to the gate
    /// or to a rule. Some may still wait. No model is shown them, and they ground nothing.
    pub beyond_history: Vec<RunState>,
    /// Whether the runtime is shutting down. Unlike a stop, this is not journaled, so the run's
    /// next owner carries on.
    pub draining: bool,
    /// The topology's `[define]` table.
    pub definitions: Arc<IndexMap<String, Rule>>,
    /// The time zone of this run, and the shop's usual language.
    pub locale: Locale,
    /// The language that the messages show. It stays empty until something reads the language.
    pub detected_language: OnceLock<Language>,
    /// Where its texts have personal data, as far as that has been looked for.
    pub scans: Scans,
}

impl Ledger {
    /// The conversation's runs in order of arrival.
    pub fn runs(&self) -> impl DoubleEndedIterator<Item = &RunState> {
        self.turns().runs()
    }

    /// Those runs, after the ones beyond the history. Whatever holds a write back because of what
    /// came before must go by these, since forgetting would let the write through.
    pub fn all_runs(&self) -> impl DoubleEndedIterator<Item = &RunState> {
        self.turns().all_runs()
    }

    /// Whether a call of this other run gives way if the run drafts another of the same tool. An
    /// outsider's request takes nothing from the customer.
    pub fn may_replace(&self, other: &RunState, call: &Call) -> bool {
        call.awaits_the_customer()
            && !self.run.arrival.untrusted
            && self.earlier.iter().any(|earlier| earlier.id == other.id)
    }

    /// The conversation's calls to real tools that have a result.
    pub fn results(&self) -> impl Iterator<Item = &Call> {
        self.turns().results()
    }

    /// What the customer wrote, which leaves out untrusted requests.
    pub fn messages(&self) -> impl Iterator<Item = &str> {
        self.turns().messages()
    }

    /// The customer's language.
    pub fn language(&self) -> Language {
        self.turns().language(self.locale.language)
    }

    /// What rules and templates may read at the time `now`.
    pub fn facts(&self, now: Millis) -> Facts<'_> {
        Facts::new(self.turns(), &self.definitions, self.locale, now)
    }

    /// The same as one of the conversation's runs reads it, with its own request and results.
    pub fn facts_of<'a>(&'a self, run: &'a RunState, now: Millis) -> Facts<'a> {
        let mut turns = self.turns();
        if run.id != self.run.id {
            // The language is detected once, and that must be from this run's message.
            self.language();
            let before = self.earlier.iter().take_while(|turn| turn.id != run.id);
            turns.earlier = &self.earlier[..before.count()];
            turns.run = run;
            turns.later = &[];
        }
        Facts::new(turns, &self.definitions, self.locale, now)
    }

    fn turns(&self) -> Turns<'_> {
        Turns {
            beyond_history: &self.beyond_history,
            earlier: &self.earlier,
            run: &self.run,
            later: &self.later,
            detected_language: &self.detected_language,
        }
    }
}
