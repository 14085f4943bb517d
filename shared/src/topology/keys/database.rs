//! The URL of a database, for the store and for SQL tools.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use url::{Position, Url};

use crate::topology::secret::Secret;

/// Where a database is.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(
    with = "String",
    description = "`sqlite://` and a path, or a `postgres://` or `mysql://` URL."
)]
pub enum DatabaseUrl {
    /// The path of a SQLite file.
    Sqlite(PathBuf),
    /// A PostgreSQL URL, which may hold a password.
    Postgres(Secret),
    /// A MySQL or MariaDB URL, which may hold a password.
    Mysql(Secret),
}

impl DatabaseUrl {
    /// The same database, with a relative path taken to start from `folder`.
    #[must_use]
    pub fn within(&self, folder: &Path) -> Self {
        match self {
            Self::Sqlite(path) => Self::Sqlite(folder.join(path)),
            server => server.clone(),
        }
    }

    /// Names the database, without its credentials.
    pub fn place(&self) -> String {
        match self {
            Self::Sqlite(path) => path.display().to_string(),
            Self::Postgres(url) | Self::Mysql(url) => Url::parse(url.expose())
                .map(|url| url[Position::BeforeHost..Position::AfterPath].to_owned())
                .unwrap_or_default(),
        }
    }
}

impl TryFrom<String> for DatabaseUrl {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        match scheme {
            "postgres" | "postgresql" => server_url(&url).map(Self::Postgres),
            "mysql" | "mariadb" => server_url(&url).map(Self::Mysql),
            "sqlite" => sqlite_path(rest).map(Self::Sqlite),
            _ => Err("write a URL such as \"sqlite://data.db\", \
                \"postgres://user:password@host/name\" or \"mysql://…\""),
        }
    }
}

fn server_url(url: &str) -> Result<Secret, &'static str> {
    if Url::parse(url).is_err() {
        return Err("this is not a URL; \
            in a password, write characters such as `@`, `/` and `#` as %40, %2F and %23");
    }
    Ok(url.to_owned().into())
}

/// The path in what follows `sqlite:`.
fn sqlite_path(rest: &str) -> Result<PathBuf, &'static str> {
    let path = rest.strip_prefix("//").unwrap_or(rest);
    if path.is_empty() || path.contains(":memory:") || path.contains('?') {
        return Err(
            "write `sqlite://` and the path of a file, with no options, \
            such as \"sqlite://data.db\"",
        );
    }
    Ok(path.into())
}
