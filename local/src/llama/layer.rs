//! The weights of one layer, and the steps that use them.

use super::config::Config;
use super::tensors::Tensors;
use crate::error::Result;
use crate::math::cpu::Cpu;
use crate::math::matrix::{Input, Matrix};
use crate::math::ops::{Norm, add_bias, apply_gates};

/// One layer: first its attention, and then its feed-forward network.
pub(super) struct Layer {
    pub attention_norm: Norm,
    pub query: Projection,
    pub key: Projection,
    pub value: Projection,
    pub output: Projection,
    feed_forward_norm: Norm,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

/// A matrix of the attention, with what some families add to it.
pub(super) struct Projection {
    matrix: Matrix,
    bias: Option<Vec<f32>>,
    /// Normalises each head of the product.
    head_norm: Option<Norm>,
}

impl Layer {
    /// Takes the tensors of the layer with this number.
    pub(super) fn new(number: usize, config: &Config, tensors: &mut Tensors) -> Result<Self> {
        let epsilon = config.rms_norm_eps;
        let name = |rest: &str| format!("model.layers.{number}.{rest}");
        let mut projection = |letter: char| -> Result<Projection> {
            let head_scale =
                tensors.optional_vector(&name(&format!("self_attn.{letter}_norm.weight")));
            Ok(Projection {
                matrix: tensors.matrix(&name(&format!("self_attn.{letter}_proj.weight")))?,
                bias: tensors.optional_vector(&name(&format!("self_attn.{letter}_proj.bias"))),
                head_norm: head_scale.map(|scale| Norm { scale, epsilon }),
            })
        };
        Ok(Self {
            query: projection('q')?,
            key: projection('k')?,
            value: projection('v')?,
            output: projection('o')?,
            attention_norm: Norm {
                scale: tensors.vector(&name("input_layernorm.weight"))?,
                epsilon,
            },
            feed_forward_norm: Norm {
                scale: tensors.vector(&name("post_attention_layernorm.weight"))?,
                epsilon,
            },
            gate: tensors.matrix(&name("mlp.gate_proj.weight"))?,
            up: tensors.matrix(&name("mlp.up_proj.weight"))?,
            down: tensors.matrix(&name("mlp.down_proj.weight"))?,
        })
    }

    /// Computes `down(up(x) * silu(gate(x)))`, known as SwiGLU, where `x` is the normed state.
    pub(super) fn feed_forward(&self, cpu: Cpu, state: &[f32]) -> Vec<f32> {
        let width = self.feed_forward_norm.scale.len();
        let tokens = state.len() / width;
        let normed = self.feed_forward_norm.apply(state);
        let input = Input::new(cpu, &normed, width);
        let mut inner = self.up.apply(&input);
        apply_gates(cpu, &mut inner, &self.gate.apply(&input));
        self.down
            .apply(&Input::new(cpu, &inner, inner.len() / tokens))
    }
}

impl Projection {
    pub(super) fn apply(&self, input: &Input) -> Vec<f32> {
        let mut product = self.matrix.apply(input);
        if let Some(bias) = &self.bias {
            add_bias(&mut product, bias);
        }
        match &self.head_norm {
            Some(norm) => norm.apply(&product),
            None => product,
        }
    }
}
