//! Finds customers' personal data in text, and removes or masks it.
//!
//! | File | Job |
//! |---|---|
//! | `find.rs` | Says where a text has a value of each [`Kind`] |
//! | `plain.rs` | Gives it the text in one spelling, whatever keyboard wrote it |
//! | `numbers.rs`, `shapes.rs`, `labels.rs` | Tell cards, phones and ids from other numbers |
//! | `scans.rs` | Remembers what was found, for the length of a run |
//! | `remove.rs` | Takes values out for good |
//! | `stand_ins.rs`, `masking.rs` | Put stand-ins into a model's request, and the values into its reply |

mod find;
mod kind;
mod labels;
mod masking;
mod numbers;
mod plain;
mod remove;
mod scans;
mod shapes;
mod stand_ins;

pub use find::{Found, find};
pub use kind::Kind;
pub use masking::Masking;
pub use remove::{remove, remove_from_value};
pub use scans::Scans;
pub use stand_ins::{MaskedValue, StandIns, stand_in_within};
