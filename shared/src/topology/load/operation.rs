//! What the loader asks of a reader of OpenAPI documents.
//!
//! Reading OpenAPI is a large job that only tools care about, so the worker's crate does it. The
//! loader is given that reader as a [`ReadOpenApi`].

use std::collections::BTreeMap;
use std::path::Path;

use crate::topology::fault::Fault;
use crate::topology::keys::http::Http;
use crate::topology::keys::source::OpenApi;
use crate::topology::policy::Permission;
use crate::topology::schema::Schema;

/// Reads the document of the table `[openapi.SOURCE]`, whose relative paths start from `folder`.
///
/// The keys of a fault start inside that table.
pub type ReadOpenApi =
    fn(source: &str, settings: &OpenApi, folder: &Path) -> Result<Vec<ImportedOperation>, Fault>;

/// The operations that could not be made tools, each under its tool's name with the reason.
pub type Skipped = BTreeMap<String, String>;

/// One operation of a document.
#[derive(Debug)]
pub struct ImportedOperation {
    /// The name of its tool.
    pub name: String,
    /// The tool, or the reason why the operation cannot be one.
    pub tool: Result<OperationTool, String>,
}

/// What a document says about a tool. The tool's own table may override each part.
#[derive(Debug)]
pub struct OperationTool {
    /// What it does, for the model.
    pub description: String,
    /// The permission that its method suggests.
    pub permission: Permission,
    /// The JSON Schema of its arguments.
    pub parameters: Schema,
    /// The request that carries a call out.
    pub http: Http,
}
