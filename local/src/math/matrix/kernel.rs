//! The loop of the product, which every processor shares.
//!
//! It is inlined into a function for each set of instructions, and so is compiled for each.

use std::ptr;

use super::input::{Block, Rounded};
use super::tile::{ByteTile, NibbleTile, QUADS, Quad, ROWS, widen_all};

/// How far ahead the weights are asked for, so that memory is read while tiles are multiplied.
const PREFETCH_BYTES: usize = 4096;
const CACHE_LINE: usize = 64;

/// One token's products with the rows of one panel.
pub(super) type Sums = [f32; ROWS];
/// One block's products with the rows of one tile, before they are scaled. They cannot overflow:
/// 32 products of 8 bits need 21.
pub(super) type Whole = [i32; ROWS];

/// All the tiles of the same rows.
#[derive(Clone, Copy)]
pub(super) enum Panel<'a> {
    Bytes(&'a [ByteTile]),
    Nibbles(&'a [NibbleTile]),
}

/// The steps that differ from one processor to the next.
pub(super) struct Steps<Prefetch, Signed, Small> {
    /// Hints that an address will be read. It need not be a valid one.
    pub prefetch: Prefetch,
    /// Multiplies a block with signed weights.
    pub signed: Signed,
    /// Multiplies a block with weights from 0 to 15.
    pub small: Small,
}

impl<Prefetch, Signed, Small> Steps<Prefetch, Signed, Small>
where
    Prefetch: Fn(*const i8),
    Signed: Fn(&[Quad; QUADS], &Block) -> Whole,
    Small: Fn(&[Quad; QUADS], &Block) -> Whole,
{
    /// Adds the panel's products with each token to that token's sums.
    #[inline(always)]
    pub(super) fn multiply(&self, panel: Panel, input: &Rounded, sums: &mut [Sums]) {
        let columns = input.blocks.chunks_exact(input.tokens);
        match panel {
            Panel::Bytes(tiles) => {
                for (tile, blocks) in tiles.iter().zip(columns) {
                    self.prefetch_after(tile);
                    self.add_bytes(tile, blocks, sums);
                }
            }
            Panel::Nibbles(tiles) => {
                for (tile, blocks) in tiles.iter().zip(columns) {
                    self.prefetch_after(tile);
                    self.add_nibbles(tile, blocks, sums);
                }
            }
        }
    }

    #[inline(always)]
    fn add_bytes(&self, tile: &ByteTile, blocks: &[Block], sums: &mut [Sums]) {
        let scales = widen_all(&tile.scales);
        for (block, sums) in blocks.iter().zip(sums) {
            let whole = (self.signed)(&tile.quads, block);
            for row in 0..ROWS {
                sums[row] += whole[row] as f32 * (scales[row] * block.scale);
            }
        }
    }

    #[inline(always)]
    fn add_nibbles(&self, tile: &NibbleTile, blocks: &[Block], sums: &mut [Sums]) {
        let scales = widen_all(&tile.scales);
        let minimums = widen_all(&tile.minimums);
        let quads = tile.unpack();
        for (block, sums) in blocks.iter().zip(sums) {
            let whole = (self.small)(&quads, block);
            for row in 0..ROWS {
                let product = whole[row] as f32 * (scales[row] * block.scale);
                sums[row] += product + minimums[row] * block.total;
            }
        }
    }

    #[inline(always)]
    fn prefetch_after<T>(&self, tile: &T) {
        let ahead = ptr::from_ref(tile)
            .cast::<i8>()
            .wrapping_add(PREFETCH_BYTES);
        for line in 0..size_of::<T>() / CACHE_LINE {
            (self.prefetch)(ahead.wrapping_add(line * CACHE_LINE));
        }
    }
}

/// The product for a processor that has none of its own.
pub(super) fn portably(panel: Panel, input: &Rounded, sums: &mut [Sums]) {
    let steps = Steps {
        prefetch: |_| (),
        signed: plain_products,
        small: plain_products,
    };
    steps.multiply(panel, input, sums);
}

#[inline(always)]
fn plain_products(quads: &[Quad; QUADS], block: &Block) -> Whole {
    let mut whole = [0; ROWS];
    for (quad, values) in quads.iter().zip(block.quads) {
        let values = values.to_ne_bytes();
        for (sum, weights) in whole.iter_mut().zip(quad) {
            for (weight, value) in weights.iter().zip(values) {
                *sum += i32::from(weight.cast_signed()) * i32::from(value.cast_signed());
            }
        }
    }
    whole
}
