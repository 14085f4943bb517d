//! What a support team reads and does over HTTP: threads, transcripts, an item's facts, take-overs
//! among colleagues, and word of changes.

use agent_reach::model::ModelReply;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::node::*;
use crate::support::*;

/// A second operator's key.
const ANN: &str = "the-key-of-a-colleague";

/// A server whose worker looks A-1 up, refunds 400 for it, and says so. `more` goes into the table
/// of the refund.
async fn shop(more: &str) -> (World, Node) {
    let world = World::new().await;
    let ann = format!("keys = [\n{{ name = 'ann', key = '{ANN}', role = 'operator' }},");
    let bind = "bind = { customer_id = 'context.customer_id' }";
    let parts = [
        KEYS.replace("keys = [", &ann),
        worker("desk", &["look", "refund"], ""),
        tool("look", "read", ""),
        tool("refund", "approval", &format!("{bind}\n{more}")),
    ];
    world.topology(&parts.concat());
    let refund = ModelReply::call("refund", json!({"order_id": "A-1", "amount": 400}));
    world.serve_scripts([("desk", vec![call("look", "A-1"), refund, say("Refunded.")])]);
    let node = world.serve().await;
    (world, node)
}

async fn turn(node: &Node, customer: &str, conversation: &str, input: &str) -> Value {
    let context = json!({ "customer_id": customer });
    node.run(json!({"input": input, "conversation": conversation, "context": context}))
        .await
}

/// Takes over, hands back or replies in the shop's conversation `7`.
async fn act(node: &Node, key: &str, action: &str, body: Value) -> (u16, Value) {
    let path = format!("/v1/conversations/shop:7/{action}");
    node.post(&path, key, body).await
}

/// One field of each item of a page.
fn column(page: &Value, field: &str) -> Value {
    let items = page["items"].as_array().unwrap();
    items.iter().map(|item| item[field].clone()).collect()
}

/// The texts of the conversation `7`, oldest first, read `limit` at a time.
async fn transcript(node: &Node, limit: u32) -> Vec<Value> {
    let first = format!("/v1/conversations/shop:7/messages?limit={limit}");
    let mut path = first.clone();
    let mut messages = Vec::new();
    loop {
        let (status, page) = node.get(&path, DESK).await;
        assert_eq!(status, 200, "{page}");
        messages.extend(page["items"].as_array().unwrap().clone());
        match page["next"].as_str() {
            Some(cursor) => path = format!("{first}&cursor={cursor}"),
            None => break,
        }
    }
    messages.reverse();
    messages
}

#[tokio::test]
async fn a_transcript_keeps_the_question_the_yes_and_every_answer() {
    let (_world, node) = shop("approver = 'customer'").await;
    let asked = turn(&node, "c-1", "7", "Refund A-1.").await;
    turn(&node, "c-1", "7", "Yes, please!").await;
    act(&node, ANN, "reply", json!({"text": "Anything else?"})).await;

    let messages = transcript(&node, 50).await;
    let brief = |message: &Value| json!([message["from"], message["author"], message["text"]]);
    assert_eq!(
        messages.iter().map(brief).collect::<Vec<_>>(),
        [
            json!(["customer", "c-1", "Refund A-1."]),
            json!(["agent", null, asked["answer"]]),
            json!(["customer", "c-1", "Yes, please!"]),
            json!(["agent", null, "Refunded."]),
            json!(["staff", "ann", "Anything else?"]),
        ]
    );
    assert_eq!(messages[2]["ruling"]["decision"], "approved");
    for limit in [1, 2] {
        assert_eq!(transcript(&node, limit).await, messages);
    }
    let path = "/v1/conversations/shop:7/messages";
    assert_refused(node.get(path, SHOP).await, 403, "forbidden");
    let garbled = format!("{path}?cursor=x");
    assert_refused(node.get(&garbled, DESK).await, 422, "invalid");
    let unknown = "/v1/conversations/8/messages";
    assert_refused(node.get(unknown, DESK).await, 404, "not_found");
}

#[tokio::test]
async fn a_conversation_stays_with_its_holder_unless_a_colleague_names_them() {
    let (_world, node) = shop("").await;
    turn(&node, "c-1", "7", "Refund A-1.").await;
    assert_eq!(act(&node, ANN, "take-over", json!({})).await.0, 200);
    for (action, body) in [
        ("take-over", json!({})),
        ("take-over", json!({"from": "li"})),
        ("hand-back", json!({})),
        ("reply", json!({"text": "Hello."})),
    ] {
        let (status, refusal) = act(&node, DESK, action, body).await;
        assert_eq!(status, 409, "{action}");
        assert_eq!(refusal["error"]["reason"], "taken_over");
    }
    let (_, taken) = act(&node, DESK, "take-over", json!({"from": "ann"})).await;
    assert_eq!(taken["taken_over_by"], "desk");
    let (_, handed) = act(&node, DESK, "hand-back", json!({})).await;
    assert_eq!(handed, json!({"taken_over_by": null}));
}

#[tokio::test]
async fn a_reply_that_is_delivered_again_is_said_once() {
    let (_world, node) = shop("").await;
    turn(&node, "c-1", "7", "Refund A-1.").await;
    act(&node, DESK, "take-over", json!({})).await;
    turn(&node, "c-1", "7", "Anyone?").await;
    let reply = async |key: &str, text: &str| {
        let path = "/v1/conversations/shop:7/reply";
        let request = node.posting(path, DESK, json!({ "text": text }));
        answer(request.header("idempotency-key", key)).await
    };
    // The first reply answers an escalation, and the second is a run of its own.
    for (key, text) in [("a", "I am here."), ("b", "One moment.")] {
        let (first, again) = tokio::join!(reply(key, text), reply(key, text));
        assert_eq!(first.0, 200, "{}", first.1);
        assert_eq!(first.1["run"], again.1["run"]);
        let messages = transcript(&node, 50).await;
        let said = messages.iter().filter(|message| message["text"] == text);
        assert_eq!(said.count(), 1);
    }
    assert_refused(reply("a", "Other words.").await, 422, "invalid");
}

