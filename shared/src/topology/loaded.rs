//! A topology that has been loaded and checked, and the steps that lead from a text to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::Value;
use toml::de::{DeTable, Deserializer};

use crate::customer::CustomerKeys;
use crate::file::read_text;
use crate::json::{self, Object};
use crate::private::STATE_FOLDER;
use crate::topology::check::all::check_all;
use crate::topology::context::{self, ContextKeys};
use crate::topology::fault::Faults;
use crate::topology::keys::database::DatabaseUrl;
use crate::topology::keys::file::File;
use crate::topology::keys::limits::Limits;
use crate::topology::keys::worker::Worker;
use crate::topology::load::code::Code;
use crate::topology::load::instructions::{self, MAX_FILE_MIB};
use crate::topology::load::interpolate::{self, Environment};
use crate::topology::load::mcp::{self, Listed};
use crate::topology::load::operation::{ReadOpenApi, Skipped};
use crate::topology::load::report::{Problem, TopologyError};
use crate::topology::load::stand_ins::StandIns;
use crate::topology::load::{credentials, definitions, import, own_secrets};
use crate::topology::secret::Redactor;
use crate::topology::{customer, sites};

/// An `agents.toml`, loaded and checked.
#[derive(Debug, Clone)]
pub struct Topology {
    /// Its keys, with variables expanded, instructions read and tools imported.
    pub file: File,
    /// The folder that relative paths start from.
    pub folder: PathBuf,
    /// Masks the topology's secrets in whatever a service sends back.
    pub redactor: Redactor,
    /// The keys of `context` that rules and templates read, each with what it is used as.
    pub context_keys: ContextKeys,
    /// The keys of `context` that say who the customer is.
    pub customer_keys: CustomerKeys,
    /// Whether a rule or template reads the calls or messages of a conversation's other turns.
    pub rules_read_the_past: bool,
    /// The operations of its OpenAPI documents that could not be made tools.
    pub skipped: Skipped,
    /// A variable that was not set, if it was loaded for its records alone. Nothing can run on it.
    pub lacks: Option<String>,
}

/// What a topology is loaded for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Running,
    /// Only its store is opened, so the secrets of its services are not needed.
    Records,
}

impl Topology {
    /// Reads a file, and fills `${NAME}` in from the process's environment.
    pub fn load(path: &Path, read_openapi: ReadOpenApi) -> Result<Self, TopologyError> {
        Self::read(path, read_openapi, Use::Running)
    }

    /// The same, but the variables that only say how to reach a service need not be set.
    pub fn load_for_records(path: &Path, read_openapi: ReadOpenApi) -> Result<Self, TopologyError> {
        Self::read(path, read_openapi, Use::Records)
    }

    /// Checks `source` as if it were the file at `path`.
    pub fn parse(
        source: &str,
        path: &Path,
        environment: Environment<'_>,
        read_openapi: ReadOpenApi,
    ) -> Result<Self, TopologyError> {
        let code = &Code::default();
        Self::parse_for(Use::Running, source, code, path, environment, read_openapi)
    }

    /// Checks what a program has built as if it were the file at `path`. With `adds_to_file`, that
    /// file is read, and the program's tables follow its own.
    pub fn from_code(
        code: &Code,
        path: &Path,
        adds_to_file: bool,
        read_openapi: ReadOpenApi,
    ) -> Result<Self, TopologyError> {
        let mut source = String::new();
        if adds_to_file {
            source = read_source(path)? + "\n";
        }
        source += &code.to_toml().map_err(TopologyError::in_code)?;
        let environment = |name: &str| std::env::var(name).ok();
        Self::parse_for(
            Use::Running,
            &source,
            code,
            path,
            &environment,
            read_openapi,
        )
    }

    fn read(path: &Path, read_openapi: ReadOpenApi, usage: Use) -> Result<Self, TopologyError> {
        let source = read_source(path)?;
        let code = &Code::default();
        let environment = |name: &str| std::env::var(name).ok();
        Self::parse_for(usage, &source, code, path, &environment, read_openapi)
    }

    fn parse_for(
        usage: Use,
        source: &str,
        code: &Code,
        path: &Path,
        environment: Environment<'_>,
        read_openapi: ReadOpenApi,
    ) -> Result<Self, TopologyError> {
        let source = source.trim_start_matches('\u{feff}');
        let absolute = std::path::absolute(path)
            .map_err(|error| TopologyError::unreadable(path, &error.into()))?;
        let folder = absolute.parent().unwrap_or(&absolute);
        let mut topology = Self::build(usage, source, code, folder, environment, read_openapi)
            .map_err(|problems| TopologyError::new(path, source, &problems))?;
        if topology.file.name.is_empty() {
            let stem = path.file_stem().unwrap_or_default();
            topology.file.name = stem.to_string_lossy().into_owned();
        }
        Ok(topology)
    }

