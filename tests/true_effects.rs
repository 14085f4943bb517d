//! Tests that tools have the effects that were meant and no others, and that no value is lost
//! between a call and its backend.

use agent_reach::model::ModelReply;
use agent_reach::{Status, Topology};
use serde_json::json;

use crate::support::*;

#[cfg(unix)]
#[tokio::test]
async fn an_evaluation_sends_no_write_unless_it_is_told_to() {
    let world = World::new().await;
    let others = r#"
        [tools.touch]
        permission = "write"
        command = ["touch", "touched"]
        [tools.tell]
        permission = "write"
        chat = { service = "slack", url = "$WORLD/hook" }
    "#;
    world.topology(
        &(worker("desk", &["look", "refund", "touch", "tell"], "")
            + &tool("look", "read", "")
            + &tool("refund", "write", "ok_when = \"result.ok\"")
            + others),
    );
    world.server.replies("hook", [(200, json!("ok"))]);
    let steps = vec![
        call("look", "A-1"),
        call("refund", "A-1"),
        ModelReply::call("touch", json!({})),
        ModelReply::call("tell", json!({"text": "Refunded."})),
        say("Done."),
    ];
    world.serve_scripts([("desk", steps)]);
    let case = json!({"input": "Refund A-1.", "expect": "status == 'done' && size(actions) == 3"});
    world.write("cases.jsonl", case.to_string());
    let sent = || ["look", "refund", "hook"].map(|route| world.server.sent(route).len());

    let withheld = world.reach(&["eval", "cases.jsonl", "--json"]).await;
    assert_eq!(withheld.json()["completion_rate"], 1.0);
    assert_has(withheld.err, &["are not sent", "refund, tell, touch"]);
    assert_eq!(sent(), [1, 0, 0]);
    assert!(!world.path("touched").exists());

    world.reach(&["eval", "cases.jsonl", "--send-writes"]).await;
    assert_eq!(sent(), [2, 1, 1]);
    assert!(world.path("touched").exists());
}

