//! Reads the audit from the store, whole or a page at a time.

use reach_shared::journal::outcome::AuditEntry;
use reach_shared::time;
use reach_store::{RunsWithWrites, Store, WriteQuery};

use super::filters::AuditFilter;
use crate::error::Error;

/// A part of the audit.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::AuditFilter;
///
/// # agent_reach::example::run("", async |runtime| {
/// runtime.run(customer("Refund A-1, 20")).await?;
/// let page = runtime.journal().audit_page(AuditFilter::default(), None, 10).await?;
/// assert_eq!(page.entries[0].tool, "refund");
/// assert_eq!(page.next, None);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct AuditPage {
    /// Its entries, in order of their runs' arrival.
    pub entries: Vec<AuditEntry>,
    /// The cursor of the next page, unless this is the last.
    pub next: Option<String>,
}

/// Where a page begins: at a run, after so many of its entries.
struct Cursor<'a> {
    run: &'a str,
    skip: usize,
}

impl<'a> Cursor<'a> {
    fn parse(text: &'a str) -> Result<Self, Error> {
        if let Some((run, skip)) = text.rsplit_once('.')
            && let Ok(skip) = skip.parse()
        {
            return Ok(Self { run, skip });
        }
        Err(Error::Invalid(
            "`cursor` is not one that this list gave".into(),
        ))
    }
}

/// Every entry that the filter admits, oldest first.
pub(super) async fn whole(store: &Store, filter: &AuditFilter) -> Result<Vec<AuditEntry>, Error> {
    let mut entries = page(store, filter, None, usize::MAX).await?.entries;
    entries.sort_by_key(|entry| entry.at);
    Ok(entries)
}

/// Up to `limit` of them, from a cursor on.
pub(super) async fn page(
    store: &Store,
    filter: &AuditFilter,
    cursor: Option<&str>,
    limit: usize,
) -> Result<AuditPage, Error> {
    let cursor = cursor.map(Cursor::parse).transpose()?;
    // An empty page would pass for the end of the audit.
    if let Some(cursor) = &cursor
        && store.runs().status(&cursor.run.into()).await?.is_none()
    {
        return Err(Error::Invalid(
            "`cursor` names a run that the store does not have; list again from the start".into(),
        ));
    }
    let mut reader = runs_for(store, filter, cursor.as_ref().map(|cursor| cursor.run));
    let mut entries = Vec::new();
    while let Some(runs) = reader.next_runs().await? {
        for run in runs {
            let skip = match &cursor {
                Some(cursor) if cursor.run == run.id.as_str() => cursor.skip,
                _ => 0,
            };
            for (index, entry) in run.audit().into_iter().enumerate().skip(skip) {
                if !filter.admits(&entry) {
                    continue;
                }
                if entries.len() == limit {
                    let next = Some(format!("{}.{index}", run.id));
                    return Ok(AuditPage { entries, next });
                }
                entries.push(entry);
            }
        }
    }
    Ok(AuditPage {
        entries,
        next: None,
    })
}

/// The store passes over the runs that its indexes rule out, so that those are never read.
fn runs_for(store: &Store, filter: &AuditFilter, from_run: Option<&str>) -> RunsWithWrites {
    store.for_scans().runs_with_writes(&WriteQuery {
        run: filter.run.as_deref(),
        from_run,
        context: &filter.context,
        since: filter.since.map(time::from_system),
        until: filter.until.map(time::from_system),
    })
}
