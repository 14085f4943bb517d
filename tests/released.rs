//! Stores that releases have made.
//!
//! Each file under `stores/` stays for good, and must open and resume in every later release. It
//! holds four runs: one that is done, one that waits for approval, and two that were cut off, the
//! first in a read and the second in a write.

use std::path::Path;

use agent_reach::model::{ModelReply, ScriptedModel};
use agent_reach::{
    AuditFilter, CardStatus, Decision, ItemKind, Journal, MemoryFilter, NewCard, Permission,
    Request, RunFilter, Runtime, Status, Tool, Topology,
};
use serde_json::{Map, Value, json};
use tokio::sync::watch;

use crate::support::*;

/// The tools are Rust's, since a tool whose address has changed would need a fresh approval.
fn topology(world: &World) -> Topology {
    let mut source = worker(
        "desk",
        &["look", "refund", "credit"],
        "memory = { scope = \"customer_id\" }",
    );
    for (name, permission) in [
        ("look", "read"),
        ("refund", "write"),
        ("credit", "approval"),
    ] {
        source += &format!("[tools.{name}]\npermission = \"{permission}\"\nparameters = {ORDER}\n");
    }
    world.topology(&source)
}

/// A model that takes a request for the name of a tool and an order. It makes that call, and then
/// answers.
fn model() -> ScriptedModel {
    ScriptedModel::from_fn(|request| {
        let seen = text_of(&request.messages);
        let mut words = seen.rsplit("Customer: ").next().unwrap().split([' ', '"']);
        let tool = words.next().unwrap();
        let order = words.next().unwrap();
        Ok(if seen.contains("Assistant") {
            say(&format!("{order} 已办好。"))
        } else {
            ModelReply::call(tool, json!({"order_id": order}))
        })
    })
}

/// What becomes of a call for an order that begins with `SLOW`.
#[derive(Clone, Copy, PartialEq)]
enum SlowCalls {
    Hang,
    Finish,
}

/// A tool that adds its name and the order to `calls` whenever it is called.
fn order_tool(name: &'static str, slow: SlowCalls, calls: watch::Sender<Vec<String>>) -> Tool {
    let handler = move |args: Map<String, Value>, _| {
        let order = args["order_id"].as_str().unwrap().to_owned();
        calls.send_modify(|calls| calls.push(format!("{name} {order}")));
        async move {
            if slow == SlowCalls::Hang && order.starts_with("SLOW") {
                std::future::pending::<()>().await;
            }
            Ok(json!({"order": order, "carrier": "顺丰"}))
        }
    };
    Tool::new(name, "", Permission::Read, handler)
}

/// A runtime of the [`topology`], with what its model and its tools have been asked.
struct Desk {
    runtime: Runtime,
    model: ScriptedModel,
    calls: watch::Receiver<Vec<String>>,
}

impl Desk {
    async fn start(world: &World, slow: SlowCalls) -> Self {
        let model = model();
        let (made, calls) = watch::channel(Vec::new());
        let mut builder = Runtime::builder(topology(world)).model("default", model.clone());
        for name in ["look", "refund", "credit"] {
            builder = builder.tool(order_tool(name, slow, made.clone()));
        }
        Self {
            runtime: builder.start().await.unwrap(),
            model,
            calls,
        }
    }

    /// Runs a request, and returns what the model was last shown in it.
    async fn prompt_for(&self, request: Request) -> String {
        run_and_learn(&self.runtime, request).await;
        last_seen(&self.model)
    }
}

/// A request of the customer c-1, whose text is also its conversation and its idempotency key.
fn keyed_request(input: &str) -> Request {
    from_customer("c-1", input)
        .conversation(input)
        .idempotency_key(input)
}

