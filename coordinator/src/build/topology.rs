//! Gathers the tables that a program builds, and loads them as a topology.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use reach_shared::topology::{self, Code, DEFAULT_MODEL, TopologyError};
use reach_worker::{Tool, read_openapi};
use serde::Serialize;
use serde_json::{Value, json};

use super::model::ModelBuilder;
use super::stage::StageBuilder;
use super::table::{Table, names};
use super::tool::ToolBuilder;
use super::variables::{RuleError, Variables};
use super::worker::WorkerBuilder;
use crate::topology::Topology;

/// A topology that is being built. It comes from [`Topology::builder`], or from a file.
///
/// Texts are taken as they are, so `${NAME}` is no variable here. Each key is set once, and nothing
/// is checked before [`TopologyBuilder::build`].
///
/// ```
/// # use agent_reach::example::pay_back;
/// use agent_reach::build::{ToolBuilder, WorkerBuilder};
/// use agent_reach::{Permission, Topology};
///
/// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
///     .approve_when("It is over 100.", |refund, _| Ok(refund.amount > 100));
/// let topology = Topology::builder("shop", ".")
///     .customer(["customer_id"])
///     .worker(WorkerBuilder::new("desk", "Help customers.").tools(["refund"]))
///     .tool(refund)
///     .build()?;
/// assert_eq!(topology.workers()[0].tools[0].guards, ["approve_when"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct TopologyBuilder {
    origin: Origin,
    table: Table,
    code: Code,
    functions: Vec<Tool>,
}

#[derive(Debug)]
enum Origin {
    /// The program builds all of it.
    Code { name: String, folder: PathBuf },
    /// The program adds to this file.
    File(PathBuf),
}

impl Topology {
    /// Begins to build a topology in code. Only a topology of the same `name` carries its runs on.
    /// Relative paths start from `folder`, and the store is by default in `.reach` there.
    ///
    /// ```
    /// use agent_reach::build::WorkerBuilder;
    /// use agent_reach::Topology;
    ///
    /// let desk = WorkerBuilder::new("desk", "Help customers.");
    /// let topology = Topology::builder("shop", "data").worker(desk).build()?;
    /// assert!(topology.state_folder().ends_with("data/.reach"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn builder(name: impl Into<String>, folder: impl Into<PathBuf>) -> TopologyBuilder {
        TopologyBuilder::new(Origin::Code {
            name: name.into(),
            folder: folder.into(),
        })
    }
}

impl TopologyBuilder {
    fn new(origin: Origin) -> Self {
        Self {
            origin,
            table: Table::default(),
            code: Code::default(),
            functions: Vec::new(),
        }
    }

    /// Begins with a file, to add tables that it lacks and the closures that its rules name.
    ///
    /// ```
    /// use agent_reach::build::{TopologyBuilder, WorkerBuilder};
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let triage = WorkerBuilder::new("triage", "Name the topic.").description("Sorts messages.");
    /// let topology = TopologyBuilder::from_file("agents.toml")
    ///     .worker(triage)
    ///     .set("limits.max_steps", 6)
    ///     .build()?;
    /// assert_eq!(topology.workers().len(), 2);
    /// # Ok(()) });
    /// ```
    pub fn from_file(path: impl AsRef<Path>) -> Self {
        Self::new(Origin::File(path.as_ref().to_owned()))
    }

