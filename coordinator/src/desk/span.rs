//! The stretch of time that one of the desk's reports covers.

use std::ops::Range;
use std::time::SystemTime;

use reach_shared::time::{self, Millis};

/// A stretch of time. The default is all time.
///
/// ```
/// # use agent_reach::example::{customer, DAY};
/// use std::time::SystemTime;
/// use agent_reach::desk::Span;
///
/// # agent_reach::example::run("", async |runtime| {
/// runtime.run(customer("Hello").conversation("chat-1")).await?;
/// let mut span = Span::default();
/// span.until = Some(SystemTime::now() - DAY);
/// assert_eq!(runtime.journal().desk().conversation_figures(span).await?.count, 0);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct Span {
    /// From this moment on.
    pub since: Option<SystemTime>,
    /// Before this moment.
    pub until: Option<SystemTime>,
}

impl Span {
    pub(super) fn millis(self) -> Range<Millis> {
        let start = self.since.map_or(0, time::from_system);
        start..self.until.map_or(Millis::MAX, time::from_system)
    }
}
