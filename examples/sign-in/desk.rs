//! A refund desk that is built in code: two typed tools, and a policy of closures.

use std::path::Path;
use std::time::Duration;

use agent_reach::build::{ModelBuilder, ToolBuilder, WorkerBuilder};
use agent_reach::{Permission, ToolContext, ToolError, Topology, TopologyError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Each order's id, customer and price. A real shop would ask its database.
const ORDERS: [(&str, &str, u32); 3] =
    [("A-1", "c-1", 40), ("A-2", "c-1", 120), ("B-1", "c-2", 15)];

const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[derive(Deserialize, JsonSchema)]
struct Lookup {
    order_id: String,
}

#[derive(Serialize, Deserialize)]
struct Order {
    paid: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Refund {
    order_id: String,
    /// In whole euros.
    amount: u32,
}

async fn get_order(lookup: Lookup, call: ToolContext) -> Result<Order, ToolError> {
    for (id, customer, paid) in ORDERS {
        let is_theirs = call
            .bound("customer")
            .is_some_and(|bound| bound == customer);
        if is_theirs && id == lookup.order_id {
            return Ok(Order { paid });
        }
    }
    Err(ToolError::rejected("this customer has no such order"))
}

/// A real shop would call its payment service here, with the call's idempotency key.
async fn pay_back(refund: Refund, _call: ToolContext) -> Result<String, ToolError> {
    Ok(format!(
        "{} paid back for {}",
        refund.amount, refund.order_id
    ))
}

pub(crate) fn topology(folder: &Path, model: ModelBuilder) -> Result<Topology, TopologyError> {
    let get_order = ToolBuilder::new("get_order", "Finds an order.", Permission::Read, get_order)
        .bind("customer", "customer_id");
    let refund = ToolBuilder::new("refund", "Refunds an order.", Permission::Write, pay_back)
        .fact("order", "get_order", &["order_id"])
        .deny_when("That is more than was paid.", |refund, variables| {
            let order: Order = variables.fact("order")?;
            Ok(refund.amount > order.paid)
        })
        .approve_when("It is over 100.", |refund, _| Ok(refund.amount > 100))
        .once(YEAR, |refund, _| Ok(refund.order_id.clone()))
        .set(
            "summary",
            "a refund of {{ args.amount }} for {{ args.order_id }}",
        );
    let desk = WorkerBuilder::new("desk", "Help customers with their orders and refunds.")
        .tools(["get_order", "refund"]);

    Topology::builder("shop", folder)
        .customer(["customer_id"])
        .model(model)
        .worker(desk)
        .tool(get_order)
        .tool(refund)
        .build()
}
