//! Tests of recording an evaluation, and of playing it back with no model and no back office.

use agent_reach::eval::{Case, Mode, Options, Recording};
use agent_reach::model::{Message, ModelReply, ScriptedModel};
use agent_reach::{Request, Runtime};
use serde_json::json;

use crate::support::*;

const RECORD: [&str; 2] = ["--record", "ci/recording.json"];
const PLAYBACK: [&str; 2] = ["--playback", "ci/recording.json"];
const KEY: &str = "sk-4f9a7c1e8b2d6035";

fn shop(policy: &str) -> String {
    worker("desk", &["look", "refund"], "")
        + &tool("look", "read", "")
        + &tool("refund", "write", policy)
}

fn recording(world: &World) -> String {
    std::fs::read_to_string(world.path(RECORD[1])).unwrap()
}

/// A world that has recorded one refund of the [`shop`].
async fn recorded_refund() -> World {
    let world = World::new().await;
    world.topology(&shop(""));
    let steps = vec![call("look", "A-1"), call("refund", "A-1"), say("Done.")];
    world.serve_scripts([("desk", steps)]);
    world.cases(&[json!({"input": "Refund A-1.", "expect": "size(actions) == 1"})]);
    world.eval_passes(&RECORD).await;
    world
}

#[tokio::test]
async fn a_dialogue_is_played_back_with_no_key_and_contacts_nothing() {
    let world = World::new().await;
    let model = "[models.default]\nprovider = 'openai'\nbase_url = '$WORLD/v1'\nmodel = 'test'\n\
                 api_key = '${EVAL_MODEL_KEY}'\n";
    let privacy = "[privacy]\nmask = ['email']\ndrop = ['card']\n";
    let source = shop("") + CUSTOMER_MODEL + privacy + model;
    world.topology(&source.replace("${EVAL_MODEL_KEY}", KEY));
    let order = json!({"email": "ada@example.com", "echo": KEY, "card": "4111 1111 1111 1111"});
    world
        .server
        .replies("look", [(503, json!({})), (200, order)]);
    world.serve_in_turn("customer", ["Refund A-1.", "###STOP###"].map(say));
    let steps = [call("look", "A-1"), call("refund", "A-1"), say("Done.")];
    world.serve_in_turn("v1", steps);
    world.cases(&[json!({"customer": "Ada.", "expect": "actions[0].result.ok"})]);
    let flags = [&RECORD[..], &["--send-writes", "--json"]].concat();
    let live = world.eval_passes(&flags).await.json();
    assert_lacks(recording(&world), &[KEY, "4111 1111"]);

    let config = std::fs::read_to_string(world.path("agents.toml")).unwrap();
    world.write("agents.toml", config.replace(KEY, "${EVAL_MODEL_KEY}"));
    assert_has(world.eval(&[]).await.err, &["EVAL_MODEL_KEY"]);
    let sent = || ["v1", "customer", "look", "refund"].map(|route| world.server.sent(route).len());
    let before = sent();
    let flags = [&PLAYBACK[..], &["--json"]].concat();
    let played = world.eval_passes(&flags).await.json();
    assert_eq!(sent(), before);
    for figure in ["tokens_per_trial", "customer_tokens_per_trial", "calls"] {
        assert_eq!(played[figure], live[figure]);
    }
}

#[tokio::test]
async fn a_change_of_policy_is_judged_by_expect() {
    let world = recorded_refund().await;
    world.topology(&shop("approve_when = \"args.order_id == 'A-2'\""));
    assert_eq!(world.eval(&PLAYBACK).await.code, Some(0));

    world.topology(&shop("approve_when = \"args.order_id == 'A-1'\""));
    let held = world.eval(&PLAYBACK).await;
    assert_eq!(held.code, Some(1));
    assert_has(&held.out, &["waits for an operator", "size(actions) is 0"]);
    assert_lacks(held.out, &["stale"]);
    let allowed = [&PLAYBACK[..], &["--fail-under", "0"]].concat();
    assert_eq!(world.eval(&allowed).await.code, Some(0));
}

