//! Feeds seeded mutations to everything that the project parses itself.
//!
//! `REACH_TEST_CASES` makes the run longer, and `REACH_TEST_SEED` makes it a different one.

use std::collections::HashSet;
use std::sync::Mutex;

use agent_reach::model::ScriptedModel;
use agent_reach::{Outcome, Request, Runtime, Status, Topology};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::wire::{Wire, events};
use crate::support::*;

/// Pieces of text that mean something to one of the parsers, separated by spaces.
const SPLINTERS: &str = "{ } [ ] ( ) \" ' \\ , : . - / * % ? # @ ! ${ $${ :- {{ }} {% %} | \
    已 é 🙂 \0 \n \r \u{feff} null true 0 -1 1e999 18446744073709551615 9223372036854775807 \
    [] {} \"\" \\ud800 data: [DONE] <think> </think> <tool_call> </tool_call> -- /* $$ ::";

/// A random generator for each case, so that one case's draws do not shift those of the next.
fn cases() -> impl Iterator<Item = Rng> {
    let mut seeds = Rng::with_seed(setting("SEED", 1));
    (0..setting("CASES", 150)).map(move |_| seeds.fork())
}

fn splinter(rng: &mut Rng) -> &'static str {
    let splinters: Vec<_> = SPLINTERS.split(' ').collect();
    rng.choice(splinters).unwrap()
}

/// The text after one to three random cuts, repeats and insertions.
fn mutated(rng: &mut Rng, text: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..rng.u8(1..4) {
        let from = text.floor_char_boundary(rng.usize(..=text.len()));
        let to = text.ceil_char_boundary(from + rng.usize(..12));
        match rng.u8(..12) {
            0 => text.truncate(from),
            1 => text.insert_str(from, &splinter(rng).repeat(rng.usize(..400))),
            2 => text.insert_str(from, &text[from..to].repeat(rng.usize(1..200))),
            3..6 => text.replace_range(from..to, ""),
            6..8 => text.replace_range(from..to, splinter(rng)),
            _ => text.insert_str(from, splinter(rng)),
        }
    }
    text
}

/// Replaces a random part of a value. It stays JSON, so that the fault gets past the JSON parser.
fn mutate_value(rng: &mut Rng, value: &mut Value) {
    let parts: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    match rng.choice(parts) {
        Some(part) if rng.u8(..6) > 0 => mutate_value(rng, part),
        _ => {
            *value = splinter(rng)
                .parse()
                .unwrap_or_else(|_| mutated(rng, value.as_str().unwrap_or("")).into())
        }
    }
}

/// Runs a request, checks that nothing panicked and that its journal reads back, and returns its
/// status. `cause` gives the mutated input, for the message of a failure.
async fn run_unharmed(runtime: &Runtime, request: Request, cause: impl Fn() -> String) -> Status {
    let Outcome { run, status, .. } = runtime
        .run(request)
        .await
        .unwrap_or_else(|error| panic!("{error}: {}", cause()));
    let journal = text_of(runtime.journal().trace(&run).await.unwrap());
    assert!(
        !journal.contains("task_restarted") && !journal.contains("panicked"),
        "{journal}\n{}",
        cause()
    );
    assert_eq!(
        runtime.journal().outcome(&run).await.unwrap().status,
        status
    );
    status
}

/// Serves a mutated reply as each run's first, and checks that only valid calls reach the tool.
async fn replies_harm_nothing(model: &str, wire: Wire, mutation: impl Fn(&mut Rng) -> String) {
    let world = World::new().await;
    let next = std::sync::Arc::new(Mutex::new(None::<String>));
    let served = next.clone();
    world.server.on("v1", move |_| {
        let stream = served
            .lock()
            .unwrap()
            .take()
            .unwrap_or_else(|| wire.stream("Done.", &[]).concat());
        std::future::ready(events(stream.into()))
    });
    let model = format!(
        "[models.default]\n{model}\nbase_url = \"$WORLD/v1\"\nmodel = \"m\"\nstream = true\n"
    );
    let topology = world.topology(&format!("retries = 0\n{model}{}", desk("look", "read", "")));
    let runtime = Runtime::builder(topology).start().await.unwrap();
    for mut rng in cases() {
        let reply = mutation(&mut rng);
        *next.lock().unwrap() = Some(reply.clone());
        run_unharmed(&runtime, Request::new("Hi"), || reply.clone()).await;
    }
    let looked = world.server.bodies("look");
    assert!(!looked.is_empty() && looked.iter().all(|args| args["order_id"].is_string()));
}

#[tokio::test]
async fn no_stream_harms_a_run() {
    for (provider, wire) in [
        ("openai", Wire::Chat),
        ("openai-responses", Wire::Responses),
        ("anthropic", Wire::Messages),
    ] {
        let stream = wire
            .stream("<think>嗯</think>好。", &["A-1", "订单"])
            .concat();
        let mutation = |rng: &mut Rng| {
            if rng.u8(..3) == 0 {
                return mutated(rng, &stream);
            }
            let mut all: Vec<Value> = stream
                .lines()
                .filter_map(|line| line.strip_prefix("data: ")?.parse().ok())
                .collect();
            for _ in 0..rng.u8(1..4) {
                let a = rng.usize(..all.len());
                let b = rng.usize(..all.len());
                if rng.u8(..4) == 0 {
                    all[a] = all[b].clone()
                } else {
                    mutate_value(rng, &mut all[a])
                }
            }
            all.iter()
                .map(|event| format!("data: {event}\n\n"))
                .collect()
        };
        replies_harm_nothing(&format!("provider = \"{provider}\""), wire, mutation).await;
    }
}

