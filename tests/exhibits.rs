//! The tables and charts that go with an answer: how they are drawn, saved and mailed.

use agent_reach::model::ModelReply;
use agent_reach::{Decision, Exhibit, ExhibitKind, Outcome, Request, Status};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::node::*;
use crate::support::ralph::{answer, *};
use crate::support::warehouse::*;
use crate::support::*;

/// Has the Ralph loop make one query, and answer with its rows as `show` says.
async fn shown(query: &str, mut show: Value) -> (World, Outcome) {
    show["node"] = 2.into();
    let model = rounds([
        json!({"plan": [asking("It fell", query), asking("It is so", "SELECT heads FROM signups")]}),
        json!({"answer": {"text": "Here.", "quotes": ["heads"], "show": show}}),
    ]);
    let world = World::with_warehouse().await;
    let outcome = world
        .run(&(analyst("depth = \"ralph\"") + KEYS), &model, "Why?")
        .await;
    assert_ends(&outcome, Status::Done, "");
    (world, outcome)
}

#[tokio::test]
async fn a_chart_is_drawn_from_the_result_and_can_be_saved() {
    let (world, outcome) = shown(ADS, json!({"as": "bar"})).await;
    let exhibit = &outcome.exhibits[0];
    assert_eq!(exhibit.kind, ExhibitKind::Bar);
    assert_eq!(
        json!(exhibit.rows),
        json!([["2026-11-16", 4000], ["2026-11-23", 3100]])
    );
    // The axis runs from 0 to 4000 over 254 pixels.
    let svg = exhibit.svg.as_ref().unwrap();
    assert_has(
        svg,
        &["height=\"254.0\"", "height=\"196.8\"", "2026-11-23: 3100"],
    );

    let printed = world.reach(&["show", &outcome.run]).await.out;
    assert_has(printed, &["day         heads", "2026-11-23   3100"]);
    let paths = world
        .reach(&["show", &outcome.run, "--save", "out", "--json"])
        .await
        .json();
    let saved =
        |index: usize| std::fs::read_to_string(world.path(paths[index].as_str().unwrap())).unwrap();
    assert_eq!(
        saved(0),
        "\u{feff}day,heads\n2026-11-16,4000\n2026-11-23,3100\n"
    );
    assert_eq!(&saved(1), svg);

    let node = world.serve().await;
    let path = format!("/v1/runs/{}/exhibits/exhibit-1.svg", outcome.run);
    let response = node.request(Method::GET, &path, DESK).send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "image/svg+xml");
    assert_eq!(&response.text().await.unwrap(), svg);
    assert_eq!(node.get(&path, RIVAL).await.0, 404);
    assert_eq!(node.get(&path.replace("-1.", "-2."), DESK).await.0, 404);
}

#[tokio::test]
async fn rows_by_day_and_channel_give_a_line_for_each_channel() {
    let cases = [
        ("day, channel, heads", "ads, search", 4),
        ("*", "ads, search", 4),
        (
            "day, channel, heads, heads / 2 AS half",
            "ads heads, ads half, search heads, search half",
            8,
        ),
    ];
    for (columns, names, points) in cases {
        let query = format!("SELECT {columns} FROM signups");
        let (_world, outcome) = shown(&query, json!({"as": "line"})).await;
        let svg = outcome.exhibits[0].svg.as_ref().unwrap();
        assert_has(svg, &[&format!("<title>{names} / day</title>")]);
        assert_eq!(svg.matches("stroke-width").count(), points / 2);
        assert_eq!(svg.matches("<circle").count(), points);
    }
}

#[tokio::test]
async fn a_day_that_one_channel_lacks_keeps_its_place_on_the_axis() {
    let query = "SELECT day, channel, heads FROM signups WHERE heads != 4000 ORDER BY channel, day";
    let (_world, outcome) = shown(query, json!({"as": "line"})).await;
    let svg = outcome.exhibits[0].svg.as_ref().unwrap();
    let place = |day: &str| svg.find(&format!("{day}</text>")).unwrap();
    assert!(place("2026-11-16") < place("2026-11-23"));
}

