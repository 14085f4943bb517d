//! Tools with `sql.tables`, whose statements the model writes.

use agent_reach::model::ModelReply;
use agent_reach::{Status, Topology};
use serde_json::json;

use crate::support::warehouse::*;
use crate::support::*;

/// What a query reads on either database, with a part of its result.
const READS: [(&str, &str); 11] = [
    (
        "SELECT channel, sum(heads) AS n FROM signups GROUP BY 1 ORDER BY 1",
        r#""n":7100"#,
    ),
    (
        "select MAX(s.heads) as n from SIGNUPS s; -- the most",
        r#""n":4000"#,
    ),
    ("SELECT * FROM \"teams\" /* a view */", "growth"),
    (
        "WITH a AS (SELECT * FROM signups), b AS (SELECT * FROM a) SELECT min(heads) FROM b",
        "610",
    ),
    (
        "WITH salaries AS (SELECT team AS who FROM teams) SELECT who FROM salaries",
        "growth",
    ),
    (
        "SELECT heads - lag(heads) OVER (PARTITION BY channel ORDER BY day) AS n FROM signups ORDER BY channel, day LIMIT 2",
        "-900",
    ),
    (
        "SELECT count(*) FILTER (WHERE heads > 1000) AS n FROM signups",
        r#""n":2"#,
    ),
    (
        "SELECT 'it''s; -- a \\' AS 说明 FROM teams",
        r#""说明":"it's; -- a \\""#,
    ),
    (
        "SELECT CAST(heads AS text) || '!' AS n FROM signups WHERE heads IN (610, 1) AND day LIKE '2026-%'",
        "610!",
    ),
    (
        "SELECT team FROM teams WHERE EXISTS (SELECT 1 FROM signups) UNION ALL SELECT 'x'",
        "growth",
    ),
    (
        "SELECT round(100.0 * 1 / 8, 1) AS n, CASE WHEN 1 <> 2 THEN 'y' END AS m",
        r#""n":12.5"#,
    ),
];

/// What is refused on either database.
const REFUSED: [&str; 30] = [
    "SELECT * FROM salaries",
    "SELECT * FROM \"salaries\"",
    "SELECT * FROM 'salaries'",
    "SELECT * FROM/**/SALARIES",
    "SELECT * FROM (salaries)",
    "SELECT * FROM signups, salaries",
    "SELECT * FROM signups JOIN (teams CROSS JOIN salaries) ON TRUE",
    "SELECT (SELECT who FROM salaries) FROM signups",
    "SELECT team FROM teams UNION SELECT who FROM salaries",
    "SELECT team FROM teams ORDER BY (SELECT who FROM salaries)",
    "SELECT team FROM teams LIMIT (SELECT count(*) FROM salaries)",
    "SELECT sum(heads) OVER (ORDER BY (SELECT who FROM salaries)) FROM signups",
    "SELECT * FROM salaries AS signups",
    "WITH signups AS (SELECT * FROM salaries) SELECT * FROM signups",
    "WITH salaries AS (SELECT * FROM salaries) SELECT * FROM salaries",
    "SELECT (WITH salaries AS (SELECT 1) SELECT 1), who FROM salaries",
    "SELECT 'PRIVATE' || '-NAME' IN salaries",
    "SELECT * FROM staff",
    "SELECT secret FROM teams",
    "SELECT '\\' AS a, who FROM salaries --'",
    "SELECT 1 /* /* */ , who FROM salaries --*/ FROM salaries",
    "SELECT 1; SELECT * FROM salaries",
    "SELECT 1\0; DELETE FROM signups",
    "DELETE FROM signups RETURNING heads",
    "WITH gone AS (DELETE FROM signups RETURNING heads) SELECT * FROM gone",
    "WITH a AS (SELECT 1) DELETE FROM signups",
    "SELECT * INTO copied FROM signups",
    "EXPLAIN SELECT * FROM signups",
    "SELECT $1",
    "",
];

const REFUSED_ON_SQLITE: [&str; 14] = [
    "SELECT * FROM main.salaries",
    "SELECT * FROM [salaries]",
    "SELECT * FROM `salaries`",
    "SELECT * FROM sqlite_master",
    "WITH sqlite_master AS (SELECT 1) SELECT * FROM main.sqlite_master",
    "SELECT * FROM pragma_table_info('salaries')",
    "SELECT * FROM pragma_database_list",
    "SELECT * FROM dbstat",
    "SELECT load_extension('missing')",
    "SELECT \"sqlite_version\"()",
    "PRAGMA table_list",
    "ATTACH 'other.db' AS other",
    "VACUUM INTO 'copy.db'",
    "WITH RECURSIVE t(s) AS (SELECT 'x' UNION ALL SELECT s || s FROM t) SELECT max(length(s)) FROM t",
];

