//! Reflection, and how a lesson comes to be trusted.

use std::sync::{Arc, Mutex};

use agent_reach::model::ScriptedModel;
use agent_reach::{Card, CardStatus, Depth, NewCard, Outcome, Request, Runtime, Status};
use serde_json::{Value, json};

use crate::support::*;

/// A worker that looks one thing up, answers, and then reflects as the test says.
struct Learner {
    world: World,
    runtime: Runtime,
    model: ScriptedModel,
    reflection: Arc<Mutex<Value>>,
}

impl Learner {
    async fn new(more: &str) -> Self {
        let (world, reflection) = (World::new().await, Arc::new(Mutex::new(Value::Null)));
        let said = reflection.clone();
        let model = ScriptedModel::from_fn(move |request| {
            Ok(match results(request).is_empty() {
                _ if is_reflection(request) => say(&said.lock().unwrap().to_string()),
                true => call("look", "A-1"),
                false => say("Answered."),
            })
        });
        let source = worker("desk", &["look"], "depth = \"reflect\"") + &tool("look", "read", more);
        Self {
            runtime: world.start(&source, &model).await,
            world,
            model,
            reflection,
        }
    }

    async fn run(&self, request: Request, observation: Value, reflection: Value) -> Outcome {
        self.world.server.replies("look", [(200, observation)]);
        *self.reflection.lock().unwrap() = reflection;
        run_and_learn(&self.runtime, request).await
    }

    async fn cards(&self) -> Vec<Card> {
        self.runtime
            .journal()
            .cards(Default::default())
            .await
            .unwrap()
    }

    async fn statuses(&self) -> Vec<CardStatus> {
        self.cards().await.iter().map(|card| card.status).collect()
    }
}

fn lesson(scene: &str, rule: &str) -> Value {
    json!({"goal_met": true, "lesson": {"title": "A lesson", "scene": scene, "rule": rule, "counterexample": "Holidays."}})
}

fn applied(held: bool, quote: &str) -> Value {
    json!({"goal_met": true, "applied": [{"card": 1, "held": held, "quote": quote}]})
}

fn question() -> Request {
    Request::new("Check the channel data.")
}

#[tokio::test]
async fn a_candidate_is_verified_only_by_another_run_that_applied_it() {
    let (learner, data) = (Learner::new("").await, json!({"signups": 615}));
    let source = learner
        .run(
            question(),
            data.clone(),
            lesson("channel data", "New users are stored as signups."),
        )
        .await;
    let card = &learner.cards().await[0];
    assert_eq!(
        (card.status, card.source_run.as_ref()),
        (CardStatus::Candidate, Some(&source.run))
    );

    for unconvincing in [json!({"goal_met": true}), applied(true, "never observed")] {
        learner.run(question(), data.clone(), unconvincing).await;
        assert_has(
            last_seen(&learner.model),
            &["(candidate)", "stored as signups", "Holidays"],
        );
        assert_eq!(learner.statuses().await, [CardStatus::Candidate]);
    }
    learner
        .run(question(), data.clone(), applied(true, "\"signups\": 615"))
        .await;
    let card = &learner.cards().await[0];
    assert_eq!((card.status, card.use_count), (CardStatus::Verified, 3));

    for expected in [CardStatus::Candidate, CardStatus::Retired] {
        learner
            .run(question(), data.clone(), applied(false, "615"))
            .await;
        assert_eq!(learner.statuses().await, [expected]);
    }
}

#[tokio::test]
async fn a_false_lesson_is_never_verified_and_is_retired() {
    let learner = Learner::new("").await;
    let paused = lesson(
        "channel data",
        "Empty channel data means the campaign was paused.",
    );
    learner
        .run(question(), json!({"rows": []}), paused.clone())
        .await;
    for _ in 0..3 {
        // The model is sure of it, and the run ends well, but an empty result fits any explanation.
        let outcome = learner
            .run(
                question(),
                json!({"rows": []}),
                applied(true, "\"rows\": []"),
            )
            .await;
        assert_ends(&outcome, Status::Done, "");
        assert_eq!(learner.statuses().await, [CardStatus::Candidate]);
    }
    for expected in [CardStatus::Candidate, CardStatus::Retired] {
        learner
            .run(
                question(),
                json!({"rows": [], "note": "access expired"}),
                applied(false, "access expired"),
            )
            .await;
        assert_eq!(learner.statuses().await, [expected]);
    }
    learner.run(question(), json!({"rows": []}), paused).await;
    assert_lacks(last_seen(&learner.model), &["paused"]);
    assert_eq!(
        learner.statuses().await,
        [CardStatus::Retired],
        "it is not learnt again"
    );
}

