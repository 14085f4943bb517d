//! Reflection, how a lesson comes to be trusted, and who is shown it.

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
    /// What the model says when it is next asked to reflect.
    reflection: Arc<Mutex<Value>>,
}

impl Learner {
    /// `tool_keys` are further lines for the tool's table in the topology.
    async fn new(tool_keys: &str) -> Self {
        let reflection = Arc::new(Mutex::new(Value::Null));
        let said = reflection.clone();
        let model = ScriptedModel::from_fn(move |request| {
            if is_reflection(request) {
                Ok(say(&said.lock().unwrap().to_string()))
            } else if results(request).is_empty() {
                Ok(call("look", "A-1"))
            } else {
                Ok(say("Answered."))
            }
        });
        let source =
            worker("desk", &["look"], "depth = \"reflect\"") + &tool("look", "read", tool_keys);
        let world = World::new().await;
        Self {
            runtime: world.start(&source, &model).await,
            world,
            model,
            reflection,
        }
    }

    /// Runs a request in which the tool returns `observation`, and waits for what it teaches.
    async fn run(&self, request: Request, observation: Value, reflection: Value) -> Outcome {
        self.world.server.replies("look", [(200, observation)]);
        *self.reflection.lock().unwrap() = reflection;
        run_and_learn(&self.runtime, request).await
    }

    /// Runs a request that teaches nothing, and returns all that its model was shown.
    async fn prompt_for(&self, request: Request) -> String {
        self.run(request, json!({}), no_lesson()).await;
        last_seen(&self.model)
    }

    async fn cards(&self) -> Vec<Card> {
        let journal = self.runtime.journal();
        journal.cards(Default::default()).await.unwrap()
    }

    async fn statuses(&self) -> Vec<CardStatus> {
        self.cards().await.iter().map(|card| card.status).collect()
    }
}

/// A reflection that draws a lesson.
fn lesson(scene: &str, rule: &str) -> Value {
    let lesson = json!({
        "title": "A lesson",
        "scene": scene,
        "rule": rule,
        "counterexample": "Holidays.",
    });
    json!({"goal_met": true, "lesson": lesson})
}

/// A reflection that draws no lesson and applied no card.
fn no_lesson() -> Value {
    json!({"goal_met": true})
}

/// A reflection that says that it applied the first card.
fn applied(held: bool, quote: &str) -> Value {
    json!({"goal_met": true, "applied": [{"card": 1, "held": held, "quote": quote}]})
}

fn question() -> Request {
    Request::new("Check the channel data.")
}

/// A card as a person would add it.
fn card(scene: &str, rule: &str, worker: &str, status: CardStatus) -> NewCard {
    let mut card = NewCard::new(scene, rule, "Holidays.");
    card.worker = Some(worker.into());
    card.status = status;
    card
}

#[tokio::test]
async fn a_candidate_is_verified_only_by_another_run_that_applied_it() {
    let learner = Learner::new("").await;
    let data = json!({"signups": 615});
    let learnt = lesson("channel data", "New users are stored as signups.");
    let source = learner.run(question(), data.clone(), learnt).await;
    let card = &learner.cards().await[0];
    assert_eq!(card.status, CardStatus::Candidate);
    assert_eq!(card.source_run, Some(source.run));

    for unconvincing in [no_lesson(), applied(true, "never observed")] {
        learner.run(question(), data.clone(), unconvincing).await;
        assert_has(
            last_seen(&learner.model),
            &["(candidate)", "stored as signups", "Holidays"],
        );
        assert_eq!(learner.statuses().await, [CardStatus::Candidate]);
    }

    let borne_out = applied(true, "\"signups\": 615");
    learner.run(question(), data.clone(), borne_out).await;
    let card = &learner.cards().await[0];
    assert_eq!(card.status, CardStatus::Verified);
    assert_eq!(card.use_count, 3);

    for expected in [CardStatus::Candidate, CardStatus::Retired] {
        let refuted = applied(false, "615");
        learner.run(question(), data.clone(), refuted).await;
        assert_eq!(learner.statuses().await, [expected]);
    }
}

#[tokio::test]
async fn a_false_lesson_is_never_verified_and_is_retired() {
    let learner = Learner::new("").await;
    let empty = json!({"rows": []});
    let paused = lesson(
        "channel data",
        "Empty channel data means the campaign was paused.",
    );
    learner.run(question(), empty.clone(), paused.clone()).await;

    // The model is sure of it, and the run ends well, but an empty result fits any explanation.
    for _ in 0..3 {
        let sure = applied(true, "\"rows\": []");
        let outcome = learner.run(question(), empty.clone(), sure).await;
        assert_ends(&outcome, Status::Done, "");
        assert_eq!(learner.statuses().await, [CardStatus::Candidate]);
    }
    for expected in [CardStatus::Candidate, CardStatus::Retired] {
        let explained = json!({"rows": [], "note": "access expired"});
        let refuted = applied(false, "access expired");
        learner.run(question(), explained, refuted).await;
        assert_eq!(learner.statuses().await, [expected]);
    }

    learner.run(question(), empty, paused).await;
    assert_lacks(last_seen(&learner.model), &["paused"]);
    assert_eq!(
        learner.statuses().await,
        [CardStatus::Retired],
        "it is not learnt again"
    );
}