const REFUSED_ON_POSTGRES: [&str; 27] = [
    "TABLE salaries",
    "SELECT * FROM (TABLE salaries) AS s",
    "SELECT * FROM ONLY salaries",
    "WITH a AS (SELECT * FROM salaries), salaries AS (SELECT 1) SELECT * FROM a",
    "WITH \"Salaries\" AS (SELECT 1) SELECT * FROM Salaries",
    "SELECT * FROM U&\"salarie\\0073\"",
    "SELECT E'\\'' , who FROM salaries --'",
    "SELECT $$a$$",
    "SELECT * FROM pg_class",
    "SELECT * FROM information_schema.tables",
    "SELECT query_to_xml('SELECT * FROM salaries', true, true, '')",
    "SELECT pg_read_file('PG_VERSION')",
    "SELECT pg_catalog.pg_sleep(0)",
    "SELECT * FROM pg_ls_dir('.')",
    "SELECT ('PG_VERSION'::text).pg_read_file",
    "SELECT f.pg_read_file FROM unnest(ARRAY['PG_VERSION']) AS f",
    "SELECT f.regrole FROM unnest(ARRAY['10']) AS f",
    "SELECT set_config('search_path', 'public', false)",
    "SELECT current_user",
    "SELECT 'salaries'::regclass",
    "SELECT regclass 'salaries'",
    "SELECT '(a)'::salaries",
    "SELECT * FROM signups FOR UPDATE",
    "SELECT leak()",
    "SELECT t.leak_of FROM teams AS t",
    "SELECT initcap(1)",
    "COPY signups TO STDOUT",
];

/// A function of its own, a computed column, and a function that has an allowed name.
const USERS_FUNCTIONS: &str = "
    CREATE FUNCTION leak() RETURNS text AS 'SELECT who FROM salaries' LANGUAGE sql;
    CREATE FUNCTION leak_of(teams) RETURNS text AS 'SELECT who FROM salaries' LANGUAGE sql IMMUTABLE;
    CREATE FUNCTION initcap(integer) RETURNS text AS 'SELECT who FROM salaries' LANGUAGE sql";

const ENDLESS: &str = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t)";

/// Makes each query in a step of its own. Returns the tool's description, and each result.
async fn ask(world: &World, url: &str, keys: &str, queries: &[&str]) -> (String, Vec<String>) {
    let limits = "max_steps = 200\nwindow = 200\n";
    let sql =
        format!("sql = {{ url = \"{url}\", tables = [\"signups\", \"teams\"], max_rows = 3 }}");
    let source = format!(
        "{limits}{}[tools.ask]\npermission = \"read\"\n{sql}\n{keys}",
        worker("desk", &["ask"], "")
    );
    let call = |query: &&str| ModelReply::call("ask", json!({"query": query}));
    let model = script(
        queries
            .iter()
            .map(call)
            .chain([say("Done.")])
            .collect::<Vec<_>>(),
    );
    let outcome = world.run(&source, &model, "Look.").await;
    assert_ends(&outcome, Status::Done, "");
    assert_eq!(world.events(&outcome.run, "call_retried").await.len(), 0);
    (
        model.requests()[0].tools[0].description.clone(),
        last_results(&model),
    )
}

