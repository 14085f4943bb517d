//! A quantised matrix of weights, and its product.
//!
//! The weights are cut into tiles of 32 rows and 32 columns. Each tile is read from memory once and
//! multiplied with every token of the batch, so a few tokens cost little more than one. Within a
//! tile the arithmetic is in whole numbers, so every processor gives the same product.
//!
//! `tile` says how the weights lie in memory, and `input` rounds what they are multiplied with.
//! `kernel` is the loop, to which `x86` and `arm` give their innermost steps.

#[cfg(target_arch = "aarch64")]
mod arm;
mod input;
mod kernel;
#[cfg(test)]
mod tests;
mod tile;
#[cfg(target_arch = "x86_64")]
mod x86;

use half::f16;
use rayon::prelude::*;

pub(crate) use self::input::Input;
use self::input::Rounded;
use self::kernel::{Panel, Sums};
use self::tile::{ByteTile, NibbleTile, ROWS};
use super::cpu::{Cpu, Instructions};
use super::hadamard::mix;
use super::ops::{TOKENS_PER_TASK, to_bytes};

/// The quantised values that share a scale. A matrix's rows must be whole blocks.
pub(crate) const BLOCK: usize = 32;

/// The most panels that a thread takes at a time, so that the threads end together.
const PANELS_PER_TASK: usize = 2;

/// A matrix of weights.
pub(crate) struct Matrix {
    tiles: Tiles,
    rows: usize,
    columns: usize,
}

/// The tiles, panel after panel. A panel is all the tiles of the same rows, and the last is filled
/// up with rows of zeros.
enum Tiles {
    /// Its rows are mixed, for the reason that [`mix`] gives.
    Bytes(Vec<ByteTile>),
    /// Its rows are as they were published, since mixing would round them to 4 bits a second time.
    Nibbles(Vec<NibbleTile>),
}

/// Mixes rows of `columns` values, and rounds them to the blocks that [`Matrix::from_q8_0`] takes.
pub(crate) fn quantise(cpu: Cpu, mut values: Vec<f32>, columns: usize) -> Vec<u8> {
    let mut blocks = Vec::with_capacity(values.len() / BLOCK * size_of::<tile::Q8Block>());
    cpu.vectors().dispatch(
        #[inline(always)]
        || {
            mix(&mut values, columns);
            for block in values.as_chunks::<BLOCK>().0 {
                let (scale, numbers) = to_bytes(block);
                blocks.extend_from_slice(&f16::from_f32(scale).to_le_bytes());
                blocks.extend_from_slice(bytemuck::cast_slice(&numbers));
            }
        },
    );
    blocks
}

impl Matrix {
    /// Takes mixed rows as blocks of 8 bits, in GGUF's form Q8_0.
    pub(crate) fn from_q8_0(bytes: &[u8], rows: usize, columns: usize) -> Self {
        let tiles = tile::cut(bytes.as_chunks().0, columns, ByteTile::put);
        Self {
            tiles: Tiles::Bytes(tiles),
            rows,
            columns,
        }
    }

    /// Takes plain rows as blocks of 4 bits, in GGUF's form Q4_1.
    pub(crate) fn from_q4_1(bytes: &[u8], rows: usize, columns: usize) -> Self {
        let tiles = tile::cut(bytes.as_chunks().0, columns, NibbleTile::put);
        Self {
            tiles: Tiles::Nibbles(tiles),
            rows,
            columns,
        }
    }

    /// Multiplies each token's row of `input` by the matrix.
    pub(crate) fn apply(&self, input: &Input) -> Vec<f32> {
        let cpu = input.cpu;
        let rounded = match self.tiles {
            Tiles::Bytes(_) => input.mixed(),
            Tiles::Nibbles(_) => input.plain(),
        };
        let tokens = rounded.tokens;
        let mut by_panel = vec![[0.0; ROWS]; self.rows.div_ceil(ROWS) * tokens];
        by_panel
            .par_chunks_mut(tokens)
            .with_max_len(PANELS_PER_TASK)
            .enumerate()
            .for_each(|(number, sums)| multiply(cpu, self.panel(number), rounded, sums));

        let mut by_token = vec![0.0; tokens * self.rows];
        by_token
            .par_chunks_mut(self.rows)
            .with_min_len(TOKENS_PER_TASK)
            .enumerate()
            .for_each(|(token, row)| {
                for (part, panel) in row.chunks_mut(ROWS).zip(by_panel.chunks(tokens)) {
                    part.copy_from_slice(&panel[token][..part.len()]);
                }
            });
        by_token
    }

    /// The values of one row, which is how a token is embedded.
    pub(crate) fn row(&self, number: usize) -> Vec<f32> {
        let row = number % ROWS;
        match self.panel(number / ROWS) {
            Panel::Bytes(tiles) => {
                let mut values: Vec<_> = tiles.iter().flat_map(|tile| tile.row(row)).collect();
                // Mixing is its own inverse, so this gives the row as it was published.
                mix(&mut values, self.columns);
                values
            }
            Panel::Nibbles(tiles) => tiles.iter().flat_map(|tile| tile.row(row)).collect(),
        }
    }

    fn panel(&self, number: usize) -> Panel<'_> {
        let length = self.columns / BLOCK;
        let range = number * length..(number + 1) * length;
        match &self.tiles {
            Tiles::Bytes(tiles) => Panel::Bytes(&tiles[range]),
            Tiles::Nibbles(tiles) => Panel::Nibbles(&tiles[range]),
        }
    }
}

/// Multiplies one panel with every token, by the code for this processor.
#[allow(
    unsafe_code,
    reason = "code for a set of instructions may only run where they exist"
)]
fn multiply(cpu: Cpu, panel: Panel, input: &Rounded, sums: &mut [Sums]) {
    // SAFETY: A `Cpu` is only made for instructions that the processor has been found to have, and
    // these functions need nothing else.
    match cpu.instructions() {
        #[cfg(target_arch = "x86_64")]
        Instructions::Avx512Vnni => unsafe { x86::with_avx512_vnni(panel, input, sums) },
        #[cfg(target_arch = "x86_64")]
        Instructions::AvxVnni => unsafe { x86::with_avx_vnni(panel, input, sums) },
        #[cfg(target_arch = "x86_64")]
        Instructions::Avx2 => unsafe { x86::with_avx2(panel, input, sums) },
        #[cfg(target_arch = "aarch64")]
        Instructions::Dotprod => unsafe { arm::with_dotprod(panel, input, sums) },
        Instructions::Portable => kernel::portably(panel, input, sums),
    }
}
