//! Causal attention over a paged [`Sequence`].
//!
//! In each head, a token's query is scored against the keys of all tokens up to its own. The
//! softmax of those scores then weights the same tokens' values.
//!
//! Each query's sums run in one fixed order, however tokens are batched, so a reply does not depend
//! on how much of its prompt was cached. A general matrix product gives no such promise, and would
//! need the pages joined.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, OnceLock};

use super::config::Config;
use super::sequence::{HeadPage, LANES, Row, Sequence, widen};

/// The lowest exponent in the softmax. It keeps clear of subnormal numbers, which are many times
/// slower.
const MIN_EXPONENT: f32 = -40.0;

/// Attends with `queries`, which has one row of all heads for each token. The first of those tokens
/// is at `first_position`. The result has the same layout.
pub(crate) fn attend(
    config: &Config,
    sequence: &Sequence,
    layer: usize,
    first_position: usize,
    queries: &[f32],
) -> Vec<f32> {
    let heads = config.num_attention_heads;
    let head_dim = config.head_dim();
    let heads_per_kv_head = heads / config.kv_heads();
    let cpu = pulp::Arch::new();

    let outputs = map_in_parallel(heads, |head| {
        let own_queries: Vec<_> = queries.chunks(head_dim).skip(head).step_by(heads).collect();
        cpu.dispatch(Head {
            pages: &sequence.head(layer, head / heads_per_kv_head),
            queries: &own_queries,
            first_position,
            head_dim,
        })
    });

    // The outputs are by head and then by token, and the result is by token and then by head.
    let tokens = queries.len() / (heads * head_dim);
    let mut result = Vec::with_capacity(queries.len());
    for token in 0..tokens {
        for output in &outputs {
            result.extend_from_slice(&output[token * head_dim..][..head_dim]);
        }
    }
    result
}

/// Computes `work` for each number below `count`, on candle's own threads. They spin between matrix
/// products, so a second pool would fight them for the cores.
fn map_in_parallel(count: usize, work: impl Fn(usize) -> Vec<f32> + Sync) -> Vec<Vec<f32>> {
    let results: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
    let panic = Mutex::new(None);
    candle_core::utils::barrier_pool().execute_chunked(count, |numbers| {
        // A panic that crossed the pool would poison it for the whole process. So it is caught
        // here, and resumed on the calling thread.
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            for number in numbers {
                results[number].get_or_init(|| work(number));
            }
        }));
        if let Err(payload) = outcome
            && let Ok(mut panic) = panic.lock()
        {
            *panic = Some(payload);
        }
    });
    if let Ok(Some(payload)) = panic.into_inner() {
        resume_unwind(payload);
    }
    results
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect()
}

/// The work of one head on one batch.
///
/// Its methods are plain loops, which pulp has the compiler vectorise for the CPU that is found at
/// run time. That only works for code that is inlined into `with_simd`, so all of it is.
struct Head<'a> {
    pages: &'a [HeadPage<'a>],
    /// This head's query for each token.
    queries: &'a [&'a [f32]],
    first_position: usize,
    head_dim: usize,
}

impl pulp::WithSimd for Head<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _simd: S) -> Vec<f32> {
        let scale = (self.head_dim as f32).sqrt().recip();
        let mut output = Vec::with_capacity(self.queries.len() * self.head_dim);
        let mut scores = Vec::with_capacity(self.pages.len() * LANES);
        for (index, query) in self.queries.iter().enumerate() {
            let visible_tokens = self.first_position + index + 1;
            self.score(query, visible_tokens, &mut scores);
            let total = exponentiate(&mut scores, scale);
            self.push_mean_of_values(&scores, total, &mut output);
        }
        output
    }
}

impl Head<'_> {
    /// Sets `scores` to the dot product of `query` with the key of each visible token.
    #[inline(always)]
    fn score(&self, query: &[f32], visible_tokens: usize, scores: &mut Vec<f32>) {
        scores.clear();
        for page in &self.pages[..visible_tokens.div_ceil(LANES)] {
            scores.extend_from_slice(&add_weighted_rows([0.0; LANES], query, page.keys));
        }
        scores.truncate(visible_tokens);
    }

    /// Appends the mean of the tokens' values under these weights, which add up to `total`.
    #[inline(always)]
    fn push_mean_of_values(&self, weights: &[f32], total: f32, output: &mut Vec<f32>) {
        for first_dimension in (0..self.head_dim).step_by(LANES) {
            let mut sum = [0.0; LANES];
            for (weights, page) in weights.chunks(LANES).zip(self.pages) {
                sum = add_weighted_rows(sum, weights, &page.values[first_dimension..]);
            }
            let lanes_in_use = sum.iter().take(self.head_dim - first_dimension);
            output.extend(lanes_in_use.map(|value| value / total));
        }
    }
}

/// Turns scores into the numerators of their softmax, and returns its denominator. The largest
/// score is subtracted first, so that none overflows.
#[inline(always)]
fn exponentiate(scores: &mut [f32], scale: f32) -> f32 {
    let largest = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let mut total = 0.0;
    for score in scores {
        *score = ((*score - largest) * scale).max(MIN_EXPONENT).exp();
        total += *score;
    }
    total
}

/// Adds each row, times its weight, to `sum`. Rows beyond the last weight are left out.
#[inline(always)]
fn add_weighted_rows(mut sum: [f32; LANES], weights: &[f32], rows: &[Row]) -> [f32; LANES] {
    for (weight, row) in weights.iter().zip(rows) {
        for lane in 0..LANES {
            sum[lane] += weight * widen(row[lane]);
        }
    }
    sum
}
