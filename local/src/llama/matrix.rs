//! A quantised matrix of weights, which is multiplied by the fastest code for this processor.

use std::sync::Arc;

use candle_core::quantized::{GgmlDType, QMatMul, QTensor, ggml_file};
use candle_core::{DType, Device, Module, Tensor};

use super::hadamard::mix;
#[cfg(target_arch = "x86_64")]
use super::tiled::Tiled;
use crate::error::{Error, Result};

/// A matrix of weights. Its rows are stored mixed, for the reason that [`mix`] gives.
#[derive(Clone)]
pub(crate) struct Matrix {
    storage: Storage,
    columns: usize,
}

#[derive(Clone)]
enum Storage {
    Candle(Arc<QTensor>),
    #[cfg(target_arch = "x86_64")]
    Tiled(Arc<Tiled>),
}

impl Matrix {
    /// Takes Q8_0 blocks, row after row. candle needs `bytes` to be aligned as words are.
    pub(crate) fn new(bytes: &[u8], rows: usize, columns: usize) -> Result<Self> {
        #[cfg(target_arch = "x86_64")]
        if !candle_has_vnni_kernel(rows, columns)
            && let Some(tiled) = Tiled::new(bytes, rows, columns)
        {
            let storage = Storage::Tiled(Arc::new(tiled));
            return Ok(Self { storage, columns });
        }
        let tensor = for_candle(bytes, rows, columns).map_err(Error::internal)?;
        let storage = Storage::Candle(tensor);
        Ok(Self { storage, columns })
    }

    /// Multiplies each row of `input` by the matrix. The input is mixed as the matrix was, which
    /// leaves their product as it would be with neither mixed.
    pub(crate) fn apply(&self, input: &[f32]) -> Result<Vec<f32>> {
        let columns = self.columns;
        match &self.storage {
            Storage::Candle(tensor) => {
                let mut mixed = input.to_vec();
                mix(&mut mixed, columns);
                let shape = (input.len() / columns, columns);
                let product = Tensor::from_vec(mixed, shape, &Device::Cpu)
                    .and_then(|mixed| QMatMul::QTensor(tensor.clone()).forward(&mixed));
                to_values(product)
            }
            #[cfg(target_arch = "x86_64")]
            Storage::Tiled(tiled) => Ok(tiled.apply(input, |row| mix(row, columns))),
        }
    }

    /// Looks up rows by their numbers, which is how tokens are embedded.
    pub(crate) fn rows(&self, numbers: &[u32]) -> Result<Vec<f32>> {
        let mut rows = match &self.storage {
            Storage::Candle(tensor) => {
                let ids = Tensor::new(numbers, &Device::Cpu);
                to_values(ids.and_then(|ids| tensor.embedding(&ids)))?
            }
            #[cfg(target_arch = "x86_64")]
            Storage::Tiled(tiled) => {
                let row = |&number: &u32| tiled.row(number as usize);
                numbers.iter().flat_map(row).collect()
            }
        };
        // Mixing is its own inverse, so this gives the rows as they were published.
        mix(&mut rows, self.columns);
        Ok(rows)
    }
}

/// Whether candle multiplies such a matrix with VNNI, which is faster than the tiles.
#[cfg(target_arch = "x86_64")]
fn candle_has_vnni_kernel(rows: usize, columns: usize) -> bool {
    let has_vnni = is_x86_feature_detected!("avx512vnni") || is_x86_feature_detected!("avxvnni");
    has_vnni && rows.is_multiple_of(16) && columns.is_multiple_of(256)
}

fn for_candle(bytes: &[u8], rows: usize, columns: usize) -> candle_core::Result<Arc<QTensor>> {
    let shape = vec![rows, columns];
    let tensor = ggml_file::qtensor_from_ggml(GgmlDType::Q8_0, bytes, shape, &Device::Cpu)?;
    let tensor = Arc::new(tensor);
    // candle repacks a matrix on first use. A product here has that happen on every core while
    // the model loads, where the first request would do it on just one.
    let zeros = Tensor::zeros((1, columns), DType::F32, &Device::Cpu)?;
    QMatMul::QTensor(tensor.clone()).forward(&zeros)?;
    Ok(tensor)
}

/// The values of a tensor that candle has computed, row after row.
fn to_values(computed: candle_core::Result<Tensor>) -> Result<Vec<f32>> {
    computed
        .and_then(|tensor| tensor.flatten_all()?.to_vec1())
        .map_err(Error::internal)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shapes leave a panel unfilled, and the batches leave each possible rest of a group.
    #[test]
    fn a_product_is_candles_whatever_the_shape_and_batch() {
        let mut random = fastrand::Rng::with_seed(4);
        for (rows, columns) in [(16, 32), (75, 96), (272, 512)] {
            let mut numbers = |count| (0..count).map(|_| random.f32() - 0.5).collect::<Vec<_>>();
            let weights = Tensor::from_vec(numbers(rows * columns), (rows, columns), &Device::Cpu);
            let quantised = QTensor::quantize(&weights.unwrap(), GgmlDType::Q8_0).unwrap();
            let bytes = quantised.data().unwrap();
            let matrix = Matrix::new(&bytes, rows, columns).unwrap();
            let candles = Matrix {
                storage: Storage::Candle(for_candle(&bytes, rows, columns).unwrap()),
                columns,
            };
            // candle rounds the input to 8 bits, and its errors add up along a row.
            let tolerance = 0.002 * (columns as f32).sqrt();
            for tokens in [1, 2, 3, 4, 9] {
                let input = numbers(tokens * columns);
                let product = matrix.apply(&input).unwrap();
                let expected = candles.apply(&input).unwrap();
                assert_eq!(product.len(), expected.len());
                for (got, expected) in product.iter().zip(expected) {
                    assert!((got - expected).abs() < tolerance, "{got} {expected}");
                }
            }
            let ends = [0, rows as u32 - 1];
            assert_eq!(matrix.rows(&ends).unwrap(), candles.rows(&ends).unwrap());
        }
    }
}