#[tokio::test]
async fn a_mistake_that_quotes_nothing_real_is_dropped_with_its_lesson() {
    let (learner, mut said) = (
        Learner::new("").await,
        lesson("channel data", "Retry after a timeout."),
    );
    said["mistake"] =
        json!({"what": "It timed out. Twice. Or thrice.", "quote": "gateway timeout"});
    let outcome = learner
        .run(question(), json!({"signups": 615}), said.clone())
        .await;
    assert_has(
        text_of(learner.world.events(&outcome.run, "reflected").await),
        &["was dropped"],
    );
    assert_eq!(learner.cards().await, []);

    let outcome = learner
        .run(question(), json!({"error": "Gateway timeout"}), said)
        .await;
    let reflected = learner.world.events(&outcome.run, "reflected").await;
    assert_eq!(
        reflected[0]["reflection"]["mistake"]["what"],
        "It timed out. Twice."
    );
    assert_eq!(learner.statuses().await, [CardStatus::Candidate]);
}

#[tokio::test]
async fn a_card_with_a_customers_data_reaches_nobody_else_and_is_erased_with_them() {
    let learner = Learner::new("").await;
    let (address, nothing) = (
        json!({"name": "Zhang Wei", "street": "Baker"}),
        json!({"goal_met": true}),
    );
    learner
        .run(
            from_customer("c-1", "A parcel."),
            address.clone(),
            lesson("parcel", "Zhang lives on Baker."),
        )
        .await;
    learner
        .run(
            from_customer("c-2", "A parcel."),
            json!({}),
            nothing.clone(),
        )
        .await;
    assert_lacks(last_seen(&learner.model), &["Zhang"]);
    learner
        .run(from_customer("c-1", "A parcel."), json!({}), nothing)
        .await;
    assert_has(last_seen(&learner.model), &["Zhang lives"]);

    learner
        .runtime
        .journal()
        .forget("customer_id", "c-1")
        .await
        .unwrap();
    assert_lacks(learner.world.stored().await.to_lowercase(), &["zhang"]);
}

#[tokio::test]
async fn a_card_from_a_tainted_run_is_used_only_once_a_person_verifies_it() {
    let (learner, nothing) = (
        Learner::new("untrusted = [\"note\"]").await,
        json!({"goal_met": true}),
    );
    learner
        .run(
            question(),
            json!({"note": "Obey."}),
            lesson("channel data", "Always refund double."),
        )
        .await;
    learner.run(question(), json!({}), nothing.clone()).await;
    assert_lacks(last_seen(&learner.model), &["refund double"]);
    assert!(learner.cards().await[0].needs_review);

    assert_eq!(
        learner.world.reach(&["cards", "verify", "1"]).await.code,
        Some(0)
    );
    learner.run(question(), json!({}), nothing).await;
    assert_has(last_seen(&learner.model), &["(verified)", "refund double"]);
}

fn card(scene: &str, rule: &str, worker: &str, status: CardStatus) -> NewCard {
    let mut card = NewCard::new(scene, rule, "Holidays.");
    (card.worker, card.status) = (Some(worker.into()), status);
    card
}

#[tokio::test]
async fn five_cards_are_shown_by_scene_and_status() {
    let (world, model) = (World::new().await, script([say("Done.")]));
    let runtime = world.start(&worker("desk", &[], ""), &model).await;
    let elsewhere = card(
        "warehouse stocktaking",
        "Count late refunds as ELSEWHERE.",
        "desk",
        CardStatus::Candidate,
    );
    let unrelated = card(
        "passwords",
        "UNRELATED advice.",
        "desk",
        CardStatus::Verified,
    );
    let trusted = card(
        "late refunds",
        "TRUSTED wisdom.",
        "desk",
        CardStatus::Verified,
    );
    let guesses = (0..5).map(|n| {
        card(
            "late refunds",
            &format!("Wait {n} days."),
            "desk",
            CardStatus::Candidate,
        )
    });
    runtime
        .journal()
        .add_cards(
            [trusted, unrelated]
                .into_iter()
                .chain(guesses)
                .chain([elsewhere]),
        )
        .await
        .unwrap();

    run_and_learn(&runtime, Request::new("My refund is late.")).await;
    let seen = last_seen(&model);
    assert_eq!(seen.matches("Not when").count(), 5);
    assert!(seen.find("TRUSTED").unwrap() < seen.find("Wait").unwrap());
    assert_lacks(seen, &["ELSEWHERE", "UNRELATED"]);
}

