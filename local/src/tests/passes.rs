//! The model reads as seldom as it can, and its reply is the same for that.

use std::sync::Arc;

use reach_shared::model::message::ModelRequest;
use serde_json::json;

use super::tiny::{Tiny, feed};
use super::{WAITING, greedy, request};
use crate::chat::engine::Engine;
use crate::chat::generation::{Generation, Stage};
use crate::chat::grammar::Calls;
use crate::chat::sampling::pick;

/// Passes of five tokens also divide a guess between two of them.
fn generate(engine: &Engine, request: &ModelRequest, max_tokens: usize) -> Generation {
    let begun = engine.begin(request, Calls::Allowed, greedy(max_tokens));
    let mut generation = begun.unwrap();
    while generation.advance().unwrap() == Stage::Waiting {
        let part = generation.part(5);
        let count = part.tokens.len();
        let scores = engine.llama.pass(&mut [part], &WAITING).unwrap();
        generation.take_scores(count, scores);
    }
    generation
}

#[test]
fn compact_json_takes_one_pass_for_each_choice() {
    let engine = Tiny::new().engine();
    let mut asking = request("hi");
    asking.output = Some(Arc::new(json!({
        "type": "object",
        "properties": {"kind": {"enum": ["refund", "status"]}, "order": {"enum": ["A-1", "A-2"]}},
        "required": ["kind", "order"],
    })));
    let generated = generate(&engine, &asking, 99);
    let text = engine.vocabulary.text(generated.reply());
    assert_eq!(text.len(), r#"{"kind":"refund","order":"A-1"}"#.len());
    assert_eq!(generated.passes, 2);
}

#[test]
fn guesses_save_passes_and_change_no_token() {
    let engine = Tiny::new().engine();
    let mut asking = request("abbabaabbbaaab");
    asking.output = Some(Arc::new(
        json!({"type": "string", "pattern": "^[ab]{200}$"}),
    ));
    let generated = generate(&engine, &asking, 150);
    assert!(generated.passes < 120, "{}", generated.passes);

    let mut matcher = engine.grammars.matcher(&asking, Calls::Allowed).unwrap();
    let mut sequence = engine.llama.config.empty_sequence();
    let mut unread = engine.vocabulary.prompt(&asking).unwrap().tokens;
    for &token in generated.reply() {
        let logits = feed(&engine.llama, &mut sequence, &unread);
        let allowed = matcher.compute_mask().unwrap();
        let picked = pick(&logits, &allowed, 0.0, &mut fastrand::Rng::new());
        assert_eq!(picked.unwrap(), token);
        matcher.consume_token(token).unwrap();
        unread = vec![token];
    }
}
