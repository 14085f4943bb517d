//! Nests the runtime in an axum application that has a sign-in of its own.
//!
//! `desk.rs` builds the topology in code, and `app.rs` is the application. Run it with
//! `cargo run --release --example sign-in`, and open the links that it prints.
#![expect(clippy::print_stdout, reason = "an example shows how to reach it")]

mod app;
mod desk;

use agent_reach::Runtime;
use agent_reach::build::ModelBuilder;
use reach_server::Server;
use tokio::net::TcpListener;

use crate::app::{Account, Sessions};

/// The local model, unless the environment names a hosted one.
fn model() -> ModelBuilder {
    let variable = |name: &str| std::env::var(name).unwrap_or_default();
    let provider = std::env::var("REACH_PROVIDER").unwrap_or_else(|_| "local".into());
    ModelBuilder::new("default", &provider, &variable("REACH_MODEL"))
        .api_key(variable("REACH_API_KEY"))
        .set("base_url", variable("REACH_BASE_URL"))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The shop's orders are in memory, so its records need not outlast the program either.
    let folder = tempfile::tempdir()?;
    let topology = desk::topology(folder.path(), model())?;
    let runtime = Runtime::builder(topology).start().await?;
    let server = Server::new(runtime.clone());
    let sessions = Sessions::default();

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let site = format!("http://{}", listener.local_addr()?);
    let lead = sessions.invite(Account::Staff("Lin".into()))?;
    let customer = sessions.invite(Account::Customer("c-1".into()))?;
    println!("As the support lead, open {site}{lead}");
    println!("As a customer:");
    println!("  curl -c cookies {site}{customer}");
    println!(r#"  curl -b cookies {site}/chat --json '{{"text": "Refund all 120 of A-2."}}'"#);

    let app = app::router(runtime.clone(), &server, sessions);
    tokio::select! {
        served = axum::serve(listener, app) => served?,
        () = server.keep_up() => {}
        interrupted = tokio::signal::ctrl_c() => interrupted?,
    }
    runtime.shutdown().await;
    Ok(())
}
