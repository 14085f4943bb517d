//! Tests that a tool's writes never add up to more than its caps, unless a person says so.

use std::collections::HashMap;

use agent_reach::model::{Message, ModelReply, ScriptedModel};
use agent_reach::{Decision, Outcome, Request, Runtime, Status, Topology};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::node::*;
use crate::support::*;

const DAY: &str = r#"caps = [{ name = "day", sum = "args.amount", most = 100, within = "24h", per = "context.customer_id" }]"#;

/// The reply that refunds what a prompt's last message asks for, as in "Refund A-1 60".
fn refund_asked_in(prompt: &str) -> ModelReply {
    let (_, wish) = prompt.rsplit_once("Refund ").unwrap();
    let (order, amount) = wish.split_once(' ').unwrap();
    let amount: Value = amount.split(['\n', ' ']).next().unwrap().parse().unwrap();
    ModelReply::call("refund", json!({"order_id": order, "amount": amount}))
}

/// A model that makes the refund which it is asked for, and then answers.
pub(crate) fn refunding() -> ScriptedModel {
    ScriptedModel::from_fn(|request| match request.messages.last() {
        Some(Message::User(text)) => Ok(refund_asked_in(text)),
        _ => Ok(say("Done.")),
    })
}

pub(crate) async fn refund(runtime: &Runtime, customer: &str, amount: impl ToString) -> Outcome {
    let input = format!("Refund A-{} {}", fastrand::u32(..), amount.to_string());
    runtime.run(from_customer(customer, &input)).await.unwrap()
}

pub(crate) fn sent(world: &World) -> Vec<f64> {
    let bodies = world.server.bodies("refund");
    bodies
        .iter()
        .map(|body| body["amount"].as_f64().unwrap())
        .collect()
}

pub(crate) async fn decide(runtime: &Runtime, waiting: &Outcome, decision: Decision) -> Outcome {
    runtime
        .decide(&waiting.pending[0].id, decision)
        .await
        .unwrap()
}

#[tokio::test]
async fn each_customer_has_a_count_that_outlasts_a_restart_and_takes_in_approved_writes() {
    let world = World::new().await;
    let source = desk("refund", "write", DAY);
    let runtime = world.start(&source, &refunding()).await;
    refund(&runtime, "c-1", 60).await;
    runtime.shutdown().await;

    let runtime = world.start(&source, &refunding()).await;
    let held = refund(&runtime, "c-1", 50).await;
    assert_ends(&held, Status::Waiting, "approval");
    let why = "it would pass the cap `day`: 60 of 100 used within 24h, and this call adds 50";
    assert_eq!(held.pending[0].why, why);
    refund(&runtime, "c-1", 30).await;
    refund(&runtime, "c-2", 100).await;

    // The inbox has the count as it is now.
    let inbox = world.reach(&["inbox"]).await.out;
    assert_has(inbox, &["day: 90 of 100 used within 24h"]);
    decide(&runtime, &held, Decision::approve()).await;
    assert_eq!(sent(&world), [60.0, 30.0, 100.0, 50.0]);
    let next = refund(&runtime, "c-1", 1).await;
    assert_eq!(json!(next.pending[0].caps[0].used), 140);
}

#[tokio::test]
async fn sums_add_up_as_decimals_and_an_id_is_one_customer_in_either_type() {
    let world = World::new().await;
    let source = desk("refund", "write", &DAY.replace("100", "0.3"));
    let runtime = world.start(&source, &refunding()).await;
    refund(&runtime, "42", 0.1).await;
    let as_number = Request::new("Refund A-2 0.2").context("customer_id", 42);
    runtime.run(as_number).await.unwrap();
    refund(&runtime, "42", 0.000_000_1).await;
    assert_eq!(sent(&world), [0.1, 0.2]);
}

