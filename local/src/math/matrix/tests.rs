//! The product agrees with its definition, on each set of instructions that this processor has.

use half::f16;

use super::{BLOCK, Input, Matrix, quantise};
use crate::math::cpu::Cpu;

/// The shapes leave a panel unfilled, and are mixed in spans of three lengths.
const SHAPES: [(usize, usize); 3] = [(32, 32), (75, 192), (272, 512)];

fn numbers(random: &mut fastrand::Rng, count: usize) -> Vec<f32> {
    (0..count).map(|_| random.f32() - 0.5).collect()
}

fn assert_multiplies_as(matrix: &Matrix, weights: &[f32], input: &[f32]) {
    let columns = matrix.columns;
    let mut expected = Vec::new();
    for token in input.chunks(columns) {
        for row in weights.chunks(columns) {
            expected.push(row.iter().zip(token).map(|(w, x)| w * x).sum::<f32>());
        }
    }
    let product = |cpu, input| matrix.apply(&Input::new(cpu, input, columns));
    let best = Cpu::available()[0];
    let got = product(best, input);
    assert_eq!(got.len(), expected.len());
    // The errors of rounding to 8 bits add up along a row.
    let tolerance = 0.003 * (columns as f32).sqrt();
    for (got, expected) in got.iter().zip(expected) {
        assert!((got - expected).abs() < tolerance, "{got} {expected}");
    }
    for cpu in Cpu::available() {
        assert_eq!(product(cpu, input), got, "{cpu:?}");
    }
    assert_eq!(product(best, &input[..columns]), got[..matrix.rows]);

    let last = weights.chunks(columns).last().unwrap();
    for (got, expected) in matrix.row(matrix.rows - 1).iter().zip(last) {
        assert!((got - expected).abs() < 0.01);
    }
}

#[test]
fn a_product_of_8_bits_is_the_same_on_every_processor_and_in_every_batch() {
    let mut random = fastrand::Rng::with_seed(4);
    for (rows, columns) in SHAPES {
        let weights = numbers(&mut random, rows * columns);
        let blocks = quantise(Cpu::available()[0], weights.clone(), columns);
        let matrix = Matrix::from_q8_0(&blocks, rows, columns);
        assert_multiplies_as(&matrix, &weights, &numbers(&mut random, 19 * columns));
    }
}

#[test]
fn a_product_of_4_bits_is_too_and_its_largest_numbers_do_not_overflow() {
    let mut random = fastrand::Rng::with_seed(5);
    for (rows, columns) in SHAPES {
        let mut blocks = Vec::new();
        let mut weights = Vec::new();
        for index in 0..rows * columns / BLOCK {
            let scale = f16::from_f32(random.f32() / 16.0);
            let minimum = f16::from_f32(-random.f32() / 2.0);
            let bytes = [(); 16].map(|()| if index == 0 { 0xff } else { random.u8(..) });
            blocks.extend([scale.to_le_bytes(), minimum.to_le_bytes()].concat());
            blocks.extend(bytes);
            for shift in [0, 4] {
                let value = |byte: u8| f32::from((byte >> shift) & 15) * scale.to_f32();
                weights.extend(bytes.map(|byte| value(byte) + minimum.to_f32()));
            }
        }
        let mut input = numbers(&mut random, 19 * columns);
        input[..BLOCK].fill(0.5);
        assert_multiplies_as(&Matrix::from_q4_1(&blocks, rows, columns), &weights, &input);
    }
}
