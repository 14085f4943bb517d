//! Rounds the input of a product to whole numbers of 16 bits.

use pulp::cast;
use pulp::x86::V3;

use super::tile::PAIRS;
use crate::llama::config::BLOCK;
use crate::llama::ops::ROUNDER;
use crate::llama::threads::map_in_parallel;

/// The values of one token that meet one tile. A value is its whole number times the scale.
#[derive(Clone, Copy)]
pub(super) struct Block {
    /// Each holds two neighbouring numbers of 16 bits.
    pub pairs: [i32; PAIRS],
    pub scale: f32,
}

/// A batch of tokens, ready to be multiplied.
pub(super) struct Input {
    /// The first block of every token, then the second, and so on. A product reads them in order.
    pub blocks: Vec<Block>,
    pub tokens: usize,
}

impl Input {
    /// Rounds rows of `columns` values, after `prepare` has changed each.
    pub(super) fn round(
        cpu: V3,
        rows: &[f32],
        columns: usize,
        prepare: impl Fn(&mut [f32]) + Sync,
    ) -> Self {
        let tokens = rows.len() / columns;
        let of_each_token = map_in_parallel(tokens, |token| {
            let mut row = rows[token * columns..][..columns].to_vec();
            prepare(&mut row);
            cpu.vectorize(
                #[inline(always)]
                || round_row(&row),
            )
        });
        let mut blocks = Vec::with_capacity(rows.len() / BLOCK);
        for index in 0..columns / BLOCK {
            blocks.extend(of_each_token.iter().map(|row| row[index]));
        }
        Self { blocks, tokens }
    }
}

#[inline(always)]
fn round_row(row: &[f32]) -> Vec<Block> {
    let mut blocks = Vec::with_capacity(row.len() / BLOCK);
    for values in row.as_chunks::<BLOCK>().0 {
        // Positive numbers sort as their bits do, and a maximum of whole numbers is vectorised.
        let mut largest = f32::MIN_POSITIVE.sqrt().to_bits();
        for value in values {
            largest = largest.max(value.abs().to_bits());
        }
        let scale = f32::from_bits(largest) / f32::from(i16::MAX);
        let inverse = scale.recip();
        let mut numbers = [0i16; BLOCK];
        for (number, value) in numbers.iter_mut().zip(values) {
            *number = (value * inverse + ROUNDER).to_bits() as i16;
        }
        blocks.push(Block {
            pairs: cast(numbers),
            scale,
        });
    }
    blocks
}
