//! Finds the time zone that a database's own client would work in.
//!
//! The driver asks for UTC when it connects, which overrides every other setting. So those are
//! looked up, as far as any user may read them. The server's configuration file is not among them.

use sqlx::postgres::PgConnectOptions;
use sqlx::{PgConnection, Row};
use tokio::sync::OnceCell;

/// What `ALTER ROLE … SET timezone` or `ALTER DATABASE … SET timezone` has said, in that order.
const STORED_ZONE: &str = "SELECT split_part(setting, '=', 2) \
    FROM pg_db_role_setting, unnest(setconfig) AS setting \
    WHERE setting ILIKE 'timezone=%' \
      AND setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = session_user)) \
      AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database())) \
    ORDER BY setrole DESC, setdatabase DESC LIMIT 1";

/// One database's own zone. It is looked up once.
pub(super) struct OwnZone(OnceCell<Option<String>>);

impl OwnZone {
    /// Takes the zone from `options=-c timezone=…` in the URL, if that has one.
    pub(super) fn new(options: &PgConnectOptions) -> Self {
        let words = options.get_options().unwrap_or_default().split(' ');
        for (name, zone) in words.filter_map(|word| word.split_once('=')) {
            let name = name.trim_start_matches("--").trim_start_matches("-c");
            if name.eq_ignore_ascii_case("timezone") {
                return Self(OnceCell::from(Some(zone.to_owned())));
            }
        }
        Self(OnceCell::new())
    }

    pub(super) async fn get(&self, connection: &mut PgConnection) -> sqlx::Result<Option<&str>> {
        let zone = self.0.get_or_try_init(|| stored_zone(connection)).await?;
        Ok(zone.as_deref())
    }
}

async fn stored_zone(connection: &mut PgConnection) -> sqlx::Result<Option<String>> {
    match sqlx::raw_sql(STORED_ZONE).fetch_all(connection).await {
        Ok(rows) => rows.first().map(|row| row.try_get(0)).transpose(),
        // Not every server that speaks this protocol has these tables, or lets them be read.
        Err(sqlx::Error::Database(said)) if is_unsupported(said.code().as_deref()) => Ok(None),
        Err(error) => Err(error),
    }
}

fn is_unsupported(state: Option<&str>) -> bool {
    state.is_some_and(|state| state.starts_with("42") || state.starts_with("0A"))
}
