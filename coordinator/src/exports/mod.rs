//! The public types that the internal crates define, each with its example.
//!
//! An example needs a runtime, which those crates cannot start. So it stands here, and rustdoc puts
//! it before the type's own documentation.

pub(crate) mod outcomes;
pub(crate) mod records;
pub(crate) mod settings;
pub(crate) mod supplied;
