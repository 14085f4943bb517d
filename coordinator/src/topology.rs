//! The topology as a program sees it: loading one, and asking what it declares.
//!
//! [`Topology`] wraps the checked file. The `Info` types describe its workers, tools and stages
//! for display, and leave out every address and secret.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use reach_shared::article::Survey;
use reach_shared::card::{self, NewCard};
use reach_shared::journal::outcome::Split;
use reach_shared::topology::{self, Approver, DatabaseUrl, Permission, TopologyError};
use reach_worker::{Probe, Tool, probe_queries, read_openapi, survey};
use serde::Serialize;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::error::Error;
use crate::request::Request;
use crate::rule_info::{self, RuleInfo};

/// An `agents.toml`, or the same [built in code](crate::build), loaded and checked. Cloning it is
/// cheap.
///
/// ```
/// use agent_reach::Topology;
///
/// let source = r#"
///     [models.default]
///     provider = "custom"
///
///     [workers.desk]
///     instructions = "Help customers."
/// "#;
/// let topology = Topology::parse(source, "agents.toml")?;
/// assert_eq!(topology.workers()[0].name, "desk");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Topology(
    pub(crate) Arc<topology::Topology>,
    /// The functions of the tools that were built in code.
    pub(crate) Arc<[Tool]>,
);

/// A worker, and what it may do.
#[cfg_attr(
    doc,
    doc = r#"
```
# agent_reach::example::run("", async |runtime| {
let desk = &runtime.topology().workers()[0];
assert_eq!(desk.model, "default");
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// The name of its model under `models`.
    pub model: String,
    /// The tools that it holds.
    pub tools: Vec<ToolInfo>,
    /// The rules that its answers must keep.
    pub rules: Vec<RuleInfo>,
}

/// A tool, and what guards it.
#[cfg_attr(
    doc,
    doc = r#"
```
use agent_reach::Permission;

# agent_reach::example::run("", async |runtime| {
let desk = &runtime.topology().workers()[0];
let refund = desk.tools.iter().find(|tool| tool.name == "refund").unwrap();
assert_eq!(refund.permission, Permission::Write);
assert_eq!(refund.guards, ["bind", "approve_when"]);
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct ToolInfo {
    /// Its name. One that ends in `*` stands for the tools that an MCP server will list.
    pub name: String,
    /// What it may do without a person.
    pub permission: Permission,
    /// Such as `http`, `sqlite` or `mcp`, or `rust` for one that the embedding program supplies.
    pub backend: String,
    /// The keys of the policy that it sets, such as `deny_when`.
    pub guards: Vec<String>,
    /// What it does, as its model is told.
    pub description: String,
    /// Who confirms a call that is held.
    pub approver: Approver,
    /// Each rule of its policy, in the order in which the gate applies them.
    pub rules: Vec<RuleInfo>,
}

/// Whoever holds one of the keys under `[server]`.
///
/// ```
/// # use agent_reach::example::KEY;
/// use agent_reach::Role;
///
/// # agent_reach::example::run(agent_reach::example::KEYS, async |runtime| {
/// let holder = runtime.topology().key_holder(KEY).unwrap();
/// assert_eq!(holder.role, Role::Operator);
/// # Ok(()) });
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyHolder {
    /// The key's name.
    pub name: String,
    /// What it may do.
    pub role: topology::Role,
    /// Its limit, if it has one.
    pub requests_per_minute: Option<NonZeroU32>,
}

/// One stage of a declared pipeline.
#[cfg_attr(
    doc,
    doc = r#"
```
# agent_reach::example::run(agent_reach::example::PIPELINE, async |runtime| {
assert_eq!(runtime.topology().stages()[0].worker.as_deref(), Some("desk"));
# Ok(()) });
```
"#
)]
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct StageInfo {
    /// Its name.
    pub name: String,
    /// Who carries it out. A stage that asks the customer or hands over has no worker.
    pub worker: Option<String>,
    /// The tool that its worker calls with no model.
    pub call: Option<String>,
    /// The template of its question to the customer.
    pub ask: Option<String>,
    /// The template of its reason for handing the conversation to a person.
    pub hand_over: Option<String>,
    /// The rule for the list that it has one task for each element of.
    pub for_each: Option<String>,
    /// The stages that it follows.
    pub after: Vec<String>,
    /// The rule without which it is skipped.
    pub when: Option<String>,
}

