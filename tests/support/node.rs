//! A `reach serve` process, and calls to it.
//!
//! A test puts [`KEYS`] into its topology, starts a [`Node`] with `World::serve`, and calls it with
//! one of the three keys.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::sync::watch;

use super::{REACH, World};

/// A client's key.
pub(crate) const SHOP: &str = "the-key-of-the-shop";
/// The key of another client, which has a rate limit.
pub(crate) const RIVAL: &str = "the-key-of-a-rival";
/// An operator's key.
pub(crate) const DESK: &str = "the-key-of-the-desk";
pub(crate) const KEYS: &str = r#"[server]
keys = [
  { name = "shop", key = "the-key-of-the-shop", role = "client" },
  { name = "rival", key = "the-key-of-a-rival", role = "client", requests_per_minute = 20 },
  { name = "desk", key = "the-key-of-the-desk", role = "operator" },
]
"#;

/// A running server. It is killed when this is dropped.
pub(crate) struct Node {
    pub url: String,
    pub child: tokio::process::Child,
    /// What it has printed, a JSON object a line.
    pub out: Lines,
    /// What it has logged, in the same form.
    pub log: Lines,
    http: reqwest::Client,
}

/// The lines that a process has written to one of its streams so far.
pub(crate) struct Lines(watch::Receiver<Vec<String>>);

impl Lines {
    fn of(stream: impl AsyncRead + Unpin + Send + 'static) -> Self {
        let (sender, receiver) = watch::channel(Vec::new());
        let mut lines = BufReader::new(stream).lines();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                sender.send_modify(|all| all.push(line));
            }
        });
        Self(receiver)
    }

    /// Waits for a line with this text, skipping the first `skip` that have it. There is none if
    /// the stream ends first. A line that is not JSON is returned as a string.
    pub(crate) async fn nth(&self, skip: usize, text: &str) -> Option<Value> {
        let find = |lines: &[String]| {
            let mut matching = lines.iter().filter(|line| line.contains(text));
            matching.nth(skip).cloned()
        };
        let mut receiver = self.0.clone();
        let lines = receiver
            .wait_for(|lines| find(lines).is_some())
            .await
            .ok()?;
        find(&lines).map(json_or_text)
    }
}

fn json_or_text(text: String) -> Value {
    serde_json::from_str(&text).unwrap_or(text.into())
}

/// Looks again and again until `look` finds something. It is for a state that no event announces.
pub(crate) async fn until<T>(look: impl AsyncFn() -> Option<T>) -> T {
    loop {
        match look().await {
            Some(found) => return found,
            None => tokio::time::sleep(std::time::Duration::from_millis(25)).await,
        }
    }
}

/// Sends a request, and returns the status and the JSON. The status is 0 if there was no reply.
pub(crate) async fn answer(request: RequestBuilder) -> (u16, Value) {
    let Ok(response) = request.send().await else {
        return (0, Value::Null);
    };
    let status = response.status().as_u16();
    let text = response.text().await.unwrap_or_default();
    (status, json_or_text(text))
}

/// Asserts that an answer is an error of the API's one shape, with this status and code.
#[track_caller]
pub(crate) fn assert_refused((status, body): (u16, Value), wanted: u16, code: &str) {
    assert_eq!(status, wanted, "{body}");
    assert_eq!(body["error"]["code"], code, "{body}");
    assert!(body["error"]["message"].is_string());
}

impl World {
    pub(crate) async fn serve(&self) -> Node {
        self.serve_with(&[]).await
    }

    pub(crate) async fn serve_with(&self, env: &[(&str, &str)]) -> Node {
        self.try_serve("agents.toml", env).await.unwrap()
    }

    /// Starts a server on a free port. If it does not start, the error is the line that it logged.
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
        let out = Lines::of(child.stdout.take().unwrap());
        let log = Lines::of(child.stderr.take().unwrap());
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
    /// Waits for what it prints of its address and keys after this many reloads.
    pub(crate) async fn announcement(&self, reloads: usize) -> Value {
        self.out.nth(reloads, "url").await.unwrap()
    }

    /// A request that has no `Authorization` header.
    pub(crate) fn without_key(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    pub(crate) fn request(&self, method: Method, path: &str, key: &str) -> RequestBuilder {
        self.without_key(method, path).bearer_auth(key)
    }

    /// A POST that is not yet sent, so that a test can add headers.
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

    /// Calls the MCP tool `ask` as the shop, and returns its result.
    pub(crate) async fn ask(&self, arguments: Value, context: &Value) -> Value {
        let params = json!({"name": "ask", "arguments": arguments});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let request = self
            .posting("/mcp", SHOP, call)
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .header("reach-context", context.to_string());
        let text = request.send().await.unwrap().text().await.unwrap();
        let data = text.lines().find(|line| line.contains("jsonrpc")).unwrap();
        let reply: Value = data.trim_start_matches("data: ").parse().unwrap();
        reply["result"].clone()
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
        let path = format!("/v1/runs/{run}");
        until(async || {
            let (_, outcome) = self.get(&path, DESK).await;
            if outcome["answer"].is_string() {
                Some(outcome)
            } else {
                None
            }
        })
        .await
    }

    /// Sends the process a signal, such as `HUP`.
    pub(crate) fn signal(&self, name: &str) {
        let id = self.child.id().unwrap().to_string();
        let sent = std::process::Command::new("kill")
            .args(["-s", name, &id])
            .status();
        assert!(sent.unwrap().success());
    }
}
