//! `reach serve`: the life of a server, from its start through reloads to its stop.
//!
//! SIGHUP starts a new runtime from the topology as it then is, and retires the old one. Ctrl-C or
//! SIGTERM stops taking requests and lets the work under way settle. A second one quits at once.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use agent_reach::{Runtime, Topology};
use reach_server::{OwnKey, Server};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::exit::{self, Failure, Result};
use crate::signals::Signals;
use crate::{live, output};

/// How long runs may go on under the old topology after SIGHUP, or after SIGTERM where no other
/// node would take them.
const RUN_GRACE: Duration = Duration::from_secs(20);
/// How long an HTTP request in flight has to reach its runtime, or its reply to reach the caller.
const REQUEST_GRACE: Duration = Duration::from_secs(2);

pub(super) async fn serve(config: &Path, listen: &str, as_json: bool) -> Result {
    let listener = bind(listen).await?;
    let address = listener.local_addr()?;
    let mut runtime = start_runtime(config, address).await?;
    let mut stops = Signals::stops()?;
    let mut hangups = Signals::hangups()?;
    let server = Server::new(runtime.clone());
    open(&server, &runtime, address)?.print(as_json)?;

    let stop_listening = CancellationToken::new();
    let stop = stop_listening.clone().cancelled_owned();
    let http = tokio::spawn(server.clone().serve(listener, stop));
    let cut_short = CancellationToken::new();
    let mut retiring = JoinSet::new();
    loop {
        let reloaded = tokio::select! {
            reloaded = next_reload(&mut hangups, config, address) => reloaded,
            () = server.keep_up() => break,
            () = stops.next() => break,
        };
        runtime = reloaded;
        let old = server.replace(runtime.clone());
        retiring.spawn(retire(old, cut_short.clone()));
        match open(&server, &runtime, address) {
            Ok(announcement) => {
                // A closed terminal sends SIGHUP too. That nobody reads this must not end the
                // server in the middle of a write.
                let _ = announcement.print(as_json);
            }
            Err(error) => tracing::error!("the server's own key stays as it was: {error}"),
        }
    }

    stop_listening.cancel();
    let drain = async {
        // On a shared store, another node takes the runs over.
        if !runtime.journal().is_shared() {
            let _ = timeout(RUN_GRACE, runtime.idle()).await;
        }
        cut_short.cancel();
        tokio::join!(runtime.shutdown(), retiring.join_all());
        let _ = timeout(REQUEST_GRACE, http).await;
    };
    tokio::select! {
        () = drain => Ok(exit::OK),
        () = stops.next() => Ok(exit::INTERRUPTED),
    }
}

async fn bind(listen: &str) -> Result<TcpListener> {
    TcpListener::bind(listen).await.map_err(|error| {
        Failure::wrong_input(format!(
            "cannot listen on {listen}: {error}; name another address with --listen HOST:PORT"
        ))
    })
}

/// Loads the topology and starts a runtime that is ready to answer.
async fn start_runtime(config: &Path, address: SocketAddr) -> Result<Runtime> {
    let topology = Topology::load(config)?;
    if !topology.has_keys() && !address.ip().is_loopback() {
        return Err(Failure::wrong_input(format!(
            "{address} can be reached from other machines, so the topology needs `keys` under \
             [server]"
        )));
    }
    let runtime = live::runtime_builder(topology).start().await?;
    runtime.prepare().await?;
    if let Err(error) = runtime.check_ready().await {
        tracing::warn!(%error, "no run can be taken, and /healthz says so until this is put right");
    }
    Ok(runtime)
}

/// Waits for a SIGHUP at which the topology works, and returns a runtime for it.
async fn next_reload(hangups: &mut Signals, config: &Path, address: SocketAddr) -> Runtime {
    loop {
        hangups.next().await;
        match start_runtime(config, address).await {
            Ok(runtime) => return runtime,
            Err(Failure { message, .. }) => {
                tracing::error!(
                    "the old topology stays, since the new one does not work: {message}"
                );
            }
        }
    }
}

/// Shuts a replaced runtime down once its runs have ended, or have had their time.
async fn retire(old: Runtime, cut_short: CancellationToken) {
    let runs_ended = async {
        // A request may have been given the old runtime just before it was replaced.
        sleep(REQUEST_GRACE).await;
        old.idle().await;
    };
    tokio::select! {
        _ = timeout(RUN_GRACE, runs_ended) => {}
        () = cut_short.cancelled() => {}
    }
    old.shutdown().await;
}

/// Gives a server without keys its own key and a new link to the console, and returns what to tell
/// the user.
fn open(server: &Server, runtime: &Runtime, address: SocketAddr) -> io::Result<Announcement> {
    let mut console = format!("http://{address}/");
    if !runtime.topology().has_keys() {
        let code = server.open_locally()?;
        console.push_str(&format!("#code={code}"));
    }
    let demo = server.demo_path()?;
    Ok(Announcement {
        address,
        console,
        demo: demo.map(|path| format!("http://{address}{path}")),
        own_key: server.own_key(),
    })
}

/// How to reach the server. It is printed at the start and after each reload.
struct Announcement {
    address: SocketAddr,
    /// The console's address. Where there is an own key, this is the link that works once.
    console: String,
    /// The link to the demonstration shop, if the topology has one.
    demo: Option<String>,
    own_key: Option<OwnKey>,
}

impl Announcement {
    fn print(&self, as_json: bool) -> io::Result<()> {
        if as_json {
            return self.print_json();
        }
        self.print_text()?;
        match &self.demo {
            Some(link) => output::line(format!(
                "\nChat as a sample customer in the demonstration shop:\n{link}"
            )),
            None => Ok(()),
        }
    }

    fn print_json(&self) -> io::Result<()> {
        let url = format!("http://{}", self.address);
        let mut fields = json!({"url": url, "console": self.console});
        if let Some(link) = &self.demo {
            fields["demo"] = link.as_str().into();
        }
        if let Some(key) = &self.own_key {
            fields["key"] = key.expose().into();
            fields["key_file"] = key.path().to_string_lossy().into();
        }
        output::json(&fields)
    }

    fn print_text(&self) -> io::Result<()> {
        let address = self.address;
        let console = &self.console;
        let Some(key) = &self.own_key else {
            return output::line(format!(
                "Listening on {address}. The console is at {console}"
            ));
        };
        output::line(format!(
            "Listening on {address}. This link to the console works once:\n{console}\n\n\
             Programs send this header. Its key is kept in {}:\nAuthorization: Bearer {}",
            key.path().display(),
            key.expose()
        ))
    }
}
