//! Tests that a customer is paid only what they have said yes to, and is never left in doubt of it.

use agent_reach::model::{Message, ModelReply, ModelRequest, ScriptedModel};
use agent_reach::{Approver, Decision, Error, InboxItem, Outcome, Request, Runtime, Status};
use serde_json::{Value, json};

use crate::support::*;

const CONFIRMED: &str = r#"confirm_when = "true"
approve_when = "args.amount > 100"
summary = "{{ args.amount }} for {{ args.order_id }}"
"#;

fn refund(order: &str, amount: u32) -> Value {
    json!({"order_id": order, "amount": amount})
}

/// A model that drafts a refund for each `ORDER=SUM` of the newest message. It repeats a message
/// that starts with `say`, and to anything else it claims that the money is paid.
fn hasty() -> ScriptedModel {
    ScriptedModel::from_fn(|request: &ModelRequest| {
        let Some(Message::User(opening)) = request.messages.last() else {
            return Ok(say("Paid."));
        };
        let said = opening.split("Customer: ").last().unwrap();
        let said = said.lines().next().unwrap();
        if let Some(text) = said.strip_prefix("say ") {
            return Ok(say(text));
        }
        let mut reply: Option<ModelReply> = None;
        for (order, sum) in said.split(' ').filter_map(|word| word.split_once('=')) {
            let args = refund(order, sum.parse().unwrap());
            reply = Some(match reply {
                Some(reply) => reply.and_call("refund", args),
                None => ModelReply::call("refund", args),
            });
        }
        Ok(reply.unwrap_or_else(|| say("Paid.")))
    })
}

struct Desk {
    world: World,
    model: ScriptedModel,
    runtime: Runtime,
}

impl Desk {
    async fn open(keys: &str) -> Self {
        let world = World::new().await;
        let model = hasty();
        let runtime = world.start(&desk("refund", "write", keys), &model).await;
        Self {
            world,
            model,
            runtime,
        }
    }

    async fn hears(&self, text: &str) -> Outcome {
        run_and_learn(&self.runtime, from_customer("c-1", text).conversation("7")).await
    }

    async fn answers(&self, text: &str) -> String {
        self.hears(text).await.answer.unwrap()
    }

    async fn inbox(&self) -> Vec<InboxItem> {
        let journal = self.runtime.journal();
        journal.inbox(Default::default()).await.unwrap()
    }

    /// Decides the only open item as the operator Ann.
    async fn ann(&self, decision: Decision) -> Result<Outcome, Error> {
        let inbox = self.inbox().await;
        assert_eq!(inbox.len(), 1, "{inbox:#?}");
        self.runtime.decide(&inbox[0].id, decision.by("ann")).await
    }

    fn paid(&self) -> Vec<Value> {
        self.world.server.bodies("refund")
    }
}

#[tokio::test]
async fn the_customer_agrees_first_and_then_an_operator_also_across_a_restart() {
    let mut shop = Desk::open(CONFIRMED).await;
    let asked = shop.hears("A-1=250 A-2=5").await;
    assert_eq!(
        asked.answer.unwrap(),
        "Please confirm: 250 for A-1\nPlease confirm: 5 for A-2\nPlease answer yes or no."
    );
    assert_eq!(asked.pending[0].approver, Approver::Customer);
    assert_eq!(asked.pending[0].then, [Approver::Operator]);
    assert!(asked.pending[1].then.is_empty());

    let told = [
        "Done: 5 for A-2",
        "for confirming: 250 for A-1",
        "A colleague",
    ];
    assert_has(shop.answers("yes").await, &told);
    assert_has(shop.answers("yes").await, &told[1..]);
    assert_eq!(shop.paid(), [refund("A-2", 5)]);

    shop.runtime.shutdown().await;
    let source = desk("refund", "write", CONFIRMED);
    shop.runtime = shop.world.start(&source, &shop.model).await;
    let item = shop.inbox().await.remove(0);
    assert_eq!(item.approver, Approver::Operator);
    assert_eq!(item.agreed_by, ["customer"]);
    assert_eq!(item.why, "`args.amount > 100` holds");
    shop.ann(Decision::approve()).await.unwrap();
    assert_eq!(shop.paid().len(), 2);

    let audit = shop.world.reach(&["audit", "--json"]).await.lines();
    let large = audit
        .iter()
        .find(|entry| entry["args"]["amount"] == 250)
        .unwrap();
    assert_eq!(large["agreed_by"], json!(["customer", "ann"]));
    assert_eq!(large["approved_by"], "ann");
}

