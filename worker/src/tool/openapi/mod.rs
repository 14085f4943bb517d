//! Reads the operations of an OpenAPI 3.0 or 3.1 document as HTTP tools.
//!
//! The topology's loader is given [`read_openapi`], and calls it for each `[openapi.NAME]` table.
//! What comes back are ordinary `http` tools, so nothing here takes part in a run.

mod arguments;
mod document;
mod operations;
mod security;

pub use operations::read_openapi;
