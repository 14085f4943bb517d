//! Makes ordinary tools of what MCP servers offer.
//!
//! Loading asks no server. It only knows by its name that a tool is a server's, and gives it the
//! server's policy. [`add_listed`] adds the description and arguments when the runtime starts.

use serde_json::Value;

use crate::text::suggest;
use crate::topology::keys::backend::McpTool;
use crate::topology::keys::file::File;
use crate::topology::keys::source::McpServer;
use crate::topology::keys::tool::Tool;
use crate::topology::load::inherit::{Defaults, WrittenKeys, describe};
use crate::topology::names::{stands_for, tool_names};
use crate::topology::schema::Schema;

/// A tool as its MCP server lists it.
#[derive(Debug, Clone)]
pub struct Listed {
    /// The server's own name for it.
    pub name: String,
    /// What it does, for the model.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub input: Value,
    /// The JSON Schema of its result, if the server gives one.
    pub output: Option<Value>,
}

/// Makes `tool` one of this server's, with the server's policy wherever no key is written.
pub(super) fn attach(
    mut tool: Tool,
    written: WrittenKeys<'_>,
    server: &str,
    settings: &McpServer,
) -> Tool {
    let defaults = Defaults {
        permission: settings.permission,
        untrusted: &settings.untrusted,
        timeout: settings.timeout,
    };
    defaults.apply(&mut tool, written);
    tool.mcp = Some(McpTool {
        server: server.into(),
        name: String::new(),
        output: None,
    });
    tool
}

/// A tool of this server that has no table of its own.
fn undeclared(server: &str, settings: &McpServer) -> Tool {
    attach(Tool::blank(), WrittenKeys::default(), server, settings)
}

/// Takes a name for a tool of the server that it would belong to, without asking that server.
pub(crate) fn assume_listed(file: &mut File, name: &str) {
    if let Some((server, settings)) = file.server_of(name) {
        let tool = undeclared(server, settings);
        file.tools.entry(name.into()).or_insert(tool);
    }
}

/// Adds the tools that a server lists, as far as workers hold them.
///
/// It fails if the topology names a tool that the server does not have.
pub(crate) fn add_listed(file: &mut File, server: &str, listed: Vec<Listed>) -> Result<(), String> {
    let names = tool_names(server, listed.iter().map(|tool| tool.name.as_str()));
    for (name, tool) in &file.tools {
        if is_served_by(tool, server) && !names.contains(name) {
            let fix = suggest(name, names.iter().map(String::as_str));
            return Err(format!(
                "the MCP server `{server}` has no tool `{name}`; {fix}"
            ));
        }
    }
    for (name, listed) in names.into_iter().zip(listed) {
        let declared = file.tools.get(&name);
        let is_another_tool = declared.is_some_and(|tool| !is_served_by(tool, server));
        if is_held(file, &name) && !is_another_tool {
            add_one(file, server, name, listed)?;
        }
    }
    Ok(())
}

fn add_one(file: &mut File, server: &str, name: String, listed: Listed) -> Result<(), String> {
    let parameters = match Schema::new(listed.input) {
        Ok(parameters) => Some(parameters),
        Err(cause) => {
            tracing::warn!(name, cause, "an MCP tool's schema is wrong");
            // One that only a `*` brings in is left out, so that it does not stop all the others.
            let Some(declared) = file.tools.get(&name) else {
                return Ok(());
            };
            if declared.parameters.is_none() {
                return Err(format!(
                    "the arguments of `{name}` are {cause}; give it `parameters` of your own"
                ));
            }
            None
        }
    };
    let new_tool = || undeclared(server, &file.mcp[server]);
    let tool = file.tools.entry(name).or_insert_with(new_tool);
    describe(tool, listed.description, parameters);
    tool.mcp = Some(McpTool {
        server: server.into(),
        name: listed.name,
        output: listed.output.and_then(|output| Schema::new(output).ok()),
    });
    Ok(())
}

fn is_served_by(tool: &Tool, server: &str) -> bool {
    tool.mcp.as_ref().is_some_and(|mcp| mcp.server == server)
}

fn is_held(file: &File, name: &str) -> bool {
    let mut patterns = file.workers.values().flat_map(|worker| &worker.tools);
    let mut for_facts = file.tools.values().flat_map(Tool::fact_tools);
    patterns.any(|pattern| stands_for(pattern, name)) || for_facts.any(|tool| tool == name)
}
