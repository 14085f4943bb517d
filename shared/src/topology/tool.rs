//! The keys of a `[tools.NAME]` table.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{self, Deserializer};
use serde_json::Value;

use super::{Sql, SqliteUrl};
use crate::event::Untrusted;
use crate::json::Object;
use crate::outcome::{Approver, Permission};
use crate::rule::Rule;
use crate::schema::Schema;
use crate::secret::Secret;
use crate::template::Template;
use crate::time::Period;

/// With neither `http` nor `sql`, the embedding program supplies the tool.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Tool {
    /// What it does, for the model.
    #[serde(default)]
    pub description: String,
    pub permission: Permission,
    /// The JSON Schema of its arguments. Names that it does not list are refused unless it allows them.
    pub parameters: Option<Schema>,
    /// Sample arguments, shown to the model.
    #[serde(default)]
    pub examples: Vec<Object>,
    /// Arguments that the runtime sets and the model does not see.
    #[serde(default)]
    pub bind: IndexMap<String, Rule>,
    /// Arguments that must come from the customer, the context or a trusted result.
    #[serde(default)]
    pub grounded: Vec<String>,
    /// The fields of its result that outsiders write, or `true` for all of it.
    #[serde(default)]
    pub untrusted: Untrusted,
    /// A call is refused when this holds: one rule, or a list of `{ rule, message }`.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "Option<DenyWhen>")]
    pub deny_when: Vec<Denial>,
    /// A call waits for a person when this holds.
    pub approve_when: Option<Rule>,
    #[serde(default)]
    pub approver: Approver,
    /// The question put to the customer when they are the approver. It also reads `args`.
    pub confirm: Option<Template>,
    /// A draft that nobody has decided by then counts as rejected.
    pub expires_after: Option<Period>,
    /// Context that a successful call adds, once per conversation.
    #[serde(default)]
    pub sets: IndexMap<String, Rule>,
    /// Whether a reply means success, whatever its status.
    pub ok_when: Option<Rule>,
    /// Whether a reply means that nothing was done and the call should be tried again.
    pub retry_when: Option<Rule>,
    /// For one attempt. The default is 5 s for SQL and 15 s otherwise.
    pub timeout: Option<Period>,
    /// Sending the same call twice has the effect of sending it once.
    #[serde(default)]
    pub idempotent: bool,
    /// Identical writes are each sent, rather than joined.
    #[serde(default)]
    pub repeatable: bool,
    /// Joins writes with the same key across all runs.
    pub once: Option<Once>,
    /// Other tools that do the same job. A worker that holds several is told which has done best.
    #[serde(default)]
    pub alternatives: Vec<String>,
    pub http: Option<Http>,
    pub sql: Option<SqlBackend>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `rule` and `message`")]
pub struct Denial {
    pub rule: Rule,
    /// What the model is told.
    pub message: Option<String>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes `deny_when` in the JSON Schema")]
enum DenyWhen {
    One(Rule),
    Many(Vec<Denial>),
}

/// An untagged enum would swallow the reason why a rule does not compile.
fn one_or_many<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Denial>, D::Error> {
    struct Visitor;

    impl<'de> de::Visitor<'de> for Visitor {
        type Value = Vec<Denial>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a rule in quotes, or a list of { rule, message }")
        }

        fn visit_str<E: de::Error>(self, rule: &str) -> Result<Self::Value, E> {
            Ok(vec![Denial { rule: rule.to_owned().try_into().map_err(E::custom)?, message: None }])
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(de::value::SeqAccessDeserializer::new(list))
        }
    }

    from.deserialize_any(Visitor)
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `key` and `within`")]
pub struct Once {
    /// What makes two calls the same, such as `args.order_id`.
    pub key: Rule,
    /// For how long after one succeeded.
    pub within: Period,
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

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `url` and `query`")]
pub struct SqlBackend {
    /// `sqlite://` and a path.
    pub url: SqliteUrl,
    /// `:name` binds one argument.
    pub query: Sql,
    /// A SQL file that creates the database if it does not exist.
    pub init: Option<PathBuf>,
}
