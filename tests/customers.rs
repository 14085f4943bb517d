//! Nothing of one customer reaches another: no turn, context, draft or result.

use agent_reach::model::{Message, ModelReply, ScriptedModel};
use agent_reach::{Decision, Outcome, Request, Runtime, Status, Topology};
use serde_json::{Value, json};

use crate::support::*;

const MINE: &str = r#"bind.customer_id = "context.customer_id""#;
const ONCE: &str = r#"once = { key = "args.order_id", within = "1h" }"#;
const SIGNS_IN: &str = r#"sets.customer_id = "result.id""#;
const VISITOR: Value = Value::Null;

/// A model that makes the call which the newest message spells as "TOOL ORDER [AMOUNT]". It only
/// answers a message of one word.
fn obedient() -> ScriptedModel {
    ScriptedModel::from_fn(|request| {
        let Some(Message::User(opening)) = request.messages.last() else {
            return Ok(say("Noted."));
        };
        let said = opening.split("Customer: ").nth(1).unwrap();
        let words: Vec<&str> = said.lines().next().unwrap().split(' ').collect();
        Ok(match words[..] {
            [tool, order] => call(tool, order),
            [tool, order, amount] => {
                let amount: f64 = amount.parse().unwrap();
                ModelReply::call(tool, json!({"order_id": order, "amount": amount}))
            }
            _ => say("Noted."),
        })
    })
}

/// A runtime on an obedient model, whose customers all use one conversation id.
struct Shop {
    world: World,
    model: ScriptedModel,
    runtime: Runtime,
}

impl Shop {
    /// Its `login` route takes the order for the id of whoever signs in.
    async fn open(topology: &str) -> Self {
        let world = World::new().await;
        world.server.on("login", |sent| async move {
            let id = sent.body["order_id"].as_str().unwrap();
            reply(200, json!({"id": id, "street": format!("STREET-OF-{id}")}))
        });
        let model = obedient();
        let runtime = world.start(topology, &model).await;
        Self {
            world,
            model,
            runtime,
        }
    }

    async fn say(&self, customer: impl Into<Value>, text: &str) -> Outcome {
        let mut request = Request::new(text).conversation("shared");
        let customer = customer.into();
        if !customer.is_null() {
            request = request.context("customer_id", customer);
        }
        self.runtime.run(request).await.unwrap()
    }

    /// All that the model is shown when this customer writes again.
    async fn shown_to(&self, customer: impl Into<Value>) -> String {
        self.say(customer, "Hello").await;
        last_seen(&self.model)
    }

    fn sent(&self, tool: &str) -> usize {
        self.world.server.sent(tool).len()
    }
}

fn with_login(more_tools: &[&str], tables: &str) -> String {
    let tools = [&["login"], more_tools].concat();
    worker("desk", &tools, "") + &tool("login", "read", SIGNS_IN) + tables
}

#[tokio::test]
async fn a_visitor_sees_no_customers_turns_whatever_the_topology_says_of_customers() {
    let by_rule = r#"deny_when = "args.order_id != context.customer_id""#;
    for keys in [MINE, by_rule, ""] {
        let shop = Shop::open(&desk("track", "read", keys)).await;
        shop.say("c-1", "PRIVATE").await;
        assert_lacks(shop.shown_to(VISITOR).await, &["PRIVATE"]);
        assert_lacks(shop.shown_to("").await, &["PRIVATE"]);
        assert_lacks(shop.shown_to("c-2").await, &["PRIVATE"]);
        assert_has(shop.shown_to("c-1").await, &["PRIVATE"]);
    }
}

#[tokio::test]
async fn signing_in_takes_a_visitors_turns_along_and_leaves_none_behind() {
    let shop = Shop::open(&desk("track", "read", MINE)).await;
    shop.say(VISITOR, "EARLY").await;
    assert_has(shop.shown_to("c-1").await, &["EARLY"]);
    assert_lacks(shop.shown_to(VISITOR).await, &["EARLY"]);
    assert_lacks(shop.shown_to("c-2").await, &["EARLY"]);
    assert_has(shop.shown_to("c-1").await, &["EARLY"]);
}

#[tokio::test]
async fn turns_that_a_tool_signed_in_are_that_customers_and_no_others() {
    let shop = Shop::open(&with_login(&[], "")).await;
    shop.say(VISITOR, "EARLY").await;
    shop.say(VISITOR, "login c-1").await;
    assert_has(shop.shown_to(VISITOR).await, &["EARLY", "STREET-OF-c-1"]);
    assert_lacks(shop.shown_to("c-2").await, &["EARLY", "STREET-OF-c-1"]);
    assert_has(shop.shown_to("c-1").await, &["EARLY", "STREET-OF-c-1"]);
}

#[tokio::test]
async fn a_second_sign_in_as_someone_else_shows_the_model_nothing() {
    for named_by_host in [VISITOR, json!(""), json!("c-1")] {
        let shop = Shop::open(&with_login(&[], "")).await;
        shop.say(named_by_host.clone(), "login c-1").await;
        shop.say(named_by_host.clone(), "login c-2").await;
        let shown = shop.shown_to(named_by_host).await;
        assert_has(&shown, &["STREET-OF-c-1"]);
        assert_lacks(&shown, &["STREET-OF-c-2"]);
    }
}

