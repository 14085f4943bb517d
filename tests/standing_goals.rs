//! Schedules with `watch`, whose runs share their findings and report each anomaly once.

use agent_reach::Topology;
use serde_json::{Value, json};

use crate::support::node::*;
use crate::support::ralph::*;
use crate::support::warehouse::*;
use crate::support::*;

/// A standing goal that is checked each second, with these further keys.
fn goal(name: &str, keys: &str) -> String {
    format!(
        "[[schedules]]\nname = \"{name}\"\ncron = \"* * * * * *\"\ninput = \"Watch {name}.\"\n\
         watch = true\n{keys}\n"
    )
}

/// Serves a model that looks at ads in each run, and then gives that run's thought. After the last
/// it keeps quiet.
fn serve_thoughts(world: &World, thoughts: Vec<Value>) {
    world.server.on("v1", move |sent| {
        let thought = if sent.turn % 2 == 0 {
            json!({"plan": [asking("Ads fell", ADS)]})
        } else {
            let quiet = json!({"answer": {"kind": "quiet"}});
            thoughts.get(sent.turn / 2).cloned().unwrap_or(quiet)
        };
        std::future::ready(reply(200, completion(&say(&thought.to_string()))))
    });
}

fn report(text: &str, about: &str, quote: &str) -> Value {
    json!({"verdicts": verdict(2, true, quote), "answer": {"text": text, "about": [about]}})
}

#[tokio::test]
async fn a_masked_field_stays_masked_in_what_a_run_hands_on() {
    let world = World::with_warehouse().await;
    let privacy = "[privacy]\nmask_fields = ['day']\n";
    world.topology(&format!(
        "{KEYS}{privacy}{}{}",
        goal("health", ""),
        analyst("")
    ));
    let first = report("FIRST: ads fell to 3100 on 2026-11-23.", "ads", "3100");
    serve_thoughts(&world, vec![first]);
    let _node = world.serve().await;
    world.server.until_sent("v1", 5).await;

    let asked = world.server.bodies("v1");
    assert_has(asked[4].to_string(), &["FIRST: ads fell to 3100 on [day-"]);
    assert_lacks(text_of(asked), &["2026-11-23"]);
}

#[tokio::test]
async fn an_anomaly_is_reported_once_and_again_only_after_it_was_over() {
    let world = World::with_warehouse().await;
    let notify = "[notify.team]\nservice = \"slack\"\nurl = \"$WORLD/team\"\n";
    let schedules = goal("health", "until = 2999-12-31") + &goal("ended", "until = \"2020-01-01\"");
    world.topology(&format!("{KEYS}{notify}{schedules}{}", analyst("")));
    serve_thoughts(
        &world,
        vec![
            json!({"answer": {"kind": "quiet"}}),
            report("FIRST: ads fell to 3100.", "ads signups", "3100"),
            report("The same name.", "Signups of ads", "4000"),
            report("The same evidence.", "paid traffic", "3100"),
            json!({"answer": {"kind": "quiet"}, "over": [1]}),
            report("AGAIN: ads fell.", "ads signups", "3100"),
        ],
    );
    let _node = world.serve().await;
    world.server.until_sent("team", 2).await;

    let told = world.server.bodies("team");
    assert_has(told[0].to_string(), &["FIRST: ads fell to 3100."]);
    assert_has(told[1].to_string(), &["AGAIN"]);
    let asked = world.server.bodies("v1");
    let prompt = |run: usize| asked[2 * run]["messages"][1]["content"].as_str().unwrap();
    assert_has(prompt(0), &["Watch health.", "standing goal"]);
    for run in 2..=4 {
        assert_has(
            prompt(run),
            &["Reported anomaly 1", "FIRST", "from=\"finding\""],
        );
        assert_lacks(prompt(run), &["Reported anomaly 2"]);
    }
    assert_lacks(prompt(5), &["Reported anomaly"]);

    let journal = world.journal().await;
    let runs = journal.runs(Default::default()).await.unwrap();
    assert!(
        runs.iter()
            .all(|run| run.client.as_deref() == Some("schedule:health"))
    );
    let first = journal.outcome(&runs.last().unwrap().run).await.unwrap();
    assert_ends(&first, agent_reach::Status::Done, "quiet");
    assert_eq!(first.answer.as_deref(), Some(""));
}

