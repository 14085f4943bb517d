//! The loop that accepts connections, and decides which of them to close.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{self, AbortHandle, JoinError, JoinSet};
use tokio::time::MissedTickBehavior;

use super::watch::Watch;
use super::watched::{RequestBody, ResponseBody, Socket, UnderWay};

/// How often the connections are looked at.
const SWEEP: Duration = Duration::from_millis(250);

/// A connection that has waited less than this is never closed to make room. Its request may
/// simply not have been read yet.
const LEAST_WAIT: Duration = Duration::from_millis(500);

/// Answers requests until `stop` resolves, and then until those under way have their responses.
pub(crate) async fn serve(listener: TcpListener, router: Router, stop: impl Future<Output = ()>) {
    let mut connections = Connections::new(router);
    let mut stop = pin!(stop);
    let mut sweeps = tokio::time::interval(SWEEP);
    sweeps.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            () = &mut stop => break,
            Some(ended) = connections.tasks.join_next_with_id() => connections.forget(ended),
            _ = sweeps.tick() => connections.sweep(),
            accepted = listener.accept(), if connections.has_room() => connections.add(accepted),
        }
    }
    drop(listener);
    connections.stopping.send_replace(true);
    while connections.tasks.join_next().await.is_some() {}
}

/// The connections that are open.
struct Connections {
    router: Router,
    tasks: JoinSet<()>,
    open: HashMap<task::Id, Open>,
    /// Beyond so many, a new connection waits in the listener's queue.
    most: usize,
    /// Accepting has failed since the last sweep, as it does when the process is out of files.
    is_short_of_files: bool,
    /// There was no room at the last sweep either, and the log has said so.
    was_full: bool,
    stopping: watch::Sender<bool>,
}

struct Open {
    watch: Arc<Watch>,
    task: AbortHandle,
}

impl Connections {
    fn new(router: Router) -> Self {
        Self {
            router,
            tasks: JoinSet::new(),
            open: HashMap::new(),
            // The rest is left to the store, the models and the tools.
            most: open_file_limit() / 4 * 3,
            is_short_of_files: false,
            was_full: false,
            stopping: watch::Sender::new(false),
        }
    }

    fn has_room(&self) -> bool {
        self.open.len() < self.most && !self.is_short_of_files
    }

    fn add(&mut self, accepted: io::Result<(TcpStream, SocketAddr)>) {
        let (stream, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                let has_hung_up = matches!(
                    error.kind(),
                    ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset
                );
                self.is_short_of_files = !has_hung_up;
                return;
            }
        };
        // Replies and events are small, and must not wait for a packet to fill.
        let _ = stream.set_nodelay(true);
        let watch = Arc::new(Watch::new());
        let socket = Socket {
            stream,
            watch: watch.clone(),
        };
        let answering = answer(socket, peer, self.router.clone(), self.stopping.subscribe());
        let task = self.tasks.spawn(answering);
        self.open.insert(task.id(), Open { watch, task });
    }

    fn forget(&mut self, ended: Result<(task::Id, ()), JoinError>) {
        let id = match ended {
            Ok((id, ())) => id,
            Err(aborted) => aborted.id(),
        };
        self.open.remove(&id);
    }

    /// Closes the connections that have waited too long. If there is no room for more, it also
    /// closes up to a quarter of all, beginning with the one that has waited longest.
    fn sweep(&mut self) {
        let is_full = !self.has_room();
        let mut waiting = Vec::new();
        for open in self.open.values() {
            match open.watch.wait() {
                Some(wait) if wait.is_overdue => open.task.abort(),
                Some(wait) if is_full && wait.length >= LEAST_WAIT => {
                    waiting.push((wait.length, &open.task));
                }
                _ => {}
            }
        }
        waiting.sort_by_key(|(length, _)| Reverse(*length));
        for (_, task) in waiting.iter().take(self.open.len().div_ceil(4)) {
            task.abort();
        }

        if is_full && !self.was_full {
            tracing::warn!(
                connections = self.open.len(),
                "there is no room for more connections, so idle ones are closed early; \
                 to make room, raise the limit of open files (`ulimit -n`)"
            );
        }
        self.was_full = is_full;
        self.is_short_of_files = false;
    }
}

/// Answers the requests of one connection. An error only means that its peer has gone.
async fn answer(
    socket: Socket,
    peer: SocketAddr,
    router: Router,
    mut stopping: watch::Receiver<bool>,
) {
    let watch = socket.watch.clone();
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |request: Request<Incoming>| {
        let under_way = UnderWay::begin(watch.clone());
        let mut request = request.map(|body| RequestBody {
            body,
            watch: watch.clone(),
        });
        request.extensions_mut().insert(ConnectInfo(peer));
        let response = router.call(request);
        async move {
            let response = response.await?.map(|body| ResponseBody {
                body,
                _request: under_way,
            });
            Ok::<_, Infallible>(response)
        }
    });

    let connection = http1::Builder::new()
        .header_read_timeout(None)
        .serve_connection(TokioIo::new(socket), service);
    let mut connection = pin!(connection);
    tokio::select! {
        _ = &mut connection => return,
        _ = stopping.changed() => {}
    }
    connection.as_mut().graceful_shutdown();
    let _ = connection.await;
}

#[cfg(unix)]
pub(crate) fn open_file_limit() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit.map_or(usize::MAX, |limit| limit.try_into().unwrap_or(usize::MAX))
}

#[cfg(not(unix))]
pub(crate) fn open_file_limit() -> usize {
    usize::MAX
}
