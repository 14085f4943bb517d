//! The keys that say what carries a tool's calls out.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::topology::expression::template::Template;
use crate::topology::secret::Secret;

#[derive(Debug, Clone, Copy)]
pub enum Backend<'a> {
    Http(&'a Http),
    Sql(&'a SqlBackend),
    Command(&'a [String]),
    Export(&'a Export),
    Email(&'a Email),
    Chat(&'a Chat),
    Mcp(&'a McpTool),
    /// The embedding program supplies it.
    Rust,
}

impl Backend<'_> {
    /// Its key in the topology.
    pub fn key(self) -> &'static str {
        match self {
            Self::Http(_) => "http",
            Self::Sql(_) => "sql",
            Self::Command(_) => "command",
            Self::Export(_) => "export",
            Self::Email(_) => "email",
            Self::Chat(_) => "chat",
            Self::Mcp(_) => "mcp",
            Self::Rust => "rust",
        }
    }
}

impl<'a> Backend<'a> {
    /// The parts of a message, each with the template that writes it. One without is the argument of its name.
    pub fn message_parts(self) -> Vec<(&'static str, Option<&'a Template>)> {
        match self {
            Self::Email(email) => {
                vec![
                    ("to", email.to.as_ref()),
                    ("subject", email.subject.as_ref()),
                    ("text", email.text.as_ref()),
                ]
            }
            Self::Chat(chat) => vec![("text", chat.text.as_ref())],
            _ => Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `method` and `url`")]
pub struct Http {
    #[serde(default)]
    pub method: Method,
    /// `{name}` takes one argument as one escaped piece.
    pub url: Secret,
    #[serde(default)]
    pub headers: IndexMap<String, Secret>,
    /// The JSON body, with `{name}` in its strings. The default is the arguments that the URL did not take.
    pub body: Option<Value>,
    /// The header that carries a write's idempotency key, if the service honours one.
    pub idempotency_header: Option<String>,
    pub oauth: Option<Oauth>,
    /// Set for an operation of an OpenAPI document.
    #[serde(skip)]
    pub layout: Option<Layout>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    #[default]
    #[serde(alias = "get")]
    Get,
    #[serde(alias = "post")]
    Post,
    #[serde(alias = "put")]
    Put,
    #[serde(alias = "patch")]
    Patch,
    #[serde(alias = "delete")]
    Delete,
}

impl Method {
    pub fn has_body(self) -> bool {
        !matches!(self, Self::Get | Self::Delete)
    }
}

/// OAuth 2.0's client credentials grant.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `client_id` and `client_secret`"
)]
pub struct Oauth {
    pub client_id: String,
    pub client_secret: Secret,
    /// For an OpenAPI document, the default is the one that it names.
    #[serde(default)]
    pub token_url: String,
    pub scope: Option<String>,
}

/// Where the arguments go that are not in the URL's path.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Layout {
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Parameter {
    pub argument: String,
    /// Its name on the wire.
    pub name: String,
    pub place: Place,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Place {
    /// One pair for each element of a list or field of an object.
    Query,
    /// One pair, with the elements joined by this.
    QueryJoined(char),
    /// `name[field]=value`
    QueryNested,
    QueryJson,
    Header,
    Cookie,
}

#[derive(Debug, Clone, Serialize)]
pub struct Body {
    pub media_type: String,
    /// The argument that is the whole body. Without one, the body is the object of all remaining arguments.
    pub argument: Option<String>,
}

pub const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `url` and `query`")]
pub struct SqlBackend {
    pub url: DatabaseUrl,
    /// `:name` binds one argument. A write may be several statements, which run in one transaction.
    pub query: String,
    /// For SQLite: a SQL file that creates the database if it does not exist.
    pub init: Option<PathBuf>,
    /// The most rows of a result. The default is 1000.
    pub max_rows: Option<NonZeroUsize>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(
    with = "String",
    description = "`sqlite://` and a path, or a `postgres://` or `mysql://` URL."
)]
pub enum DatabaseUrl {
    Sqlite(PathBuf),
    Postgres(Secret),
    Mysql(Secret),
}

impl TryFrom<String> for DatabaseUrl {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        const ESCAPE: &str = "this is not a URL; in a password, write characters such as `@`, `/` and `#` as %40, %2F and %23";
        let checked = || {
            url::Url::parse(&url)
                .map(|_| Secret::from(url.clone()))
                .map_err(|_| ESCAPE)
        };
        match url.split_once(':').unwrap_or_default() {
            ("postgres" | "postgresql", _) => checked().map(Self::Postgres),
            ("mysql" | "mariadb", _) => checked().map(Self::Mysql),
            ("sqlite", path) => Some(path.strip_prefix("//").unwrap_or(path))
                .filter(|path| !path.is_empty() && !path.contains(":memory:") && !path.contains('?'))
                .map(|path| Self::Sqlite(path.into()))
                .ok_or("write `sqlite://` and the path of a file, with no options, such as \"sqlite://data.db\""),
            _ => {
                Err("write a URL such as \"sqlite://data.db\", \"postgres://user:password@host/name\" or \"mysql://…\"")
            }
        }
    }
}

impl DatabaseUrl {
    /// With a relative path taken to start from `folder`.
    #[must_use]
    pub fn within(&self, folder: &std::path::Path) -> Self {
        match self {
            Self::Sqlite(path) => Self::Sqlite(folder.join(path)),
            server => server.clone(),
        }
    }

    /// Names the database, without its credentials.
    pub fn place(&self) -> String {
        match self {
            Self::Sqlite(path) => path.display().to_string(),
            Self::Postgres(url) | Self::Mysql(url) => url::Url::parse(url.expose())
                .map(|url| url[url::Position::BeforeHost..url::Position::AfterPath].to_owned())
                .unwrap_or_default(),
        }
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `folder` and `from`")]
pub struct Export {
    /// Where the CSV files go. The argument `name` names each.
    pub folder: PathBuf,
    /// The tools whose latest result is written.
    pub from: Vec<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `url` and `from`")]
pub struct Email {
    /// `smtps://host` for TLS, or `smtp://host` for STARTTLS. `?tls=none` turns that off.
    pub url: Secret,
    #[serde(default)]
    pub username: String,
    #[serde(default)]
    pub password: Secret,
    /// The sender's address.
    pub from: String,
    /// Addresses, separated by commas. The default is the argument `to`.
    pub to: Option<Template>,
    /// The default is the argument `subject`.
    pub subject: Option<Template>,
    /// The default is the argument `text`.
    pub text: Option<Template>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `service` and `url`")]
pub struct Chat {
    pub service: ChatService,
    /// The group bot's webhook.
    pub url: Secret,
    /// For Feishu and DingTalk: the bot's signing secret.
    #[serde(default)]
    pub secret: Secret,
    /// The default is the argument `text`.
    pub text: Option<Template>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChatService {
    Slack,
    Feishu,
    Dingtalk,
    Wecom,
}

#[derive(Debug, Clone)]
pub struct McpTool {
    /// A name under `mcp`.
    pub server: String,
    /// The server's name for it, once the server has been asked.
    pub name: String,
    pub output: Option<crate::topology::schema::Schema>,
}