#[tokio::test]
async fn a_later_stage_mails_a_report_with_its_chart_and_nothing_on_a_quiet_day() {
    let smtp = Smtp::start(&["250 ok"]).await;
    let world = World::with_warehouse().await;
    let mail = format!(
        "[tools.mail]\npermission = \"write\"\nemail = {{ url = \"{}\", from = \"a@example.com\", \
         to = \"team@example.com\", subject = \"Channel health\", attach = true }}\n",
        smtp.url
    );
    let stages = stage("worker = \"desk\"")
        + &stage(
            "worker = \"post\"\nafter = [\"desk\"]\ncall = \"mail\"\nargs = { text = \"results.desk\" }",
        );
    let notify = "[notify.team]\nservice = \"slack\"\nurl = \"$WORLD/team\"\n";
    let workers = analyst("") + &worker("post", &["mail"], "");
    world.topology(&format!(
        "{KEYS}{notify}{}{stages}{workers}{mail}",
        goal("health", "")
    ));
    let mut news = report("Ads fell to 3100.", "ads", "3100");
    news["answer"]["show"] = json!({"node": 2, "as": "line"});
    serve_thoughts(&world, vec![json!({"answer": {"kind": "quiet"}}), news]);

    let _node = world.serve().await;
    world.server.until_sent("team", 1).await;
    assert_has(
        world.server.bodies("team")[0].to_string(),
        &["Ads fell to 3100."],
    );
    let messages = smtp.messages();
    assert_eq!(messages.len(), 1);
    assert_has(&messages[0], &["Ads fell to 3100.", "exhibit-1.svg"]);
}

#[tokio::test]
async fn a_report_that_waits_for_approval_is_not_drafted_again() {
    let world = World::with_warehouse().await;
    let stages = stage("worker = \"desk\"")
        + &stage(
            "worker = \"post\"\nafter = [\"desk\"]\ncall = \"send\"\nargs = { order_id = \"results.desk\" }",
        );
    let workers = analyst("") + &worker("post", &["send"], "") + &tool("send", "approval", "");
    world.topology(&format!("{KEYS}{}{stages}{workers}", goal("health", "")));
    let news = report("Ads fell to 3100.", "ads", "3100");
    serve_thoughts(&world, vec![news.clone(), news]);

    let node = world.serve().await;
    // The third run has begun, so the second has ended.
    world.server.until_sent("v1", 5).await;
    let (_, inbox) = node.get("/v1/inbox", DESK).await;
    assert_eq!(inbox["items"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_name_that_an_earlier_run_handed_on_keeps_a_lesson_for_review() {
    let world = World::new().await;
    let seen = [json!({"buyer": "Marisol"}), json!({"buyer": "nobody"})];
    world.server.replies("look", seen.map(|body| (200, body)));
    let desk = worker("desk", &["look"], "") + &tool("look", "read", "");
    world.topology(&format!("{KEYS}{}{desk}", goal("health", "")));
    world.server.on("v1", |sent| {
        let lesson =
            json!({"scene": "Spikes", "rule": "Suspect Marisol.", "counterexample": "Lulls."});
        let thought = match sent.turn {
            1 => report("Marisol bought it all.", "one buyer", "Marisol"),
            3 => json!({"answer": {"kind": "quiet"}, "reflection": {"lesson": lesson}}),
            turn if turn % 2 == 0 => plan("look today"),
            _ => json!({"answer": {"kind": "quiet"}}),
        };
        std::future::ready(reply(200, completion(&say(&thought.to_string()))))
    });

    let _node = world.serve().await;
    let journal = world.journal().await;
    let card = until(async || journal.cards(Default::default()).await.unwrap().pop()).await;
    assert!(card.needs_review);
}

#[tokio::test]
async fn a_goal_that_cannot_work_is_refused_at_load() {
    let world = World::new().await;
    let cases = [
        (
            goal("a", "until = \"next spring\"") + &analyst(""),
            "write it like 2027-03-31",
        ),
        (
            goal("a", "") + &worker("desk", &[], ""),
            "give its worker `tools`",
        ),
    ];
    for (source, expected) in cases {
        world.write(
            "agents.toml",
            format!("[models.default]\nprovider = \"custom\"\n{source}"),
        );
        let error = Topology::load(world.path("agents.toml")).unwrap_err();
        assert_has(error.to_string(), &[expected]);
    }
}
