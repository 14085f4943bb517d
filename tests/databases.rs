//! Tests that SQL tools behave alike on SQLite, MariaDB and PostgreSQL.

use agent_reach::{Outcome, Status};
use serde_json::{Value, json};

use crate::support::*;

/// Runs one query as a tool. Returns the run's outcome and the result of the call's last attempt.
async fn query(url: &str, permission: &str, query: &str, args: Value) -> (Outcome, Value) {
    let tool = format!(
        r#"
        [tools.t]
        permission = "{permission}"
        timeout = "2s"
        parameters = {{ properties.amount.type = "number", additionalProperties = true }}
        sql = {{ url = "{url}", max_rows = 2, query = {query:?} }}
        "#
    );
    let world = World::new().await;
    let source = format!("retries = 0\n{}{tool}", worker("desk", &["t"], ""));
    let outcome = world.run(&source, &calls([("t", args)]), "Hi").await;
    let result = world
        .events(&outcome.run, "call_finished")
        .await
        .pop()
        .map(|event| event["result"]["value"].clone());
    (outcome, result.unwrap_or_default())
}

/// Checks what must hold on every database. `sleep` is a statement that outlasts the tool's
/// timeout.
async fn behaves(url: &str, sleep: &str) {
    let run = async |permission: &str, text: &str, args| query(url, permission, text, args).await;
    let count = async || {
        run("read", "SELECT count(*) AS n FROM sales", json!({}))
            .await
            .1
    };
    let create = "DROP TABLE IF EXISTS sales; \
        CREATE TABLE sales (id INT PRIMARY KEY, item VARCHAR(40), paid DECIMAL(8, 2), day DATE)";
    assert_ends(&run("write", create, json!({})).await.0, Status::Done, "");

    let two = "INSERT INTO sales VALUES (:id + 10, 'a;b', 1, NULL); \
        INSERT INTO sales VALUES (:id, :item, :paid, :day)";
    let row =
        json!({"id": 1, "item": "水壶'; DROP TABLE sales --", "paid": 19.9, "day": "2026-01-31"});
    assert_eq!(run("write", two, row.clone()).await.1["rows_affected"], 2);
    assert_eq!(
        run(
            "read",
            "SELECT * FROM sales WHERE id = :id AND day >= :day",
            json!({"id": "1", "day": "2026-01-01"})
        )
        .await
        .1,
        json!([row])
    );

    let join = "SELECT a.id, b.id FROM sales a, sales b WHERE a.id < b.id";
    assert_eq!(
        run("read", join, json!({})).await.1,
        json!([{"id": 1, "id_2": 11}])
    );

    // The second statement breaks the primary key, so the first must be undone.
    let (half, _) = run("write", two, json!({"id": 11})).await;
    assert_eq!(half.status, Status::Done);
    assert_eq!(half.actions.len(), 0);
    assert_eq!(count().await, json!([{"n": 2}]));
    for text in ["DELETE FROM sales", "DROP TABLE sales"] {
        let outcome = run("read", text, json!({})).await.0;
        assert_ends(&outcome, Status::Escalated, "tool_failed");
    }
    let outcome = run("write", &format!("DELETE FROM sales; {sleep}"), json!({}))
        .await
        .0;
    assert_ends(&outcome, Status::Escalated, "tool_failed");
    assert_eq!(count().await, json!([{"n": 2}]));

    let many = run(
        "read",
        "SELECT a.id FROM sales a, sales b ORDER BY 1",
        json!({}),
    )
    .await
    .1;
    assert_eq!(many, json!([{"id": 1}, {"id": 1}]));
}

/// Checks that a write is made whole or not at all. `more` has further statements that must find an
/// order of the customer `:who`.
async fn rolls_back_what_finds_no_row(url: &str, more: &[&str]) {
    let create = "DROP TABLE IF EXISTS owned; DROP TABLE IF EXISTS payouts; \
        CREATE TABLE owned (id INT, who VARCHAR(9)); CREATE TABLE payouts (id INT)";
    query(url, "write", create, json!({})).await;
    let everywhere = [
        // This one changes no value, and still finds its row.
        "UPDATE owned SET id = id WHERE who = :who",
        "/* Theirs? */ delete FROM owned WHERE who = :who",
        "INSERT INTO owned SELECT id + 1, who FROM owned WHERE who = :who",
    ];
    let pay = "INSERT INTO payouts VALUES (1)";
    let mut paid = 0;
    for test in everywhere.iter().chain(more) {
        for text in [format!("{test}; {pay}"), format!("{pay}; {test}; SELECT 1")] {
            query(
                url,
                "write",
                "INSERT INTO owned VALUES (1, 'c-1')",
                json!({}),
            )
            .await;
            let (refused, said) = query(url, "write", &text, json!({"who": "c-2"})).await;
            assert_eq!(said, "no row matches, so nothing was changed", "{text}");
            assert!(refused.actions.is_empty());
            let (made, said) = query(url, "write", &text, json!({"who": "c-1"})).await;
            assert_eq!(made.actions.len(), 1, "{text}: {said}");
            paid += 1;
        }
    }
    let count = query(url, "read", "SELECT count(*) AS n FROM payouts", json!({})).await;
    assert_eq!(count.1, json!([{"n": paid}]));
}

/// MySQL has no `RETURNING`, though MariaDB does.
const DELETE_RETURNING: &str = "DELETE FROM owned WHERE who = :who RETURNING id";

/// An `UPDATE` after a `WITH`, which MariaDB does not have.
const UPDATE_AFTER_WITH: &str = "WITH theirs AS (SELECT id FROM owned WHERE who = :who) \
    UPDATE owned SET id = id WHERE id IN (SELECT id FROM theirs)";

