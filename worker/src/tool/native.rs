//! Tools written in Rust.

use std::fmt;
use std::sync::Arc;

use futures::future::BoxFuture;
use reach_shared::json::Object;
use reach_shared::topology::Permission;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::attempt::{Attempt, Fault, MAX_RESULT_BYTES};
use super::backend::ToolBackend;
use crate::tool::invocation::Invocation;

type Handler =
    dyn Fn(Value, ToolContext) -> BoxFuture<'static, Result<Value, ToolError>> + Send + Sync;

/// A tool that the embedding program supplies. It passes the same gate as a declared one.
///
/// The topology names it in a `[tools.NAME]` table with no backend, where its rules stand with everyone else's.
#[derive(Clone)]
pub struct Tool {
    pub(crate) name: String,
    pub(super) description: String,
    pub(super) permission: Permission,
    pub(super) parameters: Value,
    handler: Arc<Handler>,
}

impl Tool {
    /// A tool whose JSON Schema comes from the type of its arguments.
    ///
    /// `permission` is the least that the topology may give it. The topology's `description` and `parameters`,
    /// if it has them, replace those given here.
    pub fn new<Args, Output, Call>(
        name: impl Into<String>,
        description: impl Into<String>,
        permission: Permission,
        handler: impl Fn(Args, ToolContext) -> Call + Send + Sync + 'static,
    ) -> Self
    where
        Args: DeserializeOwned + JsonSchema,
        Output: Serialize,
        Call: Future<Output = Result<Output, ToolError>> + Send + 'static,
    {
        let settings = schemars::generate::SchemaSettings::draft2020_12().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let mut parameters = settings.into_generator().into_root_schema_for::<Args>();
        parameters.remove("title");
        let handler = move |args, context| -> BoxFuture<'static, _> {
            let call = serde_json::from_value(args).map(|args| handler(args, context));
            Box::pin(async move {
                let output = call
                    .map_err(|error| {
                        ToolError::rejected(format!("the arguments are wrong: {error}"))
                    })?
                    .await?;
                serde_json::to_value(output)
                    .map_err(|error| ToolError::unknown(format!("the result is not JSON: {error}")))
            })
        };
        Self {
            name: name.into(),
            description: description.into(),
            permission,
            parameters: parameters.to_value(),
            handler: Arc::new(handler),
        }
    }

    async fn call(&self, invocation: &Invocation, bind: &[String]) -> Attempt {
        let mut args = invocation.args.as_object().cloned().unwrap_or_default();
        let bound = args
            .iter()
            .filter(|(name, _)| bind.contains(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        // A type that denies unknown fields must not be handed bound values that it does not name.
        if self.parameters["additionalProperties"] == false {
            args.retain(|name, _| {
                !bind.contains(name) || self.parameters["properties"].get(name).is_some()
            });
        }
        let cancelled = CancellationToken::new();
        let unless_finished = cancelled.clone().drop_guard();
        let context = ToolContext {
            run: invocation.run.to_string(),
            key: invocation.idempotency_key.clone(),
            bound,
            cancelled,
        };
        let result = (self.handler)(args.into(), context).await;
        unless_finished.disarm();
        match result {
            Ok(value) => match value.to_string() {
                text if text.len() > MAX_RESULT_BYTES => Attempt::oversized(text.as_bytes()),
                _ => Attempt::answered(value),
            },
            Err(ToolError { fault, message }) => Attempt {
                answered: fault == Fault::Rejected,
                ..Attempt::failed(fault, message)
            },
        }
    }
}

pub(super) struct NativeTool {
    pub tool: Arc<Tool>,
    /// The names under `bind`.
    pub bound: Vec<String>,
}

impl ToolBackend for NativeTool {
    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(self.tool.call(invocation, &self.bound))
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool")
            .field("name", &self.name)
            .field("permission", &self.permission)
            .finish_non_exhaustive()
    }
}

/// What a Rust tool knows of its call besides the arguments.
#[derive(Debug, Clone)]
pub struct ToolContext {
    run: String,
    key: String,
    bound: Object,
    cancelled: CancellationToken,
}

impl ToolContext {
    /// The run's id.
    pub fn run(&self) -> &str {
        &self.run
    }

    /// A value from the tool's `bind` table. The model can neither see nor set it.
    pub fn bound(&self, name: &str) -> Option<&Value> {
        self.bound.get(name)
    }

    /// The same for every attempt at this call, across restarts. Pass it on, and mark the tool `idempotent`.
    pub fn idempotency_key(&self) -> &str {
        &self.key
    }

    /// Resolves when the runtime gives the call up and drops its future, so that work spawned from it can stop.
    /// A write is given up only at its timeout.
    pub async fn cancelled(&self) {
        self.cancelled.cancelled().await;
    }
}

/// Why a Rust tool failed, which decides what happens next.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ToolError {
    fault: Fault,
    message: String,
}

impl ToolError {
    /// Nothing was changed, and the same call may work later. It is retried with backoff, even if it is a write.
    pub fn retryable(message: impl fmt::Display) -> Self {
        Self {
            fault: Fault::NotApplied,
            message: message.to_string(),
        }
    }

    /// A final no: nothing was changed, and it is not retried. The model gets the message.
    pub fn rejected(message: impl fmt::Display) -> Self {
        Self {
            fault: Fault::Rejected,
            message: message.to_string(),
        }
    }

    /// Nothing was changed, and neither another attempt nor other arguments would help, as with a revoked key. The task
    /// is handed to a person.
    pub fn fatal(message: impl fmt::Display) -> Self {
        Self {
            fault: Fault::Broken,
            message: message.to_string(),
        }
    }

    /// It may or may not have taken effect. A write that is not `idempotent` then waits for a person.
    pub fn unknown(message: impl fmt::Display) -> Self {
        Self {
            fault: Fault::Uncertain,
            message: message.to_string(),
        }
    }
}
