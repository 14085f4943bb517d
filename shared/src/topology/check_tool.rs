//! The checks on one tool.

use serde_json::json;

use super::check::{Checker, is_http_url};
use super::{Http, Piece, Tool, pieces};
use crate::json;
use crate::outcome::Permission;
use crate::rule::{Reads, Rule};
use crate::schema::Schema;
use crate::text::suggest;

/// The key at fault, what is wrong, and the fix.
type Fault = (Vec<String>, String, String);

fn fault(keys: &[&str], message: impl Into<String>, fix: impl Into<String>) -> Fault {
    (keys.iter().map(|key| (*key).to_owned()).collect(), message.into(), fix.into())
}

pub(super) fn check_tool(checker: &mut Checker<'_, '_>, name: &str, tool: &Tool) {
    let at = &["tools", name];
    checker.name(at, name);
    for (keys, reads, also) in rules(tool) {
        checker.reads(at, &keys.iter().map(String::as_str).collect::<Vec<_>>(), Some(reads), also);
    }

    let mut faults = Vec::new();
    // A supplied tool's arguments may come from its Rust type, and are checked when the runtime starts.
    if tool.parameters.is_some() || tool.http.is_some() || tool.sql.is_some() {
        faults.extend(check_arguments(tool, tool.parameters.as_ref()).err().into_iter().flatten());
    }
    if tool.http.is_some() && tool.sql.is_some() {
        faults.push(fault(&["sql"], "a tool has one backend", "keep either `http` or `sql`"));
    }
    let others = || checker.file.tools.keys().map(String::as_str).filter(|other| *other != name);
    for (index, other) in
        tool.alternatives.iter().enumerate().filter(|(_, wanted)| !others().any(|other| other == *wanted))
    {
        faults.push(fault(
            &["alternatives", &index.to_string()],
            format!("there is no other tool `{other}`"),
            suggest(other, others()),
        ));
    }
    if let Some(http) = &tool.http {
        check_http(http, &mut faults);
    }
    if let Some(init) =
        tool.sql.as_ref().and_then(|sql| sql.init.as_ref()).filter(|init| !checker.folder.join(init).is_file())
    {
        faults.push(fault(
            &["sql", "init"],
            format!("there is no file {}", init.display()),
            "name a SQL file, relative to this one",
        ));
    }
    if tool.once.is_some() && (tool.repeatable || tool.permission == Permission::Read) {
        faults.push(fault(
            &["once"],
            "`once` is for a write that must not repeat",
            "remove it, or make this a write without `repeatable`",
        ));
    }
    for (keys, message, fix) in faults {
        checker.problems.add(at, &keys.iter().map(String::as_str).collect::<Vec<_>>(), message, fix);
    }
}

/// Each rule and template of a tool: its key, what it reads, and the further variables that exist there.
fn rules(tool: &Tool) -> Vec<(Vec<String>, &Reads, &'static [&'static str])> {
    const BEFORE: &[&str] = &["args"];
    const AFTER: &[&str] = &["args", "status", "result"];
    let keys = |keys: &[&str]| keys.iter().map(|key| (*key).to_owned()).collect::<Vec<_>>();
    let single: [(&[&str], _, _); 5] = [
        (&["approve_when"], tool.approve_when.as_ref().map(Rule::reads), BEFORE),
        (&["confirm"], tool.confirm.as_ref().map(|template| template.reads()), BEFORE),
        (&["once", "key"], tool.once.as_ref().map(|once| once.key.reads()), BEFORE),
        (&["ok_when"], tool.ok_when.as_ref().map(Rule::reads), AFTER),
        (&["retry_when"], tool.retry_when.as_ref().map(Rule::reads), AFTER),
    ];
    (single.into_iter().filter_map(|(at, reads, also)| Some((keys(at), reads?, also))))
        .chain(
            tool.deny_when
                .iter()
                .enumerate()
                .map(|(n, denial)| (keys(&["deny_when", &n.to_string()]), denial.rule.reads(), BEFORE)),
        )
        .chain(tool.bind.iter().map(|(name, rule)| (keys(&["bind", name]), rule.reads(), BEFORE)))
        .chain(tool.sets.iter().map(|(name, rule)| (keys(&["sets", name]), rule.reads(), AFTER)))
        .collect()
}

