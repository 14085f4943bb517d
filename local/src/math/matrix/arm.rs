//! The innermost step of the product on ARM, whose instruction multiplies signed bytes.

use std::arch::aarch64::{int32x4_t, vdupq_n_s32};
use std::arch::asm;

use bytemuck::cast;

use super::input::{Block, Rounded};
use super::kernel::{Panel, Steps, Sums, Whole};
use super::tile::{QUADS, Quad};

#[target_feature(enable = "dotprod")]
pub(super) fn with_dotprod(panel: Panel, input: &Rounded, sums: &mut [Sums]) {
    let products = |quads: &[Quad; QUADS], block: &Block| -> Whole {
        let mut whole = [vdupq_n_s32(0); 8];
        for (quad, values) in quads.iter().zip(block.quads) {
            let vectors: [int32x4_t; 8] = cast(*quad);
            for (sum, weights) in whole.iter_mut().zip(vectors) {
                *sum = add_products(*sum, weights, vdupq_n_s32(values));
            }
        }
        cast(whole)
    };
    let steps = Steps {
        // The processor's own prefetching is relied on here.
        prefetch: |_| (),
        signed: products,
        small: products,
    };
    steps.multiply(panel, input, sums);
}

/// Adds to each lane of `sums` the products of that lane's four bytes in `a` and `b`.
#[inline]
#[target_feature(enable = "dotprod")]
#[allow(unsafe_code, reason = "Rust's `vdotq_s32` is not stable")]
fn add_products(mut sums: int32x4_t, a: int32x4_t, b: int32x4_t) -> int32x4_t {
    // SAFETY: The instruction touches only these three registers.
    unsafe {
        asm!(
            "sdot {sums:v}.4s, {a:v}.16b, {b:v}.16b",
            sums = inout(vreg) sums,
            a = in(vreg) a,
            b = in(vreg) b,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}