/// Whether two secret keys are the same.
///
/// The time that this takes tells nothing of where they differ. Their digests are compared, which
/// have one length, so a guess does not learn whether its length was right either.
///
/// ```
/// use agent_reach::keys_match;
///
/// assert!(keys_match("a-secret-key", "a-secret-key"));
/// assert!(!keys_match("a-secret-key", "a-secret"));
/// ```
pub fn keys_match(known: &str, given: &str) -> bool {
    Sha256::digest(known).ct_eq(&Sha256::digest(given)).into()
}

impl Topology {
    /// Reads a file, filling `${NAME}` in from the environment.
    ///
    /// ```
    /// use agent_reach::{Split, Topology};
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let topology = Topology::load("agents.toml")?;
    /// assert_eq!(topology.split(), Split::Direct);
    /// # Ok(()) });
    /// ```
    pub fn load(path: impl AsRef<Path>) -> Result<Self, TopologyError> {
        let topology = topology::Topology::load(path.as_ref(), read_openapi)?;
        Ok(Self(Arc::new(topology), Arc::default()))
    }

    /// Reads a file in order to open its [`Journal`](crate::Journal). The variables that hold the
    /// keys and addresses of models, tools and other services need not be set. If one is not, no
    /// runtime can be started on the result.
    ///
    /// ```
    /// use agent_reach::{Journal, RunFilter, Topology};
    ///
    /// # agent_reach::example::build("", async |builder| {
    /// let journal = Journal::open(&Topology::load_for_records("agents.toml")?).await?;
    /// assert!(journal.runs(RunFilter::default()).await?.is_empty());
    /// # Ok(()) });
    /// ```
    pub fn load_for_records(path: impl AsRef<Path>) -> Result<Self, TopologyError> {
        let topology = topology::Topology::load_for_records(path.as_ref(), read_openapi)?;
        Ok(Self(Arc::new(topology), Arc::default()))
    }

    /// Checks `source` as if it were the file at `path`, which need not exist. Relative paths start
    /// from its folder.
    ///
    /// ```
    /// use agent_reach::Topology;
    ///
    /// let error = Topology::parse("[workers.desk]\ntool = []", "agents.toml").unwrap_err();
    /// assert!(error.to_string().contains("did you mean `tools`?"));
    /// ```
    pub fn parse(source: &str, path: impl AsRef<Path>) -> Result<Self, TopologyError> {
        let environment = |name: &str| std::env::var(name).ok();
        let topology =
            topology::Topology::parse(source, path.as_ref(), &environment, read_openapi)?;
        Ok(Self(Arc::new(topology), Arc::default()))
    }

    /// The JSON Schema of `agents.toml`, for editors.
    ///
    /// ```
    /// use agent_reach::Topology;
    ///
    /// assert!(Topology::json_schema()["properties"]["workers"].is_object());
    /// ```
    pub fn json_schema() -> serde_json::Value {
        topology::Topology::json_schema()
    }

    /// Says whether a runtime would take a request, so that a whole batch can be checked before any
    /// of it runs.
    ///
    /// ```
    /// use agent_reach::Request;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// assert!(runtime.topology().check_request(&Request::new("Hello")).is_ok());
    /// assert!(runtime.topology().check_request(&Request::new(" ")).is_err());
    /// # Ok(()) });
    /// ```
    pub fn check_request(&self, request: &Request) -> Result<(), Error> {
        request.check(&self.0)
    }

    /// Says whether a journal would take a card, so that a whole file can be checked first.
    ///
    /// ```
    /// use agent_reach::NewCard;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let mut card = NewCard::new("A parcel is late", "Track it first.", "Guessing a date.");
    /// card.worker = Some("nobody".into());
    /// assert!(runtime.topology().check_card(&card).is_err());
    /// # Ok(()) });
    /// ```
    pub fn check_card(&self, card: &NewCard) -> Result<(), Error> {
        card::check(card, self.0.file.card_holders()).map_err(Error::Invalid)
    }

