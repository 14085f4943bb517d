//! Tests of HTTP and SQL tools: how arguments reach the backend, and how results come back.

use agent_reach::Status;
use agent_reach::model::ModelReply;
use serde_json::json;

use crate::support::*;

/// A topology whose one tool, `t`, has this backend.
fn with_backend(permission: &str, backend: &str) -> String {
    worker("desk", &["t"], "")
        + &format!("[tools.t]\npermission = \"{permission}\"\nparameters = {ORDER}\n{backend}\n")
}

#[tokio::test]
async fn an_argument_stays_one_piece_of_the_url() {
    let world = World::new().await;
    let odd = ModelReply::call("t", json!({"order_id": "a../a b?c#d/订", "note": "x&y=z"}));
    let model = script([
        odd,
        call("t", ".."),
        call("t", ""),
        call("t", "../admin"),
        say("Done."),
    ]);
    let source = with_backend(
        "read",
        "http = { url = \"$WORLD/orders/{order_id}/state?v=1\" }",
    );
    world.run(&source, &model, "Hi").await;
    let targets: Vec<_> = world
        .server
        .sent("orders")
        .into_iter()
        .map(|sent| sent.target)
        .collect();
    assert_eq!(
        targets,
        ["/orders/a..%2Fa%20b%3Fc%23d%2F%E8%AE%A2/state?v=1&note=x%26y%3Dz"]
    );
    for refusal in &last_results(&model)[1..] {
        assert_has(refusal, &["`order_id` must not be"]);
    }
}

#[tokio::test]
async fn a_body_is_the_remaining_arguments_or_a_template() {
    let world = World::new().await;
    let model = script([
        ModelReply::call("t", json!({"order_id": "A\"1{amount}", "amount": 5})),
        say("Done."),
    ]);
    for body in [
        "",
        ", body = { text = \"Order {order_id}\", sums = [\"{amount}\"], note = \"{note}\" }",
    ] {
        let source = with_backend(
            "write",
            &format!("http = {{ method = \"POST\", url = \"$WORLD/t/{{order_id}}\"{body} }}"),
        );
        world.run(&source, &model, "Hi").await;
    }
    assert_eq!(
        world.server.bodies("t"),
        [
            json!({"amount": 5}),
            json!({"text": "Order A\"1{amount}", "sums": [5]})
        ]
    );
}

/// A world with `seed.sql`, which creates two orders.
async fn shop() -> World {
    let world = World::new().await;
    let seed = "CREATE TABLE orders (id UNIQUE, item, paid); \
        INSERT INTO orders VALUES ('A-1', 'KETTLE', 9.5), ('B-2', 'LAMP', NULL);";
    world.write("seed.sql", seed);
    world
}

/// A topology whose tool `t` runs this query on the database that [`shop`] seeds.
fn sql(permission: &str, query: &str) -> String {
    with_backend(
        permission,
        &format!(
            r#"
            timeout = "500ms"
            sql = {{ url = "sqlite://data/shop.db", init = "seed.sql", query = "{query}" }}
            "#
        ),
    )
}

async fn order_count(world: &World) -> i64 {
    sqlx::query_scalar("SELECT count(*) FROM orders")
        .fetch_one(&mut world.database("data/shop.db").await)
        .await
        .unwrap()
}

#[tokio::test]
async fn sql_arguments_stay_values() {
    let model = script([call("t", "x' OR '1'='1"), call("t", "A-1"), say("Done.")]);
    shop()
        .await
        .run(
            &sql(
                "read",
                "SELECT item, paid, :note AS note FROM orders WHERE id = :order_id",
            ),
            &model,
            "Hi",
        )
        .await;
    assert_eq!(
        last_results(&model),
        [
            "<result from=\"t\">[]</result>",
            r#"<result from="t">[{"item":"KETTLE","paid":9.5,"note":null}]</result>"#
        ]
    );
}

