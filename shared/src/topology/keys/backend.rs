//! The keys that say what carries a tool's calls out. Those of `http` have a file of their own.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::json;
use crate::topology::expression::template::Template;
use crate::topology::keys::database::DatabaseUrl;
use crate::topology::keys::http::Http;
use crate::topology::keys::knowledge::Knowledge;
use crate::topology::keys::locale::Zone;
use crate::topology::placeholder::{Piece, pieces};
use crate::topology::schema::Schema;
use crate::topology::secret::Secret;
use crate::topology::sql::{self, Statement};

/// What carries a tool's calls out: a view of whichever key the tool's table has.
#[derive(Debug, Clone, Copy)]
pub enum Backend<'a> {
    /// An HTTP request.
    Http(&'a Http),
    /// A SQL query.
    Sql(&'a SqlBackend),
    /// A program and its arguments.
    Command(&'a [String]),
    /// A CSV file of another tool's result.
    Export(&'a Export),
    /// An email.
    Email(&'a Email),
    /// A message to a group chat.
    Chat(&'a Chat),
    /// A search of help articles.
    Knowledge(&'a Knowledge),
    /// A tool of an MCP server.
    Mcp(&'a McpTool),
    /// The embedding program supplies it.
    Rust,
}

/// A text of a backend that takes `{name}`.
pub(crate) struct PlaceholderText<'a> {
    /// The key inside the backend's table. It is empty for a command, which is no table.
    pub key: &'static str,
    pub text: &'a str,
}

/// An argument that a backend names.
pub(crate) struct Mention {
    /// The key inside the backend's table. It is empty if no one key names the argument.
    pub key: &'static str,
    pub argument: String,
}

impl Mention {
    fn new(key: &'static str, argument: &str) -> Self {
        Self {
            key,
            argument: argument.to_owned(),
        }
    }
}

impl<'a> Backend<'a> {
    /// Its key in the topology.
    pub fn key(self) -> &'static str {
        match self {
            Self::Http(_) => "http",
            Self::Sql(_) => "sql",
            Self::Command(_) => "command",
            Self::Export(_) => "export",
            Self::Email(_) => "email",
            Self::Chat(_) => "chat",
            Self::Knowledge(_) => "knowledge",
            Self::Mcp(_) => "mcp",
            Self::Rust => "rust",
        }
    }

    /// The parts of a message by name, each with the template that writes it.
    ///
    /// A part without a template is the argument of its name.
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

    /// The arguments that a message is written from.
    pub(crate) fn message_arguments(self) -> Vec<Mention> {
        let mut mentions = Vec::new();
        for (part, template) in self.message_parts() {
            let Some(template) = template else {
                mentions.push(Mention::new(part, part));
                continue;
            };
            if template.is_by_language() {
                mentions.push(Mention::new(part, "language"));
            }
            for field in &template.reads().fields {
                mentions.push(Mention::new(part, &field.name));
            }
        }
        mentions
    }

    /// Its texts that take `{name}`.
    pub(crate) fn placeholder_texts(self) -> Vec<PlaceholderText<'a>> {
        let mut texts = Vec::new();
        match self {
            Self::Http(http) => {
                if let Some(body) = &http.body {
                    for text in json::leaves(body).filter_map(Value::as_str) {
                        texts.push(PlaceholderText { key: "body", text });
                    }
                }
                let text = http.url.expose();
                texts.push(PlaceholderText { key: "url", text });
            }
            Self::Command(words) => {
                for text in words {
                    texts.push(PlaceholderText { key: "", text });
                }
            }
            _ => {}
        }
        texts
    }

    /// Every argument that it names.
    pub(crate) fn mentions(self) -> Vec<Mention> {
        let mut mentions = Vec::new();
        match self {
            Self::Http(_) | Self::Command(_) => {
                for PlaceholderText { key, text } in self.placeholder_texts() {
                    let names = pieces(text).into_iter().filter_map(Piece::argument);
                    mentions.extend(names.map(|name| Mention::new(key, name)));
                }
            }
            Self::Sql(sql) if sql.is_written_by_model() => {
                mentions.push(Mention::new("tables", "query"));
            }
            Self::Sql(sql) => {
                for statement in sql.statements().unwrap_or_default() {
                    let names = statement.arguments();
                    mentions.extend(names.map(|name| Mention::new("query", name)));
                }
            }
            Self::Export(_) => mentions.push(Mention::new("", "name")),
            Self::Knowledge(_) => mentions.push(Mention::new("", "query")),
            Self::Email(_) | Self::Chat(_) => mentions = self.message_arguments(),
            Self::Mcp(_) | Self::Rust => {}
        }
        mentions
    }
}

/// A SQL query, whose arguments are bound and never pasted in.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `url`, and `query` or `tables`"
)]
pub struct SqlBackend {
    /// The database.
    pub url: DatabaseUrl,
    /// `:name` binds one argument. A write may be several statements, which run in one transaction.
    #[serde(default)]
    pub query: String,
    /// In place of `query`: the only tables and views that the model's own queries may read.
    #[serde(default)]
    pub tables: Vec<String>,
    /// For SQLite: a SQL file that creates the database if it does not exist.
    pub init: Option<PathBuf>,
    /// The most rows of a result. The default is 1000.
    pub max_rows: Option<NonZeroUsize>,
    /// For PostgreSQL and MySQL: the zone of `current_date`, `now()` and the times in a result.
    /// The default is that of `[locale]`, or the database's own if that is UTC.
    pub timezone: Option<Zone>,
}

impl SqlBackend {
    /// Whether the model writes the query, as the argument `query`.
    pub fn is_written_by_model(&self) -> bool {
        !self.tables.is_empty()
    }

    /// The query's statements without their comments.
    pub fn statements(&self) -> Result<Vec<Statement>, String> {
        sql::statements(&self.query, &self.url)
    }
}

/// Writes another tool's result to a CSV file.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `folder` and `from`")]
pub struct Export {
    /// Where the CSV files go. The argument `name` names each.
    pub folder: PathBuf,
    /// The tools whose latest result is written.
    pub from: Vec<String>,
}

/// Sends an email over SMTP.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `url` and `from`")]
pub struct Email {
    /// `smtps://host` for TLS, or `smtp://host` for STARTTLS. `?tls=none` turns that off.
    pub url: Secret,
    /// The account on that server, if it wants one.
    #[serde(default)]
    pub username: String,
    /// That account's password.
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
    /// Attaches the latest tables and charts of the run, or else of the conversation.
    #[serde(default)]
    pub attach: bool,
}

/// Posts a message to a group chat.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `service` and `url`")]
pub struct Chat {
    /// Whose bot it is.
    pub service: ChatService,
    /// The group bot's webhook.
    pub url: Secret,
    /// For Feishu and DingTalk: the bot's signing secret.
    #[serde(default)]
    pub secret: Secret,
    /// The default is the argument `text`.
    pub text: Option<Template>,
}

/// A chat service that has group bots.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChatService {
    /// An incoming webhook of Slack.
    Slack,
    /// A custom bot of Feishu or Lark.
    Feishu,
    /// A custom bot of DingTalk.
    Dingtalk,
    /// A group bot of WeCom.
    Wecom,
}

/// What makes a tool one of an MCP server's.
#[derive(Debug, Clone)]
pub struct McpTool {
    /// A name under `mcp`.
    pub server: String,
    /// The server's name for it, once the server has been asked.
    pub name: String,
    /// What the server says that its results look like.
    pub output: Option<Schema>,
}
