//! Causal attention over the paged cache.
//!
//! Each query's sums run in one fixed order, however tokens are batched, so a reply does not depend on how much
//! of its prompt was cached. A general matrix product gives no such promise, and would need the pages joined.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;

use crate::llama::config::Config;
use crate::llama::sequence::{Kv, LANES, Row};

/// Attends with `queries`, one row per token, of which the first is at position `first`.
pub(crate) fn attend(
    config: &Config,
    kv: &Kv,
    layer: usize,
    first: usize,
    queries: &[f32],
) -> Vec<f32> {
    let (heads, dim) = (config.num_attention_heads, config.head_dim());
    let arch = pulp::Arch::new();
    let outputs: Vec<_> = (0..heads).map(|_| OnceLock::new()).collect();
    let panic = std::sync::Mutex::new(None);
    // candle's own threads: they spin between matrix products, so a second pool would fight them for the cores.
    candle_core::utils::barrier_pool().execute_chunked(heads, |range| {
        // A panic that crossed the pool would poison it for the whole process.
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            for head in range {
                let pages: Vec<_> = kv.head(layer, head / (heads / config.kv_heads())).collect();
                let queries: Vec<_> = queries.chunks(dim).skip(head).step_by(heads).collect();
                outputs[head].get_or_init(|| {
                    arch.dispatch(Head {
                        pages: &pages,
                        queries: &queries,
                        first,
                        dim,
                    })
                });
            }
        }));
        if let (Err(payload), Ok(mut panic)) = (outcome, panic.lock()) {
            *panic = Some(payload);
        }
    });
    if let Ok(Some(payload)) = panic.into_inner() {
        resume_unwind(payload);
    }
    let mut mixed = Vec::with_capacity(queries.len());
    for token in 0..queries.len() / (heads * dim) {
        for output in outputs.iter().filter_map(OnceLock::get) {
            mixed.extend_from_slice(&output[token * dim..][..dim]);
        }
    }
    mixed
}

struct Head<'a> {
    pages: &'a [(&'a [Row], &'a [Row])],
    queries: &'a [&'a [f32]],
    first: usize,
    dim: usize,
}

// Plain loops, which pulp has the compiler vectorise for the CPU found at run time. That needs them inlined.
impl pulp::WithSimd for Head<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) -> Vec<f32> {
        let scale = (self.dim as f32).sqrt().recip();
        let mut output = Vec::with_capacity(self.queries.len() * self.dim);
        let mut scores = Vec::with_capacity(self.pages.len() * LANES);
        for (index, query) in self.queries.iter().enumerate() {
            let visible = self.first + index + 1;
            scores.clear();
            for (keys, _) in &self.pages[..visible.div_ceil(LANES)] {
                scores.extend_from_slice(&add_rows([0.0; LANES], query, keys));
            }
            scores.truncate(visible);
            let top = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            let mut total = 0.0;
            for score in &mut scores {
                // The floor keeps clear of subnormal numbers, which are many times slower.
                *score = ((*score - top) * scale).max(-40.0).exp();
                total += *score;
            }
            for start in (0..self.dim).step_by(LANES) {
                let mut sum = [0.0; LANES];
                for (weights, (_, values)) in scores.chunks(LANES).zip(self.pages) {
                    sum = add_rows(sum, weights, &values[start..]);
                }
                output.extend(sum.iter().take(self.dim - start).map(|value| value / total));
            }
        }
        output
    }
}

#[inline(always)]
fn add_rows(mut sum: [f32; LANES], weights: &[f32], rows: &[Row]) -> [f32; LANES] {
    for (weight, row) in weights.iter().zip(rows) {
        for lane in 0..LANES {
            sum[lane] += weight * f32::from_bits(u32::from(row[lane]) << 16);
        }
    }
    sum
}
