//! Embeds the runtime in a program, with a tool written in Rust.
//!
//! The program asks one question, prints each call of the run as it happens, and then prints the
//! answer. Run it with `cargo run --release --example embed`.
#![expect(
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "an example shows its result"
)]

use agent_reach::{EventKind, Permission, Request, Runtime, Tool, ToolError, Topology};
use futures::TryStreamExt;
use serde_json::json;

/// The city, the SKU and the units on hand. A real program would ask its database.
const STOCK: [(&str, &str, u32); 3] = [
    ("Wuhan", "K-100", 7),
    ("Wuhan", "L-200", 0),
    ("Chengdu", "K-100", 41),
];

// The model is shown this type's schema, with the doc comments as descriptions.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct StockArgs {
    /// The product's code.
    sku: String,
}

/// The tool `stock`. The topology binds its `city` from the request, so the model cannot choose it.
fn stock_tool() -> Tool {
    Tool::new(
        "stock",
        "Units on hand for one SKU.",
        Permission::Read,
        |args: StockArgs, call| async move {
            for (city, sku, units) in STOCK {
                let in_city = call.bound("city").is_some_and(|bound| bound == city);
                if in_city && sku == args.sku {
                    return Ok(json!({ "units": units }));
                }
            }
            Err(ToolError::rejected("there is no such SKU"))
        },
    )
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let topology = Topology::parse(include_str!("agents.toml"), "examples/embed/agents.toml")?;
    let runtime = Runtime::builder(topology)
        .tool(stock_tool())
        .on_progress(|progress| {
            let percent = 100 * progress.done / progress.total.max(1);
            eprint!("\r{}: {percent}% ", progress.activity);
        })
        .start()
        .await?;

    let request = Request::new("Do you have K-100 in stock?").context("city", "Wuhan");
    let run = runtime.submit(request).await?;
    let mut events = run.events();
    while let Some(event) = events.try_next().await? {
        match event.kind {
            EventKind::CallStarted { call, .. } => println!("{} {}", call.tool, call.args),
            EventKind::CallFinished { result, .. } => println!("gave {result}"),
            _ => {}
        }
    }
    let outcome = run.outcome().await?;
    println!("{}: {}", outcome.status, outcome.answer.unwrap_or_default());
    runtime.shutdown().await;
    Ok(())
}
