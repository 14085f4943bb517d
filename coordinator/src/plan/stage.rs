//! Turns one stage of a pipeline into nodes, by its rules and templates.

use reach_shared::journal::event::{Ending, Node, StageCall};
use reach_shared::journal::outcome::Status;
use reach_shared::journal::state::Facts;
use reach_shared::json::Object;
use reach_shared::topology::rule::Rule;
use reach_shared::topology::template::Template;
use reach_shared::topology::{File, Stage};
use serde_json::Value;

/// A value, or else the ending of a stage that gets no tasks. The box keeps the result small.
type OrEnding<T> = Result<T, Box<Ending>>;

/// A stage that is due, with what it takes to work out its tasks.
pub(super) struct Expansion<'a> {
    pub(super) file: &'a File,
    pub(super) stage: &'a Stage,
    pub(super) facts: &'a Facts<'a>,
    /// How many more tasks the run may have.
    pub(super) room: usize,
}

impl Expansion<'_> {
    /// The stage's nodes, each a copy of `base` with its own element and text.
    ///
    /// A stage that gets no tasks has one node that has already ended, and says why.
    pub(super) fn nodes(&self, base: Node) -> Vec<Node> {
        let ending = match self.tasks(&base) {
            Ok(nodes) if nodes.is_empty() => Ending::new(Status::Skipped),
            Ok(nodes) => return nodes,
            Err(ending) => *ending,
        };
        vec![Node {
            ended: Some(ending),
            ..base
        }]
    }

    fn tasks(&self, base: &Node) -> OrEnding<Vec<Node>> {
        // A `when` that reads `item` chooses among the elements. Any other decides for the whole
        // stage, before `for_each` is evaluated.
        let mut item_rule = None;
        if let Some(when) = &self.stage.when {
            if self.reads_item(when) {
                item_rule = Some(when);
            } else if !self.holds(when, self.facts)? {
                return Ok(Vec::new());
            }
        }

        let mut nodes = Vec::new();
        for item in self.items()? {
            let mut facts = self.facts.clone();
            if let Some(item) = &item {
                facts = facts.with("item", item);
            }
            if let Some(rule) = item_rule
                && !self.holds(rule, &facts)?
            {
                continue;
            }
            if nodes.len() == self.room {
                return Err(self.too_many_tasks());
            }
            let text = self.text(item.as_ref(), &facts)?;
            let call = self.call(&facts)?;
            let ended = self.ending_without_a_worker(&facts)?;
            nodes.push(Node {
                text,
                call,
                item,
                ended,
                ..base.clone()
            });
        }
        Ok(nodes)
    }

    /// Whether a rule reads `item`, itself or through a name under `[define]`.
    fn reads_item(&self, rule: &Rule) -> bool {
        let reads = rule.reads().through(&self.file.define);
        reads.variables.contains("item")
    }

    /// The element of each possible task. Without `for_each` there is one task, which has none.
    fn items(&self) -> OrEnding<Vec<Option<Value>>> {
        let Some(for_each) = &self.stage.for_each else {
            return Ok(vec![None]);
        };
        match for_each.value(self.facts) {
            Ok(Value::Array(items)) => Ok(items.into_iter().map(Some).collect()),
            Ok(_) => Err(self.rule_failed("`for_each` is not a list".into())),
            Err(cause) => Err(self.rule_failed(cause)),
        }
    }

    /// What the worker is asked to do, if that is not simply the request.
    fn text(&self, item: Option<&Value>, facts: &Facts<'_>) -> OrEnding<Option<String>> {
        if let Some(template) = &self.stage.task {
            return Ok(Some(self.render(template, facts)?));
        }
        if self.stage.call.is_some() {
            return Ok(None);
        }
        Ok(item.map(|item| format!("Deal with this part of the request: {item}")))
    }

    /// The call of a stage that asks no model.
    fn call(&self, facts: &Facts<'_>) -> OrEnding<Option<Box<StageCall>>> {
        let Some(tool) = &self.stage.call else {
            return Ok(None);
        };
        let mut args = Object::new();
        for (name, rule) in &self.stage.args {
            let value = rule.value(facts).map_err(|cause| self.rule_failed(cause))?;
            if !value.is_null() {
                args.insert(name.clone(), value);
            }
        }
        Ok(Some(Box::new(StageCall {
            tool: tool.clone(),
            args: args.into(),
        })))
    }

    /// The ending of a stage that asks the customer or hands over.
    fn ending_without_a_worker(&self, facts: &Facts<'_>) -> OrEnding<Option<Ending>> {
        if let Some(template) = &self.stage.ask {
            let question = self.render(template, facts)?;
            return Ok(Some(Ending::answered(Status::NeedsInput, question)));
        }
        if let Some(template) = &self.stage.hand_over {
            let reason = self.render(template, facts)?;
            return Ok(Some(Ending::handed_over(reason)));
        }
        Ok(None)
    }

    fn holds(&self, rule: &Rule, facts: &Facts<'_>) -> OrEnding<bool> {
        rule.holds(facts).map_err(|cause| self.rule_failed(cause))
    }

    fn render(&self, template: &Template, facts: &Facts<'_>) -> OrEnding<String> {
        template.render(facts).map_err(|cause| {
            let error = format!("stage `{}`: {cause}", self.stage.name());
            Box::new(Ending::fault(Status::Failed, "template_failed", error))
        })
    }

    /// A stage may guard those after it, so one whose rule cannot be evaluated is not simply
    /// skipped.
    fn rule_failed(&self, cause: String) -> Box<Ending> {
        let error = format!("stage `{}`: {cause}", self.stage.name());
        Box::new(Ending::fault(Status::Failed, "rule_failed", error))
    }

    fn too_many_tasks(&self) -> Box<Ending> {
        let stage = self.stage.name();
        let error = format!("`{stage}` would exceed `max_tasks` under [limits]");
        Box::new(Ending::fault(Status::Incomplete, "max_tasks", error))
    }
}
