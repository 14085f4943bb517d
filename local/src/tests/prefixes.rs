//! Computed prompts are kept in memory and on disk, within limits and without customers' words.

use std::fs::{self, File};
use std::sync::Arc;
use std::time::SystemTime;

use reach_shared::model::message::BeforeChoices;
use serde_json::json;

use super::tiny::{Tiny, flip_a_bit};
use super::{complete, complete_once, request, with_tool};
use crate::chat::batch::Batch;
use crate::chat::prefixes::{RecentSequences, SavedPrefixes};
use crate::math::sequence::{LANES, Sequence};

/// Adds `count` copies of `token`.
fn extended(mut sequence: Sequence, token: u32, count: usize) -> Sequence {
    for _ in 0..count {
        sequence.put(0, sequence.tokens.len(), &[token as f32; 160], &[1.0; 160]);
        sequence.tokens.push(token);
    }
    sequence
}

#[test]
fn memory_counts_shared_pages_once_and_drops_the_oldest() {
    let empty = Tiny::new().config.empty_sequence();
    let mut memory = RecentSequences::new(3 * empty.bytes_per_page());
    let shared = extended(empty.clone(), 1, LANES);
    let first = extended(shared.clone(), 2, 5);
    let second = extended(shared, 3, 5);
    memory.keep(first.clone());
    memory.keep(second.clone());
    assert_eq!(memory.longest(&first.tokens).unwrap().tokens, first.tokens);
    memory.keep(extended(empty, 4, 5));
    assert_eq!(memory.longest(&first.tokens).unwrap().tokens, [1; LANES]);
    assert_eq!(
        memory.longest(&second.tokens).unwrap().tokens,
        second.tokens
    );
}

#[test]
fn the_disk_drops_the_least_recently_used() {
    let tiny = Tiny::new();
    let empty = tiny.config.empty_sequence();
    let limit = empty.bytes_per_page() * 5 / 2;
    let disk = SavedPrefixes::new(tiny.cache.path().join("prefixes"), [0; 32], limit as u64);
    let [a, b, c] = [1, 2, 3].map(|token| extended(empty.clone(), token, 5));
    disk.save(&a);
    disk.save(&b);
    for path in tiny.cached("prefixes") {
        File::options()
            .write(true)
            .open(path)
            .unwrap()
            .set_modified(SystemTime::UNIX_EPOCH)
            .unwrap();
    }
    disk.touch(&a.tokens);
    disk.save(&c);
    disk.save(&extended(empty.clone(), 4, 3 * LANES));
    assert_eq!(
        [&a, &b, &c].map(|sequence| disk.touch(&sequence.tokens)),
        [true, false, true]
    );
    assert!(disk.load(&a.tokens, empty.clone()).unwrap().pages == a.pages);
    assert!(
        SavedPrefixes::new(tiny.cache.path().join("prefixes"), [1; 32], 0)
            .load(&a.tokens, empty)
            .is_none()
    );
}

#[test]
fn a_new_process_reuses_the_fixed_prefix_and_survives_its_damage() {
    let tiny = Tiny::new();
    let reply = || complete_once(tiny.engine(), &request("hi"), 8);
    let first = reply();
    let engine = tiny.engine();
    let prompt = engine.vocabulary.prompt(&request("other")).unwrap();
    let fixed = prompt.fixed_tokens();
    assert!(
        engine
            .vocabulary
            .text(fixed)
            .ends_with("Be brief.<|im_end|>\n")
    );
    let recalled = || engine.longest_known_prefix(&prompt).tokens;
    assert_eq!(recalled(), fixed);
    assert_eq!(reply(), first);
    flip_a_bit(&tiny.cached("prefixes")[0]);
    assert_eq!(reply(), first);
    assert_eq!(recalled(), fixed);
}

#[test]
fn nothing_of_the_messages_reaches_the_disk() {
    let tiny = Tiny::new();
    let mut batch = Batch::new(tiny.engine());
    // The second time, the prefix is cut from a sequence in memory that holds the message.
    let saved = [(); 2].map(|()| {
        complete(&mut batch, &request("my secret"), 1);
        let [path] = &tiny.cached("prefixes")[..] else {
            panic!("expected one file")
        };
        let bytes = fs::read(path).unwrap();
        fs::remove_file(path).unwrap();
        bytes
    });
    complete_once(tiny.engine(), &request("something else"), 1);
    let other = fs::read(&tiny.cached("prefixes")[0]).unwrap();
    assert!(saved.iter().all(|bytes| *bytes == other));
}

#[test]
fn a_customers_choices_bind_the_reply_and_stay_out_of_the_prompt() {
    let tiny = Tiny::new();
    let mut batch = Batch::new(tiny.engine());
    let plain = with_tool(request("hi"));
    let plain_prompt = batch.engine.vocabulary.prompt(&plain).unwrap();
    for order in ["A-1001", "B-2002"] {
        let ids = [format!("{order}a"), format!("{order}b")];
        let schema = json!({"properties": {"id": {"enum": ids}}, "required": ["id"]});
        let mut narrowed = plain.clone();
        narrowed.before_choices = Some(BeforeChoices::of(&plain));
        narrowed.instructions += order;
        Arc::make_mut(&mut narrowed.tools[0]).parameters = schema;
        narrowed.must_call = true;

        let prompt = batch.engine.vocabulary.prompt(&narrowed).unwrap();
        assert_eq!(prompt.tokens, plain_prompt.tokens);
        let reply = complete(&mut batch, &narrowed, 99);
        assert!(
            reply.calls[0]
                .arguments
                .starts_with(&format!(r#"{{"id":"{order}"#))
        );
    }
    assert_eq!(tiny.cached("prefixes").len(), 1);
}
