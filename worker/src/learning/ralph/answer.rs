//! Checks the answer of an iteration: what it rests on, what it shows and, for a standing goal,
//! whether it is news.

use std::collections::BTreeSet;

use reach_shared::exhibit::Shown;
use reach_shared::journal::event::{Ending, Finding};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{RunState, TaskView};
use reach_shared::journal::thought::{Citation, Conclusion, Iteration};
use reach_shared::journal::watch::{QUIET, Watch};
use reach_shared::{json, text};
use serde_json::Value;

use super::reply::{Answer, Kind, Show, read_part};
use crate::learning::evidence::{self, Source, cite, not_found};
use crate::learning::keywords::terms;
use crate::tool::Toolbox;
use crate::verify::verifier::{Found, Verifier};

/// How much of an answer the note about dropping it repeats, and the longest name of an anomaly.
const NOTED_CHARS: usize = 100;

/// One answer while it is being checked.
pub(super) struct AnswerCheck<'a> {
    pub verifier: &'a Verifier<'a>,
    pub toolbox: &'a Toolbox,
    pub run: &'a RunState,
    pub view: TaskView<'a>,
    /// The iteration so far, which gets the conclusion or the notes on why there is none.
    pub iteration: &'a mut Iteration,
}

impl AnswerCheck<'_> {
    /// A question, a refusal or a hand-over ends the task at once. An answer becomes the
    /// iteration's conclusion, since a key hypothesis may still be open.
    pub(super) fn take(&mut self, answer: Answer) -> Found {
        let text = answer.said();
        let ending = match answer.kind {
            Kind::Quiet => return self.keep_quiet(),
            _ if text.is_empty() => return Found::GoOn(Finding::Continue),
            kind if !kind.is_open_to(self.toolbox) => {
                let feedback = format!("Your answer's `kind` cannot be {}.", kind.name());
                return self.verifier.malformed(feedback);
            }
            Kind::Answer => return self.conclude(&text, answer),
            Kind::Question => Ending::answered(Status::NeedsInput, text),
            Kind::Decline => Ending::answered(Status::Done, text).because("declined"),
            Kind::HandOver => Ending::handed_over(text),
        };
        let said = Value::from(ending.answer.as_deref());
        self.verifier
            .ungrounded(&said)
            .unwrap_or(Found::End(ending))
    }

    /// Nothing can be said to be in order unless something has been seen.
    fn keep_quiet(&mut self) -> Found {
        let why = match self.view.watch() {
            None => "this is no standing goal",
            Some(_) if !has_looked(self.view) => "no result shows that all is well",
            Some(_) => return Found::End(quiet()),
        };
        self.drop_answer(Kind::Quiet.name(), why)
    }

    fn conclude(&mut self, text: &str, answer: Answer) -> Found {
        let Some(cites) = self.citations(&answer.quotes) else {
            return self.drop_answer(text, "it quotes no observation");
        };
        let mut about = Vec::new();
        if let Some(watch) = self.view.watch() {
            about = news(watch, names_in(&answer.about, text), &cites);
            if about.is_empty() {
                self.drop_answer(text, "it was reported before");
                return Found::End(quiet());
            }
        }
        match self.verifier.answer(text) {
            Some(Found::End(ending)) if ending.status == Status::Done => {
                let shown = answer.show.and_then(|show| self.shown(show));
                self.iteration.conclusion = Some(Conclusion {
                    ending,
                    cites,
                    shown,
                    about,
                });
                Found::GoOn(Finding::Continue)
            }
            Some(found) => found,
            None => Found::GoOn(Finding::Continue),
        }
    }

    /// The answer's own quotes and those of the verdicts, if any of them is of an observation. A
    /// calculation alone observes nothing.
    fn citations(&mut self, quotes: &[String]) -> Option<Vec<Citation>> {
        let mut sources = evidence::of_task(self.view);
        sources.retain(Source::is_real);
        let mut cites = Vec::new();
        for quote in quotes.iter().filter(|quote| !quote.trim().is_empty()) {
            match cite(&sources, quote) {
                Some(citation) => cites.push(citation),
                None => self
                    .iteration
                    .dropped
                    .push(not_found("A quote of the answer", quote)),
            }
        }

        let earlier = self.view.task().iterations.iter();
        let verdicts = earlier
            .chain([&*self.iteration])
            .flat_map(|round| &round.tested);
        let mut judged = BTreeSet::new();
        let mut of_verdicts = Vec::new();
        for tested in verdicts.rev() {
            if judged.insert(tested.node) && !tested.inconclusive {
                let source = tested.source.unwrap_or(tested.node);
                let own = sources.iter().rfind(|own| own.is_of_task(source));
                of_verdicts.extend(own.map(|own| own.citation(tested.quote.clone())));
            }
        }
        cites.extend(of_verdicts.into_iter().rev());

        let mut observations = sources.iter().filter(|source| !source.is_calculation);
        if observations.any(|source| cites.iter().any(|own| source.is_cited_by(own))) {
            Some(cites)
        } else {
            None
        }
    }

    /// What the answer shows. An answer stands without an exhibit that cannot be drawn.
    fn shown(&mut self, show: Value) -> Option<Shown> {
        match self.find_rows(show) {
            Ok(shown) => Some(shown),
            Err(cause) => {
                let cause = cause.trim_end_matches('.');
                self.iteration
                    .dropped
                    .push(format!("`show` was dropped: {cause}"));
                None
            }
        }
    }

    fn find_rows(&self, show: Value) -> Result<Shown, String> {
        let show: Show = read_part(show).map_err(|error| error.to_string())?;
        let node = self.view.planned().find(|node| node.node().id == show.node);
        let probe = node.and_then(|node| node.own_probe());
        let Some(call) = probe.and_then(|probe| probe.calls.last()) else {
            return Err(format!("node {} has called no tool of yours", show.node));
        };
        let shown = Shown {
            task: show.node,
            call: call.id,
            kind: show.kind,
            columns: show.columns,
        };
        self.run.draw(&shown)?;
        Ok(shown)
    }

    fn drop_answer(&mut self, text: &str, why: &str) -> Found {
        let start = text::head(text, NOTED_CHARS);
        self.iteration
            .dropped
            .push(format!("The answer {start:?} was dropped: {why}"));
        Found::GoOn(Finding::Continue)
    }
}