#[tokio::test]
async fn text_stays_text_in_a_chart_and_in_a_spreadsheet() {
    let query = "SELECT '=A1<script>' || char(1) AS \"</text><a>&\", -5 AS heads \
        FROM teams UNION ALL SELECT '广告', NULL";
    let (_world, outcome) = shown(query, json!({"as": "line"})).await;
    let files = Exhibit::files(&outcome.exhibits);
    assert_has(&files[0].content, &["\n'=A1<script>", ",-5\n广告,\n"]);
    assert_has(
        &files[1].content,
        &["=A1&lt;script&gt; ", "&lt;a&gt;&amp;", "广告"],
    );
    assert_lacks(&files[1].content, &["<script", "<a>", "\u{1}", "NaN"]);
}

#[tokio::test]
async fn what_cannot_be_drawn_is_left_out_and_the_journal_says_why() {
    let cases = [
        (ADS, json!({"columns": ["head"]}), "no column `head`"),
        (
            ADS,
            json!({"as": "bar", "columns": ["heads", "day"]}),
            "a column of numbers",
        ),
        (ADS, json!({"as": "pie"}), "unknown variant"),
        (
            "SELECT day, heads FROM signups",
            json!({"as": "line"}),
            "Sum them first",
        ),
        (
            "SELECT 'ads' AS channel, 2900 AS heads",
            json!({"as": "bar"}),
            "not read from any table",
        ),
    ];
    for (query, show, why) in cases {
        let (world, outcome) = shown(query, show).await;
        assert_eq!(outcome.exhibits, []);
        assert_has(
            text_of(world.events(&outcome.run, "iterated").await),
            &[why],
        );
    }
}

fn mailing(smtp: &Smtp) -> String {
    let email = format!(
        "[tools.mail]\npermission = \"approval\"\nemail = {{ url = \"{}\", \
         from = \"a@example.com\", to = \"team@example.com\", attach = true }}\n",
        smtp.url
    );
    worker("desk", &["ask", "mail"], "") + ASK + &email
}

#[tokio::test]
async fn the_plain_loop_shows_its_latest_rows_and_a_later_turn_mails_them() {
    let smtp = Smtp::start(&["250 ok"]).await;
    let model = agent_reach::model::ScriptedModel::new([
        ModelReply::call("ask", json!({"query": ADS})),
        ModelReply::call("reach_show", json!({"as": "line", "columns": []})),
        say("Here."),
        ModelReply::call("mail", json!({"subject": "Ads", "text": "See the chart."})),
        say("Sent."),
    ]);
    let world = World::with_warehouse().await;
    let runtime = world.start(&mailing(&smtp), &model).await;
    let chart = runtime
        .run(Request::new("Chart ads.").conversation("c"))
        .await
        .unwrap();
    assert_eq!(chart.exhibits[0].kind, ExhibitKind::Line);

    let draft = runtime
        .run(Request::new("Mail it.").conversation("c"))
        .await
        .unwrap();
    let sent = runtime
        .decide(&draft.pending[0].id, Decision::approve())
        .await
        .unwrap();
    assert_eq!(
        sent.actions[0].result["attached"],
        json!(["exhibit-1.csv", "exhibit-1.svg"])
    );
    assert_has(
        &smtp.messages()[0],
        &[
            "See the chart.",
            "image/svg+xml",
            "filename=\"exhibit-1.csv\"",
        ],
    );
}

#[tokio::test]
async fn the_ralph_loop_mails_what_an_earlier_node_shows() {
    let smtp = Smtp::start(&["250 ok"]).await;
    let show = json!({"tool": "reach_show", "args": {"as": "table", "columns": []}, "cites": 2});
    let mail = node(
        "mail x",
        json!({"args": {"subject": "Ads", "text": "Attached."}, "after": 1}),
    );
    let model = rounds([
        json!({"plan": [asking("Ads fell", ADS), asking("Teams", "SELECT * FROM teams")]}),
        json!({"plan": [show, mail]}),
        json!({}),
        json!({"answer": answer("Sent.", "3100")}),
    ]);
    let world = World::with_warehouse().await;
    let runtime = world.start(&mailing(&smtp), &model).await;
    let request = Request::new("Why? Mail it.").depth(agent_reach::Depth::Ralph);
    let draft = runtime.run(request).await.unwrap();
    let sent = runtime
        .decide(&draft.pending[0].id, Decision::approve())
        .await
        .unwrap();
    assert_eq!(sent.actions[0].result["attached"], json!(["exhibit-1.csv"]));
    assert_eq!(sent.exhibits[0].columns, ["day", "heads"]);
}
