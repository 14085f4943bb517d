//! Long-term memory: what a worker did for one customer.
#![allow(missing_docs)]

use std::time::SystemTime;

use reach_shared::json::{self, Object};
use reach_shared::time;
use serde::Serialize;
use serde_json::json;

/// The summary of one finished task.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Memory {
    /// Its number.
    pub id: i64,
    /// The worker that has it.
    pub worker: String,
    /// The context of its run.
    pub context: serde_json::Map<String, serde_json::Value>,
    /// That run.
    pub run: String,
    /// What was asked, done and answered.
    pub text: String,
    /// It is of a tainted conversation, and taints those that recall it.
    pub tainted: bool,
    /// When it was made.
    #[serde(serialize_with = "time::rfc3339")]
    #[schemars(with = "String")]
    pub created_at: SystemTime,
}

impl Memory {
    /// For the store, which cannot name the fields of a type that may gain more.
    #[doc(hidden)]
    pub fn stored(
        id: i64,
        worker: String,
        context: Object,
        run: String,
        text: String,
        tainted: bool,
        created_at: SystemTime,
    ) -> Self {
        Self {
            id,
            worker,
            context,
            run,
            text,
            tainted,
            created_at,
        }
    }
}

#[derive(Debug, Clone)]
pub struct NewMemory {
    pub shelf: String,
    pub worker: String,
    pub context: Object,
    pub text: String,
    /// The part of the text that it is found by.
    pub gist: String,
    pub tainted: bool,
    pub embedding: Option<Embedding>,
}

#[derive(Debug, Clone)]
pub struct Embedding {
    /// Only vectors of one model can be compared.
    pub model: String,
    pub vector: Vec<f32>,
}

impl Embedding {
    pub fn similarity(&self, stored: impl ExactSizeIterator<Item = f32>) -> f64 {
        let (mut product, mut own, mut other, fits) =
            (0.0, 0.0, 0.0, stored.len() == self.vector.len());
        for (a, b) in self.vector.iter().zip(stored) {
            (product, own, other) = (product + a * b, own + a * a, other + b * b);
        }
        if fits {
            f64::from(product / (own * other).sqrt())
        } else {
            0.0
        }
    }
}

/// Names one worker's memories for one scope value, if the context has one.
pub fn memory_shelf(worker: &str, scope: &str, context: &Object) -> Option<String> {
    let value = context
        .get(scope)
        .filter(|value| !value.is_null() && *value != "")?;
    Some(json::digest(&json!([worker, scope, json::text(value)])))
}
