//! A tool of the topology, joined with its backend.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use reach_shared::message::ToolSpec;
use reach_shared::outcome::Permission;
use reach_shared::schema::Schema;
use reach_shared::secret::Redactor;
use reach_shared::topology::{self, Topology, check_arguments};
use reach_shared::{json, time};
use serde_json::{Value, json};

use super::http::HttpTool;
use super::sql::SqlTool;
use super::{Attempt, Databases, Fault, Tool, Web};
use crate::breaker::{self, Breaker};
use crate::gate::Permit;
use crate::panic_message;

/// What the tools of one runtime share.
pub(crate) struct Connections {
    web: Web,
    databases: Databases,
    /// One for each service, however many tools call it.
    breakers: HashMap<String, Arc<Breaker>>,
}

impl Connections {
    pub(crate) fn new(web: Web, databases: Databases) -> Self {
        Self { web, databases, breakers: HashMap::new() }
    }
}

enum Backend {
    Http(HttpTool),
    Sql(SqlTool),
    Native(Arc<Tool>),
}

pub(crate) struct Declared {
    pub name: String,
    pub policy: topology::Tool,
    pub permission: Permission,
    pub spec: Arc<ToolSpec>,
    pub schema: Schema,
    /// Changes with anything that changes what a call does, but not with wording, rules or a rotated header.
    pub definition: String,
    backend: Backend,
    timeout: Duration,
    breaker: Arc<Breaker>,
}

impl Declared {
    pub(crate) fn new(
        name: &str,
        policy: &topology::Tool,
        topology: &Topology,
        supplied: Option<Arc<Tool>>,
        shared: &mut Connections,
    ) -> Result<Self, String> {
        let timeout =
            policy.timeout.map_or(Duration::from_secs(if policy.sql.is_some() { 5 } else { 15 }), |timeout| timeout.0);
        let permission = supplied.iter().map(|tool| tool.permission).fold(policy.permission, Ord::max);
        let (mut description, mut parameters) = (policy.description.clone(), policy.parameters.clone());
        let (backend, service, target) = match (&policy.http, &policy.sql, supplied) {
            (Some(http), _, None) => {
                let service = url::Url::parse(http.url.expose())
                    .map(|url| url.origin().ascii_serialization())
                    .unwrap_or_default();
                let target =
                    json!([format!("{:?}", http.method), http.url.expose(), http.body, http.idempotency_header]);
                (Backend::Http(HttpTool::new(http, permission, shared.web.clone())), service, target)
            }
            (_, Some(sql), None) => {
                let tool = SqlTool::new(sql, permission, timeout, &shared.databases);
                (
                    Backend::Sql(tool),
                    format!("sql {}", sql.url.0.display()),
                    json!([sql.url.0, sql.query.text, sql.query.names]),
                )
            }
            (None, None, Some(tool)) => {
                if description.is_empty() {
                    description = tool.description.clone();
                }
                if parameters.is_none() {
                    parameters = Some(
                        Schema::new(tool.parameters.clone())
                            .map_err(|cause| format!("the arguments of `{name}`: {cause}"))?,
                    );
                }
                (Backend::Native(tool), name.to_owned(), Value::Null)
            }
            (None, None, None) => {
                return Err(format!(
                    "the tool `{name}` has no backend; give it `http` or `sql`, or supply it from Rust with `.tool(Tool::new(\"{name}\", …))`"
                ));
            }
            (_, _, Some(_)) => {
                return Err(format!(
                    "the program supplies the tool `{name}`, which has a backend already; remove its `http` or `sql`"
                ));
            }
        };
        if permission > policy.permission {
            return Err(format!(
                "the program says that `{name}` needs the permission `{permission}`; set that in `[tools.{name}]` too"
            ));
        }
        let schema = check_arguments(policy, parameters.as_ref()).map_err(|faults| {
            faults
                .iter()
                .map(|(keys, message, fix)| format!("`tools.{name}.{}`: {message}; {fix}", keys.join(".")))
                .collect::<Vec<_>>()
                .join("\n")
        })?;
        for example in &policy.examples {
            description += &format!("\nExample arguments: {}", Value::from(example.clone()));
        }
        let bound: Vec<_> = policy.bind.iter().map(|(name, rule)| [name, rule.source()]).collect();
        Ok(Self {
            name: name.into(),
            permission,
            spec: ToolSpec::new(name, description, Value::clone(schema.source())).into(),
            definition: json::digest(&json!([target, bound, without_wording(schema.source()), permission])),
            schema,
            backend,
            timeout,
            breaker: shared
                .breakers
                .entry(service)
                .or_insert_with(|| Breaker::new(&topology.file.limits).into())
                .clone(),
            policy: policy.clone(),
        })
    }

    pub(crate) fn is_idempotent(&self) -> bool {
        self.policy.idempotent || self.policy.http.as_ref().is_some_and(|http| http.idempotency_header.is_some())
    }

    /// Refuses arguments that fit the schema but that the backend cannot carry.
    pub(crate) fn vet(&self, args: &Value) -> Result<(), String> {
        match &self.backend {
            Backend::Http(http) => http.url(args).map(drop),
            Backend::Sql(_) | Backend::Native(_) => Ok(()),
        }
    }

    /// One attempt. Whatever the backend does, it ends in time and with a value that holds no secret.
    pub(crate) async fn call(&self, permit: &Permit, redactor: &Redactor) -> Attempt {
        if !self.breaker.admits(time::now()) {
            return Attempt::failed(Fault::NotApplied, breaker::OPEN);
        }
        let call = async {
            match &self.backend {
                Backend::Http(http) => http.call(permit).await,
                Backend::Sql(sql) => sql.call(permit).await,
                Backend::Native(tool) => tool.call(permit, &self.policy).await,
            }
        };
        let mut attempt = match tokio::time::timeout(self.timeout, AssertUnwindSafe(call).catch_unwind()).await {
            Ok(Ok(attempt)) => attempt,
            Ok(Err(panic)) => {
                Attempt::failed(Fault::Uncertain, format!("the tool panicked: {}", panic_message(&*panic)))
            }
            Err(_) => Attempt::failed(Fault::Uncertain, format!("no reply within {:?}", self.timeout)),
        };
        let down = matches!(attempt.fault, Some(Fault::NotApplied | Fault::Uncertain)) && attempt.status != Some(429);
        self.breaker.record(!down, time::now());
        redactor.value(&mut attempt.value);
        attempt
    }
}

fn without_wording(schema: &Value) -> Value {
    match schema {
        Value::Object(fields) => {
            let kept = fields
                .iter()
                .filter(|(key, field)| !(field.is_string() && ["description", "title"].contains(&key.as_str())));
            kept.map(|(key, field)| (key.clone(), without_wording(field))).collect()
        }
        other => other.clone(),
    }
}
