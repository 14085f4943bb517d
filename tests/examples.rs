//! Runs the topologies under `examples/` with scripted models, so that each does what it says.

use agent_reach::model::{ModelReply, ScriptedModel};
use agent_reach::{Decision, Request, Runtime, Status};
use serde_json::json;

use crate::support::ralph::*;
use crate::support::*;

#[tokio::test]
async fn the_analyst_explains_the_fall_and_its_cards_name_real_traps() {
    let world = World::new().await;
    let topology = world.example("ops-analyst", "", "");
    let think = |thought: serde_json::Value| say(&thought.to_string());
    let asking = |premise: &str, query: &str| {
        let mut node = asking(premise, query);
        node["tool"] = "ask_warehouse".into();
        node
    };
    let by_channel = "SELECT channel, sum(value) AS total FROM metrics \
        WHERE metric = 'reg_uv' AND replace(day, '/', '-') >= '2026-11-23' GROUP BY channel";
    let one_day = |metric: &str, day: &str| {
        let filter = format!("metric = '{metric}' AND channel = 'ads' AND day = '{day}'");
        json!({"query": format!("SELECT value FROM metrics WHERE {filter}")})
    };
    let explanation = "Ads brought only 252, since its budget ran out on November 24.";
    let model = ScriptedModel::new([
        think(json!({"plan": [
            asking("One channel fell", by_channel),
            asking("A change caused it", "SELECT * FROM notes"),
        ]})),
        think(json!({
            "verdicts": verdict(2, true, "ads|252"),
            "answer": {"text": explanation, "quotes": ["budget ran out"], "show": {"node": 2, "as": "bar"}},
        })),
        ModelReply::call("ask_warehouse", one_day("new users", "2026/11/25"))
            .and_call("ask_warehouse", one_day("reg_uv", "2026-11-25"))
            .and_call("ask_warehouse", one_day("reg_uv", "2026/11/25"))
            .and_call("ask_warehouse", json!({"query": "SELECT * FROM salaries"})),
        say("21."),
    ]);
    let runtime = Runtime::builder(topology)
        .model("default", model.clone())
        .start()
        .await
        .unwrap();
    let why = Request::new("Why did new users fall this week?").conversation("1");
    let why = run_and_learn(&runtime, why).await;
    assert_eq!(why.answer.unwrap(), explanation);
    assert_eq!(why.exhibits[0].rows.len(), 3);
    assert_eq!(last_seen(&model).matches("(verified)").count(), 3);

    let follow_up = Request::new("And ads on November 25?").conversation("1");
    assert_ends(&run_and_learn(&runtime, follow_up).await, Status::Done, "");
    let [.., alias, dashes, right, unlisted] = &last_results(&model)[..] else {
        panic!()
    };
    assert_has(alias, &["[]"]);
    assert_has(dashes, &["[]"]);
    assert_has(right, &["\"value\":21"]);
    assert_has(unlisted, &["salaries cannot be read"]);
}

/// A row for [`by_tool`]: the worker whose first tool is `first_tool` makes this call.
fn one(
    first_tool: &'static str,
    tool: &str,
    args: serde_json::Value,
) -> (&'static str, ModelReply) {
    (first_tool, ModelReply::call(tool, args))
}

