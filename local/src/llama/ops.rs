//! The small steps between matrix products. Each takes and gives one row for each token.

use std::f32::consts::{LN_2, LOG2_E};

/// Adding this to a small number rounds it, and leaves the whole number in the sum's low bits.
/// Unlike a cast, that is vectorised.
pub(super) const ROUNDER: f32 = (3 << 22) as f32;

/// The largest size of an exponent. It keeps clear of subnormal numbers, which are many times
/// slower.
const MAX_EXPONENT: f32 = 40.0;

/// RMS normalisation, which divides a row by its root mean square and then scales each dimension.
pub(super) struct Norm {
    pub scale: Vec<f32>,
    /// Keeps a row of zeros from being divided by zero.
    pub epsilon: f32,
}

impl Norm {
    pub(super) fn apply(&self, rows: &[f32]) -> Vec<f32> {
        let mut normed = Vec::with_capacity(rows.len());
        for row in rows.chunks(self.scale.len()) {
            let mean_square = row.iter().map(|x| x * x).sum::<f32>() / row.len() as f32;
            let factor = (mean_square + self.epsilon).sqrt().recip();
            let with_scales = row.iter().zip(&self.scale);
            normed.extend(with_scales.map(|(x, scale)| x * factor * scale));
        }
        normed
    }
}

/// Adds `change` times `factor` to `state`, value by value.
pub(super) fn add(state: &mut [f32], change: &[f32], factor: f32) {
    for (value, change) in state.iter_mut().zip(change) {
        *value += change * factor;
    }
}

/// Multiplies each value by the SiLU of its gate.
pub(super) fn apply_gates(values: &mut [f32], gates: &[f32]) {
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            for (value, gate) in values.iter_mut().zip(gates) {
                *value *= gate / (1.0 + exp(-gate));
            }
        },
    );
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
