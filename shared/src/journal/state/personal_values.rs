//! Which personal values a conversation is known to have, for `[privacy]` to mask.
//!
//! Only the result that it came from shows a text to be an address. But a later answer may repeat
//! it, and still be in the history when that result has left. So a run that repeats a value of
//! another turn notes it in its own journal.

use serde_json::{Value, json};

use super::call::Call;
use super::ledger::Ledger;
use super::run::RunState;
use crate::journal::event::Ending;
use crate::journal::watch::Watch;
use crate::json;
use crate::privacy::{MaskedValue, Scans, StandIns};
use crate::topology::Privacy;

impl Ledger {
    /// The values of all its runs.
    pub fn stand_ins(&self, privacy: &Privacy) -> StandIns {
        let mut stand_ins =
            StandIns::new(&self.run.gathered.stand_in_key, &privacy.mask).sharing(&self.scans);
        for run in self.all_runs() {
            run.collect_values(&mut stand_ins, privacy);
        }
        stand_ins
    }

    /// The values that the run has anywhere, up to this ending, and that only other turns give away.
    pub fn repeated_values(&self, ending: &Ending, privacy: &Privacy) -> Vec<MaskedValue> {
        if !privacy.masks() || self.all_runs().count() == 1 {
            return Vec::new();
        }
        let own = self.run.own_values(privacy, &self.scans);
        let mut values = self.stand_ins(privacy).within(&self.run.contents(ending));
        values.retain(|masked| !own.has(masked));
        values
    }
}

impl RunState {
    /// Its values that stand in what it hands on to the next run of a standing goal.
    pub fn values_in(&self, watch: &Watch, privacy: &Privacy) -> Vec<MaskedValue> {
        if !privacy.masks() {
            return Vec::new();
        }
        let handed_on = json!([watch.reported, watch.found]);
        self.own_values(privacy, &Scans::default())
            .within(&handed_on)
    }

    fn own_values(&self, privacy: &Privacy, scans: &Scans) -> StandIns {
        let mut stand_ins =
            StandIns::new(&self.gathered.stand_in_key, &privacy.mask).sharing(scans);
        self.collect_values(&mut stand_ins, privacy);
        stand_ins
    }

    /// Adds the personal values that the run holds. No model is shown the context or a lookup, but a
    /// template can put either into an answer.
    pub fn collect_values(&self, stand_ins: &mut StandIns, privacy: &Privacy) {
        for masked in &self.masked {
            stand_ins.add_known(masked);
        }
        stand_ins.collect(&self.arrival.input);

        let fields = &privacy.mask_fields;
        for result in self.calls_and_lookups().filter_map(Call::result) {
            stand_ins.collect(result.value.text());
            if !fields.is_empty() {
                stand_ins.collect_fields(&result.value.to_value(), fields);
            }
        }

        let mut other_sources = vec![Value::from(self.context())];
        // A stage that was carried over from the previous turn has its result, but not its call.
        for task in &self.tasks {
            if task.node.carried && task.node.call.is_some() {
                other_sources.extend(task.result());
            }
        }
        for source in &other_sources {
            stand_ins.collect(&json::text(source));
            stand_ins.collect_fields(source, fields);
        }
    }

    /// All of it that a later turn may show a model.
    fn contents(&self, ending: &Ending) -> Value {
        let arrival = &self.arrival;
        let mut parts = vec![json!([arrival.input, arrival.reply, self.rulings, ending])];
        for task in &self.tasks {
            parts.push(json!([task.node, task.ending]));
            for step in &task.steps {
                parts.push(json!(*step.reply));
            }
        }
        for result in self.calls_and_lookups().filter_map(Call::result) {
            parts.push(result.value.text().into());
        }
        parts.into()
    }

    fn calls_and_lookups(&self) -> impl Iterator<Item = &Call> {
        self.calls().flat_map(|(_, call)| call.with_lookups())
    }
}
