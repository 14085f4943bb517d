//! What a Ralph task may say, what it shows for it, and what it says when it has to stop.

use agent_reach::{Request, Standing, Status};
use serde_json::{Value, json};

use crate::support::node::*;
use crate::support::ralph::{answer, *};
use crate::support::warehouse::*;
use crate::support::*;

const RALPH: &str = "depth = \"ralph\"";

fn look_at_ads() -> Value {
    json!({"plan": [asking("Ads fell", ADS)]})
}

#[tokio::test]
async fn invented_figures_never_reach_the_answer_whatever_it_quotes() {
    for kind in ["answer", "question", "decline"] {
        let invented = json!({
            "verdicts": verdict(2, true, "3100"),
            "answer": {"kind": kind, "text": "New users fell 62% to 2,900.", "quotes": ["heads"]},
        });
        let model = rounds([look_at_ads(), invented.clone(), invented]);
        let world = World::with_warehouse().await;
        let outcome = world.run(&analyst(RALPH), &model, "Why?").await;
        assert_ends(&outcome, Status::Incomplete, "unverified");
        assert_has(&iterations(&model)[2], &["62%; 2,900", "reach_calculate"]);
        let answer = outcome.answer.unwrap();
        assert_has(&answer, &["Found so far:\n- Ads fell"]);
        assert_lacks(&answer, &["62", "2,900"]);
    }
}

#[tokio::test]
async fn a_quote_cannot_cut_a_number_and_a_calculation_alone_is_no_evidence() {
    let calculate = json!({"tool": "reach_calculate", "args": {"expression": "31 * 100"}});
    let model = rounds([
        json!({"plan": [calculate]}),
        json!({"answer": answer("It is 3100.", "3100"), "plan": [asking("Ads fell", ADS)]}),
        json!({"verdicts": verdict(3, true, "2026-11-23|310")}),
    ]);
    let world = World::with_warehouse().await;
    let source = format!("max_iterations = 3\n{}", analyst(RALPH));
    let outcome = world.run(&source, &model, "Why?").await;
    assert_has(&iterations(&model)[2], &["it quotes no observation"]);
    assert_eq!(outcome.evidence[0].standing, Some(Standing::Open));
}

#[tokio::test]
async fn a_query_that_reads_no_table_and_an_error_are_no_source() {
    let cases = [
        ("SELECT 2000 + 900 AS n", "2900"),
        (
            "WITH signups AS (SELECT 2000 AS heads) SELECT heads + 900 AS n FROM signups",
            "2900",
        ),
        ("SELECT '2031-01-05' AS n", "2031-01-05"),
        // The error says that the fault is at this column.
        ("SELECT heads FROM signups WHERE heads IN (,)", "42"),
    ];
    for (query, value) in cases {
        let invented = json!({
            "verdicts": [verdict(2, true, "3100")[0], verdict(3, true, value)[0]],
            "answer": {"text": format!("It is {value}.")},
        });
        let plan = json!({"plan": [asking("Ads fell", ADS), asking("It is less", query)]});
        let model = rounds([plan, invented.clone(), invented]);
        let world = World::with_warehouse().await;
        let outcome = world.run(&analyst(RALPH), &model, "Why?").await;
        assert_has(&iterations(&model)[1], &[value]);
        assert_ends(&outcome, Status::Incomplete, "unverified");
        assert_eq!(outcome.evidence[1].standing, Some(Standing::Inconclusive));
    }
}

#[tokio::test]
async fn an_accepted_premise_shows_no_invented_figure_in_the_evidence() {
    let search = "SELECT heads FROM signups WHERE channel = 'search'";
    let model = rounds([
        json!({"plan": [asking("Ads fell 62% to 3100", ADS), asking("Search fell 40%", search)]}),
        json!({
            "verdicts": [verdict(2, true, "3100")[0], verdict(3, false, "615")[0]],
            "answer": {"text": "Ads fell."},
        }),
    ]);
    let world = World::with_warehouse().await;
    let outcome = world.run(&analyst(RALPH), &model, "Why?").await;
    let premises: Vec<_> = outcome.evidence.iter().map(|own| &own.premise).collect();
    assert_eq!(
        json!(premises),
        json!(["Ads fell … to 3100", "Search fell 40%"])
    );
}

#[tokio::test]
async fn a_quote_of_a_columns_name_is_kept_with_its_rows() {
    let said = json!({"verdicts": verdict(2, true, "heads"), "answer": {"text": "Ads fell."}});
    let model = rounds([look_at_ads(), said]);
    let world = World::with_warehouse().await;
    let outcome = world.run(&analyst(RALPH), &model, "Why?").await;
    assert_eq!(
        outcome.evidence[0].quote.as_deref(),
        Some("day|heads\n2026-11-16|4000\n2026-11-23|3100")
    );
}

