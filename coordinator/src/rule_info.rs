//! The rules of a tool or a worker as a plain list, for a screen that puts them into words.

use reach_shared::amount::Amount;
use reach_shared::topology::rule::Rule;
use reach_shared::topology::{OverCap, Tool, Untrusted, Worker};
use serde::Serialize;

/// One rule of a tool or a worker.
#[cfg_attr(
    doc,
    doc = r#"
```
# agent_reach::example::run("", async |runtime| {
let desk = &runtime.topology().workers()[0];
let refund = desk.tools.iter().find(|tool| tool.name == "refund").unwrap();
let rule = refund.rules.iter().find(|rule| rule.key == "approve_when").unwrap();
assert_eq!(rule.rule.as_deref(), Some("args.amount > 100"));
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, Default, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct RuleInfo {
    /// The key that sets it, such as `deny_when`.
    pub key: String,
    /// The argument, field or context key that it is about, if it is about one.
    pub name: Option<String>,
    /// Its expression, if it has one.
    pub rule: Option<String>,
    /// The topology's own words for it.
    pub message: Option<String>,
    /// Its length of time in seconds, if it has one.
    pub seconds: Option<u64>,
    /// For a cap, the most that it allows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub most: Option<Amount>,
    /// For a cap, the rule whose values each have a count of their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per: Option<String>,
    /// For a cap, whether it refuses a call where it could hold it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub denies: bool,
}

impl RuleInfo {
    fn new(key: &str) -> Self {
        Self {
            key: key.into(),
            ..Self::default()
        }
    }

    fn about(mut self, name: &str) -> Self {
        self.name = Some(name.into());
        self
    }

    fn by(mut self, rule: &Rule) -> Self {
        self.rule = Some(source(rule));
        self
    }
}

/// A rule as it was written.
pub(crate) fn source(rule: &Rule) -> String {
    rule.source().trim().into()
}

pub(crate) fn of_worker(worker: &Worker) -> Vec<RuleInfo> {
    let mut rules = Vec::new();
    for (name, rule) in &worker.choices {
        rules.push(RuleInfo::new("choices").about(name).by(rule));
    }
    if let Some(rule) = &worker.done_when {
        rules.push(RuleInfo::new("done_when").by(rule));
    }
    if worker.grounded_answer {
        rules.push(RuleInfo::new("grounded_answer"));
    }
    rules
}

pub(crate) fn of_tool(tool: &Tool) -> Vec<RuleInfo> {
    let mut rules = Vec::new();
    for (name, fact) in &tool.facts {
        let args = fact.args.iter();
        let args: Vec<String> = args
            .map(|(name, rule)| format!("{name}: {}", source(rule)))
            .collect();
        rules.push(RuleInfo {
            rule: Some(format!("{}({})", fact.call, args.join(", "))),
            ..RuleInfo::new("facts").about(name)
        });
    }
    for (key, by_name) in [("choices", &tool.choices), ("bind", &tool.bind)] {
        for (name, rule) in by_name {
            rules.push(RuleInfo::new(key).about(name).by(rule));
        }
    }
    for (key, guards) in [
        ("deny_when", &tool.deny_when),
        ("confirm_when", &tool.confirm_when),
        ("approve_when", &tool.approve_when),
    ] {
        for guard in guards {
            rules.push(RuleInfo {
                message: guard.message.clone(),
                ..RuleInfo::new(key).by(&guard.rule)
            });
        }
    }
    if let Some(rule) = &tool.approvals {
        rules.push(RuleInfo::new("approvals").by(rule));
    }
    for cap in &tool.caps {
        rules.push(RuleInfo {
            rule: cap.sum.as_ref().map(source),
            seconds: Some(cap.within.0.as_secs()),
            most: Some(cap.most),
            per: cap.per.as_ref().map(source),
            denies: cap.then == OverCap::Deny,
            ..RuleInfo::new("caps").about(&cap.name)
        });
    }
    for name in &tool.grounded {
        rules.push(RuleInfo::new("grounded").about(name));
    }
    if let Some(once) = &tool.once {
        rules.push(RuleInfo {
            seconds: Some(once.within.0.as_secs()),
            ..RuleInfo::new("once").by(&once.key)
        });
    }
    if let Some(after) = tool.expires_after {
        rules.push(RuleInfo {
            seconds: Some(after.0.as_secs()),
            ..RuleInfo::new("expires_after")
        });
    }
    if let Some(rule) = &tool.ok_when {
        rules.push(RuleInfo::new("ok_when").by(rule));
    }
    match &tool.untrusted {
        Untrusted::Whole(false) => {}
        Untrusted::Whole(true) => rules.push(RuleInfo::new("untrusted")),
        Untrusted::Fields(names) => {
            for name in names {
                rules.push(RuleInfo::new("untrusted").about(name));
            }
        }
    }
    for name in tool.sets.keys() {
        rules.push(RuleInfo::new("sets").about(name));
    }
    rules
}
