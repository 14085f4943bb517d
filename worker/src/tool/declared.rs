//! A tool of the topology, joined with its backend.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use reach_shared::model::message::ToolSpec;
use reach_shared::topology::Permission;
use reach_shared::topology::schema::Schema;
use reach_shared::topology::secret::Redactor;
use reach_shared::topology::{self, Backend, check_arguments};
use reach_shared::{json, panic_message, time};
use serde_json::{Value, json};

use super::attempt::{Attempt, Fault};
use super::backend::ToolBackend;
use super::connections::Connected;
use super::connections::Connections;
use crate::breaker;
use crate::breaker::Breaker;
use crate::tool::inline;
use crate::tool::invocation::Invocation;

pub(crate) struct Declared {
    pub name: String,
    pub policy: topology::Tool,
    pub permission: Permission,
    pub spec: Arc<ToolSpec>,
    pub schema: Schema,
    /// Changes with anything that changes what a call does, but not with wording, rules or a rotated header.
    pub definition: String,
    backend: Box<dyn ToolBackend>,
    pub timeout: Duration,
    breaker: Arc<Breaker>,
}

impl Declared {
    pub(crate) fn new(
        name: &str,
        policy: &topology::Tool,
        shared: &mut Connections<'_>,
    ) -> Result<Self, String> {
        let usual = match policy.backend() {
            Backend::Sql(_) => 5,
            Backend::Command(_) | Backend::Email(_) => 30,
            _ => 15,
        };
        let (timeout, permission) = (
            policy
                .timeout
                .map_or(Duration::from_secs(usual), |own| own.0),
            policy.permission,
        );
        let (mut description, mut parameters) =
            (policy.description.clone(), policy.parameters.clone());
        if let Some(tool) = shared.supplied(name) {
            if tool.permission > permission {
                return Err(format!(
                    "the program says that `{name}` needs the permission `{}`; set that in `[tools.{name}]` too",
                    tool.permission
                ));
            }
            if description.is_empty() {
                description = tool.description.clone();
            }
            let own = || {
                Schema::new(tool.parameters.clone())
                    .map_err(|cause| format!("the arguments of `{name}`: {cause}"))
            };
            parameters = Some(parameters.map_or_else(own, Ok)?);
        } else if policy.mcp.is_some() && parameters.is_none() {
            // Only a crew that reads the journal has not asked the server.
            parameters = Schema::new(json!({"additionalProperties": true})).ok();
        }
        let Connected {
            backend,
            breaker,
            target,
        } = shared.connect(name, policy, timeout)?;
        let schema = check_arguments(policy, parameters.as_ref()).map_err(|faults| {
            faults
                .iter()
                .map(|topology::Fault { keys, message, fix }| {
                    format!("`tools.{name}.{}`: {message}; {fix}", keys.join("."))
                })
                .collect::<Vec<_>>()
                .join("\n")
        })?;
        for example in &policy.examples {
            description += &format!("\nExample arguments: {}", Value::from(example.clone()));
        }
        let bound: Vec<_> = policy
            .bind
            .iter()
            .map(|(name, rule)| [name, rule.source()])
            .collect();
        Ok(Self {
            name: name.into(),
            permission,
            spec: ToolSpec::new(name, description, inline::for_models(schema.source())).into(),
            definition: json::digest(&json!([
                target,
                bound,
                without_wording(schema.source()),
                permission
            ])),
            schema,
            backend,
            timeout,
            breaker,
            policy: policy.clone(),
        })
    }

    pub(crate) fn is_idempotent(&self) -> bool {
        self.policy.idempotent
            || self.policy.export.is_some()
            || self
                .policy
                .http
                .as_ref()
                .is_some_and(|http| http.idempotency_header.is_some())
    }

    /// Refuses arguments that fit the schema but that the backend cannot carry.
    pub(crate) fn vet(&self, args: &Value) -> Result<(), String> {
        self.backend.vet(args)
    }

    /// One attempt. Whatever the backend does, it ends in time and with a value that holds no secret.
    ///
    /// Only the gate's `Permit::send` may call this, so that no call bypasses the gate.
    pub(crate) async fn call(&self, invocation: &Invocation, redactor: &Redactor) -> Attempt {
        if !self.breaker.admits(time::now()) {
            return Attempt::failed(Fault::NotApplied, breaker::OPEN);
        }
        // A timeout polls its future once more first. In a process that was frozen meanwhile, that could still send it.
        let (deadline, mut carried) = (std::time::Instant::now() + self.timeout, None);
        let call = std::future::poll_fn(|context| match std::time::Instant::now() < deadline {
            true => carried
                .get_or_insert_with(|| self.backend.call(invocation))
                .poll_unpin(context),
            false => std::task::Poll::Pending,
        });
        let mut attempt =
            match tokio::time::timeout(self.timeout, AssertUnwindSafe(call).catch_unwind()).await {
                Ok(Ok(attempt)) => attempt,
                Ok(Err(panic)) => Attempt::failed(
                    Fault::Uncertain,
                    format!("the tool panicked: {}", panic_message(&*panic)),
                ),
                Err(_) => Attempt::failed(
                    Fault::Uncertain,
                    format!("no reply within {:?}", self.timeout),
                ),
            };
        let down = matches!(attempt.fault, Some(Fault::NotApplied | Fault::Uncertain))
            && attempt.status != Some(429);
        self.breaker.record(!down, time::now());
        redactor.value(&mut attempt.value);
        attempt
    }
}

fn without_wording(schema: &Value) -> Value {
    match schema {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, field)| {
                !(field.is_string() && ["description", "title"].contains(&key.as_str()))
            });
            kept.map(|(key, field)| (key.clone(), without_wording(field)))
                .collect()
        }
        other => other.clone(),
    }
}
