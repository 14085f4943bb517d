//! Rounds the input of a product to whole numbers of 8 bits.

use std::cell::OnceCell;

use rayon::prelude::*;

use super::BLOCK;
use super::tile::QUADS;
use crate::math::cpu::Cpu;
use crate::math::hadamard::mix;
use crate::math::ops::{TOKENS_PER_TASK, to_bytes};

/// One row for each token. Several matrices may be applied to it, and it is rounded only once.
pub(crate) struct Input<'a> {
    pub(super) cpu: Cpu,
    values: &'a [f32],
    columns: usize,
    plain: OnceCell<Rounded>,
    mixed: OnceCell<Rounded>,
}

/// A batch of tokens, ready to be multiplied.
pub(super) struct Rounded {
    /// The first block of every token, then the second, and so on. A product reads them in order.
    pub blocks: Vec<Block>,
    pub tokens: usize,
}

/// The values of one token that meet one tile. A value is its whole number times the scale.
#[derive(Clone, Copy)]
pub(super) struct Block {
    /// Each holds four neighbouring numbers of 8 bits.
    pub quads: [i32; QUADS],
    pub scale: f32,
    /// The sum of the values.
    pub total: f32,
    /// What undoes adding 128 to each weight, which some instructions need.
    #[cfg(target_arch = "x86_64")]
    pub correction: i32,
}

impl<'a> Input<'a> {
    /// Takes at least one row of `columns` values.
    pub(crate) fn new(cpu: Cpu, values: &'a [f32], columns: usize) -> Self {
        Self {
            cpu,
            values,
            columns,
            plain: OnceCell::new(),
            mixed: OnceCell::new(),
        }
    }

    pub(super) fn plain(&self) -> &Rounded {
        self.plain.get_or_init(|| self.round(false))
    }

    pub(super) fn mixed(&self) -> &Rounded {
        self.mixed.get_or_init(|| self.round(true))
    }

    fn round(&self, mixes: bool) -> Rounded {
        let vectors = self.cpu.vectors();
        let of_each_token: Vec<_> = self
            .values
            .par_chunks(self.columns)
            .with_min_len(TOKENS_PER_TASK)
            .map(|row| vectors.dispatch(Row { row, mixes }))
            .collect();
        let mut blocks = Vec::with_capacity(self.values.len() / BLOCK);
        for index in 0..self.columns / BLOCK {
            blocks.extend(of_each_token.iter().map(|row| row[index]));
        }
        Rounded {
            blocks,
            tokens: of_each_token.len(),
        }
    }
}

/// The work of rounding one token's row. A closure would not do: the compiler leaves a large one
/// out of line, where it is not compiled for wide vectors.
struct Row<'a> {
    row: &'a [f32],
    mixes: bool,
}

impl pulp::WithSimd for Row<'_> {
    type Output = Vec<Block>;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) -> Vec<Block> {
        let mut row = self.row.to_vec();
        if self.mixes {
            mix(&mut row, self.row.len());
        }
        let mut blocks = Vec::with_capacity(row.len() / BLOCK);
        for values in row.as_chunks::<BLOCK>().0 {
            let (scale, numbers) = to_bytes(values);
            let mut sum = 0;
            for number in numbers {
                sum += i32::from(number);
            }
            blocks.push(Block {
                quads: bytemuck::cast(numbers),
                scale,
                total: sum as f32 * scale,
                #[cfg(target_arch = "x86_64")]
                correction: -128 * sum,
            });
        }
        blocks
    }
}
