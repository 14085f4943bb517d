//! The surroundings of one test: a scratch folder, a server on loopback, and a store.
//!
//! No two worlds share any of these, so tests run side by side. Through its [`World`] a test starts
//! a runtime in its own process or runs the `reach` binary, and afterwards reads the store.

use std::path::PathBuf;
use std::process::Stdio;

use agent_reach::model::{ModelReply, ScriptedModel};
use agent_reach::{Journal, Outcome, Request, Runtime, RuntimeBuilder, Topology};
use serde_json::Value;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, SqliteConnection};
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;

use super::environment::in_repository;
use super::postgres;
use super::process::{Finished, REACH, finish};
use super::scripted::scripted_completion;
use super::server::{Server, reply};

/// Where the SQLite store is, inside a world's folder.
pub(crate) const STORE: &str = ".reach/reach.db";

/// The model of a topology that declares none. It is the `v1` route of the world's server.
const DEFAULT_MODEL: &str = r#"[models.default]
provider = "openai"
base_url = "$WORLD/v1"
model = "test"
"#;

/// Variables that a developer's shell may hold, and that would change what `reach` does.
const DEVELOPER_SETTINGS: [&str; 5] = [
    "REACH_PROVIDER",
    "REACH_BASE_URL",
    "REACH_API_KEY",
    "REACH_MODEL",
    "REACH_LOG",
];

/// The surroundings of one test. Its folder is deleted when it is dropped.
pub(crate) struct World {
    folder: tempfile::TempDir,
    /// Stands in for tool backends and model providers, and records what they are sent.
    pub server: Server,
    /// The URL of the store, if that is on PostgreSQL.
    pub store: Option<String>,
}

impl World {
    /// A world whose store is on SQLite, or on PostgreSQL with `REACH_TEST_STORE=postgres`. In this
    /// way one suite holds both stores to the same behaviour.
    pub(crate) async fn new() -> Self {
        if std::env::var("REACH_TEST_STORE").is_ok_and(|store| store == "postgres") {
            Self::on_postgres().await
        } else {
            Self::on_sqlite().await
        }
    }

