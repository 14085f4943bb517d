//! One MCP server, and its current session.
//!
//! All calls share that session. When it fails or ends, the next call opens another, which for a
//! server that is a program means starting it again.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use reach_shared::topology::{Listed, McpServer};
use serde_json::Value;
use tokio::time::timeout;
use url::Url;

use super::session::Session;
use crate::tool::web::Web;

/// How long a start or a listing may take. A package runner may have to download the server first.
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// This ends a listing whose pages never do.
const MAX_PAGES: usize = 1000;

/// A session that is being opened, or what came of opening it.
///
/// The future is shared, so that a start outlasts the call that began it, whose timeout may be
/// shorter.
type Opening = Shared<BoxFuture<'static, Result<Arc<Session>, String>>>;

/// One `[mcp.NAME]`.
pub(super) struct Server {
    settings: McpServer,
    /// The folder that a server which is a program runs in.
    folder: PathBuf,
    web: Web,
    current: Mutex<Option<Opening>>,
    /// Whether its tools have been listed, so that any session from now on is a later one.
    was_listed: AtomicBool,
}

impl Server {
    pub(super) fn new(settings: &McpServer, folder: &Path, web: &Web) -> Self {
        Self {
            settings: settings.clone(),
            folder: folder.into(),
            web: web.clone(),
            current: Mutex::default(),
            was_listed: AtomicBool::new(false),
        }
    }

    /// Returns the current session, and opens a new one if the last has failed or ended.
    pub(super) async fn session(&self) -> Result<Arc<Session>, String> {
        let opening = {
            let mut current = self.current();
            if current.as_ref().is_some_and(is_over) {
                *current = None;
            }
            current.get_or_insert_with(|| self.open()).clone()
        };
        opening.await
    }

    fn open(&self) -> Opening {
        let settings = self.settings.clone();
        let folder = self.folder.clone();
        let web = self.web.clone();
        // A session over HTTP learns only from its own listing which arguments the server wants
        // repeated in headers (`x-mcp-header`).
        let must_list = settings.url.is_some() && self.was_listed.load(Relaxed);
        let opening = async move {
            let ready = async {
                let session = Session::open(&settings, &folder, &web).await?;
                if must_list {
                    let listing = session.client.list_all_tools_with_max_pages(MAX_PAGES);
                    listing.await.map_err(|error| error.to_string())?;
                }
                Ok::<_, String>(session)
            };
            match timeout(START_TIMEOUT, ready).await {
                Ok(Ok(session)) => Ok(Arc::new(session)),
                Ok(Err(cause)) => Err(without_url(&settings, &cause)),
                Err(_) => Err(format!("it did not answer within {START_TIMEOUT:?}")),
            }
        };
        opening.boxed().shared()
    }

    /// Gives later calls a new session. This one ends when the calls that are using it have.
    pub(super) fn retire(&self, session: &Arc<Session>) {
        let mut current = self.current();
        // Another call may have replaced it already, and its successor must stay.
        if let Some(opening) = &*current
            && let Some(Ok(opened)) = opening.peek()
            && Arc::ptr_eq(opened, session)
        {
            *current = None;
        }
    }

    /// Asks the server for all its tools.
    pub(super) async fn list(&self) -> Result<Vec<Listed>, String> {
        let session = self.session().await?;
        self.was_listed.store(true, Relaxed);
        let listing = session.client.list_all_tools_with_max_pages(MAX_PAGES);
        match timeout(START_TIMEOUT, listing).await {
            Ok(Ok(tools)) => Ok(tools.items.into_iter().map(listed).collect()),
            Ok(Err(error)) => Err(self.describe(&error)),
            Err(_) => Err("it does not list its tools".into()),
        }
    }

    /// Ends the current session in good order. One that a call still uses is dropped with that
    /// call.
    pub(super) async fn close(&self) {
        if let Some(session) = self.take_session()
            && let Some(session) = Arc::into_inner(session)
        {
            session.close().await;
        }
    }

    /// Forgets the current session, and returns it if it had opened.
    fn take_session(&self) -> Option<Arc<Session>> {
        let opening = self.current().take()?;
        opening.peek()?.clone().ok()
    }

    /// Words an error without the server's URL, which may be a secret.
    pub(super) fn describe(&self, error: &dyn Display) -> String {
        without_url(&self.settings, error)
    }

    fn current(&self) -> MutexGuard<'_, Option<Opening>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Says whether a session has failed to open or has ended. One that is still opening has not.
fn is_over(opening: &Opening) -> bool {
    match opening.peek() {
        None => false,
        Some(Ok(session)) => !session.is_open(),
        Some(Err(_)) => true,
    }
}

fn without_url(settings: &McpServer, error: &dyn Display) -> String {
    let text = error.to_string();
    // An error quotes the URL as it is after parsing, which may differ from the topology's
    // spelling.
    if let Some(url) = &settings.url
        && let Ok(url) = Url::parse(url.expose())
    {
        return text.replace(url.as_str(), "…");
    }
    text
}

/// Keeps what the topology needs to know of a tool.
///
/// Its annotations are not read. They are the server's own word, and the topology decides what is
/// safe.
fn listed(tool: rmcp::model::Tool) -> Listed {
    let to_value = |schema| Value::Object(Arc::unwrap_or_clone(schema));
    Listed {
        name: tool.name.into(),
        description: tool.description.unwrap_or_default().into(),
        input: to_value(tool.input_schema),
        output: tool.output_schema.map(to_value),
    }
}
