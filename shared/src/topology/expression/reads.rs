//! What a rule or template names.
//!
//! The checks compare it with what exists, so that a misspelt name is an error at load. Evaluation
//! uses it to ask only for the variables that are needed.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

/// What one rule or template names.
#[derive(Debug, Clone, Default)]
pub struct Reads {
    /// The variables, and the names under `[define]`. Those that a macro binds are not among them.
    pub variables: BTreeSet<String>,
    /// The key, if the whole rule is `context.key`.
    pub only_context: Option<String>,
    /// Whether a closure is involved, which may read any field of any variable.
    pub is_opaque: bool,
    /// The variables that are also read as a whole, and not only by the names of their fields.
    pub(crate) whole: BTreeSet<String>,
    /// Each `variable.field`.
    pub(crate) fields: BTreeSet<Field>,
    /// Each `results.name.field`, with the stage or worker as the owner.
    pub(crate) results: BTreeSet<Field>,
    /// The names that the `tool` of one of `calls` is compared with.
    pub(crate) tools: BTreeSet<String>,
    /// What keys of `context` are used as, as far as the rule shows that.
    pub(crate) context: BTreeMap<String, BTreeSet<Kind>>,
    /// The same for plain names, since a definition may stand for a key of `context`.
    pub(crate) names: BTreeMap<String, BTreeSet<Kind>>,
    /// The name, if the whole rule is one.
    pub(crate) only_name: Option<String>,
}

/// A field that is read, written `owner.name`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Field {
    pub owner: String,
    pub name: String,
}

impl Field {
    fn new(owner: &str, name: &str) -> Self {
        Self {
            owner: owner.into(),
            name: name.into(),
        }
    }
}

/// What a rule uses a value as.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// It is a condition, or is compared with `true` or `false`.
    Flag,
    /// It is compared with a number.
    Number,
    /// It is compared with a text.
    Text,
}

impl Reads {
    /// Records that `a.b.c` is read, given as its names.
    pub(super) fn add_path(&mut self, path: &[&str]) {
        if let [variable, ..] = *path {
            self.variables.insert(variable.into());
        }
        if let [variable] = *path {
            self.whole.insert(variable.into());
        }
        if let [variable, field, ..] = *path {
            self.fields.insert(Field::new(variable, field));
        }
        if let ["results", name, field, ..] = *path {
            self.results.insert(Field::new(name, field));
        }
    }

    /// Adds what another template names.
    pub(super) fn add_template(&mut self, other: &Self) {
        self.variables.extend(other.variables.iter().cloned());
        self.whole.extend(other.whole.iter().cloned());
        self.fields.extend(other.fields.iter().cloned());
        self.results.extend(other.results.iter().cloned());
    }

    /// The fields that are read of one variable.
    pub fn fields_of<'a>(&'a self, variable: &'a str) -> impl Iterator<Item = &'a str> {
        self.fields
            .iter()
            .filter(move |field| field.owner == variable)
            .map(|field| field.name.as_str())
    }

    /// These reads, with the variables and fields that are read by way of the `[define]` table.
    #[must_use]
    pub fn through(&self, definitions: &IndexMap<String, impl AsRef<Self>>) -> Self {
        let mut all = self.clone();
        // A definition may use only those above it, so one pass from the bottom finds them all.
        for (name, definition) in definitions.iter().rev() {
            if all.variables.contains(name) {
                let reads = definition.as_ref();
                all.variables.extend(reads.variables.iter().cloned());
                all.fields.extend(reads.fields.iter().cloned());
                all.is_opaque |= reads.is_opaque;
            }
        }
        all
    }
}
