//! BERT's weights and its forward pass.
//!
//! Unlike in Llama, each token attends to all others, positions are learnt vectors, and the state
//! is normalised after each change. The matrices are rounded to 8 bits as they are loaded.

use super::config::{Activation, Config};
use crate::error::{Error, Result};
use crate::math::attention::{Attention, Sight};
use crate::math::cpu::Cpu;
use crate::math::matrix::{BLOCK, Input, Matrix, quantise};
use crate::math::ops::{Norm, add, add_bias, gelu};
use crate::math::sequence::Sequence;
use crate::published::{self, PublishedTensor, PublishedTensors};

const WORDS: &str = "embeddings.word_embeddings.weight";

/// A model's weights.
pub(super) struct Bert {
    pub config: Config,
    /// The vectors of the vocabulary are most of a model, and a text needs few. So they stay on disk.
    words: PublishedTensor,
    /// For each position, its vector plus that of the first sentence.
    positions: Vec<f32>,
    first_norm: LayerNorm,
    attention: Attention,
    layers: Vec<Layer>,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    attention_norm: LayerNorm,
    up: Linear,
    down: Linear,
    feed_forward_norm: LayerNorm,
}

struct Linear {
    matrix: Matrix,
    bias: Vec<f32>,
}

/// Takes a row's mean away, normalises what is left, and adds a bias.
struct LayerNorm {
    norm: Norm,
    bias: Vec<f32>,
}

impl Bert {
    pub(super) fn new(config: Config, tensors: PublishedTensors, cpu: Cpu) -> Result<Self> {
        let prefix = if tensors.contains_key(WORDS) {
            String::new()
        } else {
            format!("{}.", config.model_type)
        };
        let loader = Loader {
            config: &config,
            tensors,
            prefix,
            cpu,
        };
        let width = config.hidden_size;
        let mut positions = loader.values(
            "embeddings.position_embeddings.weight",
            &[config.max_position_embeddings, width],
        )?;
        let sentences = loader.values(
            "embeddings.token_type_embeddings.weight",
            &[config.type_vocab_size.max(1), width],
        )?;
        add_bias(&mut positions, &sentences[..width]);

        let mut layers = Vec::new();
        for number in 0..config.num_hidden_layers {
            layers.push(loader.layer(number)?);
        }
        Ok(Self {
            words: loader.find(WORDS, &[config.vocab_size, width])?.clone(),
            positions,
            first_norm: loader.layer_norm("embeddings.LayerNorm")?,
            attention: Attention {
                cpu,
                heads: config.num_attention_heads,
                scale: (config.head_dim() as f32).sqrt().recip(),
            },
            layers,
            config,
        })
    }

    /// The final hidden state of each token, of which there is at least one.
    pub(super) fn states(&self, tokens: &[u32]) -> Result<Vec<f32>> {
        let width = self.config.hidden_size;
        let mut state = Vec::with_capacity(tokens.len() * width);
        for &token in tokens {
            let token = token as usize;
            if token >= self.config.vocab_size {
                let reason = "it has fewer tokens than its tokenizer";
                return Err(Error::bad_file(&self.words.path, reason));
            }
            state.extend(self.words.read(token * width..(token + 1) * width)?);
        }
        add(&mut state, &self.positions, 1.0);
        state = self.first_norm.apply(state);
        for layer in &self.layers {
            state = self.apply_layer(layer, state);
        }
        Ok(state)
    }

    fn apply_layer(&self, layer: &Layer, mut state: Vec<f32>) -> Vec<f32> {
        let config = &self.config;
        let cpu = self.attention.cpu;
        let tokens = state.len() / config.hidden_size;
        let through = |linear: &Linear, rows: &[f32]| linear.apply(cpu, rows, rows.len() / tokens);

        let mut sequence = Sequence::new(1, config.num_attention_heads, config.head_dim());
        let keys = through(&layer.key, &state);
        sequence.put(0, 0, &keys, &through(&layer.value, &state));
        let queries = through(&layer.query, &state);
        let sight = Sight::All { tokens };
        let gathered = self.attention.apply(&sequence, 0, sight, &queries);
        add(&mut state, &through(&layer.output, &gathered), 1.0);
        let mut state = layer.attention_norm.apply(state);

        let mut inner = through(&layer.up, &state);
        match config.hidden_act {
            Activation::Gelu => gelu(cpu, &mut inner),
            Activation::Relu => inner.iter_mut().for_each(|value| *value = value.max(0.0)),
        }
        add(&mut state, &through(&layer.down, &inner), 1.0);
        layer.feed_forward_norm.apply(state)
    }
}

