//! Tests of the plan. Each loads a topology from text and folds a few events, so none needs a
//! store, a model or a runtime.

mod delegation;
mod gathering;
mod notices;
mod pipelines;
mod questions;
mod ralph_plans;
mod splits;
mod support;