    /// A world that is always on SQLite. It is for tests that look into the store's file, or that
    /// rely on a dead process's runs being free at once.
    pub(crate) async fn on_sqlite() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            server: Server::start().await,
            store: None,
        }
    }

    /// A world whose store is a new schema on the PostgreSQL server of `.ci/services`.
    pub(crate) async fn on_postgres() -> Self {
        Self {
            store: Some(postgres::fresh_store().await),
            ..Self::on_sqlite().await
        }
    }

    /// The path of a file in the world's folder.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file in the world's folder.
    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Writes `source` as `agents.toml` and loads it.
    ///
    /// The world's store and a default model are added unless `source` declares its own, and
    /// `$WORLD` becomes the server's URL. `source` follows a `[limits]` table that makes retries
    /// quick, so any keys before its first table are limits.
    pub(crate) fn topology(&self, source: &str) -> Topology {
        let mut text = String::new();
        if let Some(url) = &self.store
            && !source.contains("[store]")
        {
            text += &format!("[store]\nurl = \"{url}\"\n");
        }
        if !source.contains("[models.default]") {
            text += DEFAULT_MODEL;
        }
        text += "[limits]\nbackoff = \"1ms\"\n";
        text += source;
        self.write("agents.toml", text.replace("$WORLD", &self.server.url));
        self.load_topology()
    }

    /// Copies in the text files of a folder under `examples/`, with `from` replaced by `to` in
    /// each, and loads the example's topology.
    pub(crate) fn example(&self, name: &str, from: &str, to: &str) -> Topology {
        let files = std::fs::read_dir(in_repository("examples").join(name)).unwrap();
        for file in files.flatten() {
            if let Ok(text) = std::fs::read_to_string(file.path()) {
                self.write(file.file_name().to_str().unwrap(), text.replace(from, to));
            }
        }
        self.load_topology()
    }

    fn load_topology(&self) -> Topology {
        Topology::load(self.path("agents.toml")).unwrap()
    }

    /// Writes the topology and prepares a runtime for it, with `model` as its default model.
    pub(crate) fn builder(&self, source: &str, model: &ScriptedModel) -> RuntimeBuilder {
        Runtime::builder(self.topology(source)).model("default", model.clone())
    }

    /// Starts the runtime that [`Self::builder`] prepares.
    pub(crate) async fn start(&self, source: &str, model: &ScriptedModel) -> Runtime {
        self.builder(source, model).start().await.unwrap()
    }

    /// Starts a runtime and runs one request, which has no context, until it ends or waits.
    pub(crate) async fn run(&self, source: &str, model: &ScriptedModel, input: &str) -> Outcome {
        let runtime = self.start(source, model).await;
        runtime.run(Request::new(input)).await.unwrap()
    }

    /// Opens the journal of the topology that was written last, without starting a runtime.
    pub(crate) async fn journal(&self) -> Journal {
        Journal::open(&self.load_topology()).await.unwrap()
    }

    /// The payloads of a run's events of one type, oldest first.
    pub(crate) async fn events(&self, run: &str, kind: &str) -> Vec<Value> {
        let events = self.journal().await.trace(run).await.unwrap();
        events
            .into_iter()
            .filter(|event| event.kind == kind)
            .map(|event| event.data)
            .collect()
    }

    /// Has the server act as the default model, with a script for each worker. The binary needs
    /// this, because it cannot be handed a [`ScriptedModel`].
    pub(crate) fn serve_scripts(&self, scripts: impl Into<Vec<(&'static str, Vec<ModelReply>)>>) {
        let scripts = scripts.into();
        self.server.on("v1", move |sent| {
            let completion = scripted_completion(&scripts, &sent.body);
            std::future::ready(reply(200, completion))
        });
    }

    /// Prepares a program to run in the world's folder, with no input and its output captured. The
    /// process is killed when its handle is dropped, so a failed test leaves none behind.
    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        for name in DEVELOPER_SETTINGS {
            command.env_remove(name);
        }
        command
    }

    /// Starts `reach` with these arguments, and does not wait for it.
    pub(crate) fn spawn(&self, args: &[&str]) -> Child {
        self.command(REACH).args(args).spawn().unwrap()
    }

    /// Runs `reach` with these arguments to its end.
    pub(crate) async fn reach(&self, args: &[&str]) -> Finished {
        finish(self.spawn(args)).await
    }

    /// Makes a named pipe, by which a test can wait for the end of processes that it did not start
    /// itself. The task ends once a process has opened the pipe for writing, and all processes that
    /// hold it have ended.
    pub(crate) async fn lifeline(&self, name: &str) -> JoinHandle<()> {
        let status = self.command("mkfifo").arg(name).status().await.unwrap();
        assert!(status.success());
        let path = self.path(name);
        tokio::task::spawn_blocking(move || {
            std::fs::read(path).unwrap();
        })
    }

    /// Connects to a SQLite file in the world's folder, which is created if it is missing.
    pub(crate) async fn database(&self, name: &str) -> SqliteConnection {
        SqliteConnectOptions::new()
            .filename(self.path(name))
            .create_if_missing(true)
            .connect()
            .await
            .unwrap()
    }

    /// Runs SQL statements on a SQLite file in the world's folder.
    pub(crate) async fn sql(&self, name: &str, script: &str) {
        let mut connection = self.database(name).await;
        let statements = sqlx::raw_sql(AssertSqlSafe(script));
        statements.execute(&mut connection).await.unwrap();
    }

    /// Runs SQL statements on the runtime's own store, on whichever database that is.
    pub(crate) async fn in_store(&self, script: &str) {
        match &self.store {
            Some(url) => postgres::execute(url, script).await,
            None => self.sql(STORE, script).await,
        }
    }

    /// All that the store holds, as text in which a test can look for what must not be there. On
    /// SQLite that is every byte of the store's files, and on PostgreSQL every row.
    pub(crate) async fn stored(&self) -> String {
        if let Some(url) = &self.store {
            return postgres::dump(url).await;
        }
        let mut bytes = Vec::new();
        for entry in std::fs::read_dir(self.path(".reach")).unwrap() {
            // An entry may be a folder, or a file that SQLite has removed since the listing.
            if let Ok(content) = std::fs::read(entry.unwrap().path()) {
                bytes.extend(content);
            }
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
