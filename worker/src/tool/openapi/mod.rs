//! The operations of an OpenAPI 3.0 or 3.1 document, as HTTP tools.

mod arguments;
mod document;
mod security;

use std::path::Path;

use serde_json::Value;

use self::arguments::Arguments;
use self::document::Document;
use reach_shared::text::{head, suggest};
use reach_shared::topology::Permission;
use reach_shared::topology::names::{is_http_url, safe_name, stands_for, tool_names};
use reach_shared::topology::{Fault, Http, ImportedOperation, Method, OpenApi, OperationTool};

const METHODS: [&str; 8] = [
    "get", "post", "put", "patch", "delete", "head", "options", "trace",
];

/// An operation where the document has it.
struct Entry<'a> {
    id: String,
    method: &'static str,
    path: &'a str,
    item: &'a Value,
    operation: &'a Value,
}

/// Reads the document of one `[openapi.NAME]` table.
pub fn read_openapi(
    source: &str,
    settings: &OpenApi,
    folder: &Path,
) -> Result<Vec<ImportedOperation>, Fault> {
    let document = Document::load(&folder.join(&settings.spec))
        .map_err(|cause| Fault::new(&["spec"], cause, String::new()))?;
    let (mut entries, mut operations) = (Vec::<Entry<'_>>::new(), Vec::new());
    let mut ids = std::collections::HashSet::new();
    for (path, item) in document.0["paths"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(path, _)| path.starts_with('/'))
    {
        let unreadable =
            |cause| operations.push((format!("{source}{}", safe_name(path)), Err(cause)));
        let Ok(item) = document.resolve(item).map_err(unreadable) else {
            continue;
        };
        for (method, operation) in METHODS
            .into_iter()
            .filter_map(|method| Some((method, item.get(method)?)))
        {
            let operation = document.resolve(operation).unwrap_or(operation);
            let own = operation["operationId"]
                .as_str()
                .filter(|id| !id.is_empty() && ids.insert(*id));
            let id = own.map_or_else(
                || format!("{method}{}", path.replace(['{', '}'], "")),
                Into::into,
            );
            entries.push(Entry {
                id,
                method,
                path,
                item,
                operation,
            });
        }
    }
    let is_named =
        |pattern: &str, id: &str| stands_for(pattern, id) || stands_for(pattern, &safe_name(id));
    let chosen = settings.operations.iter().flatten();
    if let Some(unknown) = chosen
        .clone()
        .find(|pattern| !entries.iter().any(|entry| is_named(pattern, &entry.id)))
    {
        let fix = suggest(unknown, entries.iter().map(|entry| entry.id.as_str()));
        return Err(Fault::new(
            &["operations"],
            format!("the document has no operation `{unknown}`"),
            fix,
        ));
    }
    for (name, entry) in tool_names(source, entries.iter().map(|entry| entry.id.as_str()))
        .into_iter()
        .zip(&entries)
    {
        if settings.operations.is_none()
            || chosen.clone().any(|pattern| is_named(pattern, &entry.id))
        {
            operations.push((
                name,
                operation(
                    &document,
                    settings,
                    entry,
                    &base_url(&document, settings, entry)?,
                ),
            ));
        }
    }
    Ok(operations
        .into_iter()
        .map(|(name, tool)| ImportedOperation { name, tool })
        .collect())
}

fn base_url(document: &Document, settings: &OpenApi, entry: &Entry<'_>) -> Result<String, Fault> {
    let server = [entry.operation, entry.item, &document.0]
        .into_iter()
        .find_map(|place| place["servers"].get(0));
    let filled = |server: &Value| {
        let variables = server["variables"].as_object().into_iter().flatten();
        variables.fold(
            server["url"].as_str().unwrap_or("").to_owned(),
            |url, (name, variable)| {
                url.replace(
                    &format!("{{{name}}}"),
                    &reach_shared::json::text(&variable["default"]),
                )
            },
        )
    };
    let url = settings
        .base_url
        .as_ref()
        .map(|url| url.expose().to_owned())
        .or(server.map(filled));
    url.filter(|url| is_http_url(url) && !url.contains('{'))
        .map(|url| url.trim_end_matches('/').into())
        .ok_or_else(|| {
            Fault::new(
                &["base_url"],
                "the API's address is not known",
                "set `base_url`, such as \"https://api.example.com/v1\"",
            )
        })
}

fn operation(
    document: &Document,
    settings: &OpenApi,
    entry: &Entry<'_>,
    base: &str,
) -> Result<OperationTool, String> {
    let method: Method = serde_json::from_value(entry.method.into())
        .map_err(|_| format!("{} returns no content", entry.method.to_uppercase()))?;
    // Some documents tell operations of one path apart by a fragment.
    let path = entry.path.split('#').next().unwrap_or_default();
    let mut http = Http {
        method,
        url: format!("{base}{path}").into(),
        headers: settings.headers.clone(),
        body: None,
        idempotency_header: None,
        oauth: None,
        layout: None,
    };
    let credentials = security::apply(document, settings, entry.operation, base, &mut http)?;
    let mut arguments = Arguments::new(
        document,
        &mut http,
        credentials,
        settings.idempotency_header.as_deref(),
    );
    arguments.add_parameters([entry.item, entry.operation])?;
    arguments.add_body(&entry.operation["requestBody"])?;
    let parameters = arguments.finish()?;
    let said = ["summary", "description"]
        .into_iter()
        .filter_map(|key| entry.operation[key].as_str())
        .map(str::trim);
    let description = Vec::from_iter(indexmap::IndexSet::<&str>::from_iter(said)).join("\n");
    Ok(OperationTool {
        description: if description.is_empty() {
            format!("{} {path}", entry.method)
        } else {
            head(&description, 1000).into()
        },
        permission: if method == Method::Get {
            Permission::Read
        } else {
            Permission::Approval
        },
        parameters,
        http,
    })
}
