//! The model reads as seldom as it can, and its reply is the same for that.

use std::sync::Arc;

use reach_shared::model::message::ModelRequest;
use serde_json::json;

use super::tiny::Tiny;
use super::{WAITING, greedy, request};
use crate::chat::engine::{Engine, Generated};
use crate::chat::grammar::Calls;
use crate::chat::sampling::pick;
use crate::llama::sequence::Sequence;

fn generate(engine: &Engine, request: &ModelRequest, max_tokens: usize) -> Generated {
    let prompt = engine.vocabulary.prompt(request).unwrap();
    let matcher = engine.grammars.matcher(request, Calls::Allowed).unwrap();
    let mut sequence = Sequence::new(&engine.llama.config);
    let generated = engine.generate(
        &mut sequence,
        &prompt,
        matcher,
        greedy(max_tokens),
        &WAITING,
    );
    generated.unwrap()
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
    let text = engine.vocabulary.text(&generated.tokens);
    assert_eq!(text.len(), r#"{"kind":"refund","order":"A-1"}"#.len());
    assert_eq!(generated.passes, 2);
}

#[test]
#[cfg_attr(
    not(target_arch = "x86_64"),
    ignore = "rounding depends on the batch's size"
)]
fn guesses_save_passes_and_change_no_token() {
    let engine = Tiny::new().engine();
    let mut asking = request("abbabaabbbaaab");
    asking.output = Some(Arc::new(
        json!({"type": "string", "pattern": "^[ab]{200}$"}),
    ));
    let generated = generate(&engine, &asking, 150);
    assert!(generated.passes < 120, "{}", generated.passes);

    let mut matcher = engine.grammars.matcher(&asking, Calls::Allowed).unwrap();
    let mut sequence = Sequence::new(&engine.llama.config);
    let mut unread = engine.vocabulary.prompt(&asking).unwrap().tokens;
    for token in generated.tokens {
        let states = engine.llama.feed(&mut sequence, &unread, 1, &WAITING);
        let logits = engine.llama.logits(&states.unwrap()[0]).unwrap();
        let allowed = matcher.compute_mask().unwrap();
        let picked = pick(&logits, &allowed, 0.0, &mut fastrand::Rng::new());
        assert_eq!(picked.unwrap(), token);
        matcher.consume_token(token).unwrap();
        unread = vec![token];
    }
}