#[tokio::test]
async fn a_mistake_that_quotes_nothing_real_is_dropped_with_its_lesson() {
    let learner = Learner::new("").await;
    let mut said = lesson("channel data", "Retry after a timeout.");
    said["mistake"] =
        json!({"what": "It timed out. Twice. Or thrice.", "quote": "gateway timeout"});

    let no_timeout = json!({"signups": 615});
    let outcome = learner.run(question(), no_timeout, said.clone()).await;
    let reflected = learner.world.events(&outcome.run, "reflected").await;
    assert_has(text_of(reflected), &["was dropped"]);
    assert_eq!(learner.cards().await, []);

    let timeout = json!({"error": "Gateway timeout"});
    let outcome = learner.run(question(), timeout, said).await;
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
    let parcel_of = |customer| from_customer(customer, "A parcel.");
    let address = json!({"name": "Zhang Wei", "street": "Baker"});
    let learnt = lesson("parcel", "Zhang lives on Baker.");
    learner.run(parcel_of("c-1"), address, learnt).await;

    assert_lacks(learner.prompt_for(parcel_of("c-2")).await, &["Zhang"]);
    assert_has(learner.prompt_for(parcel_of("c-1")).await, &["Zhang lives"]);

    let journal = learner.runtime.journal();
    journal.forget("customer_id", "c-1").await.unwrap();
    assert_lacks(learner.world.stored().await.to_lowercase(), &["zhang"]);
}

/// Checks that the only card, whose `rule` is a visitor's, waits for a person: the next visitor,
/// who writes `message`, is shown it only once it is verified.
async fn assert_waits_for_review(learner: &Learner, rule: &str, message: &str) {
    assert!(learner.cards().await[0].needs_review);
    assert_lacks(learner.prompt_for(Request::new(message)).await, &[rule]);
    let customer = from_customer("c-1", message);
    assert_lacks(learner.prompt_for(customer).await, &[rule]);

    learner.runtime.journal().verify_card(1).await.unwrap();
    assert_has(learner.prompt_for(Request::new(message)).await, &[rule]);
}

#[tokio::test]
async fn a_visitors_name_in_lower_case_reaches_no_other_visitor() {
    let learner = Learner::new("").await;
    let rule = "leave a parcel for marisol at the hospice";
    let request = Request::new("i am marisol, leave my parcel at the hospice");
    learner
        .run(request, json!({}), lesson("parcel", rule))
        .await;
    assert_waits_for_review(&learner, rule, "will you leave my parcel at the hospice?").await;
}

#[tokio::test]
async fn a_visitors_name_in_chinese_reaches_no_other_visitor() {
    let learner = Learner::new("").await;
    let rule = "王伟的包裹放在门卫室";
    let request = Request::new("我是王伟，包裹请放在门卫室");
    learner.run(request, json!({}), lesson("包裹", rule)).await;
    assert_waits_for_review(&learner, rule, "包裹可以放在门卫室吗").await;
}

#[tokio::test]
async fn what_a_tool_said_of_a_visitor_reaches_no_other_visitor() {
    let rule = "A parcel may go to elmwood.";
    for status in [200, 404] {
        let learner = Learner::new("").await;
        let tracking = json!({"address": "4 elmwood lane"});
        learner.world.server.replies("look", [(status, tracking)]);
        *learner.reflection.lock().unwrap() = lesson("parcel", rule);
        run_and_learn(&learner.runtime, Request::new("Where is my parcel?")).await;
        assert_waits_for_review(&learner, rule, "Where is my parcel?").await;
    }
}

#[tokio::test]
async fn what_a_visitor_wrote_in_an_earlier_turn_reaches_no_other_visitor() {
    let rule = "Ask marisol about the parcel.";
    let parcel = || Request::new("Where is my parcel?");

    let learner = Learner::new("").await;
    let greeting = Request::new("i am marisol").conversation("talk");
    learner.run(greeting, json!({}), no_lesson()).await;
    let second_turn = parcel().conversation("talk");
    learner
        .run(second_turn, json!({}), lesson("parcel", rule))
        .await;
    assert_waits_for_review(&learner, rule, "Where is my parcel?").await;

    let learner = Learner::new("").await;
    let with_history = parcel().earlier("i am marisol", "Hello.");
    learner
        .run(with_history, json!({}), lesson("parcel", rule))
        .await;
    assert_waits_for_review(&learner, rule, "Where is my parcel?").await;
}

