//! Tests of what a support lead sees: thumbs, figures on conversations, and unanswered questions.

use agent_reach::desk::{Rating, Shortfall, Span};
use agent_reach::model::{Message, ModelReply, ScriptedModel};
use agent_reach::{Outcome, Request, Runtime};
use serde_json::json;

use crate::support::node::*;
use crate::support::*;

/// A model that hands over or declines when the message says so, with the rest as its reason.
fn obliging() -> ScriptedModel {
    ScriptedModel::from_fn(|request| {
        let Some(Message::User(text)) = request.messages.last() else {
            return Ok(say("Noted."));
        };
        for (sign, tool) in [
            ("PERSON ", "reach_hand_over"),
            ("DECLINE ", "reach_decline"),
        ] {
            if let Some((_, reason)) = text.split_once(sign) {
                return Ok(ModelReply::call(tool, json!({"reason": reason})));
            }
        }
        Ok(say("Noted."))
    })
}

async fn turn(runtime: &Runtime, conversation: &str, input: &str) -> Outcome {
    let request = from_customer(conversation, input).conversation(conversation);
    runtime.run(request).await.unwrap()
}

#[tokio::test]
async fn a_client_rates_its_own_answers_and_the_latest_thumb_stands() {
    let world = World::new().await;
    world.topology(&format!("{KEYS}{}", worker("desk", &[], "")));
    world.serve_scripts([("desk", vec![say("Noted.")])]);
    let node = world.serve().await;
    let outcome = node.run(json!({"input": "Hi"})).await;
    let run = outcome["run"].as_str().unwrap();
    let path = format!("/v1/runs/{run}/feedback");

    assert_refused(
        node.post(&path, RIVAL, json!({"rating": "up"})).await,
        404,
        "not_found",
    );
    for wrong in [
        json!({"rating": "meh"}),
        json!({"rating": "up", "comment": "x".repeat(2001)}),
    ] {
        assert_refused(node.post(&path, SHOP, wrong).await, 422, "invalid");
    }
    node.post(&path, SHOP, json!({"rating": "up"})).await;
    let (_, stored) = node
        .post(&path, SHOP, json!({"rating": "down", "comment": "No use"}))
        .await;

    let (_, transcript) = node.get(&format!("/v1/runs/{run}/messages"), DESK).await;
    assert_eq!(transcript["items"][0]["feedback"], stored);
    let (_, figures) = node.get("/v1/stats/conversations", DESK).await;
    assert_eq!([&figures["thumbs_up"], &figures["thumbs_down"]], [0, 1]);
    let (_, groups) = node.get("/v1/unanswered?cause=thumbs_down", DESK).await;
    assert_eq!(groups["items"][0]["questions"][0]["comment"], "No use");
    assert_refused(node.get("/v1/unanswered", SHOP).await, 403, "forbidden");

    // The case fails for as long as the desk gives the answer that was rated down.
    let (_, case) = node.get(&format!("/v1/unanswered/{run}/case"), DESK).await;
    world.write("cases.jsonl", case.to_string());
    assert_has(
        world.reach(&["eval", "cases.jsonl", "--json"]).await.out,
        &["Noted."],
    );
    world.serve_scripts([("desk", vec![say("Hello!")])]);
    assert_lacks(
        world.reach(&["eval", "cases.jsonl", "--json"]).await.out,
        &["Hello!"],
    );
}

#[tokio::test]
async fn a_hand_over_that_was_closed_without_a_reply_awaits_none() {
    let world = World::new().await;
    let runtime = world.start(&worker("desk", &[], ""), &obliging()).await;
    let desk = runtime.journal().desk();
    let escalated = turn(&runtime, "7", "PERSON The parcel was lost.").await;
    let figures = desk.conversation_figures(Span::default()).await.unwrap();
    assert_eq!(figures.awaiting_first_reply, 1);

    runtime.cancel(&escalated.run).await.unwrap();
    let figures = desk.conversation_figures(Span::default()).await.unwrap();
    assert_eq!(figures.awaiting_first_reply, 0);
    assert_eq!(figures.needed_a_person, 1);
}

#[tokio::test]
async fn a_dropped_value_joins_no_questions() {
    let world = World::new().await;
    let source = "[privacy]\ndrop = ['card']\n".to_owned() + &worker("desk", &[], "");
    let runtime = world.start(&source, &script([say("Noted.")])).await;
    let desk = runtime.journal().desk();
    for subject in ["Invoice", "Cancellation"] {
        let outcome = turn(
            &runtime,
            subject,
            &format!("{subject}: 4111 1111 1111 1111"),
        )
        .await;
        desk.rate(&outcome.run, Rating::Down, None).await.unwrap();
    }
    let groups = desk.unanswered(Span::default(), None).await.unwrap();
    assert_eq!(groups.len(), 2, "{groups:#?}");
}

