//! Gives each row of a batch an idempotency key, so that running a file again repeats no row.
//!
//! A key is made from what the row asks and not from where it stands. It therefore stays the same
//! when the file is renamed, sorted or saved in another format, or when other rows are edited.
//! Stores hold these keys, so what goes into them must not change.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::row::Row;
use crate::args::RequestOptions;
use crate::output::unquoted;

/// Makes the keys of one file's rows, in their order.
pub(super) struct Keys {
    /// The name of the topology's file. A rehearsal under another topology may share the store,
    /// and must not count as the real run.
    topology: String,
    /// How many rows so far have had each digest. Two identical rows are two requests.
    counts: HashMap<u128, usize>,
}

impl Keys {
    pub(super) fn new(config: &Path) -> Self {
        Self {
            topology: config.file_name().unwrap_or_default().display().to_string(),
            counts: HashMap::new(),
        }
    }

    /// The key of the next row. `defaults` fills in what the row leaves out.
    pub(super) fn next(&mut self, row: &Row, defaults: &RequestOptions) -> String {
        // Values count as text, since a CSV file has nothing else.
        let mut context: BTreeMap<_, _> = defaults.context.iter().cloned().collect();
        for (key, value) in row.context.iter().flatten() {
            let mut value = value.clone();
            value.sort_all_objects();
            context.insert(key.clone(), unquoted(&value));
        }
        let asked = json!([
            self.topology,
            row.id.as_ref().map(unquoted),
            row.input.trim(),
            context,
            row.conversation.as_ref().or(defaults.conversation.as_ref()),
            row.worker.as_ref().or(defaults.worker.as_ref()),
        ]);
        let mut start = [0; size_of::<u128>()];
        start.copy_from_slice(&Sha256::digest(asked.to_string())[..size_of::<u128>()]);
        let digest = u128::from_be_bytes(start);

        let count = self.counts.entry(digest).or_default();
        *count += 1;
        format!("batch {digest:x} {count}")
    }
}
