//! Embeds the runtime, with a tool written in Rust: `cargo run --release --example embed`.
#![expect(
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "an example shows its result"
)]

use agent_reach::{Permission, Request, Runtime, Tool, ToolError, Topology};
use serde_json::json;

const STOCK: [(&str, &str, u32); 3] = [
    ("Wuhan", "K-100", 7),
    ("Wuhan", "L-200", 0),
    ("Chengdu", "K-100", 41),
];

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct StockArgs {
    /// The product's code.
    sku: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stock = Tool::new(
        "stock",
        "Units on hand for one SKU.",
        Permission::Read,
        |args: StockArgs, call| async move {
            let here = |city: &str| call.bound("city").is_some_and(|bound| bound == city);
            let row = STOCK
                .iter()
                .find(|(city, sku, _)| here(city) && *sku == args.sku);
            row.map(|(_, _, units)| json!({ "units": units }))
                .ok_or(ToolError::rejected("there is no such SKU"))
        },
    );
    let topology = Topology::parse(include_str!("agents.toml"), "examples/embed/agents.toml")?;
    let runtime = Runtime::builder(topology)
        .tool(stock)
        .on_progress(|progress| {
            eprint!(
                "\r{}: {}% ",
                progress.activity,
                100 * progress.done / progress.total.max(1)
            )
        })
        .start()
        .await?;

    let run = runtime
        .submit(Request::new("Do you have K-100 in stock?").context("city", "Wuhan"))
        .await?;
    let mut events = runtime.journal().events(run.id(), 0);
    while let Some(event) = events.next().await? {
        println!("{:>2} {}", event.seq, event.kind);
    }
    let outcome = run.outcome().await?;
    println!("{}: {}", outcome.status, outcome.answer.unwrap_or_default());
    runtime.shutdown().await;
    Ok(())
}
