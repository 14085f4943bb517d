//! The tables and charts that go with an answer.
//!
//! A model only names a result and a form, which the journal keeps as a [`Shown`]. The runtime
//! makes the [`Exhibit`] from that result's own rows, so no model retypes a number.

mod chart;
mod series;
mod shape;

pub use shape::{Exhibit, ExhibitFile, ExhibitKind, Shown};
