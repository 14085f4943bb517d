//! The keys of a `[tools.NAME]` table.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, Deserializer};

use crate::json::Object;
use crate::time::Period;
use crate::topology::expression::rule::Rule;
use crate::topology::expression::template::Template;
use crate::topology::keys::backend::{Backend, Chat, Email, Export, McpTool, SqlBackend};
use crate::topology::keys::cap::{Approvals, Cap, rule_or_number};
use crate::topology::keys::fact::Fact;
use crate::topology::keys::http::Http;
use crate::topology::keys::knowledge::Knowledge;
use crate::topology::policy::{Approver, Permission, Untrusted};
use crate::topology::schema::Schema;
use crate::topology::secret::Secret;

/// A tool and its policy. With no backend, the embedding program supplies the tool.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Tool {
    /// What it does, for the model.
    #[serde(default)]
    pub description: String,
    /// Required, except for a tool of an MCP server or an OpenAPI document.
    #[serde(default = "strictest")]
    #[schemars(!default)]
    pub permission: Permission,
    /// The JSON Schema of its arguments.
    /// Names that it does not list are refused unless it allows them.
    pub parameters: Option<Schema>,
    /// Sample arguments, shown to the model.
    #[serde(default)]
    pub examples: Vec<Object>,
    /// Reads that the runtime makes before this tool's rules, and again after each approval. Its
    /// rules and templates have each result as `facts.NAME`.
    #[serde(default)]
    pub facts: IndexMap<String, Fact>,
    /// Arguments that the runtime sets and the model does not see.
    #[serde(default)]
    pub bind: IndexMap<String, Rule>,
    /// Arguments that must come from the customer, the context or a trusted result.
    #[serde(default)]
    pub grounded: Vec<String>,
    /// Limits each argument of this name, at any depth, to the list that the rule gives.
    #[serde(default)]
    pub choices: IndexMap<String, Rule>,
    /// The fields of its result that outsiders write, or `true` for all of it.
    #[serde(default)]
    pub untrusted: Untrusted,
    /// Whoever may use its worker may see all its results, so what is learnt from them is kept
    /// from nobody. A tool with `sql.tables` always is.
    #[serde(default)]
    pub impersonal: bool,
    /// A call is refused when this holds: one rule, or a list of `{ rule, message }`.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "Option<Guards>")]
    pub deny_when: Vec<Guard>,
    /// The customer must confirm a call when this holds, before anyone else is asked: one rule, or
    /// a list of `{ rule, message }`.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "Option<Guards>")]
    pub confirm_when: Vec<Guard>,
    /// A call waits for a person when this holds: one rule, or a list of `{ rule, message }`.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(with = "Option<Guards>")]
    pub approve_when: Vec<Guard>,
    /// Who approves a call that its permission or `approve_when` holds. A doubt always goes on to
    /// an operator.
    #[serde(default)]
    pub approver: Approver,
    /// How many different people must approve a call that is held: a number, or a rule.
    #[serde(default, deserialize_with = "rule_or_number")]
    #[schemars(with = "Option<Approvals>")]
    pub approvals: Option<Rule>,
    /// Limits on what its writes add up to within a time, across all runs and nodes.
    #[serde(default)]
    pub caps: Vec<Cap>,
    /// The question that puts a draft to the customer. It also reads `args`.
    pub confirm: Option<Template>,
    /// What a call does, in words for the customer, such as `a refund of {{ args.amount }}`. The
    /// runtime uses it to say what was done and what was not. It also reads `result`, which is null
    /// unless the call has succeeded.
    pub summary: Option<Template>,
    /// What a customer in the web chat reads while the tool is at work, such as `Looking up your
    /// order…`.
    pub progress: Option<Template>,
    /// A draft that nobody has decided by then counts as rejected.
    pub expires_after: Option<Period>,
    /// Context that a successful call adds, once per conversation.
    #[serde(default)]
    pub sets: IndexMap<String, Rule>,
    /// Whether a reply means success, whatever its status.
    pub ok_when: Option<Rule>,
    /// Whether a reply means that nothing was done and the call should be tried again.
    pub retry_when: Option<Rule>,
    /// For one attempt.
    /// The default is 5 s for SQL, 30 s for commands and email, 60 s for help articles, and 15 s
    /// otherwise.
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
    /// A backend: an HTTP request.
    pub http: Option<Http>,
    /// A backend: a SQL query.
    pub sql: Option<SqlBackend>,
    /// A program and its arguments, with no shell. `{name}` takes one of the call's arguments.
    pub command: Option<Vec<String>>,
    /// A command's whole environment.
    #[serde(default)]
    pub env: IndexMap<String, Secret>,
    /// A command's arguments that are no paths, and so may start with `/` or have `..` in them.
    #[serde(default)]
    pub free_text: Vec<String>,
    /// A backend: a CSV file of another tool's result.
    pub export: Option<Export>,
    /// A backend: an email.
    pub email: Option<Email>,
    /// A backend: a message to a group chat.
    pub chat: Option<Chat>,
    /// A backend: a search of help articles.
    pub knowledge: Option<Knowledge>,
    /// Set for a tool of an MCP server.
    #[serde(skip)]
    pub mcp: Option<McpTool>,
}

