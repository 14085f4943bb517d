//! Searches a tool's help articles without a runtime, a store or a chat model.

use std::fmt;
use std::sync::Arc;

use reach_shared::article::Found;
use reach_worker::Library;

use crate::error::Error;

/// The help articles of one tool, indexed. [`RuntimeBuilder::knowledge`] gives one.
///
/// ```
/// use agent_reach::Knowledge;
///
/// # #[cfg(feature = "knowledge")]
/// # agent_reach::example::build(agent_reach::example::HELP, async |builder| {
/// let help: Knowledge = builder.knowledge("search_help").await?;
/// assert!(help.search("zebra").await?.is_empty());
/// # Ok(()) });
/// ```
///
/// [`RuntimeBuilder::knowledge`]: crate::RuntimeBuilder::knowledge
#[derive(Clone)]
pub struct Knowledge(pub(super) Arc<Library>);

impl Knowledge {
    /// Finds what the tool would: the passages for a query, best first, or none if none is relevant.
    ///
    /// ```
    /// # #[cfg(feature = "knowledge")]
    /// # agent_reach::example::build(agent_reach::example::HELP, async |builder| {
    /// let help = builder.knowledge("search_help").await?;
    /// assert_eq!(help.search("returns").await?[0].source, "help/returns.md");
    /// # Ok(()) });
    /// ```
    pub async fn search(&self, query: &str) -> Result<Vec<Found>, Error> {
        self.0
            .search(query, query, None)
            .await
            .map_err(Error::Internal)
    }
}

impl fmt::Debug for Knowledge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Knowledge").finish_non_exhaustive()
    }
}
