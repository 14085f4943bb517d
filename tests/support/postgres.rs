//! A store of its own on the PostgreSQL server of `.ci/services`, and a line to it that can be cut.

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::service;

pub(crate) async fn connect(url: &str) -> PgConnection {
    PgConnection::connect(url).await.unwrap()
}

/// The URL of a new, empty schema.
pub(crate) async fn fresh_store() -> String {
    let (server, schema) = (service("POSTGRES"), format!("store_{}", fastrand::u64(..)));
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE SCHEMA {schema}")))
        .execute(&mut connect(&server).await)
        .await
        .unwrap();
    format!("{server}?options[search_path]={schema},extensions")
}

/// Passes connections on to a server. While it is cut, bytes are held up, as on a network that loses its packets.
pub(crate) struct Line {
    pub url: String,
    pub is_cut: watch::Sender<bool>,
}

impl Line {
    pub(crate) async fn to(url: &str) -> Self {
        let (listener, is_cut) = (
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
            watch::Sender::new(false),
        );
        let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
        let (url, cut) = (
            url.replace(&server, &listener.local_addr().unwrap().to_string()),
            is_cut.subscribe(),
        );
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(pass_on(near, server.clone(), cut.clone()));
            }
        });
        Self { url, is_cut }
    }
}

async fn pass_on(
    mut near: TcpStream,
    server: String,
    mut cut: watch::Receiver<bool>,
) -> Option<()> {
    let mut far = TcpStream::connect(server).await.ok()?;
    near.set_nodelay(true).and(far.set_nodelay(true)).ok()?;
    let mut copy = std::pin::pin!(tokio::io::copy_bidirectional(&mut near, &mut far));
    loop {
        cut.wait_for(|cut| !cut).await.ok()?;
        tokio::select! {
            biased;
            changed = cut.changed() => changed.ok()?,
            _ = &mut copy => return None,
        }
    }
}
