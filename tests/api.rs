//! The HTTP API of a server with keys: who may do what, lists, errors, events and limits.

use agent_reach::{Runtime, Topology};
use reqwest::Method;
use serde_json::json;

use crate::support::node::*;
use crate::support::*;

/// A server whose one worker refunds A-1 and says so. `more` goes into the table of its tool.
async fn refunding(limits: &str, permission: &str, more: &str) -> (World, Node) {
    let world = World::new().await;
    world.topology(&format!(
        "{limits}\n{KEYS}{}",
        desk("refund", permission, more)
    ));
    world.serve_scripts([("desk", vec![call("refund", "A-1"), say("Refunded.")])]);
    let node = world.serve().await;
    (world, node)
}

#[tokio::test]
async fn only_an_operator_decides_and_only_once() {
    let (world, node) = refunding("", "approval", "").await;
    let waiting = node.run(json!({"input": "Refund A-1."})).await;
    assert_refused(
        node.get("/v1/runs", "a-key-that-nobody-has").await,
        401,
        "unauthorized",
    );
    for path in [
        "/v1/inbox",
        "/v1/cards",
        "/v1/memories",
        "/v1/stats",
        "/v1/topology",
        "/metrics",
    ] {
        assert_refused(node.get(path, SHOP).await, 403, "forbidden");
        assert_eq!(node.get(path, DESK).await.0, 200);
    }
    assert_refused(
        node.post("/v1/runs", SHOP, json!({"input": "Hi", "worker": "desk"}))
            .await,
        403,
        "forbidden",
    );
    assert_refused(node.approve(&waiting, SHOP).await, 403, "forbidden");
    assert!(world.server.sent("refund").is_empty());

    assert_eq!(node.approve(&waiting, DESK).await.1["answer"], "Refunded.");
    assert_refused(node.approve(&waiting, DESK).await, 409, "conflict");
    assert_eq!(world.server.sent("refund").len(), 1);
    let journal = world.journal().await;
    let audit = journal.audit(Default::default()).await.unwrap();
    assert_eq!(audit[0].approved_by.as_deref(), Some("desk"));
}

#[tokio::test]
async fn a_client_gives_its_own_customers_confirmation() {
    let (_world, node) = refunding("", "approval", "approver = \"customer\"").await;
    let waiting = node.run(json!({"input": "Refund A-1."})).await;
    assert_refused(node.approve(&waiting, RIVAL).await, 403, "forbidden");
    assert_eq!(node.approve(&waiting, SHOP).await.1["status"], "done");
}

#[tokio::test]
async fn clients_share_no_run_conversation_or_idempotency_key() {
    let (world, node) = refunding("", "read", "").await;
    let send = async |key, input: &str| {
        let request = node.posting(
            "/v1/runs",
            key,
            json!({"input": input, "conversation": "1", "wait": true}),
        );
        answer(request.header("idempotency-key", "k")).await
    };
    let (first, again) = tokio::join!(
        send(SHOP, "The shop's secret"),
        send(SHOP, "The shop's secret")
    );
    assert_eq!(first, again);
    assert_refused(send(SHOP, "Something else").await, 422, "invalid");
    let other = send(RIVAL, "Hello").await.1;
    assert_ne!(other["run"], first.1["run"]);
    assert_lacks(&world.server.sent("v1").last().unwrap().text, &["secret"]);

    let run = first.1["run"].as_str().unwrap();
    for path in ["", "/events", "/tasks"] {
        assert_refused(
            node.get(&format!("/v1/runs/{run}{path}"), RIVAL).await,
            404,
            "not_found",
        );
    }
    assert_refused(
        node.post(&format!("/v1/runs/{run}/cancel"), RIVAL, json!({}))
            .await,
        404,
        "not_found",
    );
    for path in ["/v1/runs", "/v1/conversations", "/v1/conversations/1"] {
        assert_lacks(node.get(path, RIVAL).await.1.to_string(), &[run]);
        assert_has(
            node.get(path, SHOP).await.1.to_string(),
            &[run, "\"conversation\":\"1\""],
        );
    }
}

