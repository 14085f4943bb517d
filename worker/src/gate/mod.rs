//! The one gate that every call passes, whoever proposed it.

mod check;
mod permit;
mod provenance;

pub use check::{Gate, Gated, OnceKey};
pub use permit::{Permit, Release};
pub(crate) use provenance::untrusted_parts;
