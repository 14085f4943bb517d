//! The inner loops of the product.
//!
//! pulp compiles for AVX2 only what is inlined into `vectorize`, so all of it is.

use std::arch::x86_64::_MM_HINT_T0;
use std::ptr;

use pulp::x86::V3;
use pulp::{cast, f32x8};

use super::input::{Block, Input};
use super::tile::{PAIRS, ROWS, Tile, Unpacked};

/// The tokens whose sums are held in registers together.
const GROUP: usize = 4;
/// How far ahead the weights are asked for, so that memory is read while tiles are multiplied.
const PREFETCH_BYTES: usize = 4096;
const CACHE_LINE: usize = 64;

/// One token's products with the rows of one panel.
pub(super) type Sums = [f32; ROWS];

/// Multiplies whole panels with every token. The result is by panel and then by token.
pub(super) fn multiply(
    cpu: V3,
    tiles: &[Tile],
    tiles_per_panel: usize,
    input: &Input,
) -> Vec<Sums> {
    let mut result = vec![[0.0; ROWS]; tiles.len() / tiles_per_panel * input.tokens];
    let panels = tiles.chunks(tiles_per_panel);
    for (panel, sums) in panels.zip(result.chunks_mut(input.tokens)) {
        cpu.vectorize(PanelProduct {
            cpu,
            panel,
            input,
            sums,
        });
    }
    result
}

/// The arguments of [`multiply_panel`]. A closure would not do: the compiler leaves a large one out
/// of line, and it then runs many times slower.
struct PanelProduct<'a> {
    cpu: V3,
    panel: &'a [Tile],
    input: &'a Input,
    sums: &'a mut [Sums],
}

impl pulp::NullaryFnOnce for PanelProduct<'_> {
    type Output = ();

    #[inline(always)]
    fn call(self) {
        multiply_panel(self.cpu, self.panel, self.input, self.sums);
    }
}

#[inline(always)]
fn multiply_panel(cpu: V3, panel: &[Tile], input: &Input, sums: &mut [Sums]) {
    let mut weights = Unpacked {
        scales: [cpu.splat_f32x8(0.0); 2],
        pairs: [[cpu.splat_i16x16(0); 2]; PAIRS],
    };
    for (tile, blocks) in panel.iter().zip(input.blocks.chunks_exact(input.tokens)) {
        prefetch_after(cpu, tile);
        tile.unpack(cpu, &mut weights);

        let (block_groups, other_blocks) = blocks.as_chunks::<GROUP>();
        let (sum_groups, other_sums) = sums.as_chunks_mut::<GROUP>();
        for (blocks, sums) in block_groups.iter().zip(sum_groups) {
            add_products::<GROUP>(cpu, &weights, blocks, sums);
        }
        match other_blocks.len() {
            1 => add_products::<1>(cpu, &weights, other_blocks, other_sums),
            2 => add_products::<2>(cpu, &weights, other_blocks, other_sums),
            3 => add_products::<3>(cpu, &weights, other_blocks, other_sums),
            _ => {}
        }
    }
}

/// A prefetch is only a hint, so it does no harm past the matrix's end.
#[inline(always)]
fn prefetch_after(cpu: V3, tile: &Tile) {
    let ahead = ptr::from_ref(tile)
        .cast::<i8>()
        .wrapping_add(PREFETCH_BYTES);
    for line in 0..size_of_val(tile).div_ceil(CACHE_LINE) {
        cpu.sse
            ._mm_prefetch::<_MM_HINT_T0>(ahead.wrapping_add(line * CACHE_LINE));
    }
}

/// Adds one tile's products with `TOKENS` tokens to their sums. Within a tile the arithmetic is in
/// whole numbers, which cannot overflow: 32 products of 8 and 16 bits need 28.
#[inline(always)]
fn add_products<const TOKENS: usize>(
    cpu: V3,
    weights: &Unpacked,
    blocks: &[Block],
    sums: &mut [Sums],
) {
    let blocks = &blocks[..TOKENS];
    let sums = &mut sums[..TOKENS];
    let mut whole = [[cpu.splat_i32x8(0); 2]; TOKENS];
    for (pair, halves) in weights.pairs.iter().enumerate() {
        for (whole, block) in whole.iter_mut().zip(blocks) {
            let values = cast(cpu.splat_i32x8(block.pairs[pair]));
            for half in 0..2 {
                let products = cpu.multiply_wrapping_add_adjacent_i16x16(halves[half], values);
                whole[half] = cpu.wrapping_add_i32x8(whole[half], products);
            }
        }
    }
    for token in 0..TOKENS {
        let input_scale = cpu.splat_f32x8(blocks[token].scale);
        let mut halves: [f32x8; 2] = cast(sums[token]);
        for (half, sum) in halves.iter_mut().enumerate() {
            let scale = cpu.mul_f32x8(weights.scales[half], input_scale);
            let products = cpu.convert_i32x8_to_f32x8(whole[token][half]);
            *sum = cpu.mul_add_f32x8(products, scale, *sum);
        }
        sums[token] = cast(halves);
    }
}
