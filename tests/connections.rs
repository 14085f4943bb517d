//! Tests that a server closes the connections that keep it waiting, and only those.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::support::node::*;
use crate::support::*;

async fn tracking() -> World {
    let world = World::new().await;
    let track = desk("track", "read", "timeout = '2m'");
    world.topology(&format!("{KEYS}{track}"));
    world.serve_scripts([("desk", vec![call("track", "A-1"), say("FOUND")])]);
    world
}

/// Connects, and sends this much.
async fn connect(url: &str, text: &str) -> TcpStream {
    let address = url.trim_start_matches("http://");
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

/// All that the server sends until it closes the connection.
async fn until_closed(mut stream: TcpStream) -> String {
    let mut received = Vec::new();
    // A server that closes with bytes unread resets the connection, which is an end too.
    let _ = stream.read_to_end(&mut received).await;
    String::from_utf8(received).unwrap()
}

fn head_of_a_run(length: usize) -> String {
    format!(
        "POST /v1/runs HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {SHOP}\r\n\
         connection: close\r\ncontent-length: {length}\r\n\r\n"
    )
}

/// The limits are fixed, so this takes as long as the longest of them.
#[tokio::test]
async fn stalled_connections_are_closed_while_a_slow_upload_and_a_long_stream_go_on() {
    let world = tracking().await;
    let release = world.server.hold("track");
    let node = world.serve().await;
    let run = node.submit(json!({"input": "A-1"})).await;

    let stalled = async {
        let silent = connect(&node.url, "").await;
        let half_a_head = connect(&node.url, "GET /healthz HTTP/1.1\r\nho").await;
        let half_a_body = connect(&node.url, &(head_of_a_run(100) + "{")).await;
        let kept_alive = connect(
            &node.url,
            "GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n",
        )
        .await;
        for stream in [silent, half_a_head, half_a_body] {
            assert_eq!(until_closed(stream).await, "");
        }
        assert_has(until_closed(kept_alive).await, &["200 OK"]);
    };
    let upload = async {
        let body = r#"{"input": "A-1"}"#;
        let mut stream = connect(&node.url, &head_of_a_run(body.len())).await;
        for piece in body.as_bytes().chunks(4) {
            tokio::time::sleep(Duration::from_secs(8)).await;
            stream.write_all(piece).await.unwrap();
        }
        assert_has(until_closed(stream).await, &["202 Accepted"]);
    };
    let others = async {
        tokio::join!(stalled, upload);
        release();
    };
    let (events, ()) = tokio::join!(node.events(&run, 0), others);
    assert_eq!(events.last().unwrap()["answer"], "FOUND");
}

/// Starts a server, and gives it with its address.
#[cfg(unix)]
async fn serve_with_256_files(world: &World) -> (tokio::process::Child, String) {
    let serve = "ulimit -n 256 && exec \"$0\" serve --listen 127.0.0.1:0 --json";
    let mut command = world.command("sh");
    let mut server = command.args(["-c", serve, REACH]).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.as_mut().unwrap()).lines();
    let announcement: Value = lines.next_line().await.unwrap().unwrap().parse().unwrap();
    (server, announcement["url"].as_str().unwrap().into())
}

#[cfg(unix)]
#[tokio::test]
async fn more_idle_connections_than_open_files_stop_neither_health_nor_runs() {
    let world = tracking().await;
    let (_server, url) = serve_with_256_files(&world).await;
    let url = url.as_str();

    let mut idle = Vec::new();
    for _ in 0..270 {
        idle.push(connect(url, "GET /hea").await);
    }
    let health = connect(url, "GET /healthz HTTP/1.0\r\nhost: localhost\r\n\r\n").await;
    assert_has(until_closed(health).await, &["200 OK"]);
    let body = r#"{"input": "A-1", "wait": true}"#;
    let run = connect(url, &(head_of_a_run(body.len()) + body)).await;
    assert_has(until_closed(run).await, &["FOUND"]);

    // Room was made by closing the oldest, and not by waiting for all to time out.
    let mut newest = idle.pop().unwrap();
    let rest = b"lthz HTTP/1.0\r\nhost: localhost\r\n\r\n";
    newest.write_all(rest).await.unwrap();
    assert_has(until_closed(newest).await, &["200 OK"]);
}

#[cfg(unix)]
#[tokio::test]
async fn the_streams_of_a_chat_take_half_the_open_files_and_no_more() {
    use crate::support::channels::{site, token_of};

    let world = World::new().await;
    world.topology(&format!("{KEYS}{}{}", site(""), worker("desk", &[], "")));
    let (_server, url) = serve_with_256_files(&world).await;
    let request = format!(
        "GET /channels/site/stream HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n\r\n",
        token_of("c-1")
    );
    let follow = async || {
        let mut stream = BufReader::new(connect(&url, &request).await);
        let mut status = String::new();
        stream.read_line(&mut status).await.unwrap();
        (status, stream)
    };

    let mut open = Vec::new();
    for _ in 0..128 {
        let (status, stream) = follow().await;
        assert_has(status, &["200"]);
        open.push(stream);
    }
    assert_has(follow().await.0, &["503"]);
    let health = connect(&url, "GET /healthz HTTP/1.0\r\nhost: localhost\r\n\r\n").await;
    assert_has(until_closed(health).await, &["200 OK"]);
    open.pop();
    until(async || follow().await.0.contains("200").then_some(())).await;
}
