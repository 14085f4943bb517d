//! The hooks that an embedding program puts around each call of a model or a tool.
//!
//! [`Hook`] is what the program implements. [`Hooks`] runs all of a runtime's in order, and turns a
//! panic into an error, so that a hook which did not finish never counts as one that agreed.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use reach_shared::json::Object;
use reach_shared::model::message::{ModelReply, ModelRequest};
use reach_shared::panic_message;
use serde_json::Value;

use crate::model::{ModelError, ModelHooks};
use crate::tool::ToolError;

/// Each method does nothing unless it is implemented. Hooks run for each attempt, in the order in
/// which they were added, and the first error ends their round. A replay runs none.
pub trait Hook: Send + Sync + 'static {
    /// Sees a request before it is masked and sent, and may change it. An error counts as the
    /// model's own would, and a panic as [`ModelError::fatal`].
    fn before_model(
        &self,
        _request: &mut ModelRequest,
    ) -> impl Future<Output = Result<(), ModelError>> + Send {
        async { Ok(()) }
    }

    /// Sees a reply before it is recorded, and may change it. The calls that it leaves there still
    /// pass the gate. After an error or a panic the reply is dropped, but its tokens count.
    fn after_model(
        &self,
        _request: &ModelRequest,
        _reply: &mut ModelReply,
    ) -> impl Future<Output = Result<(), ModelError>> + Send {
        async { Ok(()) }
    }

    /// Sees a call that the gate has allowed, and may stop it. It cannot change the arguments,
    /// which a person may have approved.
    ///
    /// After an error the call is not sent, and the error counts as the tool's own would. A panic,
    /// or taking longer than the tool's `timeout`, counts as [`ToolError::fatal`].
    fn before_tool(&self, _call: &ToolUse) -> impl Future<Output = Result<(), ToolError>> + Send {
        async { Ok(()) }
    }

    /// Sees what came of a call before that is recorded, and may change its value.
    ///
    /// After an error, a panic or the tool's `timeout`, the value is dropped. A read has then
    /// failed, and the outcome of a write is unknown.
    fn after_tool(
        &self,
        _call: &ToolUse,
        _reply: &mut ToolReply,
    ) -> impl Future<Output = Result<(), ToolError>> + Send {
        async { Ok(()) }
    }
}

/// The runtime's built-in tools, such as `reach_ask`, are not shown to hooks.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ToolUse {
    /// The id of its run.
    pub run: String,
    /// The number of its task.
    pub task: u32,
    /// That task's worker.
    pub worker: String,
    /// Its number within that task.
    pub call: u32,
    /// The tool.
    pub tool: String,
    /// The arguments as they are sent, bound ones included.
    pub args: Value,
    /// The run's context.
    pub context: Object,
    /// Whether the tool changes anything.
    pub write: bool,
    /// The number of this attempt, from 1.
    pub attempt: u32,
}

/// The topology's `ok_when` and `retry_when` are applied afterwards, to the value as hooks leave it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct ToolReply {
    /// The result or the error, without secrets and without what `[privacy]` drops.
    pub value: Value,
    /// Whether the tool reported success. Changing it has no effect.
    pub ok: bool,
    /// How long the attempt took.
    pub duration: Duration,
}

/// [`Hook`] in a form that can be a trait object.
trait DynHook: Send + Sync {
    fn on_request<'a>(&'a self, request: &'a mut ModelRequest) -> Round<'a, ModelError>;
    fn on_reply<'a>(
        &'a self,
        request: &'a ModelRequest,
        reply: &'a mut ModelReply,
    ) -> Round<'a, ModelError>;
    fn on_call<'a>(&'a self, call: &'a ToolUse) -> Round<'a, ToolError>;
    fn on_result<'a>(&'a self, call: &'a ToolUse, reply: &'a mut ToolReply)
    -> Round<'a, ToolError>;
}

type Round<'a, Error> = BoxFuture<'a, Result<(), Error>>;

impl<H: Hook> DynHook for H {
    fn on_request<'a>(&'a self, request: &'a mut ModelRequest) -> Round<'a, ModelError> {
        Box::pin(self.before_model(request))
    }

    fn on_reply<'a>(
        &'a self,
        request: &'a ModelRequest,
        reply: &'a mut ModelReply,
    ) -> Round<'a, ModelError> {
        Box::pin(self.after_model(request, reply))
    }

    fn on_call<'a>(&'a self, call: &'a ToolUse) -> Round<'a, ToolError> {
        Box::pin(self.before_tool(call))
    }

    fn on_result<'a>(
        &'a self,
        call: &'a ToolUse,
        reply: &'a mut ToolReply,
    ) -> Round<'a, ToolError> {
        Box::pin(self.after_tool(call, reply))
    }
}

/// All hooks of a runtime.
#[derive(Clone, Default)]
pub(crate) struct Hooks(Vec<Arc<dyn DynHook>>);

impl Hooks {
    pub(crate) fn add(&mut self, hook: impl Hook) {
        self.0.push(Arc::new(hook));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// There are none if the list is empty, so that no prompt is kept for them.
    pub(crate) fn for_models(&self) -> Option<&dyn ModelHooks> {
        if self.is_empty() { None } else { Some(self) }
    }

    pub(crate) async fn before_tool(
        &self,
        call: &ToolUse,
        timeout: Duration,
    ) -> Result<(), ToolError> {
        let round = async {
            for hook in &self.0 {
                hook.on_call(call).await?;
            }
            Ok(())
        };
        within(timeout, round).await
    }

    pub(crate) async fn after_tool(
        &self,
        call: &ToolUse,
        reply: &mut ToolReply,
        timeout: Duration,
    ) -> Result<(), ToolError> {
        let round = async {
            for hook in &self.0 {
                hook.on_result(call, reply).await?;
            }
            Ok(())
        };
        within(timeout, round).await
    }
}

impl ModelHooks for Hooks {
    fn before<'a>(&'a self, request: &'a mut ModelRequest) -> Round<'a, ModelError> {
        let round = async move {
            for hook in &self.0 {
                hook.on_request(request).await?;
            }
            Ok(())
        };
        Box::pin(catch_panic(round, ModelError::fatal))
    }

    fn after<'a>(
        &'a self,
        request: &'a ModelRequest,
        reply: &'a mut ModelReply,
    ) -> Round<'a, ModelError> {
        let round = async move {
            for hook in &self.0 {
                hook.on_reply(request, reply).await?;
            }
            Ok(())
        };
        Box::pin(catch_panic(round, ModelError::fatal))
    }
}

async fn within(
    timeout: Duration,
    round: impl Future<Output = Result<(), ToolError>>,
) -> Result<(), ToolError> {
    match tokio::time::timeout(timeout, catch_panic(round, ToolError::fatal)).await {
        Ok(result) => result,
        Err(_) => Err(ToolError::fatal(format!(
            "a hook did not finish within {timeout:?}"
        ))),
    }
}

async fn catch_panic<Error>(
    round: impl Future<Output = Result<(), Error>>,
    fatal: fn(String) -> Error,
) -> Result<(), Error> {
    match AssertUnwindSafe(round).catch_unwind().await {
        Ok(result) => result,
        Err(panic) => Err(fatal(format!(
            "a hook panicked: {}",
            panic_message(&*panic)
        ))),
    }
}
