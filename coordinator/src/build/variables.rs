//! What a rule in Rust may read: the variables of every rule, as the program's own types.

use std::fmt;
use std::time::SystemTime;

use reach_shared::time;
use reach_shared::topology::closure::Scope;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Why a rule in Rust has no value. Its text may be shown to the model and to an operator.
///
/// ```
/// # use agent_reach::example::{customer, pay_back, Refund};
/// use agent_reach::build::{RuleError, ToolBuilder, Variables};
/// use agent_reach::Permission;
///
/// # agent_reach::example::build("", async |builder| {
/// fn is_late(refund: &Refund, _: &Variables) -> Result<bool, RuleError> {
///     let number: u32 = refund.order_id.trim_start_matches("A-").parse()?;
///     Ok(number < 1000)
/// }
///
/// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
///     .deny_when("The order is too old.", is_late);
/// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
/// // The rule fails on this id, and so the call is refused.
/// assert!(runtime.run(customer("Refund B-2000, 20")).await?.actions.is_empty());
/// # Ok(()) });
/// ```
pub type RuleError = Box<dyn std::error::Error + Send + Sync>;

/// What a run knows at the place where a rule is evaluated.
///
/// All of it comes from the journal, so a rule that reads nothing else gives the same value in a
/// replay. A value that is missing, or of another type, is an error to pass on with `?`.
///
/// ```
/// # use agent_reach::example::{customer, pay_back, Refund};
/// use agent_reach::build::{RuleError, ToolBuilder, Variables};
/// use agent_reach::Permission;
///
/// # agent_reach::example::build("", async |builder| {
/// fn is_new(_: &Refund, variables: &Variables) -> Result<bool, RuleError> {
///     Ok(variables.context::<u32>("orders")? < 2)
/// }
///
/// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
///     .approve_when("A new customer.", is_new);
/// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
/// let outcome = runtime.run(customer("Refund A-1, 20").context("orders", 1)).await?;
/// assert_eq!(outcome.pending[0].why, "A new customer.");
/// # Ok(()) });
/// ```
pub struct Variables<'a> {
    scope: Scope<'a>,
}

/// A call of this conversation that has its result.
///
/// ```
/// # use agent_reach::example::{customer, pay_back};
/// use agent_reach::build::{PastCall, ToolBuilder};
/// use agent_reach::{Permission, Status};
///
/// # agent_reach::example::build("", async |builder| {
/// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
///     .approve_when("It is their second refund.", |_, variables| {
///         let calls: Vec<PastCall> = variables.calls()?;
///         Ok(calls.iter().any(|call| call.tool == "refund" && call.ok))
///     });
/// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
/// runtime.run(customer("Refund A-1, 20").conversation("chat-1")).await?;
/// let second = runtime.run(customer("Refund A-2, 20").conversation("chat-1")).await?;
/// assert_eq!(second.status, Status::Waiting);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct PastCall {
    /// The tool.
    pub tool: String,
    /// The arguments, bound ones included.
    pub args: Value,
    /// Whether it succeeded.
    pub ok: bool,
    /// Its result or error. There is none if that is null, or was cut to its size limit.
    pub result: Option<Value>,
}

impl<'a> Variables<'a> {
    pub(super) fn new(scope: Scope<'a>) -> Self {
        Self { scope }
    }

