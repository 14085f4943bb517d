//! A model's weights after they are read, and before each has its place in a layer.

use std::collections::HashMap;

use crate::error::{Error, Result};
use crate::math::matrix::Matrix;

/// One tensor.
pub(crate) enum Tensor {
    Matrix(Matrix),
    Vector(Vec<f32>),
}

/// The tensors of [`Config::tensors`](super::config::Config::tensors), by their names.
pub(crate) struct Tensors(pub HashMap<String, Tensor>);

impl Tensors {
    pub(super) fn matrix(&mut self, name: &str) -> Result<Matrix> {
        match self.0.remove(name) {
            Some(Tensor::Matrix(matrix)) => Ok(matrix),
            _ => Err(Error::internal(format!("{name} is missing"))),
        }
    }

    pub(super) fn vector(&mut self, name: &str) -> Result<Vec<f32>> {
        self.optional_vector(name)
            .ok_or_else(|| Error::internal(format!("{name} is missing")))
    }

    pub(super) fn optional_vector(&mut self, name: &str) -> Option<Vec<f32>> {
        match self.0.remove(name) {
            Some(Tensor::Vector(values)) => Some(values),
            _ => None,
        }
    }
}
