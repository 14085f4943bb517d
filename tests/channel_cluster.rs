//! Tests of channels on several nodes, while servers are killed, and with many readers.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::future::join_all;
use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::RwLock;

use crate::support::channels::*;
use crate::support::node::*;
use crate::support::*;

/// So many customers write to each of the two channels.
const CUSTOMERS: u64 = 4;

/// A topology with both channels, whose model answers with the very words that it was sent.
fn echoing(world: &World) {
    let unlimited = "messages_per_minute = 100000";
    let mut store = String::new();
    if let Some(url) = &world.store {
        store = format!("[store]\nurl = \"{url}\"\nlease = \"2s\"\n");
    }
    let desk = worker("desk", &[], "");
    world.topology(&format!(
        "history = 1\n{store}{KEYS}{}{}{desk}",
        site(unlimited),
        chatwoot(unlimited)
    ));
    world.server.on("v1", async |sent: Sent| {
        let last = sent.body["messages"].as_array().unwrap().last().unwrap();
        let (_, words) = last["content"]
            .as_str()
            .unwrap()
            .split_once("Customer: ")
            .unwrap();
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..40))).await;
        reply(200, completion(&say(words)))
    });
}

/// The numbers in these answers, in order.
fn numbers(answers: &[String]) -> Vec<u64> {
    answers
        .iter()
        .flat_map(|answer| answer.lines())
        .map(|line| line.parse().unwrap())
        .collect()
}

/// All that a web customer has been told.
async fn told(node: &Node, customer: u64) -> Vec<String> {
    let mut stream = node
        .stream(&token_of(&format!("c-{customer}")), "?after=0")
        .await;
    let mut answers = Vec::new();
    while let Some(event) = stream.next().await
        && event["working"] != false
    {
        if event["from"] == "agent" {
            answers.push(event["text"].as_str().unwrap().to_owned());
        }
    }
    answers
}

/// All that Chatwoot has been sent for a conversation.
fn posted(world: &World, conversation: u64) -> Vec<String> {
    let mut sent = world.server.sent("api");
    sent.retain(|sent| {
        sent.target
            .contains(&format!("/conversations/{conversation}/"))
    });
    sent.iter()
        .map(|sent| sent.body["content"].as_str().unwrap().to_owned())
        .collect()
}

/// Counts from 0 until told to stop, sends each number until it is acknowledged, and returns how
/// many it has sent. Every fourth is then delivered once more.
async fn count(nodes: &[RwLock<Node>], customer: u64, on_the_web: bool, stop: &AtomicBool) -> u64 {
    let mut number = 0;
    while !stop.load(Relaxed) {
        let text = number.to_string();
        let mut deliveries = if number % 4 == 0 { 2 } else { 1 };
        while deliveries > 0 {
            let node = nodes[fastrand::usize(..nodes.len())].read().await;
            let status = if on_the_web {
                let token = token_of(&format!("c-{customer}"));
                node.post(MESSAGES, &token, json!({"id": text, "text": text}))
                    .await
                    .0
            } else {
                let event = chatwoot_message(customer, number, &text);
                node.signed_by_chatwoot(&event, SECRET, unix_time()).await
            };
            if matches!(status, 200 | 202) {
                deliveries -= 1;
            }
        }
        number += 1;
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..1200))).await;
    }
    number
}

/// Kills nodes while customers count on both channels. Each must get every number back once, and
/// in order. Only Chatwoot may be sent an answer twice in a row, if a node dies as it sends it.
#[expect(clippy::print_stdout, reason = "the manual's figure is read from it")]
async fn count_through_kills(world: &World, nodes: usize, kills: u64) {
    echoing(world);
    let nodes = join_all((0..nodes).map(async |_| RwLock::new(world.serve().await))).await;
    let stop = AtomicBool::new(false);
    let killing = async {
        for _ in 0..kills {
            tokio::time::sleep(Duration::from_millis(fastrand::u64(50..2000))).await;
            let node = &nodes[fastrand::usize(..nodes.len())];
            node.read().await.signal("KILL");
            *node.write().await = world.serve().await;
        }
        stop.store(true, Relaxed);
    };
    let (on_the_web, on_chatwoot, ()) = tokio::join!(
        join_all((0..CUSTOMERS).map(|customer| count(&nodes, customer, true, &stop))),
        join_all((0..CUSTOMERS).map(|customer| count(&nodes, customer, false, &stop))),
        killing
    );

    let node = nodes[0].read().await;
    let mut answers = 0;
    let mut repeats = 0;
    for customer in 0..CUSTOMERS {
        let heard = told(&node, customer).await;
        assert_eq!(
            numbers(&heard),
            Vec::from_iter(0..on_the_web[customer as usize])
        );
        let sent = on_chatwoot[customer as usize];
        let has_all = |posted: &Vec<String>| numbers(posted).last() == Some(&(sent - 1));
        let mut posted = until(async || Some(posted(world, customer)).filter(has_all)).await;
        repeats += posted.len();
        posted.dedup();
        repeats -= posted.len();
        assert_eq!(numbers(&posted), Vec::from_iter(0..sent));
        answers += heard.len() + posted.len();
    }
    let mut runs: HashMap<String, usize> = HashMap::new();
    let listed = world
        .reach(&["runs", "--json", "--limit", "1000000"])
        .await
        .json();
    for run in listed.as_array().unwrap() {
        *runs
            .entry(run["status"].as_str().unwrap().into())
            .or_default() += 1;
    }
    assert_eq!(runs["done"], answers);
    let messages: u64 = on_the_web.iter().chain(&on_chatwoot).sum();
    println!("{kills} kills, {messages} messages, runs {runs:?}, {repeats} answers sent again");
}

