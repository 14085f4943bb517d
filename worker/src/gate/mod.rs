//! The one gate that every call passes, whoever proposed it.
//!
//! [`Gate::check`] gives a verdict on a call. It makes these checks in order, and the first one
//! that refuses the call ends them:
//!
//! 1. `proposal`: the worker holds the tool, and the arguments fit its schema.
//! 2. `facts` and `policy`: the tool's facts have been looked up, the bound arguments have values, and
//!    no `deny_when` holds.
//! 3. `hold`, `provenance` and `precedent`: whether a person must approve the call, and whether
//!    the model has invented a value.
//! 4. `repeat`: whether the same write has been made already.
//! 5. `controls`: how many people must approve, and, with the store's help, the caps and the switch.
//!
//! Once the start of an allowed call is in the journal, [`Gate::release`] hands out the [`Permit`]
//! without which no tool can be called.

mod check;
mod controls;
mod export;
mod facts;
mod hold;
mod permit;
mod policy;
mod precedent;
mod proposal;
mod provenance;
mod recipients;
mod repeat;
pub(crate) mod untrusted;
mod verdict;

#[cfg(test)]
mod tests;

pub use check::Gate;
pub use controls::Controls;
pub use permit::{Permit, Release};
pub(crate) use proposal::MAX_CALLS_PER_STEP;
pub use verdict::{Gated, OnceKey};
