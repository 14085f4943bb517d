//! Tests of a worker's short-term memory, whose older steps are folded to keep the prompt small.

use agent_reach::Status;
use agent_reach::model::{Message, ModelError, ModelRequest, ScriptedModel};
use serde_json::json;

use crate::support::*;

/// A world whose `look` gives long results that run from `START-n` to `END-n.`, so that a test can
/// see which of them were cut.
async fn world_with_long_results() -> World {
    let world = World::new().await;
    world.server.on("look", |sent| async move {
        reply(
            200,
            json!(format!("START-{} {} END-{0}.", sent.turn, "x".repeat(1200))),
        )
    });
    world
}

fn size(request: &ModelRequest) -> usize {
    text_of(&request.messages).len()
}

/// The requests that the model gets in a run of thirty calls, with this `window`.
async fn thirty_steps(window: usize) -> Vec<ModelRequest> {
    let model = ScriptedModel::new(
        (0..30)
            .map(|step| call("look", &format!("A-{step}")))
            .chain([say("Done.")]),
    );
    let source = format!(
        "max_steps = 40\nwindow = {window}\n{}",
        desk("look", "read", "")
    );
    let outcome = world_with_long_results()
        .await
        .run(&source, &model, "Look.")
        .await;
    assert_ends(&outcome, Status::Done, "");
    model.requests()
}

#[tokio::test]
async fn older_steps_fold_in_blocks_and_no_call_loses_its_result() {
    let folded = thirty_steps(5).await;
    let whole = thirty_steps(100).await;
    let total = |requests: &[ModelRequest]| requests.iter().map(size).sum::<usize>();
    assert!(
        total(&folded) * 10 <= total(&whole) * 6,
        "{} of {}",
        total(&folded),
        total(&whole)
    );

    let last = text_of(&folded[30].messages);
    assert_has(&last, &["START-0 ", "START-24 ", "END-25.", "END-29."]);
    assert_lacks(&last, &["END-0.", "END-24."]);
    for request in &folded {
        let calls = |message: &Message| {
            if let Message::Assistant(reply) = message {
                reply.calls.len()
            } else {
                0
            }
        };
        assert_eq!(
            request.messages.iter().map(calls).sum::<usize>(),
            results(request).len()
        );
    }
    let rewritten = folded
        .windows(2)
        .filter(|pair| !pair[1].messages.starts_with(&pair[0].messages));
    assert_eq!(rewritten.count(), 5, "the prefix changes once per block");
}

#[tokio::test]
async fn an_overflow_folds_further_and_retries() {
    let model = ScriptedModel::from_fn(|request| match text_of(&request.messages) {
        seen if seen.len() > 4000 => Err(ModelError::overflow("too long")),
        seen => Ok(
            match (0..4).find(|step| !seen.contains(&format!("START-{step}"))) {
                Some(step) => call("look", &format!("A-{step}")),
                None => say("Done."),
            },
        ),
    });
    let world = world_with_long_results().await;
    let outcome = world.run(&desk("look", "read", ""), &model, "Look.").await;
    assert_ends(&outcome, Status::Done, "");
    assert_eq!(world.server.sent("look").len(), 4);
    assert_eq!(world.events(&outcome.run, "context_folded").await.len(), 1);
}

#[tokio::test]
async fn a_prompt_that_never_fits_fails_the_run() {
    let model = ScriptedModel::from_fn(|_| Err(ModelError::overflow("too long")));
    let outcome = World::new()
        .await
        .run(&desk("look", "read", ""), &model, "Look.")
        .await;
    assert_ends(&outcome, Status::Failed, "model_failed");
    assert_eq!(model.requests().len(), 4);
}
