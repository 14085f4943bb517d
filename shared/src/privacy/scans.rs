//! Remembers where a run's texts have personal data.
//!
//! Each request to a model holds the earlier messages and results again, and to search a text
//! costs many times more than to recognise it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use sha2::{Digest, Sha256};

use super::find::{Found, find};
use super::kind::Kind;

/// What has been found in each text, by a digest of the text and the kinds. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct Scans(Arc<Mutex<HashMap<[u8; 32], Vec<Found>>>>);

impl Scans {
    /// What [`find`] gives.
    pub(super) fn find(&self, text: &str, kinds: &[Kind]) -> Vec<Found> {
        let mut digest = Sha256::new_with_prefix(kinds.len().to_le_bytes());
        for kind in kinds {
            digest.update([*kind as u8]);
        }
        let key = digest.chain_update(text).finalize().into();
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known
            .entry(key)
            .or_insert_with(|| find(text, kinds))
            .clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_searched_again_for_other_kinds() {
        let scans = Scans::default();
        let text = "Write to ana@example.com.";
        for _ in 0..2 {
            assert_eq!(scans.find(text, &[Kind::Phone]), []);
            assert_eq!(scans.find(text, &[Kind::Email])[0].place, 9..24);
        }
    }
}