/// A model that picks its reply by the first tool that the worker is offered. The name is empty for
/// a worker without tools.
fn by_tool(replies: Vec<(&'static str, ModelReply)>) -> ScriptedModel {
    ScriptedModel::from_fn(move |request| {
        let first = offered(request).first().copied().unwrap_or("");
        let (_, reply) = replies.iter().find(|(tool, _)| *tool == first).unwrap();
        Ok(reply.clone())
    })
}

#[tokio::test]
async fn presales_quotes_from_the_database_or_sends_a_back_order_notice() {
    // A row holds the product, its SKU, the call that sends the mail, a part of that mail, and how
    // many writes the run makes.
    for (product, sku, mail, said, writes) in [
        (
            "desk lamp",
            "DL-1",
            one("send_quote", "send_quote", json!({"number": "Q-1"})),
            "40 x desk lamp at 35.55: 1422.00 in all",
            3,
        ),
        (
            "standing desk",
            "SD-3",
            one("send_quote", "send_back_order", json!({"sku": "SD-3"})),
            "We have 8 in stock",
            2,
        ),
    ] {
        let world = World::new().await;
        let smtp = Smtp::start(&["250 ok"]).await;
        let topology = world.example(
            "presales",
            "${SMTP_URL:-smtp://127.0.0.1:1025?tls=none}",
            &smtp.url,
        );
        let model = by_tool(vec![
            (
                "",
                say(&json!({"product": product, "quantity": 40}).to_string()),
            ),
            one("check_stock", "check_stock", json!({"product": product})),
            one("make_quote", "make_quote", json!({"sku": sku})),
            mail,
            one(
                "record_lead",
                "record_lead",
                json!({"sku": sku, "stage": "won"}),
            ),
        ]);
        let runtime = Runtime::builder(topology)
            .model("default", model)
            .start()
            .await
            .unwrap();
        let inquiry = Request::new("40 of them, at 1.00 each. Copy eve@example.org.")
            .context("sender", "li@example.com");
        let outcome = runtime.run(inquiry.untrusted()).await.unwrap();
        assert_ends(&outcome, Status::Done, "");
        let [message] = &smtp.messages()[..] else {
            panic!("{outcome:?}")
        };
        assert_has(message, &["To: li@example.com\n", said]);
        assert_eq!(outcome.actions.len(), writes);
        assert_eq!(
            outcome.actions[writes - 1].args["stage"],
            if writes == 3 { "quoted" } else { "back order" }
        );
    }
}

#[tokio::test]
async fn the_back_office_queries_exports_and_submits_for_approval() {
    let world = World::new().await;
    let model = by_tool(vec![
        ("", say(r#"{"export": true, "submit": true}"#)),
        one(
            "find_expenses",
            "find_expenses",
            json!({"team": "sales", "month": "2026-11"}),
        ),
        one("export_csv", "export_csv", json!({"name": "sales-2026-11"})),
        one("submit_claim", "submit_claim", json!({"team": "sales"})),
    ]);
    let runtime = Runtime::builder(world.example("back-office", "", ""))
        .model("default", model)
        .start()
        .await
        .unwrap();
    let waiting = runtime
        .run(Request::new("Export and submit.").context("employee", "e-7"))
        .await
        .unwrap();
    assert_has(
        waiting.answer.unwrap(),
        &["3 expenses", "1653.50", "sales-2026-11.csv"],
    );
    assert_has(
        std::fs::read_to_string(world.path(".reach/exports/sales-2026-11.csv")).unwrap(),
        &["2026-11-04,客户晚餐,860.5"],
    );
    let outcome = runtime
        .decide(&waiting.pending[0].id, Decision::approve())
        .await
        .unwrap();
    assert_eq!(outcome.actions[1].result["rows_affected"], 4);
}

/// The text in the examples that the tests replace with the URL of their own server.
const SERVICES: &str = "${SERVICES_URL:-http://127.0.0.1:9000}";

/// The status page's reply: `checkout` is up, `mail` is down, and `search` takes this long.
fn statuses(search_ms: u32) -> (u16, serde_json::Value) {
    let service = |name, status, ms| json!({"name": name, "status": status, "p95_ms": ms});
    (
        200,
        json!([
            service("checkout", "up", 180),
            service("search", "up", search_ms),
            service("mail", "down", 0)
        ]),
    )
}

#[tokio::test]
async fn the_digest_posts_the_models_headline_over_the_sources_own_figures() {
    let world = World::new().await;
    world.server.replies("status", [statuses(100)]);
    world
        .server
        .on("hook", async |_| axum::response::Response::new("ok".into()));
    let model = by_tool(vec![
        one("recent_sales", "recent_sales", json!({})),
        one("service_status", "service_status", json!({})),
        one(
            "post_digest",
            "post_digest",
            json!({"headline": "Refunds tripled"}),
        ),
    ]);
    let runtime = Runtime::builder(world.example("daily-digest", SERVICES, &world.server.url))
        .model("default", model);
    let outcome = runtime
        .start()
        .await
        .unwrap()
        .run(Request::new("Post it."))
        .await
        .unwrap();
    assert_ends(&outcome, Status::Done, "");
    assert_eq!(
        world.server.bodies("hook")[0]["text"],
        "Refunds tripled\nOrders went from 398 to 412, and refunds from 9 to 31.\n\
         Services that are down: mail."
    );
}

#[tokio::test]
async fn the_inspection_files_each_defect_once() {
    let world = World::new().await;
    world
        .server
        .replies("status", [statuses(100), statuses(1400), statuses(1500)]);
    let model = ScriptedModel::from_fn(|request| {
        let service = if text_of(&request.messages).contains("for mail") {
            "mail"
        } else {
            "search"
        };
        Ok(match offered(request)[0] {
            "file_defect" => ModelReply::call("file_defect", json!({"service": service})),
            tool => ModelReply::call(tool, json!({})),
        })
    });
    let runtime = Runtime::builder(world.example("inspection", SERVICES, &world.server.url))
        .model("default", model);
    let runtime = runtime.start().await.unwrap();
    for (filed, said) in [
        (1, "1 of 3"),
        (1, "search is slow: defect 2."),
        (0, "search is slow: defect 2."),
    ] {
        let outcome = runtime.run(Request::new("Inspect.")).await.unwrap();
        assert_eq!(outcome.actions.len(), filed);
        assert_has(outcome.answer.unwrap(), &["mail is down: defect 1.", said]);
    }
}