fn quiet() -> Ending {
    Ending::answered(Status::Done, "").because(QUIET)
}

/// Whether any node of the task has observed something.
pub(super) fn has_looked(view: TaskView<'_>) -> bool {
    let mut sources = view.planned().flat_map(evidence::of_node);
    sources.any(|source| source.is_solid() && !source.is_calculation)
}

/// The names of the anomalies that an answer reports. Without any, its start names one.
fn names_in(about: &Value, answer: &str) -> Vec<String> {
    let mut names: Vec<String> = json::leaves(about)
        .map(|name| json::text(name).into())
        .collect();
    names.retain(|name| !name.trim().is_empty());
    if names.is_empty() {
        names.push(answer.to_owned());
    }
    let short = names
        .iter()
        .map(|name| text::head(name.trim(), NOTED_CHARS));
    short.map(str::to_owned).collect()
}

/// Those of the names that are news. None is, if the answer rests only on what earlier reports did.
fn news(watch: &Watch, mut names: Vec<String>, cites: &[Citation]) -> Vec<String> {
    let was_quoted = |own: &Citation| {
        let mut reports = watch.reported.iter();
        reports.any(|report| report.quotes.contains(&own.quote))
    };
    if cites.iter().all(was_quoted) {
        return Vec::new();
    }
    let words = |name: &str| terms(name).into_iter().collect::<BTreeSet<_>>();
    for report in &watch.reported {
        names.retain(|name| words(name) != words(&report.subject));
    }
    names
}