#[tokio::test]
async fn threads_are_listed_by_who_must_act_and_stay_while_a_person_has_them() {
    let (_world, node) = shop("").await;
    let first = turn(&node, "c-1", "7", "Refund A-1.").await;
    turn(&node, "c-2", "8", "Me too.").await;
    let alone = json!({"input": "And me.", "context": {"customer_id": "c-3"}});
    node.run(alone).await;
    let list = async |key, query: &str| node.get(&format!("/v1/threads?{query}"), key).await.1;

    let page = list(DESK, "limit=2").await;
    assert_eq!(column(&page, "customer"), json!(["c-1", "c-2"]));
    let cursor = format!("limit=2&cursor={}", page["next"].as_str().unwrap());
    let rest = list(DESK, &cursor).await;
    assert_eq!(column(&rest, "preview"), json!(["And me."]));

    node.approve(&first, DESK).await;
    act(&node, ANN, "take-over", json!({})).await;
    let mine = list(ANN, "view=mine").await;
    assert_eq!(column(&mine, "conversation"), json!(["shop:7"]));
    assert_eq!(column(&mine, "waiting_since"), json!([null]));
    turn(&node, "c-1", "7", "Anyone?").await;
    let theirs = list(DESK, "view=colleagues").await;
    assert!(theirs["items"][0]["waiting_since"].is_string());
    assert_eq!(
        theirs["counts"],
        json!({"waiting": 2, "mine": 0, "colleagues": 1, "customers": 0, "to_do": 2})
    );
    assert_eq!(list(ANN, "").await["counts"]["to_do"], 3);
}

#[tokio::test]
async fn a_draft_that_awaits_its_customer_is_no_work_for_the_team() {
    let (_world, node) = shop("approver = 'customer'").await;
    turn(&node, "c-1", "7", "Refund A-1.").await;
    let (_, open) = node.get("/v1/threads", DESK).await;
    assert_eq!(open["items"], json!([]));
    assert_eq!(open["counts"]["customers"], 1);
    assert_eq!(open["counts"]["to_do"], 0);
}

#[tokio::test]
async fn an_item_has_its_own_customers_facts_and_says_what_became_of_it() {
    let (world, node) = shop("").await;
    world.server.replies("look", [(200, json!({"paid": 400}))]);
    for (customer, conversation) in [("c-1", "5"), ("c-10", "6")] {
        let earlier = turn(&node, customer, conversation, "Refund A-1.").await;
        node.approve(&earlier, DESK).await;
    }
    let waiting = turn(&node, "c-1", "7", "Refund A-1.").await;
    let id = waiting["pending"][0]["id"].as_str().unwrap();
    let path = format!("/v1/inbox/{id}");

    let (_, record) = node.get(&path, DESK).await;
    assert_eq!(record["open"], true);
    assert_eq!(record["call"]["bound"], json!(["customer_id"]));
    let run = waiting["run"].as_str().unwrap();
    let (_, facts) = node.get(&format!("/v1/runs/{run}/facts"), DESK).await;
    assert_eq!(facts["looked_up"][0]["result"], json!({"paid": 400}));
    let writes = facts["writes"].as_array().unwrap();
    let brief = |write: &Value| json!([write["args"]["customer_id"], write["status"]]);
    assert_eq!(
        writes.iter().map(brief).collect::<Vec<_>>(),
        [json!(["c-1", "held"]), json!(["c-1", "succeeded"])]
    );

    let refusal = json!({"error": "The order is closed."});
    world.server.replies("refund", [(422, refusal)]);
    let edit = json!({"args": {"order_id": "A-1", "amount": 150}});
    node.post(&format!("{path}/approve"), ANN, edit).await;
    let (_, record) = node.get(&path, DESK).await;
    assert_eq!(record["open"], false);
    assert_eq!(record["ruling"]["by"], "ann");
    let call = &record["call"];
    assert_eq!(call["status"], "turned_down");
    assert_eq!(call["args"]["amount"], 150);
    assert_eq!(call["proposed_args"]["amount"], 400);
    assert_eq!(call["holds"][0]["why"], waiting["pending"][0]["why"]);

    let (_, calls) = node.get(&format!("/v1/runs/{run}/calls"), DESK).await;
    assert_eq!(&calls["items"][1], call);
    let (_, trace) = node.get(&format!("/v1/runs/{run}/trace"), DESK).await;
    assert_eq!(trace["items"][0]["type"], "run_accepted");
    let no_item = format!("/v1/inbox/{run}-1");
    assert_refused(node.get(&no_item, DESK).await, 404, "not_found");
    assert_refused(node.get(&path, SHOP).await, 403, "forbidden");
}

#[tokio::test]
async fn a_change_by_another_process_is_announced_and_a_reload_ends_the_stream() {
    let (world, node) = shop("").await;
    turn(&node, "c-1", "7", "Refund A-1.").await;
    let journal = world.journal().await;
    let request = node.request(Method::GET, "/v1/changes", DESK);
    let mut stream = request.send().await.unwrap();
    let mut next_change = async || loop {
        let chunk = stream.chunk().await.unwrap()?;
        if chunk.starts_with(b"event: changed") {
            return Some(());
        }
    };
    next_change().await.unwrap();
    journal.take_over("shop:7", "li").await.unwrap();
    next_change().await.unwrap();
    node.signal("HUP");
    while next_change().await.is_some() {}
}