#[tokio::test]
async fn sqlite_rolls_back_a_write_that_finds_no_row() {
    let world = World::new().await;
    world.sql("shop.db", "CREATE TABLE seen (id UNIQUE)").await;
    let url = format!("sqlite://{}", world.path("shop.db").display());
    rolls_back_what_finds_no_row(&url, &[UPDATE_AFTER_WITH, DELETE_RETURNING]).await;

    let may_skip = "INSERT INTO seen VALUES (1); INSERT OR IGNORE INTO seen VALUES (1)";
    let (_, result) = query(&url, "write", may_skip, json!({})).await;
    assert_eq!(result["rows_affected"], 1);
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_mariadb_rolls_back_a_write_that_finds_no_row() {
    let url = service("MYSQL");
    let (_, version) = query(&url, "read", "SELECT version()", json!({})).await;
    let more = if version.to_string().contains("MariaDB") {
        DELETE_RETURNING
    } else {
        UPDATE_AFTER_WITH
    };
    rolls_back_what_finds_no_row(&url, &[more]).await;
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_postgresql_rolls_back_a_write_that_finds_no_row() {
    let inside_with = "WITH theirs AS (UPDATE owned SET id = id WHERE who = :who RETURNING id) \
        INSERT INTO owned VALUES (2, 'c-3')";
    let more = [UPDATE_AFTER_WITH, DELETE_RETURNING, inside_with];
    rolls_back_what_finds_no_row(&service("POSTGRES"), &more).await;
}

#[tokio::test]
async fn sqlite_runs_sql_tools() {
    let world = World::new().await;
    world.sql("shop.db", "SELECT 1").await;
    let endless =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";
    behaves(
        &format!("sqlite://{}", world.path("shop.db").display()),
        endless,
    )
    .await;
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_mariadb_runs_sql_tools() {
    let url = service("MYSQL");
    behaves(&url, "SELECT SLEEP(30)").await;
    let types = "SELECT CAST(7 AS UNSIGNED) AS u, TIME '01:02:03' AS t, \
        TIMESTAMP '2026-01-31 01:02:03' AS at, :yes AS yes, :none AS none";
    let expected =
        json!([{"u": 7, "t": "1:02:03", "at": "2026-01-31 01:02:03", "yes": 1, "none": null}]);
    assert_eq!(
        query(&url, "read", types, json!({"yes": true})).await.1,
        expected
    );
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_postgresql_runs_sql_tools() {
    let url = service("POSTGRES");
    behaves(&url, "SELECT pg_sleep(30)").await;
    let id = "00000000-0000-0000-0000-000000000001";
    // A row holds the tool's permission, its query, the model's arguments and the result.
    for (permission, text, args, expected) in [
        (
            "read",
            "SELECT :id::uuid AS id, :doc::jsonb AS doc, :sum * 100 AS cents",
            json!({"id": id, "doc": {"a": [1]}, "sum": 19.9}),
            json!([{"id": id, "doc": {"a": [1]}, "cents": 1990.0}]),
        ),
        (
            "read",
            "SELECT id FROM sales WHERE item = ANY(:items)",
            json!({"items": ["a;b", "\"}"]}),
            json!([{"id": 11}]),
        ),
        (
            "read",
            "SELECT id FROM sales WHERE :id IS NULL OR id = :id",
            json!({"id": 1}),
            json!([{"id": 1}]),
        ),
        (
            "write",
            "UPDATE sales SET paid = 2 WHERE id = :id RETURNING day",
            json!({"id": 1}),
            json!({"rows_affected": 1, "rows": [{"day": "2026-01-31"}]}),
        ),
        (
            "write",
            "WITH gone AS (DELETE FROM sales WHERE id = 1 RETURNING id) SELECT id FROM gone",
            json!({}),
            json!({"rows_affected": 1, "rows": [{"id": 1}]}),
        ),
    ] {
        assert_eq!(query(&url, permission, text, args).await.1, expected);
    }
    let (outcome, said) = query(
        &url.replace("reach-password", "wrong-password"),
        "write",
        "SELECT 1",
        json!({}),
    )
    .await;
    assert_ends(&outcome, Status::Escalated, "tool_failed");
    assert_has(said.to_string(), &["password authentication failed"]);
}

/// Checks that a server's exact numbers pass through no float, on their way in or out.
async fn keeps_digits(url: &str) {
    let run = async |permission: &str, text: &str, args| query(url, permission, text, args).await;
    let create = "DROP TABLE IF EXISTS balances; \
        CREATE TABLE balances (id DECIMAL(22, 0), balance DECIMAL(30, 2))";
    run("write", create, json!({})).await;
    let row = json!({"id": "4200001234202612261357", "balance": "12345678901234567.89"});
    run("write", "INSERT INTO balances VALUES (:id, :balance)", row).await;
    let pay = "UPDATE balances SET balance = balance - :amount WHERE id = :id";
    for (id, amount) in [
        ("4200001234202612261357", json!(0.1)),
        ("4200001234202612261357", json!("10000000000000000.01")),
        ("4200001234202612261358", json!(5)),
    ] {
        run("write", pay, json!({"id": id, "amount": amount})).await;
    }
    assert_eq!(
        run("read", "SELECT * FROM balances", json!({})).await.1,
        json!([{"id": "4200001234202612261357", "balance": "2345678901234567.78"}])
    );
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_exact_numbers_and_bytes_are_not_changed() {
    keeps_digits(&service("POSTGRES")).await;
    keeps_digits(&service("MYSQL")).await;
    let bytes = "SELECT UNHEX('00ff10') AS id, CAST('水壶' AS BINARY) AS item";
    assert_eq!(
        query(&service("MYSQL"), "read", bytes, json!({})).await.1,
        json!([{"id": "\\x00ff10", "item": "水壶"}])
    );
}
