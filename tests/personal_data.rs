//! Tests of which values `[privacy]` finds, and that `drop` leaves nothing of them.
//!
//! In a labelled message, `«card:4111 1111 1111 1111»` marks a value and its kind.

use std::collections::BTreeMap;

use agent_reach::desk::Rating;
use agent_reach::model::ModelReply;
use agent_reach::{Decision, Request};
use futures::future::join_all;
use serde_json::json;

use crate::support::node::*;
use crate::support::*;

const KINDS: [&str; 5] = ["email", "phone", "card", "iban", "resident-id"];
const DROP_ALL: &str = "[privacy]\ndrop = ['email', 'phone', 'card', 'iban', 'resident_id']\n";
const CARD: &str = "4111 1111 1111 1111";

/// A labelled message, taken apart.
#[derive(Default)]
struct Labelled {
    written: String,
    /// What is left of it if exactly its values are removed.
    wanted: String,
    /// Each value after its kind.
    values: Vec<(String, String)>,
}

fn labelled(file: &str) -> Vec<Labelled> {
    let lines = std::fs::read_to_string(in_repository("tests/personal_data").join(file)).unwrap();
    let mut messages = Vec::new();
    for line in lines.lines() {
        let mut message = Labelled::default();
        for (index, part) in line.split(['«', '»']).enumerate() {
            if index % 2 == 0 {
                message.written += part;
                message.wanted += part;
            } else {
                let (kind, value) = part.split_once(':').unwrap();
                message.written += value;
                message.wanted += &format!("[{kind} removed]");
                message.values.push((kind.into(), value.into()));
            }
        }
        messages.push(message);
    }
    messages
}

/// What a runtime that drops every kind stores of each message.
async fn stored(messages: &[Labelled]) -> Vec<String> {
    let world = World::new().await;
    let source = DROP_ALL.to_owned() + &worker("desk", &[], "");
    let runtime = world.start(&source, &script([say("Noted.")])).await;
    join_all(messages.iter().map(async |message| {
        let run = runtime
            .run(Request::new(&message.written))
            .await
            .unwrap()
            .run;
        runtime
            .journal()
            .summary(&run)
            .await
            .unwrap()
            .input
            .unwrap()
    }))
    .await
}

