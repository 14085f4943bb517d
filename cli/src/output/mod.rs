//! Everything that the command prints.
//!
//! Results go to standard output and everything else to standard error, so that a script can read
//! the one while a person watches the other. `text` makes values fit for a terminal, `print` writes
//! them, and `outcome` lays out the results that several commands show.

mod evidence;
mod outcome;
mod print;
mod text;

pub(crate) use outcome::{inbox_item, outcome, outcome_line};
pub(crate) use print::{field, json, json_lines, json_or, line, list, note};
pub(crate) use text::{
    call, cost_suffix, error_text, local_time, mark, one_line, percent, plain, short, status,
    status_style, unquoted,
};
