//! The verify phase of a Ralph task. It keeps those parts of the model's reply that the journal
//! bears out, and decides whether the task ends or its plan gets another version.

use reach_shared::id::TaskId;
use reach_shared::journal::event::{Ending, Finding, Node, Payload};
use reach_shared::journal::outcome::Standing;
use reach_shared::journal::state::{Ledger, RunState, TaskState, TaskView};
use reach_shared::journal::thought::{Conclusion, Iteration};
use reach_shared::topology::Limits;
use serde_json::Value;

use super::answer::{AnswerCheck, has_looked};
use super::plan::{Capacity, Revision, is_key};
use super::reply::{SaidVerdict, Thought};
use super::{limits, verdicts};
use crate::learning::quote::whole_matches;
use crate::learning::reflect;
use crate::tool::Toolbox;
use crate::verify::verifier::{Found, Verifier};

/// Stands in a premise for a value that has no source.
const LEFT_OUT: &str = "…";

/// Verifies the iterations of one worker's Ralph tasks.
pub(crate) struct Ralph<'a> {
    pub worker: &'a str,
    pub limits: &'a Limits,
    pub toolbox: &'a Toolbox,
}

impl Ralph<'_> {
    /// Returns the events that follow from a task's last reply: the iteration, the plan's next
    /// version if there is one, and how the task goes on.
    pub(crate) fn iterate(
        &self,
        verifier: &Verifier<'_>,
        ledger: &Ledger,
        task: &TaskState,
    ) -> Vec<Payload> {
        let thought = match Thought::read(&verifier.step().reply) {
            Ok(thought) => thought,
            Err(feedback) => return vec![verifier.conclude(verifier.malformed(feedback))],
        };
        let view = TaskView::new(ledger, task);
        let mut round = Round {
            ralph: self,
            verifier,
            run: &ledger.run,
            task,
            view,
            iteration: Iteration {
                progress: limits::made_progress(view),
                ..Iteration::default()
            },
        };
        let next = round.decide(thought);
        round.reword_premises(next.revision.as_ref());
        let verified = verifier.conclude(next.found);

        let mut events = vec![Payload::Iterated(round.iteration.into())];
        // `max_steps` can end a task that meant to go on, and its new nodes must not run then.
        if let Some(revision) = next.revision
            && matches!(verified, Payload::StepVerified(_))
        {
            events.push(revision);
        }
        events.push(verified);
        events
    }
}

/// How a task goes on after an iteration.
struct Next {
    found: Found,
    /// The event with the plan's next version.
    revision: Option<Payload>,
}

impl Next {
    fn go_on(finding: Finding, revision: Option<Payload>) -> Self {
        Self {
            found: Found::GoOn(finding),
            revision,
        }
    }

    fn end(ending: Ending) -> Self {
        Self {
            found: Found::End(ending),
            revision: None,
        }
    }
}

/// One iteration while it is being verified.
struct Round<'a> {
    ralph: &'a Ralph<'a>,
    verifier: &'a Verifier<'a>,
    run: &'a RunState,
    task: &'a TaskState,
    view: TaskView<'a>,
    /// What has been taken from the reply so far.
    iteration: Iteration,
}

impl<'a> Round<'a> {
    /// Takes the parts of a reply in turn, until one of them settles how the task goes on.
    fn decide(&mut self, thought: Thought) -> Next {
        for verdict in thought.verdicts {
            self.take_verdict(verdict);
        }
        if let Some(said) = thought.reflection {
            let reflection = reflect::check(said, self.view, &mut self.iteration.dropped);
            self.iteration.reflection = Some(reflection);
        }
        self.take_ended_anomalies(&thought.over);
        if let Some(premise) = verdicts::oscillating(self.view, &self.iteration.tested) {
            let error = format!("a conclusion went back and forth: {premise}");
            return Next::end(limits::oscillation(error));
        }

        let mut finding = Finding::Continue;
        if let Some(answer) = thought.answer {
            let mut check = AnswerCheck {
                verifier: self.verifier,
                toolbox: self.ralph.toolbox,
                run: self.run,
                view: self.view,
                iteration: &mut self.iteration,
            };
            match check.take(answer) {
                Found::End(ending) => return Next::end(ending),
                Found::GoOn(found) => finding = found,
            }
        }
        if let Some(conclusion) = &self.iteration.conclusion {
            return match self.plan_to_settle_keys(&thought.abort) {
                Some(revision) => Next::go_on(finding, revision.into_event()),
                None => Next::end(conclusion.ending.clone()),
            };
        }
        // An answer whose key hypothesis has fallen is void, and the search goes on. So it does if
        // the model has tried to correct the answer, and is told what is wrong with that.
        if let Some(earlier) = self.conclusion_to_confirm()
            && !self.rejects_a_key()
            && finding == Finding::Continue
        {
            return Next::end(earlier.ending.clone());
        }

        if let Some(ending) = limits::reached(self.view, self.ralph.limits) {
            return Next::end(ending);
        }
        let revision = self.revise_plan(&thought.abort, thought.plan);
        Next::go_on(finding, revision)
    }

