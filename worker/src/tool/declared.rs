//! A tool of the topology, joined with its backend.
//!
//! Each is built once when the runtime starts, and is shared by the workers that hold it. It gives
//! every kind of backend the same timeout, circuit breaker and removal of secrets.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::FutureExt;
use reach_shared::model::message::ToolSpec;
use reach_shared::privacy::{self, Kind};
use reach_shared::topology::schema::Schema;
use reach_shared::topology::secret::{MASK, Redactor, has_mask};
use reach_shared::topology::{self, Backend, Permission, check_arguments};
use reach_shared::{panic_message, time};
use serde_json::{Value, json};

use super::attempt::{Attempt, Fault};
use super::backend::{ToolBackend, dropped_kinds};
use super::connections::Connections;
use super::definition::definition;
use super::inline;
use super::invocation::Invocation;
use super::native::Tool;
use crate::breaker::{self, Breaker};

/// A tool that the topology declares, ready to be called.
pub(crate) struct Declared {
    pub name: String,
    /// Its table in the topology, with the rules that the gate applies.
    pub policy: topology::Tool,
    pub permission: Permission,
    /// What a model is told of it.
    pub spec: Arc<ToolSpec>,
    /// What a model's arguments must meet. The bound arguments are not part of it.
    pub schema: Schema,
    /// A digest that changes with anything that changes what a call does. See [`definition`].
    pub definition: String,
    /// How long one attempt may take.
    pub timeout: Duration,
    /// The schema of all arguments, bound ones included.
    parameters: Option<Schema>,
    /// The `spec` with what its backend has looked up, once it has.
    described: OnceLock<Arc<ToolSpec>>,
    backend: Box<dyn ToolBackend>,
    /// This is shared with the other tools that call the same service.
    breaker: Arc<Breaker>,
    /// The personal data that is removed from its results.
    dropped: Vec<Kind>,
}

impl Declared {
    /// Sets up the tool `name`. The error tells the topology's author what to change.
    pub(crate) fn new(
        name: &str,
        policy: &topology::Tool,
        connections: &mut Connections<'_>,
    ) -> Result<Self, String> {
        let rust_tool = connections.rust_tool(name);
        if let Some(tool) = rust_tool
            && tool.permission > policy.permission
        {
            return Err(format!(
                "the program says that `{name}` needs the permission `{}`; \
                 set that in `[tools.{name}]` too",
                tool.permission
            ));
        }
        let parameters = parameters(name, policy, rust_tool)?;
        let timeout = timeout(policy);
        let backend = connections.backend(name, policy, timeout)?;
        let schema = schema_for_model(name, policy, parameters.as_ref(), connections.topology())?;
        let spec = ToolSpec::new(
            name,
            description(policy, rust_tool),
            inline::for_models(schema.source()),
        );
        let dropped = dropped_kinds(policy, connections.topology());

        Ok(Self {
            name: name.into(),
            policy: policy.clone(),
            permission: policy.permission,
            spec: Arc::new(spec),
            definition: definition(policy, &schema, connections.topology()),
            schema,
            timeout,
            parameters,
            described: OnceLock::new(),
            backend,
            breaker: connections.breaker(name, policy.backend()),
            dropped,
        })
    }

    /// What a model is told of it, with all that is known by now.
    pub(crate) fn described(&self) -> &Arc<ToolSpec> {
        self.described.get().unwrap_or(&self.spec)
    }

    /// Has the backend look up what a model must know of the tool, unless that is known.
    ///
    /// After a failure the next step tries again. The model can call the tool meanwhile, and the
    /// call then fails with the cause.
    pub(crate) async fn look_up_description(&self, redactor: &Redactor) {
        if self.described.get().is_some() {
            return;
        }
        let Some(lookup) = self.backend.describe() else {
            return;
        };
        let timed = tokio::time::timeout(self.timeout, lookup).await;
        match timed.unwrap_or_else(|_| Err(Attempt::timed_out(self.timeout))) {
            Ok(found) => {
                let description = format!("{}\n{found}", self.spec.description);
                let spec =
                    ToolSpec::new(&self.name, description.trim(), self.spec.parameters.clone());
                self.described.get_or_init(|| spec.into());
            }
            Err(mut failed) => {
                redactor.value(&mut failed.value);
                tracing::warn!(tool = self.name, cause = %failed.value, "a tool cannot be described");
            }
        }
    }

    /// Says whether sending one call twice has the same effect as sending it once.
    pub(crate) fn is_idempotent(&self) -> bool {
        let backend_ignores_repeats = match self.policy.backend() {
            Backend::Export(_) => true,
            Backend::Http(http) => http.idempotency_header.is_some(),
            _ => false,
        };
        self.policy.idempotent || backend_ignores_repeats
    }

    /// Refuses arguments that fit the schema but that must not or cannot be sent.
    pub(crate) fn vet(&self, args: &Value) -> Result<(), String> {
        // Whether a model wrote a secret or copied its mask, this is not the value that was meant.
        if has_mask(args) {
            return Err(format!(
                "The arguments hold a secret of this system, shown as `{MASK}`, \
                 which no call may carry. Leave it out."
            ));
        }
        self.backend.vet(args)
    }