#[tokio::test]
async fn a_read_tool_cannot_write() {
    let world = shop().await;
    for query in [
        "DELETE FROM orders",
        "PRAGMA query_only = OFF; DELETE FROM orders",
    ] {
        let outcome = world
            .run(&sql("read", query), &script([call("t", "A-1")]), "Hi")
            .await;
        assert_ends(&outcome, Status::Escalated, "tool_failed");
    }
    assert_eq!(order_count(&world).await, 2);
}

#[tokio::test]
async fn a_write_is_all_or_nothing_and_a_constraint_goes_back_to_the_model() {
    let world = shop().await;
    let model = script([call("t", "A-1"), call("t", "C-3"), say("Done.")]);
    let two_inserts = "INSERT INTO orders (id) VALUES (:order_id || '-copy'); \
        INSERT INTO orders (id) VALUES (:order_id) RETURNING id";
    let outcome = world.run(&sql("write", two_inserts), &model, "Hi").await;
    assert_has(&last_results(&model)[0], &["UNIQUE"]);
    assert_eq!(
        outcome.actions[0].result,
        json!({"rows_affected": 2, "rows": [{"id": "C-3"}]})
    );
    assert_eq!(order_count(&world).await, 4);
}

#[tokio::test]
async fn an_endless_query_is_stopped_and_known_not_to_be_applied() {
    let world = shop().await;
    let endless = "DELETE FROM orders; \
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";
    let source = format!("retries = 1\n{}", sql("write", endless));
    let outcome = world.run(&source, &script([call("t", "A-1")]), "Hi").await;
    assert_ends(&outcome, Status::Escalated, "tool_failed");
    assert_eq!(order_count(&world).await, 2);
}

#[tokio::test]
async fn a_join_keeps_columns_of_one_name_and_a_write_to_no_row_is_no_action() {
    let world = shop().await;
    let model = script([call("t", "Z-9"), say("Done.")]);
    let source = sql(
        "read",
        "SELECT a.id, b.id FROM orders a, orders b WHERE a.id < b.id",
    );
    world.run(&source, &model, "Hi").await;
    assert_has(
        &last_results(&model)[0],
        &[r#"[{"id":"A-1","id_2":"B-2"}]"#],
    );
    let source = sql("write", "UPDATE orders SET paid = 0 WHERE id = :order_id");
    let outcome = world.run(&source, &model, "Hi").await;
    assert!(outcome.actions.is_empty());
    assert_has(&last_results(&model)[0], &["no row matches"]);
}

#[tokio::test]
async fn a_result_keeps_its_characters_and_digits() {
    let world = World::new().await;
    world.server.on("look", async |_| {
        // The state is 已发货 in GBK.
        let body = b"{\"state\": \"\xd2\xd1\xb7\xa2\xbb\xf5\", \
            \"ids\": [42000012345678901234567, 1e30, 7]}";
        let headers = [("content-type", "application/json; charset=GBK")];
        axum::response::IntoResponse::into_response((headers, &body[..]))
    });
    let tools = tool("look", "read", "") + &tool("refund", "write", "grounded = [\"order_id\"]");
    let near = "42000012345678901234999";
    let right = "42000012345678901234567";
    let model = script([
        call("look", "A-1"),
        call("refund", near),
        call("refund", right),
        say("Done."),
    ]);
    let source = worker("desk", &["look", "refund"], "") + &tools;
    world.run(&source, &model, "Hi").await;
    assert_has(
        &last_results(&model)[0],
        &[r#"{"state":"已发货","ids":["42000012345678901234567",1e+30,7]}"#],
    );
    assert_eq!(world.server.bodies("refund"), [json!({"order_id": right})]);
}

#[tokio::test]
async fn an_integer_is_sent_as_one_however_the_model_spells_it() {
    let world = World::new().await;
    let tool = r#"
        [tools.t]
        permission = "read"
        parameters.properties.id.type = "integer"
        http.url = "$WORLD/t/{id}"
    "#;
    let source = worker("desk", &["t"], "") + tool;
    world
        .run(&source, &calls([("t", json!({"id": 1001.0}))]), "Hi")
        .await;
    assert_eq!(world.server.sent("t")[0].target, "/t/1001");
}
