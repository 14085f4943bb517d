//! Spreads out the few huge activations of a Llama model before they are rounded to 8 bits.

/// The most values that candle gives one scale.
const MAX_SPAN: usize = 256;

/// Applies an orthonormal Walsh-Hadamard transform along rows of `width` values. The transform is
/// its own inverse.
///
/// candle rounds a matrix's input with one scale for up to 256 values, so one outlier flattens its
/// neighbours, and differently on different CPUs. The transform shares an outlier out among them.
/// It is a rotation, so applying it to both the input and the matrix's rows leaves their product
/// unchanged.
///
/// A row is transformed in spans, whose length is a power of two that divides `width`. Each round
/// replaces pairs of values with their sum and difference: first neighbours, then values that are
/// two apart, then four, and so on.
pub(crate) fn mix(values: &mut [f32], width: usize) {
    let span = MAX_SPAN.min(1 << width.trailing_zeros());
    let scale = (span as f32).sqrt().recip();
    for block in values.chunks_exact_mut(span) {
        // The first two rounds are written out, as loops this short would not be vectorised.
        let (fours, _none_left) = block.as_chunks_mut();
        for four in fours {
            let [a, b, c, d] = four.map(|value: f32| value * scale);
            *four = [
                (a + b) + (c + d),
                (a - b) + (c - d),
                (a + b) - (c + d),
                (a - b) - (c - d),
            ];
        }
        for round in 2..span.ilog2() {
            let distance = 1 << round;
            for group in block.chunks_exact_mut(2 * distance) {
                let (low, high) = group.split_at_mut(distance);
                for (x, y) in low.iter_mut().zip(high) {
                    let sum = *x + *y;
                    let difference = *x - *y;
                    *x = sum;
                    *y = difference;
                }
            }
        }
    }
}
