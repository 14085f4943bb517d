//! A scratch folder, a loopback server, and short ways to write topologies and scripts.

pub(crate) mod node;
pub(crate) mod postgres;
pub(crate) mod ralph;
mod server;
mod smtp;
pub(crate) mod wire;

use std::path::PathBuf;
use std::process::Stdio;

use agent_reach::model::{Message, ModelReply, ModelRequest, ScriptedModel};
use agent_reach::{Journal, Outcome, Request, Runtime, RuntimeBuilder, Status, Topology};
use serde_json::{Value, json};
pub(crate) use server::{Sent, Server, reply};
pub(crate) use smtp::Smtp;
use sqlx::{ConnectOptions, SqliteConnection};

pub(crate) const ORDER: &str = r#"{ type = "object", properties = { order_id = { type = "string" }, amount = { type = "number" }, note = { type = "string" } }, required = ["order_id"] }"#;
pub(crate) const PLANNER: &str = "[coordinator]\ninstructions = \"INSTRUCTIONS-coordinator\"\n";

pub(crate) fn worker(name: &str, tools: &[&str], more: &str) -> String {
    format!(
        "[workers.{name}]\ndescription = \"Handles {name}.\"\ninstructions = \"INSTRUCTIONS-{name}\"\ntools = {tools:?}\n{more}\n"
    )
}

/// A tool that posts to the server's route of the same name.
pub(crate) fn tool(name: &str, permission: &str, more: &str) -> String {
    format!(
        "[tools.{name}]\npermission = \"{permission}\"\nparameters = {ORDER}\nhttp.method = \"POST\"\nhttp.url = \"$WORLD/{name}\"\n{more}\n"
    )
}

/// One worker, `desk`, with one tool.
pub(crate) fn desk(name: &str, permission: &str, more: &str) -> String {
    worker("desk", &[name], "") + &tool(name, permission, more)
}

pub(crate) fn call(tool: &str, order_id: &str) -> ModelReply {
    ModelReply::call(tool, json!({ "order_id": order_id }))
}

pub(crate) fn say(text: &str) -> ModelReply {
    ModelReply::text(text)
}

/// The worker that a request comes from.
pub(crate) fn asker(request: &ModelRequest) -> &str {
    request
        .instructions
        .strip_prefix("INSTRUCTIONS-")
        .and_then(|rest| rest.lines().next())
        .unwrap_or("")
}

/// The next reply of a script, going by the request alone, so that it survives restarts. The last reply repeats.
fn next<'a>(scripts: &'a [(&str, Vec<ModelReply>)], worker: &str, steps: usize) -> &'a ModelReply {
    let (_, script) = scripts
        .iter()
        .find(|(name, _)| *name == worker)
        .unwrap_or_else(|| panic!("no script for `{worker}`"));
    &script[steps.min(script.len() - 1)]
}