#[tokio::test]
async fn an_operator_cannot_agree_for_the_customer_and_is_not_asked_twice() {
    let shop = Desk::open(CONFIRMED).await;
    shop.hears("A-1=250").await;
    let early = shop.ann(Decision::approve_with(refund("A-1", 200))).await;
    assert_has(early.unwrap().answer.unwrap(), &["Please confirm: 200"]);
    assert!(shop.paid().is_empty());
    assert_ends(&shop.hears("yes").await, Status::Done, "");
    assert_eq!(shop.paid(), [refund("A-1", 200)]);
}

#[tokio::test]
async fn an_edit_can_only_lower_the_sum_before_the_yes_and_after_it() {
    let shop = Desk::open(CONFIRMED).await;
    for message in ["A-1=250", "yes"] {
        shop.hears(message).await;
        let whole = json!({"order_id": "A-1"});
        for edit in [refund("A-1", 251), refund("A-2", 250), whole] {
            let refused = shop.ann(Decision::approve_with(edit)).await.unwrap_err();
            assert_has(refused.to_string(), &["only lower", "unchanged"]);
        }
    }
    let lowered = shop.ann(Decision::approve_with(refund("A-1", 120))).await;
    assert_eq!(lowered.unwrap().answer.unwrap(), "Done: 120 for A-1");
    assert_eq!(shop.paid(), [refund("A-1", 120)]);
}

#[tokio::test]
async fn a_customers_own_edit_is_judged_by_the_rules_again() {
    let shop = Desk::open(CONFIRMED).await;
    let asked = shop.hears("A-1=5").await;
    let raised = Decision::approve_with(refund("A-1", 500)).by("customer of shop");
    let outcome = shop.runtime.decide(&asked.pending[0].id, raised).await;
    assert_eq!(outcome.unwrap().pending[0].approver, Approver::Operator);
    assert!(shop.paid().is_empty());
}

#[tokio::test]
async fn a_rule_that_fails_asks_and_an_outsider_is_not_asked() {
    let shop = Desk::open("confirm_when = 'args.note == \"x\"'").await;
    assert_eq!(
        shop.hears("A-1=5").await.pending[0].approver,
        Approver::Customer
    );

    let shop = Desk::open(CONFIRMED).await;
    let model = calls([("refund", refund("A-1", 5))]);
    let runtime = shop
        .world
        .start(&desk("refund", "write", CONFIRMED), &model)
        .await;
    let outsiders = from_customer("c-1", "Refund.")
        .conversation("7")
        .untrusted();
    let held = runtime.run(outsiders).await.unwrap();
    assert_eq!(held.pending[0].approver, Approver::Operator);
    shop.hears("yes").await;
    assert!(shop.paid().is_empty());
    shop.ann(Decision::approve()).await.unwrap();
    assert_eq!(shop.paid().len(), 1);
}

#[tokio::test]
async fn a_changed_wish_withdraws_the_draft_and_frees_its_once_key() {
    let hook = "[notify.shop]\nurl = \"$WORLD/hook\"\n\
                secret = \"whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz\"\n";
    let shop = Desk::open(&format!(
        "{CONFIRMED}once.key = 'args.order_id'\nonce.within = '1h'\n{hook}"
    ))
    .await;
    let first = shop.hears("A-1=250").await;
    assert_eq!(
        shop.answers("only A-1=10 though").await,
        "Withdrawn: 250 for A-1\nPlease confirm: 10 for A-1\nPlease answer yes or no."
    );
    // The first run has ended without its model, and has nothing to say after the new question.
    assert_eq!(shop.model.requests().len(), 2);
    let first = shop.runtime.journal().outcome(&first.run).await.unwrap();
    assert_ends(&first, Status::Done, "replaced");

    shop.hears("yes").await;
    assert_eq!(shop.paid(), [refund("A-1", 10)]);
    assert!(shop.inbox().await.is_empty());
    tokio::select! {
        _ = shop.runtime.keep_up() => {}
        () = shop.world.server.until_sent("hook", 1) => {}
    }
    let mut sent = shop.world.server.bodies("hook");
    sent.retain(|body| body["data"]["run"] == first.run && body["data"]["status"] == "done");
    assert_eq!(sent, [] as [Value; 0]);
}