    /// The IANA name of the shop's time zone, from `[locale]`.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// assert_eq!(runtime.topology().timezone(), "UTC");
    /// # Ok(()) });
    /// ```
    pub fn timezone(&self) -> &str {
        self.0.file.locale.timezone.name()
    }

    /// How requests are split.
    ///
    /// ```
    /// use agent_reach::Split;
    ///
    /// # agent_reach::example::run(agent_reach::example::PIPELINE, async |runtime| {
    /// assert_eq!(runtime.topology().split(), Split::Pipeline);
    /// # Ok(()) });
    /// ```
    pub fn split(&self) -> Split {
        match self.0.file.split() {
            topology::Split::Direct(_) => Split::Direct,
            topology::Split::Pipeline(_) => Split::Pipeline,
            topology::Split::Planned => Split::Planned,
        }
    }

    /// The keys of `context` that its rules and templates read.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// assert!(runtime.topology().context_keys().eq(["customer_id"]));
    /// # Ok(()) });
    /// ```
    pub fn context_keys(&self) -> impl Iterator<Item = &str> {
        self.0.context_keys.keys().map(String::as_str)
    }

    /// Whether any of its tools may put a call to the customer for a yes or no.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// // The tool `cancel_order` has a `confirm_when`.
    /// assert!(runtime.topology().asks_customers());
    /// # Ok(()) });
    /// ```
    pub fn asks_customers(&self) -> bool {
        let mut tools = self.0.file.tools.values();
        tools.any(topology::Tool::asks_the_customer)
    }

    /// The keys of `context` that say who the customer is, in alphabetical order.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// assert!(runtime.topology().customer_keys().eq(["customer_id"]));
    /// # Ok(()) });
    /// ```
    pub fn customer_keys(&self) -> impl Iterator<Item = &str> {
        self.0.customer_keys.names().into_iter()
    }

    /// The operations of its OpenAPI documents that could not be made tools, each with the reason.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// // This topology imports no OpenAPI document.
    /// assert_eq!(runtime.topology().skipped_operations().count(), 0);
    /// # Ok(()) });
    /// ```
    pub fn skipped_operations(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .skipped
            .iter()
            .map(|(name, reason)| (name.as_str(), reason.as_str()))
    }

    /// The folder for files that belong with the store, such as the key that a server makes.
    ///
    /// It is the folder of a SQLite store's file. For a store on a database server it is `.reach`
    /// beside the topology. The folder may not exist yet.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// assert!(runtime.topology().state_folder().join("reach.db").exists());
    /// # Ok(()) });
    /// ```
    pub fn state_folder(&self) -> PathBuf {
        self.0.state_folder()
    }

    /// Reads the help articles of each tool that has `knowledge`, and says by the tool's name which
    /// files are left out. It blocks, and writes nothing.
    ///
    /// ```
    /// # #[cfg(feature = "knowledge")]
    /// # agent_reach::example::run(agent_reach::example::HELP, async |runtime| {
    /// assert_eq!(runtime.topology().survey_articles()?["search_help"].files, 1);
    /// # Ok(()) });
    /// ```
    pub fn survey_articles(&self) -> Result<BTreeMap<String, Survey>, Error> {
        let mut surveys = BTreeMap::new();
        for (name, tool) in &self.0.file.tools {
            if let Some(knowledge) = &tool.knowledge {
                let survey = survey(knowledge, &self.0.folder).map_err(Error::Setup)?;
                surveys.insert(name.clone(), survey);
            }
        }
        Ok(surveys)
    }