impl Linear {
    fn apply(&self, cpu: Cpu, rows: &[f32], width: usize) -> Vec<f32> {
        let padded = in_whole_blocks(rows, width);
        let input = Input::new(cpu, &padded, width.next_multiple_of(BLOCK));
        let mut product = self.matrix.apply(&input);
        add_bias(&mut product, &self.bias);
        product
    }
}

/// Fills each row of `width` values up with zeros, to a whole number of blocks.
fn in_whole_blocks(rows: &[f32], width: usize) -> Vec<f32> {
    let mut padded = Vec::with_capacity(rows.len());
    for row in rows.chunks(width) {
        padded.extend_from_slice(row);
        padded.resize(padded.len().next_multiple_of(BLOCK), 0.0);
    }
    padded
}

impl LayerNorm {
    fn apply(&self, mut rows: Vec<f32>) -> Vec<f32> {
        for row in rows.chunks_mut(self.bias.len()) {
            let mean = row.iter().sum::<f32>() / row.len() as f32;
            for value in row {
                *value -= mean;
            }
        }
        let mut normed = self.norm.apply(&rows);
        add_bias(&mut normed, &self.bias);
        normed
    }
}

/// Reads a model's weights by their names.
struct Loader<'a> {
    config: &'a Config,
    tensors: PublishedTensors,
    prefix: String,
    cpu: Cpu,
}

impl Loader<'_> {
    fn layer(&self, number: usize) -> Result<Layer> {
        let name = |rest: &str| format!("encoder.layer.{number}.{rest}");
        let width = self.config.hidden_size;
        let inner = self.config.intermediate_size;
        Ok(Layer {
            query: self.linear(&name("attention.self.query"), width, width)?,
            key: self.linear(&name("attention.self.key"), width, width)?,
            value: self.linear(&name("attention.self.value"), width, width)?,
            output: self.linear(&name("attention.output.dense"), width, width)?,
            attention_norm: self.layer_norm(&name("attention.output.LayerNorm"))?,
            up: self.linear(&name("intermediate.dense"), inner, width)?,
            down: self.linear(&name("output.dense"), width, inner)?,
            feed_forward_norm: self.layer_norm(&name("output.LayerNorm"))?,
        })
    }

    fn linear(&self, module: &str, rows: usize, columns: usize) -> Result<Linear> {
        let weights = self.values(&format!("{module}.weight"), &[rows, columns])?;
        let padded = in_whole_blocks(&weights, columns);
        let columns = columns.next_multiple_of(BLOCK);
        Ok(Linear {
            matrix: Matrix::from_q8_0(&quantise(self.cpu, padded, columns), rows, columns),
            bias: self.values(&format!("{module}.bias"), &[rows])?,
        })
    }

    /// The first BERT models call a norm's scale and bias `gamma` and `beta`.
    fn layer_norm(&self, module: &str) -> Result<LayerNorm> {
        let vector =
            |name: &str| self.values(&format!("{module}.{name}"), &[self.config.hidden_size]);
        let either = |name, older| vector(name).or_else(|error| vector(older).or(Err(error)));
        Ok(LayerNorm {
            norm: Norm {
                scale: either("weight", "gamma")?,
                epsilon: self.config.layer_norm_eps,
            },
            bias: either("bias", "beta")?,
        })
    }

    fn values(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        self.find(name, shape)?.read(0..shape.iter().product())
    }

    fn find(&self, name: &str, shape: &[usize]) -> Result<&PublishedTensor> {
        published::find(&self.tensors, &format!("{}{name}", self.prefix), shape)
    }
}
