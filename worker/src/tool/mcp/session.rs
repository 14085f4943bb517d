//! One connection to a server, over its standard streams or Streamable HTTP, in either generation of the protocol.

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

use crate::tool::process::Process;
use crate::tool::web::{Web, header_map};

/// What a server inherits. Most need to find their interpreter and their cache.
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
const MOMENT: Duration = Duration::from_secs(1);

pub(super) struct Session {
    pub client: RunningService<RoleClient, ClientConfig>,
    process: Option<Process>,
}

/// Reads a server's log to its end, so that it is never held up, and returns the last of it.
async fn last_words(mut log: ChildStderr) -> String {
    let mut last = Vec::new();
    while log.read_buf(&mut last).await.is_ok_and(|read| read > 0) {
        last.drain(..last.len().saturating_sub(1000));
    }
    String::from_utf8_lossy(&last).trim().into()
}

impl Session {
    pub(super) async fn open(
        settings: &McpServer,
        folder: &Path,
        web: &Web,
    ) -> Result<Self, String> {
        let newest = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        match Self::open_as(newest, settings, folder, web).await {
            // Some older servers exit on a request that they do not know.
            Err(_) => Self::open_as(ClientLifecycleMode::Initialize, settings, folder, web).await,
            opened => opened,
        }
    }

    async fn open_as(
        mode: ClientLifecycleMode,
        settings: &McpServer,
        folder: &Path,
        web: &Web,
    ) -> Result<Self, String> {
        let me = ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("agent-reach", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        if let Some(url) = &settings.url {
            let headers = header_map(
                settings
                    .headers
                    .iter()
                    .map(|(name, value)| (name.as_str(), value.expose())),
            );
            let config = StreamableHttpClientTransportConfig::with_uri(url.expose())
                .custom_headers(
                    headers
                        .iter()
                        .map(|(name, value)| (name.clone(), value.clone()))
                        .collect(),
                )
                .max_concurrent_requests(1024);
            let transport =
                StreamableHttpClientTransport::with_client(web.client()?.clone(), config);
            let client = me
                .serve_with_lifecycle(transport, mode)
                .await
                .map_err(|error| error.to_string())?;
            return Ok(Self {
                client,
                process: None,
            });
        }
        let inherited = INHERITED
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)));
        let env = inherited.chain(
            settings
                .env
                .iter()
                .map(|(name, value)| (name.clone(), value.expose().to_owned())),
        );
        let (process, (stdin, stdout, stderr)) = Process::start(&settings.command, env, folder)?;
        let log = tokio::spawn(last_words(stderr));
        match me.serve_with_lifecycle((stdout, stdin), mode).await {
            Ok(client) => Ok(Self {
                client,
                process: Some(process),
            }),
            Err(error) => {
                drop(process);
                let said = tokio::time::timeout(MOMENT, log)
                    .await
                    .ok()
                    .and_then(Result::ok)
                    .filter(|said| !said.is_empty());
                Err(said.map_or_else(
                    || error.to_string(),
                    |said| format!("it stopped, saying: {said}"),
                ))
            }
        }
    }

    pub(super) fn is_open(&self) -> bool {
        !self.client.is_transport_closed()
    }

    pub(super) async fn close(mut self) {
        let _ = self.client.close_with_timeout(MOMENT).await;
        if let Some(process) = &mut self.process {
            process.stop().await;
        }
    }
}