#[tokio::test]
async fn no_action_text_harms_a_run() {
    let text = r#"好。
<tool_call>[{"name": "look", "arguments": {"order_id": "订单 A-1"}}]</tool_call>
"#;
    let mutation = |rng: &mut Rng| Wire::Chat.stream(&mutated(rng, text), &[]).concat();
    replies_harm_nothing(
        "provider = \"openai\"\ntool_calls = \"text\"",
        Wire::Chat,
        mutation,
    )
    .await;
}

#[tokio::test]
async fn a_mutated_topology_is_refused_by_name_or_runs_unharmed() {
    // These are a worker's instructions, `done_when` and `reply`, and then a tool's binding, query,
    // timeout and URL.
    const TEXTS: [&str; 7] = [
        "${REACH_TEST_UNSET:-客服} $${kept} ${PATH}",
        "calls.exists(c, c.ok && size(c.args.order_id) * 2 > 1 - 5 % 3) \
         || request.substring(1, 2).matches('^[a-z]+')",
        "{% for c in calls %}{{ c.args.order_id[1:] | upper }} \
         {{ '%.2f' | format(7 / 2) }} {{ 'ab' * 2 }}{% endfor %}",
        "args.order_id.split('-')[0] + string(now + duration('1h')) \
         + string(lists.range(3)[int(1.5)])",
        "SELECT :order_id, :note, ':not', \"x\" /* :nor */ FROM (SELECT 1 AS x) -- :this",
        "5s",
        "http://127.0.0.1/{order_id}/x?note={note}",
    ];
    let world = World::on_sqlite().await;
    let mut statuses = HashSet::new();
    world.sql("shop.db", "CREATE TABLE orders (id)").await;
    let model = ScriptedModel::from_fn(|_| Ok(call("look", "订单-1")));
    for mut rng in cases() {
        let mut texts = TEXTS.map(str::to_owned);
        let which = rng.usize(..=TEXTS.len());
        // One text is mutated, or the whole file if `which` is past the last.
        if let Some(text) = texts.get_mut(which) {
            *text = mutated(&mut rng, text);
        }
        let [instructions, done_when, reply, bind, query, timeout, url] =
            texts.map(|text| json!(text));
        // No worker holds `unused`, so nothing is sent to a mutated address.
        let mut source = format!(
            "\
[models.default]
provider = 'custom'
[limits]
retries = 0
[workers.desk]
tools = ['look']
instructions = {instructions}
done_when = {done_when}
reply = {reply}
[tools.look]
permission = 'read'
parameters = {ORDER}
bind.note = {bind}
timeout = {timeout}
sql.url = 'sqlite://shop.db'
sql.query = {query}
[tools.unused]
permission = 'read'
parameters = {ORDER}
http.url = {url}
"
        );
        if which == TEXTS.len() {
            source = mutated(&mut rng, &source);
        }
        let path = world.path("agents.toml");
        let parsed = std::panic::catch_unwind(|| Topology::parse(&source, path));
        match parsed.unwrap_or_else(|_| panic!("{source}")) {
            Err(error) => assert_has(error.to_string(), &["agents.toml"]),
            Ok(_) if which == TEXTS.len() => {}
            Ok(topology) => {
                let runtime = Runtime::builder(topology)
                    .model("default", model.clone())
                    .start()
                    .await
                    .unwrap();
                statuses.insert(
                    run_unharmed(&runtime, Request::new("已 shipped?"), || source.clone())
                        .await
                        .to_string(),
                );
            }
        }
    }
    assert!(
        statuses.contains("done") && statuses.len() > 1,
        "{statuses:?}"
    );
}

#[test]
fn no_depth_of_a_rule_or_template_overflows_the_stack() {
    // A row holds a key and the parts of its text, of which `open` and `close` are repeated.
    for (key, [start, open, close, end]) in [
        ("done_when", ["", "(", ")", ""]),
        ("done_when", ["", "1+", "", ""]),
        ("done_when", ["", "", ".a", ""]),
        ("reply", ["{{ ", "[", "]", " }}"]),
        ("reply", ["{{ ", "1+", "", " }}"]),
        ("reply", ["{{ ", "-", "", " }}"]),
    ] {
        for depth in [140, 2000, 70_000] {
            let text = [start, &open.repeat(depth), "x", &close.repeat(depth), end].concat();
            let source =
                format!("[models.default]\nprovider = 'custom'\n[workers.desk]\n{key} = '{text}'");
            assert_has(
                Topology::parse(&source, "agents.toml")
                    .unwrap_err()
                    .to_string(),
                &["agents.toml:"],
            );
        }
    }
}