#[tokio::test]
async fn the_figures_count_conversations_and_not_runs() {
    let world = World::new().await;
    let runtime = world.start(&worker("desk", &[], ""), &obliging()).await;
    let desk = runtime.journal().desk();
    for input in ["Hi", "And another thing", "Thanks"] {
        let outcome = turn(&runtime, "alone", input).await;
        desk.rate(&outcome.run, Rating::Up, None).await.unwrap();
    }
    let declined = turn(&runtime, "declined", "DECLINE We do not sell gift cards.").await;
    desk.rate(&declined.run, Rating::Down, None).await.unwrap();
    turn(&runtime, "answered", "Hi").await;
    turn(&runtime, "answered", "PERSON The parcel was lost.").await;
    turn(&runtime, "answered", "Hello?").await;
    runtime
        .reply("answered", "ana", "I am here.")
        .await
        .unwrap();
    turn(&runtime, "waits", "PERSON Their parcel is lost in transit.").await;
    turn(&runtime, "other", "PERSON Wants a discount.").await;
    // The person's reply took an hour.
    world
        .in_store("UPDATE events SET at = at + 3600000 WHERE type = 'item_decided'")
        .await;

    let figures = desk.conversation_figures(Span::default()).await.unwrap();
    assert_eq!(
        (
            figures.count,
            figures.settled_alone,
            figures.needed_a_person
        ),
        (5, 2, 3)
    );
    assert_eq!(
        (figures.settled_alone_rate, figures.satisfaction),
        (Some(0.4), Some(0.75))
    );
    assert_eq!(
        (figures.first_reply.count, figures.awaiting_first_reply),
        (1, 2)
    );
    assert_eq!(figures.first_reply.p50_ms / 600_000, 6);
    let counts: Vec<u64> = figures
        .hand_overs
        .iter()
        .map(|reason| reason.count)
        .collect();
    assert_eq!(counts, [2, 1]);
    assert_eq!(
        figures.declines[0].text.as_deref(),
        Some("We do not sell gift cards.")
    );
    let shown = world.reach(&["stats", "--conversations"]).await.out;
    assert_has(
        shown,
        &["Settled without a person: 2", "p50 1h", "Wants a discount."],
    );

    // After a day of silence the same id is a new conversation.
    world
        .in_store("UPDATE runs SET created_at = created_at - 90000000")
        .await;
    let mut today = Span::default();
    today.since = Some(std::time::SystemTime::now() - std::time::Duration::from_secs(3600));
    turn(&runtime, "answered", "Me again").await;
    let figures = desk.conversation_figures(today).await.unwrap();
    assert_eq!((figures.count, figures.settled_alone), (1, 1));

    runtime.idle().await;
    runtime
        .journal()
        .forget("customer_id", "other")
        .await
        .unwrap();
    assert_lacks(world.stored().await, &["discount"]);
}

#[tokio::test]
async fn questions_that_no_article_answers_are_grouped_by_what_they_ask() {
    let world = World::new().await;
    std::fs::create_dir(world.path("help")).unwrap();
    world.write(
        "help/returns.md",
        "# Returns\n\nYou may return anything within 30 days.",
    );
    let source = worker("desk", &["search"], "")
        + "[tools.search]\npermission = 'read'\nknowledge = { paths = ['help'] }\n";
    let model = ScriptedModel::from_fn(|request| match request.messages.last() {
        Some(Message::User(text)) => {
            let (_, question) = text.rsplit_once("Customer: ").unwrap();
            Ok(ModelReply::call("search", json!({"query": question})))
        }
        _ => Ok(say("That is all I know.")),
    });
    let runtime = world.start(&source, &model).await;
    for input in [
        "Do you ship to Norway?",
        "可以开发票吗",
        "Can I return this?",
        "is shipping to norway possible for A-1001",
        "请问怎么开发票",
        "Do you sell gift cards?",
        "Can you ship my order to Norway",
    ] {
        runtime.run(Request::new(input)).await.unwrap();
    }

    let desk = runtime.journal().desk();
    let groups = desk.unanswered(Span::default(), None).await.unwrap();
    let counts: Vec<usize> = groups.iter().map(|group| group.count).collect();
    assert_eq!(counts, [3, 2, 1], "{groups:#?}");
    assert_eq!(groups[0].question, "Do you ship to Norway?");
    assert_eq!(groups[1].questions[0].causes, [Shortfall::NoArticle]);
    assert_has(
        world.reach(&["unanswered"]).await.out,
        &["3 × Do you ship to Norway?"],
    );

    let case = world
        .reach(&["unanswered", "--case", &groups[2].questions[0].run])
        .await
        .out;
    assert_has(&case, &["gift cards", "size(c.result) > 0"]);
}
