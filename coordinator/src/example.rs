//! The small shop that the examples of this documentation run on. It is no part of the API.
//!
//! Each example is a process of its own, which moves to a scratch folder and writes the shop's
//! `agents.toml` there. The model follows a script, so no example needs a network or a key.

use std::fs;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use crate::api::runtime::{Runtime, RuntimeBuilder};
use crate::build::{StageBuilder, TopologyBuilder, WorkerBuilder};
use crate::channel::{self, Chat, Failure, Incoming, Outgoing, Pending, Service, Update};
use crate::desk::Sender;
use crate::model::{Message, ModelReply, ModelRequest, ScriptedModel};
use crate::request::Request;
use crate::topology::Topology;
use reach_shared::topology::Permission;
use reach_worker::{Tool, ToolContext, ToolError};

pub type Done<T = ()> = Result<T, Box<dyn std::error::Error>>;

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// As much of a PNG file as shows its type.
pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
/// The key that [`KEYS`] declares.
pub const KEY: &str = "the-key-of-this-example";

const SHOP: &str = r#"
[models.default]
provider = "custom"

[workers.desk]
description = "Answers customers."
instructions = "Help customers."
tools = ["track", "refund", "cancel_order", "search_*"]
memory.scope = "customer_id"

[channels.site]
kind = "web"
anonymous = true
settle = "0s"
context = { customer_id = "sender.sub" }
greeting = { en = "Hello!", zh = "您好！" }
demo = [{ name = "Ada", claims.sub = "c-1" }]

[tools.track]
permission = "read"

[tools.cancel_order]
permission = "write"
confirm_when = "true"

[tools.refund]
permission = "write"
bind = { customer_id = "context.customer_id" }
approve_when = [{ rule = "args.amount > 100", message = "It is over 100." }]
expires_after = "24h"
"#;

// An example may add one of these to the shop's file. The first goes on with `[tools.refund]`.
pub const CAP: &str = "caps = [{ name = 'day', sum = 'args.amount', most = 50, within = '24h' }]";
pub const KEEP: &str = "[store]\nkeep = '90d'";
pub const CUSTOMER: &str = "[models.customer]\nprovider = 'custom'";
pub const PIPELINE: &str = "[[coordinator.pipeline]]\nname = 'answer'\nworker = 'desk'";
pub const HELP: &str = "[tools.search_help]\npermission = 'read'\nknowledge.paths = ['help']";
pub const KEYS: &str =
    "[server]\nkeys = [{ name = 'Lin', key = 'the-key-of-this-example', role = 'operator' }]";
pub const BOT: &str = "[channels.bot]
    kind = 'telegram'
    url = 'https://bot.example.com'
    token = '7:the-token-of-this-example'
    settle = '0s'";
pub const SQL: &str = "[tools.count_orders]
    permission = 'read'
    sql = { url = 'sqlite://shop.db', init = 'shop.sql', query = 'SELECT count(*) FROM orders' }";

#[derive(Deserialize, JsonSchema)]
pub struct Order {
    pub order_id: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Refund {
    pub order_id: String,
    pub amount: u32,
}

/// The bank never says what became of a refund of the order `A-9`.
pub async fn pay_back(refund: Refund, _: ToolContext) -> Result<String, ToolError> {
    if refund.order_id == "A-9" {
        return Err(ToolError::unknown("the bank did not answer"));
    }
    Ok(format!(
        "{} paid back for {}",
        refund.amount, refund.order_id
    ))
}

/// Runs an example that is given the shop's runtime. `more` is added to the shop's file.
pub fn run(more: &str, example: impl AsyncFnOnce(Runtime) -> Done + 'static) {
    let example: Example<Runtime> = Box::new(move |runtime| Box::pin(example(runtime)));
    run_started(more, example);
}

/// Runs an example that starts a runtime itself.
pub fn build(more: &str, example: impl AsyncFnOnce(RuntimeBuilder) -> Done + 'static) {
    in_scratch_folder(more, Box::new(move |builder| Box::pin(example(builder))));
}

/// Examples are boxed at once, so that what runs them is compiled once and not for each.
type Example<Given> = Box<dyn FnOnce(Given) -> LocalBoxFuture<'static, Done>>;

fn run_started(more: &str, example: Example<Runtime>) {
    build(more, async move |builder| {
        example(builder.start().await?).await
    });
}

fn in_scratch_folder(more: &str, example: Example<RuntimeBuilder>) {
    const PATIENCE: Duration = Duration::from_secs(120);

    let attempt = || -> Done {
        let folder = tempfile::tempdir()?;
        std::env::set_current_dir(folder.path())?;
        let mut shop = format!("{SHOP}{more}");
        if more != HELP {
            shop = shop.replace(", \"search_*\"", "");
        }
        fs::write("agents.toml", shop)?;
        fs::write("shop.sql", "CREATE TABLE orders (id TEXT);")?;
        fs::create_dir("help")?;
        fs::write(
            "help/returns.md",
            "# Returns\n\nReturns work within 30 days.",
        )?;

        let tokio = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        tokio.block_on(async { tokio::time::timeout(PATIENCE, example(builder()?)).await? })
    };
    attempt().expect("the example should succeed");
}

/// The shop of `agents.toml`, with its tools and its model.
pub fn builder() -> Done<RuntimeBuilder> {
    let track = |_: Order, _| async { Ok(json!([{"state": "shipped", "days": 2}])) };
    let cancel = |_: Order, _| async { Ok("cancelled") };
    Ok(Runtime::builder(Topology::load("agents.toml")?)
        .model("default", model())
        .tool(Tool::new(
            "track",
            "Finds a parcel.",
            Permission::Read,
            track,
        ))
        .tool(Tool::new(
            "refund",
            "Pays back.",
            Permission::Write,
            pay_back,
        ))
        .tool(Tool::new(
            "cancel_order",
            "Cancels.",
            Permission::Write,
            cancel,
        )))
}

/// A topology in code whose worker lists the tool `refund`, which the example adds.
pub fn desk() -> TopologyBuilder {
    let desk = WorkerBuilder::new("desk", "Help customers.").tools(["refund"]);
    Topology::builder("shop", ".")
        .customer(["customer_id"])
        .worker(desk)
}

/// A topology in code with these stages, and the worker `desk`.
pub fn pipeline(stages: impl IntoIterator<Item = StageBuilder>) -> TopologyBuilder {
    let desk = WorkerBuilder::new("desk", "Help customers.");
    let mut topology = Topology::builder("shop", ".")
        .customer(["customer_id"])
        .worker(desk);
    for stage in stages {
        topology = topology.stage(stage);
    }
    topology
}

/// Starts a topology in code on the shop's model.
pub fn start(topology: TopologyBuilder) -> LocalBoxFuture<'static, Done<Runtime>> {
    Box::pin(async {
        let builder = Runtime::builder(topology.build()?).model("default", model());
        Ok(builder.start().await?)
    })
}