    /// The value at a dotted path, such as `result.status` or `results.intent`. The first name is
    /// one of the variables that a rule in CEL would have here.
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back};
    /// use agent_reach::build::ToolBuilder;
    /// use agent_reach::Permission;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .approve_when("An outsider's text was read.", |_, variables| variables.get("tainted"));
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// assert_eq!(runtime.run(customer("Refund A-1, 20")).await?.actions.len(), 1);
    /// # Ok(()) });
    /// ```
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, RuleError> {
        let names: Vec<&str> = path.split('.').collect();
        self.at(&names)
    }

    /// One key of the run's context. Ask for an `Option` if it may be missing.
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back};
    /// use agent_reach::build::ToolBuilder;
    /// use agent_reach::Permission;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .deny_when("The account is frozen.", |_, variables| {
    ///         Ok(variables.context::<Option<bool>>("frozen")? == Some(true))
    ///     });
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// let outcome = runtime.run(customer("Refund A-1, 20").context("frozen", true)).await?;
    /// assert!(outcome.actions.is_empty());
    /// # Ok(()) });
    /// ```
    pub fn context<T: DeserializeOwned>(&self, key: &str) -> Result<T, RuleError> {
        self.at(&["context", key])
    }

    /// The result of one of the tool's [facts](super::ToolBuilder::fact).
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back, Order};
    /// use agent_reach::build::ToolBuilder;
    /// use agent_reach::Permission;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let paid = |_: Order, _| async { Ok(40) };
    /// let paid = ToolBuilder::new("paid", "What an order cost.", Permission::Read, paid);
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .fact("price", "paid", &["order_id"])
    ///     .deny_when("That is more than was paid.", |refund, variables| {
    ///         Ok(refund.amount > variables.fact::<u32>("price")?)
    ///     });
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund).tool(paid)).await?;
    /// assert!(runtime.run(customer("Refund A-1, 50")).await?.actions.is_empty());
    /// assert_eq!(runtime.run(customer("Refund A-1, 40")).await?.actions.len(), 1);
    /// # Ok(()) });
    /// ```
    pub fn fact<T: DeserializeOwned>(&self, name: &str) -> Result<T, RuleError> {
        self.at(&["facts", name])
    }

    /// The calls so far, oldest first. A worker's `done_when` sees only those of its own task.
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back};
    /// use agent_reach::build::{PastCall, ToolBuilder};
    /// use agent_reach::{Permission, Status};
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .approve_when("It is their second refund.", |_, variables| {
    ///         let calls: Vec<PastCall> = variables.calls()?;
    ///         Ok(calls.iter().any(|call| call.tool == "refund" && call.ok))
    ///     });
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// runtime.run(customer("Refund A-1, 20").conversation("chat-1")).await?;
    /// let second = runtime.run(customer("Refund A-2, 20").conversation("chat-1")).await?;
    /// assert_eq!(second.status, Status::Waiting);
    /// # Ok(()) });
    /// ```
    pub fn calls(&self) -> Result<Vec<PastCall>, RuleError> {
        self.at(&["calls"])
    }

    /// The time on the runtime's [clock](crate::Clock). In a replay it is the recorded time.
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back, DAY};
    /// use std::time::UNIX_EPOCH;
    /// use agent_reach::build::ToolBuilder;
    /// use agent_reach::Permission;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let closed_since = UNIX_EPOCH + 365 * DAY;
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .deny_when("The offer has ended.", move |_, variables| Ok(variables.now() > closed_since));
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// assert!(runtime.run(customer("Refund A-1, 20")).await?.actions.is_empty());
    /// # Ok(()) });
    /// ```
    pub fn now(&self) -> SystemTime {
        time::to_system(self.scope.now)
    }

    /// A missing field reads as null, so that an `Option` is `None`. A missing variable is always
    /// an error, since the rule then stands in the wrong place.
    fn at<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, RuleError> {
        let name = path[0];
        let variable = (self.scope.variable)(name)
            .ok_or_else(|| format!("there is no variable `{name}` here"))?;
        let mut value = &variable;
        for field in &path[1..] {
            value = &value[*field];
        }
        // serde's own message would quote the value, and the context is not for a model to see.
        T::deserialize(value).map_err(|_| {
            let path = path.join(".");
            if value.is_null() {
                format!("there is no `{path}`").into()
            } else {
                format!("`{path}` is not a `{}`", std::any::type_name::<T>()).into()
            }
        })
    }
}

impl fmt::Debug for Variables<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Variables").finish_non_exhaustive()
    }
}
