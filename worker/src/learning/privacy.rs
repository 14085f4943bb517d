//! Whether a lesson may hold a customer's data. A name cannot be told from any other word, so every word that the
//! lesson shares with the run's data counts, unless the topology has it too.

use std::collections::HashSet;

use crate::learning::keywords::terms;
use reach_shared::journal::state::{Ledger, RunState};
use reach_shared::journal::thought::Lesson;
use reach_shared::{json, text};
use serde_json::Value;

use crate::{Agent, Recollection};

pub(super) fn is_personal(
    agent: &Agent,
    lesson: &Lesson,
    ledger: &Ledger,
    recalled: &Recollection,
) -> bool {
    let said = [
        &lesson.title,
        &lesson.scene,
        &lesson.rule,
        &lesson.counterexample,
    ]
    .map(String::as_str)
    .join("\n");
    let mut requests = ledger.runs().map(|run| run.arrival.input.as_str());
    if !agent.serves_customers && ledger.run.context().is_empty() {
        // The tools' data is then the same for everyone, and only what a person typed can be theirs.
        let identifies = |word: &&str| {
            word.contains('@') || word.bytes().filter(u8::is_ascii_digit).count() >= 4
        };
        return requests.any(|request| {
            text::words(request)
                .filter(identifies)
                .any(|word| said.contains(word))
        });
    }
    let mut doubtful: HashSet<String> = terms(&said).into_iter().collect();
    let settings = &agent.settings;
    let tools = agent.toolbox.own().map(|entry| {
        format!(
            "{} {} {}",
            entry.spec.name, entry.spec.description, entry.spec.parameters
        )
    });
    let public = [&settings.instructions, &settings.description]
        .into_iter()
        .chain(&settings.scenes)
        .cloned()
        .chain(tools);
    for term in public.flat_map(|text| terms(&text)) {
        doubtful.remove(&term);
    }
    let shares = |text: &str| terms(text).iter().any(|term| doubtful.contains(term));
    let tasks = ledger.run.tasks.iter().filter_map(|task| task.result());
    let calls = ledger
        .runs()
        .flat_map(RunState::calls)
        .flat_map(|(_, call)| {
            call.result()
                .map(|result| result.value.to_value())
                .into_iter()
                .chain([call.args().clone()])
        });
    let answers = ledger
        .earlier
        .iter()
        .filter_map(|run| run.settled.as_ref()?.answer.as_deref());
    requests
        .chain(answers)
        .chain(recalled.personal_texts())
        .any(shares)
        || ledger
            .run
            .context()
            .into_values()
            .chain(tasks)
            .chain(calls)
            .any(|value| in_data(&value, &shares))
}

/// A key that looks like a field's name is the tool's wording. Any other is data.
fn in_data(value: &Value, shares: &dyn Fn(&str) -> bool) -> bool {
    let is_name = |key: &str| {
        key.starts_with(|c: char| c.is_ascii_lowercase())
            && key
                .bytes()
                .all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
    };
    match value {
        Value::Null | Value::Bool(_) => false,
        Value::Array(items) => items.iter().any(|item| in_data(item, shares)),
        Value::Object(fields) => fields
            .iter()
            .any(|(key, field)| (!is_name(key) && shares(key)) || in_data(field, shares)),
        Value::Number(_) | Value::String(_) => shares(&json::text(value)),
    }
}