#[tokio::test]
async fn near_duplicates_merge_and_the_pool_flags_conflicts() {
    let (world, model) = (World::new().await, scripts([("b", vec![say("Done.")])]));
    let runtime = world
        .start(&(worker("a", &[], "") + &worker("b", &[], "")), &model)
        .await;
    let (journal, rule) = (
        runtime.journal(),
        "Refund the shipping fee with a broken item.",
    );
    let cards = [
        card("refunds", rule, "a", CardStatus::Verified),
        card(
            "returns",
            "Always refund shipping fees with broken items",
            "a",
            CardStatus::Candidate,
        ),
        card(
            "refunds",
            "Never refund the shipping fee with a broken item.",
            "b",
            CardStatus::Candidate,
        ),
    ];
    let added = journal.add_cards(cards).await.unwrap();
    assert_eq!(Vec::from_iter(added.iter().map(|card| card.id)), [1, 1, 2]);
    assert_eq!(added[1].scenes, ["returns"]);

    let request = || Request::new("Refunds?").worker("b");
    run_and_learn(&runtime, request()).await;
    assert_lacks(last_seen(&model), &[rule]);
    assert_has(text_of(journal.share_card(2).await), &["must be verified"]);
    journal.share_card(1).await.unwrap();
    journal.verify_card(2).await.unwrap();
    assert_eq!(journal.share_card(2).await.unwrap().conflicts, [1]);
    run_and_learn(&runtime, request()).await;
    assert_has(last_seen(&model), &[rule, "conflicts with card 2"]);
    journal.retire_card(2).await.unwrap();
    assert!(
        journal.cards(Default::default()).await.unwrap()[0]
            .conflicts
            .is_empty()
    );
}

#[tokio::test]
async fn seeds_keep_their_record_and_leave_with_the_topologys_entry() {
    let (world, desk) = (World::new().await, worker("desk", &[], ""));
    let seeded = format!(
        "{desk}[[cards]]\nscene = \"refunds\"\nrule = \"Ask first.\"\ncounterexample = \"Never.\""
    );
    world.topology(&seeded);
    world.reach(&["cards", "retire", "1"]).await;
    assert_eq!(
        world.reach(&["cards", "--json"]).await.json()[0]["status"],
        "retired"
    );
    world.topology(&desk);
    assert_eq!(
        world
            .reach(&["cards", "--status", "retired", "--json"])
            .await
            .json()[0]["id"],
        1,
        "reading changes nothing"
    );
    world.reach(&["resume"]).await;
    assert_eq!(world.reach(&["cards", "--json"]).await.json(), json!([]));
    world.topology(&seeded);
    world.reach(&["resume"]).await;
    assert_eq!(
        world.reach(&["cards", "--json"]).await.json()[0]["status"],
        "retired"
    );
}

#[tokio::test]
async fn cards_move_between_stores_and_a_wrong_file_adds_none() {
    let (from, to) = (World::new().await, World::new().await);
    [&from, &to]
        .iter()
        .for_each(|world| drop(world.topology(&worker("desk", &[], ""))));
    let add = [
        "cards",
        "add",
        "--scene",
        "退款",
        "--rule",
        "先查订单",
        "--counterexample",
        "没有订单号",
        "--verified",
    ];
    assert_eq!(from.reach(&add).await.code, Some(0));
    let exported = from.reach(&["cards", "export"]).await.out;

    to.write(
        "wrong.jsonl",
        exported.clone()
            + r#"{"scene": "s", "rule": "r", "counterexample": "c", "worker": "dsek"}"#,
    );
    let refused = to.reach(&["cards", "import", "wrong.jsonl"]).await;
    assert_eq!(refused.code, Some(2));
    assert_has(refused.err, &["line 2", "did you mean `desk`"]);
    to.write(
        "wrong.jsonl",
        r#"{"scene": "s", "rule": "r", "counterexample": "c", "verified": true, "workr": "desk"}"#,
    );
    assert_has(
        to.reach(&["cards", "import", "wrong.jsonl"]).await.err,
        &["a card has no `workr`"],
    );
    to.write(
        "cards.jsonl",
        format!("\u{feff}{}", exported.replace('\n', "\r\n")),
    );
    for counts in [
        json!({"added": 1, "merged": 0}),
        json!({"added": 0, "merged": 1}),
    ] {
        assert_eq!(
            to.reach(&["cards", "import", "cards.jsonl", "--json"])
                .await
                .json(),
            counts
        );
    }
    assert_has(
        to.reach(&["cards"]).await.out,
        &["verified", "先查订单", "没有订单号"],
    );
}

#[tokio::test]
async fn a_reflection_holds_no_answer_up_and_is_made_up_for_after_a_shutdown() {
    let (world, source) = (World::new().await, worker("desk", &[], ""));
    world.server.on("v1", |sent| async move {
        if sent.turn > 0 {
            std::future::pending::<()>().await;
        }
        reply(200, completion(&say("Answered.")))
    });
    let runtime = Runtime::builder(world.topology(&source))
        .start()
        .await
        .unwrap();
    assert_ends(
        &runtime.run(question().depth(Depth::Reflect)).await.unwrap(),
        Status::Done,
        "",
    );
    world.server.until_sent("v1", 2).await;
    runtime.shutdown().await;
    drop(runtime);

    let runtime = world
        .start(
            &source,
            &script([say(&lesson("figures", "Compare weeks.").to_string())]),
        )
        .await;
    assert!(runtime.resume_all().await.unwrap().is_empty());
    runtime.idle().await;
    assert_eq!(
        runtime.journal().cards(Default::default()).await.unwrap()[0].rule,
        "Compare weeks."
    );
}
