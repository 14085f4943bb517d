//! How the weights of 32 rows and 32 columns lie in memory.

use std::array;

use bytemuck::Zeroable;

use super::BLOCK;

/// The rows of a tile.
pub(super) const ROWS: usize = 32;
/// The sets of four columns in a tile. The processor multiplies and adds such a set in one step.
pub(super) const QUADS: usize = BLOCK / 4;

/// Four columns of every row, with a byte for each weight.
pub(super) type Quad = [[u8; 4]; ROWS];

/// An f16 scale, and then 32 signed numbers of 8 bits.
pub(super) type Q8Block = [u8; 2 + BLOCK];
/// An f16 scale and an f16 minimum, and then 32 numbers of 4 bits. The low halves of the bytes hold
/// the first 16.
type Q4Block = [u8; 4 + BLOCK / 2];

/// The bits of one f16 number for each row.
type Halves = [u16; ROWS];

/// A weight is its signed number, which is never -128, times its row's scale.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct ByteTile {
    pub scales: Halves,
    pub quads: [Quad; QUADS],
}

/// A weight is its number times its row's scale, plus its row's minimum.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct NibbleTile {
    pub scales: Halves,
    pub minimums: Halves,
    /// The low halves of the bytes hold the first four quads, and the high halves the others.
    quads: [Quad; QUADS / 2],
}

/// Rearranges blocks, which come row after row, into tiles. `put` gives a tile one of its rows.
pub(super) fn cut<B, T: Default>(
    blocks: &[B],
    columns: usize,
    put: impl Fn(&mut T, usize, &B),
) -> Vec<T> {
    let blocks_per_row = columns / BLOCK;
    let panels = blocks.chunks(ROWS * blocks_per_row);
    let mut tiles = Vec::with_capacity(panels.len() * blocks_per_row);
    for panel in panels {
        for first in 0..blocks_per_row {
            let mut tile = T::default();
            for (row, block) in panel[first..].iter().step_by(blocks_per_row).enumerate() {
                put(&mut tile, row, block);
            }
            tiles.push(tile);
        }
    }
    tiles
}

impl Default for ByteTile {
    fn default() -> Self {
        Self {
            scales: [0; ROWS],
            quads: Zeroable::zeroed(),
        }
    }
}

impl ByteTile {
    pub(super) fn put(&mut self, row: usize, block: &Q8Block) {
        self.scales[row] = u16::from_le_bytes([block[0], block[1]]);
        for (quad, numbers) in self.quads.iter_mut().zip(block[2..].as_chunks().0) {
            quad[row] = *numbers;
        }
    }

    pub(super) fn row(&self, row: usize) -> [f32; BLOCK] {
        let scale = widen(self.scales[row]);
        let number = |column: usize| self.quads[column / 4][row][column % 4].cast_signed();
        array::from_fn(|column| scale * f32::from(number(column)))
    }
}

impl Default for NibbleTile {
    fn default() -> Self {
        Self {
            scales: [0; ROWS],
            minimums: [0; ROWS],
            quads: Zeroable::zeroed(),
        }
    }
}

impl NibbleTile {
    pub(super) fn put(&mut self, row: usize, block: &Q4Block) {
        self.scales[row] = u16::from_le_bytes([block[0], block[1]]);
        self.minimums[row] = u16::from_le_bytes([block[2], block[3]]);
        for (quad, numbers) in self.quads.iter_mut().zip(block[4..].as_chunks().0) {
            quad[row] = *numbers;
        }
    }

    pub(super) fn row(&self, row: usize) -> [f32; BLOCK] {
        let scale = widen(self.scales[row]);
        let minimum = widen(self.minimums[row]);
        let quads = self.unpack();
        array::from_fn(|column| scale * f32::from(quads[column / 4][row][column % 4]) + minimum)
    }

    /// The numbers, with a byte for each.
    #[inline(always)]
    pub(super) fn unpack(&self) -> [Quad; QUADS] {
        let mut quads: [Quad; QUADS] = Zeroable::zeroed();
        for (index, packed) in self.quads.iter().enumerate() {
            let packed: [u32; ROWS] = bytemuck::cast(*packed);
            let mut low = [0; ROWS];
            let mut high = [0; ROWS];
            for row in 0..ROWS {
                low[row] = packed[row] & 0x0f0f_0f0f;
                high[row] = (packed[row] >> 4) & 0x0f0f_0f0f;
            }
            quads[index] = bytemuck::cast(low);
            quads[index + QUADS / 2] = bytemuck::cast(high);
        }
        quads
    }
}

#[inline(always)]
pub(super) fn widen_all(bits: &Halves) -> [f32; ROWS] {
    let mut wide = [0.0; ROWS];
    for row in 0..ROWS {
        wide[row] = widen(bits[row]);
    }
    wide
}

/// Reads a finite f16 as its whole significand times a signed power of two. Unlike the conversion
/// of the `half` crate, this is vectorised.
#[inline(always)]
fn widen(bits: u16) -> f32 {
    let bits = u32::from(bits);
    let exponent = (bits >> 10) & 0x1f;
    let significand = (bits & 0x3ff) | (exponent.min(1) << 10);
    let power = ((bits & 0x8000) << 16) | ((exponent.max(1) + 127 - 25) << 23);
    significand.cast_signed() as f32 * f32::from_bits(power)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_finite_f16_is_widened_exactly() {
        for bits in 0..=u16::MAX {
            let expected = half::f16::from_bits(bits).to_f32();
            assert!(!expected.is_finite() || super::widen(bits) == expected);
        }
    }
}