#[tokio::test]
async fn a_cap_holds_within_one_reply_and_among_runs_that_race() {
    let world = World::new().await;
    let two = ModelReply::call("refund", json!({"order_id": "A-1", "amount": 60}))
        .and_call("refund", json!({"order_id": "A-2", "amount": 60}));
    let source = desk("refund", "write", DAY);
    let runtime = world.start(&source, &script([two, say("Done.")])).await;
    assert_eq!(refund(&runtime, "c-1", 0).await.pending.len(), 1);
    assert_eq!(sent(&world), [60.0]);

    let runtime = world.start(&source, &refunding()).await;
    let outcomes = join_all((0..40).map(|_| refund(&runtime, "c-2", 30))).await;
    let held = outcomes
        .iter()
        .filter(|outcome| outcome.status == Status::Waiting);
    assert_eq!(held.count(), 37);
    assert_eq!(sent(&world), [60.0, 30.0, 30.0, 30.0]);

    // A call that lost the race just before it would have left is no difference either.
    let journal = runtime.journal();
    let same = journal
        .replay_against(runtime.topology(), None)
        .await
        .unwrap();
    assert_eq!(same.divergences, []);
}

#[tokio::test]
async fn a_cap_that_denies_counts_calls_and_yields_to_no_approval() {
    let world = World::new().await;
    let cap = r#"caps = [{ name = "shop_hour", most = 1, within = "1h", then = "deny" }]"#;
    let model = refunding();
    let runtime = world.start(&desk("refund", "approval", cap), &model).await;
    let first = refund(&runtime, "c-1", 500).await;
    let second = refund(&runtime, "c-2", 500).await;
    decide(&runtime, &first, Decision::approve()).await;
    decide(&runtime, &second, Decision::approve()).await;
    assert_has(
        &last_results(&model)[0],
        &["would pass its cap `shop_hour`"],
    );

    // Nobody is asked about a call that cannot run.
    assert_eq!(refund(&runtime, "c-3", 1).await.pending, []);
    assert_eq!(sent(&world), [500.0]);
}

#[tokio::test]
async fn a_sum_that_is_negative_or_nobodys_is_refused() {
    let world = World::new().await;
    let model = refunding();
    let runtime = world.start(&desk("refund", "write", DAY), &model).await;
    for (customer, amount, cause) in [
        ("c-1", "-50", "-50 is negative"),
        ("c-1", "1e300", "is above"),
        ("", "5", "`context.customer_id` has no value"),
    ] {
        assert_eq!(refund(&runtime, customer, amount).await.pending, []);
        assert_has(&last_results(&model)[0], &["its cap `day`", cause]);
    }
    runtime.run(Request::new("Refund A-1 5")).await.unwrap();
    assert_has(&last_results(&model)[0], &["cannot be evaluated"]);
    assert!(sent(&world).is_empty());
}

#[tokio::test]
async fn a_write_stops_counting_only_if_it_provably_was_not_applied() {
    for (status, body, counts) in [
        (422, json!({"error": "No such order."}), false),
        (200, json!({"success": false}), true),
        (500, json!({}), true),
    ] {
        let world = World::new().await;
        world
            .server
            .replies("refund", [(status, body), (200, json!({}))]);
        let runtime = world
            .start(&desk("refund", "write", DAY), &refunding())
            .await;
        refund(&runtime, "c-1", 80).await;
        let next = refund(&runtime, "c-1", 80).await;
        assert_eq!(next.status == Status::Waiting, counts, "{status}");
    }
}

#[tokio::test]
async fn a_write_that_is_sent_again_counts_once_and_gives_its_share_back_when_cancelled() {
    let world = World::new().await;
    let replies = [(500, json!({})), (500, json!({})), (200, json!({}))];
    world.server.replies("refund", replies);
    let runtime = world
        .start(&desk("refund", "write", DAY), &refunding())
        .await;
    let unknown = refund(&runtime, "c-1", 80).await;
    let unknown = decide(&runtime, &unknown, Decision::not_happened()).await;
    assert_ends(&unknown, Status::Waiting, "unknown_outcome");

    runtime.cancel(&unknown.run).await.unwrap();
    decide(&runtime, &unknown, Decision::not_happened()).await;
    assert_ends(&refund(&runtime, "c-1", 100).await, Status::Done, "");
}

