//! The switch that holds writes, as a program sets and releases it.

use reach_shared::journal::controls::Switch;
use reach_shared::text;
use reach_shared::topology::Permission;
use reach_store::Store;

use crate::error::Error;
use crate::topology::Topology;

const MAX_REASON_CHARS: usize = 500;

/// Holds writes for an operator, in every runtime on one store. It comes from
/// [`Journal::switches`](crate::Journal::switches).
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::Status;
///
/// # agent_reach::example::run("", async |runtime| {
/// runtime.journal().switches().hold(None, "Lin", Some("Stocktaking")).await?;
/// assert_eq!(runtime.run(customer("Refund A-1, 20")).await?.status, Status::Waiting);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone)]
pub struct Switches {
    store: Store,
    topology: Topology,
}

impl Switches {
    pub(super) fn new(store: Store, topology: Topology) -> Self {
        Self { store, topology }
    }

    /// The switches that are on, oldest first.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// let switches = runtime.journal().switches();
    /// switches.hold(Some("refund"), "Lin", None).await?;
    /// assert_eq!(switches.list().await?[0].tool.as_deref(), Some("refund"));
    /// # Ok(()) });
    /// ```
    pub async fn list(&self) -> Result<Vec<Switch>, Error> {
        Ok(self.store.switches().all().await?)
    }

    /// Makes a draft of every write of this tool, or of all tools, that has yet to leave.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Status;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let switches = runtime.journal().switches();
    /// switches.hold(Some("refund"), "Lin", None).await?;
    /// assert_eq!(runtime.run(customer("Refund A-1, 20")).await?.status, Status::Waiting);
    /// # Ok(()) });
    /// ```
    pub async fn hold(
        &self,
        tool: Option<&str>,
        person: &str,
        reason: Option<&str>,
    ) -> Result<(), Error> {
        self.check_writes(tool)?;
        let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
        if reason.is_some_and(|reason| reason.chars().count() > MAX_REASON_CHARS) {
            let message = format!("the reason may have up to {MAX_REASON_CHARS} characters");
            return Err(Error::Invalid(message));
        }
        let mut reason = reason.map(String::from);
        if let Some(reason) = &mut reason {
            self.topology.0.file.privacy.drop_from(reason);
        }
        let tool = tool.map(String::from);
        let switch = Switch::new(tool, person.into(), reason, self.store.now());
        self.store.switches().set(&switch).await?;
        tracing::info!(%switch, "a switch is on");
        Ok(())
    }

    /// Turns off the switch of one tool, or with `None` the one of all tools. The drafts that it has
    /// made stay in the inbox.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// # agent_reach::example::run("", async |runtime| {
    /// let switches = runtime.journal().switches();
    /// switches.hold(Some("refund"), "Lin", None).await?;
    /// switches.release(Some("refund"), "Lin").await?;
    /// assert_eq!(runtime.run(customer("Refund A-1, 20")).await?.actions.len(), 1);
    /// # Ok(()) });
    /// ```
    pub async fn release(&self, tool: Option<&str>, person: &str) -> Result<(), Error> {
        if self.store.switches().release(tool).await? {
            tracing::info!(tool, person, "a switch is off");
            return Ok(());
        }
        // A switch can be released after its tool has left the topology, so this is asked last.
        self.check_writes(tool)
    }

    /// A misspelt name would hold nothing, and leave someone sure that it does.
    fn check_writes(&self, tool: Option<&str>) -> Result<(), Error> {
        let file = &self.topology.0.file;
        let Some(name) = tool else {
            return Ok(());
        };
        let mut writing = Vec::new();
        for (name, tool) in &file.tools {
            if tool.permission > Permission::Read {
                writing.push(name.as_str());
            }
        }
        // Only a runtime has asked the MCP servers for their tools.
        let may_be_listed =
            !file.tools.contains_key(name) && file.servers_behind(name).next().is_some();
        if writing.contains(&name) || may_be_listed {
            return Ok(());
        }
        let fix = text::suggest(name, writing);
        Err(Error::Invalid(format!("no tool `{name}` writes; {fix}")))
    }
}