/// The permission of a tool that nobody has vouched for.
pub(super) fn strictest() -> Permission {
    Permission::Approval
}

impl Tool {
    /// A tool whose table has no keys.
    pub(crate) fn blank() -> Self {
        Self::deserialize(serde_json::json!({})).expect("every key has a default")
    }

    /// Every backend that its table names. More than one is an error at load.
    pub(crate) fn backends(&self) -> impl Iterator<Item = Backend<'_>> {
        let all = [
            self.http.as_ref().map(Backend::Http),
            self.sql.as_ref().map(Backend::Sql),
            self.command.as_deref().map(Backend::Command),
            self.export.as_ref().map(Backend::Export),
            self.email.as_ref().map(Backend::Email),
            self.chat.as_ref().map(Backend::Chat),
            self.knowledge.as_ref().map(Backend::Knowledge),
            self.mcp.as_ref().map(Backend::Mcp),
        ];
        all.into_iter().flatten()
    }

    /// The names of the arguments that `bind` sets, and that the model does not see.
    pub(crate) fn bound_arguments(&self) -> Vec<&str> {
        self.bind.keys().map(String::as_str).collect()
    }

    /// The names of the tools that its `facts` read.
    pub(crate) fn fact_tools(&self) -> impl Iterator<Item = &str> {
        self.facts.values().map(|fact| fact.call.as_str())
    }

    /// Whether it is a read for which no rule asks anybody's yes.
    pub fn is_plain_read(&self) -> bool {
        self.permission == Permission::Read
            && self.confirm_when.is_empty()
            && self.approve_when.is_empty()
    }

    /// Whether a call to it may be put to the customer.
    pub fn asks_the_customer(&self) -> bool {
        !self.confirm_when.is_empty() || self.approver == Approver::Customer
    }

    /// Whether its permission or one of its rules can hold a call for someone's yes.
    pub(crate) fn has_holding_rules(&self) -> bool {
        self.permission == Permission::Approval
            || !self.confirm_when.is_empty()
            || !self.approve_when.is_empty()
            || !self.grounded.is_empty()
    }

    /// Whether whoever may use its worker may see all its results.
    pub fn is_impersonal(&self) -> bool {
        self.impersonal || self.takes_queries()
    }

    /// Whether the model writes its SQL.
    pub fn takes_queries(&self) -> bool {
        self.sql
            .as_ref()
            .is_some_and(SqlBackend::is_written_by_model)
    }

    /// Whether it is an email that takes tables and charts along.
    pub fn attaches_exhibits(&self) -> bool {
        self.email.as_ref().is_some_and(|email| email.attach)
    }

    /// What carries its calls out.
    pub fn backend(&self) -> Backend<'_> {
        self.backends().next().unwrap_or(Backend::Rust)
    }
}

/// A rule under which a call is refused or held.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `rule` and `message`")]
pub struct Guard {
    /// When it applies.
    pub rule: Rule,
    /// The reason, in place of the rule itself, for the model or the approver.
    pub message: Option<String>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(
    dead_code,
    clippy::large_enum_variant,
    reason = "it only describes the two forms in the JSON Schema"
)]
enum Guards {
    One(Rule),
    Many(Vec<Guard>),
}

/// Reads one rule, or a list of guards.
///
/// An untagged enum would swallow the reason why a rule does not compile.
fn one_or_many<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Guard>, D::Error> {
    struct Visitor;

    impl<'de> de::Visitor<'de> for Visitor {
        type Value = Vec<Guard>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a rule in quotes, or a list of { rule, message }")
        }

        fn visit_str<E: de::Error>(self, rule: &str) -> Result<Self::Value, E> {
            Ok(vec![Guard {
                rule: rule.to_owned().try_into().map_err(E::custom)?,
                message: None,
            }])
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(list))
        }
    }

    from.deserialize_any(Visitor)
}

/// Keeps a write from being made twice, across all runs.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `key` and `within`")]
pub struct Once {
    /// What makes two calls the same, such as `args.order_id`.
    pub key: Rule,
    /// For how long after one succeeded.
    pub within: Period,
}
