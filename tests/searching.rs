//! Tests that one text finds the same among runs and among memories.

use agent_reach::{MemoryFilter, Request, RunFilter};
use serde_json::json;

use crate::support::node::*;
use crate::support::*;

const MESSAGES: [(&str, &str); 4] = [
    ("c-1", "Refunded A-1001 yet?"),
    ("c-10", "Refund the CHAPEAU D'ÉTÉ, 50% off"),
    ("c-1", "订单Ａ－１００２的水壶坏了，要退款"),
    ("c-1-2", "Please delete \"Größe\"\nfrom A-10011"),
];

#[tokio::test]
async fn runs_and_memories_are_found_by_their_words_and_by_whole_ids() {
    let world = World::new().await;
    let source = worker("desk", &[], "memory = { scope = 'customer_id' }");
    let runtime = world.start(&source, &script([say("Noted.")])).await;
    let mut ids = Vec::new();
    for (customer, message) in MESSAGES {
        ids.push(
            run_and_learn(&runtime, from_customer(customer, message))
                .await
                .run,
        );
    }
    let numbers = |runs: Vec<String>| -> Vec<usize> {
        let number = |run: &String| ids.iter().position(|id| id == run).unwrap();
        runs.iter().rev().map(number).collect()
    };
    let cases: [(&str, &[usize]); 21] = [
        ("  ", &[0, 1, 2, 3]),
        ("customer_id", &[]),
        ("customer", &[]),
        ("answer", &[]),
        ("input", &[]),
        ("run", &[]),
        ("c-1", &[0, 2]),
        ("customer_id=c-1", &[0, 2]),
        ("C-1 refund", &[0]),
        ("refund, c-10", &[1]),
        ("été", &[1]),
        ("ete", &[1]),
        ("50%", &[1]),
        ("5_%", &[]),
        ("1001", &[0]),
        ("a-1002", &[2]),
        ("壶", &[2]),
        ("c-1退款，水壶", &[2]),
        ("退货", &[]),
        ("grosse from", &[3]),
        (&ids[1], &[1]),
    ];
    for (search, expected) in cases {
        let mut filter = RunFilter::default();
        filter.search = Some(search.into());
        let runs = runtime.journal().runs(filter).await.unwrap();
        let runs = runs.into_iter().map(|summary| summary.run).collect();
        assert_eq!(numbers(runs), expected, "runs: {search}");

        let mut filter = MemoryFilter::default();
        filter.search = Some(search.into());
        let memories = runtime.journal().memories(filter).await.unwrap();
        let runs = memories.into_iter().map(|memory| memory.run).collect();
        assert_eq!(numbers(runs), expected, "memories: {search}");
    }
}

#[tokio::test]
async fn a_search_goes_back_past_any_number_of_near_misses() {
    let world = World::new().await;
    let source = worker("desk", &[], "");
    let runtime = world.start(&source, &script([say("Noted.")])).await;
    let wanted = runtime.run(Request::new("A-7")).await.unwrap().run;
    let near_misses = (0..210).map(|_| runtime.run(Request::new("A-70")));
    futures::future::try_join_all(near_misses).await.unwrap();
    let mut filter = RunFilter::default();
    filter.search = Some("A-7".into());
    let found = runtime.journal().runs(filter).await.unwrap();
    assert_eq!(
        found.iter().map(|run| &run.run).collect::<Vec<_>>(),
        [&wanted]
    );
}

#[tokio::test]
async fn a_huge_search_is_refused_with_the_limit() {
    let world = World::new().await;
    world.topology(&format!("{KEYS}{}", worker("desk", &[], "")));
    world.serve_scripts([("desk", vec![say("Hello.")])]);
    let node = world.serve().await;
    for list in ["runs", "memories"] {
        let longest = format!("/v1/{list}?search={}", "退".repeat(200));
        assert_eq!(node.get(&longest, DESK).await.1["items"], json!([]));
        let huge = format!("/v1/{list}?search={}", "a".repeat(60_000));
        let (status, refusal) = node.get(&huge, DESK).await;
        assert_eq!(status, 422);
        assert_has(refusal.to_string(), &["at most 200 characters"]);
    }
}
