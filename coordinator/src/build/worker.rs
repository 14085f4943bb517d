//! A `[workers.NAME]` table that is built in code.

use std::fmt;

use reach_shared::topology::schema;
use schemars::JsonSchema;
use serde_json::Value;

use super::table::{Table, names};
use super::variables::{RuleError, Variables};

/// A model with instructions and tools of its own, which carries out tasks.
///
/// ```
/// use agent_reach::build::WorkerBuilder;
/// use agent_reach::Topology;
///
/// let desk = WorkerBuilder::new("desk", "Help customers.").description("Answers everything.");
/// let topology = Topology::builder("shop", ".").worker(desk).build()?;
/// assert_eq!(topology.workers()[0].name, "desk");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct WorkerBuilder {
    pub(super) name: String,
    pub(super) table: Table,
    pub(super) output: Option<Value>,
}

impl WorkerBuilder {
    /// A worker with this system prompt, and no tools yet.
    ///
    /// ```
    /// use agent_reach::build::WorkerBuilder;
    /// use agent_reach::Topology;
    ///
    /// let desk = WorkerBuilder::new("desk", "Help customers.");
    /// let topology = Topology::builder("shop", ".").worker(desk).build()?;
    /// assert!(topology.workers()[0].tools.is_empty());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn new(name: impl Into<String>, instructions: impl Into<String>) -> Self {
        let mut table = Table::default();
        table.set("instructions", Value::String(instructions.into()));
        Self {
            name: name.into(),
            table,
            output: None,
        }
    }

    /// Says what it is for. Where there are several workers, the coordinator chooses by this.
    ///
    /// ```
    /// use agent_reach::build::WorkerBuilder;
    /// use agent_reach::{Split, Topology};
    ///
    /// let topology = Topology::builder("shop", ".")
    ///     .worker(WorkerBuilder::new("orders", "Find the order.").description("Tracks parcels."))
    ///     .worker(WorkerBuilder::new("sales", "Recommend one.").description("Knows the products."))
    ///     .build()?;
    /// assert_eq!(topology.split(), Split::Planned);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn description(self, description: impl Into<String>) -> Self {
        self.set("description", Value::String(description.into()))
    }

    /// Names the only tools that it may call.
    ///
    /// ```
    /// # use agent_reach::example::pay_back;
    /// use agent_reach::build::{ToolBuilder, WorkerBuilder};
    /// use agent_reach::{Permission, Topology};
    ///
    /// let desk = WorkerBuilder::new("desk", "Help customers.").tools(["refund"]);
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Approval, pay_back);
    /// let topology = Topology::builder("shop", ".").worker(desk).tool(refund).build()?;
    /// assert_eq!(topology.workers()[0].tools[0].name, "refund");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn tools(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.set("tools", names(tools))
    }

    /// Has it answer in JSON that fits the schema of `T`. The model is told what is wrong with any
    /// other answer. Read it with [`Outcome::output`](crate::Outcome::output).
    ///
    /// ```
    /// # use agent_reach::Topology;
    /// # use agent_reach::example::customer;
    /// use agent_reach::build::WorkerBuilder;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Triage {
    ///     topic: String,
    /// }
    ///
    /// let triage = WorkerBuilder::new("triage", "Name the topic.").output::<Triage>();
    /// # let runtime = agent_reach::example::start(Topology::builder("shop", ".").worker(triage)).await?;
    /// let outcome = runtime.run(customer("Money back, please.")).await?;
    /// assert_eq!(outcome.output::<Triage>()?.topic, "refund");
    /// # Ok(()) });
    /// ```
    pub fn output<T: JsonSchema>(mut self) -> Self {
        self.output = Some(schema::of_type::<T>());
        self
    }

    /// Passes its answer on only if this holds. Once it holds, no more calls run.
    ///
    /// ```
    /// # use agent_reach::{Permission, Topology};
    /// # use agent_reach::build::ToolBuilder;
    /// # use agent_reach::example::{customer, pay_back};
    /// use agent_reach::build::WorkerBuilder;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let desk = WorkerBuilder::new("desk", "Refund the order.")
    ///     .tools(["refund"])
    ///     .done_when(|variables| Ok(variables.calls()?.iter().any(|call| call.ok)))
    ///     .set("reply", "It is paid back.");
    /// # let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back);
    /// # let topology = Topology::builder("shop", ".").customer(["customer_id"]).worker(desk).tool(refund);
    /// # let runtime = agent_reach::example::start(topology).await?;
    /// let outcome = runtime.run(customer("Refund A-1, 20")).await?;
    /// assert_eq!(outcome.answer.as_deref(), Some("It is paid back."));
    /// # Ok(()) });
    /// ```
    pub fn done_when(
        mut self,
        rule: impl Fn(&Variables<'_>) -> Result<bool, RuleError> + Send + Sync + 'static,
    ) -> Self {
        let name = self.table.rule_for(&self.name, "done_when", rule);
        self.set("done_when", name)
    }

    /// Sets any key of `[workers.NAME]`, by its dotted path.
    ///
    /// ```
    /// use agent_reach::build::WorkerBuilder;
    /// use agent_reach::Topology;
    ///
    /// let desk = WorkerBuilder::new("desk", "Help customers.").set("grounded_answer", true);
    /// let topology = Topology::builder("shop", ".").worker(desk).build()?;
    /// assert_eq!(topology.workers()[0].rules[0].key, "grounded_answer");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.table.set(key, value);
        self
    }
}

impl fmt::Debug for WorkerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerBuilder")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
