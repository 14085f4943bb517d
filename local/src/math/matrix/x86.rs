//! The innermost steps of the product on x86.
//!
//! Its instructions multiply unsigned bytes with signed ones. A vector holds four columns of
//! several rows, and meets the same four values of a token in every lane.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::input::{Block, Rounded};
use super::kernel::{Panel, Steps, Sums, Whole};
use super::tile::{QUADS, Quad};

/// Flipping this bit adds 128 to a signed byte, and so makes it an unsigned one.
const SIGN: i8 = i8::MIN;

#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
pub(super) fn with_avx512_vnni(panel: Panel, input: &Rounded, sums: &mut [Sums]) {
    let products = |quads: &[Quad; QUADS], block: &Block, flip: i8, start: i32| -> Whole {
        let mut whole = [_mm512_set1_epi32(start); 2];
        for (quad, values) in quads.iter().zip(block.quads) {
            let vectors: [__m512i; 2] = cast(*quad);
            for (sum, weights) in whole.iter_mut().zip(vectors) {
                let unsigned = _mm512_xor_si512(weights, _mm512_set1_epi8(flip));
                *sum = _mm512_dpbusd_epi32(*sum, unsigned, _mm512_set1_epi32(values));
            }
        }
        cast(whole)
    };
    let steps = Steps {
        prefetch: |address| _mm_prefetch::<_MM_HINT_T0>(address),
        signed: |quads: &_, block: &Block| products(quads, block, SIGN, block.correction),
        small: |quads: &_, block: &Block| products(quads, block, 0, 0),
    };
    steps.multiply(panel, input, sums);
}

#[target_feature(enable = "avx2,avxvnni")]
pub(super) fn with_avx_vnni(panel: Panel, input: &Rounded, sums: &mut [Sums]) {
    let products = |quads: &[Quad; QUADS], block: &Block, flip: i8, start: i32| -> Whole {
        let mut whole = [_mm256_set1_epi32(start); 4];
        for (quad, values) in quads.iter().zip(block.quads) {
            let vectors: [__m256i; 4] = cast(*quad);
            for (sum, weights) in whole.iter_mut().zip(vectors) {
                let unsigned = _mm256_xor_si256(weights, _mm256_set1_epi8(flip));
                *sum = _mm256_dpbusd_avx_epi32(*sum, unsigned, _mm256_set1_epi32(values));
            }
        }
        cast(whole)
    };
    let steps = Steps {
        prefetch: |address| _mm_prefetch::<_MM_HINT_T0>(address),
        signed: |quads: &_, block: &Block| products(quads, block, SIGN, block.correction),
        small: |quads: &_, block: &Block| products(quads, block, 0, 0),
    };
    steps.multiply(panel, input, sums);
}

/// Without VNNI, two products are added in 16 bits, and two of those sums then in 32.
#[target_feature(enable = "avx2")]
pub(super) fn with_avx2(panel: Panel, input: &Rounded, sums: &mut [Sums]) {
    let add_neighbours = |pairs| _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));

    // Weights with 128 added would overflow 16 bits. So the values are made unsigned instead, and
    // their signs move to the weights.
    let signed = |quads: &[Quad; QUADS], block: &Block| -> Whole {
        let mut whole = [_mm256_setzero_si256(); 4];
        for (quad, values) in quads.iter().zip(block.quads) {
            let values = _mm256_set1_epi32(values);
            let sizes = _mm256_abs_epi8(values);
            let vectors: [__m256i; 4] = cast(*quad);
            for (sum, weights) in whole.iter_mut().zip(vectors) {
                let pairs = _mm256_maddubs_epi16(sizes, _mm256_sign_epi8(weights, values));
                *sum = _mm256_add_epi32(*sum, add_neighbours(pairs));
            }
        }
        cast(whole)
    };
    // Sixteen products of at most 15 and 127 fit 16 bits, so they are widened only at the end.
    let small = |quads: &[Quad; QUADS], block: &Block| -> Whole {
        let mut pairs = [_mm256_setzero_si256(); 4];
        for (quad, values) in quads.iter().zip(block.quads) {
            let vectors: [__m256i; 4] = cast(*quad);
            for (sum, weights) in pairs.iter_mut().zip(vectors) {
                let products = _mm256_maddubs_epi16(weights, _mm256_set1_epi32(values));
                *sum = _mm256_add_epi16(*sum, products);
            }
        }
        for sum in &mut pairs {
            *sum = add_neighbours(*sum);
        }
        cast(pairs)
    };
    let steps = Steps {
        prefetch: |address| _mm_prefetch::<_MM_HINT_T0>(address),
        signed,
        small,
    };
    steps.multiply(panel, input, sums);
}
