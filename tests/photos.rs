//! Tests of customers' photos: how they come in, who sees them, and how they are erased.

use base64::prelude::*;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::support::channels::*;
use crate::support::node::*;
use crate::support::wire::Wire;
use crate::support::*;

/// A model on the world's server that can see photos.
fn seeing(provider: &str) -> String {
    format!(
        "[models.default]\nprovider = \"{provider}\"\nbase_url = \"$WORLD/v1\"\nmodel = \"test\"\nvision = true\n"
    )
}

async fn run_with(node: &Node, input: &str, photos: &[Vec<u8>]) -> (u16, Value) {
    let fields = [
        ("input", input),
        ("context", r#"{"customer_id": "c-1"}"#),
        ("conversation", "7"),
        ("wait", "true"),
    ];
    answer(with_form(
        node.request(Method::POST, "/v1/runs", SHOP),
        &fields,
        photos,
    ))
    .await
}

async fn fetch(node: &Node, path: &str, key: &str) -> Option<Vec<u8>> {
    let response = node.request(Method::GET, path, key).send().await.unwrap();
    if response.status() != 200 {
        return None;
    }
    assert_eq!(response.headers()["content-type"], "image/png");
    Some(response.bytes().await.unwrap().into())
}

#[tokio::test]
async fn a_model_with_vision_is_shown_a_photo_in_the_form_of_its_protocol() {
    let data = BASE64_STANDARD.encode(png("lamp"));
    let url = format!("data:image/png;base64,{data}");
    let source = json!({"type": "base64", "media_type": "image/png", "data": data});
    for (provider, wire, place, part) in [
        (
            "openai",
            Wire::Chat,
            "/messages/1/content/1",
            json!({"type": "image_url", "image_url": {"url": url}}),
        ),
        (
            "openai-responses",
            Wire::Responses,
            "/input/0/content/1",
            json!({"type": "input_image", "image_url": url, "detail": "auto"}),
        ),
        (
            "anthropic",
            Wire::Messages,
            "/messages/0/content/0",
            json!({"type": "image", "source": source}),
        ),
    ] {
        let world = World::new().await;
        world.topology(&format!(
            "{KEYS}{}{}",
            seeing(provider),
            worker("desk", &[], "")
        ));
        world
            .server
            .replies("v1", [(200, wire.whole("It is cracked.", &[]))]);
        let node = world.serve().await;
        assert_eq!(
            run_with(&node, "See?", &[png("lamp")]).await.1["answer"],
            "It is cracked."
        );
        assert_eq!(
            world.server.bodies("v1")[0].pointer(place),
            Some(&part),
            "{provider}"
        );
    }
}

#[tokio::test]
async fn a_photo_is_shown_in_its_customers_next_turn_and_in_nobody_elses() {
    let world = World::new().await;
    world.topology(&format!(
        "{KEYS}{}{}",
        seeing("openai"),
        worker("desk", &[], "")
    ));
    world
        .server
        .replies("v1", [(200, completion(&say("Yes.")))]);
    let node = world.serve().await;
    run_with(&node, "", &[png("lamp")]).await;
    for customer in ["c-1", "c-2"] {
        node.run(
            json!({"input": "Seen it?", "conversation": "7", "context": {"customer_id": customer}}),
        )
        .await;
    }
    let shown: Vec<bool> = world
        .server
        .sent("v1")
        .iter()
        .map(|sent| sent.text.contains("image_url"))
        .collect();
    assert_eq!(shown, [true, true, false]);
}

#[tokio::test]
async fn a_photo_that_the_provider_refuses_does_not_cost_the_customer_their_answer() {
    let world = World::new().await;
    world.topology(&format!(
        "{KEYS}{}{}",
        seeing("openai"),
        worker("desk", &[], "")
    ));
    world.server.on("v1", async |sent: Sent| {
        if sent.text.contains("image_url") {
            return reply(
                400,
                json!({"error": {"message": "Could not process image"}}),
            );
        }
        reply(200, completion(&say("What does it show?")))
    });
    let node = world.serve().await;
    assert_eq!(
        run_with(&node, "See?", &[png("cut off")]).await.1["answer"],
        "What does it show?"
    );
}

#[tokio::test]
async fn any_other_model_is_told_of_photos_and_the_approver_sees_them() {
    let world = World::new().await;
    world.topology(&format!(
        "{KEYS}{}{}",
        site(""),
        desk("refund", "approval", "")
    ));
    world.serve_scripts([("desk", vec![say("What happened?")])]);
    let node = world.serve().await;
    let token = token_of("c-1");
    let form = with_form(
        node.request(Method::POST, MESSAGES, &token),
        &[],
        &[png("one"), png("two")],
    );
    let (_, sent) = answer(form).await;
    node.heard(&token, 1).await;
    assert_has(&world.server.sent("v1")[0].text, &["attached 2 photos"]);
    assert_lacks(&world.server.sent("v1")[0].text, &["base64"]);

    world.serve_scripts([("desk", vec![call("refund", "A-1")])]);
    node.write(&token, "Refund A-1").await;
    assert_eq!(node.item("approval").await["photos"], sent["photos"]);
    let id = sent["photos"][1]["id"].as_str().unwrap();
    let for_staff = format!("/v1/photos/{id}");
    let in_chat = format!("/channels/site/photos/{id}");
    assert_eq!(fetch(&node, &for_staff, DESK).await, Some(png("two")));
    assert_eq!(fetch(&node, &in_chat, &token).await, Some(png("two")));
    assert_eq!(fetch(&node, &for_staff, SHOP).await, None);
    assert_eq!(fetch(&node, &in_chat, &token_of("c-2")).await, None);
}

#[tokio::test]
async fn photos_are_held_to_their_number_size_and_formats_and_json_to_its_own_size() {
    let world = World::new().await;
    world.topology(&format!("{KEYS}{}{}", site(""), worker("desk", &[], "")));
    world.serve_scripts([("desk", vec![say("Thanks.")])]);
    let node = world.serve().await;
    let send = async |photos: &[Vec<u8>]| {
        let request = node.request(Method::POST, MESSAGES, &token_of("c-1"));
        let (status, body) = answer(with_form(request, &[("text", "See")], photos)).await;
        (
            status,
            body["error"]["reason"].as_str().unwrap_or("").to_owned(),
        )
    };
    let mut largest = png("");
    largest.resize(10 << 20, 0);
    assert_eq!(send(&vec![largest.clone(); 5]).await, (202, String::new()));
    largest.push(0);
    assert_eq!(send(&[largest]).await, (413, "photo".into()));
    assert_eq!(send(&vec![png(""); 6]).await, (413, "photos".into()));
    let drawing = b"<svg xmlns='http://www.w3.org/2000/svg'/>".to_vec();
    assert_eq!(send(&[drawing]).await, (415, "not_a_photo".into()));
    let long = json!({"input": "x".repeat(2_000_000)});
    assert_eq!(node.post("/v1/runs", SHOP, long).await.0, 413);
}

#[tokio::test]
async fn a_chat_takes_50_photos_in_a_day_and_then_only_text() {
    let world = World::new().await;
    let channel = site("settle = \"1h\"");
    world.topology(&format!("{KEYS}{channel}{}", worker("desk", &[], "")));
    let node = world.serve().await;
    let send = async |customer: &str, id: &str, count: usize| {
        let request = node.request(Method::POST, MESSAGES, &token_of(customer));
        let fields = [("text", "See"), ("id", id)];
        answer(with_form(request, &fields, &vec![png(""); count])).await
    };
    for id in 0..10 {
        assert_eq!(send("c-1", &id.to_string(), 5).await.0, 202);
    }
    let (status, refusal) = send("c-1", "one more", 1).await;
    assert_eq!(status, 429);
    assert_eq!(refusal["error"]["reason"], "photos");
    assert_eq!(send("c-1", "9", 5).await.0, 202);
    assert_eq!(send("c-1", "only text", 0).await.0, 202);
    assert_eq!(send("c-2", "0", 1).await.0, 202);
}

#[tokio::test]
async fn visitors_uploads_share_a_room_that_leaves_the_shops_own_alone() {
    let world = World::new().await;
    let channel = site("settle = \"1h\"");
    world.topology(&format!("{KEYS}{channel}{}", worker("desk", &[], "")));
    world.serve_scripts([("desk", vec![say("Thanks.")])]);
    let node = world.serve().await;
    let token = token_of("c-1");
    let mut largest = png("");
    largest.resize(10 << 20, 0);
    let form = |count: usize| {
        let request = node.request(Method::POST, MESSAGES, &token);
        with_form(request, &[], &vec![largest.clone(); count])
    };

    // Six forms of 40 MB, which never end, leave 16 of the 256.
    let whole = form(4).build().unwrap();
    let body = whole.body().unwrap().as_bytes().unwrap();
    let head = format!(
        "POST {MESSAGES} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\n\
         content-type: multipart/form-data; boundary=cut\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let mut unfinished = Vec::new();
    for _ in 0..6 {
        let address = node.url.trim_start_matches("http://");
        let mut connection = TcpStream::connect(address).await.unwrap();
        connection.write_all(head.as_bytes()).await.unwrap();
        let most = &body[..body.len() - 100];
        connection.write_all(most).await.unwrap();
        unfinished.push(connection);
    }
    let is_taken = async || answer(form(3)).await.0 == 202;
    assert!(!is_taken().await);
    assert_eq!(
        run_with(&node, "See", &vec![largest.clone(); 2]).await.0,
        200
    );

    drop(unfinished);
    until(async || is_taken().await.then_some(())).await;
}

#[tokio::test]
async fn a_redelivered_form_is_the_same_run_unless_its_photo_is_another() {
    let world = World::new().await;
    world.topology(&format!("{KEYS}{}", worker("desk", &[], "")));
    world.serve_scripts([("desk", vec![say("Thanks.")])]);
    let node = world.serve().await;
    let send = async |content: &str| {
        let request = node
            .request(Method::POST, "/v1/runs", SHOP)
            .header("idempotency-key", "k");
        answer(with_form(request, &[("input", "See")], &[png(content)])).await
    };
    assert_eq!(send("one").await.1["run"], send("one").await.1["run"]);
    assert_refused(send("two").await, 422, "invalid");
}

#[tokio::test]
async fn forget_and_prune_erase_photos_and_chats() {
    for command in [
        &["forget", "customer_id=c-1"][..],
        &["prune", "--older-than", "0s"],
    ] {
        let world = World::new().await;
        world.topology(&format!("{KEYS}{}{}", site(""), worker("desk", &[], "")));
        world.serve_scripts([("desk", vec![say("THE-ANSWER")])]);
        let node = world.serve().await;
        let token = token_of("c-1");
        let request = node.request(Method::POST, MESSAGES, &token);
        answer(with_form(
            request,
            &[("text", "THE-WORDS")],
            &[png("THE-PHOTO")],
        ))
        .await;
        node.heard(&token, 1).await;
        run_with(&node, "See?", &[png("THE-PHOTO")]).await;
        let mut paths = Vec::new();
        for run in node.runs().await {
            let (_, said) = node
                .get(
                    &format!("/v1/runs/{}/messages", run["run"].as_str().unwrap()),
                    DESK,
                )
                .await;
            paths.push(format!(
                "/v1/photos/{}",
                said["items"][1]["photos"][0]["id"].as_str().unwrap()
            ));
        }

        assert_eq!(world.reach(command).await.code, Some(0));
        assert_lacks(
            world.stored().await,
            &["THE-PHOTO", "THE-WORDS", "THE-ANSWER"],
        );
        for path in &paths {
            assert_eq!(fetch(&node, path, DESK).await, None);
        }
        node.write(&token, "Hello again").await;
        assert_eq!(node.heard(&token, 1).await.len(), 1);
    }
}