#[tokio::test]
async fn lists_come_in_pages_and_can_be_searched() {
    let (_world, node) = refunding("", "approval", "").await;
    for number in 0..5 {
        node.run(
            json!({"input": format!("订单 {number}% off"), "context": {"customer_id": number % 2}}),
        )
        .await;
    }
    // Goes through every page of a list, and returns the digit from each item's input.
    let all = async |path: &str| {
        let mut digits = String::new();
        let mut cursor = String::new();
        loop {
            let page = node.get(&format!("{path}&limit=2{cursor}"), DESK).await.1;
            for item in page["items"].as_array().unwrap() {
                let input = item["input"].as_str().unwrap();
                digits.extend(input.chars().filter(char::is_ascii_digit));
            }
            let Some(next) = page["next"].as_str() else {
                return digits;
            };
            cursor = format!("&cursor={next}");
        }
    };
    assert_eq!(all("/v1/runs?status=waiting").await, "43210");
    assert_eq!(all("/v1/runs?context=customer_id=1").await, "31");
    assert_eq!(all("/v1/runs?search=单 2%25 OFF").await, "2");
    assert_eq!(all("/v1/runs?search=单_").await, "");
    assert_eq!(all("/v1/inbox?").await, "01234");
}

#[tokio::test]
async fn every_error_has_one_shape() {
    let (_world, node) = refunding("", "read", "").await;
    let raw =
        async |body: String| answer(node.request(Method::POST, "/v1/runs", SHOP).body(body)).await;
    assert_refused(raw("{\"input\":".into()).await, 400, "invalid");
    assert_refused(raw(json!({"input": " "}).to_string()).await, 422, "invalid");
    assert_refused(
        raw(json!({"input": "Hi", "contxt": {}}).to_string()).await,
        422,
        "invalid",
    );
    assert_refused(
        raw(json!({"input": "x".repeat(2_000_000)}).to_string()).await,
        413,
        "too_large",
    );
    assert_refused(node.get("/v1/runs?limit=0", SHOP).await, 422, "invalid");
    assert_refused(node.get("/v2", SHOP).await, 404, "not_found");
    assert_refused(
        node.post("/healthz", SHOP, json!({})).await,
        405,
        "method_not_allowed",
    );
}

#[tokio::test]
async fn events_are_live_and_resume_where_they_left_off() {
    let (world, node) = refunding("", "write", "").await;
    let release = world.server.hold("refund");
    let run = node.submit(json!({"input": "Refund A-1."})).await;
    let mut live = node
        .request(Method::GET, &format!("/v1/runs/{run}/events"), SHOP)
        .send()
        .await
        .unwrap();
    let mut seen = String::new();
    while !seen.contains("call_started") {
        seen += std::str::from_utf8(&live.chunk().await.unwrap().unwrap()).unwrap();
    }
    drop(live);
    release();
    let all = node.events(&run, 0).await;
    let rest = node.events(&run, 4).await;
    assert_eq!(rest[0]["seq"], 5);
    assert_eq!(rest, all[4..]);
    assert_eq!(all.last().unwrap()["answer"], "Refunded.");
}

#[tokio::test]
async fn a_reader_that_reads_nothing_holds_no_run_up() {
    let world = World::new().await;
    world.topology(&format!(
        "{KEYS}{}{}",
        worker("desk", &["big", "slow"], ""),
        tool("big", "read", "") + &tool("slow", "write", "")
    ));
    world.serve_scripts([(
        "desk",
        vec![
            call("big", "1"),
            call("big", "2"),
            call("slow", "3"),
            say("Done."),
        ],
    )]);
    // Each result is more than the sockets' buffers hold.
    world
        .server
        .replies("big", [(200, "x".repeat(7_000_000).into())]);
    let release = world.server.hold("slow");
    let node = world.serve().await;
    let run = node.submit(json!({"input": "Hi"})).await;
    let _stuck = node
        .request(Method::GET, &format!("/v1/runs/{run}/events"), SHOP)
        .send()
        .await
        .unwrap();
    world.server.until_sent("slow", 1).await;
    release();
    assert_eq!(
        node.log.nth(0, "has ended").await.unwrap()["status"],
        "done"
    );
}

