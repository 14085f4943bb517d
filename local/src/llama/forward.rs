//! The forward pass.
//!
//! Each token is embedded as a hidden state. Every layer then adds two things to that state: what
//! the token gathers from those before it (attention), and the output of a small network of its
//! own (feed-forward). A token's final state gives the scores, or logits, of the next token.
//!
//! One pass can read tokens of several sequences. They share the matrix products, which is where
//! the time goes, and each attends only to its own sequence.

use rayon::prelude::*;

use super::config::Config;
use super::layer::Layer;
use super::rope::{self, Angles, Rope};
use super::tensors::Tensors;
use crate::caller::Caller;
use crate::error::Result;
use crate::math::attention::{Attention, Sight};
use crate::math::cpu::Processor;
use crate::math::matrix::{Input, Matrix};
use crate::math::ops::{Norm, add};
use crate::math::sequence::Sequence;

/// A model's weights. They never change, and all that a request computes is in its [`Sequence`].
pub(crate) struct Llama {
    pub config: Config,
    processor: Processor,
    embeddings: Matrix,
    rope: Rope,
    attention: Attention,
    layers: Vec<Layer>,
    final_norm: Norm,
    /// Turns a final hidden state into logits. Without one, the embeddings do.
    output_head: Option<Matrix>,
}

/// What one sequence reads in a pass.
pub(crate) struct Part<'a> {
    pub sequence: &'a mut Sequence,
    /// There is at least one.
    pub tokens: Vec<u32>,
    /// For so many of the last tokens, the scores of the next one are wanted.
    pub wanted: usize,
}

/// The tokens that are on their way through the layers, part after part.
#[derive(Default)]
struct Rows {
    state: Vec<f32>,
    angles: Vec<Angles>,
    /// How many of each part's last tokens are among them.
    counts: Vec<usize>,
}

impl Llama {
    pub(crate) fn new(config: Config, mut tensors: Tensors, processor: Processor) -> Result<Self> {
        let embeddings = tensors.matrix("model.embed_tokens.weight")?;
        let final_norm = Norm {
            scale: tensors.vector("model.norm.weight")?,
            epsilon: config.rms_norm_eps,
        };
        let output_head = if config.tie_word_embeddings {
            None
        } else {
            Some(tensors.matrix("lm_head.weight")?)
        };
        let mut layers = Vec::new();
        for number in 0..config.num_hidden_layers {
            layers.push(Layer::new(number, &config, &mut tensors)?);
        }
        Ok(Self {
            rope: Rope::new(&config),
            attention: Attention {
                cpu: processor.cpu,
                heads: config.num_attention_heads,
                scale: config.attention_scale(),
            },
            config,
            processor,
            embeddings,
            layers,
            final_norm,
            output_head,
        })
    }

    /// Appends each part's tokens to its sequence, and gives the wanted scores, part after part.
    ///
    /// If the caller leaves meanwhile, the sequences keep the tokens that they had.
    pub(crate) fn pass(&self, parts: &mut [Part], caller: &Caller) -> Result<Vec<Vec<f32>>> {
        let scores = self.processor.run(|| {
            let mut rows = self.embed(parts);
            for number in 0..self.layers.len() {
                caller.check()?;
                self.apply_layer(number, parts, &mut rows);
            }
            Ok(self.scores(&rows.state))
        })?;
        for part in parts {
            part.sequence.tokens.extend(&part.tokens);
        }
        Ok(scores)
    }

    fn embed(&self, parts: &[Part]) -> Rows {
        let mut rows = Rows::default();
        for part in parts {
            for (position, token) in (part.sequence.tokens.len()..).zip(&part.tokens) {
                rows.state.extend(self.embeddings.row(*token as usize));
                rows.angles.push(self.rope.at(position));
            }
            rows.counts.push(part.tokens.len());
        }
        for value in &mut rows.state {
            *value *= self.config.embedding_multiplier;
        }
        rows
    }

