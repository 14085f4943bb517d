//! Short ways to make a request and to run it.

use agent_reach::{Outcome, Request, Runtime};

/// A request whose context names the customer as `customer_id`.
pub(crate) fn from_customer(id: &str, input: &str) -> Request {
    Request::new(input).context("customer_id", id)
}

/// Runs a request and waits until what it taught is saved, which happens after its outcome.
pub(crate) async fn run_and_learn(runtime: &Runtime, request: Request) -> Outcome {
    let outcome = runtime.run(request).await.unwrap();
    runtime.idle().await;
    outcome
}