    fn build(
        usage: Use,
        source: &str,
        code: &Code,
        folder: &Path,
        environment: Environment<'_>,
        read_openapi: ReadOpenApi,
    ) -> Result<Self, Vec<Problem>> {
        // The table is kept beside the file's types, because only it knows where each key stands.
        let mut table = DeTable::parse(source).map_err(|error| vec![Problem::from(error)])?;
        definitions::check_count(table.get_ref())?;
        let mut stand_ins = StandIns::default();
        match usage {
            Use::Running => own_secrets::check(table.get_ref(), environment)?,
            Use::Records => stand_ins = StandIns::put_into(table.get_mut(), environment),
        }
        let mut redactor = interpolate::expand_all(table.get_mut(), environment)?;
        let mut file = File::deserialize(Deserializer::from(table.clone()))
            .map_err(|error| vec![stand_ins.reword(error.into())])?;
        let table = table.get_ref();

        // From here on nothing stops at a fault, so that one error can show them all.
        let mut found = Vec::new();
        let faults = &mut Faults::new(&mut found);
        code.add_to(&mut file, faults);
        instructions::read_all(&mut file, folder, faults);
        let skipped = import::import(&mut file, table, folder, read_openapi, faults);
        let context_keys = context::keys_read_by(&file);
        check_all(&file, folder, &skipped, &context_keys, faults);
        let mut problems = Problem::locate_all(found, table);
        problems.retain(|problem| !stand_ins.explain(problem));
        if !problems.is_empty() {
            return Err(problems);
        }

        for schedule in &mut file.schedules {
            schedule.timezone.get_or_insert(file.locale.timezone);
        }
        credentials::collect(&file, &mut redactor);
        for rule in Arc::make_mut(&mut file.define).values_mut() {
            rule.redact_with(&redactor);
        }
        Ok(Self {
            customer_keys: customer::keys(&file),
            rules_read_the_past: sites::read_the_past(&file),
            file,
            folder: folder.to_owned(),
            redactor,
            context_keys,
            skipped,
            lacks: stand_ins.first_variable(),
        })
    }

    /// The JSON Schema of the file, for editors.
    pub fn json_schema() -> Value {
        let generator = SchemaSettings::draft07().into_generator();
        generator.into_root_schema_for::<File>().to_value()
    }

    /// Where the store is, with a relative path resolved.
    pub fn store_url(&self) -> DatabaseUrl {
        self.file.store.url.within(&self.folder)
    }

    /// The folder for files that belong with the store: that of a SQLite store's file, or else
    /// `.reach` beside the topology.
    pub fn state_folder(&self) -> PathBuf {
        if let DatabaseUrl::Sqlite(file) = self.store_url()
            && let Some(folder) = file.parent()
        {
            return folder.to_owned();
        }
        self.folder.join(STATE_FOLDER)
    }

    /// Gives each value of a request's context the type that rules use it as.
    ///
    /// Command lines, CSV and OpenAI's metadata have only text, and to a rule `"true"` is simply
    /// not `true`. A customer's id keeps its type, since rules compare it as text in either form.
    pub fn typed(&self, mut context: Object) -> Result<Object, String> {
        for (key, value) in &mut context {
            // `42.0` and `42` are one number, and the store finds a run by the text of its context.
            if value.is_f64() {
                *value = json::canonical(value);
            }
            if let Some(kinds) = self.context_keys.get(key)
                && !kinds.is_empty()
                && !self.customer_keys.names().contains(&key.as_str())
            {
                context::convert(key, value, kinds)?;
            }
        }
        Ok(context)
    }

    /// The limits for one worker's tasks.
    pub fn limits_of(&self, worker: &Worker) -> Limits {
        let limits = &self.file.limits;
        Limits {
            max_steps: worker.max_steps.unwrap_or(limits.max_steps),
            observation_chars: worker.observation_chars.unwrap_or(limits.observation_chars),
            window: worker.window.unwrap_or(limits.window),
            max_iterations: worker.max_iterations.unwrap_or(limits.max_iterations),
            retries: worker.retries.unwrap_or(limits.retries),
            backoff: worker.backoff.unwrap_or(limits.backoff),
            ..limits.clone()
        }
    }

    /// Adds the tools that an MCP server lists, as far as workers hold them.
    pub fn add_listed(&mut self, server: &str, listed: Vec<Listed>) -> Result<(), String> {
        mcp::add_listed(&mut self.file, server, listed)?;
        match super::check::tool_count::find_excess(&self.file).first() {
            Some(fault) => Err(format!("{}; {}", fault.message, fault.fix)),
            None => Ok(()),
        }
    }

    /// Takes these for tools of their MCP servers without asking, and says whether any was new.
    pub fn assume_listed<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> bool {
        let known = self.file.tools.len();
        for name in names {
            mcp::assume_listed(&mut self.file, name);
        }
        self.file.tools.len() > known
    }
}

fn read_source(path: &Path) -> Result<String, TopologyError> {
    read_text(path, MAX_FILE_MIB).map_err(|error| TopologyError::unreadable(path, &error))
}

/// Whether the names that two runs record can be those of one topology.
///
/// A write that a test topology made in its sandbox must not pass for a live one. A run from before
/// topologies had names records none, and fits any.
pub fn is_same_topology(name: Option<&str>, other: Option<&str>) -> bool {
    match (name, other) {
        (Some(name), Some(other)) => name == other,
        _ => true,
    }
}
