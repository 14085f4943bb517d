//! Tests of an outcome's `sources`: the help articles that its answer rests on.

use agent_reach::model::{ModelReply, ScriptedModel};
use agent_reach::{Decision, Outcome, Request};
use serde_json::json;

use crate::support::*;

/// A query that finds all three articles.
const EVERYTHING: &str = "return item, ship Norway, gift card";

async fn shop() -> World {
    let world = World::new().await;
    let returns = "---\ntitle: Returns\nurl: https://shop.example/returns\n---\n\
        You can return an item within 30 days. We pay the postage if it is faulty.";
    world.article("returns.md", returns);
    let abroad = "# Shipping\n\nWe ship to Norway by air, which costs 18.";
    world.article("abroad.md", abroad);
    let cards = "# Gift cards\n\nA gift card is valid for 3 years. Ask a colleague for one.";
    world.article("cards.md", cards);
    world
}

fn search() -> ModelReply {
    ModelReply::call("help", json!({"query": EVERYTHING}))
}

/// The names of an outcome's sources, in alphabetical order.
fn names(outcome: &Outcome) -> String {
    let sources = outcome.sources.iter();
    let mut names: Vec<&str> = sources.map(|source| &source.source[5..]).collect();
    names.sort_unstable();
    names.join(" ")
}

async fn assert_sources(world: &World, topology: &str, cases: &[(&str, &str, &str)]) {
    let topology = topology.replace("] }", "], min_match = 0 }");
    for &(question, answer, expected) in cases {
        let model = script([search(), say(answer)]);
        let outcome = world.run(&topology, &model, question).await;
        assert_has(last_seen(&model), &["30 days", "Norway", "3 years"]);
        assert_eq!(names(&outcome), expected, "{answer}");
    }
}

#[tokio::test]
async fn the_sources_are_the_articles_that_the_answer_uses() {
    #[rustfmt::skip]
    let cases = [
        ("Can I return it?", "You have 30 days for that.", "returns.md"),
        ("Who pays?", "For a faulty item, the postage is paid by us. Have a nice day!", "returns.md"),
        ("Do you ship to Norway?", "Yes, we ship to Norway.", "abroad.md"),
        ("Two things.", "Returns take 30 days, and shipping by air costs 18.", "abroad.md returns.md"),
        ("Where is the policy?", "Here: https://shop.example/returns.", "returns.md"),
        ("可以退货吗？", "收货后 30 天内可以退货。", "returns.md"),
        ("Can I top up a gift card?", "I do not know whether a gift card can be topped up.", ""),
        ("Do you ship to Peru?", "Sorry, I found nothing on shipping to Peru. Please ask a colleague.", ""),
        ("Can I return it?", "You have 60 days to return it.", ""),
        ("30 天能到吗？", "抱歉，我不知道 30 天能不能到。", ""),
        ("Help.", "Is your item faulty, or is it about postage?", ""),
    ];
    assert_sources(&shop().await, &help_desk(""), &cases).await;
}

#[tokio::test]
async fn meaning_tells_the_source_of_an_answer_in_another_language() {
    let world = shop().await;
    world.serve_embeddings();
    let cases = [
        (
            "坏了怎么办？",
            "有质量问题的，运费由我们承担。",
            "returns.md",
        ),
        ("礼品卡能充值吗？", "抱歉，我不知道礼品卡能否充值。", ""),
    ];
    assert_sources(&world, &help_desk(EMBEDDINGS), &cases).await;
}

#[tokio::test]
async fn a_stage_can_search_for_a_later_stage() {
    let world = shop().await;
    let find = "name = 'found'\nworker = 'finder'\ncall = 'help'\nargs = { query = 'request' }";
    let topology = [
        stage(find),
        stage("worker = 'desk'\nafter = ['found']"),
        worker("finder", &["help"], ""),
        worker("desk", &[], ""),
        HELP.into(),
    ];
    let ask = ModelReply::call("reach_ask", json!({"question": "Is it faulty?"}));
    let answer = say("You can return it within 30 days.");
    let direct = script([answer.clone()]);
    let outcome = world.run(&topology.concat(), &direct, "Returns?").await;
    assert_eq!(names(&outcome), "returns.md");
    assert_lacks(last_seen(&direct), &["untrusted="]);

    // The search is not made again for the customer's reply to a question.
    let mut turns = Vec::new();
    for (message, reply) in [("Returns?", ask), ("No.", answer)] {
        let model = ScriptedModel::from_fn(move |_| Ok(reply.clone()));
        let runtime = world.start(&topology.concat(), &model).await;
        let request = Request::new(message).conversation("one");
        turns.push(names(&runtime.run(request).await.unwrap()));
    }
    assert_eq!(turns, ["", "returns.md"]);
}

#[tokio::test]
async fn a_follow_up_may_rest_on_the_search_of_the_turn_before() {
    let world = shop().await;
    let mut turns = Vec::new();
    let replies = vec![search(), say("You have 30 days for that.")];
    let follow_up = ScriptedModel::from_fn(|_| Ok(say("By air, it costs 18.")));
    for (message, model) in [("Returns?", script(replies)), ("And Norway?", follow_up)] {
        let runtime = world.start(&help_desk(""), &model).await;
        let request = Request::new(message).conversation("one");
        turns.push(names(&runtime.run(request).await.unwrap()));
    }
    assert_eq!(turns, ["returns.md", "abroad.md"]);
}

#[tokio::test]
async fn a_grounded_answer_takes_its_figures_and_links_from_the_articles_alone() {
    let world = shop().await;
    let topology = worker("desk", &["help"], "grounded_answer = true") + HELP;
    let true_answer = "You have 30 days: https://shop.example/returns";
    for invented in ["You have 60 days.", "See https://shop.example/refunds"] {
        let model = script([search(), say(invented), say(true_answer)]);
        let outcome = world.run(&topology, &model, "Returns?").await;
        assert_eq!(outcome.answer.as_deref(), Some(true_answer));
        assert_eq!(names(&outcome), "returns.md");
    }
}

#[tokio::test]
async fn a_persons_answer_has_no_sources() {
    let world = shop().await;
    let hand_over = ModelReply::call("reach_hand_over", json!({"reason": "Unsure."}));
    let runtime = world
        .start(&help_desk(""), &script([search(), hand_over]))
        .await;
    let escalated = runtime.run(Request::new("Returns?")).await.unwrap();
    let decision = Decision::answer("You can return an item within 30 days.");
    let resolved = runtime.decide(&escalated.pending[0].id, decision).await;
    assert_eq!(names(&escalated), "");
    assert_eq!(names(&resolved.unwrap()), "");
}

#[tokio::test]
async fn the_command_the_journal_and_the_customer_have_the_sources() {
    let world = shop().await;
    let answer = say("You can return it within 30 days.");
    world.serve_scripts([("desk", vec![search(), answer.clone()])]);
    let model = script([search(), answer]);
    let outcome = world.run(&help_desk(""), &model, "Returns?").await;
    let expected = json!([{
        "source": "help/returns.md",
        "title": "Returns",
        "url": "https://shop.example/returns",
    }]);
    assert_eq!(json!(outcome.for_customer())["sources"], expected);
    let settled = world.events(&outcome.run, "run_settled").await;
    assert_eq!(settled[0]["sources"], expected);

    let shown = world.reach(&["run", "Returns?"]).await.out;
    assert_has(
        shown,
        &["Sources:\n  Returns  https://shop.example/returns"],
    );
}