#[test]
fn a_bound_argument_that_would_be_dropped_is_refused_at_load() {
    let load = |keys: &str| {
        let source = format!(
            "[models.default]\nprovider = \"custom\"\n{}[tools.t]\npermission = \"write\"\n\
             parameters = {ORDER}\nbind.who = \"context.customer_id\"\n{keys}",
            worker("desk", &["t"], "")
        );
        Topology::parse(&source, "agents.toml").map_err(|error| error.to_string())
    };
    let http = |rest: &str| format!("http = {{ method = \"POST\", url = \"http://h/{rest} }}\n");
    let sql = |query: &str| format!("sql = {{ url = \"sqlite://a.db\", query = \"{query}\" }}");
    let chat = |text: &str| {
        format!("chat = {{ service = \"slack\", url = \"http://h\", text = \"{text}\" }}")
    };
    let without = http(r#"", body = { order = "{order_id}" }"#);

    for (keys, fix) in [
        (without.clone(), "put `{who}` in its `body`"),
        (
            sql("DELETE FROM a WHERE id = :order_id -- :who"),
            "use `:who`",
        ),
        (
            r#"command = ["refund", "{order_id}"]"#.into(),
            "among its words",
        ),
        (chat("For who? {{ args.order_id }}"), "use `args.who`"),
    ] {
        assert_has(load(&keys).unwrap_err(), &["`who` is bound", fix]);
    }
    for keys in [
        http("\""),
        http(r#"", body = { for = ["customer {who}"] }"#),
        http(r#"{who}", body = { order = "{order_id}" }"#),
        without + "deny_when = \"!args.order_id.startsWith(args.who)\"",
        sql("DELETE FROM a WHERE who = :who"),
        r#"command = ["refund"]"#.into(),
        chat("{{ args.who }}"),
        chat("{{ args }}"),
    ] {
        load(&keys).unwrap();
    }
}

/// A tool that saves what `find` returned in the folder `out`.
const SAVE: &str = r#"
[tools.save]
permission = "write"
export = { folder = "out", from = ["find"] }
"#;

/// A world with three orders, and a tool `find` that returns at most so many of them.
async fn three_orders(max_rows: usize) -> (World, String) {
    let world = World::new().await;
    let seed = "CREATE TABLE orders (paid); INSERT INTO orders VALUES (1), (2), (4)";
    world.sql("shop.db", seed).await;
    let find = format!(
        "[tools.find]\npermission = \"read\"\nsql.url = \"sqlite://shop.db\"\n\
         sql.query = \"SELECT paid FROM orders\"\nsql.max_rows = {max_rows}\n"
    );
    (world, find)
}

#[tokio::test]
async fn a_template_does_not_count_or_sum_a_cut_result() {
    for (reply, whole) in [
        ("{{ calls[-1].result | length }}", "3"),
        ("{{ found.result | map(attribute='paid') | sum }}", "7"),
        (
            "{% if calls[0]['result'] %}some{% else %}none{% endif %}",
            "some",
        ),
        ("{{ count }}", "3"),
    ] {
        let keys = format!("done_when = \"calls.exists(c, c.ok)\"\nreply = \"{reply}\"");
        let define = "[define]\nfound = \"calls[0]\"\ncount = \"size(found.result)\"\n";
        let desk = worker("desk", &["find"], &keys) + define;
        let model = calls([("find", json!({}))]);

        let (world, find) = three_orders(3).await;
        let outcome = world.run(&(desk.clone() + &find), &model, "Hi").await;
        assert_eq!(outcome.answer.unwrap(), whole);

        let (world, find) = three_orders(2).await;
        let outcome = world.run(&(desk + &find), &model, "Hi").await;
        assert_ne!(outcome.status, Status::Done, "{outcome:?}");
        assert_has(outcome.error.unwrap(), &["was cut at `max_rows`"]);
    }
}

#[tokio::test]
async fn a_cut_result_is_named_to_the_model_and_neither_passes_a_rule_nor_is_exported() {
    let (world, find) = three_orders(2).await;
    let guard = "deny_when = \"calls[0].result.exists(row, row.paid == 4)\"";
    let source = worker("desk", &["find", "save", "refund"], "")
        + SAVE
        + &tool("refund", "write", guard)
        + &find;
    let model = calls([
        ("find", json!({})),
        ("save", json!({"name": "orders"})),
        ("refund", json!({"order_id": "A-1"})),
    ]);
    let outcome = world.run(&source, &model, "Hi").await;
    assert!(outcome.actions.is_empty());
    let results = last_results(&model);
    assert_has(
        &results[0],
        &[r#">[{"paid":1},{"paid":2}]<"#, "[Incomplete"],
    );
    assert_has(&results[1], &["the file would be incomplete"]);

    let model = calls([("find", json!({}))]);
    let judged = source.replace(
        "sql.max_rows",
        "ok_when = \"size(result) == 2\"\nsql.max_rows",
    );
    world.run(&judged, &model, "Hi").await;
    assert_has(&last_results(&model)[0], &["status=\"error\"", "was cut"]);
}

#[tokio::test]
async fn a_result_that_is_cut_at_8_mib_is_not_counted() {
    let world = World::new().await;
    world
        .server
        .replies("find", [(200, json!(["a".repeat(8 << 20), "b"]))]);
    let keys = "done_when = \"calls.exists(c, c.ok)\"\nreply = \"{{ calls[0].result | length }}\"";
    let source = worker("desk", &["find"], keys) + &tool("find", "read", "");
    let outcome = world
        .run(&source, &script([call("find", "A-1")]), "Hi")
        .await;
    assert_has(outcome.error.unwrap(), &["8 MiB"]);
}

#[tokio::test]
async fn an_export_has_a_records_row_or_a_pages_items() {
    let world = World::new().await;
    let source = worker("desk", &["find", "save"], "") + &tool("find", "read", "") + SAVE;
    let items = json!([{"n": 1}, {"n": 2}]);
    let cases = [
        (json!({"id": "A-1", "items": []}), "id,items\nA-1,[]\n"),
        (
            json!({"sku": "K", "total": 5, "tags": []}),
            "sku,total,tags\nK,5,[]\n",
        ),
        (json!({"id": 7, "lines": [{}]}), "id,lines\n7,[{}]\n"),
        (json!({"items": items, "errors": []}), "n\n1\n2\n"),
        (
            json!({"shop": "S", "orders": items, "notes": []}),
            "n\n1\n2\n",
        ),
        (json!({"facets": [{"a": 1}], "results": items}), "n\n1\n2\n"),
        (json!({"orders": [], "errors": [], "total_count": 0}), ""),
    ];
    for (number, (result, expected)) in cases.into_iter().enumerate() {
        world.server.replies("find", [(200, result)]);
        let model = calls([
            ("find", json!({"order_id": "A-1"})),
            ("save", json!({"name": number.to_string()})),
        ]);
        world.run(&source, &model, "Hi").await;
        let saved = std::fs::read_to_string(world.path(&format!("out/{number}.csv"))).unwrap();
        assert_eq!(saved.trim_start_matches('\u{feff}'), expected);
    }
}
