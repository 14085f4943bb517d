//! The values of one conversation that a hosted model must not see, and what it sees instead.
//!
//! Values are first collected from everything at hand, and then replaced wherever they occur. So a
//! number that only its label gave away is masked in a call's arguments too, where it has none.
//!
//! A stand-in is a digest of its value under the conversation's key. It is therefore the same in
//! every request, with no table to store, and says nothing to anyone who lacks the key.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{Bound, Range};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::find::find;
use super::kind::Kind;
use super::labels::pattern;
use super::scans::{Scans, Searcher};
use crate::json;

/// How many hexadecimal digits of its digest a stand-in has.
const DIGEST_CHARS: usize = 8;
/// The lengths, in bytes, of a part of a value that is worth masking where a text was cut.
const PART_BYTES: Range<usize> = 4..200;

static STAND_IN: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"\[[a-z0-9-]+-[0-9a-f]{{{DIGEST_CHARS}}}\]")));

/// The first stand-in in any text of a value.
pub fn stand_in_within(value: &Value) -> Option<&str> {
    let mut texts = json::leaves(value).filter_map(Value::as_str);
    texts.find_map(|text| Some(STAND_IN.find(text)?.as_str()))
}

/// A value that is known to be personal. Journals hold these, so fields may only be added.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MaskedValue {
    /// What its stand-in calls it.
    pub label: String,
    /// The value itself.
    pub value: String,
}

/// One way in which a value can be written in a prompt.
struct Spelling {
    value: String,
    /// What the stand-in calls it: a kind, or the name of a field.
    label: String,
    /// Where the value stands within the spelling. A short one is known only after its key.
    place: Range<usize>,
}

/// Collects personal values, replaces them in texts, and puts them back.
pub struct StandIns {
    key: String,
    kinds: Vec<Kind>,
    scans: Scans,
    spellings: BTreeMap<String, Spelling>,
    /// It finds all `spellings` at once, and is made again after one has been added.
    searcher: Option<Arc<Searcher>>,
    /// The value behind each stand-in that has been written. No other is ever put back.
    shown: HashMap<String, String>,
}

impl StandIns {
    /// Starts with no values. `key` is the conversation's.
    pub fn new(key: &str, kinds: &[Kind]) -> Self {
        Self {
            key: key.into(),
            kinds: kinds.into(),
            scans: Scans::default(),
            spellings: BTreeMap::new(),
            searcher: None,
            shown: HashMap::new(),
        }
    }

    /// Has it search no text that is among these `scans` already.
    #[must_use]
    pub(crate) fn sharing(self, scans: &Scans) -> Self {
        Self {
            scans: scans.clone(),
            ..self
        }
    }

    /// Collects the values of a text that are of one of the kinds.
    pub fn collect(&mut self, text: &str) {
        for found in self.scans.find(text, &self.kinds) {
            self.add(&text[found.place], found.kind.label());
        }
    }

    /// Collects a value that was found in another run.
    pub(crate) fn add_known(&mut self, masked: &MaskedValue) {
        self.add(&masked.value, &masked.label);
    }

    /// Whether this value has been collected.
    pub fn has(&self, masked: &MaskedValue) -> bool {
        self.spellings.contains_key(&masked.value)
    }

    /// The values that occur in any text of `contents`, but for those known only after their key.
    pub fn within(mut self, contents: &Value) -> Vec<MaskedValue> {
        let mut values = BTreeSet::new();
        for leaf in json::leaves(contents) {
            let mut text = json::text(leaf).into_owned();
            self.replace(&mut text, |spelling, _place| {
                if spelling.place.start == 0 {
                    values.insert(MaskedValue {
                        label: spelling.label.clone(),
                        value: spelling.value.clone(),
                    });
                }
                None
            });
        }
        values.into_iter().collect()
    }

    /// Collects all that a tool's result has under these fields.
    pub(crate) fn collect_fields(&mut self, result: &Value, fields: &[String]) {
        self.collect_under(result, fields, &mut Vec::new(), None);
    }

