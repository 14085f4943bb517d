use std::fs::{self, File};
use std::time::SystemTime;

use reach_shared::model::text_calls::fixed_turns;

use super::tiny::{Tiny, flip_a_bit};
use super::{WAITING, request};
use crate::chat::prefixes::{Disk, Memory};
use crate::llama::sequence::{Kv, LANES, Row};

/// Adds `count` copies of `token`.
fn extended(mut kv: Kv, token: u32, count: usize) -> Kv {
    for _ in 0..count {
        kv.put(0, kv.tokens.len(), &[token as f32; 160], &[1.0; 160]);
        kv.tokens.push(token);
    }
    kv
}

#[test]
fn memory_counts_shared_pages_once_and_drops_the_oldest() {
    let empty = Kv::new(&Tiny::new().config);
    let mut memory = Memory::new(3 * empty.page_rows() * size_of::<Row>());
    let shared = extended(empty.clone(), 1, LANES);
    let (first, second) = (extended(shared.clone(), 2, 5), extended(shared, 3, 5));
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
    let empty = Kv::new(&tiny.config);
    let limit = empty.page_rows() * size_of::<Row>() * 5 / 2;
    let disk = Disk::new(tiny.cache.path().join("prefixes"), [0; 32], limit as u64);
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
        [&a, &b, &c].map(|kv| disk.touch(&kv.tokens)),
        [true, false, true]
    );
    assert!(disk.load(&a.tokens, empty.clone()).unwrap().pages == a.pages);
    assert!(
        Disk::new(tiny.cache.path().join("prefixes"), [1; 32], 0)
            .load(&a.tokens, empty)
            .is_none()
    );
}

#[test]
fn a_new_process_reuses_the_fixed_prefix_and_survives_its_damage() {
    let tiny = Tiny::new();
    let reply = || {
        tiny.engine()
            .complete(&request("hi"), 0.0, 8, &WAITING)
            .unwrap()
    };
    let first = reply();
    let engine = tiny.engine();
    let mut fixed = Vec::new();
    engine
        .vocabulary
        .push_turns(&fixed_turns(&request("")), &mut fixed)
        .unwrap();
    let recalled = || {
        engine
            .recall(&[&fixed[..], &[0]].concat(), fixed.len())
            .tokens
    };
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
            .complete(&request("my secret"), 0.0, 1, &WAITING)
            .unwrap();
        let [path] = &tiny.cached("prefixes")[..] else {
            panic!("expected one file")
        };
        let bytes = fs::read(path).unwrap();
        fs::remove_file(path).unwrap();
        bytes
    });
    tiny.engine()
        .complete(&request("something else"), 0.0, 1, &WAITING)
        .unwrap();
    let other = fs::read(&tiny.cached("prefixes")[0]).unwrap();
    assert!(saved.iter().all(|bytes| *bytes == other));
}
