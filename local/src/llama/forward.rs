//! The forward pass.
//!
//! Each token is embedded as a hidden state. Every layer then adds two things to that state: what
//! the token gathers from those before it (attention), and the output of a small network of its
//! own (feed-forward). The last token's final state gives the scores, or logits, of the next token.

use super::attention::attend;
use super::config::Config;
use super::layer::Layer;
use super::matrix::Matrix;
use super::ops::{Norm, add};
use super::rope::{self, Rope};
use super::sequence::Sequence;
use super::tensors::Tensors;
use crate::caller::Caller;
use crate::error::Result;

/// The tokens in one pass: enough to pay for reading the weights, and few enough to stop promptly.
const BATCH: usize = 64;

/// A model's weights. They never change, and all that a request computes is in its [`Sequence`].
pub(crate) struct Llama {
    pub config: Config,
    embeddings: Matrix,
    rope: Rope,
    layers: Vec<Layer>,
    final_norm: Norm,
    /// Turns a final hidden state into logits.
    output_head: Matrix,
}

impl Llama {
    pub(crate) fn new(config: Config, mut tensors: Tensors) -> Result<Self> {
        let embeddings = tensors.matrix("model.embed_tokens.weight")?;
        let final_norm = Norm {
            scale: tensors.vector("model.norm.weight")?,
            epsilon: config.rms_norm_eps,
        };
        let output_head = if config.tie_word_embeddings {
            embeddings.clone()
        } else {
            tensors.matrix("lm_head.weight")?
        };
        let mut layers = Vec::new();
        for number in 0..config.num_hidden_layers {
            layers.push(Layer::new(number, &config, &mut tensors)?);
        }
        Ok(Self {
            rope: Rope::new(&config),
            config,
            embeddings,
            layers,
            final_norm,
            output_head,
        })
    }

    /// Appends `tokens` to `sequence`, and returns the hidden states of the last `wanted` of them.
    ///
    /// If the caller leaves meanwhile, `sequence` keeps the batches that were finished.
    pub(crate) fn feed(
        &self,
        sequence: &mut Sequence,
        tokens: &[u32],
        wanted: usize,
        caller: &Caller,
    ) -> Result<Vec<Vec<f32>>> {
        let mut states = Vec::new();
        let mut unwanted = tokens.len() - wanted;
        for batch in tokens.chunks(BATCH) {
            let skipped = unwanted.min(batch.len());
            unwanted -= skipped;
            let rows = self.pass(sequence, batch, skipped, caller)?;
            states.extend(rows.chunks(self.config.hidden_size).map(Vec::from));
            sequence.tokens.extend_from_slice(batch);
        }
        Ok(states)
    }

    /// Scores each token of the vocabulary as the next after the one with this hidden state.
    pub(crate) fn logits(&self, state: &[f32]) -> Result<Vec<f32>> {
        let mut logits = self.output_head.apply(&self.final_norm.apply(state))?;
        for logit in &mut logits {
            *logit /= self.config.logits_scaling;
        }
        Ok(logits)
    }

    /// Takes one batch through all layers. It stores the batch's keys and values in `sequence`, and
    /// returns the hidden states of its tokens but for the first `unwanted`.
    fn pass(
        &self,
        sequence: &mut Sequence,
        tokens: &[u32],
        unwanted: usize,
        caller: &Caller,
    ) -> Result<Vec<f32>> {
        let config = &self.config;
        let start = sequence.tokens.len();
        let angles: Vec<_> = (start..start + tokens.len())
            .map(|position| self.rope.at(position))
            .collect();
        let mut state = self.embeddings.rows(tokens)?;
        for value in &mut state {
            *value *= config.embedding_multiplier;
        }

        for (index, layer) in self.layers.iter().enumerate() {
            caller.check()?;
            let mut input = layer.attention_norm.apply(&state);

            let mut keys = layer.key.apply(&input)?;
            let values = layer.value.apply(&input)?;
            if config.has_rope(index) {
                rope::rotate(&mut keys, &angles);
            }
            let width = keys.len() / tokens.len();
            let of_each_token = keys.chunks(width).zip(values.chunks(width));
            for (position, (keys, values)) in (start..).zip(of_each_token) {
                sequence.put(index, position, keys, values);
            }

            // Later tokens need only the keys and values of the last layer. So the rest of that
            // layer is computed for the wanted tokens alone.
            let is_last_layer = index + 1 == self.layers.len();
            let skipped = if is_last_layer { unwanted } else { 0 };
            state.drain(..skipped * config.hidden_size);
            input.drain(..skipped * config.hidden_size);
            if state.is_empty() {
                break;
            }

            let mut queries = layer.query.apply(&input)?;
            if config.has_rope(index) {
                rope::rotate(&mut queries, &angles[skipped..]);
            }
            let gathered = attend(config, sequence, index, start + skipped, &queries);
            let change = layer.output.apply(&gathered)?;
            add(&mut state, &change, config.residual_multiplier);

            let change = layer.feed_forward(&state)?;
            add(&mut state, &change, config.residual_multiplier);
        }
        Ok(state)
    }
}
