//! Attention over a paged [`Sequence`].
//!
//! In each head, a token's query is scored against the keys of the tokens that it may see. The
//! softmax of those scores then weights the same tokens' values.
//!
//! Each query's sums run in one fixed order, however tokens are batched. A general matrix product
//! gives no such promise, and would need the pages joined.

use std::array;

use pulp::Simd;
use rayon::prelude::*;

use super::cpu::Cpu;
use super::ops::exp;
use super::sequence::{HeadPage, LANES, Row, Sequence, widen};

/// The queries that share one reading of the keys and values.
const GROUP: usize = 4;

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

/// Which tokens of a sequence a query sees.
#[derive(Clone, Copy)]
pub(crate) enum Sight {
    /// It sees those up to its own. The first query is that of the token at this position.
    Earlier { first_position: usize },
    /// It sees so many.
    All { tokens: usize },
}

/// How a model attends.
pub(crate) struct Attention {
    pub cpu: Cpu,
    /// The number of query heads. Several may share one head of keys and values.
    pub heads: usize,
    /// What the product of a query and a key is multiplied by.
    pub scale: f32,
}

impl Attention {
    /// Attends with `queries`, which has one row of all heads for each token. The result has the
    /// same layout.
    pub(crate) fn apply(
        &self,
        sequence: &Sequence,
        layer: usize,
        sight: Sight,
        queries: &[f32],
    ) -> Vec<f32> {
        let head_dim = sequence.head_dim;
        let groups = self.group_queries(sequence, sight, queries.len());
        let vectors = self.cpu.vectors();
        let outputs: Vec<_> = groups
            .par_iter()
            .map(|group| {
                vectors.dispatch(Group {
                    pages: &sequence.head(layer, group[0].kv_head),
                    queries: group.map(|query| &queries[query.start..][..head_dim]),
                    visible_tokens: group.map(|query| query.visible_tokens),
                    scale: self.scale,
                })
            })
            .collect();

        let mut result = vec![0.0; queries.len()];
        for (query, output) in groups.iter().flatten().zip(outputs.iter().flatten()) {
            result[query.start..][..head_dim].copy_from_slice(&output.as_flattened()[..head_dim]);
        }
        result
    }

    /// Sorts the queries into groups that have the same keys. A short group repeats its last query.
    fn group_queries(
        &self,
        sequence: &Sequence,
        sight: Sight,
        values: usize,
    ) -> Vec<[Query; GROUP]> {
        let heads = self.heads;
        let mut of_each_kv_head = vec![Vec::new(); sequence.heads];
        for index in 0..values / sequence.head_dim {
            let kv_head = index % heads / (heads / sequence.heads);
            of_each_kv_head[kv_head].push(Query {
                start: index * sequence.head_dim,
                kv_head,
                visible_tokens: match sight {
                    Sight::Earlier { first_position } => first_position + index / heads + 1,
                    Sight::All { tokens } => tokens,
                },
            });
        }
        let mut groups = Vec::new();
        for group in of_each_kv_head.iter().flat_map(|all| all.chunks(GROUP)) {
            groups.push(array::from_fn(|index| group[index.min(group.len() - 1)]));
        }
        groups
    }
}

/// The work of one group of queries.
///
/// pulp compiles it for each kind of CPU, and picks one at run time. That only works for code that
/// is inlined into `with_simd`, so all of it is.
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
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let pages = &self.pages[..self.visible_tokens[GROUP - 1].div_ceil(LANES)];
        let mut scores: [Vec<Lanes>; GROUP] = array::from_fn(|_| vec![[0.0; LANES]; pages.len()]);
        for (number, page) in pages.iter().enumerate() {
            let sums = scores.each_mut().map(|scores| &mut scores[number]);
            add_weighted_rows(simd, sums, self.queries, page.keys);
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
                add_weighted_rows(simd, sums, weights, values);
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
///
/// It takes one vector of each row's words at a time, so that the group's sums stay in registers.
/// The compiler does not find that by itself.
#[inline(always)]
fn add_weighted_rows<S: Simd>(
    simd: S,
    sums: [&mut Lanes; GROUP],
    weights: [&[f32]; GROUP],
    rows: &[Row],
) {
    let [a, b, c, d] = weights;
    let vectors_in_half = LANES / 2 / S::F32_LANES;
    for low in 0..vectors_in_half {
        let high = low + vectors_in_half;
        let mut running = [[simd.splat_f32s(0.0); 2]; GROUP];
        for query in 0..GROUP {
            let vectors = S::as_simd_f32s(sums[query]).0;
            running[query] = [vectors[low], vectors[high]];
        }
        for ((((row, a), b), c), d) in rows.iter().zip(a).zip(b).zip(c).zip(d) {
            let halves = widen(simd, S::as_simd_u32s(row).0[low]);
            let weights = [*a, *b, *c, *d];
            for query in 0..GROUP {
                let weight = simd.splat_f32s(weights[query]);
                let [low_sum, high_sum] = &mut running[query];
                *low_sum = simd.mul_add_e_f32s(weight, halves[0], *low_sum);
                *high_sum = simd.mul_add_e_f32s(weight, halves[1], *high_sum);
            }
        }
        for query in 0..GROUP {
            let vectors = S::as_mut_simd_f32s(sums[query]).0;
            [vectors[low], vectors[high]] = running[query];
        }
    }
}
