//! What is wrong with a topology, and under which key.
//!
//! A check knows keys, not lines. It adds each [`Fault`] to a [`Faults`], and the loader finds the
//! line of each when it makes the error.

/// One thing that is wrong with a topology.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    /// The path to the key at fault. A number picks an element of a list.
    pub keys: Vec<String>,
    /// What is wrong.
    pub message: String,
    /// What to do about it. It is empty if the message says enough.
    pub fix: String,
}

impl Fault {
    /// A fault under this path of keys.
    pub fn new(keys: &[&str], message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            keys: keys.iter().map(|key| (*key).to_owned()).collect(),
            message: message.into(),
            fix: fix.into(),
        }
    }
}

/// Collects faults, for a check that looks at one part of the file.
///
/// The keys that a check gives start inside its part. So a check does not know where that part
/// stands, and can serve for several.
pub(super) struct Faults<'a> {
    /// The path to the part.
    table: Vec<String>,
    found: &'a mut Vec<Fault>,
}

impl<'a> Faults<'a> {
    /// Collects into `found`, with keys that start at the top.
    pub(super) fn new(found: &'a mut Vec<Fault>) -> Self {
        Self {
            table: Vec::new(),
            found,
        }
    }

    /// The collector for the part under these keys.
    pub(super) fn under(&mut self, keys: &[impl AsRef<str>]) -> Faults<'_> {
        let mut table = self.table.clone();
        table.extend(keys.iter().map(|key| key.as_ref().to_owned()));
        Faults {
            table,
            found: self.found,
        }
    }

    /// The collector for one element of the list under `key`.
    pub(super) fn element(&mut self, key: &str, index: usize) -> Faults<'_> {
        self.under(&[key, &index.to_string()])
    }

    /// Adds a fault under these keys. With no keys, it is a fault of the part itself.
    pub(super) fn add(
        &mut self,
        keys: &[&str],
        message: impl Into<String>,
        fix: impl Into<String>,
    ) {
        self.push(Fault::new(keys, message, fix));
    }

    /// Adds a fault whose keys start inside the part.
    pub(super) fn push(&mut self, mut fault: Fault) {
        fault.keys = [self.table.clone(), fault.keys].concat();
        self.found.push(fault);
    }
}
