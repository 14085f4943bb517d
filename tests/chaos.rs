//! Three nodes work while they are killed, frozen and cut off, and PostgreSQL is restarted.
//!
//! `REACH_TEST_RUNS` and `REACH_TEST_SEED` set the size and the order of faults.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use agent_reach::model::ModelReply;
use agent_reach::{ItemKind, RunFilter, Status};
use futures::{StreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::support::node::*;
use crate::support::postgres::*;
use crate::support::*;

/// How long a node owns a run without renewing its claim. A freeze or a cut lasts twice as long.
const LEASE: Duration = Duration::from_secs(2);
/// The writes that a run makes, in order. Only `ship` has idempotency keys, and `credit` needs
/// approval.
const TOOLS: [&str; 3] = ["refund", "ship", "credit"];

/// A trigger that notes which node moved each journal on, and under which owner's name.
const WITNESS: &str = "
CREATE TABLE appends (owner TEXT, node TEXT);
CREATE FUNCTION witness() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO appends VALUES (OLD.owner, current_setting('test.node')); RETURN NEW; END $$;
CREATE TRIGGER witness AFTER UPDATE ON runs
FOR EACH ROW WHEN (OLD.seq != NEW.seq) EXECUTE FUNCTION witness()";

/// The writes that the run for an order makes. Three orders in ten also get a `credit`.
fn tools_for(order: &str) -> &'static [&'static str] {
    if order.ends_with(['0', '3', '6']) {
        &TOOLS
    } else {
        &TOOLS[..2]
    }
}

/// The model's reply to a Chat Completions request: the order's next write, or else the answer.
fn next_step(request: &Value) -> ModelReply {
    let messages = request["messages"].as_array().unwrap();
    let order = messages[1]["content"]
        .as_str()
        .unwrap()
        .rsplit(' ')
        .next()
        .unwrap();
    let step = messages
        .iter()
        .filter(|message| message["role"] == "assistant")
        .count();
    match tools_for(order).get(step) {
        Some(tool) => call(tool, order),
        None => say("Done."),
    }
}

/// A way in which the cluster is hurt.
#[derive(Clone, Copy)]
enum Fault {
    KillNode,
    FreezeNode,
    CutLine,
    CrashDatabase,
}

const FAULTS: [Fault; 4] = [
    Fault::KillNode,
    Fault::FreezeNode,
    Fault::CutLine,
    Fault::CrashDatabase,
];

/// Three nodes on one store, each of which reaches it through a line of its own.
struct Cluster {
    world: World,
    lines: [Line; 3],
    nodes: RefCell<Vec<Node>>,
    random: RefCell<fastrand::Rng>,
    /// How many faults have begun.
    faults: Cell<u64>,
}

impl Cluster {
    async fn start() -> Self {
        let world = World::on_postgres().await;
        let url = world.store.clone().unwrap();
        let tools = tool("refund", "write", "timeout = \"2s\"")
            + &tool(
                "ship",
                "write",
                "timeout = \"2s\"\nhttp.idempotency_header = \"Idempotency-Key\"",
            )
            + &tool("credit", "approval", "timeout = \"2s\"");
        let store = format!("[store]\nurl = \"${{STORE:-{url}}}\"\nlease = \"{LEASE:?}\"\n");
        world.topology(&format!(
            "retries = 10\n{store}{KEYS}{}{tools}",
            worker("desk", &TOOLS, "")
        ));
        world.journal().await;
        sqlx::raw_sql(WITNESS)
            .execute(&mut connect(&url).await)
            .await
            .unwrap();
        // The delays keep calls in flight for faults to hit.
        for route in TOOLS.into_iter().chain(["v1"]) {
            world.server.on(route, async |sent| {
                sleep(Duration::from_millis(200)).await;
                reply(
                    200,
                    if sent.route == "v1" {
                        completion(&next_step(&sent.body))
                    } else {
                        json!({"ok": true})
                    },
                )
            });
        }
        let lines = [
            Line::to(&url).await,
            Line::to(&url).await,
            Line::to(&url).await,
        ];
        let random = fastrand::Rng::with_seed(setting("SEED", 1)).into();
        let cluster = Self {
            world,
            lines,
            nodes: RefCell::default(),
            random,
            faults: Cell::new(0),
        };
        for index in 0..3 {
            let node = cluster.boot(index).await;
            cluster.nodes.borrow_mut().push(node);
        }
        cluster
    }

    /// Starts a node, whose connections carry its index so that [`WITNESS`] can tell who wrote.
    async fn boot(&self, index: usize) -> Node {
        let url = format!("{}&options[test.node]={index}", self.lines[index].url);
        self.world.serve_with(&[("STORE", &url)]).await
    }

    /// Sends a request to a random node, which may well be down. The input is its idempotency key,
    /// so that a request can be repeated until it is accepted.
    async fn call(&self, method: Method, path: &str, body: Value) -> (u16, Value) {
        let request = self.nodes.borrow()[fastrand::usize(..3)].request(method, path, DESK);
        let request = request.header("idempotency-key", body["input"].as_str().unwrap_or(""));
        answer(request.body(body.to_string()).timeout(LEASE)).await
    }

    /// Causes one fault, and returns when it is over.
    async fn fault(&self, kind: Fault) {
        let index = self.random.borrow_mut().usize(..3);
        let signal = |name| self.nodes.borrow()[index].signal(name);
        match kind {
            Fault::KillNode => {
                signal("KILL");
                let node = self.boot(index).await;
                self.nodes.borrow_mut()[index] = node;
            }
            Fault::FreezeNode => {
                signal("STOP");
                sleep(LEASE * 2).await;
                signal("CONT");
            }
            Fault::CutLine => {
                self.lines[index].is_cut.send_replace(true);
                sleep(LEASE * 2).await;
                self.lines[index].is_cut.send_replace(false);
            }
            Fault::CrashDatabase => {
                let mut crash = self.world.command(&service("CRASH_POSTGRES"));
                assert!(crash.status().await.unwrap().success());
            }
        }
    }

