//! Makes ordinary tools of what OpenAPI documents and MCP servers offer, so that they pass the same checks and gate.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use crate::json;
use crate::text::suggest;
use crate::time::Period;
use crate::topology::Permission;
use crate::topology::Untrusted;
use crate::topology::load::report::Problems;
use crate::topology::names::{stands_for, tool_names};
use crate::topology::schema::Schema;
use crate::topology::{
    Backend, File, ImportedOperation, McpServer, McpTool, ReadOpenApi, Tool, Topology,
};

/// The reason why each operation that is no tool was left out.
pub type Skipped = BTreeMap<String, String>;

/// A tool as its MCP server lists it.
#[derive(Debug, Clone)]
pub struct Listed {
    pub name: String,
    pub description: String,
    pub input: Value,
    pub output: Option<Value>,
}

/// What a tool has unless its own table says otherwise.
struct Defaults<'a>(Permission, &'a Untrusted, Option<Period>);

impl Defaults<'_> {
    fn apply(self, tool: &mut Tool, is_given: impl Fn(&str) -> bool) {
        let Self(permission, untrusted, timeout) = self;
        if !is_given("permission") {
            tool.permission = permission;
        }
        if !is_given("untrusted") {
            tool.untrusted = untrusted.clone();
        }
        tool.timeout = tool.timeout.or(timeout);
    }
}

impl File {
    /// The MCP server whose tool this name would be.
    pub(crate) fn server_of(&self, name: &str) -> Option<(&String, &McpServer)> {
        let owns = |(server, _): &(&String, _)| {
            name.strip_prefix(*server)
                .is_some_and(|rest| rest.starts_with('_'))
        };
        self.mcp
            .iter()
            .filter(owns)
            .max_by_key(|(server, _)| server.len())
    }
}

fn of_server(
    name: &str,
    server: &McpServer,
    mut tool: Tool,
    is_given: impl Fn(&str) -> bool,
) -> Tool {
    Defaults(server.permission, &server.untrusted, server.timeout).apply(&mut tool, is_given);
    Tool {
        mcp: Some(McpTool {
            server: name.into(),
            name: String::new(),
            output: None,
        }),
        ..tool
    }
}

/// All that can be done without asking a server.
pub(crate) fn import(
    file: &mut File,
    folder: &Path,
    read_openapi: ReadOpenApi,
    problems: &mut Problems<'_>,
) -> Skipped {
    let (mut skipped, mut imported) = (Skipped::new(), HashSet::new());
    for (source, settings) in &file.openapi {
        let operations = read_openapi(source, settings, folder);
        let operations = operations.map_err(|fault| {
            let keys: Vec<&str> = fault.keys.iter().map(String::as_str).collect();
            problems.add(&["openapi", source], &keys, fault.message, fault.fix)
        });
        for ImportedOperation {
            name,
            tool: operation,
        } in operations.into_iter().flatten()
        {
            let Ok(operation) = operation.map_err(|reason| skipped.insert(name.clone(), reason))
            else {
                continue;
            };
            let tool = file.tools.entry(name.clone()).or_insert_with(Tool::blank);
            Defaults(operation.permission, &settings.untrusted, settings.timeout)
                .apply(tool, |key| problems.is_given(&["tools", &name, key]));
            describe(tool, operation.description, Some(operation.parameters));
            if matches!(tool.backend(), Backend::Rust) {
                tool.http = Some(operation.http);
            }
            imported.insert(name);
        }
    }
    let listed = file
        .workers
        .values()
        .flat_map(|worker| &worker.tools)
        .filter(|name| !name.ends_with('*'));
    for name in IndexSet::<String>::from_iter(file.tools.keys().chain(listed).cloned()) {
        let (own, is_given) = (file.tools.get(&name), |key: &str| {
            problems.is_given(&["tools", &name, key])
        });
        match file
            .server_of(&name)
            .filter(|_| own.is_none_or(|own| matches!(own.backend(), Backend::Rust)))
        {
            Some((server, settings)) => {
                let tool = of_server(
                    server,
                    settings,
                    own.cloned().unwrap_or_else(Tool::blank),
                    is_given,
                );
                file.tools.insert(name, tool);
            }
            None if own.is_none() || imported.contains(&name) || is_given("permission") => {}
            None => {
                let mut fix =
                    "add `permission = \"read\"`, `\"write\"` or `\"approval\"`".to_owned();
                if file.openapi.keys().any(|source| name.starts_with(source)) {
                    let similar = || suggest(&name, imported.iter().map(String::as_str));
                    fix += &format!(
                        "\nit is no imported operation: {}",
                        skipped.get(&name).cloned().unwrap_or_else(similar)
                    );
                }
                problems.add(
                    &["tools", &name],
                    &[],
                    "the key `permission` is missing",
                    fix,
                );
            }
        }
    }
    file.tools.values_mut().for_each(imply_parameters);
    skipped
}

