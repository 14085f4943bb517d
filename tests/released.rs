//! Stores that releases have made. Each file under `stores/` stays for good, and must open and resume in every later release.

use agent_reach::model::{ModelReply, ScriptedModel};
use agent_reach::{
    AuditFilter, CardStatus, Decision, ItemKind, MemoryFilter, NewCard, Permission, RunFilter,
    Runtime, Status, Tool, Topology,
};
use serde_json::{Map, Value, json};
use tokio::sync::watch;

use crate::support::*;

/// The tools are Rust's, since a tool whose address has changed would need a fresh approval.
fn topology(world: &World) -> Topology {
    let tool = |name, permission| {
        format!("[tools.{name}]\npermission = \"{permission}\"\nparameters = {ORDER}\n")
    };
    let desk = worker(
        "desk",
        &["look", "refund", "credit"],
        "memory = { scope = \"customer_id\" }",
    );
    world.topology(
        &[
            desk,
            tool("look", "read"),
            tool("refund", "write"),
            tool("credit", "approval"),
        ]
        .concat(),
    )
}

/// A request is a tool and an order. Calls for orders that begin with `SLOW` hang if `hangs`.
async fn start(
    world: &World,
    hangs: bool,
) -> (Runtime, ScriptedModel, watch::Receiver<Vec<String>>) {
    let model = ScriptedModel::from_fn(|request| {
        let seen = text_of(&request.messages);
        let mut words = seen.rsplit("Customer: ").next().unwrap().split([' ', '"']);
        let (tool, order) = (words.next().unwrap(), words.next().unwrap());
        Ok(if seen.contains("Assistant") {
            say(&format!("{order} 已办好。"))
        } else {
            ModelReply::call(tool, json!({"order_id": order}))
        })
    });
    let (made, mut builder) = (
        watch::Sender::new(Vec::new()),
        Runtime::builder(topology(world)).model("default", model.clone()),
    );
    for name in ["look", "refund", "credit"] {
        let made = made.clone();
        builder = builder.tool(Tool::new(
            name,
            "",
            Permission::Read,
            move |args: Map<String, Value>, _| {
                let order = args["order_id"].as_str().unwrap().to_owned();
                made.send_modify(|made| made.push(format!("{name} {order}")));
                async move {
                    if hangs && order.starts_with("SLOW") {
                        std::future::pending::<()>().await;
                    }
                    Ok(json!({"order": order, "carrier": "顺丰"}))
                }
            },
        ));
    }
    (builder.start().await.unwrap(), model, made.subscribe())
}

#[tokio::test]
#[ignore = "run it once for each release whose store is new"]
async fn make_the_store_of_this_release() {
    let world = World::on_sqlite().await;
    let (runtime, _, mut made) = start(&world, true).await;
    for input in ["refund A-1", "credit A-2"] {
        run_and_learn(
            &runtime,
            from_customer("c-1", input)
                .conversation(input)
                .idempotency_key(input),
        )
        .await;
    }
    let cards = runtime
        .journal()
        .add_cards([NewCard::new(
            "look",
            "Name the carrier.",
            "Before it has shipped.",
        )])
        .await;
    runtime
        .journal()
        .verify_card(cards.unwrap()[0].id)
        .await
        .unwrap();
    runtime.journal().stats(Default::default()).await.unwrap();
    // The write's commit takes the read's events with it.
    for (count, input) in [(2, "look SLOW-3"), (3, "refund SLOW-4")] {
        runtime.submit(from_customer("c-2", input)).await.unwrap();
        made.wait_for(|made| made.len() == count).await.unwrap();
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
    let files = Vec::from_iter(std::fs::read_dir(in_repository("tests/stores")).unwrap());
    assert!(!files.is_empty());
    for file in files {
        let mut world = World::new().await;
        std::fs::create_dir(world.path(".reach")).unwrap();
        std::fs::copy(file.unwrap().path(), world.path(STORE)).unwrap();
        if let Some(url) = world.store.take() {
            agent_reach::Journal::open(&topology(&world))
                .await
                .unwrap()
                .move_to(&url)
                .await
                .unwrap();
            world.store = Some(url);
        }
        let (runtime, model, made) = start(&world, false).await;
        let journal = runtime.journal();
        let runs = journal.runs(RunFilter::default()).await.unwrap();
        let statuses = Vec::from_iter(runs.iter().map(|run| run.status));
        assert_eq!(
            statuses,
            [
                Status::Running,
                Status::Running,
                Status::Waiting,
                Status::Done
            ]
        );
        assert_eq!(
            journal.cards(Default::default()).await.unwrap()[0].status,
            CardStatus::Verified
        );
        assert_has(
            &journal.memories(MemoryFilter::default()).await.unwrap()[0].text,
            &["A-1 已办好。"],
        );
        let again = from_customer("c-1", "refund A-1")
            .conversation("refund A-1")
            .idempotency_key("refund A-1");
        let first = runtime.run(again).await.unwrap();
        assert_eq!(
            (&first.run, &first.actions[0].result["carrier"]),
            (&runs[3].run, &json!("顺丰"))
        );

        for run in runtime.resume_all().await.unwrap() {
            run.outcome().await.unwrap();
        }
        for item in journal.inbox(Default::default()).await.unwrap() {
            let decision = if item.kind == ItemKind::Approval {
                Decision::approve()
            } else {
                Decision::happened()
            };
            assert_ends(
                &runtime.decide(&item.id, decision).await.unwrap(),
                Status::Done,
                "",
            );
        }
        assert_eq!(*made.borrow(), ["look SLOW-3", "credit A-2"]);
        assert_eq!(
            journal.audit(AuditFilter::default()).await.unwrap().len(),
            3
        );
        assert_eq!(
            journal
                .stats(Default::default())
                .await
                .unwrap()
                .total
                .statuses,
            [("done".into(), 4)].into()
        );

        run_and_learn(&runtime, from_customer("c-1", "look A-1")).await;
        assert_has(last_seen(&model), &["Name the carrier.", "A-1 已办好。"]);
    }
}
