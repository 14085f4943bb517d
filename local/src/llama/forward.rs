//! The Llama forward pass. candle's own keeps its cache private, so prefixes could not be shared or saved.

use std::sync::Arc;

use candle_core::quantized::{QMatMul, QTensor};
use candle_core::{Device, Module, Tensor};

use crate::caller::Caller;
use crate::error::{Error, Result};
use crate::llama::attention::attend;
use crate::llama::config::Config;
use crate::llama::hadamard::mix;
use crate::llama::sequence::Kv;

/// Tokens per pass: enough to pay for reading the weights, few enough to stop promptly.
const BATCH: usize = 64;

pub(crate) struct Llama {
    pub config: Config,
    embeddings: Matrix,
    norm: Norm,
    head: Matrix,
    layers: Vec<Layer>,
}

struct Layer {
    attention_norm: Norm,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    output: Matrix,
    mlp_norm: Norm,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

impl Llama {
    /// Takes the tensors in the order of [`Config::tensors`].
    pub(crate) fn new(config: Config, tensors: Vec<Arc<QTensor>>) -> Result<Self> {
        let mut tensors = tensors.into_iter();
        let mut next = || {
            tensors
                .next()
                .ok_or_else(|| Error::internal("a tensor is missing"))
        };
        let norm = |tensor: Arc<QTensor>| {
            Ok::<_, Error>(Norm {
                scale: numbers(tensor.dequantize(&Device::Cpu))?,
                epsilon: config.rms_norm_eps,
            })
        };
        let embeddings = Matrix(next()?);
        let final_norm = norm(next()?)?;
        let head = Matrix(if config.tie_word_embeddings {
            embeddings.0.clone()
        } else {
            next()?
        });
        let mut layers = Vec::new();
        for _ in 0..config.num_hidden_layers {
            layers.push(Layer {
                attention_norm: norm(next()?)?,
                query: Matrix(next()?),
                key: Matrix(next()?),
                value: Matrix(next()?),
                output: Matrix(next()?),
                mlp_norm: norm(next()?)?,
                gate: Matrix(next()?),
                up: Matrix(next()?),
                down: Matrix(next()?),
            });
        }
        Ok(Self {
            config,
            embeddings,
            norm: final_norm,
            head,
            layers,
        })
    }

    /// Appends `tokens` to `kv` and returns the last one's hidden state. If stopped, `kv` keeps the finished batches.
    pub(crate) fn feed(&self, kv: &mut Kv, tokens: &[u32], caller: &Caller) -> Result<Vec<f32>> {
        let mut state = Vec::new();
        for batch in tokens.chunks(BATCH) {
            state = self.pass(kv, batch, caller)?;
            kv.tokens.extend_from_slice(batch);
        }
        Ok(state)
    }

    pub(crate) fn logits(&self, state: &[f32]) -> Result<Vec<f32>> {
        self.head.apply(&self.norm.apply(state))
    }

    fn pass(&self, kv: &mut Kv, tokens: &[u32], caller: &Caller) -> Result<Vec<f32>> {
        let config = &self.config;
        let mut first = kv.tokens.len();
        let turns: Vec<_> = (first..first + tokens.len())
            .map(|position| self.turns(position))
            .collect();
        let mut state = numbers(
            Tensor::new(tokens, &Device::Cpu).and_then(|ids| self.embeddings.0.embedding(&ids)),
        )?;
        mix(&mut state, config.hidden_size);
        for (index, layer) in self.layers.iter().enumerate() {
            caller.check()?;
            let mut input = layer.attention_norm.apply(&state);
            let (mut keys, values) = (layer.key.apply(&input)?, layer.value.apply(&input)?);
            rotate(&mut keys, &turns);
            let width = keys.len() / tokens.len();
            for (offset, (keys, values)) in keys.chunks(width).zip(values.chunks(width)).enumerate()
            {
                kv.put(index, first + offset, keys, values);
            }
            // Of the last layer, later tokens need only the keys and values.
            let skipped = if index + 1 == self.layers.len() {
                tokens.len() - 1
            } else {
                0
            };
            state.drain(..skipped * config.hidden_size);
            input.drain(..skipped * config.hidden_size);
            first += skipped;

            let mut queries = layer.query.apply(&input)?;
            rotate(&mut queries, &turns[skipped..]);
            add(
                &mut state,
                &layer
                    .output
                    .apply(&attend(config, kv, index, first, &queries))?,
            );

            let input = layer.mlp_norm.apply(&state);
            let mut inner = layer.up.apply(&input)?;
            for (value, gate) in inner.iter_mut().zip(layer.gate.apply(&input)?) {
                *value *= gate / (1.0 + (-gate).exp());
            }
            add(&mut state, &layer.down.apply(&inner)?);
        }
        Ok(state)
    }

    /// The sine and cosine of RoPE's angle at `position`, for each pair of dimensions.
    fn turns(&self, position: usize) -> Vec<(f32, f32)> {
        let pairs = self.config.head_dim() / 2;
        let angle =
            |pair| position as f64 / self.config.rope_theta().powf(pair as f64 / pairs as f64);
        (0..pairs)
            .map(|pair| angle(pair).sin_cos())
            .map(|(sin, cos)| (sin as f32, cos as f32))
            .collect()
    }
}

/// RoPE as safetensors checkpoints lay it out: each head's first half pairs with its second.
fn rotate(rows: &mut [f32], turns: &[Vec<(f32, f32)>]) {
    let width = rows.len() / turns.len();
    for (row, turns) in rows.chunks_mut(width).zip(turns) {
        for head in row.chunks_mut(2 * turns.len()) {
            let (low, high) = head.split_at_mut(turns.len());
            for ((x, y), (sin, cos)) in low.iter_mut().zip(high).zip(turns) {
                (*x, *y) = (*x * cos - *y * sin, *x * sin + *y * cos);
            }
        }
    }
}

fn add(state: &mut [f32], change: &[f32]) {
    state
        .iter_mut()
        .zip(change)
        .for_each(|(value, change)| *value += change);
}

fn numbers(tensor: candle_core::Result<Tensor>) -> Result<Vec<f32>> {
    tensor
        .and_then(|tensor| tensor.flatten_all()?.to_vec1())
        .map_err(Error::internal)
}

/// Its rows are stored mixed: see [`mix`].
struct Matrix(Arc<QTensor>);

impl Matrix {
    fn apply(&self, rows: &[f32]) -> Result<Vec<f32>> {
        let width = self.0.shape().dims()[1];
        let (shape, mut rows) = ((rows.len() / width, width), rows.to_vec());
        mix(&mut rows, width);
        let rows = Tensor::from_vec(rows, shape, &Device::Cpu);
        numbers(rows.and_then(|rows| QMatMul::QTensor(self.0.clone()).forward(&rows)))
    }
}

struct Norm {
    scale: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    fn apply(&self, rows: &[f32]) -> Vec<f32> {
        let mut normed = Vec::with_capacity(rows.len());
        for row in rows.chunks(self.scale.len()) {
            let mean_square = row.iter().map(|x| x * x).sum::<f32>() / row.len() as f32;
            let factor = (mean_square + self.epsilon).sqrt().recip();
            normed.extend(
                row.iter()
                    .zip(&self.scale)
                    .map(|(x, scale)| x * factor * scale),
            );
        }
        normed
    }
}
