//! How the weights of 16 rows and 32 columns lie in memory.

use std::array;

use pulp::x86::V3;
use pulp::{cast, f32x8, i8x16, i16x16};

use crate::llama::config::BLOCK;

/// The rows of a tile. Their sums fill two vectors.
pub(super) const ROWS: usize = 16;
/// The pairs of columns in a tile. The processor multiplies and adds a pair in one step.
pub(super) const PAIRS: usize = BLOCK / 2;

/// A Q8_0 block, which is an f16 scale and then 32 whole numbers of 8 bits.
type Q8Block = [u8; 2 + BLOCK];

/// A tile of 8-bit weights. A weight is its whole number times its row's scale.
pub(super) struct Tile {
    /// The bits of f16 numbers.
    scales: [u16; ROWS],
    /// For each pair of columns, that pair in every row.
    pairs: [[[u8; 2]; ROWS]; PAIRS],
}

/// A tile in the form in which it is multiplied. Each array of two has 8 rows in either half.
pub(super) struct Unpacked {
    pub scales: [f32x8; 2],
    pub pairs: [[i16x16; 2]; PAIRS],
}

impl Tile {
    /// Takes one block from each row. Rows that are missing are zero.
    pub(super) fn from_q8_0<'a>(blocks: impl Iterator<Item = &'a Q8Block>) -> Self {
        let mut tile = Self {
            scales: [0; ROWS],
            pairs: [[[0; 2]; ROWS]; PAIRS],
        };
        for (row, block) in (0..ROWS).zip(blocks) {
            let [low, high, numbers @ ..] = block;
            tile.scales[row] = u16::from_le_bytes([*low, *high]);
            for (of_each_row, pair) in tile.pairs.iter_mut().zip(numbers.as_chunks().0) {
                of_each_row[row] = *pair;
            }
        }
        tile
    }

    pub(super) fn row(&self, row: usize) -> [f32; BLOCK] {
        let scale = widen(self.scales[row]);
        array::from_fn(|column| {
            scale * f32::from(self.pairs[column / 2][row][column % 2].cast_signed())
        })
    }

    #[inline(always)]
    pub(super) fn unpack(&self, cpu: V3, into: &mut Unpacked) {
        into.scales = widen_all(&self.scales);
        for (wide, pairs) in into.pairs.iter_mut().zip(&self.pairs) {
            let [low, high]: [i8x16; 2] = cast(*pairs);
            wide[0] = cpu.convert_i8x16_to_i16x16(low);
            wide[1] = cpu.convert_i8x16_to_i16x16(high);
        }
    }
}

#[inline(always)]
fn widen_all(bits: &[u16; ROWS]) -> [f32x8; 2] {
    let mut wide = [0.0; ROWS];
    for row in 0..ROWS {
        wide[row] = widen(bits[row]);
    }
    cast(wide)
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
