//! The forward pass.
//!
//! Each token is embedded as a hidden state. Every layer then adds two things to that state: what
//! the token gathers from those before it (attention), and the output of a small network of its
//! own (feed-forward). The last token's final state gives the scores, or logits, of the next token.

use std::sync::Arc;

use candle_core::quantized::QTensor;

use super::attention::attend;
use super::config::Config;
use super::ops::{Matrix, Norm, add};
use super::rope::{self, Angles};
use super::sequence::Sequence;
use crate::caller::Caller;
use crate::error::{Error, Result};

/// The tokens in one pass: enough to pay for reading the weights, and few enough to stop promptly.
const BATCH: usize = 64;

/// A model's weights. They never change, and all that a request computes is in its [`Sequence`].
pub(crate) struct Llama {
    pub config: Config,
    embeddings: Matrix,
    layers: Vec<Layer>,
    final_norm: Norm,
    /// Turns a final hidden state into logits.
    output_head: Matrix,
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
        let epsilon = config.rms_norm_eps;

        let embeddings = Matrix::new(next()?);
        let final_norm = Norm::new(&*next()?, epsilon)?;
        let output_head = if config.tie_word_embeddings {
            embeddings.clone()
        } else {
            Matrix::new(next()?)
        };
        let mut layers = Vec::new();
        for _ in 0..config.num_hidden_layers {
            layers.push(Layer {
                attention_norm: Norm::new(&*next()?, epsilon)?,
                query: Matrix::new(next()?),
                key: Matrix::new(next()?),
                value: Matrix::new(next()?),
                output: Matrix::new(next()?),
                feed_forward_norm: Norm::new(&*next()?, epsilon)?,
                gate: Matrix::new(next()?),
                up: Matrix::new(next()?),
                down: Matrix::new(next()?),
            });
        }
        Ok(Self {
            config,
            embeddings,
            layers,
            final_norm,
            output_head,
        })
    }

    /// Appends `tokens` to `sequence`, and returns the last one's hidden state.
    ///
    /// If the caller leaves meanwhile, `sequence` keeps the batches that were finished.
    pub(crate) fn feed(
        &self,
        sequence: &mut Sequence,
        tokens: &[u32],
        caller: &Caller,
    ) -> Result<Vec<f32>> {
        let mut state = Vec::new();
        for batch in tokens.chunks(BATCH) {
            state = self.pass(sequence, batch, caller)?;
            sequence.tokens.extend_from_slice(batch);
        }
        Ok(state)
    }

    /// Scores each token of the vocabulary as the next after the one with this hidden state.
    pub(crate) fn logits(&self, state: &[f32]) -> Result<Vec<f32>> {
        self.output_head.apply(&self.final_norm.apply(state))
    }

    /// Takes one batch through all layers. It stores the batch's keys and values in `sequence`, and
    /// returns the hidden state of its last token.
    fn pass(&self, sequence: &mut Sequence, tokens: &[u32], caller: &Caller) -> Result<Vec<f32>> {
        let config = &self.config;
        let start = sequence.tokens.len();
        let angles: Vec<_> = (start..start + tokens.len())
            .map(|position| Angles::at(position, config))
            .collect();
        let mut state = self.embeddings.rows(tokens)?;

        for (index, layer) in self.layers.iter().enumerate() {
            caller.check()?;
            let mut input = layer.attention_norm.apply(&state);

            let mut keys = layer.key.apply(&input)?;
            let values = layer.value.apply(&input)?;
            rope::rotate(&mut keys, &angles);
            let width = keys.len() / tokens.len();
            let of_each_token = keys.chunks(width).zip(values.chunks(width));
            for (position, (keys, values)) in (start..).zip(of_each_token) {
                sequence.put(index, position, keys, values);
            }

            // Later tokens need only the keys and values of the last layer. So the rest of that
            // layer is computed for the batch's last token alone.
            let is_last_layer = index + 1 == self.layers.len();
            let skipped = if is_last_layer { tokens.len() - 1 } else { 0 };
            state.drain(..skipped * config.hidden_size);
            input.drain(..skipped * config.hidden_size);

            let mut queries = layer.query.apply(&input)?;
            rope::rotate(&mut queries, &angles[skipped..]);
            let gathered = attend(config, sequence, index, start + skipped, &queries);
            add(&mut state, &layer.output.apply(&gathered)?);

            let change = layer.feed_forward(&state)?;
            add(&mut state, &change);
        }
        Ok(state)
    }
}

/// The weights of one layer: five for its attention, and four for its feed-forward network.
struct Layer {
    attention_norm: Norm,
    query: Matrix,
    key: Matrix,
    value: Matrix,
    output: Matrix,
    feed_forward_norm: Norm,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

impl Layer {
    /// Computes `down(up(x) * silu(gate(x)))`, known as SwiGLU, where `x` is the normed state.
    fn feed_forward(&self, state: &[f32]) -> Result<Vec<f32>> {
        let input = self.feed_forward_norm.apply(state);
        let mut inner = self.up.apply(&input)?;
        for (value, gate) in inner.iter_mut().zip(self.gate.apply(&input)?) {
            *value *= silu(gate);
        }
        self.down.apply(&inner)
    }
}

fn silu(x: f32) -> f32 {
    x / (1.0 + (-x).exp())
}
