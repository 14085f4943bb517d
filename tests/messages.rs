//! Tests of the tools that send something out: email, group chat and CSV exports.

use agent_reach::Status;
use serde_json::{Value, json};

use crate::support::*;

/// A topology whose one tool, `send`, is a write with this backend.
fn sending(backend: &str) -> String {
    format!(
        "{}[tools.send]\npermission = \"write\"\n{backend}\n",
        worker("desk", &["send"], "")
    )
}

/// A topology whose tool `send` sends email. `more` continues the inline table, after a comma.
fn mailing(url: &str, more: &str) -> String {
    sending(&format!(
        "email = {{ url = \"{url}\", from = \"Shop <shop@example.com>\"{more} }}"
    ))
}

/// A call of `send` whose subject tries to add a header, and whose text tries to end the message.
fn mail(to: &str) -> (&'static str, Value) {
    (
        "send",
        json!({"to": to, "subject": "报价\r\nBcc: eve@example.org", "text": "One.\n.\nTwo."}),
    )
}

#[tokio::test]
async fn an_email_is_resent_only_when_the_server_has_not_taken_it() {
    // A row holds the server's verdicts, how the run ends, how many messages the server gets, and
    // how many actions the run reports.
    for (verdicts, status, sent, made) in [
        (&["451 later", "250 ok"][..], Status::Done, 2, 1),
        (&["550 no such user"], Status::Done, 1, 0),
        (&[""], Status::Waiting, 1, 0),
    ] {
        let smtp = Smtp::start(verdicts).await;
        let model = calls([
            mail("li@example.com\r\nBcc: eve@example.org"),
            mail("li@example.com"),
        ]);
        let outcome = World::new()
            .await
            .run(&mailing(&smtp.url, ""), &model, "I am li@example.com")
            .await;
        assert_eq!(outcome.status, status);
        assert_eq!(smtp.messages().len(), sent);
        assert_eq!(outcome.actions.len(), made);
        assert_has(&last_results(&model)[0], &["`to` must be email addresses"]);
        assert_lacks(&smtp.messages()[0], &["\nBcc:"]);
        assert_has(&smtp.messages()[0], &["MIME-Version: 1.0"]);
    }
}