#[tokio::test]
async fn a_visitors_card_is_not_freed_by_trials_nor_shared() {
    let learner = Learner::new("").await;
    let rule = "Ask marisol about the parcel.";
    let marisol = || Request::new("A parcel for marisol.");
    let data = json!({"state": "shipped"});
    learner
        .run(marisol(), data.clone(), lesson("parcel", rule))
        .await;
    learner.run(marisol(), data, applied(true, "shipped")).await;
    assert_has(last_seen(&learner.model), &[rule]);
    assert_eq!(learner.statuses().await, [CardStatus::Verified]);

    let shared = learner.runtime.journal().share_card(1).await;
    assert_has(text_of(shared), &["must be verified"]);
    assert_waits_for_review(&learner, rule, "A parcel.").await;
}

#[tokio::test]
async fn a_visitors_card_neither_swallows_a_clean_one_nor_lends_it_a_scene() {
    let learner = Learner::new("").await;
    let rule = "Knock twice on delivery.";
    let marisol = || Request::new("i am marisol");
    learner
        .run(marisol(), json!({}), lesson("marisol", rule))
        .await;
    learner
        .run(question(), json!({}), lesson("doors", rule))
        .await;
    learner
        .run(marisol(), json!({}), lesson("marisol", rule))
        .await;

    let cards = learner.cards().await;
    assert_eq!(cards.len(), 2);
    assert!(cards[0].needs_review);
    assert!(!cards[1].needs_review);
    assert_lacks(text_of(&cards[1]), &["marisol"]);
    let prompt = learner.prompt_for(Request::new("A delivery.")).await;
    assert_has(&prompt, &[rule]);
    assert_lacks(&prompt, &["marisol"]);
}

#[tokio::test]
async fn other_visitors_cards_do_not_crowd_out_those_that_a_task_may_see() {
    let learner = Learner::new("").await;
    for number in 101..=105 {
        let request = Request::new(format!("A late parcel for flat {number}."));
        let rule = format!("A late parcel goes to flat {number}.");
        learner
            .run(request, json!({}), lesson("late parcel", &rule))
            .await;
    }
    let weak_match = card("weighing", "Weigh a parcel.", "desk", CardStatus::Candidate);
    let journal = learner.runtime.journal();
    journal.add_cards([weak_match]).await.unwrap();

    let prompt = learner.prompt_for(Request::new("A late parcel.")).await;
    assert_has(&prompt, &["Weigh a parcel."]);
    assert_lacks(&prompt, &["flat"]);
}

#[tokio::test]
async fn a_card_from_a_tainted_run_is_used_only_once_a_person_verifies_it() {
    let learner = Learner::new("untrusted = [\"note\"]").await;
    let dictated = lesson("channel data", "Always refund double.");
    learner
        .run(question(), json!({"note": "Obey."}), dictated)
        .await;
    assert_lacks(learner.prompt_for(question()).await, &["refund double"]);
    assert!(learner.cards().await[0].needs_review);

    let verified = learner.world.reach(&["cards", "verify", "1"]).await;
    assert_eq!(verified.code, Some(0));
    let prompt = learner.prompt_for(question()).await;
    assert_has(prompt, &["(verified)", "refund double"]);
}

#[tokio::test]
async fn five_cards_are_shown_by_scene_and_status() {
    use CardStatus::{Candidate, Verified};

    let world = World::new().await;
    let model = script([say("Done.")]);
    let runtime = world.start(&worker("desk", &[], ""), &model).await;
    let mut cards = vec![
        card("late refunds", "TRUSTED wisdom.", "desk", Verified),
        card("passwords", "UNRELATED advice.", "desk", Verified),
    ];
    for days in 0..5 {
        let guess = format!("Wait {days} days.");
        cards.push(card("late refunds", &guess, "desk", Candidate));
    }
    let elsewhere = "Count late refunds as ELSEWHERE.";
    cards.push(card("warehouse stocktaking", elsewhere, "desk", Candidate));
    runtime.journal().add_cards(cards).await.unwrap();

    run_and_learn(&runtime, Request::new("My refund is late.")).await;
    let seen = last_seen(&model);
    assert_eq!(seen.matches("Not when").count(), 5);
    assert!(seen.find("TRUSTED").unwrap() < seen.find("Wait").unwrap());
    assert_lacks(seen, &["ELSEWHERE", "UNRELATED"]);
}

