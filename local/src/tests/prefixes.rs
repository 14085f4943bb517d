//! Computed prompts are kept in memory and on disk, within limits and without customers' words.

use std::fs::{self, File};
use std::time::SystemTime;

use reach_shared::model::text_calls::fixed_turns;

use super::tiny::{Tiny, flip_a_bit};
use super::{WAITING, greedy, request};
use crate::chat::engine::Prompt;
use crate::chat::prefixes::{RecentSequences, SavedPrefixes};
use crate::llama::sequence::{LANES, Sequence};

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
    let empty = Sequence::new(&Tiny::new().config);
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
    let empty = Sequence::new(&tiny.config);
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
    let reply = || {
        tiny.engine()
            .complete(&request("hi"), greedy(8), &WAITING)
            .unwrap()
    };
    let first = reply();
    let engine = tiny.engine();
    let mut fixed = Vec::new();
    engine
        .vocabulary
        .push_turns(&fixed_turns(&request("")), &mut fixed)
        .unwrap();
    let prompt = Prompt {
        tokens: [&fixed[..], &[0]].concat(),
        fixed_length: fixed.len(),
    };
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
    let mut engine = tiny.engine();
    // The second time, the prefix is cut from a sequence in memory that holds the message.
    let saved = [(); 2].map(|()| {
        engine
            .complete(&request("my secret"), greedy(1), &WAITING)
            .unwrap();
        let [path] = &tiny.cached("prefixes")[..] else {
            panic!("expected one file")
        };
        let bytes = fs::read(path).unwrap();
        fs::remove_file(path).unwrap();
        bytes
    });
    tiny.engine()
        .complete(&request("something else"), greedy(1), &WAITING)
        .unwrap();
    let other = fs::read(&tiny.cached("prefixes")[0]).unwrap();
    assert!(saved.iter().all(|bytes| *bytes == other));
}
