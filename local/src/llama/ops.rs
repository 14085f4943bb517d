//! The steps that a layer is built from. Each takes and gives one row for each token.

use std::sync::Arc;

use candle_core::quantized::{QMatMul, QTensor};
use candle_core::{Device, Module, Tensor};

use super::hadamard::mix;
use crate::error::{Error, Result};

/// A quantised matrix of weights. Its rows are stored mixed, for the reason that [`mix`] gives.
#[derive(Clone)]
pub(super) struct Matrix(Arc<QTensor>);

impl Matrix {
    pub(super) fn new(tensor: Arc<QTensor>) -> Self {
        Self(tensor)
    }

    /// Multiplies each row of `input` by the matrix. The input is mixed as the matrix was, which
    /// leaves their product as it would be with neither mixed.
    pub(super) fn apply(&self, input: &[f32]) -> Result<Vec<f32>> {
        let columns = self.columns();
        let mut mixed = input.to_vec();
        mix(&mut mixed, columns);
        let product = Tensor::from_vec(mixed, (input.len() / columns, columns), &Device::Cpu)
            .and_then(|mixed| QMatMul::QTensor(self.0.clone()).forward(&mixed));
        to_values(product)
    }

    /// Looks up rows by their numbers, which is how tokens are embedded.
    pub(super) fn rows(&self, numbers: &[u32]) -> Result<Vec<f32>> {
        let found = Tensor::new(numbers, &Device::Cpu).and_then(|ids| self.0.embedding(&ids));
        let mut rows = to_values(found)?;
        // Mixing is its own inverse, so this gives the rows as they were published.
        mix(&mut rows, self.columns());
        Ok(rows)
    }

    fn columns(&self) -> usize {
        self.0.shape().dims()[1]
    }
}

/// RMS normalisation, which divides a row by its root mean square and then scales each dimension.
pub(super) struct Norm {
    scale: Vec<f32>,
    /// Keeps a row of zeros from being divided by zero.
    epsilon: f32,
}

impl Norm {
    pub(super) fn new(scale: &QTensor, epsilon: f32) -> Result<Self> {
        let scale = to_values(scale.dequantize(&Device::Cpu))?;
        Ok(Self { scale, epsilon })
    }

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

/// Adds `change` to `state`, value by value.
pub(super) fn add(state: &mut [f32], change: &[f32]) {
    for (value, change) in state.iter_mut().zip(change) {
        *value += change;
    }
}

/// The values of a tensor that candle has computed, row after row.
fn to_values(computed: candle_core::Result<Tensor>) -> Result<Vec<f32>> {
    computed
        .and_then(|tensor| tensor.flatten_all()?.to_vec1())
        .map_err(Error::internal)
}
