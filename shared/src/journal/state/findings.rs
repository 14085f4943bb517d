//! What the Ralph tasks of a run have found, and the evidence and exhibits of its answer.
//!
//! Like `view`, this only reads a [`RunState`].

use super::call::Call;
use super::run::RunState;
use super::task::TaskState;
use crate::exhibit::{Exhibit, Shown};
use crate::id::TaskId;
use crate::journal::outcome::evidence::{Evidence, Standing};
use crate::journal::outcome::status::Status;
use crate::journal::thought::{Citation, Tested};
use crate::journal::watch::{Dated, QUIET, Watch};
use crate::text;

/// The built-in tool whose result is a [`Shown`].
pub const SHOW_TOOL: &str = "reach_show";

/// An answer has at most this many exhibits, which are the latest.
const MOST_EXHIBITS: usize = 4;
/// A standing goal hands on at most this many open anomalies, which are the latest.
const MOST_REPORTED: usize = 50;
/// It hands on at most this many findings.
const MOST_FOUND: usize = 10;
/// It hands on this much of each report.
const REPORT_CHARS: usize = 400;

/// One premise of a Ralph task, as it stands.
#[derive(Debug, Clone, Copy)]
pub struct Premise<'a> {
    /// The node that tested it last.
    pub node: TaskId,
    /// What was supposed, in the model's words.
    pub written: &'a str,
    /// The same without the values that have no source. It is empty if they cannot be taken out.
    pub grounded: &'a str,
    /// What has become of it.
    pub standing: Standing,
    /// The verdict, if it has one.
    pub tested: Option<&'a Tested>,
}

impl Premise<'_> {
    /// The node whose observation the verdict rests on.
    pub fn source(&self) -> TaskId {
        self.tested
            .and_then(|tested| tested.source)
            .unwrap_or(self.node)
    }

    /// The words that the verdict rests on, or else nothing.
    pub fn quote(&self) -> &str {
        self.tested.map_or("", |tested| &tested.quote)
    }

    fn is_decided(&self) -> bool {
        matches!(self.standing, Standing::Accepted | Standing::Rejected)
    }
}

impl RunState {
    /// The premises of a Ralph task, each once. A later node's verdict corrects an earlier one's.
    pub fn premises<'a>(&'a self, task: &'a TaskState) -> Vec<Premise<'a>> {
        let mut premises: Vec<Premise<'a>> = Vec::new();
        for node in self.nodes_of(task) {
            let Some(premise) = premise_of(task, node) else {
                continue;
            };
            let wording = text::fold(premise.written);
            let mut earlier = premises.iter_mut();
            match earlier.find(|other| text::fold(other.written) == wording) {
                Some(other) if premise.is_decided() || !other.is_decided() => *other = premise,
                Some(_) => {}
                None => premises.push(premise),
            }
        }
        premises
    }

    /// The premises of the run's Ralph tasks, and the other quotes of their answers.
    pub(crate) fn evidence(&self) -> Vec<Evidence> {
        let mut all = Vec::new();
        for task in self.tasks.iter().filter(|task| task.is_ralph()) {
            for premise in self.premises(task) {
                // Once there is an answer, what was never looked into is of no interest.
                let has_run = self.task(premise.node).is_some_and(|node| node.started);
                if has_run || !task.ended_as(Status::Done) {
                    all.push(self.evidence_of_premise(premise));
                }
            }
            for citation in task.conclusion().iter().flat_map(|own| &own.cites) {
                let is_listed = |known: &Evidence| known.quote.as_ref() == Some(&citation.quote);
                if !all.iter().any(is_listed) {
                    all.push(self.evidence_of_citation(citation));
                }
            }
        }
        all
    }

    fn evidence_of_premise(&self, premise: Premise<'_>) -> Evidence {
        let source = self.task(premise.source());
        let probe = source.filter(|source| source.node.probe);
        let call = probe.and_then(|probe| probe.calls.last());
        let quote = premise.quote();
        // A premise that is shown as accepted is a claim, like the answer above it.
        let wording = match premise.standing {
            Standing::Accepted => premise.grounded,
            _ => premise.written,
        };
        Evidence {
            task: premise.source(),
            run: None,
            premise: Some(wording.to_owned()),
            standing: Some(premise.standing),
            tool: call.map(|call| call.tool.clone()),
            args: call.map(|call| call.args().clone()),
            quote: (!quote.is_empty()).then(|| quote.to_owned()),
        }
    }

    fn evidence_of_citation(&self, citation: &Citation) -> Evidence {
        let call = match (&citation.run, citation.call) {
            (None, Some(call)) => self.call(citation.task, call),
            _ => None,
        };
        Evidence {
            task: citation.task,
            run: citation.run.as_ref().map(ToString::to_string),
            premise: None,
            standing: None,
            tool: call.map(|call| call.tool.clone()),
            args: call.map(|call| call.args().clone()),
            quote: Some(citation.quote.clone()),
        }
    }

    /// The tables and charts of the tasks that are done.
    pub fn exhibits(&self) -> Vec<Exhibit> {
        let done = self.tasks.iter().filter(|task| task.ended_as(Status::Done));
        self.draw_all(done.flat_map(|task| self.shown_by(task)))
    }

