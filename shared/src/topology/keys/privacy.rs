//! The keys of `[privacy]`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::privacy::{self, Kind};

/// Which of customers' data is kept from hosted models, and which is not kept at all.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub struct Privacy {
    /// Models other than `local` see a stand-in for each such value. Tools and answers get the real
    /// one.
    pub mask: Vec<Kind>,
    /// Fields of tools' results that are masked too, such as `address` or `recipient.name`.
    pub mask_fields: Vec<String>,
    /// Such values are removed from messages and results before anything stores or sees them.
    pub drop: Vec<Kind>,
}

impl Privacy {
    /// Whether models are to see stand-ins for anything.
    pub fn masks(&self) -> bool {
        !self.mask.is_empty() || !self.mask_fields.is_empty()
    }

    /// Removes from a text what must not be kept.
    pub fn drop_from(&self, text: &mut String) {
        privacy::remove(text, &self.drop);
    }
}
