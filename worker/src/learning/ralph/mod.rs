//! The Ralph loop. Each iteration is one model call that judges hypotheses, reflects, and revises the plan. The
//! plan's nodes are tasks of the run, so acting on them needs nothing of its own: no gate, journal or resume.

mod plan;
mod reply;

use crate::learning::keywords::terms;
use reach_shared::journal::event::{Ending, Finding, Payload};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Ledger, RunState, TaskState, TaskView};
use reach_shared::journal::thought::{Conclusion, Iteration, Tested};
use reach_shared::model::message::ModelReply;
use reach_shared::{json, text};

use self::plan::Revision;
use self::reply::{Answer, Kind, SaidVerdict, Thought};
pub(crate) use self::reply::{GUIDE, Known, schema};
use crate::learning::evidence;
use crate::learning::evidence::{Source, cite, not_found};
use crate::learning::reflect;
use crate::tool::Toolbox;
use crate::verify::verifier::{Found, Verifier};
use reach_shared::topology::Limits;

/// Revisions in a row that may bring nothing new.
const PATIENCE: usize = 3;

pub(crate) fn answer_in(reply: &ModelReply) -> Option<String> {
    let answer = Thought::read(reply)
        .ok()?
        .answer
        .filter(|answer| answer.kind == Kind::Answer)?;
    Some(json::text(&answer.text).into_owned())
}

pub(crate) struct Ralph<'a> {
    pub worker: &'a str,
    pub limits: &'a Limits,
    pub toolbox: &'a Toolbox,
}

impl Ralph<'_> {
    /// The events that follow from a Ralph task's last reply.
    pub(crate) fn iterate(
        &self,
        verifier: &Verifier<'_>,
        ledger: &Ledger,
        task: &TaskState,
    ) -> Vec<Payload> {
        let Some(step) = task.steps.last() else {
            return Vec::new();
        };
        let thought = match Thought::read(&step.reply) {
            Ok(thought) => thought,
            Err(feedback) => return vec![verifier.conclude(verifier.malformed(feedback))],
        };
        let iteration = Iteration {
            progress: made_progress(TaskView::new(ledger, task)),
            ..Iteration::default()
        };
        let mut round = Round {
            agent: self,
            ledger,
            task,
            verifier,
            iteration,
        };
        let (found, revision) = round.play(thought);
        let last = verifier.conclude(found);
        let revision = revision.filter(|_| matches!(last, Payload::StepVerified(_)));
        [Payload::Iterated(round.iteration.into())]
            .into_iter()
            .chain(revision)
            .chain([last])
            .collect()
    }
}

/// Whether the nodes since the last iteration changed anything, or observed anything that had not been seen.
fn made_progress(view: TaskView<'_>) -> bool {
    let task = view.task();
    let (new, old): (Vec<_>, Vec<_>) = view
        .planned()
        .partition(|node| node.ended_seq() > task.iterated_seq);
    let old: Vec<Source<'_>> = old.into_iter().flat_map(evidence::of_node).collect();
    let is_news = |source: Source<'_>| {
        source.wrote || (source.is_real() && old.iter().all(|seen| seen.value != source.value))
    };
    task.iterations.is_empty() || new.into_iter().flat_map(evidence::of_node).any(is_news)
}

struct Round<'a> {
    agent: &'a Ralph<'a>,
    ledger: &'a Ledger,
    task: &'a TaskState,
    verifier: &'a Verifier<'a>,
    iteration: Iteration,
}

fn incomplete(reason: &str, error: String) -> (Found, Option<Payload>) {
    (
        Found::End(Ending::fault(Status::Incomplete, reason, error)),
        None,
    )
}

