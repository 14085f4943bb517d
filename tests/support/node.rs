//! A `reach serve` process, and calls to it.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::sync::watch;

use super::{REACH, World};

pub(crate) const SHOP: &str = "the-key-of-the-shop";
pub(crate) const RIVAL: &str = "the-key-of-a-rival";
pub(crate) const DESK: &str = "the-key-of-the-desk";
pub(crate) const KEYS: &str = r#"[server]
keys = [
  { name = "shop", key = "the-key-of-the-shop", role = "client" },
  { name = "rival", key = "the-key-of-a-rival", role = "client", requests_per_minute = 20 },
  { name = "desk", key = "the-key-of-the-desk", role = "operator" },
]
"#;

pub(crate) struct Node {
    pub url: String,
    pub child: tokio::process::Child,
    /// What it has printed, a JSON object a line.
    pub out: Lines,
    pub log: Lines,
    http: reqwest::Client,
}

pub(crate) struct Lines(watch::Receiver<Vec<String>>);

impl Lines {
    fn of(stream: impl AsyncRead + Unpin + Send + 'static) -> Self {
        let (all, mut lines) = (
            watch::Sender::new(Vec::new()),
            BufReader::new(stream).lines(),
        );
        let reader = all.subscribe();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                all.send_modify(|all| all.push(line));
            }
        });
        Self(reader)
    }

    /// Waits for the line with this text that `before` others with it came before.
    pub(crate) async fn nth(&self, before: usize, text: &str) -> Option<Value> {
        let find = |lines: &Vec<String>| {
            lines
                .iter()
                .filter(|line| line.contains(text))
                .nth(before)
                .cloned()
        };
        let line = find(
            &*self
                .0
                .clone()
                .wait_for(|lines| find(lines).is_some())
                .await
                .ok()?,
        )?;
        Some(serde_json::from_str(&line).unwrap_or(line.into()))
    }
}

/// For a state that no event announces.
pub(crate) async fn until<T>(look: impl AsyncFn() -> Option<T>) -> T {
    loop {
        match look().await {
            Some(found) => return found,
            None => tokio::time::sleep(std::time::Duration::from_millis(25)).await,
        }
    }
}

/// The status and the JSON. The status is 0 if there was no reply.
pub(crate) async fn answer(request: RequestBuilder) -> (u16, Value) {
    let Ok(response) = request.send().await else {
        return (0, Value::Null);
    };
    let (status, text) = (
        response.status().as_u16(),
        response.text().await.unwrap_or_default(),
    );
    (status, serde_json::from_str(&text).unwrap_or(text.into()))
}

impl World {
    pub(crate) async fn serve(&self) -> Node {
        self.serve_with(&[]).await
    }

    pub(crate) async fn serve_with(&self, env: &[(&str, &str)]) -> Node {
        self.try_serve("agents.toml", env).await.unwrap()
    }

    /// The error is the process's own.
    pub(crate) async fn try_serve(
        &self,
        config: &str,
        env: &[(&str, &str)],
    ) -> Result<Node, Option<Value>> {
        let args = ["serve", "-c", config, "--listen", "127.0.0.1:0", "--json"];
        let mut child = self
            .command(REACH)
            .args(args)
            .envs(env.iter().copied())
            .spawn()
            .unwrap();
        let (out, log) = (
            Lines::of(child.stdout.take().unwrap()),
            Lines::of(child.stderr.take().unwrap()),
        );
        let Some(first) = out.nth(0, "url").await else {
            return Err(log.nth(0, "error").await);
        };
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .unwrap();
        Ok(Node {
            url: first["url"].as_str().unwrap().into(),
            child,
            out,
            log,
            http,
        })
    }
}

impl Node {
    pub(crate) fn request(&self, method: Method, path: &str, key: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}{path}", self.url))
            .bearer_auth(key)
    }

    pub(crate) fn posting(&self, path: &str, key: &str, body: Value) -> RequestBuilder {
        self.request(Method::POST, path, key).body(body.to_string())
    }

    pub(crate) async fn get(&self, path: &str, key: &str) -> (u16, Value) {
        answer(self.request(Method::GET, path, key)).await
    }

    pub(crate) async fn post(&self, path: &str, key: &str, body: Value) -> (u16, Value) {
        answer(self.posting(path, key, body)).await
    }

    /// Starts a run as the shop, and returns its id.
    pub(crate) async fn submit(&self, request: Value) -> String {
        let (status, outcome) = self.post("/v1/runs", SHOP, request).await;
        assert_eq!(status, 202, "{outcome}");
        outcome["run"].as_str().unwrap().into()
    }

    /// Runs a request as the shop.
    pub(crate) async fn run(&self, mut request: Value) -> Value {
        request["wait"] = true.into();
        let (status, outcome) = self.post("/v1/runs", SHOP, request).await;
        assert_eq!(status, 200, "{outcome}");
        outcome
    }

    /// Approves the first item that an outcome waits on.
    pub(crate) async fn approve(&self, outcome: &Value, key: &str) -> (u16, Value) {
        let item = outcome["pending"][0]["id"].as_str().unwrap();
        self.post(&format!("/v1/inbox/{item}/approve"), key, json!({}))
            .await
    }

    /// The data of a run's server-sent events after number `after`. The last is its outcome.
    pub(crate) async fn events(&self, run: &str, after: u32) -> Vec<Value> {
        let request = self
            .request(Method::GET, &format!("/v1/runs/{run}/events"), SHOP)
            .header("last-event-id", after);
        let text = request.send().await.unwrap().text().await.unwrap();
        text.lines()
            .filter_map(|line| line.strip_prefix("data: "))
            .map(|data| data.parse().unwrap())
            .collect()
    }

    /// A run's outcome, once it has ended or waits, whoever carries it on.
    pub(crate) async fn settled(&self, run: &str) -> Value {
        let is_settled = |outcome: &Value| outcome["answer"].is_string();
        until(async || Some(self.get(&format!("/v1/runs/{run}"), DESK).await.1).filter(is_settled))
            .await
    }

    pub(crate) fn signal(&self, name: &str) {
        let id = self.child.id().unwrap().to_string();
        assert!(
            std::process::Command::new("kill")
                .args(["-s", name, &id])
                .status()
                .unwrap()
                .success()
        );
    }
}