    /// Has the database of each SQL tool prepare its query, which runs and changes nothing.
    ///
    /// Without `is_live`, only SQLite databases are asked, and only those that exist or have an
    /// `init`.
    ///
    /// ```
    /// use agent_reach::Topology;
    ///
    /// # agent_reach::example::build(agent_reach::example::SQL, async |builder| {
    /// let probes = Topology::load("agents.toml")?.probe_queries(false).await;
    /// assert_eq!(probes[0].table, "tools.count_orders");
    /// assert!(probes[0].ok);
    /// # Ok(()) });
    /// ```
    pub async fn probe_queries(&self, is_live: bool) -> Vec<Probe> {
        probe_queries(&self.0, is_live).await
    }

    /// Its channels, each with its name.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// assert!(runtime.topology().channels().map(|(name, _)| name).eq(["site"]));
    /// # Ok(()) });
    /// ```
    pub fn channels(&self) -> impl Iterator<Item = (&str, &topology::Channel)> {
        self.0
            .file
            .channels
            .iter()
            .map(|(name, channel)| (name.as_str(), channel))
    }

    /// The channel with this name.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// assert!(runtime.topology().channel("site").unwrap().anonymous);
    /// # Ok(()) });
    /// ```
    pub fn channel(&self, name: &str) -> Option<&topology::Channel> {
        self.0.file.channels.get(name)
    }

    /// The tag of the shop's usual language, from `[locale]`.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// assert_eq!(runtime.topology().language(), "en");
    /// # Ok(()) });
    /// ```
    pub fn language(&self) -> &'static str {
        self.0.file.locale.language.tag()
    }

    /// How the service of one of its tables has answered a trial, without its secrets.
    ///
    /// ```
    /// # use agent_reach::example::KEY;
    /// # agent_reach::example::run(agent_reach::example::KEYS, async |runtime| {
    /// let probe = runtime.topology().probe_of("channels.site".into(), Err(format!("{KEY} is wrong")));
    /// assert!(!probe.ok && !probe.detail.contains(KEY));
    /// # Ok(()) });
    /// ```
    pub fn probe_of(&self, table: String, result: Result<String, String>) -> Probe {
        Probe::new(table, result, &self.0)
    }

    /// Whether `[server]` has any keys.
    ///
    /// ```
    /// # agent_reach::example::run(agent_reach::example::KEYS, async |runtime| {
    /// assert!(runtime.topology().has_keys());
    /// # Ok(()) });
    /// ```
    pub fn has_keys(&self) -> bool {
        !self.0.file.server.keys.is_empty()
    }

    /// Who holds this key, if it is one of those under `[server]`. It is compared by
    /// [`keys_match`].
    ///
    /// ```
    /// # use agent_reach::example::KEY;
    /// # agent_reach::example::run(agent_reach::example::KEYS, async |runtime| {
    /// assert_eq!(runtime.topology().key_holder(KEY).unwrap().name, "Lin");
    /// assert_eq!(runtime.topology().key_holder("a guess"), None);
    /// # Ok(()) });
    /// ```
    pub fn key_holder(&self, key: &str) -> Option<KeyHolder> {
        let mut keys = self.0.file.server.keys.iter();
        let known = keys.find(|known| keys_match(known.key.expose(), key))?;
        Some(KeyHolder {
            name: known.name.clone(),
            role: known.role,
            requests_per_minute: known.requests_per_minute,
        })
    }

    /// The stages of its pipeline, if it has one.
    ///
    /// ```
    /// # agent_reach::example::run(agent_reach::example::PIPELINE, async |runtime| {
    /// assert_eq!(runtime.topology().stages()[0].name, "answer");
    /// # Ok(()) });
    /// ```
    pub fn stages(&self) -> Vec<StageInfo> {
        match &self.0.file.coordinator {
            Some(coordinator) => coordinator.pipeline.iter().map(stage_info).collect(),
            None => Vec::new(),
        }
    }

    /// The workers, in the order of the file.
    ///
    /// ```
    /// # agent_reach::example::run("", async |runtime| {
    /// assert_eq!(runtime.topology().workers()[0].name, "desk");
    /// # Ok(()) });
    /// ```
    pub fn workers(&self) -> Vec<WorkerInfo> {
        let file = &self.0.file;
        let describe = |(name, worker): (&String, &topology::Worker)| WorkerInfo {
            name: name.clone(),
            description: worker.description.clone(),
            model: worker.model.clone(),
            tools: tools_of(file, worker),
            rules: rule_info::of_worker(worker),
        };
        file.workers.iter().map(describe).collect()
    }

    /// The tools that nothing can call, because no worker lists them and no `facts` read them.
    ///
    /// The operations of an OpenAPI document are left out, since most of them go unused.
    ///
    /// ```
    /// let source = "models.default.provider = 'custom'
    ///               workers.desk.tools = []
    ///               tools.get_order.permission = 'read'";
    /// let topology = agent_reach::Topology::parse(source, "agents.toml")?;
    /// assert_eq!(topology.unused_tools(), ["get_order"]);
    /// # Ok::<(), agent_reach::TopologyError>(())
    /// ```
    pub fn unused_tools(&self) -> Vec<&str> {
        let file = &self.0.file;
        let mut unused: Vec<&str> = file.tools.keys().map(String::as_str).collect();
        for worker in file.workers.values() {
            let held = file.held(&worker.tools);
            let for_facts = file.held_for_facts(&worker.tools);
            unused.retain(|name| !held.contains_key(name) && !for_facts.contains_key(name));
        }
        for document in file.openapi.keys() {
            let prefix = format!("{document}_");
            unused.retain(|name| !name.starts_with(&prefix));
        }
        unused
    }
}

