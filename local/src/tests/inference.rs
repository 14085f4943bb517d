//! The model's arithmetic, and whole requests on its thread.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use llguidance::toktrie::SimpleVob;
use serde_json::json;

use super::tiny::{Tiny, feed};
use super::{WAITING, request, with_tool};
use crate::caller::Caller;
use crate::chat::sampling::pick;
use crate::error::Error;
use crate::handles::LocalModel;
use crate::llama::forward::Part;
use crate::math::attention::{Attention, Sight};
use crate::math::cpu::Cpu;
use crate::math::hadamard::mix;
use crate::math::sequence::Sequence;

#[test]
fn attention_matches_its_definition() {
    let config = Tiny::new().config;
    // The tokens fill more than a page, and the query sees only some of those on the second.
    let length = 70;
    let dim = config.head_dim();
    let mut random = fastrand::Rng::with_seed(2);
    // The numbers are eighths, which bf16 holds exactly.
    let mut row = |heads: usize| {
        (0..heads * dim)
            .map(|_| f32::from(random.i8(-8..8)) / 8.0)
            .collect::<Vec<_>>()
    };
    let past: Vec<_> = (0..length).map(|_| (row(2), row(2))).collect();
    let mut sequence = config.empty_sequence();
    for (position, (keys, values)) in past.iter().enumerate() {
        sequence.put(1, position, keys, values);
    }
    let query = row(4);
    let attention = Attention {
        cpu: Cpu::available()[0],
        heads: 4,
        scale: config.attention_scale(),
    };
    let sight = Sight::Earlier { first_position: 66 };
    let gathered = attention.apply(&sequence, 1, sight, &query);
    for (index, got) in gathered.into_iter().enumerate() {
        let head = index / dim;
        let d = index % dim;
        let mut sum = 0.0;
        let mut total = 0.0;
        for (keys, values) in &past[..=66] {
            let dot: f32 = (0..dim)
                .map(|d| query[head * dim + d] * keys[head / 2 * dim + d])
                .sum();
            let weight = (dot / (dim as f32).sqrt()).exp();
            sum += weight * values[head / 2 * dim + d];
            total += weight;
        }
        assert!((got - sum / total).abs() < 1e-5);
    }
}

#[test]
fn mixing_flattens_an_outlier_and_undoes_itself() {
    for width in [96, 576, 2048] {
        let mut original: Vec<_> = (0..width).map(|index| (index as f32).sin()).collect();
        original[5] = 100.0;
        let mut values = original.clone();
        mix(&mut values, width);
        assert!(values.iter().all(|value| value.abs() < 25.0));
        mix(&mut values, width);
        assert!(
            values
                .iter()
                .zip(original)
                .all(|(a, b)| (a - b).abs() < 1e-4)
        );
    }
}

#[test]
fn a_cached_prefix_gives_the_same_logits() {
    let tiny = Tiny::new();
    let llama = tiny.engine().llama;
    let tokens: Vec<u32> = (0..150).collect();
    let logits = |sequence: &mut Sequence| {
        let unread = &tokens[sequence.tokens.len()..];
        feed(&llama, sequence, unread)
    };
    let mut whole = tiny.config.empty_sequence();
    let expected = logits(&mut whole);
    for length in [1, 64, 77, 149] {
        assert_eq!(logits(&mut whole.prefix(length)), expected);
    }
}

#[test]
fn a_pass_stops_at_the_next_layer_once_the_caller_is_gone() {
    let tiny = Tiny::new();
    let llama = tiny.engine().llama;
    let checks = AtomicUsize::new(0);
    let caller = Caller {
        gone: &|| checks.fetch_add(1, Ordering::Relaxed) >= 1,
        ..WAITING
    };
    let mut sequence = tiny.config.empty_sequence();
    let part = Part {
        sequence: &mut sequence,
        tokens: vec![7; 70],
        wanted: 1,
    };
    assert!(llama.pass(&mut [part], &caller).is_err());
    assert_eq!(checks.into_inner(), 2);
    assert_eq!(
        feed(&llama, &mut sequence, &[1, 2]),
        feed(&llama, &mut tiny.config.empty_sequence(), &[1, 2])
    );
}

#[test]
fn sampling_follows_the_softmax_of_the_allowed_tokens() {
    let logits = [0.0, 3f32.ln(), 9.0];
    let allowed = SimpleVob::from_slice(&[true, true, false]);
    let mut random = fastrand::Rng::with_seed(3);
    let mut ones = |temperature| {
        (0..1000)
            .map(|_| pick(&logits, &allowed, temperature, &mut random).unwrap())
            .sum::<u32>()
    };
    assert_eq!(ones(0.1), 1000);
    assert!((700..800).contains(&ones(1.0)));
}

#[tokio::test]
async fn even_random_weights_make_valid_calls_and_answers() {
    let tiny = Tiny::new();
    let model = LocalModel::with(tiny.settings());
    let mut calling = with_tool(request("hi"));
    calling.must_call = true;
    let reply = model.complete(&calling, 1.0, 400).await.unwrap();
    assert!(!reply.cut && reply.usage.input_tokens > 100 && reply.usage.output_tokens > 40);
    assert!([r#"{"id":"a"}"#, r#"{"id":"b"}"#].contains(&reply.calls[0].arguments.as_str()));

    let cut = model.complete(&calling, 0.0, 20).await.unwrap();
    assert!(cut.cut);
    assert_eq!(cut.calls.len(), 0);
    assert_eq!(cut.text, "");
    assert_eq!(cut.usage.output_tokens, 20);

    let mut answering = request("hi");
    answering.output = Some(Arc::new(json!({"const": {"ok": true}})));
    let exact = model.complete(&answering, 0.0, 11).await.unwrap();
    assert_eq!((exact.text.as_str(), exact.cut), (r#"{"ok":true}"#, false));
}

#[tokio::test]
async fn a_failed_or_panicking_request_leaves_the_model_working() {
    let tiny = Tiny::new();
    let model = LocalModel::with(tiny.settings());
    let overflow = model.complete(&request(&"x".repeat(1024)), 0.0, 1).await;
    assert!(matches!(
        overflow,
        Err(Error::ContextOverflow { limit: 1024, .. })
    ));
    let panicked = model.thread.run::<()>(|_, _| panic!("on purpose")).await;
    assert!(matches!(panicked, Err(Error::Internal(text)) if text == "on purpose"));
    model.complete(&request("hi"), 0.0, 1).await.unwrap();
}

#[tokio::test]
async fn dropping_the_model_ends_its_thread() {
    struct Signal(Option<tokio::sync::oneshot::Sender<()>>);
    impl Drop for Signal {
        fn drop(&mut self) {
            self.0.take().unwrap().send(()).unwrap();
        }
    }
    thread_local!(static ON_EXIT: OnceCell<Signal> = const { OnceCell::new() });

    let tiny = Tiny::new();
    let model = LocalModel::with(tiny.settings());
    let (sender, ended) = tokio::sync::oneshot::channel();
    let watch = move |_: &mut _, _: &Caller| {
        Ok(ON_EXIT.with(|cell| cell.set(Signal(Some(sender))).is_ok()))
    };
    assert!(model.thread.run(watch).await.unwrap());
    tokio::spawn(async move { model.complete(&request("hi"), 0.0, 1).await })
        .await
        .unwrap()
        .unwrap();
    ended.await.unwrap();
}
