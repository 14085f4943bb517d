//! Tests that a customer is spoken to in their language, and that dates are the shop's.
//!
//! Which language a message is in, and which replies are a yes, are tested beside their code.

use agent_reach::{Decision, Request, Status, Topology};
use chrono::{Duration, Utc};
use serde_json::json;

use crate::support::node::*;
use crate::support::*;

const SUMMARY: &str = r#"
approver = "customer"
summary.en = "a refund of {{ args.amount | money }}"
summary.de = "eine Erstattung von {{ args.amount | money }}"
summary.ja = "{{ args.amount | money }} の返金"
"#;

fn refunding() -> agent_reach::model::ScriptedModel {
    calls([("refund", json!({"order_id": "A-1", "amount": 39.5}))])
}

fn replying(template: &str) -> String {
    let pipeline =
        format!("[coordinator]\nreply = {template}\npipeline = [{{ worker = 'desk' }}]\n");
    pipeline + &worker("desk", &[], "")
}

#[tokio::test]
async fn each_language_is_asked_with_its_own_yes_and_no_and_both_work() {
    for (message, asked, yes, no) in [
        (
            "refund A-1 please",
            "Please confirm: a refund of 39.50",
            "yes",
            "no",
        ),
        ("A-1 我要退款", "请确认：a refund of 39.50", "是", "否"),
        (
            "quiero un reembolso de A-1",
            "confirme: a refund",
            "sí",
            "no",
        ),
        ("je veux un remboursement, A-1", "confirmer", "oui", "non"),
        (
            "bitte A-1 erstatten",
            "Sie: eine Erstattung von 39,50",
            "ja",
            "nein",
        ),
        (
            "quero um reembolso do A-1",
            "confirme: a refund",
            "sim",
            "não",
        ),
        ("voglio un rimborso per A-1", "confermare", "sì", "no"),
        ("A-1を返金してください", "39.50 の返金", "はい", "いいえ"),
    ] {
        let world = World::new().await;
        let source = desk("refund", "approval", SUMMARY);
        let runtime = world.start(&source, &refunding()).await;
        for (reply, sent) in [(no, 0), (yes, 1)] {
            let turn = |text: &str| runtime.run(Request::new(text).conversation(reply));
            let question = turn(message).await.unwrap();
            assert_has(question.answer.unwrap(), &[asked, yes, no]);
            let decided = turn(reply).await.unwrap();
            assert_eq!(decided.run, question.run, "{reply}");
            assert_eq!(world.server.sent("refund").len(), sent, "{reply}");
        }
    }
}

#[tokio::test]
async fn a_language_without_texts_gets_the_shops_and_then_english() {
    for (shops, expected) in [
        ("de", "Nicht ausgeführt: eine Erstattung von 39,50"),
        ("ko", "Not done: a refund of 39.50"),
    ] {
        let world = World::new().await;
        let tool = desk("refund", "approval", SUMMARY);
        let source = format!("[locale]\nlanguage = '{shops}'\n{tool}");
        let runtime = world.start(&source, &refunding()).await;
        let waiting = runtime
            .run(Request::new("верните деньги за A-1"))
            .await
            .unwrap();
        let rejected = runtime.decide(&waiting.pending[0].id, Decision::reject("No."));
        assert_eq!(rejected.await.unwrap().answer.as_deref(), Some(expected));
    }
}

#[tokio::test]
async fn the_hosts_language_goes_before_the_messages_and_those_before_the_shops() {
    let world = World::new().await;
    let reply = replying("'{{ language }} {{ language_name }} {{ 5 | money }}'");
    let source = format!("[locale]\nlanguage = 'it'\n{reply}");
    let runtime = world.start(&source, &script([say("Hello.")])).await;
    let turn = |text: &str| Request::new(text).conversation("one");
    for (request, expected) in [
        (turn("A-1001"), "it Italian 5,00"),
        (turn("주문 취소해 주세요"), "ko Korean 5.00"),
        (turn("ok"), "ko Korean 5.00"),
        (
            turn("where is it").context("language", "pt_BR"),
            "pt Portuguese 5,00",
        ),
        (
            turn("where is it").context("language", "auto"),
            "en English 5.00",
        ),
        (
            Request::new("ja").earlier("Wo ist mein Paket?", "A-1?"),
            "de German 5,00",
        ),
    ] {
        let outcome = runtime.run(request).await.unwrap();
        assert_eq!(outcome.answer.as_deref(), Some(expected));
    }
}

