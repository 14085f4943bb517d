//! A cap of a tool that is built in code.

use std::time::Duration;

use reach_shared::json::Object;
use serde_json::Value;

use super::table::{context_rule, period};

/// A limit on what a tool's writes add up to within a time, across all runs and nodes. A call that
/// would pass it waits for an operator.
///
/// ```
/// # use agent_reach::example::{customer, pay_back, DAY};
/// use agent_reach::build::{Cap, ToolBuilder};
/// use agent_reach::{Permission, Status};
///
/// # agent_reach::example::build("", async |builder| {
/// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
///     .cap(Cap::new("customer_day", 50, DAY).per("customer_id"), |refund, _| Ok(refund.amount));
/// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
/// assert_eq!(runtime.run(customer("Refund A-1, 30")).await?.status, Status::Done);
/// assert_eq!(runtime.run(customer("Refund A-2, 30")).await?.status, Status::Waiting);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Cap {
    pub(super) keys: Object,
}

impl Cap {
    /// A cap that the inbox calls `name`. `most` is a number, or a decimal as text.
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back, DAY};
    /// use agent_reach::build::{Cap, ToolBuilder};
    /// use agent_reach::{Permission, Status};
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let one_a_day = Cap::new("shop_day", 1, DAY);
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .cap(one_a_day, |_, _| Ok(1));
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// runtime.run(customer("Refund A-1, 5")).await?;
    /// assert_eq!(runtime.run(customer("Refund A-2, 5")).await?.status, Status::Waiting);
    /// # Ok(()) });
    /// ```
    pub fn new(name: impl Into<String>, most: impl Into<Value>, within: Duration) -> Self {
        let mut keys = Object::new();
        keys.insert("name".into(), Value::String(name.into()));
        keys.insert("most".into(), most.into());
        keys.insert("within".into(), period(within).into());
        Self { keys }
    }

    /// Gives each value of this key of the context a count of its own.
    ///
    /// ```
    /// # use agent_reach::example::{pay_back, DAY};
    /// use agent_reach::build::{Cap, ToolBuilder};
    /// use agent_reach::{Permission, Request};
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .cap(Cap::new("customer_day", 1, DAY).per("customer_id"), |_, _| Ok(1));
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// for id in ["c-1", "c-2"] {
    ///     let request = Request::new("Refund A-1, 5").context("customer_id", id);
    ///     assert_eq!(runtime.run(request).await?.actions.len(), 1);
    /// }
    /// # Ok(()) });
    /// ```
    pub fn per(mut self, context_key: &str) -> Self {
        self.keys
            .insert("per".into(), context_rule(context_key).into());
        self
    }

    /// Refuses a call that would pass it, whoever approves.
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back, DAY};
    /// use agent_reach::build::{Cap, ToolBuilder};
    /// use agent_reach::Permission;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .cap(Cap::new("shop_day", 50, DAY).deny(), |refund, _| Ok(refund.amount));
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// let outcome = runtime.run(customer("Refund A-1, 60")).await?;
    /// assert!(outcome.actions.is_empty() && outcome.pending.is_empty());
    /// # Ok(()) });
    /// ```
    pub fn deny(mut self) -> Self {
        self.keys.insert("then".into(), "deny".into());
        self
    }
}
