//! The two small languages of a topology: [rules](rule) in CEL, and [templates](template) in Jinja.
//!
//! Both are compiled when the file is loaded, and both record what they [read](reads). So a
//! misspelt name is an error at load, and a run works out only the variables that are asked for.

mod analysis;
pub mod closure;
mod compile;
mod cut;
mod decimal;
mod ids;
mod jinja;
pub(crate) mod known;
mod money;
pub(super) mod ownership;
pub mod reads;
pub mod rule;
mod rule_arithmetic;
mod rule_text;
mod syntax;
pub mod template;
mod template_arithmetic;
mod template_operators;
