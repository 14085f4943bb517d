//! Causal attention over a paged [`Sequence`].
//!
//! In each head, a token's query is scored against the keys of all tokens up to its own. The
//! softmax of those scores then weights the same tokens' values.
//!
//! Each query's sums run in one fixed order, however tokens are batched, so a reply does not depend
//! on how much of its prompt was cached. A general matrix product gives no such promise, and would
//! need the pages joined.

use std::array;

use pulp::Simd;

use super::config::Config;
use super::ops::exp;
use super::sequence::{HeadPage, LANES, Row, Sequence, widen};
use super::threads::map_in_parallel;

/// The queries that share one reading of the keys and values.
const GROUP: usize = 4;
/// The lanes of a row whose sums, for a whole group, fit in registers.
const STRIP: usize = 16;

/// One number for each lane of a row.
type Lanes = [f32; LANES];

/// One head of one token.
#[derive(Clone, Copy)]
struct Query {
    /// Where its values begin among the queries, and its output in the result.
    start: usize,
    kv_head: usize,
    visible_tokens: usize,
}

/// Attends with `queries`, which has one row of all heads for each token. The first of those tokens
/// is at `first_position`. The result has the same layout.
pub(crate) fn attend(
    config: &Config,
    sequence: &Sequence,
    layer: usize,
    first_position: usize,
    queries: &[f32],
) -> Vec<f32> {
    let head_dim = config.head_dim();
    let groups = group_queries(config, first_position, queries.len());
    let cpu = pulp::Arch::new();
    let outputs = map_in_parallel(groups.len(), |index| {
        let group = &groups[index];
        cpu.dispatch(Group {
            pages: &sequence.head(layer, group[0].kv_head),
            queries: group.map(|query| &queries[query.start..][..head_dim]),
            visible_tokens: group.map(|query| query.visible_tokens),
            scale: config.attention_scale(),
        })
    });

    let mut result = vec![0.0; queries.len()];
    for (query, output) in groups.iter().flatten().zip(outputs.iter().flatten()) {
        result[query.start..][..head_dim].copy_from_slice(&output.as_flattened()[..head_dim]);
    }
    result
}

/// Sorts the queries into groups that have the same keys. A short group repeats its last query.
fn group_queries(config: &Config, first_position: usize, values: usize) -> Vec<[Query; GROUP]> {
    let heads = config.num_attention_heads;
    let head_dim = config.head_dim();
    let mut of_each_kv_head = vec![Vec::new(); config.kv_heads()];
    for index in 0..values / head_dim {
        let kv_head = index % heads / (heads / config.kv_heads());
        of_each_kv_head[kv_head].push(Query {
            start: index * head_dim,
            kv_head,
            visible_tokens: first_position + index / heads + 1,
        });
    }
    let mut groups = Vec::new();
    for group in of_each_kv_head.iter().flat_map(|all| all.chunks(GROUP)) {
        groups.push(array::from_fn(|index| group[index.min(group.len() - 1)]));
    }
    groups
}

/// The work of one group of queries.
///
/// Its methods are plain loops, which pulp has the compiler vectorise for the CPU that is found at
/// run time. That only works for code that is inlined into `with_simd`, so all of it is.
struct Group<'a> {
    pages: &'a [HeadPage<'a>],
    queries: [&'a [f32]; GROUP],
    /// These never fall from one query to the next.
    visible_tokens: [usize; GROUP],
    scale: f32,
}

impl pulp::WithSimd for Group<'_> {
    /// Each query's output, filled up to whole rows.
    type Output = [Vec<Lanes>; GROUP];

    #[inline(always)]
    fn with_simd<S: Simd>(self, _simd: S) -> Self::Output {
        let pages = &self.pages[..self.visible_tokens[GROUP - 1].div_ceil(LANES)];
        let mut scores: [Vec<Lanes>; GROUP] = array::from_fn(|_| vec![[0.0; LANES]; pages.len()]);
        for (number, page) in pages.iter().enumerate() {
            let sums = scores.each_mut().map(|scores| &mut scores[number]);
            add_weighted_rows::<S>(sums, self.queries, page.keys);
        }
        for (scores, visible_tokens) in scores.iter_mut().zip(self.visible_tokens) {
            softmax(scores, visible_tokens, self.scale);
        }

        let rows = self.queries[0].len().div_ceil(LANES);
        let mut outputs: Self::Output = array::from_fn(|_| vec![[0.0; LANES]; rows]);
        for (number, page) in pages.iter().enumerate() {
            let weights = scores.each_ref().map(|scores| &scores[number][..]);
            for (row, values) in page.values.chunks(LANES).enumerate() {
                let sums = outputs.each_mut().map(|output| &mut output[row]);
                add_weighted_rows::<S>(sums, weights, values);
            }
        }
        outputs
    }
}

/// Turns the scores of the visible tokens into their softmax, and the others into zeros. The
/// largest score is subtracted first, so that none overflows.
#[inline(always)]
fn softmax(scores: &mut [Lanes], visible_tokens: usize, scale: f32) {
    scores.as_flattened_mut()[visible_tokens..].fill(f32::NEG_INFINITY);
    let mut largest = [f32::NEG_INFINITY; LANES];
    for page in &*scores {
        for lane in 0..LANES {
            largest[lane] = largest[lane].max(page[lane]);
        }
    }
    let largest = largest.into_iter().fold(f32::NEG_INFINITY, f32::max);

    let (visible, hidden) = scores.as_flattened_mut().split_at_mut(visible_tokens);
    for score in visible {
        *score = exp((*score - largest) * scale);
    }
    hidden.fill(0.0);

    let mut totals = [0.0; LANES];
    for page in &*scores {
        for lane in 0..LANES {
            totals[lane] += page[lane];
        }
    }
    let factor = totals.iter().sum::<f32>().recip();
    for score in scores.as_flattened_mut() {
        *score *= factor;
    }
}

/// For each query of a group, adds each row times that query's weight for it to that query's sum.
#[inline(always)]
fn add_weighted_rows<S: Simd>(sums: [&mut Lanes; GROUP], weights: [&[f32]; GROUP], rows: &[Row]) {
    let [a, b, c, d] = weights;
    for start in (0..LANES).step_by(STRIP) {
        let mut strips = [[0.0; STRIP]; GROUP];
        for query in 0..GROUP {
            strips[query].copy_from_slice(&sums[query][start..][..STRIP]);
        }
        for ((((row, a), b), c), d) in rows.iter().zip(a).zip(b).zip(c).zip(d) {
            let row = &row[start..][..STRIP];
            for (strip, weight) in strips.iter_mut().zip([a, b, c, d]) {
                for lane in 0..STRIP {
                    strip[lane] = multiply_add::<S>(*weight, widen(row[lane]), strip[lane]);
                }
            }
        }
        for query in 0..GROUP {
            sums[query][start..][..STRIP].copy_from_slice(&strips[query]);
        }
    }
}

/// A processor without pulp's vectors may have no fused step either, and would emulate it slowly.
#[inline(always)]
fn multiply_add<S: Simd>(a: f32, b: f32, sum: f32) -> f32 {
    if S::IS_SCALAR {
        a * b + sum
    } else {
        a.mul_add(b, sum)
    }
}
