//! Tests of the gate, through `Gate::check` and `Gate::release`.

mod checks;
mod exports;
mod precedents;
mod properties;
mod provenance;
mod release;
mod repeats;
mod verdicts;
