//! The keys and values of a run of tokens, in pages that sequences with a common prefix share.

use std::sync::Arc;

use half::bf16;

use crate::llama::config::Config;

/// Tokens in a page, and numbers in a row.
pub(crate) const LANES: usize = 64;

/// The bits of bf16 numbers: half the size of f32, and widened by a shift.
pub(crate) type Row = [u16; LANES];

/// For each layer and key head: one row of keys per dimension, with a lane per token; then, for each
/// `LANES` dimensions, one row of values per token. Both halves of attention are then weighted sums of rows.
pub(crate) type Page = Vec<Row>;

#[derive(Clone)]
pub(crate) struct Kv {
    pub tokens: Vec<u32>,
    pub pages: Vec<Arc<Page>>,
    layers: usize,
    heads: usize,
    head_dim: usize,
}

impl Kv {
    pub(crate) fn new(config: &Config) -> Self {
        let (layers, heads, head_dim) = (
            config.num_hidden_layers,
            config.kv_heads(),
            config.head_dim(),
        );
        Self {
            tokens: Vec::new(),
            pages: Vec::new(),
            layers,
            heads,
            head_dim,
        }
    }

    fn head_rows(&self) -> usize {
        self.head_dim + self.head_dim.next_multiple_of(LANES)
    }

    pub(crate) fn page_rows(&self) -> usize {
        self.layers * self.heads * self.head_rows()
    }

    /// The key rows and value rows of one head, page by page.
    pub(crate) fn head(&self, layer: usize, head: usize) -> impl Iterator<Item = (&[Row], &[Row])> {
        let start = (layer * self.heads + head) * self.head_rows();
        self.pages
            .iter()
            .map(move |page| page[start..start + self.head_rows()].split_at(self.head_dim))
    }

    /// Stores one token's keys and values for one layer. A shared page is copied first.
    pub(crate) fn put(&mut self, layer: usize, position: usize, keys: &[f32], values: &[f32]) {
        if position / LANES == self.pages.len() {
            self.pages
                .push(Arc::new(vec![[0; LANES]; self.page_rows()]));
        }
        let (slot, dim, rows) = (position % LANES, self.head_dim, self.head_rows());
        let page =
            &mut Arc::make_mut(&mut self.pages[position / LANES])[layer * self.heads * rows..];
        for ((head, keys), values) in page
            .chunks_mut(rows)
            .zip(keys.chunks(dim))
            .zip(values.chunks(dim))
        {
            for (d, (&key, &value)) in keys.iter().zip(values).enumerate() {
                head[d][slot] = bf16::from_f32(key).to_bits();
                head[dim + d / LANES * LANES + slot][d % LANES] = bf16::from_f32(value).to_bits();
            }
        }
    }

    /// The first `length` tokens. The rest of the last page is wiped, as it may be written to disk.
    pub(crate) fn prefix(&self, length: usize) -> Self {
        let mut prefix = self.clone();
        prefix.tokens.truncate(length);
        prefix.pages.truncate(length.div_ceil(LANES));
        let used = length % LANES;
        if let Some(page) = prefix.pages.last_mut().filter(|_| used > 0) {
            for head in Arc::make_mut(page).chunks_mut(self.head_rows()) {
                let (keys, values) = head.split_at_mut(self.head_dim);
                keys.iter_mut().for_each(|row| row[used..].fill(0));
                values
                    .chunks_mut(LANES)
                    .for_each(|rows| rows[used..].fill([0; LANES]));
            }
        }
        prefix
    }
}