/// Checks every mention of an argument against `parameters`, and returns the schema that the model must meet.
pub fn check_arguments(tool: &Tool, parameters: Option<&Schema>) -> Result<Schema, Vec<Fault>> {
    let bound: Vec<&str> = tool.bind.keys().map(String::as_str).collect();
    let schema = (parameters.cloned().map_or_else(|| Schema::new(json!({})), Ok))
        .and_then(|parameters| parameters.for_arguments(&bound))
        .map_err(|cause| vec![fault(&["parameters"], cause, "")])?;

    let mut faults = Vec::new();
    for (index, example) in tool.examples.iter().enumerate() {
        if let Err(cause) = schema.check(&example.clone().into()) {
            let fix = "correct the example, leaving out bound arguments";
            faults.push(fault(
                &["examples", &index.to_string()],
                format!("this example does not fit `parameters`: {cause}"),
                fix,
            ));
        }
    }

    let known: Vec<&str> = schema.properties().chain(bound).collect();
    let closed = schema.source()["additionalProperties"] == false && schema.source().get("patternProperties").is_none();
    let mut mention = |keys: &[&str], name: &str| {
        if closed && !known.contains(&name) {
            let fix =
                format!("{}\nan argument is listed under `parameters` or `bind`", suggest(name, known.iter().copied()));
            faults.push(fault(keys, format!("this tool has no argument `{name}`"), fix));
        }
    };
    tool.grounded.iter().enumerate().for_each(|(index, name)| mention(&["grounded", &index.to_string()], name));
    tool.sql.iter().flat_map(|sql| &sql.query.names).for_each(|name| mention(&["sql", "query"], name));
    if let Some(http) = &tool.http {
        arguments_in(http.url.expose()).for_each(|name| mention(&["http", "url"], name));
        let strings = http.body.iter().flat_map(json::leaves).filter_map(|leaf| leaf.as_str());
        strings.flat_map(arguments_in).for_each(|name| mention(&["http", "body"], name));
    }
    for (keys, reads, _) in rules(tool) {
        let keys: Vec<_> = keys.iter().map(String::as_str).collect();
        reads.fields.iter().filter(|(variable, _)| variable == "args").for_each(|(_, name)| mention(&keys, name));
    }
    if faults.is_empty() { Ok(schema) } else { Err(faults) }
}

fn arguments_in(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).into_iter().filter_map(Piece::argument)
}

fn check_http(http: &Http, faults: &mut Vec<Fault>) {
    let url = http.url.expose();
    let authority = url.split('/').nth(2).and_then(|rest| rest.split(['?', '#']).next());
    if authority.is_some_and(|authority| arguments_in(authority).next().is_some()) {
        faults.push(fault(
            &["http", "url"],
            "an argument must not choose the host",
            "put `{name}` only in the path or the query",
        ));
    } else if !is_http_url(url) || !url.contains("://") {
        faults.push(fault(
            &["http", "url"],
            "`url` is not an HTTP URL",
            "write it like \"https://shop.example/orders/{order_id}\"",
        ));
    }
    if http.body.is_some() && !http.method.has_body() {
        faults.push(fault(
            &["http", "body"],
            "GET and DELETE send no body",
            "set `method` to \"POST\", \"PUT\" or \"PATCH\"",
        ));
    }
    for (name, value) in &http.headers {
        if http::HeaderName::try_from(name).is_err() || http::HeaderValue::try_from(value.expose()).is_err() {
            faults.push(fault(
                &["http", "headers", name],
                format!("`{name}` is not a valid header"),
                "remove spaces from its name and line breaks from its value",
            ));
        }
    }
    if http.idempotency_header.as_ref().is_some_and(|name| http::HeaderName::try_from(name).is_err()) {
        faults.push(fault(
            &["http", "idempotency_header"],
            "this is not a header's name",
            "most services use \"Idempotency-Key\"",
        ));
    }
}