    /// Keeps a verdict that the observations bear out. A node gets only one in a round.
    fn take_verdict(&mut self, said: SaidVerdict) {
        let tested = &mut self.iteration.tested;
        if tested.iter().any(|other| other.node == said.node) {
            return;
        }
        match verdicts::check(said, self.view) {
            Ok(verdict) => tested.push(verdict),
            Err(note) => self.iteration.dropped.push(note),
        }
    }

    /// Notes the reported anomalies that the model finds to be over, once it has looked.
    fn take_ended_anomalies(&mut self, numbers: &[usize]) {
        let Some(watch) = self.view.watch().filter(|_| has_looked(self.view)) else {
            return;
        };
        for (number, report) in (1..).zip(&watch.reported) {
            if numbers.contains(&number) {
                self.iteration.over.push(report.subject.clone());
            }
        }
    }

    /// Returns the plan for one more round, if a first conclusion leaves a key hypothesis open.
    ///
    /// Only a node that was planned before counts. What the model has only now thought of buys it
    /// no further round.
    fn plan_to_settle_keys(&self, abort: &[TaskId]) -> Option<Revision<'_>> {
        let limits = self.ralph.limits;
        let earlier = &self.task.iterations;
        let is_the_first = earlier.iter().all(|round| round.conclusion.is_none());
        let has_a_round_left = earlier.len() + 1 < limits.max_iterations.get()
            && !limits::is_last_round(self.view, limits);
        if !is_the_first || !has_a_round_left {
            return None;
        }
        let mut revision = Revision::new(self.run, self.task, &self.iteration.tested, abort);
        revision.keep_only_ready_keys();
        if revision.has_open_key() {
            Some(revision)
        } else {
            None
        }
    }

    /// Returns the conclusion that the iteration before left for this one to confirm.
    fn conclusion_to_confirm(&self) -> Option<&'a Conclusion> {
        self.task.iterations.last()?.conclusion.as_ref()
    }

    fn rejects_a_key(&self) -> bool {
        self.iteration.tested.iter().any(|tested| {
            let node = self.run.task(tested.node);
            tested.standing() == Standing::Rejected && node.is_some_and(|task| is_key(&task.node))
        })
    }

    /// Returns the event with the plan's next version. Once `done_when` holds, nothing more runs.
    fn revise_plan(&mut self, abort: &[TaskId], entries: Vec<Value>) -> Option<Payload> {
        let mut revision = Revision::new(self.run, self.task, &self.iteration.tested, abort);
        let dropped = &mut self.iteration.dropped;
        if self.verifier.is_done() {
            revision.abort_all();
            dropped.push("The plan was dropped: the task is done, so give your answer".into());
        } else {
            let capacity = Capacity {
                worker: self.ralph.worker,
                toolbox: self.ralph.toolbox,
                max_tasks: self.ralph.limits.max_tasks.get(),
            };
            revision.add(&capacity, entries, dropped);
        }
        revision.into_event()
    }

    /// Notes how each premise reads without its values that have no source. A run may stop at any
    /// moment, and then reports its premises with no model or worker at hand.
    fn reword_premises(&mut self, revision: Option<&Payload>) {
        let mut nodes: Vec<&Node> = self.view.planned().map(|node| node.node()).collect();
        if let Some(Payload::PlanRevised { added, .. }) = revision {
            nodes.extend(added);
        }
        for node in nodes {
            let Some(hypothesis) = &node.hypothesis else {
                continue;
            };
            let mut premise = hypothesis.premise.clone();
            let lacking = self.verifier.lacking(&premise.as_str().into());
            if lacking.is_empty() {
                continue;
            }
            for value in lacking {
                let places: Vec<usize> = whole_matches(&premise, &value).collect();
                for at in places.into_iter().rev() {
                    premise.replace_range(at..at + value.len(), LEFT_OUT);
                }
            }
            if !self.verifier.lacking(&premise.as_str().into()).is_empty() {
                premise.clear();
            }
            self.iteration.reworded.push((node.id, premise));
        }
    }
}