    /// `label` is that of the named field that `value` is, or is a part of.
    fn collect_under<'a>(
        &mut self,
        value: &'a Value,
        fields: &[String],
        path: &mut Vec<&'a str>,
        label: Option<&str>,
    ) {
        match value {
            Value::Array(items) => {
                for item in items {
                    self.collect_under(item, fields, path, label);
                }
            }
            Value::Object(children) => {
                for (key, child) in children {
                    path.push(key);
                    let is_named = fields.iter().any(|field| names(field, path));
                    let own_label = is_named.then(|| label_of(key));
                    self.collect_under(child, fields, path, label.or(own_label.as_deref()));
                    path.pop();
                }
            }
            Value::String(_) | Value::Number(_) => {
                if let Some(label) = label {
                    self.add_field(path.last().unwrap_or(&""), value, label);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// A short value, such as a house number or `DE`, means something else in most places. So it is
    /// masked only after its key.
    fn add_field(&mut self, key: &str, value: &Value, label: &str) {
        let text = json::text(value);
        let least_bytes = if text.contains(char::is_alphabetic) {
            3
        } else {
            5
        };
        if text.len() >= least_bytes && text.chars().count() > 1 {
            return self.add(&text, label);
        }
        if text.trim().is_empty() {
            return;
        }

        let quote = if value.is_string() { "\"" } else { "" };
        for colon in [":", ": "] {
            let before = format!("{}{colon}{quote}", json!(key));
            let spelling = Spelling {
                value: text.to_string(),
                label: label.into(),
                place: before.len()..before.len() + text.len(),
            };
            self.insert(format!("{before}{text}{quote}"), spelling);
        }
    }

    /// Adds a value as it is, and as JSON spells it.
    fn add(&mut self, value: &str, label: &str) {
        let known = self.spellings.get(value);
        if known.is_some_and(|known| known.value == value) {
            return;
        }
        for written in [value.to_owned(), escaped(value)] {
            let spelling = Spelling {
                value: value.into(),
                label: label.into(),
                place: 0..written.len(),
            };
            self.insert(written, spelling);
        }
    }

    /// The first label of a value stands, so that its stand-in does not change.
    fn insert(&mut self, written: String, spelling: Spelling) {
        self.spellings.entry(written).or_insert_with(|| {
            self.searcher = None;
            spelling
        });
    }

    /// Collects what is left of a value where a text has been cut through it: at the end of a line
    /// or a result, and at the start of a result's next page.
    pub(super) fn collect_parts(&mut self, text: &str) {
        if self.spellings.is_empty() {
            return;
        }
        let mut parts = Vec::new();
        for line in text.split(['\n', '<']) {
            parts.extend(self.start_of_a_value(line));
        }
        // A page is a message of its own, which opens with its result's tag.
        if let Some((_tag, page)) = text.split_once("\">") {
            parts.extend(self.end_of_a_value(page));
        }
        for part in parts {
            self.add(&part.value, &part.label);
        }
    }

    /// The longest end of a text with which some value begins.
    ///
    /// One plain word does not count. Most lines were never cut, and "my order" at the end of one is
    /// no part of `orders@example.com`.
    fn start_of_a_value(&self, text: &str) -> Option<Spelling> {
        let from = text.ceil_char_boundary(text.len().saturating_sub(PART_BYTES.end));
        for (offset, _) in text[from..].char_indices() {
            let part = &text[from + offset..];
            let is_one_word = part.trim().chars().all(|c| c.is_ascii_alphabetic());
            if part.len() < PART_BYTES.start || is_one_word || splits_a_word(text, from + offset) {
                continue;
            }
            let after = (Bound::Included(part), Bound::Unbounded);
            if let Some((written, whole)) = self.spellings.range::<str, _>(after).next()
                && written.starts_with(part)
                && whole.place.start == 0
            {
                return Some(whole.part(part));
            }
        }
        None
    }

    /// The longest start of a text with which some value ends, other than all of it.
    fn end_of_a_value(&self, text: &str) -> Option<Spelling> {
        let mut longest: Option<Spelling> = None;
        for (written, whole) in &self.spellings {
            let mut ends = written.char_indices().skip(1).map(|(at, _)| &written[at..]);
            if let Some(part) = ends.find(|part| text.starts_with(part))
                && whole.place.start == 0
                && part.len() >= PART_BYTES.start
                && longest
                    .as_ref()
                    .is_none_or(|known| known.value.len() < part.len())
            {
                longest = Some(whole.part(part));
            }
        }
        longest
    }

    /// Puts a stand-in in the place of each value that has been collected.
    pub(super) fn hide(&mut self, text: &mut String) {
        let key = self.key.clone();
        let mut shown = Vec::new();
        self.replace(text, |spelling, _place| {
            let digest = json::digest(&json!([key, spelling.value]));
            let name = format!("{}-{}", spelling.label, &digest[..DIGEST_CHARS]);
            let stand_in = format!("[{name}]");
            shown.push((name, spelling.value.clone()));
            Some(stand_in)
        });
        self.shown.extend(shown);
    }

    /// Puts its label, such as `[address]`, in the place of each value that this text alone would
    /// not give away: a named field, or a number that only its key showed to be a phone's.
    ///
    /// It is for text that leaves the conversation. Its other values are found again by their form.
    pub fn remove_unfindable(&mut self, text: &mut String) {
        self.collect_parts(text);
        let findable = find(text, &self.kinds);
        self.replace(text, |spelling, place| {
            let is_findable = findable
                .iter()
                .any(|found| found.place.start <= place.start && place.end <= found.place.end);
            (!is_findable).then(|| format!("[{}]", spelling.label))
        });
    }

    /// Replaces whole occurrences from the left. Of two that begin together, the longer wins.
    fn replace(
        &mut self,
        text: &mut String,
        mut with: impl FnMut(&Spelling, Range<usize>) -> Option<String>,
    ) {
        if self.spellings.is_empty() {
            return;
        }
        let searcher = self.searcher.get_or_insert_with(|| {
            self.scans
                .searcher(self.spellings.keys().cloned().collect())
        });
        let mut hits: Vec<_> = searcher
            .automaton
            .find_overlapping_iter(text.as_str())
            .filter(|hit| !splits_a_word(text, hit.start()) && !splits_a_word(text, hit.end()))
            .collect();
        hits.sort_by_key(|hit| (hit.start(), std::cmp::Reverse(hit.end())));

        let mut replaced = String::with_capacity(text.len());
        let mut from = 0;
        for hit in hits {
            let spelling = &self.spellings[&searcher.patterns[hit.pattern().as_usize()]];
            if hit.start() >= from
                && let Some(replacement) = with(spelling, hit.range())
            {
                replaced += &text[from..hit.start() + spelling.place.start];
                replaced += &replacement;
                from = hit.start() + spelling.place.end;
            }
        }
        *text = replaced + &text[from..];
    }

    /// Puts the values back in the place of their stand-ins, with or without the brackets.
    pub(super) fn restore(&self, text: &mut String, is_json: bool) {
        for (name, value) in &self.shown {
            if text.contains(name) {
                let value = if is_json {
                    escaped(value)
                } else {
                    value.clone()
                };
                *text = text
                    .replace(&format!("[{name}]"), name)
                    .replace(name, &value);
            }
        }
    }
}

impl Spelling {
    /// A part of this value, as a value of its own.
    fn part(&self, part: &str) -> Self {
        Self {
            value: part.into(),
            label: self.label.clone(),
            place: 0..part.len(),
        }
    }
}

/// Whether a field, given by its key or by the last keys of its path, is the one at `path`.
fn names(field: &str, path: &[&str]) -> bool {
    let keys: Vec<&str> = field.split('.').collect();
    path.last() == Some(&field) || path.ends_with(&keys)
}

/// A field's key in characters that no model escapes or translates.
fn label_of(key: &str) -> String {
    let words: Vec<&str> = key.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    match words.join("-").trim_matches('-') {
        "" => "field".into(),
        label => label.to_ascii_lowercase(),
    }
}

/// A text as it stands between the quotes of a JSON string.
fn escaped(text: &str) -> String {
    let quoted = json!(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Whether letters, or digits, stand on both sides of this byte. A number may hang on its label,
/// and the letter of an escape such as `\n` is none.
fn splits_a_word(text: &str, at: usize) -> bool {
    let (before, after) = text.as_bytes().split_at(at);
    match (before, after) {
        ([.., b'\\', b'n' | b'r' | b't'], _) => false,
        ([.., last], [next, ..]) => {
            (last.is_ascii_digit() && next.is_ascii_digit())
                || (last.is_ascii_alphabetic() && next.is_ascii_alphabetic())
        }
        _ => false,
    }
}