    /// Names the keys of the context that together say who the customer is. A topology with a
    /// closure must, since nothing shows which keys that reads.
    ///
    /// ```
    /// use agent_reach::build::WorkerBuilder;
    /// use agent_reach::Topology;
    ///
    /// let desk = WorkerBuilder::new("desk", "Help customers.");
    /// let topology = Topology::builder("shop", ".").customer(["member"]).worker(desk).build()?;
    /// assert!(topology.customer_keys().eq(["member"]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn customer(self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.set("customer.keys", names(keys))
    }

    /// Adds a model. A topology that has none, and no file, gets a `default` one that the program
    /// must supply.
    ///
    /// ```
    /// use agent_reach::build::{ModelBuilder, WorkerBuilder};
    /// use agent_reach::Topology;
    ///
    /// let desk = WorkerBuilder::new("desk", "Help customers.");
    /// Topology::builder("shop", ".")
    ///     .model(ModelBuilder::new("default", "ollama", "qwen3").set("fallback", ["spare"]))
    ///     .model(ModelBuilder::new("spare", "ollama", "gemma3"))
    ///     .worker(desk)
    ///     .build()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn model(mut self, model: ModelBuilder) -> Self {
        self.table.add("models", &model.name, model.table);
        self
    }

    /// Adds a worker.
    ///
    /// ```
    /// use agent_reach::build::WorkerBuilder;
    /// use agent_reach::{Split, Topology};
    ///
    /// let desk = WorkerBuilder::new("desk", "Help customers.");
    /// let topology = Topology::builder("shop", ".").worker(desk).build()?;
    /// assert_eq!(topology.split(), Split::Direct);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn worker(mut self, worker: WorkerBuilder) -> Self {
        self.table.add("workers", &worker.name, worker.table);
        if let Some(output) = worker.output {
            self.code.outputs.insert(worker.name, output);
        }
        self
    }

    /// Adds a tool, which workers can then list. Every runtime on this topology has its function.
    ///
    /// ```
    /// # use agent_reach::example::pay_back;
    /// use agent_reach::build::{ToolBuilder, WorkerBuilder};
    /// use agent_reach::{Permission, Topology};
    ///
    /// let topology = Topology::builder("shop", ".")
    ///     .tool(ToolBuilder::new("refund", "Pays back.", Permission::Approval, pay_back))
    ///     .worker(WorkerBuilder::new("desk", "Help customers.").tools(["refund"]))
    ///     .build()?;
    /// assert_eq!(topology.workers()[0].tools[0].backend, "rust");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn tool<Args>(mut self, tool: ToolBuilder<Args>) -> Self {
        self.table.add("tools", &tool.name, tool.table);
        self.code.parameters.insert(tool.name, tool.parameters);
        self.functions.extend(tool.function);
        self
    }

    /// Adds a stage to the pipeline.
    ///
    /// ```
    /// use agent_reach::build::{StageBuilder, WorkerBuilder};
    /// use agent_reach::Topology;
    ///
    /// let desk = WorkerBuilder::new("desk", "Help customers.");
    /// let stage = StageBuilder::new("answer").worker("desk");
    /// let topology = Topology::builder("shop", ".").worker(desk).stage(stage).build()?;
    /// assert_eq!(topology.stages().len(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn stage(mut self, stage: StageBuilder) -> Self {
        let keys = self.table.adopt(&stage.name, stage.table);
        self.set("coordinator.pipeline", vec![keys])
    }

    /// Adds a closure to `[define]`. Any rule or template, in code or in the file, can then use its
    /// name.
    ///
    /// ```
    /// # use agent_reach::example::{customer, pay_back};
    /// use agent_reach::build::ToolBuilder;
    /// use agent_reach::Permission;
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let refund = ToolBuilder::new("refund", "Pays back.", Permission::Write, pay_back)
    ///     .set("approve_when", "args.amount > allowance");
    /// # let builder = agent_reach::example::desk();
    /// let topology = builder.tool(refund).define("allowance", |variables| {
    ///     let is_gold = variables.context::<Option<bool>>("gold")? == Some(true);
    ///     Ok(if is_gold { 500 } else { 100 })
    /// });
    /// # let runtime = agent_reach::example::start(topology).await?;
    /// let outcome = runtime.run(customer("Refund A-1, 120").context("gold", true)).await?;
    /// assert_eq!(outcome.actions.len(), 1);
    /// # Ok(()) });
    /// ```
    pub fn define<T: Serialize>(
        mut self,
        name: impl Into<String>,
        rule: impl Fn(&Variables<'_>) -> Result<T, RuleError> + Send + Sync + 'static,
    ) -> Self {
        self.table.define(name.into(), rule);
        self
    }

    /// Sets any key of `agents.toml`, by its dotted path.
    ///
    /// ```
    /// use agent_reach::build::WorkerBuilder;
    /// use agent_reach::Topology;
    ///
    /// let desk = WorkerBuilder::new("desk", "Help customers.");
    /// let builder = Topology::builder("shop", ".").worker(desk);
    /// let topology = builder.set("locale.timezone", "Asia/Shanghai").build()?;
    /// assert_eq!(topology.timezone(), "Asia/Shanghai");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.table.set(key, value);
        self
    }

    /// Checks the whole. An error shows the key at fault as a file would have it.
    ///
    /// ```
    /// use agent_reach::build::WorkerBuilder;
    /// use agent_reach::Topology;
    ///
    /// let desk = WorkerBuilder::new("desk", "Help customers.").tools(["refund"]);
    /// let error = Topology::builder("shop", ".").worker(desk).build().unwrap_err();
    /// assert!(error.to_string().contains("no tool `refund`"));
    /// ```
    pub fn build(self) -> Result<Topology, TopologyError> {
        let mut code = self.code;
        let mut mistakes = self.table.mistakes;
        code.tables = self.table.keys;
        for rule in self.table.rules {
            if code
                .rules
                .insert(rule.name.clone(), rule.function)
                .is_some()
            {
                mistakes.push(format!("the rule `{}` is defined twice", rule.name));
            }
        }
        if !mistakes.is_empty() {
            return Err(TopologyError::in_code(mistakes.join("\n")));
        }

        let loaded = match self.origin {
            Origin::File(path) => topology::Topology::from_code(&code, &path, true, read_openapi)?,
            Origin::Code { name, folder } => {
                if name.trim().is_empty() {
                    return Err(TopologyError::in_code(
                        "the topology's name is blank".into(),
                    ));
                }
                let supplied = || json!({DEFAULT_MODEL: {"provider": "custom"}});
                code.tables.entry("models").or_insert_with(supplied);
                let path = folder.join("(built in code)");
                let mut loaded = topology::Topology::from_code(&code, &path, false, read_openapi)?;
                loaded.file.name = name;
                loaded
            }
        };
        Ok(Topology(Arc::new(loaded), self.functions.into()))
    }
}

impl fmt::Debug for TopologyBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TopologyBuilder")
            .field("origin", &self.origin)
            .finish_non_exhaustive()
    }
}