#[tokio::test]
async fn a_request_that_no_longer_matches_says_how() {
    let world = recorded_refund().await;
    let asked = world.server.sent("v1").len();
    // Not even a case that holds whatever happens may pass on a stale recording.
    world.cases(&[json!({"input": "Refund A-1.", "expect": "true"})]);
    let facts = "facts.order = { call = 'look', args = { order_id = \"'B-2'\" } }\n\
                 deny_when = 'has(facts.order.late)'";
    for (source, said) in [
        (
            shop("").replace("INSTRUCTIONS-desk", "INSTRUCTIONS-desk, warmly"),
            [
                "differs  instructions",
                "recorded: INSTRUCTIONS-desk What",
                "now:      INSTRUCTIONS-desk, warmly",
            ],
        ),
        (
            shop("description = 'PAYS'"),
            [
                "a request of `desk`",
                "differs  tool refund",
                "now:      PAYS",
            ],
        ),
        (
            shop("deny_when = [{ rule = 'true', message = 'TOO-LATE' }]"),
            [
                "no longer matches",
                "differs  message 5",
                "now:      Not run.",
            ],
        ),
        (shop(facts), ["stale", "no result for this call", "`look`"]),
    ] {
        world.topology(&source);
        let stale = world
            .eval(&[&PLAYBACK[..], &["--fail-under", "0"]].concat())
            .await;
        assert_eq!(stale.code, Some(1), "{}{}", stale.out, stale.err);
        assert_has(stale.out, &said);
        assert_has(stale.err, &["does not fit 1 of 1", "--record"]);
    }

    world.topology(&shop(""));
    world.cases(&[
        json!({"input": "Something new.", "expect": "true"}),
        json!({"input": "Refund A-1.", "expect": "true"}),
    ]);
    assert_has(
        world.eval(&PLAYBACK).await.out,
        &["no case of this name", "✓ 1/1  Refund A-1."],
    );
    assert_eq!(world.server.sent("v1").len(), asked);
    assert_eq!(world.server.sent("look").len(), 1);
}

#[tokio::test]
async fn each_trial_is_played_back_as_it_went() {
    let world = World::new().await;
    world.topology(&worker("desk", &[], ""));
    world.serve_in_turn("v1", ["yes", "yes", "no", "yes"].map(say));
    let case = json!({"input": "Well?", "expect": "answer == 'yes'"});
    world.cases(&[case.clone(), case]);
    world
        .eval(&[&RECORD[..], &["--trials", "2"]].concat())
        .await;

    let flags = [&PLAYBACK[..], &["--json", "--concurrency", "4"]].concat();
    let report = world.eval(&flags).await.json();
    let passes = [0, 1].map(|case| &report["cases"][case]["passes"]);
    assert_eq!(passes, [1, 2]);
    // To play one trial twice would make pass^k look better than it is.
    let more = world
        .eval(&[&PLAYBACK[..], &["--trials", "3"]].concat())
        .await;
    assert_eq!(more.code, Some(2));
    assert_has(more.err, &["too few trials"]);
}

#[tokio::test]
async fn a_database_is_played_back_until_its_query_changes() {
    let world = World::with_warehouse().await;
    let lucky = "[tools.lucky]\npermission = 'read'\n\
                 sql = { url = 'sqlite://ops.db', query = 'SELECT hex(randomblob(8)) AS code' }\n";
    let source = worker("desk", &["ask", "lucky"], "") + warehouse::ASK + lucky;
    world.topology(&source);
    let step =
        ModelReply::call("lucky", json!({})).and_call("ask", json!({"query": warehouse::ADS}));
    world.serve_scripts([("desk", vec![step, say("Done.")])]);
    world.cases(&[json!({"input": "Look.", "expect": "calls.map(c, c.ok) == [true, true]"})]);
    world.eval_passes(&RECORD).await;

    // The columns that the model is told of come from the recording too.
    std::fs::remove_file(world.path("ops.db")).unwrap();
    world.eval_passes(&PLAYBACK).await;
    world.topology(&source.replace("(8)", "(9)"));
    assert_has(
        world.eval(&PLAYBACK).await.out,
        &["differs  query", "randomblob(8)", "randomblob(9)"],
    );
}

#[tokio::test]
async fn an_mcp_server_is_not_started_for_a_playback() {
    let world = World::new().await;
    world.server.on("mcp", |sent| async move {
        let result = match sent.body["method"].as_str() {
            _ if sent.body["id"].is_null() => {
                return reply(if sent.text.is_empty() { 405 } else { 202 }, json!({}));
            }
            Some("initialize") => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "s", "version": "1"},
            }),
            Some("tools/list") => {
                json!({"tools": [{"name": "look", "inputSchema": {"type": "object"}}]})
            }
            Some("tools/call") => json!({"content": [], "structuredContent": {"n": 1}}),
            _ => {
                let error = json!({"code": -32601, "message": "Unknown."});
                return reply(
                    200,
                    json!({"jsonrpc": "2.0", "id": sent.body["id"], "error": error}),
                );
            }
        };
        reply(
            200,
            json!({"jsonrpc": "2.0", "id": sent.body["id"], "result": result}),
        )
    });
    let server = "[mcp.s]\nurl = '$WORLD/mcp'\npermission = 'read'\n";
    world.topology(&(worker("desk", &["s_*"], "") + server));
    let steps = vec![ModelReply::call("s_look", json!({})), say("Done.")];
    world.serve_scripts([("desk", steps)]);
    world.cases(&[
        json!({"input": "Real.", "expect": "calls[0].result.n == 1"}),
        json!({"input": "Canned.", "canned": {"s_look": 2}, "expect": "calls[0].result == 2"}),
    ]);
    world.eval_passes(&RECORD).await;
    let sent = world.server.sent("mcp").len();
    world.eval_passes(&PLAYBACK).await;
    assert_eq!(world.server.sent("mcp").len(), sent);
}

