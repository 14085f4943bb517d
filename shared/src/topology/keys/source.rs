//! The keys of the tables that bring many tools at once.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::time::Period;
use crate::topology::keys::http::Oauth;
use crate::topology::keys::tool::strictest;
use crate::topology::policy::{Permission, Untrusted};
use crate::topology::secret::Secret;

/// An MCP server, whose tools workers may hold.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `command` or `url`")]
pub struct McpServer {
    /// A program that serves on its standard input and output, and its arguments.
    #[serde(default)]
    pub command: Vec<String>,
    /// Its environment, besides `PATH`, `HOME` and the like.
    #[serde(default)]
    pub env: IndexMap<String, Secret>,
    /// In place of a command: a Streamable HTTP endpoint.
    pub url: Option<Secret>,
    /// Headers for that endpoint.
    #[serde(default)]
    pub headers: IndexMap<String, Secret>,
    /// The default for its tools. What the server says about them never lowers it.
    #[serde(default = "strictest")]
    pub permission: Permission,
    /// The default for its tools.
    #[serde(default)]
    pub untrusted: Untrusted,
    /// The default for its tools.
    pub timeout: Option<Period>,
}

/// An OpenAPI document, whose operations become tools.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `spec`")]
pub struct OpenApi {
    /// An OpenAPI 3.0 or 3.1 file, in JSON or YAML.
    pub spec: PathBuf,
    /// The default is the document's first server.
    pub base_url: Option<Secret>,
    /// The operations to import, by their ids; `orders*` stands for all that start so.
    /// The default is all.
    pub operations: Option<Vec<String>>,
    /// Sent where the document's security scheme says, or else as a bearer token.
    pub api_key: Option<Secret>,
    /// For an API that takes several keys: each under the name of its security scheme.
    #[serde(default)]
    pub api_keys: IndexMap<String, Secret>,
    /// For HTTP Basic authentication.
    pub username: Option<String>,
    /// The password that goes with `username`.
    pub password: Option<Secret>,
    /// Where to get a bearer token, for an API that wants one.
    pub oauth: Option<Oauth>,
    /// Fixed headers.
    #[serde(default)]
    pub headers: IndexMap<String, Secret>,
    /// The header for a write's idempotency key. It is used for the operations that list it.
    pub idempotency_header: Option<String>,
    /// The default for its tools.
    #[serde(default)]
    pub untrusted: Untrusted,
    /// The default for its tools.
    pub timeout: Option<Period>,
}
