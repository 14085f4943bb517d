//! Tests of the events' stored form and of their fold. None needs a store, a model or a clock.

mod calls;
mod facts;
mod generate;
mod properties;
mod runs;
mod stored;
mod support;
mod tasks;
mod views;
