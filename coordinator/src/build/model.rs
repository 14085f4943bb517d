//! A `[models.NAME]` table that is built in code.

use std::fmt;

use serde_json::Value;

use super::table::Table;

/// A model, and how to reach it. Workers use the one named `default` unless they name another.
///
/// ```
/// use agent_reach::build::{ModelBuilder, WorkerBuilder};
/// use agent_reach::Topology;
///
/// let model = ModelBuilder::new("strong", "deepseek", "deepseek-chat").api_key("your-key");
/// let desk = WorkerBuilder::new("desk", "Help customers.").set("model", "strong");
/// let topology = Topology::builder("shop", ".").model(model).worker(desk).build()?;
/// assert_eq!(topology.workers()[0].model, "strong");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct ModelBuilder {
    pub(super) name: String,
    pub(super) table: Table,
}

impl ModelBuilder {
    /// The model that a provider, such as `openai` or `deepseek`, knows as `model`.
    ///
    /// ```
    /// use agent_reach::build::{ModelBuilder, WorkerBuilder};
    /// use agent_reach::Topology;
    ///
    /// let model = ModelBuilder::new("default", "ollama", "qwen3");
    /// let desk = WorkerBuilder::new("desk", "Help customers.");
    /// Topology::builder("shop", ".").model(model).worker(desk).build()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn new(name: impl Into<String>, provider: &str, model: &str) -> Self {
        let mut table = Table::default();
        table.set("provider", provider);
        table.set("model", model);
        Self {
            name: name.into(),
            table,
        }
    }

    /// A model that the program supplies, with [`RuntimeBuilder::model`](crate::RuntimeBuilder::model).
    ///
    /// ```
    /// use agent_reach::build::{ModelBuilder, WorkerBuilder};
    /// use agent_reach::model::ScriptedModel;
    /// use agent_reach::{Runtime, Topology};
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let desk = WorkerBuilder::new("desk", "Help customers.");
    /// let topology = Topology::builder("shop", ".").model(ModelBuilder::custom("default")).worker(desk);
    /// let builder = Runtime::builder(topology.build()?);
    /// builder.model("default", ScriptedModel::new([])).start().await?;
    /// # Ok(()) });
    /// ```
    pub fn custom(name: impl Into<String>) -> Self {
        Self::new(name, "custom", "")
    }

    /// Sets the provider's key, which is then kept out of the journal and the log.
    ///
    /// ```
    /// use agent_reach::build::{ModelBuilder, WorkerBuilder};
    /// use agent_reach::Topology;
    ///
    /// let model = ModelBuilder::new("default", "deepseek", "deepseek-chat").api_key("sk-123456789");
    /// let desk = WorkerBuilder::new("desk", "Help customers.");
    /// let topology = Topology::builder("shop", ".").model(model).worker(desk).build()?;
    /// assert!(!format!("{topology:?}").contains("sk-123456789"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn api_key(self, key: impl Into<String>) -> Self {
        self.set("api_key", Value::String(key.into()))
    }

    /// Sets any key of `[models.NAME]`, by its dotted path.
    ///
    /// ```
    /// use agent_reach::build::{ModelBuilder, WorkerBuilder};
    /// use agent_reach::Topology;
    /// use serde_json::json;
    ///
    /// let model = ModelBuilder::new("default", "ollama", "qwen3")
    ///     .set("temperature", 0.3)
    ///     .set("price", json!({"input": 0.2, "output": 0.8}));
    /// let desk = WorkerBuilder::new("desk", "Help customers.");
    /// Topology::builder("shop", ".").model(model).worker(desk).build()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.table.set(key, value);
        self
    }
}

impl fmt::Debug for ModelBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelBuilder")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
