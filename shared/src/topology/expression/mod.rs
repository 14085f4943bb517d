pub(super) mod compile;
pub(super) mod ids;
pub(super) mod ownership;
pub mod reads;
pub mod rule;
pub(super) mod syntax;
pub mod template;
