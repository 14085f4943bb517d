//! Runs the benchmark's workloads on Rig, or on a bare reqwest loop that shows the least they cost.
//!
//! usage: rust-peers rig|floor lookup|refund BASE_URL RUNS CONCURRENCY
//!
//! Any failure spoils the measurement, so it panics.

use std::convert::Infallible;
use std::sync::Arc;

use futures::future::{BoxFuture, join_all};
use futures::{FutureExt, StreamExt, stream};
use rig::prelude::*;
use rig::providers::openai::OpenAIConfig;
use rig::tool::{Tool, ToolContext};
use serde_json::{Value, json};

/// An agent or a tool, which takes arguments and gives a text. So an agent can serve as a tool.
type Callable = Arc<dyn Fn(Value) -> BoxFuture<'static, String> + Send + Sync>;

/// A row holds a tool's name, its description, its one argument and that argument's type.
const TOOLS: [[&str; 4]; 4] = [
    [
        "lookup",
        "Read one page of the catalogue.",
        "page",
        "integer",
    ],
    ["refund", "Refund one order.", "order", "string"],
    ["order", "Looks orders up.", "task", "string"],
    ["after_sales", "Refunds orders.", "task", "string"],
];

/// The JSON Schema of the arguments of the tool in this row of [`TOOLS`].
fn parameters(tool: usize) -> Value {
    let [_, _, argument, kind] = TOOLS[tool];
    json!({"type": "object", "properties": {argument: {"type": kind}}, "required": [argument]})
}

/// The tool in row `N` of [`TOOLS`]. Rig takes a name from a constant, so each tool needs a type.
struct Numbered<const N: usize>(Callable);

impl<const N: usize> Tool for Numbered<N> {
    const NAME: &'static str = TOOLS[N][0];
    type Args = Value;
    type Output = String;
    type Error = Infallible;

    fn description(&self) -> String {
        TOOLS[N][1].into()
    }

    fn parameters(&self) -> Value {
        parameters(N)
    }

    async fn call(&self, _: &mut ToolContext, args: Value) -> Result<String, Infallible> {
        Ok(self.0(args).await)
    }
}

/// A tool that posts its arguments to a URL.
fn post(http: &reqwest::Client, url: String) -> Callable {
    let http = http.clone();
    Arc::new(move |args| {
        http.post(&url)
            .json(&args)
            .send()
            .then(async |reply| reply.unwrap().text().await.unwrap())
            .boxed()
    })
}

/// An agent that only makes the requests, with no checks, journal or limits. Each of its tools
/// comes with its row in [`TOOLS`].
fn floor(
    http: &reqwest::Client,
    url: &str,
    prompt: &'static str,
    tools: Vec<(usize, Callable)>,
) -> Callable {
    let shared = Arc::new((http.clone(), format!("{url}/v1/chat/completions"), tools));
    Arc::new(move |args| {
        let shared = shared.clone();
        Box::pin(async move {
            let (http, url, tools) = &*shared;
            let declare = |(n, _): &(usize, _)| {
                let function = json!({
                    "name": TOOLS[*n][0],
                    "description": TOOLS[*n][1],
                    "parameters": parameters(*n),
                });
                json!({"type": "function", "function": function})
            };
            let mut request = json!({
                "model": "standin",
                "tools": Value::from_iter(tools.iter().map(declare)),
                "messages": [
                    {"role": "system", "content": prompt},
                    {"role": "user", "content": args["task"]},
                ],
            });
            loop {
                let mut reply: Value = http
                    .post(url)
                    .json(&request)
                    .send()
                    .await
                    .unwrap()
                    .json()
                    .await
                    .unwrap();
                let message = reply["choices"][0]["message"].take();
                let Some(calls) = message["tool_calls"].as_array() else {
                    return message["content"].as_str().unwrap().into();
                };
                let mut running = Vec::with_capacity(calls.len());
                for call in calls {
                    let function = &call["function"];
                    let (_, tool) = tools
                        .iter()
                        .find(|(n, _)| function["name"] == TOOLS[*n][0])
                        .unwrap();
                    let args =
                        serde_json::from_str(function["arguments"].as_str().unwrap()).unwrap();
                    let id = &call["id"];
                    let to_message = move |result: String| {
                        json!({
                            "role": "tool",
                            "tool_call_id": id,
                            "content": result,
                        })
                    };
                    running.push(tool(args).map(to_message));
                }
                let results = join_all(running).await;
                request["messages"]
                    .as_array_mut()
                    .unwrap()
                    .extend([message].into_iter().chain(results));
            }
        })
    })
}

#[tokio::main]
async fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [peer, workload, url, runs, concurrency] = &args[..] else {
        panic!("usage: rust-peers rig|floor lookup|refund BASE_URL RUNS CONCURRENCY")
    };
    let http = reqwest::Client::new();
    let client = (peer == "rig").then(|| {
        OpenAIConfig::new("none")
            .with_base_url(format!("{url}/v1"))
            .client()
    });
    // This is a macro because each tool's row must reach Rig as a constant.
    macro_rules! agent {
        ($prompt:expr, $($n:literal => $tool:expr),+) => {
            match &client {
                None => floor(&http, url, $prompt, vec![$(($n, $tool)),+]),
                Some(client) => {
                    let agent = AgentBuilder::new(client.chat("standin"))
                        .preamble($prompt)
                        .default_max_turns(15);
                    let agent = Arc::new(agent$(.tool(Numbered::<$n>($tool)))+.build());
                    Arc::new(move |args: Value| {
                        let agent = agent.clone();
                        async move {
                            let task = args["task"].as_str().unwrap();
                            agent.prompt(task).await.unwrap().output().to_string()
                        }
                        .boxed()
                    }) as Callable
                }
            }
        };
    }
    let tool = |name: &str| post(&http, format!("{url}/{name}"));
    let agent = match workload.as_str() {
        "lookup" => agent!("Read every page, then say so.", 0 => tool("lookup")),
        _ => agent!(
            "Answer the shop's customers.",
            2 => agent!("Look the order up.", 0 => tool("lookup")),
            3 => agent!("Refund the order.", 1 => tool("refund"))
        ),
    };
    let run = |_| tokio::spawn(agent(json!({"task": "Please see to it."})));
    let runs = stream::iter(0..runs.parse::<usize>().unwrap())
        .map(run)
        .buffer_unordered(concurrency.parse().unwrap());
    runs.for_each(async |answer| assert_eq!(answer.unwrap(), "Done."))
        .await;
}