fn stage_info(stage: &topology::Stage) -> StageInfo {
    StageInfo {
        name: stage.name().into(),
        worker: stage.worker.clone(),
        call: stage.call.clone(),
        ask: stage.ask.as_ref().map(|text| text.source()),
        hand_over: stage.hand_over.as_ref().map(|text| text.source()),
        for_each: stage.for_each.as_ref().map(rule_info::source),
        after: stage.after.clone(),
        when: stage.when.as_ref().map(rule_info::source),
    }
}

/// The tools that a worker holds. An MCP server lists its tools only once it is started, so the
/// worker's pattern stands in for those.
fn tools_of(file: &topology::File, worker: &topology::Worker) -> Vec<ToolInfo> {
    let mut tools = Vec::new();
    for (name, tool) in file.held(&worker.tools) {
        tools.push(tool_info(name, tool));
    }
    for pattern in worker.tools.iter().filter(|name| name.ends_with('*')) {
        for (_, server) in file.servers_behind(pattern) {
            tools.push(ToolInfo {
                name: pattern.clone(),
                permission: server.permission,
                backend: "mcp".into(),
                guards: Vec::new(),
                description: String::new(),
                approver: Approver::Operator,
                rules: Vec::new(),
            });
        }
    }
    tools
}

fn tool_info(name: &str, tool: &topology::Tool) -> ToolInfo {
    let guards = [
        ("facts", !tool.facts.is_empty()),
        ("bind", !tool.bind.is_empty()),
        ("grounded", !tool.grounded.is_empty()),
        ("choices", !tool.choices.is_empty()),
        ("untrusted", tool.untrusted != Default::default()),
        ("deny_when", !tool.deny_when.is_empty()),
        ("confirm_when", !tool.confirm_when.is_empty()),
        ("approve_when", !tool.approve_when.is_empty()),
        ("approvals", tool.approvals.is_some()),
        ("caps", !tool.caps.is_empty()),
        ("once", tool.once.is_some()),
    ];
    let backend = match tool.sql.as_ref().map(|sql| &sql.url) {
        Some(DatabaseUrl::Sqlite(_)) => "sqlite",
        Some(DatabaseUrl::Postgres(_)) => "postgres",
        Some(DatabaseUrl::Mysql(_)) => "mysql",
        None => tool.backend().key(),
    };
    let guards = guards
        .into_iter()
        .filter(|(_, is_set)| *is_set)
        .map(|(key, _)| key.into())
        .collect();
    ToolInfo {
        name: name.into(),
        permission: tool.permission,
        backend: backend.into(),
        guards,
        description: tool.description.clone(),
        approver: tool.approver,
        rules: rule_info::of_tool(tool),
    }
}
