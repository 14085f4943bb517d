//! The checks on one tool.

use serde_json::json;

use crate::text::suggest;
use crate::topology::Permission;
use crate::topology::check::all::Checker;
use crate::topology::check::backend::{backend_faults, mentions};
use crate::topology::expression::rule::{Reads, Rule};
use crate::topology::fault::Fault;
use crate::topology::schema::Schema;
use crate::topology::{Backend, Tool};

pub(crate) fn check_tool(checker: &mut Checker<'_, '_>, name: &str, tool: &Tool) {
    let at = &["tools", name];
    checker.name(at, name);
    for (keys, reads, also) in rules(tool) {
        checker.reads(
            at,
            &keys.iter().map(String::as_str).collect::<Vec<_>>(),
            Some(reads),
            also,
        );
    }

    let mut faults = backend_faults(tool, checker.file, checker.folder);
    // Other tools' arguments come from a Rust type or a server, and are checked when the runtime starts.
    if tool.parameters.is_some() || !matches!(tool.backend(), Backend::Rust | Backend::Mcp(_)) {
        faults.extend(
            check_arguments(tool, tool.parameters.as_ref())
                .err()
                .into_iter()
                .flatten(),
        );
    }
    let others = || {
        checker
            .file
            .tools
            .keys()
            .map(String::as_str)
            .filter(|other| *other != name)
    };
    for (index, other) in tool
        .alternatives
        .iter()
        .enumerate()
        .filter(|(_, wanted)| !others().any(|other| other == *wanted))
    {
        faults.push(Fault::new(
            &["alternatives", &index.to_string()],
            format!("there is no other tool `{other}`"),
            suggest(other, others()),
        ));
    }
    if tool.once.is_some() && (tool.repeatable || tool.permission == Permission::Read) {
        faults.push(Fault::new(
            &["once"],
            "`once` is for a write that must not repeat",
            "remove it, or make this a write without `repeatable`",
        ));
    }
    let is_held = tool.permission == Permission::Approval
        || !tool.approve_when.is_empty()
        || !tool.grounded.is_empty();
    if !is_held && (tool.confirm.is_some() || tool.approver != Default::default()) {
        faults.push(Fault::new(
            &["permission"],
            "this tool has an approver, but nothing holds its calls",
            "set it to \"approval\", or add `approve_when`",
        ));
    }
    if tool.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
        faults.push(Fault::new(
            &["timeout"],
            "no call can end in no time",
            "give it a length, or leave it out",
        ));
    }
    checker.add_all(at, faults);
}

/// Each rule and template of a tool: its key, what it reads, and the further variables that exist there.
fn rules(tool: &Tool) -> Vec<(Vec<String>, &Reads, &'static [&'static str])> {
    const BEFORE: &[&str] = &["args"];
    const AFTER: &[&str] = &["args", "status", "result"];
    let keys = |keys: &[&str]| keys.iter().map(|key| (*key).to_owned()).collect::<Vec<_>>();
    let single: [(&[&str], _, _); 4] = [
        (
            &["confirm"],
            tool.confirm.as_ref().map(|template| template.reads()),
            BEFORE,
        ),
        (
            &["once", "key"],
            tool.once.as_ref().map(|once| once.key.reads()),
            BEFORE,
        ),
        (&["ok_when"], tool.ok_when.as_ref().map(Rule::reads), AFTER),
        (
            &["retry_when"],
            tool.retry_when.as_ref().map(Rule::reads),
            AFTER,
        ),
    ];
    (single
        .into_iter()
        .filter_map(|(at, reads, also)| Some((keys(at), reads?, also))))
    .chain(
        [
            ("deny_when", &tool.deny_when),
            ("approve_when", &tool.approve_when),
        ]
        .into_iter()
        .flat_map(|(key, guards)| {
            guards
                .iter()
                .enumerate()
                .map(move |(n, guard)| (keys(&[key, &n.to_string()]), guard.rule.reads(), BEFORE))
        }),
    )
    .chain(
        tool.bind
            .iter()
            .map(|(name, rule)| (keys(&["bind", name]), rule.reads(), BEFORE)),
    )
    .chain(
        tool.sets
            .iter()
            .map(|(name, rule)| (keys(&["sets", name]), rule.reads(), AFTER)),
    )
    .collect()
}

/// Checks every mention of an argument against `parameters`, and returns the schema that the model must meet.
pub fn check_arguments(tool: &Tool, parameters: Option<&Schema>) -> Result<Schema, Vec<Fault>> {
    let bound: Vec<&str> = tool.bind.keys().map(String::as_str).collect();
    let schema = (parameters
        .cloned()
        .map_or_else(|| Schema::new(json!({})), Ok))
    .and_then(|parameters| parameters.for_arguments(&bound))
    .map_err(|cause| vec![Fault::new(&["parameters"], cause, "")])?;

    let mut faults = Vec::new();
    for (index, example) in tool.examples.iter().enumerate() {
        if let Err(cause) = schema.check(&example.clone().into()) {
            let fix = "correct the example, leaving out bound arguments";
            faults.push(Fault::new(
                &["examples", &index.to_string()],
                format!("this example does not fit `parameters`: {cause}"),
                fix,
            ));
        }
    }

    let known: Vec<&str> = schema.properties().chain(bound).collect();
    let closed = schema.source()["additionalProperties"] == false
        && schema.source().get("patternProperties").is_none();
    let mut mention = |keys: &[&str], name: &str| {
        if closed && !known.contains(&name) {
            let fix = format!(
                "{}\nan argument is listed under `parameters` or `bind`",
                suggest(name, known.iter().copied())
            );
            faults.push(Fault::new(
                keys,
                format!("this tool has no argument `{name}`"),
                fix,
            ));
        }
    };
    tool.grounded
        .iter()
        .enumerate()
        .for_each(|(index, name)| mention(&["grounded", &index.to_string()], name));
    for (key, name) in mentions(tool) {
        mention(&[tool.backend().key(), key], &name);
    }
    for (keys, reads, _) in rules(tool) {
        let keys: Vec<_> = keys.iter().map(String::as_str).collect();
        reads
            .fields
            .iter()
            .filter(|(variable, _)| variable == "args")
            .for_each(|(_, name)| mention(&keys, name));
    }
    if faults.is_empty() {
        Ok(schema)
    } else {
        Err(faults)
    }
}
