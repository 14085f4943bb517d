//! SQL tools and real databases: time zones, optional filters, poolers, and `reach check`.

use agent_reach::{Request, Status};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::*;

const SHANGHAI: &str = "[locale]\ntimezone = \"Asia/Shanghai\"\n";

/// A topology with the one SQL tool `t`. `more` follows its table.
fn source(url: &str, permission: &str, query: &str, more: &str) -> String {
    format!(
        r#"{}
        [tools.t]
        permission = "{permission}"
        parameters = {{ properties.n.type = "integer", additionalProperties = true }}
        sql.url = "{url}"
        sql.query = {query:?}
        {more}"#,
        worker("desk", &["t"], "")
    )
}

/// The result of one call of the tool `t`.
async fn result(source: &str, args: Value) -> Value {
    let world = World::new().await;
    let outcome = world.run(source, &calls([("t", args)]), "Hi").await;
    let mut finished = world.events(&outcome.run, "call_finished").await;
    finished.pop().unwrap()["result"]["value"].take()
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_queries_work_in_the_shops_time_zone() {
    let on_postgres = "SELECT extract(timezone FROM now())::int / 60 AS minutes";
    let on_mysql = "SELECT TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), NOW()) AS minutes";
    let own = format!("sql.timezone = \"Asia/Kolkata\"\n{SHANGHAI}");
    for (name, query) in [
        ("POSTGRES", on_postgres),
        ("PGBOUNCER", on_postgres),
        ("MYSQL", on_mysql),
    ] {
        for (more, minutes) in [(SHANGHAI, 480), (&own, 330)] {
            let found = result(&source(&service(name), "read", query, more), json!({})).await;
            assert_eq!(found, json!([{"minutes": minutes}]), "{name}");
        }
    }
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_postgresql_otherwise_keeps_its_own_time_zone() {
    let url = service("POSTGRES");
    let create = "CREATE ROLE in_tokyo LOGIN PASSWORD 'reach-password'; \
        ALTER ROLE in_tokyo SET timezone = 'Asia/Tokyo'";
    postgres::execute(&url, create).await;
    for (url, zone) in [
        (url.replace("//reach:", "//in_tokyo:"), "Asia/Tokyo"),
        (
            format!("{url}?options=-c%20TimeZone%3DAsia/Seoul"),
            "Asia/Seoul",
        ),
    ] {
        let query = "SELECT current_setting('TimeZone') AS zone";
        let found = result(&source(&url, "read", query, ""), json!({})).await;
        assert_eq!(found, json!([{"zone": zone}]));
    }
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_an_optional_filter_works_with_any_type_and_without_its_argument() {
    let create = "CREATE TYPE parcel_state AS ENUM ('sent', 'lost'); \
        CREATE TABLE parcels (id INT, code UUID, day DATE, state parcel_state, note TEXT); \
        INSERT INTO parcels VALUES \
            (1, '00000000-0000-0000-0000-000000000001', '2026-01-01', 'sent', 'fragile'), \
            (2, NULL, '2026-02-01', 'lost', 'heavy')";
    postgres::execute(&service("POSTGRES"), create).await;
    let query = "SELECT id FROM parcels WHERE (:id IS NULL OR id = :id) \
        AND (:code IS NULL OR code = :code) AND (:day IS NULL OR day >= :day) \
        AND (:state IS NULL OR state = :state) AND (:ids IS NULL OR id = ANY(:ids)) \
        AND note LIKE concat('%', :word, '%') ORDER BY id";
    for name in ["POSTGRES", "PGBOUNCER"] {
        for (args, ids) in [
            (json!({}), &[1, 2][..]),
            (json!({"id": "2", "day": null}), &[2]),
            (
                json!({"code": "00000000-0000-0000-0000-000000000001"}),
                &[1],
            ),
            (json!({"day": "2026-01-15", "state": "lost"}), &[2]),
            (json!({"ids": [1, 7], "word": "rag"}), &[1]),
        ] {
            let expected: Value = ids.iter().map(|id| json!({"id": id})).collect();
            let found = result(&source(&service(name), "read", query, ""), args).await;
            assert_eq!(found, expected, "{name}");
        }
    }
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_many_calls_share_the_few_sessions_of_a_pooler() {
    postgres::execute(&service("POSTGRES"), "CREATE TABLE pooled (n INT)").await;
    let url = service("PGBOUNCER");
    let write = "INSERT INTO pooled VALUES (:n); SELECT count(*) FROM pooled WHERE n = :n";
    let world = World::new().await;
    let model = calls([("t", json!({"n": 7}))]);
    let topology = format!(
        "retries = 0\n{}",
        source(&url, "write", write, "timeout = \"30s\"")
    );
    let runtime = world.start(&topology, &model).await;
    for outcome in join_all((0..24).map(|_| runtime.run(Request::new("Hi")))).await {
        assert_ends(&outcome.unwrap(), Status::Done, "");
    }
    let count = source(&url, "read", "SELECT count(*) AS n FROM pooled", "");
    assert_eq!(result(&count, json!({})).await, json!([{"n": 24}]));
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_the_store_works_through_a_pooler_in_session_mode() {
    let world = World::new().await;
    let url = service("PGBOUNCER").replace("/pooled", "/sessions");
    let source = format!("[store]\nurl = \"{url}\"\n{}", worker("desk", &[], ""));
    let outcome = world.run(&source, &script([say("Hello.")]), "Hi").await;
    assert_ends(&outcome, Status::Done, "");
}

#[tokio::test]
async fn check_prepares_each_query_on_sqlite_and_creates_nothing() {
    let world = World::new().await;
    world.write("shop.sql", "CREATE TABLE orders (id INT)");
    let check = async |query: &str, more: &str| {
        world.topology(&source("sqlite://shop.db", "write", query, more));
        world.reach(&["check"]).await
    };
    let init = "sql.init = \"shop.sql\"";
    for query in [
        "DELETE FROM orders WHERE id = :n",
        "CREATE TABLE later (id); INSERT INTO later VALUES (:n)",
    ] {
        assert_eq!(check(query, init).await.code, Some(0), "{query}");
    }
    for (query, cause) in [
        ("SELEC 1", "syntax error"),
        (
            "SELECT 1; UPDATE orders SET state = :n",
            "no such column: state",
        ),
    ] {
        let checked = check(query, init).await;
        assert_eq!(checked.code, Some(1));
        assert_has(&checked.out, &["✗ tools.t", cause]);
        assert_lacks(&checked.out, &["is valid"]);
    }

    let elsewhere = check("SELECT 1", "").await;
    assert_eq!(elsewhere.code, Some(0));
    assert_has(elsewhere.out, &["Not every query was tried"]);
    assert!(!world.path("shop.db").exists());
    world.sql("shop.db", "CREATE TABLE people (id INT)").await;
    assert_has(
        check("DELETE FROM orders", init).await.out,
        &["no such table"],
    );
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_a_live_check_prepares_each_query_and_runs_none() {
    for name in ["POSTGRES", "MYSQL"] {
        let url = service(name);
        let create = "CREATE TABLE checked (id INT); INSERT INTO checked VALUES (1)";
        result(&source(&url, "write", create, ""), json!({})).await;
        let world = World::new().await;
        let custom = "[models.default]\nprovider = \"custom\"\n";
        for (query, is_sound) in [
            ("DELETE FROM checked WHERE :n IS NULL OR id > :n + :n", true),
            ("DELETE FROM checked WHERE nothing_here = :n", false),
        ] {
            world.topology(&source(&url, "write", query, custom));
            assert_eq!(world.reach(&["check"]).await.code, Some(0));
            let checked = world.reach(&["check", "--live", "--json"]).await;
            assert_eq!(checked.json()["ok"], is_sound, "{}", checked.out);
            assert_eq!(checked.out.contains("nothing_here"), !is_sound);
        }
        let left = result(
            &source(&url, "read", "SELECT id FROM checked", ""),
            json!({}),
        )
        .await;
        assert_eq!(left, json!([{"id": 1}]));
    }
}