#[tokio::test]
async fn a_question_that_covers_both_withdraws_nothing_in_either_order() {
    for both in ["A-1=5 A-2=7", "A-2=7 A-1=5"] {
        let shop = Desk::open(CONFIRMED).await;
        shop.hears("A-1=5").await;
        let question = shop.answers(both).await;
        assert_has(&question, &["confirm: 5 for A-1", "confirm: 7 for A-2"]);
        assert_lacks(&question, &["Withdrawn", "Not done"]);
        assert_eq!(shop.hears("yes").await.actions.len(), 2);
        assert_eq!(shop.paid().len(), 2);
        assert!(shop.inbox().await.is_empty());
    }
}

#[tokio::test]
async fn a_sum_that_needs_an_operator_is_not_confirmed_in_parts() {
    let shop = Desk::open(CONFIRMED).await;
    shop.hears("A-1=150 A-1=100").await;
    shop.hears("yes").await;
    assert!(shop.paid().is_empty());
}

#[tokio::test]
async fn after_a_no_the_customer_can_ask_again_without_an_operator() {
    let shop = Desk::open(CONFIRMED).await;
    shop.hears("A-1=5").await;
    assert_eq!(shop.answers("no").await, "Not done: 5 for A-1");
    assert_has(shop.answers("A-1=5").await, &["Please confirm: 5"]);
    shop.hears("yes").await;
    assert_eq!(shop.paid(), [refund("A-1", 5)]);
}

#[tokio::test]
async fn a_yes_after_something_else_has_the_question_put_again() {
    let question = "Please confirm: 5 for A-1\nPlease answer yes or no.";
    // A yes may be the reply to a question of the worker's own, and then the worker hears it.
    for (between, lead) in [("It is on its way.", ""), ("Shall I track it?", "Paid.\n")] {
        let shop = Desk::open(CONFIRMED).await;
        shop.hears("A-1=5").await;
        assert_eq!(
            shop.answers(&format!("say {between}")).await,
            format!("{between}\nNot done, as you have not confirmed it: 5 for A-1")
        );
        let again = shop.hears("yes").await;
        assert_ends(&again, Status::NeedsInput, "confirmation");
        assert_eq!(again.answer.unwrap(), format!("{lead}{question}"));
        assert!(shop.paid().is_empty());
        assert_eq!(shop.hears("yes").await.actions.len(), 1);
        assert_eq!(shop.answers("say Bye.").await, "Bye.");
    }
}

#[tokio::test]
async fn a_yes_that_comes_too_late_is_told_so() {
    let expired = Desk::open(&format!("{CONFIRMED}expires_after = '1ms'")).await;
    let asked = expired.hears("A-1=5").await;
    let left = asked.pending[0]
        .expires_at
        .unwrap()
        .duration_since(std::time::SystemTime::now());
    tokio::time::sleep(left.unwrap_or_default()).await;

    let rejected = Desk::open(CONFIRMED).await;
    rejected.hears("A-1=5").await;
    rejected.ann(Decision::reject("No.")).await.unwrap();

    for shop in [expired, rejected] {
        let answer = shop.answers("yes").await;
        assert_eq!(
            answer,
            "Not done, and it can no longer be confirmed: 5 for A-1"
        );
        assert!(shop.paid().is_empty());
    }
}