    /// What the answer of a task shows. A probe has no answer.
    pub fn shown_by(&self, task: &TaskState) -> Vec<Shown> {
        if task.node.probe {
            return Vec::new();
        }
        let mut all: Vec<Shown> = self.calls_for(task).filter_map(Call::shown).collect();
        all.extend(task.conclusion().and_then(|own| own.shown.clone()));
        all
    }

    /// Draws the latest few of these, each once.
    pub fn draw_all(&self, all: impl Iterator<Item = Shown>) -> Vec<Exhibit> {
        let mut different: Vec<Shown> = Vec::new();
        for shown in all {
            if !different.contains(&shown) {
                different.push(shown);
            }
        }
        let latest = &different[different.len().saturating_sub(MOST_EXHIBITS)..];
        latest
            .iter()
            .filter_map(|shown| self.draw(shown).ok())
            .collect()
    }

    /// Draws a result of this run. The error is worded for the model.
    pub fn draw(&self, shown: &Shown) -> Result<Exhibit, String> {
        if let Some(call) = self.call(shown.task, shown.call)
            && call.reaches_a_tool()
            && let Some(result) = call.result()
            && result.failure.is_none()
        {
            if result.cut {
                return Err("The result was cut at its limit. Ask for fewer rows.".into());
            }
            if result.echo {
                return Err("These rows were not read from any table.".into());
            }
            return Exhibit::draw(shown, &call.tool, call.args(), &result.value.to_value());
        }
        Err("There is no such result to show.".into())
    }

    /// Whether it is a run of a standing goal that is done, and has nothing to report.
    pub fn is_quiet(&self) -> bool {
        let mut endings = self.tasks.iter().filter_map(|task| task.ending.as_ref());
        self.status() == Status::Done
            && endings.any(|ending| ending.reason.as_deref() == Some(QUIET))
            && self.tasks.iter().all(|task| task.conclusion().is_none())
    }

    /// What this run of a standing goal, which was made on `date`, hands on to the next.
    pub fn watch_afterwards(&self, date: &str) -> Watch {
        let mut watch = self.arrival.watch.as_deref().cloned().unwrap_or_default();
        for task in self.tasks.iter().filter(|task| task.is_ralph()) {
            for over in task.iterations.iter().flat_map(|iteration| &iteration.over) {
                watch.reported.retain(|report| report.subject != *over);
            }
            // An answer counts as reported only if the run got as far as giving it, or as asking a
            // person whether to send it.
            if matches!(self.status(), Status::Done | Status::Waiting) {
                watch.reported.extend(reports_of(task, date));
            }
            for premise in self.premises(task).into_iter().filter(Premise::is_decided) {
                watch
                    .found
                    .retain(|found| found.subject != premise.grounded);
                if premise.standing == Standing::Accepted && !premise.grounded.is_empty() {
                    watch.found.push(Dated {
                        date: date.to_owned(),
                        subject: premise.grounded.to_owned(),
                        text: String::new(),
                        quotes: vec![premise.quote().to_owned()],
                    });
                }
            }
        }
        keep_latest(&mut watch.reported, MOST_REPORTED);
        keep_latest(&mut watch.found, MOST_FOUND);
        let has_text = !watch.reported.is_empty() || !watch.found.is_empty();
        watch.tainted = self.gathered.tainted && has_text;
        watch
    }
}

impl Call {
    /// What it shows, if it is a call of [`SHOW_TOOL`] that succeeded.
    pub fn shown(&self) -> Option<Shown> {
        if self.tool != SHOW_TOOL || !self.succeeded() {
            return None;
        }
        serde_json::from_str(self.result()?.value.text()).ok()
    }
}

/// The premise of a node, unless it has none or the plan has dropped it.
fn premise_of<'a>(task: &'a TaskState, node: &'a TaskState) -> Option<Premise<'a>> {
    let id = node.node.id;
    let written = node.node.hypothesis.as_ref()?.premise.as_str();
    let was_dropped = node.ended_as(Status::Aborted)
        && (task.ending.is_none() || node.ended_seq < task.ended_seq);
    if written.is_empty() || was_dropped {
        return None;
    }
    let mut reworded = task.iterations.last()?.reworded.iter();
    let tested = task.tested(id);
    Some(Premise {
        node: id,
        written,
        grounded: match reworded.find(|(other, _)| *other == id) {
            Some((_, grounded)) => grounded,
            None => written,
        },
        standing: tested.map_or(Standing::Open, Tested::standing),
        tested,
    })
}

/// The anomalies that a task's answer reported.
fn reports_of(task: &TaskState, date: &str) -> Vec<Dated> {
    let Some(conclusion) = task.conclusion() else {
        return Vec::new();
    };
    let answer = conclusion.ending.answer.as_deref().unwrap_or("");
    let report = |subject: &String| Dated {
        date: date.to_owned(),
        subject: subject.clone(),
        text: text::head(answer, REPORT_CHARS).to_owned(),
        quotes: conclusion
            .cites
            .iter()
            .map(|own| own.quote.clone())
            .collect(),
    };
    conclusion.about.iter().map(report).collect()
}

fn keep_latest(all: &mut Vec<Dated>, most: usize) {
    all.drain(..all.len().saturating_sub(most));
}
