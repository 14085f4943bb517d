//! The keys and values that the model has computed for a run of tokens, often called a KV cache.
//!
//! They are kept in pages of [`LANES`] tokens. Sequences with a common prefix share its pages, and
//! a shared page is copied before it is written to.
//!
//! For each layer and key head in turn, a page holds:
//!
//! - the keys, as one row for each dimension, with a lane for each token;
//! - the values, as one row for each token, with a lane for each dimension. A head with more than
//!   `LANES` dimensions has a further set of such rows for each `LANES` of them.
//!
//! Both halves of attention are then weighted sums of rows, which vectorise well.

use std::sync::Arc;

use half::bf16;
use pulp::Simd;

/// The tokens in a page, and also the numbers in a row.
pub(crate) const LANES: usize = 64;

/// `LANES` numbers as bf16, which is the upper half of an `f32`. The low bits of the words hold the
/// first half of the lanes and the high bits the second, so a shift or a mask widens many at once.
pub(crate) type Row = [u32; LANES / 2];

const HIGH_BITS: u32 = 0xffff_0000;

/// The rows of `LANES` tokens, for all layers and heads.
pub(crate) type Page = Vec<Row>;

/// A run of tokens, with their keys and values. A clone shares its pages.
#[derive(Clone)]
pub(crate) struct Sequence {
    /// The tokens that have passed all layers.
    pub tokens: Vec<u32>,
    pub pages: Vec<Arc<Page>>,
    layers: usize,
    /// The number of key heads in a layer.
    pub(super) heads: usize,
    pub(super) head_dim: usize,
}

/// The rows of one head in one page.
pub(super) struct HeadPage<'a> {
    pub keys: &'a [Row],
    pub values: &'a [Row],
}

impl Sequence {
    /// An empty sequence for a model of this shape.
    pub(crate) fn new(layers: usize, heads: usize, head_dim: usize) -> Self {
        Self {
            tokens: Vec::new(),
            pages: Vec::new(),
            layers,
            heads,
            head_dim,
        }
    }

    pub(crate) fn rows_per_page(&self) -> usize {
        self.layers * self.heads * self.rows_per_head()
    }

    pub(crate) fn bytes_per_page(&self) -> usize {
        self.rows_per_page() * size_of::<Row>()
    }

    /// A page of zeros, of the size that this sequence's pages have.
    pub(crate) fn blank_page(&self) -> Page {
        vec![Row::default(); self.rows_per_page()]
    }

    /// The rows of one key head, page by page.
    pub(super) fn head(&self, layer: usize, head: usize) -> Vec<HeadPage<'_>> {
        let start = self.first_row(layer, head);
        let end = start + self.rows_per_head();
        let pages = self.pages.iter().map(|page| {
            let (keys, values) = page[start..end].split_at(self.head_dim);
            HeadPage { keys, values }
        });
        pages.collect()
    }

    /// Stores one layer's keys and values of the tokens from `first_position` on. Each has a row
    /// of all heads for each token.
    pub(crate) fn put(
        &mut self,
        layer: usize,
        first_position: usize,
        keys: &[f32],
        values: &[f32],
    ) {
        let width = self.heads * self.head_dim;
        let of_each_token = keys.chunks(width).zip(values.chunks(width));
        for (position, (keys, values)) in (first_position..).zip(of_each_token) {
            self.put_token(layer, position, keys, values);
        }
    }

    fn put_token(&mut self, layer: usize, position: usize, keys: &[f32], values: &[f32]) {
        let page_number = position / LANES;
        let slot = position % LANES;
        if page_number == self.pages.len() {
            self.pages.push(Arc::new(self.blank_page()));
        }

        let head_dim = self.head_dim;
        let rows_per_head = self.rows_per_head();
        let first_row = self.first_row(layer, 0);
        let page = Arc::make_mut(&mut self.pages[page_number]);
        let heads = page[first_row..].chunks_mut(rows_per_head);
        let inputs = keys.chunks(head_dim).zip(values.chunks(head_dim));
        for (rows, (keys, values)) in heads.zip(inputs) {
            let (key_rows, value_rows) = rows.split_at_mut(head_dim);
            for (dimension, (&key, &value)) in keys.iter().zip(values).enumerate() {
                set_lane(&mut key_rows[dimension], slot, key);
                let set_start = dimension / LANES * LANES;
                set_lane(&mut value_rows[set_start + slot], dimension % LANES, value);
            }
        }
    }

    /// Keeps the first `length` tokens. What the last page holds beyond them is never attended to.
    pub(crate) fn truncate(&mut self, length: usize) {
        self.tokens.truncate(length);
        self.pages.truncate(length.div_ceil(LANES));
    }

    /// The first `length` tokens. The rest of the last page is wiped, because a prefix may be
    /// written to disk, and what followed it may be a customer's.
    pub(crate) fn prefix(&self, length: usize) -> Self {
        let mut prefix = self.clone();
        prefix.truncate(length);
        let slots_used = length % LANES;
        if slots_used > 0
            && let Some(page) = prefix.pages.last_mut()
        {
            self.wipe_from(slots_used, Arc::make_mut(page));
        }
        prefix
    }

    /// Zeroes the keys and values of a page's tokens from `slot` on.
    fn wipe_from(&self, slot: usize, page: &mut Page) {
        for rows in page.chunks_mut(self.rows_per_head()) {
            let (key_rows, value_rows) = rows.split_at_mut(self.head_dim);
            for row in key_rows {
                for lane in slot..LANES {
                    set_lane(row, lane, 0.0);
                }
            }
            for set in value_rows.chunks_mut(LANES) {
                set[slot..].fill(Row::default());
            }
        }
    }

    fn rows_per_head(&self) -> usize {
        let key_rows = self.head_dim;
        let value_rows = self.head_dim.next_multiple_of(LANES);
        key_rows + value_rows
    }

    /// Where in a page the rows of one head begin.
    fn first_row(&self, layer: usize, head: usize) -> usize {
        (layer * self.heads + head) * self.rows_per_head()
    }
}

/// Rounds a number, and stores it in one lane of a row.
fn set_lane(row: &mut Row, lane: usize, number: f32) {
    let bits = u32::from(bf16::from_f32(number).to_bits());
    let word = &mut row[lane % (LANES / 2)];
    if lane < LANES / 2 {
        *word = (*word & HIGH_BITS) | bits;
    } else {
        *word = (*word & !HIGH_BITS) | (bits << 16);
    }
}

/// Reads some words of a [`Row`], as its numbers in the first half and in the second.
#[inline(always)]
pub(super) fn widen<S: Simd>(simd: S, words: S::u32s) -> [S::f32s; 2] {
    let low = simd.wrapping_dyn_shl_u32s(words, simd.splat_u32s(16));
    let high = simd.and_u32s(words, simd.splat_u32s(HIGH_BITS));
    [
        simd.transmute_f32s_u32s(low),
        simd.transmute_f32s_u32s(high),
    ]
}