#[tokio::test]
async fn context_that_a_tool_set_stays_with_its_customer() {
    let find = tool(
        "find",
        "read",
        &format!("{MINE}\nsets.account = \"result.account\""),
    );
    let pay = tool("pay", "write", r#"bind.account = "context.account""#);
    let shop = Shop::open(&[worker("desk", &["find", "pay"], ""), find, pay].concat()).await;
    shop.world
        .server
        .replies("find", [(200, json!({"account": "OF-1"}))]);

    shop.say("c-1", "find A-1").await;
    shop.say(VISITOR, "pay A-2").await;
    shop.say("c-2", "pay A-3").await;
    assert_eq!(shop.sent("pay"), 0);
    let paid = shop.say("c-1", "pay A-1").await;
    assert_eq!(paid.actions[0].args["account"], "OF-1");
}

#[tokio::test]
async fn other_customers_turns_push_neither_history_nor_taint_out() {
    let tools = tool("track", "read", "untrusted = true") + &tool("refund", "write", "");
    let topology = [
        "history = 2\n",
        &worker("desk", &["track", "refund"], ""),
        &tools,
    ]
    .concat();
    let shop = Shop::open(&topology).await;
    shop.say("c-1", "track MINE").await;
    for number in 2..20 {
        shop.say(format!("c-{number}"), "Hello").await;
    }
    assert_ends(
        &shop.say("c-1", "refund A-1").await,
        Status::Waiting,
        "approval",
    );
    assert_has(last_seen(&shop.model), &["MINE"]);
}

#[tokio::test]
async fn an_old_write_is_remembered_and_takes_no_later_turns_place() {
    let topology = "history = 2\n".to_owned() + &desk("refund", "write", "");
    for first_speaker in [json!("c-1"), VISITOR] {
        let shop = Shop::open(&topology).await;
        shop.say(first_speaker, "refund A-1").await;
        for text in ["FIRST", "SECOND", "THIRD"] {
            shop.say("c-1", text).await;
        }
        for number in 2..9 {
            shop.say(format!("c-{number}"), "Hello").await;
        }
        let repeated = shop.say("c-1", "refund A-1").await;
        assert_ends(&repeated, Status::Waiting, "approval");
        assert_has(last_seen(&shop.model), &["SECOND", "THIRD"]);
        assert_lacks(last_seen(&shop.model), &["FIRST", "Hello"]);
    }
}

#[tokio::test]
async fn an_anonymous_run_that_is_resumed_sees_nothing_of_whoever_signed_in_since() {
    let shop = Shop::open(&desk("refund", "approval", "")).await;
    shop.say("c-1", "PRIVATE").await;
    let waiting = shop.say(VISITOR, "refund A-1").await;
    shop.say("c-1", "Hello").await;
    shop.runtime
        .decide(&waiting.pending[0].id, Decision::approve())
        .await
        .unwrap();
    assert_lacks(last_seen(&shop.model), &["PRIVATE"]);
}

#[tokio::test]
async fn only_the_customer_who_was_asked_confirms_in_any_spelling_of_their_id() {
    let keys = format!("{MINE}\napprover = \"customer\"");
    let shop = Shop::open(&desk("refund", "approval", &keys)).await;
    shop.say(42, "refund A-1").await;
    shop.say(VISITOR, "yes").await;
    shop.say("c-2", "yes").await;
    assert_eq!(shop.sent("refund"), 0);
    let confirmed = shop.say("42", "yes").await;
    assert_eq!(confirmed.actions[0].args["customer_id"], 42);
}

#[tokio::test]
async fn once_joins_only_the_same_write_of_the_same_customer() {
    for bound in [MINE, ""] {
        let shop = Shop::open(&desk("refund", "write", &format!("{ONCE}\n{bound}"))).await;
        shop.world
            .server
            .replies("refund", [(200, json!({"to": "CARD-OF-42"}))]);
        let last_result = || last_results(&shop.model).pop().unwrap();
        shop.say(42, "refund A-1 5").await;

        for (customer, text) in [("c-2", "refund A-1 5"), ("42", "refund A-1 30")] {
            shop.say(customer, text).await;
            assert_has(last_result(), &["Not run", "only once"]);
            assert_lacks(last_result(), &["CARD-OF-42"]);
        }
        shop.say("42", "refund A-1 5").await;
        assert_has(last_result(), &["CARD-OF-42", "not sent again"]);
        assert_eq!(shop.sent("refund"), 1);

        let replayed = shop.runtime.journal();
        let comparison = replayed
            .replay_against(shop.runtime.topology(), None)
            .await
            .unwrap();
        assert_eq!(comparison.divergences, []);
    }
}

#[tokio::test]
async fn a_once_key_is_the_same_in_any_spelling_of_an_id() {
    let keys = r#"once = { key = "context.customer_id", within = "1h" }"#;
    let shop = Shop::open(&desk("coupon", "write", keys)).await;
    shop.say(42, "coupon A-1").await;
    shop.say("42", "coupon A-2").await;
    assert_eq!(shop.sent("coupon"), 1);
}

#[tokio::test]
async fn a_call_that_joined_a_draft_is_not_told_that_an_edited_sum_was_its_own() {
    let shop = Shop::open(&desk("refund", "approval", ONCE)).await;
    let request = || from_customer("c-1", "refund A-1 30");
    let first = shop.runtime.run(request()).await.unwrap();
    let second = shop.runtime.run(request()).await.unwrap();
    assert_ends(&second, Status::Waiting, "joined");

    let edit = Decision::approve_with(json!({"order_id": "A-1", "amount": 5}));
    shop.runtime
        .decide(&first.pending[0].id, edit)
        .await
        .unwrap();
    shop.runtime.idle().await;
    let finished = shop.world.events(&second.run, "call_finished").await;
    assert_eq!(finished[0]["result"]["failure"], "refused");
    assert_eq!(shop.sent("refund"), 1);
}

#[tokio::test]
async fn the_declared_keys_say_who_it_is_and_a_bound_request_id_does_not() {
    let binds = "bind.member = \"context.member\"\nbind.trace = \"context.trace\"";
    let declared = "[customer]\nkeys = [\"tenant\", \"member\"]\n";
    let shop = Shop::open(&(desk("track", "read", binds) + declared)).await;
    let turns = [
        ("a", "m-1", true),
        ("a", "m-2", false),
        ("b", "m-1", false),
        ("a", "m-1", true),
    ];
    for (trace, (tenant, member, sees_first)) in turns.into_iter().enumerate() {
        let request = Request::new(format!("TURN-{trace}"))
            .conversation("shared")
            .context("tenant", tenant)
            .context("member", member)
            .context("trace", trace);
        shop.runtime.run(request).await.unwrap();
        assert_eq!(
            last_seen(&shop.model).contains("TURN-0"),
            sees_first,
            "turn {trace}"
        );
    }
}

#[tokio::test]
async fn forgetting_a_customer_erases_their_turns_before_the_sign_in_and_nobody_elses() {
    let shop = Shop::open(&desk("track", "read", MINE)).await;
    let turns = [
        (VISITOR, "EARLY-1"),
        (json!("c-1"), "LATE-1"),
        (VISITOR, "EARLY-2"),
        (json!("c-2"), "LATE-2"),
    ];
    for (customer, text) in turns {
        shop.say(customer, text).await;
    }
    let erased = shop
        .runtime
        .journal()
        .forget("customer_id", "c-1")
        .await
        .unwrap();
    assert_eq!(erased.runs, 2);
    assert_lacks(shop.world.stored().await, &["EARLY-1", "LATE-1"]);
    assert_has(shop.shown_to("c-2").await, &["EARLY-2", "LATE-2"]);
}

#[tokio::test]
async fn a_replay_and_its_cases_show_only_the_turns_that_the_run_saw() {
    let shop = Shop::open(&desk("track", "read", MINE)).await;
    shop.say("c-1", "PRIVATE").await;
    shop.say(VISITOR, "EARLY").await;
    let run = shop.say("c-2", "Hello").await.run;
    shop.say("c-2", "LATER").await;

    let journal = shop.runtime.journal();
    let prompt = journal.replay(&run).await.unwrap().remove(0).prompt;
    let cases = text_of(journal.to_cases(&run).await.unwrap());
    for shown in [prompt, cases] {
        assert_has(&shown, &["EARLY"]);
        assert_lacks(&shown, &["PRIVATE", "LATER"]);
    }
}

#[tokio::test]
async fn a_conversation_with_one_topology_is_no_history_of_another() {
    let shop = Shop::open(&desk("refund", "write", "")).await;
    shop.say("c-1", "refund A-1").await;

    let source = std::fs::read_to_string(shop.world.path("agents.toml")).unwrap();
    let live = Topology::parse(&source, shop.world.path("live.toml")).unwrap();
    let live = Runtime::builder(live).model("default", shop.model.clone());
    let live = live.start().await.unwrap();
    let request = from_customer("c-1", "refund A-1").conversation("shared");
    live.run(request).await.unwrap();
    assert_eq!(shop.sent("refund"), 2);
}

#[tokio::test]
async fn a_persons_reply_and_forgetting_leave_another_customer_with_that_person() {
    let shop = Shop::open(&desk("track", "read", "")).await;
    shop.say("c-1", "Hello").await;
    shop.runtime
        .journal()
        .take_over("shared", "mei")
        .await
        .unwrap();
    let first = shop.say("c-1", "Help").await;
    shop.say("c-2", "Help").await;

    shop.runtime.reply("shared", "mei", "Here.").await.unwrap();
    let inbox = shop
        .runtime
        .journal()
        .inbox(Default::default())
        .await
        .unwrap();
    let waiting: Vec<&str> = inbox.iter().map(|item| item.run.as_str()).collect();
    assert_eq!(waiting, [first.run.as_str()]);

    shop.runtime
        .journal()
        .forget("customer_id", "c-2")
        .await
        .unwrap();
    assert_eq!(shop.say("c-1", "Hello").await.status, Status::Escalated);
}