    /// Stores the layer's keys and values in the sequences, and adds its changes to the state.
    fn apply_layer(&self, number: usize, parts: &mut [Part], rows: &mut Rows) {
        let config = &self.config;
        let cpu = self.processor.cpu;
        let layer = &self.layers[number];

        let normed = layer.attention_norm.apply(&rows.state);
        let input = Input::new(cpu, &normed, config.hidden_size);
        let mut keys = layer.key.apply(&input);
        let values = layer.value.apply(&input);
        if config.has_rope(number) {
            rope::rotate(&mut keys, &rows.angles);
        }
        let of_each_part = rows.by_part(&keys).into_iter().zip(rows.by_part(&values));
        for (part, (keys, values)) in parts.iter_mut().zip(of_each_part) {
            let first_position = part.sequence.tokens.len();
            part.sequence.put(number, first_position, keys, values);
        }

        // Later tokens need only the keys and values of the last layer. So the rest of that layer
        // is computed for the wanted tokens alone.
        let mut queries = if number + 1 < self.layers.len() {
            layer.query.apply(&input)
        } else {
            *rows = rows.only_wanted(parts);
            if rows.state.is_empty() {
                return;
            }
            let normed = layer.attention_norm.apply(&rows.state);
            let input = Input::new(cpu, &normed, config.hidden_size);
            layer.query.apply(&input)
        };
        if config.has_rope(number) {
            rope::rotate(&mut queries, &rows.angles);
        }
        let gathered = self.attend(number, parts, rows, &queries);
        let width = gathered.len() / rows.angles.len();
        let change = layer.output.apply(&Input::new(cpu, &gathered, width));
        add(&mut rows.state, &change, config.residual_multiplier);

        let change = layer.feed_forward(cpu, &rows.state);
        add(&mut rows.state, &change, config.residual_multiplier);
    }

    fn attend(&self, layer: usize, parts: &[Part], rows: &Rows, queries: &[f32]) -> Vec<f32> {
        let queries = rows.by_part(queries);
        let attend_in_part = |(index, part): (usize, &Part)| {
            let end = part.sequence.tokens.len() + part.tokens.len();
            let first_position = end - rows.counts[index];
            let sight = Sight::Earlier { first_position };
            self.attention
                .apply(part.sequence, layer, sight, queries[index])
        };
        let gathered: Vec<_> = parts.par_iter().enumerate().map(attend_in_part).collect();
        gathered.concat()
    }

    /// For each final state, scores every token of the vocabulary as the next.
    fn scores(&self, states: &[f32]) -> Vec<Vec<f32>> {
        if states.is_empty() {
            return Vec::new();
        }
        let normed = self.final_norm.apply(states);
        let input = Input::new(self.processor.cpu, &normed, self.config.hidden_size);
        let head = self.output_head.as_ref().unwrap_or(&self.embeddings);
        let mut logits = head.apply(&input);
        for logit in &mut logits {
            *logit /= self.config.logits_scaling;
        }
        let of_each_state = logits.chunks(self.config.vocab_size);
        of_each_state.map(Vec::from).collect()
    }
}

impl Rows {
    /// Divides what has a row for each of these tokens among the parts.
    fn by_part<'a, T>(&self, mut values: &'a [T]) -> Vec<&'a [T]> {
        let width = values.len() / self.angles.len();
        let mut parts = Vec::with_capacity(self.counts.len());
        for count in &self.counts {
            let (of_part, rest) = values.split_at(count * width);
            parts.push(of_part);
            values = rest;
        }
        parts
    }

    /// The tokens whose scores are wanted.
    fn only_wanted(&self, parts: &[Part]) -> Self {
        let width = self.state.len() / self.angles.len();
        let states = self.by_part(&self.state);
        let angles = self.by_part(&self.angles);
        let mut wanted = Self::default();
        for (index, part) in parts.iter().enumerate() {
            let skipped = part.tokens.len() - part.wanted;
            wanted.state.extend(&states[index][skipped * width..]);
            wanted.angles.extend_from_slice(&angles[index][skipped..]);
            wanted.counts.push(part.wanted);
        }
        wanted
    }
}
