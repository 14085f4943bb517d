use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use agent_reach::{Runtime, Topology};
use reach_server::Server;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use crate::exit::{self, Failure, Result};
use crate::signals::Signals;
use crate::{live, output};

/// How long runs may go on under the old topology after SIGHUP, or after SIGTERM where no other node would take them.
const GRACE: Duration = Duration::from_secs(20);
/// How long replies then have to reach their callers.
const LAST_WORDS: Duration = Duration::from_secs(2);

async fn start(config: &Path, address: SocketAddr) -> Result<Runtime> {
    let topology = Topology::load(config)?;
    if !topology.has_keys() && !address.ip().is_loopback() {
        return Err(Failure::wrong_input(format!(
            "{address} can be reached from other machines, so the topology needs `keys` under [server]"
        )));
    }
    let runtime = Runtime::builder(topology)
        .on_progress(live::progress_bars())
        .start()
        .await?;
    runtime.prepare().await?;
    Ok(runtime)
}

fn announce(server: &Server, runtime: &Runtime, address: SocketAddr, as_json: bool) -> Result<()> {
    let code = (!runtime.topology().has_keys())
        .then(|| server.open_locally())
        .transpose()?;
    let console = format!(
        "http://{address}/{}",
        code.as_ref()
            .map(|code| format!("#code={code}"))
            .unwrap_or_default()
    );
    Ok(match (as_json, code) {
        (true, _) => output::json(
            &serde_json::json!({"url": format!("http://{address}"), "console": console}),
        ),
        (false, Some(_)) => output::line(format_args!(
            "Listening on {address}. This link to the console works once:\n{console}"
        )),
        (false, None) => output::line(format_args!(
            "Listening on {address}. The console is at {console}"
        )),
    }?)
}

pub(super) async fn serve(config: &Path, listen: &str, as_json: bool) -> Result {
    let cannot_listen = |error| {
        Failure::wrong_input(format!(
            "cannot listen on {listen}: {error}; name another address with --listen HOST:PORT"
        ))
    };
    let listener = TcpListener::bind(listen).await.map_err(cannot_listen)?;
    let address = listener.local_addr()?;
    let mut runtime = start(config, address).await?;
    let (mut stops, mut hangups, server) = (
        Signals::listen()?,
        Signals::hangups()?,
        Server::new(runtime.clone()),
    );
    announce(&server, &runtime, address, as_json)?;
    let (close, closed) = oneshot::channel::<()>();
    let service = server
        .router()
        .into_make_service_with_connect_info::<SocketAddr>();
    let listener =
        axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
    let serving = tokio::spawn(
        axum::serve(listener, service)
            .with_graceful_shutdown(async { drop(closed.await) })
            .into_future(),
    );

    let (mut retiring, (stop, stopping)) = (JoinSet::new(), tokio::sync::watch::channel(()));
    loop {
        let reloaded = async {
            loop {
                hangups.next().await;
                match start(config, address).await {
                    Ok(new) => break new,
                    Err(failure) => {
                        tracing::error!(
                            "the old topology stays, since the new one does not work: {}",
                            failure.message
                        )
                    }
                }
            }
        };
        let new = tokio::select! {
            new = reloaded => new,
            () = runtime.keep_up() => break,
            () = stops.next() => break,
        };
        let (old, mut stopping) = (server.replace(new.clone()), stopping.clone());
        retiring.spawn(async move {
            // A request may have been given the old one just before.
            let done = async {
                tokio::time::sleep(LAST_WORDS).await;
                old.idle().await;
            };
            tokio::select! { _ = tokio::time::timeout(GRACE, done) => {} _ = stopping.changed() => {} }
            old.shutdown().await;
        });
        runtime = new;
        // A closed terminal sends SIGHUP too, and must not end the server in the middle of a write.
        let _unheard = announce(&server, &runtime, address, as_json);
    }

    drop(close);
    let drain = async {
        if !runtime.journal().is_shared() {
            let _ = tokio::time::timeout(GRACE, runtime.idle()).await;
        }
        drop(stop);
        tokio::join!(runtime.shutdown(), retiring.join_all());
        let _ = tokio::time::timeout(LAST_WORDS, serving).await;
    };
    tokio::select! {
        () = drain => Ok(exit::OK),
        () = stops.next() => Ok(exit::INTERRUPTED),
    }
}