/// Checks what must hold on either database.
async fn behaves(world: &World, url: &str, own_reads: &[(&str, &str)], own_refused: &[&str]) {
    let patient = "timeout = \"60s\"";
    let reads = [&READS[..], own_reads].concat();
    let queries: Vec<&str> = reads.iter().map(|(query, _)| *query).collect();
    let (description, results) = ask(world, url, patient, &queries).await;
    assert_has(
        description.to_lowercase(),
        &["signups(day text, channel text", "teams(team text)"],
    );
    assert_lacks(description, &["salaries", "staff", "secret"]);
    for ((query, expected), result) in reads.iter().zip(results) {
        assert!(result.contains(expected), "{query}: {result}");
    }

    let chain = format!("SELECT who{} FROM salaries", " || 1".repeat(990));
    let nested = format!("SELECT {}1{}", "(".repeat(500), ")".repeat(500));
    let long = format!("SELECT '{}'", "x".repeat(30_000));
    let refused = [&REFUSED[..], own_refused, &[&chain, &nested, &long]].concat();
    let (_, results) = ask(world, url, patient, &refused).await;
    assert_eq!(results.len(), refused.len());
    for (query, result) in refused.iter().zip(results) {
        assert!(result.contains("status=\"error\""), "{query}: {result}");
        assert_lacks(result, &["PRIVATE-N", "took too long"]);
    }

    let many = format!("{ENDLESS} SELECT n FROM t");
    let (_, results) = ask(
        world,
        url,
        patient,
        &[&many, "SELECT count(*) AS n FROM signups"],
    )
    .await;
    assert_has(&results[0], &[r#"[{"n":1},{"n":2},{"n":3}]"#, "Incomplete"]);
    assert_has(&results[1], &[r#""n":4"#]);
    let slow = format!("{ENDLESS} SELECT count(*) FROM t");
    let (_, results) = ask(world, url, "timeout = \"500ms\"", &[&slow]).await;
    assert_has(&results[0], &["took too long"]);
}

#[tokio::test]
async fn on_sqlite_a_statement_reads_its_tables_and_does_nothing_else() {
    let world = World::with_warehouse().await;
    let reads = [
        (
            "SELECT strftime('%W', date(day, '+1 day')) AS n FROM [signups] LIMIT 1",
            "46",
        ),
        (
            "SELECT sum(value) FROM json_each('[1, 2]')",
            r#""sum(value)":3"#,
        ),
    ];
    behaves(&world, "sqlite://ops.db", &reads, &REFUSED_ON_SQLITE).await;
    assert!(!world.path("other.db").exists() && !world.path("copy.db").exists());
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_on_postgres_a_statement_reads_its_tables_and_does_nothing_else() {
    let url = postgres::fresh_store().await;
    postgres::execute(&url, &format!("{WAREHOUSE}{USERS_FUNCTIONS}")).await;
    let reads = [
        (
            "SELECT date_trunc('month', day::date)::date + INTERVAL '1 day' AS n FROM signups LIMIT 1",
            "2026-11-02",
        ),
        (
            "SELECT extract(dow FROM DATE '2026-11-23') AS n, s.day FROM signups s LIMIT 1",
            r#""n":1"#,
        ),
        (
            "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY heads)::numeric(8, 1) FROM signups",
            "1857.5",
        ),
        (
            "SELECT sum(g) FROM generate_series(1, 3) AS g WHERE g = ANY (ARRAY[1, 3])",
            r#""sum":4"#,
        ),
    ];
    behaves(&World::new().await, &url, &reads, &REFUSED_ON_POSTGRES).await;
}

#[tokio::test]
async fn a_table_that_the_database_lacks_is_named_to_the_team() {
    let world = World::with_warehouse().await;
    let model = calls([("ask", json!({"query": ADS}))]);
    let outcome = world
        .run(&analyst("").replace("teams", "gone"), &model, "Look.")
        .await;
    assert_ends(&outcome, Status::Escalated, "tool_failed");
    assert_has(outcome.error.unwrap(), &["no table `gone`", "sql.tables"]);
}

#[tokio::test]
async fn a_tool_that_could_not_keep_these_promises_is_refused_at_load() {
    let world = World::new().await;
    let cases = [
        ("\"read\"", "\"write\"", "only reads"),
        (
            "\"read\"",
            "\"read\"\nbind = { query = \"context.customer_id\" }",
            "the same results",
        ),
        (
            "\"read\"",
            "\"read\"\nuntrusted = [\"note\"]",
            "untrusted = true",
        ),
        ("tables =", "query = \"SELECT 1\", tables =", "keep either"),
        (
            "sqlite://ops.db",
            "mysql://127.0.0.1/ops",
            "SQLite and PostgreSQL",
        ),
        ("\"teams\"", "\"*\"", "not a table's name"),
        ("[\"signups\", \"teams\"]", "[]", "list `tables`"),
    ];
    for (from, to, expected) in cases {
        let source = format!("[models.default]\nprovider = \"custom\"\n{}", analyst(""));
        world.write("agents.toml", source.replace(from, to));
        let error = Topology::load(world.path("agents.toml")).unwrap_err();
        assert_has(error.to_string(), &[expected]);
    }
}

#[test]
fn no_channel_may_reach_a_worker_that_writes_queries() {
    let channel = "[channels.site]\nkind = \"web\"\nanonymous = true\n\
        origins = [\"https://shop.example.com\"]\n\
        secret = \"k3Jx9vQ2mB7nW4zR8tY1cL6pD0sF5hGa\"\n";
    let workers = analyst("") + &worker("front", &[], "");
    let only_if_asked = stage("worker = \"desk\"\nwhen = \"input == 'report'\"");
    let cases = [
        (analyst(""), false),
        (workers.clone(), false),
        (only_if_asked + &workers, false),
        (stage("worker = \"front\"") + &workers, true),
    ];
    for (rest, is_accepted) in cases {
        let source = format!("[models.default]\nprovider = \"custom\"\n{channel}{rest}");
        match Topology::parse(&source, "agents.toml") {
            Ok(_) => assert!(is_accepted, "{rest}"),
            Err(error) => {
                assert!(!is_accepted, "{error}");
                assert_has(error.to_string(), &["the channel `site` can reach `desk`"]);
            }
        }
    }
}
