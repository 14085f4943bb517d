//! The verify phase of a Ralph task. It keeps those parts of the model's reply that the journal
//! bears out, and decides whether the task ends or its plan gets another version.

use reach_shared::id::TaskId;
use reach_shared::journal::event::{Ending, Finding, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Ledger, RunState, TaskState, TaskView};
use reach_shared::journal::thought::{Conclusion, Iteration, Tested};
use reach_shared::topology::Limits;
use reach_shared::{json, text};

use super::plan::{Capacity, Revision, is_key};
use super::reply::{Answer, Entry, Kind, SaidVerdict, Thought};
use crate::learning::evidence::{self, cite, not_found};
use crate::learning::keywords::terms;
use crate::learning::reflect;
use crate::tool::Toolbox;
use crate::verify::verifier::{Found, Verifier};

/// A task ends once this many revisions in a row have brought nothing new.
const PATIENCE: usize = 3;

/// How much of an answer the note about dropping it repeats.
const NOTED_CHARS: usize = 100;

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
                progress: made_progress(view),
                ..Iteration::default()
            },
        };
        let next = round.decide(thought);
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

/// Whether the nodes since the last iteration changed anything, or observed anything new.
fn made_progress(view: TaskView<'_>) -> bool {
    let task = view.task();
    if task.iterations.is_empty() {
        return true;
    }
    let mut old = Vec::new();
    let mut new = Vec::new();
    for node in view.planned() {
        if node.ended_seq() > task.iterated_seq {
            new.extend(evidence::of_node(node));
        } else {
            old.extend(evidence::of_node(node));
        }
    }
    new.iter().any(|source| {
        source.wrote || (source.is_real() && old.iter().all(|seen| seen.value != source.value))
    })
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

fn oscillation(error: impl Into<String>) -> Ending {
    Ending::fault(Status::Incomplete, "oscillation", error)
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
        if let Some(premise) = self.reversed_premise() {
            return Next::end(oscillation(format!("a conclusion was reversed: {premise}")));
        }

        let finding = match thought.answer {
            Some(answer) => match self.take_answer(answer) {
                Found::End(ending) => return Next::end(ending),
                Found::GoOn(finding) => finding,
            },
            None => Finding::Continue,
        };
        if let Some(conclusion) = &self.iteration.conclusion {
            return match self.plan_to_settle_keys(&thought.abort) {
                Some(revision) => Next::go_on(finding, revision.into_event()),
                None => Next::end(conclusion.ending.clone()),
            };
        }
        if let Some(earlier) = self.earlier_conclusion() {
            if self.rejects_a_key() {
                return Next::end(oscillation(
                    "a key hypothesis of the answer was rejected, and no other answer was given",
                ));
            }
            return Next::end(earlier.ending.clone());
        }

        if let Some(ending) = self.reached_limit() {
            return Next::end(ending);
        }
        let revision = self.revise_plan(&thought.abort, thought.plan);
        Next::go_on(finding, revision)
    }

    /// Keeps a verdict if its node's observation has the quote. A node gets only one in a round.
    fn take_verdict(&mut self, verdict: SaidVerdict) {
        let SaidVerdict { node, holds, quote } = verdict;
        let sources = match self.view.planned().find(|own| own.node().id == node) {
            Some(own) => evidence::of_node(own),
            None => Vec::new(),
        };
        let Some(citation) = cite(&sources, &quote) else {
            let note = not_found(&format!("The verdict on node {node}"), &quote);
            self.iteration.dropped.push(note);
            return;
        };
        let tested = &mut self.iteration.tested;
        if tested.iter().all(|other| other.node != node) {
            tested.push(Tested {
                node,
                accepted: holds,
                quote: citation.quote,
            });
        }
    }

    /// Returns a premise that was accepted before and is rejected now.
    ///
    /// The other way round is no reversal, because a better action may have shown more.
    fn reversed_premise(&self) -> Option<&'a str> {
        for tested in &self.iteration.tested {
            if !tested.accepted
                && let Some(premise) = self.premise_of(tested.node)
                && self.was_accepted(tested.node, premise)
            {
                return Some(premise);
            }
        }
        None
    }

    /// Whether an earlier iteration accepted this node, or another whose premise has its terms.
    fn was_accepted(&self, node: TaskId, premise: &str) -> bool {
        let own_terms = terms(premise);
        let has_same_terms = |other: TaskId| match self.premise_of(other) {
            Some(other_premise) => !own_terms.is_empty() && terms(other_premise) == own_terms,
            None => false,
        };
        self.task
            .iterations
            .iter()
            .flat_map(|iteration| &iteration.tested)
            .any(|earlier| {
                earlier.accepted && (earlier.node == node || has_same_terms(earlier.node))
            })
    }

    fn premise_of(&self, node: TaskId) -> Option<&'a str> {
        let hypothesis = self.run.task(node)?.node.hypothesis.as_ref()?;
        Some(&hypothesis.premise)
    }

    /// A question, a refusal or a hand-over ends the task at once. An answer must be checked.
    fn take_answer(&mut self, answer: Answer) -> Found {
        let text = json::text(&answer.text);
        if text.trim().is_empty() {
            return Found::GoOn(Finding::Continue);
        }
        let ending = match answer.kind {
            Kind::Answer => return self.check_answer(&text, &answer.quotes),
            Kind::Question => Ending::answered(Status::NeedsInput, text),
            Kind::Decline => Ending::answered(Status::Done, text).because("declined"),
            Kind::HandOver => Ending::handed_over(text),
        };
        Found::End(ending)
    }

    /// Makes an answer the iteration's conclusion if it quotes an observation and meets the goal.
    /// That does not end the task yet, because a key hypothesis may still be open.
    fn check_answer(&mut self, answer: &str, quotes: &[String]) -> Found {
        let mut sources = evidence::of_task(self.view);
        sources.retain(|source| source.is_real());

        let dropped = &mut self.iteration.dropped;
        let mut cites = Vec::new();
        for quote in quotes {
            match cite(&sources, quote) {
                Some(citation) => cites.push(citation),
                None => dropped.push(not_found("A quote of the answer", quote)),
            }
        }
        if cites.is_empty() {
            dropped.push(format!(
                "The answer {:?} was dropped: it quotes no observation",
                text::head(answer, NOTED_CHARS)
            ));
            return Found::GoOn(Finding::Continue);
        }

        match self.verifier.answer(answer) {
            Some(Found::End(ending)) if ending.status == Status::Done => {
                self.iteration.conclusion = Some(Conclusion { ending, cites });
                Found::GoOn(Finding::Continue)
            }
            Some(found) => found,
            None => Found::GoOn(Finding::Continue),
        }
    }

    /// Returns the plan for one more round, if a first conclusion leaves a key hypothesis open.
    ///
    /// Only a node that was planned before counts. What the model has only now thought of buys it
    /// no further round.
    fn plan_to_settle_keys(&self, abort: &[TaskId]) -> Option<Revision<'_>> {
        let limits = self.ralph.limits;
        let last_round = limits.max_iterations.min(limits.max_steps).get();
        if self.earlier_conclusion().is_some() || self.number() >= last_round {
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

    /// Returns the conclusion that an earlier iteration left for this one to confirm.
    fn earlier_conclusion(&self) -> Option<&'a Conclusion> {
        let mut earlier = self.task.iterations.iter();
        earlier.find_map(|iteration| iteration.conclusion.as_ref())
    }

    fn rejects_a_key(&self) -> bool {
        self.iteration.tested.iter().any(|tested| {
            let node = self.run.task(tested.node);
            !tested.accepted && node.is_some_and(|task| is_key(&task.node))
        })
    }

    /// Returns how a task without an answer ends, if it may not have another round.
    fn reached_limit(&self) -> Option<Ending> {
        let newest_first = self.task.iterations.iter().chain([&self.iteration]).rev();
        let idle = newest_first.take_while(|iteration| !iteration.progress);
        if idle.count() >= PATIENCE {
            return Some(oscillation(format!(
                "{PATIENCE} revisions of the plan in a row brought no new observation"
            )));
        }
        if self.number() >= self.ralph.limits.max_iterations.get() {
            let error = format!(
                "`{}` had no answer after {} iterations; raise `max_iterations` if it needs more",
                self.ralph.worker,
                self.number()
            );
            return Some(Ending::fault(Status::Incomplete, "max_iterations", error));
        }
        None
    }

    /// Returns the event with the plan's next version. Once `done_when` holds, nothing more runs.
    fn revise_plan(&mut self, abort: &[TaskId], entries: Vec<Entry>) -> Option<Payload> {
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

    /// Returns which round this is, counted from 1.
    fn number(&self) -> usize {
        self.task.iterations.len() + 1
    }
}
