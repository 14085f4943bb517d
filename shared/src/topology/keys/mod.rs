//! A type for each table of `agents.toml`, with [`file::File`] at the top.
//!
//! The doc comments on the types that derive `JsonSchema` become the descriptions that editors
//! show, so they are written for users. After changing one, run the test of `agents.schema.json`
//! with `REACH_UPDATE_SCHEMA=1`. A new key also needs its line in `docs/agents-toml.md`.

pub(super) mod backend;
pub(super) mod cap;
pub(super) mod channel;
pub(super) mod coordinator;
pub(super) mod database;
pub(super) mod day;
pub(super) mod fact;
pub(super) mod file;
pub(super) mod http;
pub(super) mod knowledge;
pub(super) mod learning;
pub(super) mod limits;
pub(super) mod locale;
pub(super) mod model;
pub(super) mod privacy;
pub(super) mod schedule;
pub(super) mod service;
pub(super) mod source;
pub(super) mod tool;
pub(super) mod worker;