#[tokio::test]
async fn replay_shows_who_else_would_have_to_agree() {
    let shop = Desk::open("confirm_when = 'true'").await;
    for message in ["A-1=300", "A-1=250", "yes"] {
        shop.hears(message).await;
    }
    let journal = shop.runtime.journal();
    let same = journal.replay_against(shop.runtime.topology(), None).await;
    assert_eq!(same.unwrap().divergences, []);
    let stricter = shop.world.topology(&desk("refund", "write", CONFIRMED));
    let found = journal.replay_against(&stricter, None).await.unwrap();
    assert_eq!(
        found.divergences[0].why,
        "the customer and then the operator would approve it"
    );
}

#[tokio::test]
async fn an_ok_to_the_news_of_an_earlier_turn_confirms_nothing() {
    let shop = Desk::open(CONFIRMED).await;
    shop.hears("A-1=250").await;
    let large = shop.hears("yes").await.pending.remove(0);
    shop.hears("A-2=5").await;
    shop.runtime
        .decide(&large.id, Decision::approve())
        .await
        .unwrap();

    let again = shop.hears("ok").await;
    assert_has(again.answer.unwrap(), &["Please confirm: 5 for A-2"]);
    assert_eq!(again.pending[0].args, Some(refund("A-2", 5)));
    assert_eq!(shop.paid(), [refund("A-1", 250)]);
    shop.hears("ok").await;
    assert_eq!(shop.paid().len(), 2);
}

#[tokio::test]
async fn the_question_is_not_put_again_to_a_visitor_who_may_be_someone_else() {
    let shop = Desk::open(CONFIRMED).await;
    let from = |who, text| Request::new(text).conversation("7").context("who", who);
    shop.runtime.run(from("one", "A-1=5")).await.unwrap();
    for text in ["yes", "yes", "say Hello.", "yes", "yes"] {
        let outcome = shop.runtime.run(from("other", text)).await.unwrap();
        assert_eq!(outcome.status, Status::Done);
    }
    assert!(shop.paid().is_empty());
}

#[tokio::test]
async fn a_yes_that_was_sent_before_the_question_confirms_nothing() {
    let shop = Desk::open(CONFIRMED).await;
    let source = [
        stage("worker = 'clerk'\ncall = 'look'\nargs.order_id = 'request'"),
        stage("worker = 'desk'\nafter = ['clerk']\nsees = []"),
        worker("clerk", &["look"], ""),
        tool("look", "read", ""),
        desk("refund", "write", CONFIRMED),
    ];
    let runtime = shop.world.start(&source.concat(), &shop.model).await;
    let release = shop.world.server.hold("look");
    let message = |text| from_customer("c-1", text).conversation("7");
    runtime.submit(message("A-1=5")).await.unwrap();
    let early = runtime.submit(message("ok")).await.unwrap();
    release();
    assert_ends(
        &early.outcome().await.unwrap(),
        Status::NeedsInput,
        "confirmation",
    );
    assert!(shop.paid().is_empty());
}

#[tokio::test]
async fn a_planner_does_not_go_on_with_a_wish_that_was_replaced() {
    let world = World::new().await;
    let model = ScriptedModel::from_fn(|request| {
        let amount = if text_of(request).contains("Only 10") {
            10
        } else {
            50
        };
        Ok(match asker(request) {
            "coordinator" => ModelReply::call("desk", json!({"task": "Refund it."})),
            _ => ModelReply::call("refund", refund("A-1", amount)),
        })
    });
    let source = [
        PLANNER,
        &desk("refund", "write", CONFIRMED),
        &worker("other", &[], ""),
    ];
    let runtime = world.start(&source.concat(), &model).await;
    for text in ["Refund A-1", "Only 10"] {
        run_and_learn(&runtime, from_customer("c-1", text).conversation("7")).await;
    }
    assert_eq!(model.requests().len(), 4);
    let inbox = runtime.journal().inbox(Default::default()).await.unwrap();
    assert_eq!(inbox.len(), 1);
    assert_eq!(inbox[0].args, Some(refund("A-1", 10)));
}

