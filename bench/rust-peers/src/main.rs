//! The workloads on Rig, and on a bare reqwest loop (the floor).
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

/// An agent or a tool.
type Callable = Arc<dyn Fn(Value) -> BoxFuture<'static, String> + Send + Sync>;

/// Each tool's name, description, one argument and its type.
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

fn parameters(tool: usize) -> Value {
    let [_, _, argument, kind] = TOOLS[tool];
    json!({"type": "object", "properties": {argument: {"type": kind}}, "required": [argument]})
}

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

/// No checks, no journal, no limits: only the requests.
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
                let function = json!({"name": TOOLS[*n][0], "description": TOOLS[*n][1], "parameters": parameters(*n)});
                json!({"type": "function", "function": function})
            };
            let mut request = json!({
                "model": "standin",
                "tools": Value::from_iter(tools.iter().map(declare)),
                "messages": [{"role": "system", "content": prompt}, {"role": "user", "content": args["task"]}],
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
                let results = join_all(Vec::from_iter(calls.iter().map(|call| {
                    let (_, tool) = tools.iter().find(|(n, _)| call["function"]["name"] == TOOLS[*n][0]).unwrap();
                    let args = serde_json::from_str(call["function"]["arguments"].as_str().unwrap()).unwrap();
                    tool(args).map(|result| json!({"role": "tool", "tool_call_id": call["id"], "content": result}))
                })));
                let results = results.await;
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
    let [peer, workload, url, runs, concurrency] = &Vec::from_iter(std::env::args().skip(1))[..]
    else {
        panic!()
    };
    let http = reqwest::Client::new();
    let client = (peer == "rig").then(|| {
        OpenAIConfig::new("none")
            .with_base_url(format!("{url}/v1"))
            .client()
    });
    macro_rules! agent {
        ($prompt:expr, $($n:literal => $tool:expr),+) => {
            match &client {
                None => floor(&http, url, $prompt, vec![$(($n, $tool)),+]),
                Some(client) => {
                    let agent = AgentBuilder::new(client.chat("standin")).preamble($prompt).default_max_turns(15);
                    let agent = Arc::new(agent$(.tool(Numbered::<$n>($tool)))+.build());
                    Arc::new(move |args: Value| {
                        let agent = agent.clone();
                        async move { agent.prompt(args["task"].as_str().unwrap()).await.unwrap().output().to_string() }.boxed()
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
