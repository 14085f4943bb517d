//! One server, and its session of the moment.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use reach_shared::topology::{Listed, McpServer};
use serde_json::Value;

use super::session::Session;
use crate::tool::web::Web;

/// For a start or a listing. A package runner may have to download the server first.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_PAGES: usize = 1000;

/// It is shared so that a start outlasts the call that began it, whose timeout may be shorter.
type Opening = Shared<BoxFuture<'static, Result<Arc<Session>, String>>>;

pub(super) struct Server {
    settings: McpServer,
    folder: PathBuf,
    web: Web,
    current: Mutex<Option<Opening>>,
}

fn describe(settings: &McpServer, error: &dyn std::fmt::Display) -> String {
    let url = settings
        .url
        .iter()
        .flat_map(|url| url::Url::parse(url.expose()));
    url.fold(error.to_string(), |text, url| {
        text.replace(url.as_str(), "…")
    })
}

impl Server {
    pub(super) fn new(settings: &McpServer, folder: &Path, web: &Web) -> Self {
        Self {
            settings: settings.clone(),
            folder: folder.into(),
            web: web.clone(),
            current: Mutex::default(),
        }
    }

    fn current(&self) -> MutexGuard<'_, Option<Opening>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An error without the server's URL, which may be a secret.
    pub(super) fn describe(&self, error: &dyn std::fmt::Display) -> String {
        describe(&self.settings, error)
    }

    /// The session, opened anew if the last has failed or ended.
    pub(super) async fn session(&self) -> Result<Arc<Session>, String> {
        let open = || {
            let (settings, folder, web) =
                (self.settings.clone(), self.folder.clone(), self.web.clone());
            let opening = async move {
                let opened =
                    tokio::time::timeout(PATIENCE, Session::open(&settings, &folder, &web)).await;
                let opened = opened
                    .unwrap_or_else(|_| Err(format!("it did not answer within {PATIENCE:?}")));
                opened
                    .map(Arc::new)
                    .map_err(|cause| describe(&settings, &cause))
            };
            opening.boxed().shared()
        };
        let opening = {
            let mut current = self.current();
            let is_over = |opened: &Result<Arc<Session>, _>| {
                !opened.as_ref().is_ok_and(|session| session.is_open())
            };
            current.take_if(|opening| opening.peek().is_some_and(is_over));
            current.get_or_insert_with(open).clone()
        };
        opening.await
    }

    /// Later calls get a new session. This one ends when the calls that are under way on it have.
    pub(super) fn retire(&self, session: &Arc<Session>) {
        self.current().take_if(
            |opening| matches!(opening.peek(), Some(Ok(current)) if Arc::ptr_eq(current, session)),
        );
    }

    pub(super) async fn list(&self) -> Result<Vec<Listed>, String> {
        let session = self.session().await?;
        let listed = tokio::time::timeout(
            PATIENCE,
            session.client.list_all_tools_with_max_pages(MAX_PAGES),
        )
        .await;
        let listed = listed
            .map_err(|_| "it does not list its tools")?
            .map_err(|error| self.describe(&error))?;
        // Its annotations are not read: they are the server's own word, and the topology decides what is safe.
        let tools = listed.items.into_iter().map(|tool| Listed {
            name: tool.name.into(),
            description: tool.description.unwrap_or_default().into(),
            input: Value::Object(Arc::unwrap_or_clone(tool.input_schema)),
            output: tool
                .output_schema
                .map(|schema| Value::Object(Arc::unwrap_or_clone(schema))),
        });
        Ok(tools.collect())
    }

    pub(super) async fn close(&self) {
        let opened = self
            .current()
            .take()
            .and_then(|opening| opening.peek()?.clone().ok());
        if let Some(session) = opened.and_then(Arc::into_inner) {
            session.close().await;
        }
    }
}