#[tokio::test]
async fn values_are_found_as_people_write_them_and_the_shops_numbers_are_not() {
    let messages = labelled("examples.txt");
    let mut wrong = Vec::new();
    for (message, stored) in messages.iter().zip(stored(&messages).await) {
        if stored != message.wanted {
            wrong.push(format!("{} -> {stored}", message.written));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[derive(Debug, Default)]
struct Count {
    labelled: usize,
    found: usize,
    falsely_found: usize,
}

/// Counts what is found in a file's 300 messages, by kind, and prints that with each mistake.
async fn measure(file: &str) -> BTreeMap<&'static str, Count> {
    let messages = labelled(file);
    assert_eq!(messages.len(), 300);
    let mut counts: BTreeMap<&str, Count> = BTreeMap::new();
    for (message, stored) in messages.iter().zip(stored(&messages).await) {
        for kind in KINDS {
            let values = message.values.iter().filter(|(own, _)| own == kind);
            let gone = values.clone().filter(|(_, value)| !stored.contains(value));
            let notes = stored.matches(&format!("[{kind} removed]")).count();
            let found = gone.count().min(notes);
            let count = counts.entry(kind).or_default();
            count.labelled += values.count();
            count.found += found;
            count.falsely_found += notes - found;
        }
        if stored != message.wanted {
            print_figures(&format!("{} -> {stored}", message.written));
        }
    }
    print_figures(&format!("{file}: {counts:?}"));
    counts
}

/// Run with `--nocapture`, this prints the figures of `docs/privacy.md`. No rule may be written for
/// a message of these files, or they mean nothing.
#[tokio::test]
async fn most_values_of_the_held_out_messages_are_found() {
    for (kind, count) in measure("held-out.txt").await {
        assert!(count.found * 10 >= count.labelled * 9, "{kind}: {count:?}");
        assert!(count.falsely_found <= 3, "{kind}: {count:?}");
    }
    for (kind, count) in measure("untidy.txt").await {
        assert!(count.found * 10 >= count.labelled * 7, "{kind}: {count:?}");
        assert!(count.falsely_found <= 6, "{kind}: {count:?}");
    }
}

#[tokio::test]
async fn a_dropped_value_is_kept_from_wherever_text_comes_in() {
    let world = World::new().await;
    let result =
        json!({"order_id": "4000056655665556", "paid_with": CARD, "pan": 5555555555554444_u64});
    world.server.replies("look", [(200, result)]);
    let source = "[privacy]\ndrop = ['card']\n".to_owned()
        + &worker(
            "desk",
            &["look", "refund"],
            "memory = { scope = 'customer_id' }",
        )
        + &tool("look", "read", "")
        + &tool("refund", "approval", "");
    let hand_over = ModelReply::call("reach_hand_over", json!({"reason": "Unsure."}));
    let model = script([call("look", "A-1"), call("refund", "A-1"), hand_over]);
    let runtime = world.start(&source, &model).await;

    let request = from_customer("c-1", &format!("Refund to {CARD}, please"))
        .conversation("7")
        .earlier(format!("I paid with {CARD}"), format!("Is it {CARD}?"));
    let waiting = runtime.run(request).await.unwrap();
    let reject = Decision::reject(format!("Not to {CARD}."));
    let escalated = runtime
        .decide(&waiting.pending[0].id, reject)
        .await
        .unwrap();
    let answer = Decision::answer(format!("We cannot pay {CARD}."));
    runtime
        .decide(&escalated.pending[0].id, answer)
        .await
        .unwrap();
    runtime
        .reply("7", "ana", &format!("{CARD} has expired."))
        .await
        .unwrap();
    let desk = runtime.journal().desk();
    let comment = format!("{CARD} is fine!");
    desk.rate(&waiting.run, Rating::Down, Some(&comment))
        .await
        .unwrap();
    let switches = runtime.journal().switches();
    let reason = format!("{CARD} was stolen.");
    switches.hold(None, "ana", Some(&reason)).await.unwrap();
    runtime.idle().await;

    for text in [world.stored().await, text_of(model.requests())] {
        assert_has(
            &text,
            &["Refund to [card removed], please", "4000056655665556"],
        );
        assert_lacks(text, &["4111 1111", "5555555555554444"]);
    }
}

#[tokio::test]
async fn a_dropped_value_is_in_no_log_and_no_trace() {
    let world = World::new().await;
    world.topology(&("[privacy]\ndrop = ['card']\n".to_owned() + &worker("desk", &[], "")));
    world.serve_scripts([("desk", vec![say("Noted.")])]);
    let mut command = world.command(REACH);
    command
        .env("REACH_LOG", "trace")
        .args(["run", &format!("KEPT {CARD}")]);
    let run = finish(command.spawn().unwrap()).await;

    // At this level the spans, which traces are made of, hold whole prompts.
    assert_has(&run.err, &["KEPT [card removed]"]);
    assert_lacks(run.err + &run.out + &world.stored().await, &["4111 1111"]);
}

#[tokio::test]
async fn a_dropped_value_that_comes_over_mcp_is_in_no_log() {
    let world = World::new().await;
    let source = format!("[privacy]\ndrop = ['card']\n{KEYS}") + &worker("desk", &[], "");
    world.topology(&source);
    world.serve_scripts([("desk", vec![say("Noted.")])]);
    let node = world.serve_with(&[("REACH_LOG", "trace")]).await;
    let arguments = json!({"input": format!("KEPT {CARD}")});
    node.ask(arguments, &json!({})).await;

    // The log ends with its process, so a line that is not there by then never was.
    node.log.nth(0, "KEPT [card removed]").await.unwrap();
    node.signal("TERM");
    assert_eq!(node.log.nth(0, "4111 1111").await, None);
}