#[tokio::test]
async fn a_recording_still_fits_on_another_day() {
    let world = World::new().await;
    let source = worker("desk", &[], "");
    // These two zones are 25 hours apart, so they never have the same date.
    world.topology(&format!(
        "{source}[locale]\ntimezone = 'Pacific/Pago_Pago'\n"
    ));
    world.serve_scripts([("desk", vec![say("Noted.")])]);
    world.cases(&[json!({"input": "Hi", "expect": "true"})]);
    world.eval_passes(&RECORD).await;
    world.topology(&format!(
        "{source}[locale]\ntimezone = 'Pacific/Kiritimati'\n"
    ));
    world.eval_passes(&PLAYBACK).await;
}

#[tokio::test]
async fn rules_read_the_time_of_the_recording() {
    let world = recorded_refund().await;
    world.topology(&shop(
        "deny_when = \"now > timestamp('2001-01-01T00:00:00Z')\"",
    ));
    assert_eq!(world.eval(&PLAYBACK).await.code, Some(1));

    let text = recording(&world);
    let (before, rest) = text.split_once("\"began_at\":").unwrap();
    let (_, after) = rest.split_once(',').unwrap();
    world.write(RECORD[1], format!("{before}\"began_at\": 86400000,{after}"));
    world.eval_passes(&PLAYBACK).await;
}

#[tokio::test]
async fn a_program_plays_back_a_model_that_names_a_draft() {
    let world = World::new().await;
    let topology = world.topology(&desk("refund", "approval", ""));
    let model = ScriptedModel::from_fn(|request| {
        let seen = text_of(&request.messages);
        Ok(
            match (request.messages.last(), seen.split("as draft ").nth(1)) {
                (Some(Message::Tool { .. }), _) => say("Withdrawn."),
                (_, Some(draft)) => {
                    ModelReply::call("reach_withdraw", json!({"draft": draft.split(':').next()}))
                }
                (_, None) => call("refund", "A-1"),
            },
        )
    });
    let case = |input, expect| Case::new(&topology, Request::new(input).conversation("7"), expect);
    let cases = [
        case("Refund A-1.", "size(pending) == 1").unwrap(),
        case("Never mind.", "answer == 'Withdrawn.'").unwrap(),
    ];

    let mut options = Options::default();
    options.mode = Mode::Record;
    let builder = Runtime::builder(topology.clone()).model("default", model);
    let live = builder.evaluate(&cases, options.clone(), |_| ()).await;
    let text = live.unwrap().recording.unwrap().to_json();
    assert_has(&text, &["is withdrawn", "<id 1>"]);

    options.mode = Mode::Playback(Recording::from_json(&text).unwrap());
    let played = Runtime::builder(topology).evaluate(&cases, options, |_| ());
    let played = played.await.unwrap();
    assert_eq!(played.completion_rate, 1.0, "{played:#?}");
}

#[tokio::test]
async fn a_wrong_file_is_refused_before_anything_runs_or_is_lost() {
    let world = recorded_refund().await;
    let asked = world.server.sent("v1").len();
    world.write("newer.json", r#"{"format": 2}"#);
    for (flags, cause) in [
        (["--record", "cases.jsonl"], "is not a recording"),
        (["--junit", "agents.toml"], "is not a JUnit report"),
        (["--record", "ci"], "cannot write"),
        (["--junit", "cases.jsonl/report.xml"], "cannot write"),
        (["--playback", "cases.jsonl"], "not a recording"),
        (["--playback", "newer.json"], "the format 2"),
    ] {
        let refused = world.eval(&flags).await;
        assert_eq!(refused.code, Some(2));
        assert_has(refused.err, &[cause]);
    }
    assert_eq!(world.server.sent("v1").len(), asked);

    // Version control may have changed its line ends, and a recording may replace another.
    world.write(RECORD[1], recording(&world).replace('\n', "\r\n"));
    world.eval_passes(&PLAYBACK).await;
    world.eval_passes(&RECORD).await;
}
