//! The declared split. A stage becomes tasks once those before it have ended, since it may depend on their results.

use reach_shared::journal::event::{Ending, Node, StageRef};
use reach_shared::journal::state::{Facts, Ledger, TaskState};
use reach_shared::time::Millis;
use reach_shared::topology::COORDINATOR;
use reach_shared::topology::{Coordinator, File, Stage, predecessors};
use serde_json::Value;

use super::gather;
use crate::Status;

fn stage_ref(pipeline: &[Stage], index: usize) -> StageRef {
    let name = pipeline[index].name();
    StageRef {
        name: name.into(),
        nth: pipeline[..index]
            .iter()
            .filter(|earlier| earlier.name() == name)
            .count(),
    }
}

pub(super) fn next(
    file: &File,
    coordinator: &Coordinator,
    ledger: &Ledger,
    now: Millis,
) -> Vec<Node> {
    let (pipeline, run) = (&coordinator.pipeline, &ledger.run);
    let tasks_of = |index| {
        let stage = Some(stage_ref(pipeline, index));
        Vec::from_iter(run.tasks.iter().filter(|task| task.node.stage == stage))
    };
    let stages: Vec<Vec<&TaskState>> = (0..pipeline.len()).map(tasks_of).collect();
    let has_ended = |index: usize| {
        !stages[index].is_empty() && stages[index].iter().all(|task| task.ending.is_some())
    };

    let (mut added, facts) = (Vec::new(), ledger.facts(now));
    for index in (0..pipeline.len())
        .filter(|index| stages[*index].is_empty() && predecessors(pipeline, *index).all(has_ended))
    {
        let (stage, before) = (
            &pipeline[index],
            Vec::from_iter(predecessors(pipeline, index).flat_map(|before| &stages[before])),
        );
        let node = Node {
            worker: stage.worker.as_deref().unwrap_or(COORDINATOR).into(),
            stage: Some(stage_ref(pipeline, index)),
            after: before.iter().map(|task| task.node.id).collect(),
            ..Node::default()
        };
        let expanded = match before
            .iter()
            .all(|task| task.ended_as(Status::Done) || task.ended_as(Status::Skipped))
        {
            true => expand(
                file,
                stage,
                &node,
                &facts,
                file.limits
                    .max_tasks
                    .get()
                    .saturating_sub(run.tasks.len() + added.len()),
            ),
            false => Err(Ending::new(Status::Cancelled).because("blocked")),
        };
        added.extend(expanded.unwrap_or_else(|ending| {
            vec![Node {
                ended: Some(ending),
                ..node
            }]
        }));
    }
    if added.is_empty()
        && (0..pipeline.len()).all(has_ended)
        && coordinator.reply.is_none()
        && gather::needs_writing(run)
    {
        let after = run
            .tasks
            .iter()
            .filter(|task| !task.node.carried)
            .map(|task| task.node.id)
            .collect();
        added.push(Node {
            worker: COORDINATOR.into(),
            after,
            ..Node::default()
        });
    }
    added
}

/// A stage's tasks, or why it has none.
#[expect(
    clippy::result_large_err,
    reason = "the ending goes straight into a node"
)]
fn expand(
    file: &File,
    stage: &Stage,
    node: &Node,
    facts: &Facts<'_>,
    room: usize,
) -> Result<Vec<Node>, Ending> {
    let unreadable = |cause: String| {
        tracing::warn!(
            stage = stage.name(),
            "a rule cannot be evaluated, so its stage is skipped; the trace has the cause"
        );
        Ending::fault(Status::Skipped, "rule_failed", cause)
    };
    // A `when` that reads `item` chooses among the elements. Any other decides for the whole stage.
    let (per_item, whole): (Vec<_>, Vec<_>) = stage.when.iter().partition(|rule| {
        rule.reads()
            .through(&file.define)
            .variables
            .contains("item")
    });
    if !whole
        .first()
        .map_or(Ok(true), |rule| rule.holds(facts))
        .map_err(unreadable)?
    {
        return Err(Ending::new(Status::Skipped));
    }
    let items = match stage
        .for_each
        .as_ref()
        .map(|rule| rule.value(facts))
        .transpose()
        .map_err(unreadable)?
    {
        None => vec![None],
        Some(Value::Array(items)) => items.into_iter().map(Some).collect(),
        Some(_) => return Err(unreadable("`for_each` is not a list".into())),
    };
    let mut nodes = Vec::new();
    for item in &items {
        let facts = item
            .iter()
            .fold(facts.clone(), |facts, item| facts.with("item", item));
        if !per_item
            .first()
            .map_or(Ok(true), |rule| rule.holds(&facts))
            .map_err(unreadable)?
        {
            continue;
        }
        if nodes.len() == room {
            return Err(Ending::fault(
                Status::Incomplete,
                "max_tasks",
                format!("`{}` would exceed `max_tasks` under [limits]", stage.name()),
            ));
        }
        let render = |template: &Option<reach_shared::topology::template::Template>| {
            let text = template
                .as_ref()
                .map(|template| template.render(&facts))
                .transpose();
            text.map_err(|cause| {
                Ending::fault(
                    Status::Failed,
                    "template_failed",
                    format!("stage `{}`: {cause}", stage.name()),
                )
            })
        };
        let text = render(&stage.task)?.or_else(|| {
            item.as_ref()
                .map(|item| format!("Deal with this part of the request: {item}"))
        });
        let ended =
            render(&stage.ask)?.map(|question| Ending::answered(Status::NeedsInput, question));
        nodes.push(Node {
            text,
            item: item.clone(),
            ended,
            ..node.clone()
        });
    }
    if nodes.is_empty() {
        Err(Ending::new(Status::Skipped))
    } else {
        Ok(nodes)
    }
}