#[tokio::test]
async fn an_approval_passes_a_cap_only_if_the_approver_saw_it_passed() {
    let world = World::new().await;
    let policy = format!("{DAY}\napprove_when = \"args.amount > 50\"");
    let runtime = world
        .start(&desk("refund", "write", &policy), &refunding())
        .await;
    let held = refund(&runtime, "c-1", 60).await;
    assert!(!held.pending[0].caps[0].over);
    refund(&runtime, "c-1", 50).await;

    let again = decide(&runtime, &held, Decision::approve()).await;
    assert_has(&again.pending[0].why, &["the cap `day`: 50 of 100"]);
    decide(&runtime, &again, Decision::approve()).await;

    // One approval does for both reasons where the item gave both.
    let both = refund(&runtime, "c-1", 70).await;
    assert_has(
        &both.pending[0].why,
        &["`args.amount > 50` holds", "the cap `day`"],
    );
    decide(&runtime, &both, Decision::approve()).await;
    assert_eq!(sent(&world), [50.0, 60.0, 70.0]);
}

#[tokio::test]
async fn the_customers_yes_passes_no_cap() {
    let world = World::new().await;
    let policy = format!("{DAY}\nconfirm_when = \"true\"");
    let runtime = world
        .start(&desk("refund", "write", &policy), &refunding())
        .await;
    let turn = |input| runtime.run(from_customer("c-1", input).conversation("7"));
    turn("Refund A-1 150").await.unwrap();
    let held = turn("Yes").await.unwrap();
    assert_has(&held.pending[0].why, &["the cap `day`"]);
    assert!(sent(&world).is_empty());
    decide(&runtime, &held, Decision::approve()).await;
    assert_eq!(sent(&world), [150.0]);
}

#[tokio::test]
async fn a_count_lapses_with_time_and_not_with_erasing_or_pruning() {
    let world = World::new().await;
    let runtime = world
        .start(&desk("refund", "write", DAY), &refunding())
        .await;
    refund(&runtime, "c-1", 100).await;
    runtime.idle().await;
    let journal = runtime.journal();
    journal.forget("customer_id", "c-1").await.unwrap();
    assert_eq!(journal.prune(std::time::Duration::ZERO).await.unwrap(), 1);
    assert_eq!(refund(&runtime, "c-1", 1).await.status, Status::Waiting);

    world
        .in_store("UPDATE cap_counts SET at = at - 86400000")
        .await;
    assert_eq!(refund(&runtime, "c-1", 100).await.status, Status::Done);
}

#[tokio::test]
async fn a_replay_shows_what_a_new_cap_would_have_held() {
    let world = World::new().await;
    let runtime = world
        .start(&desk("refund", "write", ""), &refunding())
        .await;
    let mut runs = Vec::new();
    for (customer, amount) in [
        ("c-1", 60),
        ("c-1", 50),
        ("c-2", 90),
        ("c-1", 40),
        ("c-1", 5),
    ] {
        runs.push(refund(&runtime, customer, amount).await.run);
    }

    let capped = world.topology(&desk("refund", "write", DAY));
    let journal = runtime.journal();
    let all = journal
        .replay_against(&capped, None)
        .await
        .unwrap()
        .divergences;
    let held: Vec<&String> = all.iter().map(|one| &one.run).collect();
    assert_eq!(held, [&runs[1], &runs[4]]);
    assert_has(text_of(&all[1]), &["Allowed", "Held", "100 of 100 used"]);

    // One run is judged by what the others had used.
    let one = journal
        .replay_against(&capped, Some(&runs[4]))
        .await
        .unwrap();
    assert_eq!(one.divergences, all[1..]);
}

#[test]
fn a_cap_that_could_not_work_is_refused_at_load() {
    let cap = |keys: &str| format!("caps = [{{ name = 'day', within = '1h', {keys} }}]");
    let twice =
        "caps = [{ name = 'a', most = 1, within = '1h' }, { name = 'a', most = 2, within = '0s' }]";
    for (permission, keys, words) in [
        ("read", cap("most = 5"), "this tool reads"),
        ("write", cap("most = -5"), "-5 is negative"),
        (
            "write",
            cap("most = 5, sum = 'arg.amount'"),
            "did you mean `args`",
        ),
        ("write", cap("most = 5, then = 'hold'"), "`approve`, `deny`"),
        ("write", twice.into(), "a name of its own"),
        ("write", twice.into(), "in no time"),
        ("write", "approvals = 2".into(), "nothing holds"),
    ] {
        let source = "[models.default]\nprovider = 'custom'\n".to_owned()
            + &desk("refund", permission, &keys).replace("$WORLD", "http://127.0.0.1");
        let error = Topology::parse(&source, "agents.toml").unwrap_err();
        assert_has(error.to_string(), &[words]);
    }
}

