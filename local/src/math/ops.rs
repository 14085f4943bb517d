//! The small steps between matrix products. Each takes and gives one row for each token.

use std::f32::consts::{LN_2, LOG2_E};

use rayon::prelude::*;

use super::cpu::Cpu;

/// The fewest tokens whose small steps are worth handing to another thread.
pub(super) const TOKENS_PER_TASK: usize = 8;
/// Likewise for a step that goes value by value.
const VALUES_PER_TASK: usize = 1 << 15;

/// Adding this to a small number rounds it, and leaves the whole number in the sum's low bits.
/// Unlike a cast, that is vectorised.
const ROUNDER: f32 = (3 << 22) as f32;

/// The largest size of an exponent. It keeps clear of subnormal numbers, which are many times
/// slower.
const MAX_EXPONENT: f32 = 40.0;

/// RMS normalisation, which divides a row by its root mean square and then scales each dimension.
pub(crate) struct Norm {
    pub scale: Vec<f32>,
    /// Keeps a row of zeros from being divided by zero.
    pub epsilon: f32,
}

impl Norm {
    pub(crate) fn apply(&self, rows: &[f32]) -> Vec<f32> {
        let mut normed = rows.to_vec();
        let of_each_token = normed.par_chunks_mut(self.scale.len());
        of_each_token.with_min_len(TOKENS_PER_TASK).for_each(|row| {
            let mean_square = row.iter().map(|x| x * x).sum::<f32>() / row.len() as f32;
            let factor = (mean_square + self.epsilon).sqrt().recip();
            for (value, scale) in row.iter_mut().zip(&self.scale) {
                *value = *value * factor * scale;
            }
        });
        normed
    }
}

/// Adds `change` times `factor` to `state`, value by value.
pub(crate) fn add(state: &mut [f32], change: &[f32], factor: f32) {
    for (value, change) in state.iter_mut().zip(change) {
        *value += change * factor;
    }
}

/// Adds the same `bias` to every row.
pub(crate) fn add_bias(rows: &mut [f32], bias: &[f32]) {
    for row in rows.chunks_mut(bias.len()) {
        add(row, bias, 1.0);
    }
}

/// Multiplies each value by the SiLU of its gate.
pub(crate) fn apply_gates(cpu: Cpu, values: &mut [f32], gates: &[f32]) {
    let tasks = values.par_chunks_mut(VALUES_PER_TASK);
    let gates = gates.par_chunks(VALUES_PER_TASK);
    tasks.zip(gates).for_each(|(values, gates)| {
        cpu.vectors().dispatch(
            #[inline(always)]
            || {
                for (value, gate) in values.iter_mut().zip(gates) {
                    *value *= gate / (1.0 + exp(-gate));
                }
            },
        );
    });
}

/// Replaces each value by its GELU. The usual approximation is closer than rounding to 8 bits.
pub(crate) fn gelu(cpu: Cpu, values: &mut [f32]) {
    values.par_chunks_mut(VALUES_PER_TASK).for_each(|values| {
        cpu.vectors().dispatch(
            #[inline(always)]
            || {
                for value in values {
                    let x = *value;
                    *value = x / (1.0 + exp(-1.595_769 * (x + 0.044_715 * x * x * x)));
                }
            },
        );
    });
}

/// Rounds values to whole numbers from -127 to 127, and gives the scale that they share.
#[inline(always)]
pub(super) fn to_bytes<const COUNT: usize>(values: &[f32; COUNT]) -> (f32, [i8; COUNT]) {
    // Positive numbers sort as their bits do, and a maximum of whole numbers is vectorised.
    let mut largest = f32::MIN_POSITIVE.sqrt().to_bits();
    for value in values {
        largest = largest.max(value.abs().to_bits());
    }
    let scale = f32::from_bits(largest) / f32::from(i8::MAX);
    let inverse = scale.recip();
    let mut numbers = [0; COUNT];
    for (number, value) in numbers.iter_mut().zip(values) {
        *number = (value * inverse + ROUNDER).to_bits() as i8;
    }
    (scale, numbers)
}

/// The exponential function, as a whole power of two times a Taylor series for the rest. The
/// standard one is a call for each number, which a loop cannot vectorise.
#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    let x = x.clamp(-MAX_EXPONENT, MAX_EXPONENT);
    let rounded = x * LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * LN_2;
    let mut series = 1.0 / 720.0;
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series * rest + coefficient;
    }
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_is_close_to_the_standard_one() {
        for hundredths in -4000..=4000 {
            let x = hundredths as f32 / 100.0;
            assert!((super::exp(x) / x.exp() - 1.0).abs() < 1e-5, "{x}");
        }
        assert!(super::exp(f32::NEG_INFINITY) < 1e-17);
    }
}