fn describe(tool: &mut Tool, description: String, parameters: Option<Schema>) {
    if tool.description.is_empty() {
        tool.description = description;
    }
    tool.parameters = tool.parameters.take().or(parameters);
}

/// The arguments of a message or an export need no `parameters`.
fn imply_parameters(tool: &mut Tool) {
    let mut properties = json::Object::new();
    for (part, template) in tool.backend().message_parts() {
        let read = template
            .into_iter()
            .flat_map(|template| &template.reads().fields)
            .map(|(_, field)| field.as_str());
        let names = read.chain(template.is_none().then_some(part));
        properties
            .extend(names.map(|name| (name.to_owned(), json!({"type": "string", "minLength": 1}))));
    }
    if tool.export.is_some() {
        properties.insert(
            "name".into(),
            json!({"type": "string", "description": "A name for the file.", "maxLength": 60}),
        );
    }
    if !properties.is_empty() {
        let schema = json!({"type": "object", "required": Vec::from_iter(properties.keys()), "properties": properties});
        describe(tool, String::new(), Schema::new(schema).ok());
    }
}

impl File {
    /// The tools that a worker's list stands for, each once.
    pub fn held<'a>(&'a self, list: &'a [String]) -> IndexMap<&'a str, &'a Tool> {
        let of = |pattern: &'a String| {
            self.tools
                .iter()
                .filter(move |(name, _)| stands_for(pattern, name))
        };
        list.iter()
            .flat_map(of)
            .map(|(name, tool)| (name.as_str(), tool))
            .collect()
    }

    /// The MCP servers that a name in a worker's list can draw tools from.
    pub fn servers_behind<'a>(
        &'a self,
        pattern: &'a str,
    ) -> impl Iterator<Item = (&'a String, &'a McpServer)> {
        let owner = self.server_of(pattern).map(|(server, _)| server);
        self.mcp.iter().filter(move |(server, _)| {
            owner == Some(server) || stands_for(pattern, &format!("{server}_"))
        })
    }
}

impl Topology {
    /// Adds the tools that an MCP server lists, as far as workers hold them.
    pub fn add_listed(&mut self, server: &str, listed: Vec<Listed>) -> Result<(), String> {
        let (file, names) = (
            &mut self.file,
            tool_names(server, listed.iter().map(|tool| tool.name.as_str())),
        );
        let is_its = |tool: &Tool| tool.mcp.as_ref().is_some_and(|own| own.server == server);
        if let Some((name, _)) = file
            .tools
            .iter()
            .find(|(name, tool)| is_its(tool) && !names.contains(name))
        {
            let fix = suggest(name, names.iter().map(String::as_str));
            return Err(format!(
                "the MCP server `{server}` has no tool `{name}`; {fix}"
            ));
        }
        for (name, listed) in names.into_iter().zip(listed) {
            let is_held = file
                .workers
                .values()
                .flat_map(|worker| &worker.tools)
                .any(|pattern| stands_for(pattern, &name));
            if !is_held || file.tools.get(&name).is_some_and(|tool| !is_its(tool)) {
                continue;
            }
            let parameters = Schema::new(listed.input)
                .inspect_err(|cause| tracing::warn!(name, cause, "an MCP tool's schema is wrong"));
            if let Err(cause) = &parameters {
                match file.tools.get(&name) {
                    None => continue,
                    Some(own) if own.parameters.is_some() => {}
                    Some(_) => {
                        return Err(format!(
                            "the arguments of `{name}` are {cause}; give it `parameters` of your own"
                        ));
                    }
                }
            }
            let blank = || of_server(server, &file.mcp[server], Tool::blank(), |_| false);
            let tool = file.tools.entry(name).or_insert_with(blank);
            describe(tool, listed.description, parameters.ok());
            let output = listed.output.and_then(|output| Schema::new(output).ok());
            tool.mcp = Some(McpTool {
                server: server.into(),
                name: listed.name,
                output,
            });
        }
        Ok(())
    }

    /// Takes these for tools of their MCP servers without asking, and says whether any was new.
    pub fn assume_listed<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> bool {
        let known = self.file.tools.len();
        for name in names {
            if let Some((server, settings)) = self.file.server_of(name) {
                let tool = of_server(server, settings, Tool::blank(), |_| false);
                self.file.tools.entry(name.into()).or_insert(tool);
            }
        }
        self.file.tools.len() > known
    }
}
