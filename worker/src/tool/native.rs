//! Tools written in Rust.
//!
//! [`Tool`], [`ToolContext`] and [`ToolError`] are public, and are what an embedding program writes
//! a tool with. [`NativeTool`] is the backend that calls such a tool.

use std::fmt;
use std::sync::Arc;

use futures::future::BoxFuture;
use reach_shared::json::{self, Object};
use reach_shared::topology::{Permission, schema};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::attempt::{Attempt, Fault, MAX_RESULT_BYTES};
use super::backend::ToolBackend;
use super::invocation::Invocation;

/// A tool's function, with JSON in place of its own types for arguments and output.
type Handler =
    dyn Fn(Value, ToolContext) -> BoxFuture<'static, Result<Value, ToolError>> + Send + Sync;

/// A tool that the embedding program supplies. It passes the same gate as a declared one.
///
/// The topology names it in a `[tools.NAME]` table with no backend, where its rules stand with
/// everyone else's.
#[derive(Clone)]
pub struct Tool {
    pub(crate) name: String,
    pub(super) description: String,
    /// The least that the topology may give it.
    pub(super) permission: Permission,
    /// The JSON Schema of its type of arguments.
    pub(super) parameters: Value,
    handler: Arc<Handler>,
}

impl Tool {
    /// Makes a tool whose JSON Schema comes from the type of its arguments.
    ///
    /// `permission` is the least that the topology may give it. The topology's `description` and
    /// `parameters`, if it has them, replace those given here.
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
        let json_handler = move |args, context| -> BoxFuture<'static, _> {
            // The handler is called outside the future, so that `Args` need not be `Send`.
            let call = serde_json::from_value(args).map(|args| handler(args, context));
            Box::pin(async move {
                let call = call.map_err(|error| {
                    ToolError::rejected(format!("the arguments are wrong: {error}"))
                })?;
                let output = call.await?;
                serde_json::to_value(output)
                    .map_err(|error| ToolError::unknown(format!("the result is not JSON: {error}")))
            })
        };
        Self {
            name: name.into(),
            description: description.into(),
            permission,
            parameters: schema::of_type::<Args>(),
            handler: Arc::new(json_handler),
        }
    }

    /// Says whether the type of its arguments can be read from an object that has this field.
    fn accepts_field(&self, name: &str) -> bool {
        let denies_unknown_fields = self.parameters["additionalProperties"] == false;
        !denies_unknown_fields || self.parameters["properties"].get(name).is_some()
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
    /// Returns the id of the run that makes the call.
    pub fn run(&self) -> &str {
        &self.run
    }

    /// Returns a value from the tool's `bind` table. The model can neither see nor set it.
    pub fn bound(&self, name: &str) -> Option<&Value> {
        self.bound.get(name)
    }

    /// Returns a key that is the same for every attempt at this call, also across restarts.
    ///
    /// Pass it on to the service that does the work, and mark the tool `idempotent`.
    pub fn idempotency_key(&self) -> &str {
        &self.key
    }

    /// Resolves when the runtime gives the call up and drops its future.
    ///
    /// Work that was spawned from the call can then stop. A write is given up only at its timeout.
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
    /// Nothing was changed, and the same call may work later.
    ///
    /// It is retried with backoff, even if it is a write.
    pub fn retryable(message: impl fmt::Display) -> Self {
        Self::new(Fault::NotApplied, message)
    }

    /// A final no: nothing was changed, and the call is not retried. The model gets the message.
    pub fn rejected(message: impl fmt::Display) -> Self {
        Self::new(Fault::Rejected, message)
    }

    /// Nothing was changed, and neither another attempt nor other arguments would help.
    ///
    /// A revoked key is an example. The task is handed to a person.
    pub fn fatal(message: impl fmt::Display) -> Self {
        Self::new(Fault::Broken, message)
    }

    /// The call may or may not have taken effect.
    ///
    /// A write that is not `idempotent` then waits for a person.
    pub fn unknown(message: impl fmt::Display) -> Self {
        Self::new(Fault::Uncertain, message)
    }

    /// The attempt that a hook has stopped with this error, before anything was sent.
    pub(crate) fn before_sending(self) -> Attempt {
        match self.fault {
            Fault::Uncertain => Attempt::failed(Fault::NotApplied, self.message),
            fault => Attempt::failed(fault, self.message),
        }
    }

    /// What is left of an attempt whose reply a hook has failed on with this error.
    ///
    /// Only that reply could have shown what became of a write.
    pub(crate) fn in_place_of(self, attempt: &Attempt, is_write: bool) -> Attempt {
        let fault = if !is_write {
            self.fault
        } else if attempt.fault == Some(Fault::NotApplied) {
            Fault::NotApplied
        } else {
            Fault::Uncertain
        };
        Attempt::failed(fault, self.message)
    }

    fn new(fault: Fault, message: impl fmt::Display) -> Self {
        Self {
            fault,
            message: message.to_string(),
        }
    }
}

/// The backend that calls a [`Tool`].
pub(super) struct NativeTool {
    tool: Arc<Tool>,
    /// The names of the arguments under `bind`.
    bound: Vec<String>,
}

impl NativeTool {
    pub(super) fn new(tool: Arc<Tool>, bound: Vec<String>) -> Self {
        Self { tool, bound }
    }

    async fn attempt(&self, invocation: &Invocation) -> Attempt {
        let mut args = invocation.args.as_object().cloned().unwrap_or_default();
        let mut bound = Object::new();
        for (name, value) in &args {
            if self.bound.contains(name) {
                bound.insert(name.clone(), value.clone());
            }
        }
        // A type that denies unknown fields must not be handed bound values that it does not name.
        args.retain(|name, _| !self.bound.contains(name) || self.tool.accepts_field(name));

        let cancelled = CancellationToken::new();
        let cancel_if_dropped = cancelled.clone().drop_guard();
        let context = ToolContext {
            run: invocation.run.to_string(),
            key: invocation.idempotency_key.clone(),
            bound,
            cancelled,
        };
        let result = (self.tool.handler)(args.into(), context).await;
        cancel_if_dropped.disarm();

        match result {
            Ok(value) => {
                let text = value.to_string();
                if text.len() > MAX_RESULT_BYTES || json::end_of_allowed_values(&text).is_some() {
                    Attempt::of_bytes(text.as_bytes())
                } else {
                    Attempt::answered(value)
                }
            }
            Err(error) => Attempt {
                // A refusal is the tool's own answer, so the topology's rules may read it.
                answered: error.fault == Fault::Rejected,
                ..Attempt::failed(error.fault, error.message)
            },
        }
    }
}

impl ToolBackend for NativeTool {
    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(self.attempt(invocation))
    }
}
