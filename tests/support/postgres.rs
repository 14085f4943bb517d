//! Stores on the PostgreSQL server of `.ci/services`, and a proxy that can cut a node off from it.

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::environment::service;

/// Opens a connection of the test's own, apart from those of any runtime.
pub(crate) async fn connect(url: &str) -> PgConnection {
    PgConnection::connect(url).await.unwrap()
}

/// Runs SQL statements on a new connection.
pub(crate) async fn execute(url: &str, script: &str) {
    let mut connection = connect(url).await;
    let statements = sqlx::raw_sql(AssertSqlSafe(script));
    statements.execute(&mut connection).await.unwrap();
}

/// Every row of the schema that the URL selects, as XML.
pub(super) async fn dump(url: &str) -> String {
    sqlx::query_scalar("SELECT schema_to_xml(current_schema(), FALSE, FALSE, '')::text")
        .fetch_one(&mut connect(url).await)
        .await
        .unwrap()
}

/// Creates an empty schema, and returns a URL that selects it.
pub(crate) async fn fresh_store() -> String {
    let server = service("POSTGRES");
    let schema = format!("store_{}", fastrand::u64(..));
    execute(&server, &format!("CREATE SCHEMA {schema}")).await;
    format!("{server}?options[search_path]={schema},extensions")
}

/// A proxy on loopback between a node and the database server.
///
/// While the line is cut, connections stay open and their bytes are held up, as on a network that
/// loses its packets.
pub(crate) struct Line {
    /// The store's URL by way of the proxy.
    pub url: String,
    /// Send `true` to cut the line, and `false` to mend it.
    pub is_cut: watch::Sender<bool>,
}

impl Line {
    /// Starts a proxy to the server of a URL of the form `postgres://user@host:port/database`.
    pub(crate) async fn to(url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = listener.local_addr().unwrap().to_string();
        let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
        let url = url.replace(&server, &proxy);

        let (is_cut, watcher) = watch::channel(false);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(pass_on(client, server.clone(), watcher.clone()));
            }
        });
        Self { url, is_cut }
    }
}

/// Copies one connection's bytes both ways whenever the line is whole. It returns when either side
/// closes or fails, or when the [`Line`] is dropped.
async fn pass_on(
    mut client: TcpStream,
    address: String,
    mut is_cut: watch::Receiver<bool>,
) -> Option<()> {
    let mut server = TcpStream::connect(address).await.ok()?;
    client.set_nodelay(true).ok()?;
    server.set_nodelay(true).ok()?;

    // The one copy lasts across cuts, so that the bytes it has read are held and never lost.
    let mut copy = std::pin::pin!(tokio::io::copy_bidirectional(&mut client, &mut server));
    loop {
        is_cut.wait_for(|is_cut| !is_cut).await.ok()?;
        tokio::select! {
            biased;
            changed = is_cut.changed() => changed.ok()?,
            _ = &mut copy => return None,
        }
    }
}