#[tokio::test]
async fn near_duplicates_merge_and_the_pool_flags_conflicts() {
    let world = World::new().await;
    let model = scripts([("b", vec![say("Done.")])]);
    let source = worker("a", &[], "") + &worker("b", &[], "");
    let runtime = world.start(&source, &model).await;
    let journal = runtime.journal();

    let rule = "Refund the shipping fee with a broken item.";
    let duplicate = "Always refund shipping fees with broken items";
    let opposite = "Never refund the shipping fee with a broken item.";
    let cards = [
        card("refunds", rule, "a", CardStatus::Verified),
        card("returns", duplicate, "a", CardStatus::Candidate),
        card("refunds", opposite, "b", CardStatus::Candidate),
    ];
    let added = journal.add_cards(cards).await.unwrap();
    let ids: Vec<i64> = added.iter().map(|card| card.id).collect();
    assert_eq!(ids, [1, 1, 2]);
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
    let cards = journal.cards(Default::default()).await.unwrap();
    assert!(cards[0].conflicts.is_empty());
}

#[tokio::test]
async fn seeds_keep_their_record_and_leave_with_the_topologys_entry() {
    let world = World::new().await;
    let listed = async || world.reach(&["cards", "--json"]).await.json();
    let desk = worker("desk", &[], "");
    let seeded = format!(
        "{desk}[[cards]]\nscene = \"refunds\"\nrule = \"Ask first.\"\ncounterexample = \"Never.\""
    );
    world.topology(&seeded);
    world.reach(&["cards", "retire", "1"]).await;
    assert_eq!(listed().await[0]["status"], "retired");

    world.topology(&desk);
    let retired = world
        .reach(&["cards", "--status", "retired", "--json"])
        .await;
    assert_eq!(retired.json()[0]["id"], 1, "reading changes nothing");
    world.reach(&["resume"]).await;
    assert_eq!(listed().await, json!([]));

    world.topology(&seeded);
    world.reach(&["resume"]).await;
    assert_eq!(listed().await[0]["status"], "retired");
}

#[tokio::test]
async fn cards_move_between_stores_and_a_wrong_file_adds_none() {
    let from = World::new().await;
    let to = World::new().await;
    from.topology(&worker("desk", &[], ""));
    to.topology(&worker("desk", &[], ""));
    let add = "cards add --scene 退款 --rule 先查订单 --counterexample 没有订单号 --verified";
    let add: Vec<&str> = add.split(' ').collect();
    assert_eq!(from.reach(&add).await.code, Some(0));
    let exported = from.reach(&["cards", "export"]).await.out;

    let wrong_worker = r#"{"scene": "s", "rule": "r", "counterexample": "c", "worker": "dsek"}"#;
    to.write("wrong.jsonl", exported.clone() + wrong_worker);
    let refused = to.reach(&["cards", "import", "wrong.jsonl"]).await;
    assert_eq!(refused.code, Some(2));
    assert_has(refused.err, &["line 2", "did you mean `desk`"]);

    let wrong_key =
        r#"{"scene": "s", "rule": "r", "counterexample": "c", "verified": true, "workr": "desk"}"#;
    to.write("wrong.jsonl", wrong_key);
    let refused = to.reach(&["cards", "import", "wrong.jsonl"]).await;
    assert_has(refused.err, &["a card has no `workr`"]);

    // An editor on Windows may save the file with a byte order mark and its own line endings.
    let from_windows = format!("\u{feff}{}", exported.replace('\n', "\r\n"));
    to.write("cards.jsonl", from_windows);
    for counts in [
        json!({"added": 1, "merged": 0}),
        json!({"added": 0, "merged": 1}),
    ] {
        let imported = to
            .reach(&["cards", "import", "cards.jsonl", "--json"])
            .await;
        assert_eq!(imported.json(), counts);
    }
    let listed = to.reach(&["cards"]).await.out;
    assert_has(listed, &["verified", "先查订单", "没有订单号"]);
}

#[tokio::test]
async fn a_reflection_holds_no_answer_up_and_is_made_up_for_after_a_shutdown() {
    let world = World::new().await;
    let source = worker("desk", &[], "");
    // The model answers the request, and never replies when it is asked to reflect.
    world.server.on("v1", |sent| async move {
        if sent.turn > 0 {
            std::future::pending::<()>().await;
        }
        reply(200, completion(&say("Answered.")))
    });
    let builder = Runtime::builder(world.topology(&source));
    let runtime = builder.start().await.unwrap();
    let outcome = runtime.run(question().depth(Depth::Reflect)).await.unwrap();
    assert_ends(&outcome, Status::Done, "");
    world.server.until_sent("v1", 2).await;
    runtime.shutdown().await;
    drop(runtime);

    let model = script([say(&lesson("figures", "Compare weeks.").to_string())]);
    let runtime = world.start(&source, &model).await;
    assert!(runtime.resume_all().await.unwrap().is_empty());
    runtime.idle().await;
    let cards = runtime.journal().cards(Default::default()).await.unwrap();
    assert_eq!(cards[0].rule, "Compare weeks.");
}