    /// Returns the arguments with a mark on each long number that is to be sent as a number.
    pub(crate) fn mark_long_numbers(&self, args: &Arc<Value>) -> Arc<Value> {
        let parameters = self.parameters.as_ref();
        match parameters.and_then(|schema| schema.mark_long_numbers(args)) {
            Some(marked) => marked.into(),
            None => args.clone(),
        }
    }

    /// Returns the addresses that an email with these arguments would go to.
    pub(crate) fn recipients(&self, args: &Value) -> Vec<String> {
        self.backend.recipients(args)
    }

    /// Makes one attempt. Whatever the backend does, it ends in time and its value holds no secret.
    ///
    /// Only the gate's `Permit::send` may call this, so that no call bypasses the gate.
    pub(crate) async fn call(&self, invocation: &Invocation, redactor: &Redactor) -> Attempt {
        if !self.breaker.admits(time::now()) {
            return Attempt::not_sent(breaker::OPEN);
        }
        let mut attempt = self.call_backend(invocation).await;

        // A service that asks for fewer requests is alive.
        let is_alive = attempt.is_throttled || !attempt.is_transient_failure();
        self.breaker.record(is_alive, time::now());

        self.clean(&mut attempt.value, redactor);
        attempt
    }

    /// Takes out of a result what the journal must not hold.
    pub(crate) fn clean(&self, result: &mut Value, redactor: &Redactor) {
        redactor.value(result);
        privacy::remove_from_value(result, &self.dropped);
    }

    /// Calls the backend, and turns a panic or a timeout into an uncertain attempt.
    async fn call_backend(&self, invocation: &Invocation) -> Attempt {
        // Tokio's timeout polls its future once more before it gives up. In a process that was
        // frozen past the deadline, that poll could still send the call, so the clock is read
        // first.
        let deadline = Instant::now() + self.timeout;
        let mut started = None;
        let call = std::future::poll_fn(|context| {
            if Instant::now() >= deadline {
                return Poll::Pending;
            }
            let call = started.get_or_insert_with(|| self.backend.call(invocation));
            call.poll_unpin(context)
        });
        match tokio::time::timeout(self.timeout, AssertUnwindSafe(call).catch_unwind()).await {
            Ok(Ok(attempt)) => attempt,
            Ok(Err(panic)) => {
                let cause = format!("the tool panicked: {}", panic_message(&*panic));
                Attempt::failed(Fault::Uncertain, cause)
            }
            Err(_) => Attempt::timed_out(self.timeout),
        }
    }
}

/// Returns the tool's own timeout, or else the usual one for its kind of backend.
fn timeout(policy: &topology::Tool) -> Duration {
    if let Some(timeout) = policy.timeout {
        return timeout.0;
    }
    match policy.backend() {
        Backend::Sql(_) => Duration::from_secs(5),
        Backend::Command(_) | Backend::Email(_) => Duration::from_secs(30),
        // The first search may have to load a model and embed the articles.
        Backend::Knowledge(_) => Duration::from_secs(60),
        _ => Duration::from_secs(15),
    }
}

/// Returns what a model reads about the tool. The topology's words replace a Rust tool's own.
fn description(policy: &topology::Tool, rust_tool: Option<&Tool>) -> String {
    let mut description = match rust_tool {
        Some(tool) if policy.description.is_empty() => tool.description.clone(),
        _ => policy.description.clone(),
    };
    for example in &policy.examples {
        description += &format!("\nExample arguments: {}", Value::from(example.clone()));
    }
    description
}

/// Returns the schema of the tool's arguments. The topology's replaces a Rust tool's own.
fn parameters(
    name: &str,
    policy: &topology::Tool,
    rust_tool: Option<&Tool>,
) -> Result<Option<Schema>, String> {
    if let Some(parameters) = &policy.parameters {
        return Ok(Some(parameters.clone()));
    }
    if let Some(tool) = rust_tool {
        let parameters = Schema::new(tool.parameters.clone())
            .map_err(|cause| format!("the arguments of `{name}`: {cause}"))?;
        return Ok(Some(parameters));
    }
    if policy.mcp.is_some() {
        // The server has not been asked for its tools. That happens only for workers that read the
        // journal and call nothing, so any arguments will do.
        return Ok(Schema::new(json!({"additionalProperties": true})).ok());
    }
    Ok(None)
}

/// Checks the policy against the tool's `parameters`, and returns the schema that a model must
/// meet.
///
/// Loading a topology cannot do that for a Rust or MCP tool, whose parameters are not known then.
fn schema_for_model(
    name: &str,
    policy: &topology::Tool,
    parameters: Option<&Schema>,
    topology: &topology::Topology,
) -> Result<Schema, String> {
    check_arguments(policy, parameters, &topology.file.define).map_err(|faults| {
        let mut lines = Vec::new();
        for topology::Fault { keys, message, fix } in faults {
            lines.push(format!(
                "`tools.{name}.{}`: {message}; {fix}",
                keys.join(".")
            ));
        }
        lines.join("\n")
    })
}
