//! Tests of the web channel, and through it of what all channels have in common.

use agent_reach::model::ModelReply;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::support::channels::*;
use crate::support::node::*;
use crate::support::*;

const MINE: &str = "bind = { note = \"context.customer_id\" }";

async fn shop(world: &World, channel: &str, tools: &str, script: Vec<ModelReply>) -> Node {
    world.topology(&format!("{KEYS}{}{tools}", site(channel)));
    world.serve_scripts([("desk", script)]);
    world.serve().await
}

async fn talking(world: &World, channel: &str) -> Node {
    shop(
        world,
        channel,
        &worker("desk", &[], ""),
        vec![say("Hello.")],
    )
    .await
}

/// A shop whose model refunds the order that the customer names, once they confirm it.
async fn confirming(world: &World) -> Node {
    world.topology(&format!(
        "{KEYS}{}{}",
        site(""),
        desk("refund", "write", "confirm_when = \"true\"")
    ));
    world.server.on("v1", async |sent: Sent| {
        let last = sent.body["messages"]
            .as_array()
            .unwrap()
            .last()
            .unwrap()
            .clone();
        let text = last["content"].as_str().unwrap();
        let step = match text.find("A-") {
            Some(start) if last["role"] == "user" => call("refund", &text[start..start + 3]),
            _ => say("That is all."),
        };
        reply(200, completion(&step))
    });
    world.serve().await
}

/// Has the model hold its first reply back until the returned function is called.
fn slow_at_first(world: &World, first: ModelReply, later: ModelReply) -> impl Fn() + use<> {
    let open = watch::Sender::new(false);
    let gate = open.clone();
    world.server.on("v1", move |sent| {
        let mut gate = gate.subscribe();
        let step = if sent.turn == 0 {
            first.clone()
        } else {
            later.clone()
        };
        async move {
            if sent.turn == 0 {
                let _ = gate.wait_for(|open| *open).await;
            }
            reply(200, completion(&step))
        }
    });
    move || open.send_modify(|open| *open = true)
}

async fn press(node: &Node, token: &str, question: &Value, value: &str) -> (u16, Value) {
    let choice = json!({"choice": {"message": question["id"], "value": value}});
    node.post(MESSAGES, token, choice).await
}

#[tokio::test]
async fn only_a_valid_token_opens_a_chat_and_it_opens_nothing_else() {
    let world = World::new().await;
    let node = talking(&world, "").await;
    let hs256 = json!({"alg": "HS256"});
    let later = unix_time() + 600;
    for token in [
        String::new(),
        SHOP.into(),
        jwt(
            hs256.clone(),
            json!({"sub": "c-1", "exp": later}),
            "another secret",
        ),
        jwt(
            hs256.clone(),
            json!({"sub": "c-1", "exp": unix_time() - 1}),
            SECRET,
        ),
        jwt(hs256.clone(), json!({"sub": "c-1"}), SECRET),
        jwt(hs256.clone(), json!({"exp": later}), SECRET),
        jwt(
            json!({"alg": "none"}),
            json!({"sub": "c-1", "exp": later}),
            SECRET,
        ),
    ] {
        assert_refused(
            node.post(MESSAGES, &token, json!({"text": "Hi"})).await,
            401,
            "unauthorized",
        );
        assert_refused(
            node.get("/channels/site/stream", &token).await,
            401,
            "unauthorized",
        );
    }
    let token = token_of("c-1");
    assert_refused(
        node.post("/channels/site/visitors", "", json!({})).await,
        403,
        "forbidden",
    );
    assert_refused(node.get("/v1/runs", &token).await, 401, "unauthorized");
    assert_refused(
        node.get("/channels/other/messages", &token).await,
        404,
        "not_found",
    );
    let with_context = json!({"text": "Hi", "context": {"customer_id": "c-2"}});
    assert_refused(
        node.post(MESSAGES, &token, with_context).await,
        422,
        "invalid",
    );
    assert_refused(
        node.post(MESSAGES, &token, json!({"text": " "})).await,
        422,
        "invalid",
    );

    let numeric = jwt(
        hs256,
        json!({"sub": 42, "aud": "chat", "exp": later}),
        SECRET,
    );
    node.write(&numeric, "Hi").await;
    assert_eq!(texts(&node.heard(&token_of("42"), 1).await), ["Hello."]);
}