#[tokio::test]
async fn a_full_queue_and_a_used_up_key_are_refused_with_429() {
    let (world, node) = refunding("max_active_runs = 1\nmax_queued_runs = 1", "write", "").await;
    let release = world.server.hold("refund");
    let runs = [
        node.submit(json!({"input": "1"})).await,
        node.submit(json!({"input": "2"})).await,
    ];
    let refused = node
        .posting("/v1/runs", SHOP, json!({"input": "3"}))
        .send()
        .await
        .unwrap();
    assert_eq!(refused.status(), 429);
    assert!(refused.headers().contains_key("retry-after"));
    release();
    assert_eq!(node.settled(&runs[1]).await["status"], "done");

    let answers = futures::future::join_all((0..30).map(|_| node.get("/v1/me", RIVAL))).await;
    let count = |wanted| {
        answers
            .iter()
            .filter(|(status, _)| *status == wanted)
            .count()
    };
    assert!(count(429) > 0);
    assert!(count(200) >= 20);
    assert_eq!(node.get("/v1/me", SHOP).await.0, 200);
}

#[tokio::test]
async fn while_a_person_has_a_conversation_no_model_answers() {
    let (world, node) = refunding("", "read", "").await;
    let turn = async |input: &str| node.run(json!({"input": input, "conversation": "7"})).await;
    let act = async |action: &str, body| {
        node.post(&format!("/v1/conversations/shop:7/{action}"), DESK, body)
            .await
            .1
    };
    turn("Hello").await;
    assert_eq!(act("take-over", json!({})).await["taken_over_by"], "desk");
    let asked = world.server.sent("v1").len();
    assert_eq!(turn("Anyone?").await["reason"], "taken_over");
    let last = turn("Hello?").await;
    let replied = act("reply", json!({"text": "I am here."})).await;
    assert_eq!(replied["run"], last["run"]);
    assert_eq!(replied["answer"], "I am here.");
    assert_eq!(
        act("reply", json!({"text": "It ships on Monday."})).await["status"],
        "done"
    );
    assert_eq!(node.get("/v1/inbox", DESK).await.1["items"], json!([]));
    assert_eq!(world.server.sent("v1").len(), asked);

    act("hand-back", json!({})).await;
    assert_eq!(turn("Thanks").await["status"], "done");
    assert_has(
        &world.server.sent("v1")[asked].text,
        &["I am here.", "It ships on Monday."],
    );
}

#[tokio::test]
async fn a_program_mounts_the_router_under_its_own_path() {
    let world = World::new().await;
    world.topology(&format!("{KEYS}{}", worker("desk", &[], "")));
    let builder = Runtime::builder(Topology::load(world.path("agents.toml")).unwrap());
    let runtime = builder
        .model("default", script([say("Hello.")]))
        .start()
        .await
        .unwrap();
    let app =
        axum::Router::new().nest_service("/reach", reach_server::Server::new(runtime).router());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/reach", listener.local_addr().unwrap());
    let http = reqwest::Client::new();
    tokio::spawn(axum::serve(listener, app).into_future());
    let request = http
        .post(format!("{url}/v1/runs"))
        .bearer_auth(SHOP)
        .body(r#"{"input": "Hi", "wait": true}"#);
    assert_eq!(answer(request).await.1["answer"], "Hello.");
    // The console's own addresses are relative, so they need the slash.
    assert_eq!(http.get(&url).send().await.unwrap().url().path(), "/reach/");
    for file in ["main.js", "icon.svg"] {
        assert_eq!(
            answer(http.get(format!("{url}/console/{file}"))).await.0,
            200
        );
    }
}
