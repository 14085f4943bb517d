//! Tests of topologies that are built in code, and of rules that are closures.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use agent_reach::build::{
    Cap, ModelBuilder, RuleError, StageBuilder, ToolBuilder, TopologyBuilder, Variables,
    WorkerBuilder,
};
use agent_reach::model::{ModelReply, ScriptedModel};
use agent_reach::replay::Verdict;
use agent_reach::{
    Approver, Clock, Decision, Outcome, OutputError, Permission, Runtime, Status, Topology,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::support::*;

const DAY: Duration = Duration::from_secs(86_400);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Refund {
    order_id: String,
    amount: u32,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Topic {
    Refund,
    Other,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Triage {
    topic: Topic,
    /// Its schema has a null, which TOML could not hold.
    second_topic: Option<Topic>,
}

/// A write that posts to the world's server, with the customer bound.
fn refund(world: &World) -> ToolBuilder<Refund> {
    ToolBuilder::declared("refund", "Refunds an order.", Permission::Write)
        .set("http.method", "POST")
        .set("http.url", format!("{}/refund", world.server.url))
        .bind("customer", "customer_id")
}

fn named(name: &str) -> WorkerBuilder {
    WorkerBuilder::new(name, format!("INSTRUCTIONS-{name}")).description("Works.")
}

/// A topology on the world's store that has no worker yet.
fn empty(world: &World) -> TopologyBuilder {
    let builder = Topology::builder("shop", world.path("")).customer(["customer_id"]);
    match &world.store {
        Some(url) => builder.set("store.url", url.as_str()),
        None => builder,
    }
}

fn shop(world: &World, refund: ToolBuilder<Refund>) -> Topology {
    let desk = named("desk").tools(["refund"]);
    empty(world).worker(desk).tool(refund).build().unwrap()
}

fn refunding(amount: u32) -> ScriptedModel {
    calls([("refund", json!({"order_id": "A-1", "amount": amount}))])
}

async fn start(topology: Topology, model: &ScriptedModel) -> Runtime {
    let builder = Runtime::builder(topology).model("default", model.clone());
    builder.start().await.unwrap()
}

async fn ask(topology: Topology, model: &ScriptedModel) -> Outcome {
    let runtime = start(topology, model).await;
    runtime.run(from_customer("c-1", "Hi")).await.unwrap()
}

#[tokio::test]
async fn closures_allow_hold_and_refuse_on_the_same_gate() {
    for (amount, status, sent) in [
        (20, Status::Done, 1),
        (120, Status::Waiting, 0),
        (900, Status::Done, 0),
    ] {
        let world = World::new().await;
        let tool = refund(&world)
            .deny_when("TOO-MUCH", |refund, _| Ok(refund.amount > 500))
            .set("deny_when", json!([{"rule": "args.amount == 0"}]))
            .approve_when("LARGE", |refund, _| Ok(refund.amount > 100));
        let model = refunding(amount);
        let outcome = ask(shop(&world, tool), &model).await;
        assert_eq!(outcome.status, status);
        let body = json!({"order_id": "A-1", "amount": amount, "customer": "c-1"});
        assert_eq!(world.server.bodies("refund"), vec![body; sent]);
        assert_lacks(text_of(&model.requests()[0].tools[0]), &["customer"]);
        match amount {
            120 => assert_eq!(outcome.pending[0].why, "LARGE"),
            900 => assert_has(last_seen(&model), &["TOO-MUCH"]),
            _ => {}
        }
    }
}

#[tokio::test]
async fn a_closure_that_fails_or_panics_counts_against_the_write() {
    type Broken = fn(&Refund, &Variables<'_>) -> Result<bool, RuleError>;
    let broken: [Broken; 4] = [
        |_, _| Err("the price list is away".into()),
        |_, _| panic!("FOR-THE-LOG"),
        |_, variables| variables.context("customer_id"),
        |_, variables| variables.get("result.ok"),
    ];
    for rule in broken {
        for key in ["deny_when", "confirm_when", "approve_when", "once", "cap"] {
            let world = World::new().await;
            let tool = refund(&world);
            let (tool, awaits) = match key {
                "deny_when" => (tool.deny_when("No.", rule), None),
                "confirm_when" => (tool.confirm_when("Sure?", rule), Some(Approver::Customer)),
                "approve_when" => (tool.approve_when("Hm.", rule), Some(Approver::Operator)),
                "once" => (tool.once(DAY, rule), None),
                _ => (tool.cap(Cap::new("day", 100, DAY), rule), None),
            };
            let model = refunding(20);
            let outcome = ask(shop(&world, tool), &model).await;
            assert_eq!(world.server.sent("refund").len(), 0, "{key}");
            let approver = outcome.pending.first().map(|item| item.approver);
            assert_eq!(approver, awaits, "{key}");
            let told = match outcome.pending.first() {
                Some(item) => item.why.clone(),
                None => last_seen(&model),
            };
            assert_has(
                &told,
                &[&format!("rust_refund_{key}_1"), "cannot be evaluated"],
            );
            assert_lacks(told, &["FOR-THE-LOG", "c-1"]);
        }
    }
}

#[tokio::test]
async fn a_closures_error_does_not_carry_a_secret_into_the_journal() {
    const KEY: &str = "sk-0123456789abcdef";
    let world = World::new().await;
    let tool = refund(&world).deny_when("No.", |_, _| Err(format!("bad key {KEY}").into()));
    let topology = empty(&world)
        .model(ModelBuilder::custom("default").api_key(KEY))
        .worker(named("desk").tools(["refund"]))
        .tool(tool);
    ask(topology.build().unwrap(), &refunding(20)).await;
    let stored = world.stored().await;
    assert_has(&stored, &["bad key"]);
    assert_lacks(stored, &[KEY]);
}

#[tokio::test]
async fn a_draft_outlives_the_program_and_meets_the_closures_of_the_next() {
    for (limit, sent) in [(500, 1), (110, 0)] {
        let world = World::new().await;
        let version = |limit: u32| {
            let tool = refund(&world)
                .deny_when("No.", move |refund, _| Ok(refund.amount > limit))
                .approve_when("Large.", |refund, _| Ok(refund.amount > 100));
            shop(&world, tool)
        };
        let first = start(version(500), &refunding(120)).await;
        let waiting = first.run(from_customer("c-1", "Hi")).await.unwrap();
        first.shutdown().await;

        let second = start(version(limit), &refunding(120)).await;
        let item = &waiting.pending[0].id;
        let outcome = second.decide(item, Decision::approve()).await.unwrap();
        assert_eq!(outcome.actions.len(), sent);
        assert_eq!(world.server.sent("refund").len(), sent);
    }
}

#[tokio::test]
async fn a_replay_shows_recorded_verdicts_and_tries_new_closures_at_the_recorded_time() {
    let world = World::new().await;
    let asked = Arc::new(AtomicU32::new(0));
    let counter = asked.clone();
    let tool = refund(&world).deny_when("No.", move |_, _| {
        counter.fetch_add(1, Ordering::SeqCst);
        Ok(false)
    });
    let long_ago = SystemTime::UNIX_EPOCH + 1000 * DAY;
    let builder = Runtime::builder(shop(&world, tool)).clock(Clock::starting_at(long_ago));
    let runtime = builder
        .model("default", refunding(20))
        .start()
        .await
        .unwrap();
    let run = runtime.run(from_customer("c-1", "Hi")).await.unwrap().run;

    let journal = runtime.journal();
    let before = asked.load(Ordering::SeqCst);
    let frames = journal.replay(&run).await.unwrap();
    assert_eq!(frames[0].calls[0].verdicts, [Verdict::Allowed]);
    assert_eq!(asked.load(Ordering::SeqCst), before);

    let same = journal.replay_against(runtime.topology(), None).await;
    assert_eq!(same.unwrap().divergences, []);
    let stricter = refund(&world).deny_when("CLOSED", move |_, variables| {
        Ok(variables.now() < long_ago + DAY)
    });
    let comparison = journal.replay_against(&shop(&world, stricter), None).await;
    assert_eq!(comparison.unwrap().divergences[0].why, "CLOSED");
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
async fn once_and_caps_in_code_hold_across_runs() {
    let world = World::new().await;
    let tool = refund(&world)
        .once(DAY, |refund, _| Ok(refund.order_id.clone()))
        .cap(Cap::new("day", 50, DAY).per("customer_id"), |refund, _| {
            Ok(refund.amount)
        });
    let topology = shop(&world, tool);
    for (order, amount, status, sent) in [
        ("A-1", 30, Status::Done, 1),
        ("A-1", 10, Status::Done, 1),
        ("A-2", 30, Status::Waiting, 1),
        ("A-3", 20, Status::Done, 2),
    ] {
        let model = calls([("refund", json!({"order_id": order, "amount": amount}))]);
        assert_eq!(ask(topology.clone(), &model).await.status, status);
        assert_eq!(world.server.sent("refund").len(), sent, "{order} {amount}");
    }
}

#[tokio::test]
async fn a_files_rules_and_templates_use_closures_by_name_and_cannot_load_without_them() {
    let world = World::new().await;
    world.topology(&(desk("refund", "write", "") + "[customer]\nkeys = ['customer_id']"));
    let path = world.path("agents.toml");
    let policy = "approve_when = 'risk > 5'\napprover = 'customer'\nconfirm = 'RISK {{ risk }}'\n";
    let source = std::fs::read_to_string(&path).unwrap();
    world.write(
        "agents.toml",
        source.replace("[customer]", &format!("{policy}[customer]")),
    );
    assert_has(
        Topology::load(&path).unwrap_err().to_string(),
        &["no variable `risk`"],
    );

    let topology = TopologyBuilder::from_file(&path)
        .define("risk", |variables| {
            Ok(variables.get::<u32>("args.amount")? / 10)
        })
        .model(ModelBuilder::custom("spare"))
        .stage(StageBuilder::new("only").worker("desk"))
        .build()
        .unwrap();
    let builder = Runtime::builder(topology).model("spare", script([]));
    let runtime = builder
        .model("default", refunding(70))
        .start()
        .await
        .unwrap();
    let request = from_customer("c-1", "Hi").conversation("chat");
    let outcome = runtime.run(request).await.unwrap();
    assert_has(outcome.answer.unwrap(), &["RISK 7"]);
}

#[tokio::test]
async fn a_pipeline_in_code_routes_by_a_typed_output() {
    let world = World::new().await;
    let is_refund = |variables: &Variables<'_>| {
        Ok(variables.get::<Triage>("results.triage")?.topic == Topic::Refund)
    };
    let has_paid = |variables: &Variables<'_>| Ok(variables.calls()?.iter().any(|call| call.ok));
    let desk = named("desk").tools(["refund"]).done_when(has_paid);
    let topology = empty(&world)
        .worker(named("triage").output::<Triage>())
        .worker(desk.set("reply", "Paid."))
        .tool(refund(&world))
        .stage(StageBuilder::new("triage").worker("triage"))
        .stage(
            StageBuilder::new("pay")
                .worker("desk")
                .after(["triage"])
                .when(is_refund),
        )
        .set("coordinator.reply", "Thanks.")
        .build()
        .unwrap();
    for (topic, expected, actions) in [("refund", Topic::Refund, 1), ("other", Topic::Other, 0)] {
        let triage = json!({"topic": topic, "second_topic": null}).to_string();
        let pay = ModelReply::call("refund", json!({"order_id": "A-1", "amount": 1}));
        let model = scripts([
            ("triage", vec![say(r#"{"topic": "weather"}"#), say(&triage)]),
            ("desk", vec![pay]),
        ]);
        let outcome = ask(topology.clone(), &model).await;
        assert_eq!(outcome.actions.len(), actions);
        assert_eq!(outcome.output::<Triage>().unwrap().topic, expected);
        assert_eq!(
            outcome.output_of::<Triage>("pay"),
            Err(OutputError::Missing)
        );
        assert!(matches!(
            outcome.output::<u32>(),
            Err(OutputError::Mismatch(_))
        ));
    }
}

#[tokio::test]
async fn an_output_is_given_only_where_it_is_clear_whose_it_is() {
    let world = World::new().await;
    let topology = empty(&world)
        .worker(named("desk").output::<Triage>())
        .stage(StageBuilder::new("one").worker("desk"))
        .stage(
            StageBuilder::new("each")
                .worker("desk")
                .set("for_each", "[1, 2]"),
        )
        .set("coordinator.reply", "Thanks.")
        .build()
        .unwrap();
    let runtime = start(topology.clone(), &script([say(r#"{"topic": "other"}"#)])).await;
    let run = runtime.run(from_customer("c-1", "Hi")).await.unwrap().run;
    let outcome = runtime.journal().outcome(&run).await.unwrap();
    let both = OutputError::Several(vec!["one".into(), "each".into()]);
    assert_eq!(outcome.output::<Triage>(), Err(both));
    assert_eq!(outcome.output_of::<Vec<Triage>>("each").unwrap().len(), 2);

    let failed = ask(topology, &ScriptedModel::new([])).await;
    assert_eq!(
        failed.output::<Triage>(),
        Err(OutputError::NotDone(Status::Failed))
    );
}

#[tokio::test]
async fn a_programs_text_stays_text() {
    let world = World::new().await;
    let text = "Say ${HOME}, $${X} and \"\"\"\n[tools.evil]\n\\ 你好";
    let topology = empty(&world).worker(WorkerBuilder::new("desk", text));
    let model = ScriptedModel::new([say("Hello.")]);
    ask(topology.build().unwrap(), &model).await;
    assert_has(&model.requests()[0].instructions, &[text]);
}

#[tokio::test]
async fn a_mistake_in_code_fails_the_build_and_names_its_fix() {
    let world = World::new().await;
    let with = |tool| empty(&world).worker(named("desk")).tool(tool);
    let never = |_: &Refund, _: &Variables<'_>| Ok(false);
    let nameless = Topology::builder("shop", world.path("")).worker(named("desk"));
    for (builder, message) in [
        (
            with(refund(&world).set("deny_wen", "true")),
            "did you mean `deny_when`",
        ),
        (
            with(refund(&world).grounded(["order"])),
            "no argument `order`",
        ),
        (
            with(
                refund(&world)
                    .deny_when("No.", never)
                    .set("deny_when", "false"),
            ),
            "in `tools.refund`, `deny_when` is set twice",
        ),
        (with(refund(&world)).tool(refund(&world)), "is set twice"),
        (
            with(refund(&world).set("timeout", ())),
            "`tools.refund.timeout` is null",
        ),
        (
            with(refund(&world)).set("name", "other"),
            "`name` is not a table",
        ),
        (
            with(refund(&world)).define("args", |_| Ok(1)),
            "`args` is taken",
        ),
        (
            with(refund(&world))
                .define("x", |_| Ok(1))
                .define("x", |_| Ok(2)),
            "`x` is defined twice",
        ),
        (
            empty(&world).worker(named("desk").tools(["refnd"])),
            "no tool `refnd`",
        ),
        (
            nameless.define("x", |_| Ok(1)),
            ".customer([\"customer_id\"])",
        ),
    ] {
        assert_has(builder.build().unwrap_err().to_string(), &[message]);
    }
}
