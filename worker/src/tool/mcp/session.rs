//! One connection to an MCP server, over a program's standard streams or over Streamable HTTP.
//!
//! Both generations of the protocol work: the newest, and those that begin with `initialize`.

use std::path::Path;
use std::time::Duration;

use reach_shared::topology::McpServer;
use rmcp::RoleClient;
use rmcp::model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;

use super::http_client::HttpClient;
use super::wire;
use crate::tool::process::Process;
use crate::tool::web::{Web, header_map};

/// The variables that a server inherits. Most servers need them to find their interpreter and
/// cache.
const INHERITED: [&str; 13] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "TMPDIR",
    "APPDATA",
    "LOCALAPPDATA",
    "USERPROFILE",
    "SYSTEMROOT",
    "PATHEXT",
    "TEMP",
];

/// How long to wait for a server that is ending, to close its connection or its log.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// All runs share one session, so it must take many calls at once.
const MAX_CONCURRENT_REQUESTS: usize = 1024;

/// How much of the end of a server's log is quoted if it fails to start.
const KEPT_LOG_BYTES: usize = 1000;

/// An open connection to a server. Dropping it kills the server, if that is a program.
pub(super) struct Session {
    pub client: RunningService<RoleClient, ClientConfig>,
    /// A server that is reached over HTTP has none.
    process: Option<Process>,
}

impl Session {
    /// Connects to a server, or starts it in `folder`, and agrees on a version of the protocol.
    pub(super) async fn open(
        settings: &McpServer,
        folder: &Path,
        web: &Web,
    ) -> Result<Self, String> {
        let newest_first = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        if let Ok(session) = Self::open_as(newest_first, settings, folder, web).await {
            return Ok(session);
        }
        // Some older servers exit on a request that they do not know, so they need a fresh start.
        Self::open_as(ClientLifecycleMode::Initialize, settings, folder, web).await
    }

    async fn open_as(
        mode: ClientLifecycleMode,
        settings: &McpServer,
        folder: &Path,
        web: &Web,
    ) -> Result<Self, String> {
        match &settings.url {
            Some(url) => Self::connect(mode, url.expose(), settings, web).await,
            None => Self::start(mode, settings, folder).await,
        }
    }

    /// Opens a session over Streamable HTTP.
    async fn connect(
        mode: ClientLifecycleMode,
        url: &str,
        settings: &McpServer,
        web: &Web,
    ) -> Result<Self, String> {
        let declared = settings.headers.iter();
        let headers = header_map(declared.map(|(name, value)| (name.as_str(), value.expose())))
            .iter()
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        let config = StreamableHttpClientTransportConfig::with_uri(url)
            .custom_headers(headers)
            .max_concurrent_requests(MAX_CONCURRENT_REQUESTS);
        let client = HttpClient(web.client()?.clone());
        let transport = StreamableHttpClientTransport::with_client(client, config);
        match client_config().serve_with_lifecycle(transport, mode).await {
            Ok(client) => Ok(Self {
                client,
                process: None,
            }),
            Err(error) => Err(error.to_string()),
        }
    }

    /// Starts the server's program, and opens a session over its standard streams.
    async fn start(
        mode: ClientLifecycleMode,
        settings: &McpServer,
        folder: &Path,
    ) -> Result<Self, String> {
        let (process, pipes) = Process::start(&settings.command, environment(settings), folder)?;
        let log = tokio::spawn(end_of_log(pipes.stderr));
        let transport = wire::streams(pipes.stdout, pipes.stdin);
        match client_config().serve_with_lifecycle(transport, mode).await {
            Ok(client) => Ok(Self {
                client,
                process: Some(process),
            }),
            Err(error) => {
                // Killing the server ends its log, which says more than the protocol's error does.
                drop(process);
                match tokio::time::timeout(CLOSE_TIMEOUT, log).await {
                    Ok(Ok(said)) if !said.is_empty() => Err(format!("it stopped, saying: {said}")),
                    _ => Err(error.to_string()),
                }
            }
        }
    }

    pub(super) fn is_open(&self) -> bool {
        !self.client.is_transport_closed()
    }

    /// Ends the session, and gives a program the chance to end by itself.
    pub(super) async fn close(mut self) {
        // The session is over whether or not the server takes note.
        let _ = self.client.close_with_timeout(CLOSE_TIMEOUT).await;
        if let Some(process) = &mut self.process {
            process.stop().await;
        }
    }
}

/// Returns how the runtime introduces itself. It offers a server no capabilities, such as sampling.
fn client_config() -> ClientConfig {
    let implementation = Implementation::new("agent-reach", env!("CARGO_PKG_VERSION"));
    ClientConfig::new(ClientCapabilities::default(), implementation)
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
}

/// Returns a server's environment. Its own `env` comes last, so that it replaces what is inherited.
fn environment(settings: &McpServer) -> Vec<(&str, String)> {
    let mut env = Vec::new();
    for name in INHERITED {
        if let Ok(value) = std::env::var(name) {
            env.push((name, value));
        }
    }
    for (name, value) in &settings.env {
        env.push((name, value.expose().to_owned()));
    }
    env
}

/// Reads a server's log to its end, so that the server is never held up, and returns the last of
/// it.
async fn end_of_log(mut log: ChildStderr) -> String {
    let mut kept = Vec::new();
    while log.read_buf(&mut kept).await.is_ok_and(|read| read > 0) {
        let excess = kept.len().saturating_sub(KEPT_LOG_BYTES);
        kept.drain(..excess);
    }
    String::from_utf8_lossy(&kept).trim().into()
}