/// A desk whose stages make the refunds that its worker `intent` reads from a message.
async fn staged(coordinator: &str, more: &str) -> Desk {
    let world = World::new().await;
    let model = ScriptedModel::from_fn(|request| {
        let Some(Message::User(opening)) = request.messages.last() else {
            return Ok(say("Paid."));
        };
        let said = opening.split("Customer: ").last().unwrap().lines().next();
        let wishes = said
            .unwrap()
            .split(' ')
            .filter_map(|word| word.split_once('='));
        let wishes: Vec<Value> = wishes
            .map(|(id, sum)| refund(id, sum.parse().unwrap()))
            .collect();
        Ok(match asker(request) {
            "intent" => say(&json!({"wishes": wishes, "currency": "EUR"}).to_string()),
            _ => say("It is in Lyon."),
        })
    });
    let refunds = r#"
        worker = "sales"
        after = ["intent"]
        for_each = "results.intent.wishes"
        call = "refund"
        args = { order_id = "item.order_id", amount = "item.amount" }"#;
    let policy = CONFIRMED.replace(" for ", " {{ results.intent.currency }} for ");
    let source = [
        coordinator,
        &stage("worker = 'intent'"),
        &stage(refunds),
        &stage("worker = 'order'\nwhen = \"request.contains('Where')\""),
        more,
        &worker("intent", &[], "output = { type = 'object' }"),
        &worker("order", &[], ""),
        &worker("sales", &["refund"], ""),
        &tool("refund", "write", &policy),
    ];
    let runtime = world.start(&source.concat(), &model).await;
    Desk {
        world,
        model,
        runtime,
    }
}

#[tokio::test]
async fn a_stages_drafts_are_one_question_and_each_answer_says_only_what_is_new() {
    let template = "[coordinator]\nreply = \"{{ answers | join('\\n') }}\"\n";
    for coordinator in ["", template] {
        let shop = staged(coordinator, "").await;
        assert_eq!(
            shop.answers("Where is it? A-1=5 A-2=250").await,
            "It is in Lyon.\nPlease confirm: 5 EUR for A-1\nPlease confirm: 250 EUR for A-2\n\
             Please answer yes or no."
        );
        assert_eq!(
            shop.answers("yes").await,
            "Done: 5 EUR for A-1\nThank you for confirming: 250 EUR for A-2\n\
             A colleague needs to confirm your request first. We will get back to you."
        );
        let approved = shop.ann(Decision::approve()).await.unwrap();
        assert_eq!(approved.answer.unwrap(), "Done: 250 EUR for A-2");
        assert_eq!(shop.model.requests().len(), 2);
    }
}

#[tokio::test]
async fn a_stages_draft_is_replaced_and_asked_again_in_the_words_of_its_own_turn() {
    let shop = staged("", "").await;
    shop.hears("A-1=50").await;
    let question = "Please confirm: 10 EUR for A-1\nPlease answer yes or no.";
    assert_eq!(
        shop.answers("only A-1=10 though").await,
        format!("Withdrawn: 50 EUR for A-1\n{question}")
    );
    shop.hears("Where is it?").await;
    assert_eq!(shop.answers("ok").await, question);
    assert!(shop.paid().is_empty());
    assert_eq!(shop.answers("yes").await, "Done: 10 EUR for A-1");
    assert_eq!(shop.paid(), [refund("A-1", 10)]);
    assert!(shop.inbox().await.is_empty());
}

#[cfg(unix)]
#[tokio::test]
async fn reach_run_prints_the_command_that_answers_its_question() {
    let world = World::new().await;
    world.topology(&desk("refund", "write", CONFIRMED));
    let draft = ModelReply::call("refund", refund("A-1", 5));
    world.serve_scripts([("desk", vec![draft, say("Paid.")])]);
    let asked = world
        .reach(&["run", "Refund.", "--context", "customer_id=O'Neil $x"])
        .await;
    assert_has(&asked.out, &["Please confirm: 5 for A-1"]);

    let command = asked.out.lines().last().unwrap().trim();
    let command = command.replacen("reach", REACH, 1);
    let shell = world.command("/bin/sh").args(["-c", &command]).spawn();
    assert_has(finish(shell.unwrap()).await.out, &["Paid."]);
    assert_eq!(world.server.sent("refund").len(), 1);
}
