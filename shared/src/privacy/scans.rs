//! Remembers where a run's texts have personal data.
//!
//! Each request to a model holds the earlier messages and results again, and to search a text
//! costs many times more than to recognise it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use sha2::{Digest, Sha256};

use super::find::{Found, find};
use super::kind::Kind;

/// What the searches of one run have left for the next. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct Scans(Arc<Mutex<Known>>);

#[derive(Debug, Default)]
struct Known {
    /// What has been found in each text, by a digest of the text and the kinds.
    found: HashMap<[u8; 32], Vec<Found>>,
    /// Most requests of a run have the same values as the one before.
    last_searcher: Option<Arc<Searcher>>,
}

/// Finds all its patterns at once.
#[derive(Debug)]
pub(super) struct Searcher {
    pub automaton: AhoCorasick,
    pub patterns: Vec<String>,
}

impl Scans {
    /// What [`find`] gives.
    pub(super) fn find(&self, text: &str, kinds: &[Kind]) -> Vec<Found> {
        let mut digest = Sha256::new_with_prefix(kinds.len().to_le_bytes());
        for kind in kinds {
            digest.update([*kind as u8]);
        }
        let key = digest.chain_update(text).finalize().into();
        self.lock()
            .found
            .entry(key)
            .or_insert_with(|| find(text, kinds))
            .clone()
    }

    /// A searcher for these patterns.
    pub(super) fn searcher(&self, patterns: Vec<String>) -> Arc<Searcher> {
        let mut known = self.lock();
        if let Some(last) = &known.last_searcher
            && last.patterns == patterns
        {
            return last.clone();
        }
        // This kind is the quickest to build, and each is used for only a few texts.
        let automaton = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(&patterns)
            .expect("results are bounded far below the automaton's limits");
        let searcher = Arc::new(Searcher {
            automaton,
            patterns,
        });
        known.last_searcher = Some(searcher.clone());
        searcher
    }

    fn lock(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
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

    #[test]
    fn a_searcher_serves_again_only_for_the_same_patterns() {
        let scans = Scans::default();
        let first = scans.searcher(vec!["ana".into()]);
        assert!(Arc::ptr_eq(&first, &scans.searcher(vec!["ana".into()])));
        let second = scans.searcher(vec!["ana".into(), "lin".into()]);
        assert!(second.automaton.is_match("lin"));
    }
}