/// Run with `--nocapture`, this prints the figures of `docs/controls.md`.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs .ci/services"]
async fn with_services_200_refunds_on_three_nodes_with_kills_stay_within_their_caps() {
    const CUSTOMERS: usize = 10;
    let world = World::on_postgres().await;
    let url = world.store.as_ref().unwrap();
    let policy = r#"timeout = "5s"
http.idempotency_header = "Idempotency-Key"
caps = [
  { name = "day", sum = "args.amount", most = 200, within = "24h", per = "context.customer_id" },
  { name = "shop", sum = "args.amount", most = 1900, within = "24h" },
]"#;
    let store = format!("[store]\nurl = \"{url}\"\nlease = \"5s\"\n");
    world.topology(&format!(
        "retries = 8\n{store}{KEYS}{}",
        desk("refund", "write", policy)
    ));
    let everyone_is_in = tokio::sync::watch::Sender::new(false);
    let gate = everyone_is_in.clone();
    world.server.on("v1", move |sent| {
        let mut gate = gate.subscribe();
        async move {
            gate.wait_for(|is_open| *is_open).await.unwrap();
            let last = sent.body["messages"].as_array().unwrap().last().unwrap();
            let answer = match last["role"].as_str() {
                Some("user") => refund_asked_in(last["content"].as_str().unwrap()),
                _ => say("Done."),
            };
            reply(200, completion(&answer))
        }
    });

    let nodes = join_all((0..3).map(|_| world.serve())).await;
    let mut random = fastrand::Rng::with_seed(7);
    let mut requests = Vec::new();
    for index in 0..200 {
        let customer = format!("c-{}", index % CUSTOMERS);
        let input = format!("Refund {customer}/{index} {}", random.u32(5..60));
        let request = json!({"input": input, "context": {"customer_id": customer}});
        requests.push(nodes[index % 3].submit(request));
    }
    let runs = join_all(requests).await;
    everyone_is_in.send_replace(true);
    let replacements = nodes.iter().zip([10, 20, 30]).map(async |(node, refunds)| {
        world.server.until_sent("refund", refunds).await;
        node.signal("KILL");
        world.serve().await
    });
    let nodes = join_all(replacements).await;
    let mut outcomes = Vec::new();
    for run in &runs {
        outcomes.push(nodes[0].settled(run).await);
    }

    // The service applies a write once for each idempotency key.
    let mut applied = HashMap::new();
    for sent in world.server.sent("refund") {
        applied.insert(sent.headers["idempotency-key"].clone(), sent.body);
    }
    let customer_of = |args: &Value| args["order_id"].as_str().unwrap()[..3].to_owned();
    let mut paid: HashMap<String, u64> = HashMap::new();
    for args in applied.values() {
        *paid.entry(customer_of(args)).or_default() += args["amount"].as_u64().unwrap();
    }
    let in_all: u64 = paid.values().sum();
    assert!(
        in_all <= 1900 && paid.values().all(|sum| *sum <= 200),
        "{paid:?}"
    );

    // Each of the others is held, and would not fit even now that everything has settled.
    let held: Vec<&Value> = outcomes
        .iter()
        .filter(|one| one["status"] != "done")
        .collect();
    assert_eq!(applied.len() + held.len(), 200);
    for outcome in &held {
        assert_eq!(outcome["reason"], "approval", "{outcome}");
        let args = &outcome["pending"][0]["args"];
        let amount = args["amount"].as_u64().unwrap();
        let own = paid.get(&customer_of(args)).unwrap_or(&0);
        assert!(own + amount > 200 || in_all + amount > 1900, "{outcome}");
    }

    let mut taken_over = 0;
    for run in &runs {
        taken_over += usize::from(
            nodes[0]
                .events(run, 0)
                .await
                .iter()
                .filter(|event| event["type"] == "run_started")
                .count()
                > 1,
        );
    }
    assert!(taken_over > 0);
    let figures = format!(
        "paid {} refunds, {in_all} in all and at most {:?} to one; held {}; {taken_over} runs were taken over\n",
        applied.len(),
        paid.values().max(),
        held.len()
    );
    print_figures(&figures);
}
