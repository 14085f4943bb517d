//! Tests of tools that run a program: its arguments, its input, its environment and its end.
#![cfg(unix)]

use agent_reach::Status;
use serde_json::json;

use crate::support::*;

/// A topology whose one tool, `run`, has the argument `word` and these further keys.
fn running(permission: &str, keys: &str) -> String {
    format!(
        r#"
        {}[tools.run]
        permission = "{permission}"
        parameters = {{ properties = {{ word = {{}} }} }}
        {keys}
        "#,
        worker("desk", &["run"], "")
    )
}

#[tokio::test]
async fn an_argument_is_one_word_and_never_an_option() {
    let world = World::new().await;
    // A row holds the command's last words, the model's argument, and what the model is then shown.
    for (words, word, seen) in [
        (r#""{word}""#, json!("a b; $(id) *"), ">[a b; $(id) *]<"),
        (r#""{word}""#, json!(["a", "b c"]), ">[a][b c]<"),
        (r#""{word}""#, json!("--help"), "must not start with `-`"),
        (r#""{word}""#, json!(["a", "-b"]), "must not start with `-`"),
        (r#""-{word}""#, json!("rf"), "must not start with `-`"),
        (r#""--name={word}""#, json!("-x"), ">[--name=-x]<"),
        (r#""--", "{word}""#, json!("-x"), ">[--][-x]<"),
        (r#""{word}""#, json!(null), "`word` is required"),
    ] {
        let model = calls([("run", json!({"word": word}))]);
        let source = running(
            "read",
            &format!("command = [\"printf\", \"[%s]\", {words}]"),
        );
        world.run(&source, &model, "Hi").await;
        assert_has(&last_results(&model)[0], &[seen]);
    }
}

#[tokio::test]
async fn an_argument_stays_in_its_folder() {
    let world = World::new().await;
    let seen = async |word: &str, value: &serde_json::Value, keys: &str| {
        let model = calls([("run", json!({"word": value}))]);
        let keys = format!("command = [\"printf\", \"[%s]\", \"{word}\"]\n{keys}");
        world.run(&running("read", &keys), &model, "Hi").await;
        last_results(&model).remove(0)
    };
    for (word, value) in [
        ("help/{word}", json!("../notes")),
        ("help/{word}.md", json!("a/../../notes")),
        ("help/{word}", json!("..\\notes")),
        ("help/.{word}", json!("./notes")),
        ("help/{word}{word}/notes", json!(".")),
        ("-f{word}", json!("../notes")),
        ("--file={word}", json!("/srv/notes")),
        ("{word}/notes", json!("")),
        ("{word}", json!("..")),
        ("{word}", json!("C:\\notes")),
        ("{word}", json!("file:///srv/notes")),
        ("{word}", json!(["a", "/srv/notes"])),
    ] {
        assert_has(
            seen(word, &value, "").await,
            &["must not be an absolute path"],
        );
    }
    for (word, value, keys, filled) in [
        (
            "../help/{word}",
            "billing/a..b.md",
            "",
            "[../help/billing/a..b.md]",
        ),
        ("/srv/{word}/notes", "help", "", "[/srv/help/notes]"),
        ("{word}", "Well... a: b/c", "", "[Well... a: b/c]"),
        (
            "{word}",
            "/api/../x",
            "free_text = [\"word\"]",
            "[/api/../x]",
        ),
    ] {
        assert_has(seen(word, &json!(value), keys).await, &[filled]);
    }
}

#[tokio::test]
async fn a_program_gets_json_on_its_input_and_only_the_given_environment() {
    let world = World::new().await;
    for (keys, seen) in [
        ("command = [\"cat\"]", ">{\"word\":\"你好\"}<"),
        (
            "command = [\"env\"]\nenv = { MODE = \"test\", API_TOKEN = \"TOKEN-123456\" }",
            ">API_TOKEN=[secret]\nMODE=test\n<",
        ),
        (
            "command = [\"sh\", \"-c\", \"echo no >&2; exit 3\"]",
            "\"exit_code\":3,\"stderr\":\"no\"",
        ),
    ] {
        let model = calls([("run", json!({"word": "你好"}))]);
        let outcome = world.run(&running("read", keys), &model, "Hi").await;
        assert_ends(&outcome, Status::Done, "");
        assert_has(&last_results(&model)[0], &[seen]);
    }
}

#[tokio::test]
async fn a_write_that_times_out_is_unknown_and_leaves_no_process() {
    let world = World::new().await;
    let keys = "timeout = \"1s\"\ncommand = [\"sh\", \"-c\", \"exec 3>alive; sleep 600 & wait\"]";
    let gone = world.lifeline("alive").await;
    let outcome = world
        .run(&running("write", keys), &calls([("run", json!({}))]), "Hi")
        .await;
    assert_ends(&outcome, Status::Waiting, "unknown_outcome");
    gone.await.unwrap();
}
