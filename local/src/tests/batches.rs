//! Requests that come together share their passes, and nothing else.

use std::sync::{Arc, Mutex};

use reach_shared::model::message::{ModelRequest, Progress};
use serde_json::json;

use super::tiny::Tiny;
use super::{complete_once, greedy, request};
use crate::chat::batch::Batch;
use crate::error::Error;
use crate::model_thread::{Loaded, OnProgress};

fn silent() -> OnProgress {
    Arc::new(|_| ())
}

/// A request whose reply goes on until its limit.
fn long_reply_to(text: &str) -> ModelRequest {
    let mut asking = request(text);
    let schema = json!({"type": "string", "pattern": "^[a-z]{200}$"});
    asking.output = Some(Arc::new(schema));
    asking
}

/// Works until nothing is left, and gives the number of passes.
fn finish(batch: &mut Batch) -> usize {
    let mut passes = 0;
    while batch.is_busy() {
        batch.step();
        passes += 1;
    }
    passes
}

#[test]
fn replies_that_share_passes_are_the_same_as_alone() {
    let tiny = Tiny::new();
    let requests: Vec<_> = (1..=10)
        .map(|number| long_reply_to(&format!("{number} ").repeat(number * 3)))
        .collect();
    let mut batch = Batch::new(tiny.engine());
    let mut answers = Vec::new();
    for asking in &requests {
        answers.push(batch.add(asking.clone(), greedy(30), silent()));
    }
    let passes = finish(&mut batch);
    assert!(passes < 80, "{passes}");
    for (asking, mut answer) in requests.iter().zip(answers) {
        let alone = complete_once(tiny.engine(), asking, 30);
        assert_eq!(answer.try_recv().unwrap().unwrap(), alone);
    }
}

#[test]
fn a_request_that_fails_or_is_dropped_leaves_the_others_alone() {
    let tiny = Tiny::new();
    let mut batch = Batch::new(tiny.engine());
    let dropped = batch.add(long_reply_to("a"), greedy(200), silent());
    let mut too_long = batch.add(request(&"x".repeat(1024)), greedy(5), silent());
    let mut kept = batch.add(long_reply_to("b"), greedy(10), silent());
    for _ in 0..5 {
        batch.step();
    }
    drop(dropped);
    assert!(finish(&mut batch) < 12);
    let refusal = too_long.try_recv().unwrap();
    assert!(matches!(refusal, Err(Error::ContextOverflow { .. })));
    let alone = complete_once(tiny.engine(), &long_reply_to("b"), 10);
    assert_eq!(kept.try_recv().unwrap().unwrap(), alone);
}

#[test]
fn long_instructions_are_read_once_for_all_and_show_their_progress() {
    let tiny = Tiny::new();
    let reports = Arc::new(Mutex::new(Vec::<Progress>::new()));
    let mut batch = Batch::new(tiny.engine());
    let mut answers = Vec::new();
    for text in ["a", "b", "c"] {
        let mut asking = request(text);
        asking.instructions = "Be brief. ".repeat(30);
        let reports = reports.clone();
        let report = Arc::new(move |progress| reports.lock().unwrap().push(progress));
        answers.push(batch.add(asking, greedy(1), report));
    }
    assert_eq!(finish(&mut batch), 4);
    let reports = reports.lock().unwrap();
    let tenths = reports.iter().map(|report| 10 * report.done / report.total);
    assert_eq!(tenths.collect::<Vec<_>>(), [0, 4, 8, 10]);
}

#[test]
fn a_panic_in_whoever_shows_the_progress_fails_only_that_request() {
    let tiny = Tiny::new();
    let mut batch = Batch::new(tiny.engine());
    let mut asking = request("a");
    asking.instructions = "Be brief. ".repeat(30);
    let mut failed = batch.add(
        asking.clone(),
        greedy(1),
        Arc::new(|_| panic!("on purpose")),
    );
    let mut answered = batch.add(asking, greedy(1), silent());
    finish(&mut batch);
    assert!(matches!(failed.try_recv(), Ok(Err(Error::Internal(_)))));
    assert!(matches!(answered.try_recv(), Ok(Ok(_))));
}
