//! What one SQL tool runs, and within which limits.

use std::time::Duration;

use reach_shared::topology::{Permission, SqlBackend, Statement, Tool, Zone};

/// How many rows a result has at most, unless the tool sets `max_rows`.
const DEFAULT_MAX_ROWS: usize = 1000;

/// The statements of one tool, which run in one transaction.
pub(super) struct Query {
    pub statements: Vec<Statement>,
    /// Only a write is committed. The database itself keeps any other query from writing.
    pub is_write: bool,
    /// Whether finding no row is a refusal, as it is when the order is another customer's.
    pub must_change: bool,
    pub max_rows: usize,
    pub timeout: Duration,
    /// The zone that it works in, if that is not left to the database.
    pub timezone: Option<Zone>,
}

impl Query {
    pub(super) fn new(
        sql: &SqlBackend,
        policy: &Tool,
        timeout: Duration,
        shops_zone: Zone,
    ) -> Result<Self, String> {
        let statements = sql.statements()?;
        let is_write = policy.permission > Permission::Read;
        // A repeat of an idempotent write may rightly change nothing, and `ok_when` judges for
        // itself.
        let must_change = is_write && !policy.idempotent && policy.ok_when.is_none();
        let mut timezone = sql.timezone;
        if timezone.is_none() && !shops_zone.is_utc() {
            timezone = Some(shops_zone);
        }
        Ok(Self {
            statements,
            is_write,
            must_change,
            max_rows: sql.max_rows.map_or(DEFAULT_MAX_ROWS, Into::into),
            timeout,
            timezone,
        })
    }

    /// Says whether the database reports all the rows that these statements change.
    pub(super) fn reports_all_changes(&self) -> bool {
        self.statements
            .iter()
            .all(|statement| statement.changes().are_reported)
    }
}