impl Round<'_> {
    /// How the task goes on, and the plan's next version.
    fn play(&mut self, thought: Thought) -> (Found, Option<Payload>) {
        let (run, task) = (&self.ledger.run, self.task);
        self.test(thought.verdicts);
        self.iteration.reflection = thought.reflection.map(|said| {
            reflect::check(
                said,
                TaskView::new(self.ledger, task),
                &mut self.iteration.dropped,
            )
        });
        if let Some(premise) = self.reversal() {
            return incomplete(
                "oscillation",
                format!("a conclusion was reversed: {premise}"),
            );
        }
        let finding = match thought.answer.map(|answer| self.answer(answer)) {
            Some(Found::End(ending)) => return (Found::End(ending), None),
            Some(Found::GoOn(finding)) => finding,
            None => Finding::Continue,
        };
        let is_last = task.iterations.len() + 1
            >= self
                .agent
                .limits
                .max_iterations
                .get()
                .min(self.agent.limits.max_steps.get());
        let mut revision = Revision::new(run, task, &self.iteration.tested, &thought.abort);
        let earlier = task
            .iterations
            .iter()
            .find_map(|iteration| iteration.conclusion.as_ref());
        match (&self.iteration.conclusion, earlier) {
            // An open key hypothesis buys one more round. What the model has only now thought of buys none.
            (Some(_), None) if !is_last && revision.keep_only_open_keys() => {
                return (Found::GoOn(finding), revision.event());
            }
            (Some(conclusion), _) => return (Found::End(conclusion.ending.clone()), None),
            (None, Some(_))
                if self
                    .iteration
                    .tested
                    .iter()
                    .any(|tested| !tested.accepted && is_key(run, tested)) =>
            {
                return incomplete(
                    "oscillation",
                    "a key hypothesis of the answer was rejected, and no other answer was given"
                        .into(),
                );
            }
            (None, Some(conclusion)) => return (Found::End(conclusion.ending.clone()), None),
            (None, None) => {}
        }
        let idle = task
            .iterations
            .iter()
            .chain([&self.iteration])
            .rev()
            .take_while(|iteration| !iteration.progress)
            .count();
        if idle >= PATIENCE {
            return incomplete(
                "oscillation",
                format!("{PATIENCE} revisions of the plan in a row brought no new observation"),
            );
        }
        if task.iterations.len() + 1 >= self.agent.limits.max_iterations.get() {
            let error = format!(
                "`{}` had no answer after {} iterations; raise `max_iterations` if it needs more",
                self.agent.worker,
                task.iterations.len() + 1
            );
            return incomplete("max_iterations", error);
        }
        if self.verifier.is_done() {
            revision.abort_all();
            self.iteration
                .dropped
                .push("The plan was dropped: the task is done, so give your answer".into());
        } else {
            revision.add(self.agent, thought.plan, &mut self.iteration.dropped);
        }
        (Found::GoOn(finding), revision.event())
    }

    fn test(&mut self, verdicts: Vec<SaidVerdict>) {
        for SaidVerdict { node, holds, quote } in verdicts {
            let sources = TaskView::new(self.ledger, self.task)
                .planned()
                .find(|own| own.node().id == node)
                .map(evidence::of_node)
                .unwrap_or_default();
            match cite(&sources, &quote) {
                Some(_)
                    if self
                        .iteration
                        .tested
                        .iter()
                        .any(|tested| tested.node == node) => {}
                Some(found) => self.iteration.tested.push(Tested {
                    node,
                    accepted: holds,
                    quote: found.quote,
                }),
                None => self
                    .iteration
                    .dropped
                    .push(not_found(&format!("The verdict on node {node}"), &quote)),
            }
        }
    }

    /// A premise that was accepted before and is rejected now. The other way round, a better action has shown more.
    fn reversal(&self) -> Option<&str> {
        let premise = |node| {
            Some(
                self.ledger
                    .run
                    .task(node)?
                    .node
                    .hypothesis
                    .as_ref()?
                    .premise
                    .as_str(),
            )
        };
        let earlier = self
            .task
            .iterations
            .iter()
            .flat_map(|iteration| &iteration.tested)
            .filter(|tested| tested.accepted);
        let accepted: Vec<_> = earlier
            .map(|tested| (tested.node, terms(premise(tested.node).unwrap_or(""))))
            .collect();
        self.iteration
            .tested
            .iter()
            .filter(|tested| !tested.accepted)
            .find_map(|rejected| {
                let said = premise(rejected.node)?;
                let same = |(node, known): &(_, Vec<String>)| {
                    *node == rejected.node || (!known.is_empty() && *known == terms(said))
                };
                accepted.iter().any(same).then_some(said)
            })
    }

    /// An answer that stands becomes the iteration's conclusion, which does not yet end the task.
    fn answer(
        &mut self,
        Answer {
            kind,
            text: said,
            quotes,
        }: Answer,
    ) -> Found {
        let said = json::text(&said);
        let ending = match kind {
            _ if said.trim().is_empty() => return Found::GoOn(Finding::Continue),
            Kind::Question => Ending::answered(Status::NeedsInput, said),
            Kind::Decline => Ending::answered(Status::Done, said).because("declined"),
            Kind::HandOver => Ending::fault(Status::Escalated, "handed_over", said),
            Kind::Answer => return self.conclude(&said, &quotes),
        };
        Found::End(ending)
    }

    fn conclude(&mut self, answer: &str, quotes: &[String]) -> Found {
        let (sources, mut cites) = (
            evidence::of_task(TaskView::new(self.ledger, self.task)),
            Vec::new(),
        );
        for quote in quotes {
            match cite(sources.iter().filter(|source| source.is_real()), quote) {
                Some(found) => cites.push(found),
                None => self
                    .iteration
                    .dropped
                    .push(not_found("A quote of the answer", quote)),
            }
        }
        if cites.is_empty() {
            self.iteration.dropped.push(format!(
                "The answer {:?} was dropped: it quotes no observation",
                text::head(answer, 100)
            ));
            return Found::GoOn(Finding::Continue);
        }
        match self.verifier.answer(answer) {
            Some(Found::End(ending)) if ending.status == Status::Done => {
                self.iteration.conclusion = Some(Conclusion { ending, cites });
                Found::GoOn(Finding::Continue)
            }
            other => other.unwrap_or(Found::GoOn(Finding::Continue)),
        }
    }
}

fn is_key(run: &RunState, tested: &Tested) -> bool {
    run.task(tested.node)
        .and_then(|node| node.node.hypothesis.as_ref())
        .is_some_and(|hypothesis| hypothesis.key)
}