/// A model with a script for each worker.
pub(crate) fn scripts(scripts: impl Into<Vec<(&'static str, Vec<ModelReply>)>>) -> ScriptedModel {
    let scripts = scripts.into();
    ScriptedModel::from_fn(move |request| {
        let this_run = request.messages.iter().rev().take_while(
            |message| !matches!(message, Message::User(text) if text.starts_with("Today is")),
        );
        Ok(next(
            &scripts,
            asker(request),
            this_run
                .filter(|message| matches!(message, Message::Assistant(_)))
                .count(),
        )
        .clone())
    })
}

pub(crate) fn script(replies: impl Into<Vec<ModelReply>>) -> ScriptedModel {
    scripts([("desk", replies.into())])
}

pub(crate) fn requests_of(model: &ScriptedModel, worker: &str) -> Vec<ModelRequest> {
    model
        .requests()
        .into_iter()
        .filter(|request| asker(request) == worker)
        .collect()
}

pub(crate) fn results(request: &ModelRequest) -> Vec<String> {
    let content = |message: &Message| {
        if let Message::Tool { content, .. } = message {
            Some(content.clone())
        } else {
            None
        }
    };
    request.messages.iter().filter_map(content).collect()
}

pub(crate) fn last_results(model: &ScriptedModel) -> Vec<String> {
    results(model.requests().last().unwrap())
}

/// Runs a request, and waits until what it taught is saved.
pub(crate) async fn run_and_learn(runtime: &Runtime, request: Request) -> Outcome {
    let outcome = runtime.run(request).await.unwrap();
    runtime.idle().await;
    outcome
}

/// What `.ci/services` says of a service that it has started.
pub(crate) fn service(name: &str) -> String {
    std::env::var(format!("REACH_TEST_{name}")).expect("run this test under .ci/services")
}

/// A size or seed that the environment may change.
pub(crate) fn setting(name: &str, default: u64) -> u64 {
    std::env::var(format!("REACH_TEST_{name}")).map_or(default, |value| value.parse().unwrap())
}

pub(crate) fn in_repository(path: &str) -> PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A model that makes each of these calls in a step of its own, and then answers.
pub(crate) fn calls<const N: usize>(calls: [(&str, Value); N]) -> ScriptedModel {
    script(Vec::from_iter(
        calls
            .into_iter()
            .map(|(tool, args)| ModelReply::call(tool, args))
            .chain([say("Done.")]),
    ))
}

pub(crate) fn from_customer(id: &str, input: &str) -> Request {
    Request::new(input).context("customer_id", id)
}

pub(crate) fn is_reflection(request: &ModelRequest) -> bool {
    request.instructions.contains("This task is over")
}

/// All that the model saw in its latest step.
pub(crate) fn last_seen(model: &ScriptedModel) -> String {
    text_of(
        &model
            .requests()
            .iter()
            .rfind(|request| !is_reflection(request))
            .unwrap()
            .messages,
    )
}

pub(crate) fn offered(request: &ModelRequest) -> Vec<&str> {
    request
        .tools
        .iter()
        .map(|tool| tool.name.as_str())
        .filter(|name| !name.starts_with("reach_"))
        .collect()
}

pub(crate) fn text_of(anything: impl std::fmt::Debug) -> String {
    format!("{anything:?}")
}

#[track_caller]
pub(crate) fn assert_has(text: impl AsRef<str>, parts: &[&str]) {
    for part in parts {
        assert!(
            text.as_ref().contains(part),
            "{part:?} is not in:\n{}",
            text.as_ref()
        );
    }
}

#[track_caller]
pub(crate) fn assert_lacks(text: impl AsRef<str>, parts: &[&str]) {
    for part in parts {
        assert!(
            !text.as_ref().contains(part),
            "{part:?} is in:\n{}",
            text.as_ref()
        );
    }
}

/// `reason` is empty for none.
#[track_caller]
pub(crate) fn assert_ends(outcome: &Outcome, status: Status, reason: &str) {
    assert_eq!(
        (outcome.status, outcome.reason.as_deref().unwrap_or("")),
        (status, reason),
        "{outcome:#?}"
    );
}

/// A reply as a Chat Completions server sends it.
pub(crate) fn completion(reply: &ModelReply) -> Value {
    let calls = reply.calls.iter().map(
        |call| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}),
    );
    let message =
        json!({"role": "assistant", "content": reply.text, "tool_calls": Vec::from_iter(calls)});
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100});
    json!({"choices": [{"message": message, "finish_reason": if reply.cut { "length" } else { "stop" }}], "usage": usage})
}

pub(crate) struct World {
    folder: tempfile::TempDir,
    pub server: Server,
    /// The URL of its store, if that is on PostgreSQL.
    pub store: Option<String>,
}

pub(crate) struct Finished {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Finished {
    pub(crate) fn lines(&self) -> Vec<Value> {
        self.out
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|_| panic!("exit {:?}: {}{}", self.code, self.out, self.err))
    }
}