#[tokio::test]
async fn no_email_leaves_in_the_clear_unless_the_url_says_so() {
    let smtp = Smtp::start(&["250 ok"]).await;
    let source = mailing(&smtp.url.replace("?tls=none", ""), "");
    let outcome = World::new()
        .await
        .run(
            &source,
            &calls([mail("li@example.com")]),
            "I am li@example.com",
        )
        .await;
    assert_has(outcome.error.unwrap(), &["STARTTLS"]);
    assert!(smtp.messages().is_empty());
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_a_real_mail_server_gets_the_email_over_tls() {
    let world = World::new().await;
    world.serve_scripts([(
        "desk",
        vec![
            agent_reach::model::ModelReply::call("send", mail("li@example.com").1),
            say("Done."),
        ],
    )]);
    for (url, password, code) in [
        ("SMTP", "wrong-password", 3),
        ("SMTP", "right-password", 0),
        ("SMTPS", "right-password", 0),
    ] {
        world.topology(&mailing(
            &service(url),
            &format!(", username = \"shop\", password = \"{password}\""),
        ));
        let run = world
            .command(REACH)
            .args(["run", "I am li@example.com", "--json"])
            .env("SSL_CERT_FILE", service("CA"))
            .spawn()
            .unwrap();
        let finished = finish(run).await;
        assert_eq!(finished.code, Some(code), "{}", finished.out);
        let delivered = std::fs::read_to_string(service("MAIL")).unwrap_or_default();
        let mut delivered = delivered
            .lines()
            .filter(|line| line.contains(finished.json()["run"].as_str().unwrap()));
        let expected = r#"["li@example.com"], "报价 Bcc: eve@example.org", "One.\n.\nTwo."#;
        assert_eq!(delivered.any(|line| line.contains(expected)), code == 0);
    }
}

#[tokio::test]
async fn each_chat_service_gets_plain_text_and_its_errors_inside_a_200_count() {
    let text = "<!channel> <at user_id=\"all\"> & 1 < 2";
    // A row holds the service, where its body has the text, the text as it is sent, and the
    // service's replies to a throttled, a sent and a refused message.
    for (service, place, shown, [throttled, sent, refused]) in [
        (
            "slack",
            "/text",
            "&lt;!channel&gt; &lt;at user_id=\"all\"&gt; &amp; 1 &lt; 2",
            [
                (429, json!("slow")),
                (200, json!("ok")),
                (410, json!("channel_is_archived")),
            ],
        ),
        (
            "feishu",
            "/content/text",
            "<!channel> ＜at user_id=\"all\"> & 1 < 2",
            [11232, 0, 19021].map(|code| (200, json!({"code": code}))),
        ),
        (
            "dingtalk",
            "/text/content",
            text,
            [
                (429, json!({})),
                (200, json!({"errcode": 0})),
                (200, json!({"errcode": 310000})),
            ],
        ),
        (
            "wecom",
            "/text/content",
            "<!channel> ＜at user_id=\"all\"> & 1 < 2",
            [45009, 0, 93000].map(|code| (200, json!({"errcode": code}))),
        ),
    ] {
        let world = World::new().await;
        world.server.replies("hook", [throttled, sent, refused]);
        let source = sending(&format!(
            "chat = {{ service = \"{service}\", url = \"$WORLD/hook?key=HOOK-SECRET\" }}"
        ));
        let model = calls([
            ("send", json!({"text": "长".repeat(20_000)})),
            ("send", json!({"text": text})),
            ("send", json!({"text": "Again."})),
        ]);
        let outcome = world.run(&source, &model, "Hi").await;
        assert_ends(&outcome, Status::Escalated, "tool_failed");
        assert_eq!(outcome.actions.len(), 1, "{service}");
        assert_eq!(world.server.sent("hook").len(), 3, "{service}");
        assert_eq!(
            world.server.bodies("hook")[1].pointer(place).unwrap(),
            shown
        );
        assert_has(&last_results(&model)[0], &["Shorten it"]);
        assert_lacks(world.stored().await, &["HOOK-SECRET"]);
    }
}

#[tokio::test]
async fn an_export_writes_the_journals_rows_inside_its_folder_and_replaces_nothing() {
    let world = World::new().await;
    world.server.replies(
        "look",
        [(
            200,
            json!({"items": [{"name": "=1+1", "sum": -5}, {"name": "张, 三", "note": "new"}]}),
        )],
    );
    std::fs::create_dir(world.path("out")).unwrap();
    world.write("out/report.csv", "mine");
    let export =
        "[tools.save]\npermission = \"write\"\nexport = { folder = \"out\", from = [\"look\"] }\n";
    let named = |name: &str| ("save", json!({"name": name}));
    let model = calls([
        named("early"),
        ("look", json!({"order_id": "A-1"})),
        named("../escape"),
        named("report.csv"),
    ]);
    let source = worker("desk", &["look", "save"], "") + &tool("look", "read", "") + export;
    let outcome = world.run(&source, &model, "Hi").await;
    assert_has(
        last_results(&model).concat(),
        &["no result to export yet", "with no folder"],
    );
    assert_eq!(
        outcome.actions[0].result,
        json!({"file": "report-2.csv", "rows": 2})
    );
    let read = |name: &str| std::fs::read_to_string(world.path("out").join(name)).unwrap();
    assert_eq!(
        [read("report.csv"), read("report-2.csv")],
        [
            "mine",
            "\u{feff}name,sum,note\n'=1+1,-5,\n\"张, 三\",,new\n"
        ]
    );
}