#[tokio::test]
async fn a_customer_acts_as_themselves_and_sees_only_what_is_said_to_them() {
    let world = World::new().await;
    world
        .server
        .replies("track", [(200, json!({"note": "TEAM-ONLY"}))]);
    let script = vec![call("track", "A-1"), say("On its way.")];
    let node = shop(&world, "", &desk("track", "read", MINE), script).await;
    node.write(&token_of("c-1"), "Where is A-1?").await;

    let heard = node.heard(&token_of("c-1"), 1).await;
    let fields: Vec<&String> = heard[0].as_object().unwrap().keys().collect();
    assert_eq!(fields, ["id", "seq", "from", "text", "at", "run"]);
    assert_eq!(heard[0]["text"], "On its way.");
    assert_eq!(world.server.bodies("track")[0]["note"], "c-1");
    assert_eq!(node.chat(&token_of("c-2")).await, [] as [Value; 0]);
}

#[tokio::test]
async fn only_the_listed_sites_may_call_from_a_browser() {
    let world = World::new().await;
    let node = talking(&world, "title = { en = \"Help\", zh = \"客服\" }").await;
    let from = async |origin: &str, method, path: &str| {
        node.without_key(method, path)
            .header("origin", origin)
            .send()
            .await
            .unwrap()
    };
    let preflight = from("https://shop.example", Method::OPTIONS, MESSAGES).await;
    assert_eq!(preflight.status(), 204);
    assert_has(
        text_of(preflight.headers()),
        &["https://shop.example", "authorization"],
    );
    let refused = from("https://shop.example", Method::GET, MESSAGES).await;
    assert_eq!(refused.status(), 401);
    assert_eq!(
        refused.headers()["access-control-allow-origin"],
        "https://shop.example"
    );

    let foreign = from(
        "https://other.example",
        Method::GET,
        "/channels/site/settings",
    )
    .await;
    assert_eq!(foreign.status(), 403);
    assert!(
        !foreign
            .headers()
            .contains_key("access-control-allow-origin")
    );
    let own = from(&node.url, Method::GET, "/channels/site/settings").await;
    assert_eq!(
        own.text().await.unwrap().parse::<Value>().unwrap(),
        json!({
            "title": {"en": "Help", "zh": "客服"},
            "anonymous": false,
            "language": "en",
            "limits": {"text": 4000, "photos": 5, "photo_bytes": 10 << 20},
        })
    );
}

#[tokio::test]
async fn a_burst_is_one_run_and_a_redelivery_starts_nothing() {
    let world = World::new().await;
    let node = talking(&world, "settle = \"2s\"").await;
    let token = token_of("c-1");
    for (id, text) in [
        ("1", "hi"),
        ("2", "my lamp"),
        ("2", "my lamp"),
        ("3", "it's broken"),
    ] {
        let (status, item) = node
            .post(MESSAGES, &token, json!({"id": id, "text": text}))
            .await;
        assert_eq!((status, &item["client_id"]), (202, &json!(id)));
    }
    node.heard(&token, 1).await;
    node.post(MESSAGES, &token, json!({"id": "1", "text": "hi"}))
        .await;

    assert_eq!(
        texts(&node.chat(&token).await),
        ["hi", "my lamp", "it's broken", "Hello."]
    );
    let runs = node.runs().await;
    assert_eq!(runs.len(), 1);
    assert_eq!(runs[0]["input"], "hi\nmy lamp\nit's broken");
}

#[tokio::test]
async fn a_message_that_comes_before_a_write_has_left_is_taken_into_account() {
    let world = World::new().await;
    let node = shop(&world, "", &desk("refund", "write", ""), vec![]).await;
    let release = slow_at_first(&world, call("refund", "A-1"), say("Understood."));
    let token = token_of("c-1");
    node.write(&token, "Refund A-1").await;
    world.server.until_sent("v1", 1).await;
    node.write(&token, "wait, don't").await;
    release();

    assert_eq!(texts(&node.heard(&token, 1).await), ["Understood."]);
    assert!(world.server.sent("refund").is_empty());
    let prompt = &world.server.sent("v1")[1].text;
    assert_has(prompt, &["Refund A-1\\nwait, don't"]);
    assert_eq!(prompt.matches("Refund A-1").count(), 1);
    let conversation = node.runs().await[0]["conversation"].clone();
    let path = format!(
        "/v1/conversations/{}/messages",
        conversation.as_str().unwrap()
    );
    let (_, transcript) = node.get(&path, DESK).await;
    assert_eq!(
        texts(transcript["items"].as_array().unwrap()),
        ["Understood.", "Refund A-1\nwait, don't"]
    );
}

