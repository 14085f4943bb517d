//! `reach_calculate`: what it works out, who has it, and which answers it grounds.

use agent_reach::model::ModelReply;
use agent_reach::{Outcome, Status};
use serde_json::{Value, json};

use crate::support::*;

/// Runs a worker that looks up two figures, works these expressions out in turn, and answers.
async fn run(keys: &str, expressions: &[&str], answer: &str) -> (Outcome, Vec<Value>) {
    let world = World::new().await;
    let figures = json!({"before": 4000, "now": 3100, "tax": "19%"});
    world.server.replies("look", [(200, figures)]);
    let mut calculations = ModelReply::default();
    for expression in expressions {
        calculations = calculations.and_call("reach_calculate", json!({"expression": expression}));
    }
    let model = script([call("look", "A-1"), calculations, say(answer)]);
    let source = worker("desk", &["look"], keys) + &tool("look", "read", "");
    let outcome = world.run(&source, &model, "By how much?").await;
    let shown = last_results(&model).split_off(1).into_iter();
    let inside = |text: String| text.split(['>', '<']).nth(2).unwrap_or(&text).into();
    (outcome, shown.map(inside).collect())
}

const GROUNDED: &str = "grounded_answer = true";

#[tokio::test]
async fn arithmetic_is_decimal_and_a_wrong_expression_is_explained() {
    let deep = format!("{}1{}", "(".repeat(149), ")".repeat(149));
    let cases = [
        ("0.1 + 0.2", "0.3"),
        ("2 + 3 * 4 - -1", "15"),
        ("7 / 2", "3.5"),
        ("2 ÷ 3", "0.666667"),
        ("1 / 3000000", "0.000000333333"),
        ("200 × 15%", "30"),
        ("round(2.345, 2) + abs(1 - 3)", "4.35"),
        ("99999999999999999999 + 2", "100000000000000000001"),
        (&deep, "1"),
        ("1 / (2 - 2)", "divides by zero"),
        ("3,100 + 1", "without separators"),
        ("9e999999999", "cannot be read"),
        ("2 ** 8", "cannot be read"),
        ("(1 + ", "ends too soon"),
    ];
    let (_, results) = run(GROUNDED, &cases.map(|(expression, _)| expression), "Done.").await;
    assert_eq!(results.len(), cases.len());
    for ((expression, expected), result) in cases.iter().zip(&results) {
        let result = result.as_str().unwrap();
        match expected.parse::<f64>() {
            Ok(number) => assert_eq!(result.parse(), Ok(number), "{expression}"),
            Err(_) => assert_has(result, &["Not run.", expected]),
        }
    }
    assert_eq!(results[7], "100000000000000000001");
}

#[tokio::test]
async fn a_result_grounds_an_answer_only_if_its_own_figures_are_grounded() {
    let cases: [(&[&str], &str, bool); 9] = [
        (&["(4000 - 3100) / 4000 * 100"], "It fell by 22.5%.", true),
        (&["3100 / 4000 - 1"], "It fell by 22.5%.", true),
        (&["3100 / 7"], "That is about 443 a day.", true),
        (&["4000 - 3100", "900 * 12"], "It is 10,800 in all.", true),
        (&["4000 * 0.19"], "The tax is 760.", true),
        (&["4000 - 3100"], "It fell by 901.", false),
        (&["6250 + 13"], "It is 6263.", false),
        (&["6250 + 13", "6263 * 1"], "It is 6263.", false),
        (&["6263 * 1", "6263 + 0"], "It is 6263.", false),
    ];
    for (expressions, answer, is_grounded) in cases {
        let (outcome, _) = run(GROUNDED, expressions, answer).await;
        assert_eq!(
            outcome.status == Status::Done,
            is_grounded,
            "{expressions:?}"
        );
    }
}

#[tokio::test]
async fn a_worker_whose_answers_need_no_source_does_not_have_it() {
    let (_, results) = run("", &["1 + 1"], "Done.").await;
    assert_has(
        results[0].as_str().unwrap(),
        &["You have no tool `reach_calculate`"],
    );
}
