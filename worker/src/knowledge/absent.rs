//! Takes the place of this folder's modules in a build without the `knowledge` feature.

use std::path::Path;
use std::sync::Arc;

use reach_shared::article::{Found, Source, Survey};
use reach_shared::journal::state::Ledger;
use reach_shared::topology::{Knowledge, Privacy, Topology};
use tokio::time::Instant;

use crate::model::{Embedder, OnProgress};
use crate::tool::needs_feature;

/// Fails, since this build cannot read articles.
pub fn survey(_settings: &Knowledge, _folder: &Path) -> Result<Survey, String> {
    Err(needs_feature("knowledge"))
}

/// There is no library in this build.
pub enum Library {}

impl Library {
    /// It cannot be called.
    pub async fn prepare(&self) -> Result<(), String> {
        match *self {}
    }

    /// It cannot be called.
    pub async fn search(
        &self,
        _query: &str,
        _to_embed: &str,
        _by: Option<Instant>,
    ) -> Result<Vec<Found>, String> {
        match *self {}
    }
}

/// The libraries of a build that has none.
pub struct Libraries;

impl Libraries {
    pub(crate) fn new(_: &Topology, _: Option<&Arc<Embedder>>, _: Option<OnProgress>) -> Self {
        Self
    }

    /// Fails with the feature to turn on.
    pub fn of_tool(&self, _name: &str) -> Result<Arc<Library>, String> {
        Err(needs_feature("knowledge"))
    }

    /// Does nothing.
    pub async fn prepare(&self) -> Result<(), String> {
        Ok(())
    }

    pub(crate) fn close(&self) {}

    /// No answer has sources.
    pub fn sources(
        &self,
        _ledger: &Ledger,
        _answer: &str,
        _privacy: &Privacy,
    ) -> Option<std::future::Ready<Vec<Source>>> {
        None
    }
}
