//! Lists a document's operations, and makes a tool of each one that the topology chooses.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexSet;
use reach_shared::json;
use reach_shared::text::{head, suggest};
use reach_shared::topology::names::{is_http_url, safe_name, stands_for, tool_names};
use reach_shared::topology::{
    Fault, Http, ImportedOperation, Method, OpenApi, OperationTool, Permission,
};
use serde_json::Value;

use super::arguments::Arguments;
use super::document::Document;
use super::security;

/// The keys of a path under which it has operations.
const METHODS: [&str; 8] = [
    "get", "post", "put", "patch", "delete", "head", "options", "trace",
];

/// How much of an operation's summary and description a model is shown.
const DESCRIPTION_CHARS: usize = 1000;

/// Reads the document of the table `[openapi.SOURCE]`, whose relative paths start from `folder`.
///
/// An operation that cannot be made a tool comes back with the reason, and does not keep the others
/// from being used. A fault is one of the table as a whole, and names the key to correct.
pub fn read_openapi(
    source: &str,
    settings: &OpenApi,
    folder: &Path,
) -> Result<Vec<ImportedOperation>, Fault> {
    let document = Document::load(&folder.join(&settings.spec))
        .map_err(|cause| Fault::new(&["spec"], cause, ""))?;
    let listing = Listing::of(source, &document);
    check_choice(settings, &listing.entries)?;
    security::check_key_names(&document, settings)?;

    // All operations are named, so that choosing fewer does not rename any.
    let names = tool_names(source, listing.entries.iter().map(|entry| &*entry.id));
    let mut operations = listing.unreadable;
    for (name, entry) in names.into_iter().zip(&listing.entries) {
        if entry.is_chosen(settings) {
            let base_url = entry.base_url(&document, settings)?;
            let tool = entry.tool(&document, settings, &base_url);
            operations.push(ImportedOperation { name, tool });
        }
    }
    Ok(operations)
}

/// Checks that each pattern under `operations` stands for something.
fn check_choice(settings: &OpenApi, entries: &[Entry<'_>]) -> Result<(), Fault> {
    let Some(patterns) = &settings.operations else {
        return Ok(());
    };
    for pattern in patterns {
        if !entries.iter().any(|entry| entry.is_named_by(pattern)) {
            return Err(Fault::new(
                &["operations"],
                format!("the document has no operation `{pattern}`"),
                suggest(pattern, entries.iter().map(|entry| &*entry.id)),
            ));
        }
    }
    Ok(())
}

/// What a document has under `paths`.
#[derive(Default)]
struct Listing<'a> {
    entries: Vec<Entry<'a>>,
    /// The paths whose `$ref` cannot be followed, each with the reason.
    unreadable: Vec<ImportedOperation>,
    /// The `operationId`s that are taken. A second operation with one of them is named by its path.
    ids: HashSet<&'a str>,
}

impl<'a> Listing<'a> {
    fn of(source: &str, document: &'a Document) -> Self {
        let mut listing = Self::default();
        let Some(paths) = document.root()["paths"].as_object() else {
            return listing;
        };
        for (path, item) in paths {
            // Other keys are extensions, such as `x-internal`.
            if !path.starts_with('/') {
                continue;
            }
            match document.resolve(item) {
                Ok(item) => listing.add_path(document, path, item),
                Err(cause) => listing.unreadable.push(ImportedOperation {
                    name: format!("{source}{}", safe_name(path)),
                    tool: Err(cause),
                }),
            }
        }
        listing
    }

    fn add_path(&mut self, document: &'a Document, path: &'a str, item: &'a Value) {
        for method in METHODS {
            let Some(operation) = item.get(method) else {
                continue;
            };
            let operation = document.resolve(operation).unwrap_or(operation);
            let id = match operation["operationId"].as_str() {
                Some(id) if !id.is_empty() && self.ids.insert(id) => id.to_owned(),
                _ => format!("{method}{}", path.replace(['{', '}'], "")),
            };
            self.entries.push(Entry {
                id,
                method,
                path,
                item,
                operation,
            });
        }
    }
}

/// An operation, and where the document has it.
struct Entry<'a> {
    id: String,
    method: &'static str,
    path: &'a str,
    /// The object of its path, whose parameters and servers apply to all of the path's operations.
    item: &'a Value,
    operation: &'a Value,
}

impl Entry<'_> {
    fn is_named_by(&self, pattern: &str) -> bool {
        stands_for(pattern, &self.id) || stands_for(pattern, &safe_name(&self.id))
    }

    fn is_chosen(&self, settings: &OpenApi) -> bool {
        match &settings.operations {
            Some(patterns) => patterns.iter().any(|pattern| self.is_named_by(pattern)),
            None => true,
        }
    }

    /// The topology's `base_url`, or else the first server that the document names nearest by.
    fn base_url(&self, document: &Document, settings: &OpenApi) -> Result<String, Fault> {
        let url = match &settings.base_url {
            Some(url) => url.expose().to_owned(),
            None => [self.operation, self.item, document.root()]
                .into_iter()
                .find_map(|place| place["servers"].get(0))
                .map(server_url)
                .unwrap_or_default(),
        };
        if !is_http_url(&url) || url.contains('{') {
            return Err(Fault::new(
                &["base_url"],
                "the API's address is not known",
                "set `base_url`, such as \"https://api.example.com/v1\"",
            ));
        }
        Ok(url.trim_end_matches('/').into())
    }

    /// The operation as a tool, or the reason why it cannot be one.
    fn tool(
        &self,
        document: &Document,
        settings: &OpenApi,
        base_url: &str,
    ) -> Result<OperationTool, String> {
        let method: Method = serde_json::from_value(self.method.into())
            .map_err(|_| format!("{} returns no content", self.method.to_uppercase()))?;
        let mut http = Http {
            method,
            url: format!("{base_url}{}", self.request_path()).into(),
            headers: settings.headers.clone(),
            body: None,
            idempotency_header: None,
            oauth: None,
            layout: None,
        };
        let security = security::Schemes::of(document, self.operation);
        security.apply(settings, base_url, &mut http)?;

        let mut arguments = Arguments::new(
            document,
            &mut http,
            security.parameter_names(),
            settings.idempotency_header.as_deref(),
        );
        arguments.add_parameters(self.item, self.operation)?;
        arguments.add_body(&self.operation["requestBody"])?;
        let parameters = arguments.finish()?;

        let permission = match method {
            Method::Get => Permission::Read,
            _ => Permission::Approval,
        };
        Ok(OperationTool {
            description: self.description(),
            permission,
            parameters,
            http,
        })
    }

    /// The path without a fragment, by which some documents tell operations of one path apart.
    fn request_path(&self) -> &str {
        self.path.split('#').next().unwrap_or_default()
    }

    fn description(&self) -> String {
        // Many documents say the same under both keys.
        let texts: IndexSet<&str> = ["summary", "description"]
            .into_iter()
            .filter_map(|key| self.operation[key].as_str())
            .map(str::trim)
            .collect();
        let description = texts.into_iter().collect::<Vec<_>>().join("\n");
        if description.is_empty() {
            format!("{} {}", self.method, self.request_path())
        } else {
            head(&description, DESCRIPTION_CHARS).into()
        }
    }
}

/// A server's URL, with each of its variables at its default.
fn server_url(server: &Value) -> String {
    let mut url = server["url"].as_str().unwrap_or_default().to_owned();
    if let Some(variables) = server["variables"].as_object() {
        for (name, variable) in variables {
            url = url.replace(&format!("{{{name}}}"), &json::text(&variable["default"]));
        }
    }
    url
}