#[tokio::test]
async fn through_kills_no_message_is_lost_no_run_is_doubled_and_order_is_kept() {
    count_through_kills(&World::on_sqlite().await, 1, setting("KILLS", 8)).await;
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_two_nodes_keep_every_chat_whole_through_kills() {
    count_through_kills(&World::on_postgres().await, 2, setting("KILLS", 8)).await;
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_a_visitor_of_one_node_is_known_to_another_and_follows_their_chat_there() {
    let world = World::on_postgres().await;
    world.topology(&format!(
        "{KEYS}{}{}",
        site("anonymous = true"),
        worker("desk", &[], "")
    ));
    world.serve_scripts([("desk", vec![say("Hello.")])]);
    let (one, other) = tokio::join!(world.serve(), world.serve());
    let token = one.new_visitor().await;
    let mut stream = other.stream(&token, "").await;
    stream.next().await;
    one.write(&token, "Hi").await;
    assert_eq!(
        stream.until(|event| event["from"] == "agent").await["text"],
        "Hello."
    );
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_chats_photos_and_the_outbox_move_to_postgres() {
    let mut world = World::on_sqlite().await;
    let source = format!(
        "{KEYS}{}{}{}",
        site("anonymous = true"),
        chatwoot(""),
        worker("desk", &[], "")
    );
    world.topology(&source);
    world.serve_scripts([("desk", vec![say("Hello.")])]);
    world
        .server
        .replies("api", [(404, json!({})), (200, json!({}))]);
    let mut node = world.serve().await;
    let token = node.new_visitor().await;
    answer(with_form(
        node.request(Method::POST, MESSAGES, &token),
        &[],
        &[png("lamp")],
    ))
    .await;
    node.heard(&token, 1).await;
    let chat = node.chat(&token).await;
    node.hook(&chatwoot_message(7, 1, "Hi")).await;
    let item = node.item("undelivered").await;
    node.child.kill().await.unwrap();

    let url = postgres::fresh_store().await;
    let moved = world.reach(&["migrate", "--to", &url]).await;
    assert_eq!(moved.code, Some(0), "{}", moved.err);
    world.store = Some(url);
    world.topology(&source);
    let node = world.serve().await;
    assert_eq!(node.chat(&token).await, chat);
    let path = format!(
        "/channels/site/photos/{}",
        chat[0]["photos"][0]["id"].as_str().unwrap()
    );
    let photo = node
        .request(Method::GET, &path, &token)
        .send()
        .await
        .unwrap();
    assert_eq!(photo.bytes().await.unwrap(), png("lamp"));
    node.rule(&item, "approve").await;
    node.hook(&chatwoot_message(7, 2, "Hi")).await;
    world.server.until_sent("api", 3).await;
}

/// The memory that a node has in use, without the pages of its binary.
fn resident_kib(node: &Node) -> u64 {
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", node.child.id().unwrap())).unwrap();
    let line = status
        .lines()
        .find(|line| line.starts_with("RssAnon:"))
        .unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

async fn read_until(connection: &mut TcpStream, text: &str) {
    let mut read = Vec::new();
    while !String::from_utf8_lossy(&read).contains(text) {
        assert_ne!(connection.read_buf(&mut read).await.unwrap(), 0);
    }
}

#[tokio::test]
#[ignore = "a measurement, which needs Linux and as many open files as connections"]
async fn the_memory_of_idle_connections() {
    let connections = setting("CONNECTIONS", 5000);
    let world = World::new().await;
    echoing(&world);
    let node = world.serve().await;
    node.write(&token_of("first"), "0").await;
    node.heard(&token_of("first"), 1).await;
    let before = resident_kib(&node);

    let mut open = Vec::new();
    for customer in 0..connections {
        let mut connection = TcpStream::connect(node.url.trim_start_matches("http://"))
            .await
            .unwrap();
        let token = token_of(&format!("c-{customer}"));
        let request = format!(
            "GET /channels/site/stream HTTP/1.1\r\nHost: reach\r\nAuthorization: Bearer {token}\r\n\r\n"
        );
        connection.write_all(request.as_bytes()).await.unwrap();
        read_until(&mut connection, "progress").await;
        open.push(connection);
    }
    let each = (resident_kib(&node) - before) as f64 / connections as f64;
    let began = std::time::Instant::now();
    node.write(&token_of("c-0"), "1").await;
    read_until(&mut open[0], r#""from":"agent""#).await;
    println!(
        "{connections} connections, {each:.1} KiB each; an answer in {:?}",
        began.elapsed()
    );
}