#[tokio::test]
async fn an_answer_comes_with_its_evidence_in_the_cli_and_the_api_but_not_for_a_customer() {
    let fall = "(4000 - 3100) / 4000 * 100";
    let text = "Ads fell 22.5% to 3,100 on November 23.";
    let since = "SELECT day, heads FROM signups WHERE channel = 'ads' AND day >= '2026-11-16'";
    let model = rounds([
        json!({"plan": [asking("Ads fell", since)]}),
        json!({
            "verdicts": verdict(2, true, "4000\n3100"),
            "plan": [{"tool": "reach_calculate", "args": {"expression": fall}}],
        }),
        json!({"answer": {"text": format!("{text} It was higher on November 16.")}}),
    ]);
    let world = World::with_warehouse().await;
    let outcome = world.run(&(analyst(RALPH) + KEYS), &model, "Why?").await;
    assert_ends(&outcome, Status::Done, "");
    assert_lacks(
        json!(outcome.for_customer()).to_string(),
        &["SELECT", "Ads fell\""],
    );

    let shown = world.reach(&["show", &outcome.run]).await.out;
    assert_has(
        shown,
        &[
            text,
            "accepted: Ads fell",
            "SELECT day",
            "> 2026-11-23|3100",
        ],
    );
    let node = world.serve().await;
    let (_, run) = node.get(&format!("/v1/runs/{}", outcome.run), DESK).await;
    let evidence = json!([{
        "task": 2,
        "premise": "Ads fell",
        "standing": "accepted",
        "tool": "ask",
        "args": {"query": since},
        "quote": "day|heads\n2026-11-16|4000\n2026-11-23|3100",
    }]);
    assert_eq!(run["evidence"], evidence);
}

#[tokio::test]
async fn a_run_that_reaches_any_limit_says_what_it_found_ruled_out_and_left_open() {
    let search = "SELECT heads FROM signups WHERE channel = 'search'";
    let limits = [
        ("max_iterations = 2", "max_iterations"),
        ("max_steps = 2", "max_steps"),
        ("max_run_tokens = 200", "token_budget"),
    ];
    for (limit, reason) in limits {
        let model = rounds([
            json!({"plan": [
                asking("Ads fell to 3100, by 62%", ADS),
                asking("Search fell", search),
                asking("A team left", "SELECT * FROM teams"),
            ]}),
            json!({"verdicts": [verdict(2, true, "3100")[0], verdict(3, false, "615")[0]]}),
        ]);
        let world = World::with_warehouse().await;
        let outcome = world
            .run(&format!("{limit}\n{}", analyst(RALPH)), &model, "Why?")
            .await;
        assert_ends(&outcome, Status::Incomplete, reason);
        assert_has(&iterations(&model)[1], &["This is the last round"]);
        assert_eq!(
            outcome.answer.unwrap(),
            "Sorry, I could not finish your request.\n\
             Found so far:\n- Ads fell to 3100, by …\n\
             Ruled out:\n- Search fell\n\
             Still open:\n- A team left"
        );
        assert_eq!(outcome.evidence[1].quote.as_deref(), Some("heads\n615"));
    }
}

#[tokio::test]
async fn a_follow_up_builds_on_the_findings_of_earlier_turns() {
    let model = rounds([
        look_at_ads(),
        json!({"verdicts": verdict(2, true, "3100"), "answer": {"text": "Ads fell."}}),
        json!({"answer": answer("Last week had 4,000.", "2026-11-16|4000")}),
    ]);
    let world = World::with_warehouse().await;
    let runtime = world.start(&analyst(RALPH), &model).await;
    let first = run_and_learn(&runtime, Request::new("Why did it fall?").conversation("c")).await;
    let follow_up = Request::new("And against last week?").conversation("c");
    let outcome = run_and_learn(&runtime, follow_up).await;
    assert_ends(&outcome, Status::Done, "");
    assert_has(
        &iterations(&model)[2],
        &["Earlier (accepted): Ads fell", ADS, "2026-11-16|4000"],
    );
    assert_eq!(outcome.evidence[0].run, Some(first.run));
}

#[tokio::test]
async fn it_takes_only_the_ways_out_that_its_worker_may() {
    let leave = |kind| json!({"answer": {"kind": kind, "text": "No."}});
    let model = rounds([leave("hand_over"), leave("quiet"), leave("decline")]);
    let world = World::with_warehouse().await;
    let source = analyst(&format!("{RALPH}\nmay = [\"decline\"]"));
    assert_ends(
        &world.run(&source, &model, "Why?").await,
        Status::Done,
        "declined",
    );
    assert_lacks(&model.requests()[0].instructions, &["hand_over"]);
}
