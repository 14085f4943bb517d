//! Spreads out the few huge activations of a model before they are rounded to 8 bits.

/// The most values that are mixed together. Cached weights depend on it.
const MAX_SPAN: usize = 256;

/// Applies an orthonormal Walsh-Hadamard transform along rows of `width` values, which is a
/// multiple of 32. The transform is its own inverse.
///
/// A block of a matrix's input is rounded with one scale, so one outlier flattens its neighbours.
/// The transform shares an outlier out among them. It is a rotation, so applying it to both the
/// input and the matrix's rows leaves their product unchanged.
///
/// A row is transformed in spans, whose length is a power of two that divides `width`. Each round
/// replaces pairs of values with their sum and difference: first neighbours, then values that are
/// two apart, then four, and so on.
#[inline(always)]
pub(crate) fn mix(values: &mut [f32], width: usize) {
    let span = MAX_SPAN.min(1 << width.trailing_zeros());
    let scale = (span as f32).sqrt().recip();
    for row in values.chunks_mut(width) {
        // The first two rounds are written out, as loops this short would not be vectorised.
        for four in row.as_chunks_mut().0 {
            let [a, b, c, d] = four.map(|value: f32| value * scale);
            *four = [
                (a + b) + (c + d),
                (a - b) + (c - d),
                (a + b) - (c + d),
                (a - b) - (c - d),
            ];
        }
        round::<4>(row, span);
        round::<8>(row, span);
        round::<16>(row, span);
        round::<32>(row, span);
        round::<64>(row, span);
        round::<128>(row, span);
    }
}

/// The round for values that are `DISTANCE` apart, if a span has any.
#[inline(always)]
fn round<const DISTANCE: usize>(row: &mut [f32], span: usize) {
    if DISTANCE >= span {
        return;
    }
    let halves = row.as_chunks_mut::<DISTANCE>().0;
    for [low, high] in halves.as_chunks_mut().0 {
        let xs = *low;
        let ys = *high;
        for index in 0..DISTANCE {
            low[index] = xs[index] + ys[index];
            high[index] = xs[index] - ys[index];
        }
    }
}
