//! A `[tools.NAME]` table that is built in code, with rules over the type of its arguments.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use reach_shared::json::Object;
use reach_shared::topology::{Permission, schema};
use reach_worker::{Tool, ToolContext, ToolError};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::cap::Cap;
use super::table::{Table, context_rule, names, period};
use super::variables::{RuleError, Variables};

/// A tool with its policy. The model is shown the schema of `Args`, and rules are given an `Args`.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::build::ToolBuilder;
/// use agent_reach::{Permission, Status, ToolContext, ToolError};
///
/// # agent_reach::example::build("", async |builder| {
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Refund {
///     order_id: String,
///     amount: u32,
/// }
///
/// async fn pay_back(refund: Refund, _call: ToolContext) -> Result<String, ToolError> {
///     Ok(format!("{} paid back for {}", refund.amount, refund.order_id))
/// }
///
/// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
///     .approve_when("It is over 100.", |refund, _| Ok(refund.amount > 100));
/// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
/// assert_eq!(runtime.run(customer("Refund A-1, 120")).await?.status, Status::Waiting);
/// # Ok(()) });
/// ```
#[must_use]
pub struct ToolBuilder<Args> {
    pub(super) name: String,
    pub(super) table: Table,
    pub(super) parameters: Value,
    /// There is none if the table names a backend.
    pub(super) function: Option<Tool>,
    args: PhantomData<fn(Args)>,
}

impl<Args: DeserializeOwned + JsonSchema + 'static> ToolBuilder<Args> {
    /// A tool that is carried out by a function, as with [`Tool::new`].
    ///
    /// ```
    /// # use agent_reach::example::{customer, Refund};
    /// use agent_reach::build::ToolBuilder;
    /// use agent_reach::Permission;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let pay_back = |refund: Refund, _| async move { Ok(refund.amount) };
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back);
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// assert_eq!(runtime.run(customer("Refund A-1, 20")).await?.actions[0].result, 20);
    /// # Ok(()) });
    /// ```
    pub fn new<Output, Call>(
        name: impl Into<String>,
        description: impl Into<String>,
        permission: Permission,
        handler: impl Fn(Args, ToolContext) -> Call + Send + Sync + 'static,
    ) -> Self
    where
        Output: Serialize,
        Call: Future<Output = Result<Output, ToolError>> + Send + 'static,
    {
        let mut tool = Self::declared(name, description, permission);
        tool.function = Some(Tool::new(tool.name.clone(), "", permission, handler));
        tool
    }

    /// A tool without a function. [Set](Self::set) its backend, such as `http` or `sql`.
    ///
    /// ```
    /// # use agent_reach::example::Refund;
    /// use agent_reach::build::ToolBuilder;
    /// use agent_reach::Permission;
    /// use serde_json::json;
    ///
    /// let refund = ToolBuilder::<Refund>::declared("refund", "Pays back.", Permission::Write)
    ///     .set("http", json!({"method": "POST", "url": "https://shop.example.com/refunds"}))
    ///     .approve_when("It is over 100.", |refund, _| Ok(refund.amount > 100));
    /// # let topology = agent_reach::example::desk().tool(refund).build()?;
    /// assert_eq!(topology.workers()[0].tools[0].backend, "http");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn declared(
        name: impl Into<String>,
        description: impl Into<String>,
        permission: Permission,
    ) -> Self {
        let mut table = Table::default();
        table.set("description", Value::String(description.into()));
        table.set("permission", permission.as_str());
        Self {
            name: name.into(),
            table,
            parameters: schema::of_type::<Args>(),
            function: None,
            args: PhantomData,
        }
    }

    /// Fills an argument from a key of the context. The model neither sees nor sets it, and a call
    /// is refused if the context lacks the key.
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back};
    /// use agent_reach::build::ToolBuilder;
    /// use agent_reach::Permission;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .bind("customer", "customer_id");
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// let outcome = runtime.run(customer("Refund A-1, 20")).await?;
    /// assert_eq!(outcome.actions[0].args["customer"], "c-1");
    /// # Ok(()) });
    /// ```
    pub fn bind(mut self, argument: &str, context_key: &str) -> Self {
        let rule = context_rule(context_key);
        self.table.set_at(&["bind", argument], rule.into());
        self
    }

    /// Names the arguments that must come from the customer, the context or a trusted result.
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back};
    /// use agent_reach::build::ToolBuilder;
    /// use agent_reach::Permission;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .grounded(["order_id"]);
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// // An outsider's text is no source for an order's id.
    /// let outcome = runtime.run(customer("Refund A-1, 20").untrusted()).await?;
    /// assert!(outcome.actions.is_empty());
    /// # Ok(()) });
    /// ```
    pub fn grounded(self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.set("grounded", names(arguments))
    }

    /// Has the runtime call the read `tool` before this tool's rules, and again after each
    /// approval. That is how a closure learns something from outside: see [`Variables::fact`].
    ///
    /// Each of that tool's `arguments` is given the argument of the same name.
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
    pub fn fact(mut self, name: &str, tool: &str, arguments: &[&str]) -> Self {
        let mut args = Object::new();
        for argument in arguments {
            args.insert((*argument).to_owned(), format!("args.{argument}").into());
        }
        let fact = json!({"call": tool, "args": args});
        self.table.set_at(&["facts", name], fact);
        self
    }

    /// Refuses a call for which the rule holds, and tells the model the `message`. A rule that
    /// fails or panics refuses it too.
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back};
    /// use agent_reach::build::ToolBuilder;
    /// use agent_reach::Permission;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .deny_when("Refunds stop at 500.", |refund, _| Ok(refund.amount > 500));
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// assert!(runtime.run(customer("Refund A-1, 900")).await?.actions.is_empty());
    /// # Ok(()) });
    /// ```
    pub fn deny_when(
        self,
        message: impl Into<String>,
        rule: impl Fn(&Args, &Variables<'_>) -> Result<bool, RuleError> + Send + Sync + 'static,
    ) -> Self {
        self.guard("deny_when", message.into(), rule)
    }

    /// Has the customer confirm a call for which the rule holds, fails or panics.
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back};
    /// use agent_reach::build::ToolBuilder;
    /// use agent_reach::Permission;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .confirm_when("It closes the order.", |_, _| Ok(true));
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// runtime.run(customer("Refund A-1, 20").conversation("chat-1")).await?;
    /// let outcome = runtime.run(customer("Yes").conversation("chat-1")).await?;
    /// assert_eq!(outcome.actions.len(), 1);
    /// # Ok(()) });
    /// ```
    pub fn confirm_when(
        self,
        message: impl Into<String>,
        rule: impl Fn(&Args, &Variables<'_>) -> Result<bool, RuleError> + Send + Sync + 'static,
    ) -> Self {
        self.guard("confirm_when", message.into(), rule)
    }

    /// Holds a call for which the rule holds, and shows the approver the `message`. If the rule
    /// fails or panics, the call is held for an operator.
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back};
    /// use agent_reach::build::ToolBuilder;
    /// use agent_reach::Permission;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .approve_when("It is over 100.", |refund, _| Ok(refund.amount > 100));
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// let outcome = runtime.run(customer("Refund A-1, 120")).await?;
    /// assert_eq!(outcome.pending[0].why, "It is over 100.");
    /// # Ok(()) });
    /// ```
    pub fn approve_when(
        self,
        message: impl Into<String>,
        rule: impl Fn(&Args, &Variables<'_>) -> Result<bool, RuleError> + Send + Sync + 'static,
    ) -> Self {
        self.guard("approve_when", message.into(), rule)
    }

    /// Makes only one write for each key, across all runs, until `within` after it has succeeded. A
    /// rule that fails or panics refuses the call.
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back, DAY};
    /// use agent_reach::build::ToolBuilder;
    /// use agent_reach::Permission;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .once(90 * DAY, |refund, _| Ok(refund.order_id.clone()));
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// runtime.run(customer("Refund A-1, 20")).await?;
    /// assert!(runtime.run(customer("Refund A-1, 30")).await?.actions.is_empty());
    /// # Ok(()) });
    /// ```
    pub fn once<Key: Serialize>(
        mut self,
        within: Duration,
        key: impl Fn(&Args, &Variables<'_>) -> Result<Key, RuleError> + Send + Sync + 'static,
    ) -> Self {
        let key = self.rule_for("once", key);
        self.set("once", json!({"key": key, "within": period(within)}))
    }

    /// Limits what its writes add up to. `adds` gives what one call adds, which is 1 to count
    /// calls. A rule that fails or panics refuses the call.
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back, DAY};
    /// use agent_reach::build::{Cap, ToolBuilder};
    /// use agent_reach::Permission;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .cap(Cap::new("shop_day", 50, DAY), |refund, _| Ok(refund.amount));
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// let outcome = runtime.run(customer("Refund A-1, 60")).await?;
    /// assert!(outcome.pending[0].caps[0].over);
    /// # Ok(()) });
    /// ```
    pub fn cap<Sum: Serialize>(
        mut self,
        mut cap: Cap,
        adds: impl Fn(&Args, &Variables<'_>) -> Result<Sum, RuleError> + Send + Sync + 'static,
    ) -> Self {
        let sum = self.rule_for("cap", adds);
        cap.keys.insert("sum".into(), sum.into());
        self.table.push("caps", cap.keys.into());
        self
    }

    /// Sets any key of `[tools.NAME]`, by its dotted path. To put rules in CEL beside closures, give
    /// them as a list of `{"rule": …}`.
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back};
    /// use agent_reach::build::ToolBuilder;
    /// use agent_reach::Permission;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .set("approve_when", "args.amount > 100")
    ///     .set("expires_after", "24h");
    /// # let runtime = agent_reach::example::start(agent_reach::example::desk().tool(refund)).await?;
    /// let outcome = runtime.run(customer("Refund A-1, 120")).await?;
    /// assert!(outcome.pending[0].expires_at.is_some());
    /// # Ok(()) });
    /// ```
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.table.set(key, value);
        self
    }

    fn guard(
        mut self,
        key: &str,
        message: String,
        rule: impl Fn(&Args, &Variables<'_>) -> Result<bool, RuleError> + Send + Sync + 'static,
    ) -> Self {
        let rule = self.rule_for(key, rule);
        self.table
            .push(key, json!({"rule": rule, "message": message}));
        self
    }

    fn rule_for<T: Serialize>(
        &mut self,
        key: &str,
        rule: impl Fn(&Args, &Variables<'_>) -> Result<T, RuleError> + Send + Sync + 'static,
    ) -> String {
        let parameters = self.parameters.clone();
        self.table.rule_for(&self.name, key, move |variables| {
            let args = typed_arguments(variables.get("args")?, &parameters)?;
            rule(&args, variables)
        })
    }
}

/// The error does not quote serde's, which may show a bound value to the model.
fn typed_arguments<Args: DeserializeOwned>(
    mut args: Object,
    parameters: &Value,
) -> Result<Args, RuleError> {
    // A type that denies unknown fields must not be handed bound values that it does not name.
    if parameters["additionalProperties"] == false {
        args.retain(|name, _| parameters["properties"].get(name).is_some());
    }
    serde_json::from_value(args.into()).map_err(|_| {
        let name = std::any::type_name::<Args>();
        format!("the arguments are not a `{name}`").into()
    })
}

impl<Args> fmt::Debug for ToolBuilder<Args> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolBuilder")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
