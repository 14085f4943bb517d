//! Makes ordinary tools of what OpenAPI documents and MCP servers offer.
//!
//! They are put under `tools` before anything is checked, so they pass the same checks and the same
//! gate as a tool that is written out. A `[tools.NAME]` table of the same name adds policy to one.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexSet;
use serde_json::json;
use toml::de::DeTable;

use crate::json::Object;
use crate::text::suggest;
use crate::topology::fault::Faults;
use crate::topology::keys::backend::Backend;
use crate::topology::keys::file::File;
use crate::topology::keys::source::OpenApi;
use crate::topology::keys::tool::Tool;
use crate::topology::load::inherit::{Defaults, WrittenKeys, describe};
use crate::topology::load::mcp;
use crate::topology::load::operation::{ImportedOperation, OperationTool, ReadOpenApi, Skipped};
use crate::topology::schema::Schema;

/// What became of the operations of all documents, by the names of their tools.
#[derive(Default)]
struct Operations {
    imported: BTreeSet<String>,
    skipped: Skipped,
}

/// Imports all that can be known without asking a server. `table` is the file as it was written.
pub(crate) fn import(
    file: &mut File,
    table: &DeTable<'_>,
    folder: &Path,
    read_openapi: ReadOpenApi,
    faults: &mut Faults<'_>,
) -> Skipped {
    let operations = import_documents(file, table, folder, read_openapi, faults);
    attach_to_servers(file, table);
    require_permissions(file, table, &operations, faults);
    for tool in file.tools.values_mut() {
        imply_parameters(tool);
    }
    operations.skipped
}

fn import_documents(
    file: &mut File,
    table: &DeTable<'_>,
    folder: &Path,
    read_openapi: ReadOpenApi,
    faults: &mut Faults<'_>,
) -> Operations {
    let mut all = Operations::default();
    for (source, settings) in &file.openapi {
        let operations = match read_openapi(source, settings, folder) {
            Ok(operations) => operations,
            Err(fault) => {
                faults.under(&["openapi", source]).push(fault);
                continue;
            }
        };
        for ImportedOperation { name, tool } in operations {
            match tool {
                Ok(operation) => {
                    let written = WrittenKeys::of_tool(table, &name);
                    let tool = file.tools.entry(name.clone()).or_insert_with(Tool::blank);
                    fill_in(tool, written, operation, settings);
                    all.imported.insert(name);
                }
                Err(reason) => {
                    all.skipped.insert(name, reason);
                }
            }
        }
    }
    all
}

/// Gives a tool whatever its operation says and its own table does not.
fn fill_in(
    tool: &mut Tool,
    written: WrittenKeys<'_>,
    operation: OperationTool,
    settings: &OpenApi,
) {
    let defaults = Defaults {
        permission: operation.permission,
        untrusted: &settings.untrusted,
        timeout: settings.timeout,
    };
    defaults.apply(tool, written);
    describe(tool, operation.description, Some(operation.parameters));
    if matches!(tool.backend(), Backend::Rust) {
        tool.http = Some(operation.http);
    }
}

/// Makes a server's tool of each name that starts like one and has no backend of its own.
///
/// The names are those of the tools' tables, and those that workers and facts give in full.
fn attach_to_servers(file: &mut File, table: &DeTable<'_>) {
    let mut names: IndexSet<String> = file.tools.keys().cloned().collect();
    for worker in file.workers.values() {
        let in_full = worker.tools.iter().filter(|name| !name.ends_with('*'));
        names.extend(in_full.cloned());
    }
    let for_facts = file.tools.values().flat_map(Tool::fact_tools);
    names.extend(for_facts.map(String::from));
    for name in names {
        let Some((server, settings)) = file.server_of(&name) else {
            continue;
        };
        let tool = file.tools.get(&name).cloned().unwrap_or_else(Tool::blank);
        if matches!(tool.backend(), Backend::Rust) {
            let written = WrittenKeys::of_tool(table, &name);
            let tool = mcp::attach(tool, written, server, settings);
            file.tools.insert(name, tool);
        }
    }
}

/// Reports each tool that neither states its permission nor has a source to take one from.
fn require_permissions(
    file: &File,
    table: &DeTable<'_>,
    operations: &Operations,
    faults: &mut Faults<'_>,
) {
    for (name, tool) in &file.tools {
        let has_source = tool.mcp.is_some() || operations.imported.contains(name);
        if has_source || WrittenKeys::of_tool(table, name).has("permission") {
            continue;
        }
        let mut fix = "add `permission = \"read\"`, `\"write\"` or `\"approval\"`".to_owned();
        // The table was more likely meant for an operation, which is misspelt or was skipped.
        if file.openapi.keys().any(|source| name.starts_with(source)) {
            let hint = match operations.skipped.get(name) {
                Some(reason) => reason.clone(),
                None => suggest(name, operations.imported.iter().map(String::as_str)),
            };
            fix += &format!("\nit is no imported operation: {hint}");
        }
        faults.add(&["tools", name], "the key `permission` is missing", fix);
    }
}

/// Gives a message, an export or a search the `parameters` that follow from its backend.
fn imply_parameters(tool: &mut Tool) {
    let mut properties = Object::new();
    for mention in tool.backend().message_arguments() {
        properties.insert(mention.argument, json!({"type": "string", "minLength": 1}));
    }
    if tool.export.is_some() {
        let description = "A name for the file.";
        let name = json!({"type": "string", "description": description, "maxLength": 60});
        properties.insert("name".into(), name);
    }
    if tool.knowledge.is_some() {
        let query = json!({"type": "string", "description": "The question, or its key words."});
        properties.insert("query".into(), query);
        if tool.description.is_empty() {
            tool.description = "Searches the help articles.".into();
        }
    }
    if tool.takes_queries() {
        properties.insert("query".into(), json!({"type": "string"}));
    }
    if tool.parameters.is_none() && !properties.is_empty() {
        let required: Vec<&String> = properties.keys().collect();
        let schema = json!({"type": "object", "required": required, "properties": properties});
        tool.parameters = Schema::new(schema).ok();
    }
}
