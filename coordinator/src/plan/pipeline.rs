//! The declared split, which follows the stages under `[[coordinator.pipeline]]`.
//!
//! A stage becomes tasks only once the stages before it have ended, since its rules may depend on
//! their results. Every stage gets at least one node, even if that has ended from the start, so a
//! stage without tasks is always one that is still to come.

use reach_shared::id::TaskId;
use reach_shared::journal::event::{Ending, Node, StageRef};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::{Ledger, RunState, TaskState};
use reach_shared::time::Millis;
use reach_shared::topology::{COORDINATOR, Coordinator, File, Stage, predecessors};

use super::stage::Expansion;
use super::standing::{lets_others_follow, needs_writing, texts};
use super::writes::Writes;

/// Whether a run follows a pipeline. One that was sent to a named worker, for example, does not.
pub(super) fn is_followed_by(run: &RunState) -> bool {
    run.tasks.iter().any(|task| task.node.stage.is_some())
}

/// The nodes of the stages that are due, or at the end the node that writes the answer.
pub(super) fn next(
    file: &File,
    coordinator: &Coordinator,
    ledger: &Ledger,
    now: Millis,
) -> Vec<Node> {
    let run = &ledger.run;
    let progress = Progress::of(&coordinator.pipeline, run);
    if progress.is_complete() {
        if coordinator.reply.is_none() && needs_writing(run) {
            let writes = Writes::of(file, run);
            // The runtime's account of a stage's write is a whole answer.
            let is_told = texts(run, Status::Done).is_empty() && !writes.by_stages().is_empty();
            if writes.went_as_asked() && !is_told {
                return vec![writer(run)];
            }
        }
        return Vec::new();
    }

    let facts = ledger.facts(now);
    let mut added = Vec::new();
    for (index, stage) in coordinator.pipeline.iter().enumerate() {
        if !progress.is_due(index) {
            continue;
        }
        let before = progress.tasks_before(index);
        let node = Node {
            worker: stage.worker.as_deref().unwrap_or(COORDINATOR).into(),
            stage: Some(stage_ref(&coordinator.pipeline, index)),
            after: before.iter().map(|task| task.node.id).collect(),
            sees: stage.sees.as_ref().map(|names| tasks_named(run, names)),
            ..Node::default()
        };
        if before.iter().all(|task| lets_others_follow(task)) {
            let taken = run.tasks.len() + added.len();
            let expansion = Expansion {
                file,
                stage,
                facts: &facts,
                room: file.limits.max_tasks.get().saturating_sub(taken),
            };
            added.extend(expansion.nodes(node));
        } else {
            added.push(Node {
                ended: Some(Ending::new(Status::Cancelled).because("blocked")),
                ..node
            });
        }
    }
    added
}

/// How far a run has got through a pipeline. Stages are named by their place in it.
struct Progress<'a> {
    pipeline: &'a [Stage],
    /// The tasks of each stage.
    tasks: Vec<Vec<&'a TaskState>>,
}

impl<'a> Progress<'a> {
    fn of(pipeline: &'a [Stage], run: &'a RunState) -> Self {
        let mut tasks = Vec::with_capacity(pipeline.len());
        for index in 0..pipeline.len() {
            let stage = Some(stage_ref(pipeline, index));
            let of_stage = run.tasks.iter().filter(|task| task.node.stage == stage);
            tasks.push(of_stage.collect());
        }
        Self { pipeline, tasks }
    }

    fn has_ended(&self, stage: usize) -> bool {
        let tasks = &self.tasks[stage];
        !tasks.is_empty() && tasks.iter().all(|task| task.ending.is_some())
    }

    fn is_complete(&self) -> bool {
        (0..self.pipeline.len()).all(|stage| self.has_ended(stage))
    }

    /// Whether a stage has no tasks yet, and all that it follows have ended.
    fn is_due(&self, stage: usize) -> bool {
        self.tasks[stage].is_empty()
            && predecessors(self.pipeline, stage).all(|before| self.has_ended(before))
    }

    /// The tasks of the stages that this one names in `after`.
    fn tasks_before(&self, stage: usize) -> Vec<&'a TaskState> {
        let mut tasks = Vec::new();
        for before in predecessors(self.pipeline, stage) {
            tasks.extend(&self.tasks[before]);
        }
        tasks
    }
}

fn tasks_named(run: &RunState, stages: &[String]) -> Vec<TaskId> {
    let mut tasks = Vec::new();
    for task in &run.tasks {
        if stages.iter().any(|name| name == task.name()) {
            tasks.push(task.node.id);
        }
    }
    tasks
}

fn stage_ref(pipeline: &[Stage], index: usize) -> StageRef {
    let name = pipeline[index].name();
    let earlier = pipeline[..index].iter();
    StageRef {
        name: name.into(),
        nth: earlier.filter(|stage| stage.name() == name).count(),
    }
}

/// The task in which the coordinator's model merges the results into one answer.
///
/// It does not see the answers that the customer has had already.
fn writer(run: &RunState) -> Node {
    let is_new = |task: &&TaskState| !task.node.carried && !run.has_told_of(task);
    let new_tasks = run.tasks.iter().filter(is_new);
    Node {
        worker: COORDINATOR.into(),
        after: new_tasks.map(|task| task.node.id).collect(),
        ..Node::default()
    }
}
