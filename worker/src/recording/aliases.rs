//! Names for the ids of runs and drafts.
//!
//! Those ids are random, and a model that withdraws a draft must repeat one. So a recording calls
//! them `<id 1>`, `<id 2>` and so on, in the order in which requests first show them.

use std::ops::Range;

use indexmap::IndexSet;

const RUN_PREFIX: &str = "run_";
/// How many hexadecimal digits follow the prefix in a run's id.
const RUN_DIGITS: usize = 24;

/// The ids that one trial's requests have shown so far.
#[derive(Default)]
pub(super) struct Aliases(IndexSet<String>);

impl Aliases {
    /// Puts its name in the place of each id.
    pub(super) fn hide(&mut self, text: &mut String) {
        while let Some(place) = first_id(text) {
            let (index, _is_new) = self.0.insert_full(text[place.clone()].to_owned());
            text.replace_range(place, &alias(index));
        }
    }

    /// The same for a reply. An id that the model has made up gets no name, since a playback could
    /// not put anything in its place.
    pub(super) fn hide_known(&self, text: &mut String) {
        let mut from = 0;
        while let Some(found) = first_id(&text[from..]) {
            let place = from + found.start..from + found.end;
            from = place.start + RUN_PREFIX.len();
            if let Some(index) = self.0.get_index_of(&text[place.clone()]) {
                text.replace_range(place, &alias(index));
            }
        }
    }

    /// Puts this trial's ids in the place of their names.
    pub(super) fn restore(&self, text: &mut String) {
        for (index, id) in self.0.iter().enumerate() {
            *text = text.replace(&alias(index), id);
        }
    }
}

fn alias(index: usize) -> String {
    format!("<id {}>", index + 1)
}

/// Where the first id of a run stands, with the number that makes it a draft's if one follows.
fn first_id(text: &str) -> Option<Range<usize>> {
    for (start, _) in text.match_indices(RUN_PREFIX) {
        let rest = &text[start + RUN_PREFIX.len()..];
        if rest.bytes().take_while(u8::is_ascii_hexdigit).count() != RUN_DIGITS {
            continue;
        }
        let mut end = start + RUN_PREFIX.len() + RUN_DIGITS;
        if let Some(number) = text[end..].strip_prefix('-') {
            let digits = number.bytes().take_while(u8::is_ascii_digit).count();
            if digits > 0 {
                end += "-".len() + digits;
            }
        }
        return Some(start..end);
    }
    None
}
