//! Lists that come in pages.
//!
//! A handler takes [`Paging`] from the query, fetches [`Paging::fetch_limit`] items after the
//! cursor, and answers with what [`Paging::page`] makes of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Refusal, Result};

const DEFAULT_LIMIT: u32 = 50;
const MAX_LIMIT: u32 = 500;

/// Which page of a list is wanted.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Paging {
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// The default is 50.
    #[schemars(range(min = 1, max = MAX_LIMIT))]
    limit: Option<u32>,
}

/// One page of a list.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub(crate) struct Page<T> {
    items: Vec<T>,
    /// The `cursor` of the next page, unless this is the last.
    next: Option<String>,
}

impl<T> Page<T> {
    /// A list that is never split.
    pub(crate) fn whole(items: Vec<T>) -> Self {
        Self { items, next: None }
    }

    /// A page whose source has cut it to length itself.
    pub(crate) fn before(items: Vec<T>, next: Option<String>) -> Self {
        Self { items, next }
    }
}

impl Paging {
    /// How many items to fetch. It is one more than fit, which shows whether another page follows.
    pub(crate) fn fetch_limit(&self) -> Result<u32> {
        Ok(self.checked_limit()? + 1)
    }

    /// How many items fit on the page.
    pub(crate) fn checked_limit(&self) -> Result<u32> {
        let limit = self.limit();
        if !(1..=MAX_LIMIT).contains(&limit) {
            let message = format!("`limit` is from 1 to {MAX_LIMIT}");
            return Err(Refusal::invalid(message));
        }
        Ok(limit)
    }

    /// The cursor of a list whose items are numbered.
    pub(crate) fn numeric_cursor(&self) -> Result<Option<i64>> {
        let Some(cursor) = &self.cursor else {
            return Ok(None);
        };
        match cursor.parse() {
            Ok(number) => Ok(Some(number)),
            Err(_) => Err(Refusal::invalid("`cursor` is not one that this list gave")),
        }
    }

    /// Cuts the fetched items down to a page. `cursor_of` gives the cursor that follows an item.
    pub(crate) fn page<T>(&self, mut items: Vec<T>, cursor_of: impl Fn(&T) -> String) -> Page<T> {
        let limit = self.limit() as usize;
        if items.len() <= limit {
            return Page::whole(items);
        }
        items.truncate(limit);
        let next = items.last().map(cursor_of);
        Page { items, next }
    }

    fn limit(&self) -> u32 {
        self.limit.unwrap_or(DEFAULT_LIMIT)
    }
}
