//! A small warehouse, and a worker whose model writes its own queries on it.

use super::topology_text::worker;
use super::world::World;

/// It suits SQLite and PostgreSQL alike. No tool lists `salaries` or `staff`.
pub(crate) const WAREHOUSE: &str = "
    CREATE TABLE signups (day TEXT, channel TEXT, metric TEXT, heads INTEGER);
    INSERT INTO signups VALUES
        ('2026-11-16', 'ads', 'reg_uv', 4000), ('2026-11-23', 'ads', 'reg_uv', 3100),
        ('2026-11-16', 'search', 'reg_uv', 610), ('2026-11-23', 'search', 'reg_uv', 615);
    CREATE TABLE salaries (who TEXT);
    INSERT INTO salaries VALUES ('PRIVATE-NAME');
    CREATE TABLE staff (team TEXT, secret TEXT);
    INSERT INTO staff VALUES ('growth', 'PRIVATE-NOTE');
    CREATE VIEW teams AS SELECT team FROM staff;";

/// The rows of the channel that fell.
pub(crate) const ADS: &str = "SELECT day, heads FROM signups WHERE channel = 'ads' ORDER BY day";

/// The tool `ask`, on the world's SQLite warehouse.
pub(crate) const ASK: &str = r#"[tools.ask]
permission = "read"
sql = { url = "sqlite://ops.db", tables = ["signups", "teams"] }
"#;

/// A topology whose worker `desk` holds [`ASK`], and has these further keys.
pub(crate) fn analyst(keys: &str) -> String {
    worker("desk", &["ask"], keys) + ASK
}

impl World {
    /// A world with the [`WAREHOUSE`] in `ops.db`.
    pub(crate) async fn with_warehouse() -> Self {
        let world = Self::new().await;
        world.sql("ops.db", WAREHOUSE).await;
        world
    }
}