#[tokio::test]
async fn a_chat_message_goes_by_its_argument_language() {
    let world = World::new().await;
    let post = r#"
        [tools.post]
        permission = "write"
        parameters = { type = "object", properties = { language = { type = "string" } } }
        bind = { language = "language" }
        chat.service = "slack"
        chat.url = "$WORLD/post"
        chat.text = { en = "Thank you", fr = "Merci" }
    "#;
    let source = worker("desk", &["post"], "") + post;
    world
        .run(&source, &calls([("post", json!({}))]), "où est mon colis")
        .await;
    assert_eq!(world.server.bodies("post")[0]["text"], "Merci");
}

#[test]
fn a_wrong_language_or_text_is_refused_with_its_fix() {
    for (keys, fix) in [
        ("[locale]\nlanguage = 'German'", "such as `en`"),
        ("[locale]\ntimezone = 'Asia/Shangai'", "Asia/Shanghai"),
        (
            "[notices]\nfailed = { zh-CN = 'x' }",
            "write `zh` for `zh-CN`",
        ),
        ("[notices]\nfailed = { jp = 'x' }", "`jp` is not a language"),
        ("[notices]\nfailed = {}", "has no text"),
        ("[notices]\nfailed = 3", "a template in quotes"),
        (
            "[notices]\nfailed = { en = 'x', de = '{{ 1 | mony }}' }",
            "no filter `mony`",
        ),
        (
            "[notices]\nfailed = { en = 'x', de = '{{ reqest }}' }",
            "`request`",
        ),
    ] {
        let source = format!("[models.default]\nprovider = 'custom'\n[workers.desk]\n{keys}");
        let error = Topology::parse(&source, "agents.toml").unwrap_err();
        assert_has(error.to_string(), &[fix]);
    }
}

#[tokio::test]
async fn models_and_templates_get_the_shops_date() {
    // The two zones are 25 hours apart, so at any time one of them has another date than UTC.
    for (zone, hours, offset) in [
        ("Pacific/Kiritimati", 14, "+14:00"),
        ("Pacific/Pago_Pago", -11, "-11:00"),
    ] {
        let today = || {
            (Utc::now() + Duration::hours(hours))
                .date_naive()
                .to_string()
        };
        let source = format!("[locale]\ntimezone = '{zone}'\n{}", replying("'{{ now }}'"));
        let model = script([say("Hello.")]);
        let before = today();
        let outcome = World::new().await.run(&source, &model, "Hi").await;
        assert_ends(&outcome, Status::Done, "");
        assert!(outcome.answer.unwrap().ends_with(offset));
        let seen = last_seen(&model);
        assert!(seen.contains(&before) || seen.contains(&today()), "{seen}");
    }
}

#[tokio::test]
async fn a_schedules_own_zone_wins_in_its_runs() {
    let world = World::new().await;
    let schedule = r#"
        [locale]
        timezone = "Asia/Tokyo"
        [[schedules]]
        name = "round"
        cron = "* * * * * *"
        timezone = "Asia/Kolkata"
        input = "Look."
        [coordinator]
        pipeline = [{ worker = "desk", task = "It is {{ now }}." }]
    "#;
    world.topology(&format!("{KEYS}{schedule}{}", desk("look", "read", "")));
    world.serve_scripts([("desk", vec![call("look", "A-1"), say("Done.")])]);
    let _node = world.serve().await;
    world.server.until_sent("look", 2).await;
    assert_has(world.stored().await, &["+05:30."]);
}
