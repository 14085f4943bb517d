//! A quantised matrix and its product, for x86 processors with AVX2.
//!
//! Without VNNI, candle takes one dot product at a time, so it reads a prompt no faster than it
//! writes a reply. Here the weights are cut into tiles of 16 rows and 32 columns. Each tile is read
//! from memory once and multiplied with every token of the batch, so a few tokens cost little more
//! than one.
//!
//! A token's sums run in one fixed order, whatever else is in its batch.

mod input;
mod kernel;
mod tile;

use pulp::x86::V3;

use self::input::Input;
use self::tile::{ROWS, Tile};
use super::config::BLOCK;
use super::threads::map_in_parallel;

/// The panels that a thread takes at a time. A panel is all the tiles of the same rows.
const PANELS_PER_TASK: usize = 4;

/// A matrix in tiles.
pub(crate) struct Tiled {
    cpu: V3,
    /// The tiles, panel after panel. The last panel is filled up with rows of zeros.
    tiles: Vec<Tile>,
    rows: usize,
    columns: usize,
}

impl Tiled {
    /// Rearranges a matrix of Q8_0 blocks. It gives `None` if the processor lacks AVX2.
    pub(crate) fn new(bytes: &[u8], rows: usize, columns: usize) -> Option<Self> {
        let cpu = V3::try_new()?;
        let (blocks, _none_left) = bytes.as_chunks();
        let blocks_per_row = columns / BLOCK;
        let mut tiles = Vec::with_capacity(rows.div_ceil(ROWS) * blocks_per_row);
        for panel in blocks.chunks(ROWS * blocks_per_row) {
            for first in 0..blocks_per_row {
                tiles.push(Tile::from_q8_0(
                    panel[first..].iter().step_by(blocks_per_row),
                ));
            }
        }
        Some(Self {
            cpu,
            tiles,
            rows,
            columns,
        })
    }

    /// Multiplies each row of `input` by the matrix, after `prepare` has changed that row.
    pub(crate) fn apply(&self, input: &[f32], prepare: impl Fn(&mut [f32]) + Sync) -> Vec<f32> {
        let tokens = input.len() / self.columns;
        let input = Input::round(self.cpu, input, self.columns, prepare);
        let tiles_per_panel = self.columns / BLOCK;
        let tasks: Vec<_> = self
            .tiles
            .chunks(PANELS_PER_TASK * tiles_per_panel)
            .collect();
        let products = map_in_parallel(tasks.len(), |task| {
            kernel::multiply(self.cpu, tasks[task], tiles_per_panel, &input)
        });

        // The products are by panel and then by token, and the result is by token.
        let mut result = Vec::with_capacity(tokens * self.rows + ROWS);
        for token in 0..tokens {
            for product in &products {
                for panel in product.chunks(tokens) {
                    result.extend_from_slice(&panel[token]);
                }
            }
            result.truncate((token + 1) * self.rows);
        }
        result
    }

    /// The values of one row.
    pub(crate) fn row(&self, number: usize) -> impl Iterator<Item = f32> {
        let tiles_per_panel = self.columns / BLOCK;
        let panel = &self.tiles[number / ROWS * tiles_per_panel..][..tiles_per_panel];
        panel.iter().flat_map(move |tile| tile.row(number % ROWS))
    }
}
