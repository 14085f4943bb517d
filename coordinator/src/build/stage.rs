//! A stage of a pipeline that is built in code.

use std::fmt;

use serde_json::Value;

use super::table::{Table, names};
use super::variables::{RuleError, Variables};

/// One stage of a pipeline, which splits a request with no planning call.
///
/// ```
/// use agent_reach::build::{StageBuilder, WorkerBuilder};
/// use agent_reach::{Split, Topology};
///
/// let desk = WorkerBuilder::new("desk", "Help customers.");
/// let topology = Topology::builder("shop", ".")
///     .worker(desk)
///     .stage(StageBuilder::new("look_up").worker("desk"))
///     .stage(StageBuilder::new("answer").worker("desk").after(["look_up"]))
///     .build()?;
/// assert_eq!(topology.split(), Split::Pipeline);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct StageBuilder {
    pub(super) name: String,
    pub(super) table: Table,
}

impl StageBuilder {
    /// A stage that later ones and [`Outcome::output_of`](crate::Outcome::output_of) know by this
    /// name. Give it a worker, or set `ask` or `hand_over`.
    ///
    /// ```
    /// use agent_reach::build::StageBuilder;
    ///
    /// let stage = StageBuilder::new("answer").worker("desk");
    /// # let topology = agent_reach::example::pipeline([stage]).build()?;
    /// assert_eq!(topology.stages()[0].name, "answer");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn new(name: impl Into<String>) -> Self {
        let name: String = name.into();
        let mut table = Table::default();
        table.set("name", name.as_str());
        Self { name, table }
    }

    /// Names the worker that carries it out.
    ///
    /// ```
    /// use agent_reach::build::StageBuilder;
    ///
    /// let stage = StageBuilder::new("answer").worker("desk");
    /// # let topology = agent_reach::example::pipeline([stage]).build()?;
    /// assert_eq!(topology.stages()[0].worker.as_deref(), Some("desk"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn worker(self, worker: &str) -> Self {
        self.set("worker", worker)
    }

    /// Names the stages that must be done or skipped first.
    ///
    /// ```
    /// use agent_reach::build::StageBuilder;
    ///
    /// let first = StageBuilder::new("look_up").worker("desk");
    /// let second = StageBuilder::new("answer").worker("desk").after(["look_up"]);
    /// # let topology = agent_reach::example::pipeline([first, second]).build()?;
    /// assert_eq!(topology.stages()[1].after, ["look_up"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn after(self, stages: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.set("after", names(stages))
    }

    /// Skips it unless this holds. If the rule fails, so does the run. With `for_each`, it is asked
    /// for each `item`.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::build::StageBuilder;
    /// use agent_reach::Status;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let person = StageBuilder::new("person")
    ///     .set("hand_over", "A gold customer.")
    ///     .when(|variables| Ok(variables.context::<String>("tier")? == "gold"));
    /// # let runtime = agent_reach::example::start(agent_reach::example::pipeline([person])).await?;
    /// let outcome = runtime.run(customer("Hello").context("tier", "gold")).await?;
    /// assert_eq!(outcome.status, Status::Escalated);
    /// # Ok(()) });
    /// ```
    pub fn when(
        mut self,
        rule: impl Fn(&Variables<'_>) -> Result<bool, RuleError> + Send + Sync + 'static,
    ) -> Self {
        let name = self.table.rule_for(&self.name, "when", rule);
        self.set("when", name)
    }

    /// Sets any key of `[[coordinator.pipeline]]`, by its dotted path.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::build::StageBuilder;
    /// use agent_reach::Status;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let question = StageBuilder::new("order").set("ask", "Which order is it about?");
    /// # let runtime = agent_reach::example::start(agent_reach::example::pipeline([question])).await?;
    /// assert_eq!(runtime.run(customer("Hello")).await?.status, Status::NeedsInput);
    /// # Ok(()) });
    /// ```
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.table.set(key, value);
        self
    }
}

impl fmt::Debug for StageBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StageBuilder")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