pub(crate) async fn finish(child: tokio::process::Child) -> Finished {
    let output = child.wait_with_output().await.unwrap();
    Finished {
        code: output.status.code(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

impl World {
    /// With `REACH_TEST_STORE=postgres` its store is there, so that one suite holds both stores to the same behaviour.
    pub(crate) async fn new() -> Self {
        if std::env::var("REACH_TEST_STORE").is_ok_and(|store| store == "postgres") {
            Self::on_postgres().await
        } else {
            Self::on_sqlite().await
        }
    }

    /// For tests that look into the store's file, or rely on a dead process's runs being free at once.
    pub(crate) async fn on_sqlite() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            server: Server::start().await,
            store: None,
        }
    }

    pub(crate) async fn on_postgres() -> Self {
        Self {
            store: Some(postgres::fresh_store().await),
            ..Self::on_sqlite().await
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Writes `agents.toml`. Keys at the start of `source` go under `[limits]`.
    pub(crate) fn topology(&self, source: &str) -> Topology {
        let model =
            "[models.default]\nprovider = \"openai\"\nbase_url = \"$WORLD/v1\"\nmodel = \"test\"\n";
        let model = if source.contains("[models.default]") {
            ""
        } else {
            model
        };
        let store = self.store.iter().filter(|_| !source.contains("[store]"));
        let store = String::from_iter(store.map(|url| format!("[store]\nurl = \"{url}\"\n")));
        self.write(
            "agents.toml",
            format!("{store}{model}[limits]\nbackoff = \"1ms\"\n{source}")
                .replace("$WORLD", &self.server.url),
        );
        Topology::load(self.path("agents.toml")).unwrap()
    }

    /// Makes a pipe. The task ends once a process has opened it for writing, and all that hold it have ended.
    pub(crate) async fn lifeline(&self, name: &str) -> tokio::task::JoinHandle<()> {
        assert!(
            self.command("mkfifo")
                .arg(name)
                .status()
                .await
                .unwrap()
                .success()
        );
        let path = self.path(name);
        tokio::task::spawn_blocking(move || drop(std::fs::read(path).unwrap()))
    }

    /// Copies an example's files in, with one text of its topology replaced.
    pub(crate) fn example(&self, name: &str, from: &str, to: &str) -> Topology {
        for file in std::fs::read_dir(in_repository("examples").join(name))
            .unwrap()
            .flatten()
        {
            if let Ok(text) = std::fs::read_to_string(file.path()) {
                self.write(file.file_name().to_str().unwrap(), text.replace(from, to));
            }
        }
        Topology::load(self.path("agents.toml")).unwrap()
    }

    pub(crate) fn builder(&self, source: &str, model: &ScriptedModel) -> RuntimeBuilder {
        Runtime::builder(self.topology(source)).model("default", model.clone())
    }

    pub(crate) async fn start(&self, source: &str, model: &ScriptedModel) -> Runtime {
        self.builder(source, model).start().await.unwrap()
    }

    pub(crate) async fn run(&self, source: &str, model: &ScriptedModel, input: &str) -> Outcome {
        self.start(source, model)
            .await
            .run(Request::new(input))
            .await
            .unwrap()
    }

    pub(crate) async fn journal(&self) -> Journal {
        Journal::open(&Topology::load(self.path("agents.toml")).unwrap())
            .await
            .unwrap()
    }

    /// The payloads of a run's events of one type.
    pub(crate) async fn events(&self, run: &str, kind: &str) -> Vec<Value> {
        let events = self.journal().await.trace(run).await.unwrap();
        events
            .into_iter()
            .filter(|event| event.kind == kind)
            .map(|event| event.data)
            .collect()
    }

    /// Serves a script for each worker over HTTP, for the binary.
    pub(crate) fn serve_scripts(&self, scripts: impl Into<Vec<(&'static str, Vec<ModelReply>)>>) {
        let scripts = scripts.into();
        self.server.on("v1", move |sent| {
            let messages = sent.body["messages"].as_array().unwrap();
            let worker = messages[0]["content"]
                .as_str()
                .unwrap()
                .lines()
                .next()
                .unwrap()
                .trim_start_matches("INSTRUCTIONS-");
            let this_run = messages.iter().rev().take_while(|message| {
                !message["content"]
                    .as_str()
                    .is_some_and(|text| text.starts_with("Today is"))
            });
            std::future::ready(reply(
                200,
                completion(next(
                    &scripts,
                    worker,
                    this_run
                        .filter(|message| message["role"] == "assistant")
                        .count(),
                )),
            ))
        });
    }

    pub(crate) fn command(&self, program: &str) -> tokio::process::Command {
        let mut command = tokio::process::Command::new(program);
        command
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        for name in [
            "REACH_PROVIDER",
            "REACH_BASE_URL",
            "REACH_API_KEY",
            "REACH_MODEL",
            "REACH_LOG",
        ] {
            command.env_remove(name);
        }
        command
    }

    pub(crate) fn spawn(&self, args: &[&str]) -> tokio::process::Child {
        self.command(REACH).args(args).spawn().unwrap()
    }

    pub(crate) async fn reach(&self, args: &[&str]) -> Finished {
        finish(self.spawn(args)).await
    }

    pub(crate) async fn database(&self, name: &str) -> SqliteConnection {
        sqlx::sqlite::SqliteConnectOptions::new()
            .filename(self.path(name))
            .create_if_missing(true)
            .connect()
            .await
            .unwrap()
    }

    pub(crate) async fn sql(&self, name: &str, script: &str) {
        sqlx::raw_sql(sqlx::AssertSqlSafe(script))
            .execute(&mut self.database(name).await)
            .await
            .unwrap();
    }

    pub(crate) async fn in_store(&self, script: &str) {
        match &self.store {
            Some(url) => drop(
                sqlx::raw_sql(sqlx::AssertSqlSafe(script))
                    .execute(&mut postgres::connect(url).await)
                    .await
                    .unwrap(),
            ),
            None => self.sql(STORE, script).await,
        }
    }

    /// Every byte of the store's files, or on PostgreSQL every row.
    pub(crate) async fn stored(&self) -> String {
        if let Some(url) = &self.store {
            let dump = sqlx::query_scalar(
                "SELECT schema_to_xml(current_schema(), FALSE, FALSE, '')::text",
            );
            return dump
                .fetch_one(&mut postgres::connect(url).await)
                .await
                .unwrap();
        }
        let files = std::fs::read_dir(self.path(".reach"))
            .unwrap()
            .filter_map(|entry| std::fs::read(entry.unwrap().path()).ok());
        String::from_utf8_lossy(&files.flatten().collect::<Vec<_>>()).into_owned()
    }
}

pub(crate) const REACH: &str = env!("CARGO_BIN_EXE_reach");
pub(crate) const STORE: &str = ".reach/reach.db";