#[tokio::test]
async fn a_newer_message_is_answered_although_its_token_has_the_customers_id_as_a_number() {
    let world = World::new().await;
    let node = talking(&world, "").await;
    let _release = slow_at_first(&world, say("Too soon."), say("Understood."));
    let claims = json!({"sub": 42, "exp": unix_time() + 600});
    let numeric = jwt(json!({"alg": "HS256"}), claims, SECRET);
    node.write(&token_of("42"), "My lamp").await;
    world.server.until_sent("v1", 1).await;
    node.write(&numeric, "is broken").await;

    node.heard(&numeric, 1).await;
    assert_eq!(node.runs().await[0]["input"], "My lamp\nis broken");
}

#[tokio::test]
async fn a_message_that_comes_after_a_write_has_left_gets_a_turn_of_its_own() {
    let world = World::new().await;
    let script = vec![call("refund", "A-1"), say("Refunded.")];
    let node = shop(&world, "", &desk("refund", "write", ""), script).await;
    let release = world.server.hold("refund");
    let token = token_of("c-1");
    node.write(&token, "Refund A-1").await;
    world.server.until_sent("refund", 1).await;
    world.server.on("v1", async |sent: Sent| {
        let text = if sent.text.contains("When?") {
            "In a week."
        } else {
            "Refunded."
        };
        reply(200, completion(&say(text)))
    });
    node.write(&token, "When?").await;
    release();

    assert_eq!(
        texts(&node.heard(&token, 2).await),
        ["Refunded.", "In a week."]
    );
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
async fn a_button_decides_its_own_draft_once_and_a_stale_one_nothing() {
    let world = World::new().await;
    let node = confirming(&world).await;
    let token = token_of("c-1");
    node.write(&token, "Refund A-1").await;
    let first = node.heard(&token, 1).await.remove(0);
    assert_eq!(
        first["confirm"],
        json!({"open": true, "yes": "Yes", "no": "No"})
    );
    let mut stream = node.stream(&token, "").await;
    stream.until(|event| event["id"] == first["id"]).await;

    node.write(&token, "Sorry, I meant A-2").await;
    let second = node.heard(&token, 2).await.remove(1);
    let closed = stream.until(|event| event["id"] == first["id"]).await;
    assert_eq!(closed["confirm"]["open"], false);
    assert_eq!(press(&node, &token, &first, "yes").await, (202, closed));
    assert_eq!(press(&node, &token_of("c-2"), &second, "yes").await.0, 422);

    assert_eq!(press(&node, &token, &second, "yes").await.1["text"], "Yes");
    assert_eq!(
        press(&node, &token, &second, "no").await.1["confirm"]["open"],
        false
    );
    let heard = node.heard(&token, 3).await;
    assert_eq!(texts(&heard[2..]), ["That is all."]);
    assert_eq!(world.server.bodies("refund"), [json!({"order_id": "A-2"})]);
}

#[tokio::test]
async fn a_button_does_nothing_while_a_person_has_the_conversation() {
    let world = World::new().await;
    let node = confirming(&world).await;
    let token = token_of("c-1");
    node.write(&token, "Refund A-1").await;
    let question = node.heard(&token, 1).await.remove(0);
    let conversation = node.runs().await[0]["conversation"].clone();
    let path = format!("/v1/conversations/{}", conversation.as_str().unwrap());

    node.post(&format!("{path}/take-over"), DESK, json!({}))
        .await;
    assert_eq!(
        press(&node, &token, &question, "yes").await.1["confirm"]["open"],
        false
    );
    node.post(&format!("{path}/hand-back"), DESK, json!({}))
        .await;
    assert_eq!(press(&node, &token, &question, "no").await.1["text"], "No");
    node.heard(&token, 2).await;
    assert!(world.server.sent("refund").is_empty());
}

#[tokio::test]
async fn a_run_that_has_withdrawn_a_draft_gives_its_answer_although_a_newer_message_comes() {
    let world = World::new().await;
    let tools = worker("desk", &["track", "refund"], "")
        + &tool("track", "read", "")
        + &tool("refund", "approval", "");
    let node = shop(&world, "", &tools, vec![call("refund", "A-1")]).await;
    let token = token_of("c-1");
    node.write(&token, "Refund A-1").await;
    node.heard(&token, 1).await;
    let withdraw = ModelReply::call(
        "reach_withdraw",
        json!({"draft": node.item("approval").await["id"]}),
    );
    world.serve_scripts([(
        "desk",
        vec![withdraw, call("track", "A-1"), say("Withdrawn.")],
    )]);
    let release = world.server.hold("track");
    node.write(&token, "I will keep it").await;
    world.server.until_sent("track", 1).await;
    node.write(&token, "Thanks for that").await;
    release();

    let third = until(async || Some(node.runs().await).filter(|runs| runs.len() == 3));
    assert_eq!(third.await[0]["input"], "Thanks for that");
}

#[tokio::test]
async fn a_typed_yes_confirms_too_and_the_buttons_are_in_the_customers_language() {
    let world = World::new().await;
    let node = confirming(&world).await;
    let token = token_of("c-1");
    node.write(&token, "请给我的订单退款 A-1").await;
    assert_eq!(node.heard(&token, 1).await[0]["confirm"]["yes"], "是");
    node.write(&token, "是的").await;
    assert_eq!(node.heard(&token, 2).await[0]["confirm"]["open"], false);
    assert_eq!(world.server.sent("refund").len(), 1);
}

#[tokio::test]
async fn a_yes_that_was_written_before_the_question_confirms_nothing() {
    let world = World::new().await;
    let tools = worker("desk", &["note", "refund"], "")
        + &tool("note", "write", "")
        + &tool("refund", "write", "confirm_when = \"true\"");
    let script = vec![call("note", "A-1"), call("refund", "A-1"), say("Refunded.")];
    let node = shop(&world, "", &tools, script).await;
    let release = world.server.hold("note");
    let token = token_of("c-1");
    node.write(&token, "Refund A-1").await;
    world.server.until_sent("note", 1).await;
    node.write(&token, "ok").await;
    release();

    let asked_again = node.heard(&token, 2).await.remove(1);
    assert!(world.server.sent("refund").is_empty());
    assert_eq!(asked_again["confirm"]["open"], true);
    press(&node, &token, &asked_again, "yes").await;
    assert_eq!(node.heard(&token, 3).await[2]["text"], "Refunded.");
}

#[tokio::test]
async fn a_yes_confirms_only_a_question_that_was_on_the_visitors_screen() {
    let world = World::new().await;
    let tools = desk("refund", "write", "confirm_when = \"true\"");
    let script = vec![call("refund", "A-1"), say("Refunded.")];
    let node = shop(&world, "", &tools, script).await;
    let token = token_of("c-1");
    node.write(&token, "Refund A-1").await;
    node.heard(&token, 1).await;
    let yes = async |seen: &Value| {
        let message = json!({"text": "ok", "seen": seen});
        node.post(MESSAGES, &token, message).await.0
    };

    assert_eq!(yes(&json!("the last")).await, 422);
    assert_eq!(yes(&json!("0")).await, 202);
    let asked_again = node.heard(&token, 2).await.remove(1);
    assert_eq!(asked_again["confirm"]["open"], true);
    assert!(world.server.sent("refund").is_empty());
    yes(&asked_again["id"]).await;
    assert_eq!(node.heard(&token, 3).await[2]["text"], "Refunded.");
}

#[tokio::test]
async fn a_stream_tells_of_progress_and_resumes_after_a_message() {
    let world = World::new().await;
    let progress = "progress = { en = \"Looking…\", zh = \"正在查询…\" }";
    let script = vec![call("track", "A-1"), say("已发货。")];
    let node = shop(&world, "", &desk("track", "read", progress), script).await;
    let release = world.server.hold("track");
    let token = token_of("c-1");
    let mut stream = node.stream(&token, "").await;
    assert_eq!(stream.next().await.unwrap(), json!({"working": false}));

    let sent = node.write(&token, "我的订单到哪里了？").await;
    assert_eq!(stream.next().await.unwrap(), sent);
    stream
        .until(|event| *event == json!({"working": true, "text": "正在查询…"}))
        .await;
    release();
    let answer = stream.until(|event| event["from"] == "agent").await;
    assert_eq!(
        stream.until(|event| event["working"] != true).await,
        json!({"working": false})
    );

    let mut resumed = node
        .stream(&token, &format!("?after={}", sent["seq"]))
        .await;
    assert_eq!(resumed.next().await.unwrap(), answer);
    let request = node.request(Method::GET, "/channels/site/stream", &token);
    let mut by_header = Stream::of(request.header("last-event-id", sent["seq"].to_string())).await;
    assert_eq!(by_header.next().await.unwrap(), answer);
    node.signal("HUP");
    while resumed.next().await.is_some() {}
    node.write(&token, "还在吗？").await;
    node.heard(&token, 2).await;
}

#[tokio::test]
async fn a_stream_ends_when_its_token_expires() {
    let world = World::new().await;
    let node = talking(&world, "").await;
    let token = jwt(
        json!({"alg": "HS256"}),
        json!({"sub": "c-1", "exp": unix_time() + 4}),
        SECRET,
    );
    let mut stream = node.stream(&token, "").await;
    while stream.next().await.is_some() {}
    assert_eq!(node.get(MESSAGES, &token).await.0, 401);
}

#[tokio::test]
async fn staff_reach_the_customer_who_hears_of_the_hand_over_once() {
    let world = World::new().await;
    let hand_over = ModelReply::call("reach_hand_over", json!({"reason": "Wants a person."}));
    let node = shop(&world, "", &desk("track", "read", ""), vec![hand_over]).await;
    let token = token_of("c-1");
    node.write(&token, "A person, please").await;
    node.heard(&token, 1).await;
    node.write(&token, "Hello?").await;
    until(async || (node.item("escalation").await["later_messages"][0] == "Hello?").then_some(()))
        .await;

    let (_, threads) = node.get("/v1/threads", DESK).await;
    let thread = &threads["items"][0];
    assert_eq!(thread["channel"], json!({"name": "site", "kind": "web"}));
    let path = format!(
        "/v1/conversations/{}/reply",
        thread["conversation"].as_str().unwrap()
    );
    for text in ["I am here.", "One moment.", "One moment."] {
        assert_eq!(node.post(&path, DESK, json!({"text": text})).await.0, 200);
    }
    let heard = node.heard(&token, 4).await;
    assert_eq!(
        texts(&heard[1..]),
        ["I am here.", "One moment.", "One moment."]
    );
    assert_eq!(
        (&heard[1]["from"], &heard[1]["name"]),
        (&json!("staff"), &json!("desk"))
    );
}

#[tokio::test]
async fn a_message_and_its_late_answer_outlast_the_server() {
    let world = World::on_sqlite().await;
    let script = vec![call("refund", "A-1"), say("Refunded.")];
    let channel = "anonymous = true\nsettle = \"500ms\"";
    let mut node = shop(&world, channel, &desk("refund", "approval", ""), script).await;
    let token = node.new_visitor().await;
    node.write(&token, "Refund A-1").await;
    node.child.kill().await.unwrap();

    let mut node = world.serve().await;
    let item = node.item("approval").await;
    node.heard(&token, 1).await;
    node.child.kill().await.unwrap();
    world
        .reach(&["approve", item["id"].as_str().unwrap()])
        .await;
    let node = world.serve().await;
    assert_eq!(node.heard(&token, 2).await[1]["text"], "Refunded.");
    assert_eq!(node.runs().await.len(), 1);
}

#[tokio::test]
async fn a_visitor_is_held_to_the_channels_rate_and_size() {
    let world = World::new().await;
    let node = talking(&world, "messages_per_minute = 3\nmax_chars = 5").await;
    let token = token_of("c-1");
    assert_refused(
        node.post(MESSAGES, &token, json!({"text": "123456"})).await,
        413,
        "too_large",
    );
    for _ in 0..3 {
        node.write(&token, "一二三四五").await;
    }
    let refused = node
        .posting(MESSAGES, &token, json!({"text": "Hi"}))
        .send()
        .await
        .unwrap();
    assert_eq!(refused.status(), 429);
    let wait: u64 = refused.headers()["retry-after"]
        .to_str()
        .unwrap()
        .parse()
        .unwrap();
    assert!((2..=61).contains(&wait));
    node.write(&token_of("c-2"), "Hi").await;
}

#[tokio::test]
async fn a_crowd_of_visitors_shares_one_budget_that_customers_are_not_held_to() {
    let world = World::new().await;
    let node = talking(&world, "anonymous = true\nanonymous_tokens_per_day = 2000").await;
    let crowd = futures::future::join_all((0..6).map(async |_| {
        let token = node.new_visitor().await;
        if node.post(MESSAGES, &token, json!({"text": "Hi"})).await.0 == 202 {
            node.heard(&token, 1).await;
        }
    }));
    crowd.await;
    // Each reply of the model counts 1100 tokens.
    assert_eq!(world.server.sent("v1").len(), 2);
    let (status, refusal) = node
        .post(MESSAGES, &node.new_visitor().await, json!({"text": "Hi"}))
        .await;
    assert_eq!(
        (status, &refusal["error"]["reason"]),
        (429, &json!("budget"))
    );
    node.write(&token_of("c-1"), "Hi").await;
    assert_eq!(texts(&node.heard(&token_of("c-1"), 1).await), ["Hello."]);
}

#[tokio::test]
async fn a_call_that_a_newer_message_has_broken_off_counts_against_the_budget() {
    let world = World::new().await;
    let node = talking(&world, "anonymous = true\nanonymous_tokens_per_day = 2000").await;
    let _release = slow_at_first(&world, say("Too soon."), say("For free."));
    let token = node.new_visitor().await;
    node.write(&token, "Hi").await;
    world.server.until_sent("v1", 1).await;
    node.write(&token, "Hi again").await;

    assert_has(texts(&node.heard(&token, 1).await)[0], &["tomorrow"]);
    assert_eq!(world.server.sent("v1").len(), 1);
}

#[tokio::test]
async fn a_reflection_counts_against_the_budget() {
    let world = World::new().await;
    let channel = "anonymous = true\nanonymous_tokens_per_day = 2000";
    let desk = worker("desk", &[], "depth = \"reflect\"");
    let node = shop(&world, channel, &desk, vec![]).await;
    world
        .server
        .replies("v1", [(200, completion(&say("Hello.")))]);
    let token = node.new_visitor().await;
    node.write(&token, "Hi").await;
    let answer = node.heard(&token, 1).await.remove(0);
    let trace = format!("/v1/runs/{}/trace", answer["run"].as_str().unwrap());
    until(async || {
        let (_, events) = node.get(&trace, DESK).await;
        events.to_string().contains("learned").then_some(())
    })
    .await;

    let (status, _) = node.post(MESSAGES, &token, json!({"text": "Hi"})).await;
    assert_eq!(status, 429);
}

#[tokio::test]
async fn a_long_chat_is_read_in_pages() {
    let world = World::new().await;
    let node = talking(&world, "messages_per_minute = 500\nsettle = \"1h\"").await;
    let token = token_of("c-1");
    for number in 0..102 {
        node.write(&token, &number.to_string()).await;
    }
    let (_, latest) = node.get(MESSAGES, &token).await;
    assert_eq!(
        (&latest["more"], &latest["items"][0]["text"]),
        (&json!(true), &json!("2"))
    );
    let path = format!("{MESSAGES}?before={}", latest["items"][0]["seq"]);
    let (_, older) = node.get(&path, &token).await;
    assert_eq!(texts(older["items"].as_array().unwrap()), ["0", "1"]);
    assert_eq!(older["more"], false);
}

#[tokio::test]
async fn forgetting_a_customer_erases_their_chat_and_the_messages_that_wait_in_it() {
    let world = World::new().await;
    let node = talking(&world, "settle = \"1h\"").await;
    node.write(&token_of("c-1"), "PRIVATE-WORDS").await;
    node.write(&token_of("c-2"), "Other words").await;
    let exported = world.reach(&["export", "customer_id=c-1"]).await;
    assert_lacks(exported.err, &["Nothing is stored"]);
    let forgotten = world.reach(&["forget", "customer_id=c-1"]).await;
    assert_has(forgotten.out, &["Runs: 0.", "Chats: 1."]);
    assert_lacks(world.stored().await, &["PRIVATE-WORDS"]);
    assert_eq!(node.chat(&token_of("c-1")).await.len(), 0);
    assert_eq!(node.chat(&token_of("c-2")).await.len(), 1);
}