/// Worlds with a copy of a released store. If the tests run on PostgreSQL, one has been moved there
/// by this release, and the other was there already.
async fn worlds_with(file: &Path) -> Vec<World> {
    let mut moved = World::new().await;
    std::fs::create_dir(moved.path(".reach")).unwrap();
    std::fs::copy(file, moved.path(STORE)).unwrap();
    let Some(url) = moved.store.take() else {
        return vec![moved];
    };
    let native = World::on_postgres().await;
    native.in_store(&as_postgres_script(&moved).await).await;

    let on_sqlite = Journal::open(&topology(&moved)).await.unwrap();
    on_sqlite.move_to(&url).await.unwrap();
    moved.store = Some(url);
    vec![moved, native]
}

/// What makes a world's SQLite store on PostgreSQL, in the format that its release had there.
async fn as_postgres_script(world: &World) -> String {
    let mut database = world.database(STORE).await;
    let mut texts = async |query: String| -> Vec<String> {
        let query = sqlx::query_scalar(sqlx::AssertSqlSafe(query));
        query.fetch_all(&mut database).await.unwrap()
    };
    let mut script = "CREATE TABLE migrations (version BIGINT PRIMARY KEY);".to_owned();
    let format = texts("SELECT CAST(user_version AS TEXT) FROM pragma_user_version".into()).await;
    for version in 1..=format[0].parse().unwrap() {
        let migration = in_repository(&format!("store/migrations/postgres/{version}.sql"));
        script += &std::fs::read_to_string(migration).unwrap();
        script += &format!("INSERT INTO migrations VALUES ({version});");
    }

    let tables = "SELECT name FROM sqlite_schema
        WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rowid";
    for table in texts(tables.into()).await {
        let fields =
            format!("SELECT quote(name) || ', ' || name FROM pragma_table_info('{table}')");
        let fields = texts(fields).await.join(", ");
        let rows = format!("SELECT json_group_array(json_object({fields})) FROM {table}");
        let rows = texts(rows).await.concat();
        script += &format!(
            "DELETE FROM {table}; INSERT INTO {table}
             SELECT * FROM json_populate_recordset(NULL::{table}, $rows${rows}$rows$);"
        );
    }
    for (table, column) in [("runs", "n"), ("memories", "id"), ("cards", "id")] {
        script += &format!(
            "SELECT setval(pg_get_serial_sequence('{table}', '{column}'), max({column})) FROM {table};"
        );
    }
    script
}

#[tokio::test]
#[ignore = "run it once for each release whose store is new"]
async fn make_the_store_of_this_release() {
    let world = World::on_sqlite().await;
    let mut desk = Desk::start(&world, SlowCalls::Hang).await;
    for input in ["refund A-1", "credit A-2"] {
        run_and_learn(&desk.runtime, keyed_request(input)).await;
    }
    let journal = desk.runtime.journal();
    let card = NewCard::new("look", "Name the carrier.", "Before it has shipped.");
    let cards = journal.add_cards([card]).await.unwrap();
    journal.verify_card(cards[0].id).await.unwrap();
    journal.stats(Default::default()).await.unwrap();

    // The write's commit takes the read's events with it.
    for (count, input) in [(2, "look SLOW-3"), (3, "refund SLOW-4")] {
        let request = from_customer("c-2", input);
        desk.runtime.submit(request).await.unwrap();
        let has_left = desk.calls.wait_for(|calls| calls.len() == count);
        has_left.await.unwrap();
    }

    let file = in_repository(concat!("tests/stores/", env!("CARGO_PKG_VERSION"), ".db"));
    world
        .in_store(&format!("VACUUM INTO '{}'", file.display()))
        .await;
    sqlx::raw_sql("PRAGMA journal_mode = WAL")
        .execute(&mut world.database(file.to_str().unwrap()).await)
        .await
        .unwrap();
}

