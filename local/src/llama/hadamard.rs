//! Spreads out the few huge activations of a Llama model before they are rounded to 8 bits.
//!
//! candle rounds a matrix's input with one scale for up to 256 values, so one outlier flattens its neighbours, and
//! differently on different CPUs. Rotating both the input and the matrix's rows leaves their product unchanged.

/// The most values that candle gives one scale.
const SPAN: usize = 256;

/// Applies an orthonormal Walsh-Hadamard transform, which is its own inverse, along rows of `width` values.
pub(crate) fn mix(values: &mut [f32], width: usize) {
    let span = SPAN.min(1 << width.trailing_zeros());
    let scale = (span as f32).sqrt().recip();
    for block in values.chunks_exact_mut(span) {
        // The first two rounds are written out, as loops this short would not be vectorised.
        for four in block.as_chunks_mut().0 {
            let [a, b, c, d] = four.map(|value: f32| value * scale);
            *four = [
                (a + b) + (c + d),
                (a - b) + (c - d),
                (a + b) - (c + d),
                (a - b) - (c - d),
            ];
        }
        for half in (2..span.ilog2()).map(|round| 1 << round) {
            for pair in block.chunks_exact_mut(2 * half) {
                let (low, high) = pair.split_at_mut(half);
                low.iter_mut()
                    .zip(high)
                    .for_each(|(x, y)| (*x, *y) = (*x + *y, *x - *y));
            }
        }
    }
}