/// A request of the customer `c-1`.
pub fn customer(text: &str) -> Request {
    Request::new(text).context("customer_id", "c-1")
}

/// A message for a chat.
pub fn saying(text: &str) -> Incoming {
    Incoming {
        text: text.into(),
        ..Incoming::default()
    }
}

/// Keeps the runtime up until a web chat has an answer.
pub async fn answer(runtime: &Runtime, chat: &Chat) -> Done<channel::Message> {
    let mut watch = chat.watch(None);
    let answered = async {
        while let Some(update) = watch.next().await? {
            if let Update::Message(message) = update
                && message.from == Sender::Agent
            {
                return Ok(*message);
            }
        }
        Err("the chat has closed".into())
    };
    tokio::select! {
        () = runtime.keep_up() => Err("the runtime has shut down".into()),
        answer = answered => answer,
    }
}

/// A service that passes its messages on to the example.
pub struct Relay(UnboundedSender<Outgoing>);

impl Service for Relay {
    fn parts(&self, outgoing: &Outgoing) -> Vec<Value> {
        // An example that has stopped listening needs no more.
        let _ = self.0.send(outgoing.clone());
        Vec::new()
    }

    fn send<'a>(&'a self, _: &'a Value) -> Pending<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    fn fetch<'a>(&'a self, _: &'a str) -> Pending<'a, Vec<u8>> {
        Box::pin(async { Err(Failure::lasting("it has no photos")) })
    }
}

pub fn service() -> (Relay, UnboundedReceiver<Outgoing>) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (Relay(sender), receiver)
}

/// Connects a channel until it has a message for its service.
pub async fn outgoing(channel: &channel::Channel) -> Done<Outgoing> {
    let (service, mut sent) = service();
    tokio::select! {
        () = channel.connect(&service) => Err("the runtime has shut down".into()),
        Some(outgoing) = sent.recv() => Ok(outgoing),
    }
}

fn model() -> ScriptedModel {
    ScriptedModel::from_fn(|request| Ok(reply_to(request)))
}

fn reply_to(request: &ModelRequest) -> ModelReply {
    let mut prompt = "";
    for message in &request.messages {
        if let Message::User(text) = message {
            prompt = text;
        }
    }
    if request.instructions.contains("You work in rounds") {
        return ModelReply::text(round(prompt).to_string());
    }
    if request.output.is_some() {
        return ModelReply::text(r#"{"topic": "refund"}"#);
    }

    let said = prompt.rsplit("Customer: ").next().unwrap_or_default();
    let has_result = matches!(request.messages.last(), Some(Message::Tool { .. }));
    match call_for(said) {
        None => ModelReply::text("Hello."),
        Some(call) if !has_result => call,
        Some(call) => ModelReply::text(match call.calls[0].name.as_str() {
            "track" => "It has shipped.",
            "search_help" => "Returns work within 30 days.",
            _ => "Done.",
        }),
    }
}

/// The call that one of the examples' messages asks for.
fn call_for(said: &str) -> Option<ModelReply> {
    let words: Vec<&str> = said
        .split([' ', ',', '?', '\n', '<', '>'])
        .filter(|word| !word.is_empty())
        .collect();
    let start = words
        .iter()
        .position(|word| ["Refund", "Where", "Cancel", "How", "I"].contains(word))?;
    let call = match words[start..] {
        ["Refund", order, amount, ..] => {
            let amount: u32 = amount.parse().ok()?;
            ModelReply::call("refund", json!({"order_id": order, "amount": amount}))
        }
        ["Where", "is", order, ..] => ModelReply::call("track", json!({"order_id": order})),
        ["Cancel", order, ..] => ModelReply::call("cancel_order", json!({"order_id": order})),
        ["How", ..] => ModelReply::call("search_help", json!({"query": "returns"})),
        _ => ModelReply::call(
            "reach_hand_over",
            json!({"reason": "They asked for a person."}),
        ),
    };
    Some(call)
}

/// A round of the Ralph loop, which plans one call and then answers with its result.
fn round(prompt: &str) -> Value {
    if !prompt.contains("shipped") {
        let node = json!({
            "premise": "It has left",
            "expected": "A state.",
            "tool": "track",
            "args": {"order_id": "A-1"},
        });
        return json!({"plan": [node]});
    }
    let show = json!({"node": 2, "as": "table"});
    json!({
        "verdicts": [{"node": 2, "holds": true, "quote": "shipped"}],
        "answer": {"text": "It has shipped.", "quotes": ["shipped"], "show": show},
    })
}