#[tokio::test]
async fn every_released_store_opens_whole_and_resumes() {
    let folder = std::fs::read_dir(in_repository("tests/stores")).unwrap();
    let files: Vec<_> = folder.map(|file| file.unwrap().path()).collect();
    assert!(!files.is_empty());
    let mut worlds = Vec::new();
    for file in files {
        worlds.extend(worlds_with(&file).await);
    }
    for world in worlds {
        let desk = Desk::start(&world, SlowCalls::Finish).await;
        assert_is_whole(&desk).await;
        assert_resumes(&desk).await;
        assert_has(
            desk.prompt_for(from_customer("c-1", "look A-1")).await,
            &["Name the carrier.", "A-1 已办好。"],
        );
    }
}

/// Checks that the runs, the card, the memory and the idempotency key are there.
async fn assert_is_whole(desk: &Desk) {
    let journal = desk.runtime.journal();
    let runs = journal.runs(RunFilter::default()).await.unwrap();
    let statuses: Vec<Status> = runs.iter().map(|run| run.status).collect();
    assert_eq!(
        statuses,
        [
            Status::Running,
            Status::Running,
            Status::Waiting,
            Status::Done
        ]
    );
    let cards = journal.cards(Default::default()).await.unwrap();
    assert_eq!(cards[0].status, CardStatus::Verified);
    let memories = journal.memories(MemoryFilter::default()).await.unwrap();
    assert_has(&memories[0].text, &["A-1 已办好。"]);

    let repeated = desk.runtime.run(keyed_request("refund A-1")).await.unwrap();
    assert_eq!(repeated.run, runs[3].run);
    assert_eq!(repeated.actions[0].result["carrier"], "顺丰");
}

/// Brings every run to its end, and checks that the write which was cut off is not sent again.
async fn assert_resumes(desk: &Desk) {
    let journal = desk.runtime.journal();
    for run in desk.runtime.resume_all().await.unwrap() {
        run.outcome().await.unwrap();
    }
    for item in journal.inbox(Default::default()).await.unwrap() {
        let decision = if item.kind == ItemKind::Approval {
            Decision::approve()
        } else {
            Decision::happened()
        };
        let outcome = desk.runtime.decide(&item.id, decision).await.unwrap();
        assert_ends(&outcome, Status::Done, "");
    }
    assert_eq!(*desk.calls.borrow(), ["look SLOW-3", "credit A-2"]);
    let writes = journal.audit(AuditFilter::default()).await.unwrap();
    assert_eq!(writes.len(), 3);
    let stats = journal.stats(Default::default()).await.unwrap();
    assert_eq!(stats.total.statuses, [("done".into(), 4)].into());
    assert_eq!(stats.total.interventions, 2);
    assert_eq!(stats.tools["refund"].unknown_outcomes, 1);
    let mut search = RunFilter::default();
    search.search = Some("C-2 refund".into());
    assert_eq!(journal.runs(search).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_private_card_that_has_only_a_context_goes_to_the_customer_named_there() {
    let world = World::new().await;
    Journal::open(&topology(&world)).await.unwrap();
    let cards = [
        (
            "Zhang lives on Baker.",
            json!({"customer_id": "c-1", "request": "r-1"}),
        ),
        ("Li lives on Abbey.", json!({"channel": "web"})),
    ];
    for (rule, context) in cards {
        let card = json!({"scene": "look", "rule": rule, "counterexample": "-", "worker": "desk"});
        let body = json!({"card": card, "context": context, "private": true});
        world
            .in_store(&format!("INSERT INTO cards (body) VALUES ('{body}')"))
            .await;
    }

    let desk = Desk::start(&world, SlowCalls::Finish).await;
    let own = from_customer("c-1", "look A-1").context("request", "r-2");
    let prompt = desk.prompt_for(own).await;
    assert_has(&prompt, &["Zhang"]);
    assert_lacks(&prompt, &["Abbey"]);
    for stranger in [
        from_customer("c-2", "look A-1").context("request", "r-1"),
        Request::new("look A-1").context("channel", "web"),
    ] {
        assert_lacks(desk.prompt_for(stranger).await, &["Zhang", "Abbey"]);
    }
}