    /// Causes this many faults in a random order, each while a new wave of writes is under way.
    async fn wreak(&self, faults: u64) {
        let mut kinds: Vec<_> = FAULTS.into_iter().cycle().take(faults as usize).collect();
        self.random.borrow_mut().shuffle(&mut kinds);
        for kind in kinds {
            let sent = self.world.server.sent("refund").len();
            self.faults.set(self.faults.get() + 1);
            self.world.server.until_sent("refund", sent + 10).await;
            self.fault(kind).await;
        }
    }

    /// Waits for an order's wave, and submits the order until a node accepts it. Returns the
    /// order's id and its run's.
    async fn submit(&self, order: u64, wave: u64) -> (String, String) {
        until(async || (self.faults.get() > wave).then_some(())).await;
        let order = format!("A-{order}");
        let accepted = until(async || {
            self.call(Method::POST, "/v1/runs", json!({"input": order}))
                .await
                .1["run"]
                .as_str()
                .map(Into::into)
        });
        (order.clone(), accepted.await)
    }

    /// Approves every draft that appears in the inbox, for ever.
    async fn keep_approving(&self) {
        loop {
            let inbox = self
                .call(Method::GET, "/v1/inbox?limit=500", Value::Null)
                .await
                .1;
            let drafts = inbox["items"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|item| item["kind"] == "approval");
            let approve = async |item: &Value| {
                self.call(
                    Method::POST,
                    &format!("/v1/inbox/{}/approve", item["id"].as_str().unwrap()),
                    json!({}),
                )
                .await;
            };
            tokio::join!(
                stream::iter(drafts).for_each_concurrent(32, approve),
                sleep(LEASE / 4)
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs .ci/services to itself"]
async fn in_chaos_no_run_is_lost_and_no_unkeyed_write_is_sent_twice() {
    let cluster = Cluster::start().await;
    let total = setting("RUNS", 200);
    let world = &cluster.world;
    let waves = (total / 100).max(4);
    let work = async {
        let submit = stream::iter(0..total)
            .map(|order| cluster.submit(order, order * waves / total))
            .buffered(50);
        let (accepted, ()) = tokio::join!(submit.collect::<Vec<_>>(), cluster.wreak(waves));
        let busy = "SELECT 1 FROM runs WHERE status IN ('queued', 'running') OR attention > 0 \
            UNION ALL SELECT 1 FROM inbox JOIN events USING (run, seq) WHERE type = 'call_checked'";
        let url = world.store.as_ref().unwrap();
        until(async || {
            sqlx::query(busy)
                .fetch_all(&mut connect(url).await)
                .await
                .unwrap()
                .is_empty()
                .then_some(())
        })
        .await;
        accepted
    };
    let accepted = tokio::select! {
        accepted = work => accepted,
        () = cluster.keep_approving() => unreachable!(),
    };

    // A write reached the backend once, or else always under the same idempotency key.
    let mut sent = HashMap::<_, Vec<_>>::new();
    for write in TOOLS.iter().flat_map(|tool| world.server.sent(tool)) {
        let order = write.body["order_id"].as_str().unwrap().to_owned();
        sent.entry((write.route, order))
            .or_default()
            .push(write.headers.get("idempotency-key").cloned());
    }
    for (write, keys) in &sent {
        assert!(
            keys.len() == 1 || keys.iter().all(|key| key.is_some() && *key == keys[0]),
            "{write:?} was repeated"
        );
    }
    let journal = world.journal().await;
    let mut all = RunFilter::default();
    all.limit = Some(u32::MAX);
    assert_eq!(journal.runs(all).await.unwrap().len() as u64, total);
    let inbox: HashSet<_> = journal
        .inbox(Default::default())
        .await
        .unwrap()
        .into_iter()
        .map(|item| item.run)
        .collect();
    // Each run either made all its writes, or waits for a person to say whether one happened.
    let mut unknown = 0;
    for (order, run) in &accepted {
        let outcome = journal.outcome(run).await.unwrap();
        if outcome.status == Status::Done {
            assert!(
                tools_for(order)
                    .iter()
                    .all(|tool| sent.contains_key(&((*tool).into(), order.clone()))),
                "{run}"
            );
        } else {
            assert!(
                inbox.contains(run) && outcome.pending[0].kind == ItemKind::UnknownOutcome,
                "{outcome:#?}"
            );
            unknown += 1;
        }
    }
    let count = async |query: &'static str| -> i64 {
        sqlx::query_scalar(query)
            .fetch_one(&mut connect(world.store.as_ref().unwrap()).await)
            .await
            .unwrap()
    };
    // No two nodes wrote under one owner's name, and no journal has a gap.
    let stale =
        count("SELECT count(DISTINCT (owner, node)) - count(DISTINCT owner) FROM appends").await;
    let torn =
        count("SELECT count(*) FROM runs WHERE seq != (SELECT count(*) FROM events WHERE run = n)")
            .await;
    let moved =
        count("SELECT count(*) FROM events WHERE type = 'call_retried' OR type = 'call_unknown'")
            .await;
    assert_eq!(stale, 0);
    assert_eq!(torn, 0);
    assert!(moved > 0, "no fault hit a write");
    println!(
        "{total} runs, {waves} faults, {} writes, {moved} of them hit, {unknown} left for a person",
        sent.len()
    );
}
