//! The checks that span keys: every name must lead somewhere, and no two keys may conflict.
//!
//! What is wrong with one key alone is refused earlier, when the key is deserialized. Each check
//! here is a function that looks at one part of the file and adds to a
//! [`Faults`](crate::topology::fault::Faults). [`all::check_all`] calls them all.

pub(super) mod all;
pub(super) mod arguments;
mod backend;
mod bound;
mod caps;
mod channel;
mod common;
mod coordinator;
mod customer;
mod expressions;
mod facts;
mod knowledge;
mod model;
mod service;
mod tool;
pub(super) mod tool_count;
mod worker;
mod written_queries;
