//! Shows one attempt at a call to the program's hooks, before and after it is made.

use std::mem;
use std::time::Duration;

use reach_shared::id::CallId;
use reach_shared::json;

use super::assignment::Assignment;
use crate::agent::Agent;
use crate::hook::{ToolReply, ToolUse};
use crate::tool::{Attempt, Declared};

/// An attempt that the hooks have seen coming.
pub(super) struct HookedCall<'a> {
    agent: &'a Agent,
    tool: &'a Declared,
    call: ToolUse,
    /// What stands in the attempt's place, if a hook has stopped it.
    pub stopped: Option<Attempt>,
}

impl<'a> HookedCall<'a> {
    /// Runs the hooks that come before a call. A built-in tool has none.
    ///
    /// This is before the start is journaled, so that a crash or a cancel during a slow hook leaves
    /// no write in doubt.
    pub(super) async fn begin(assignment: &'a Assignment, id: CallId) -> Option<Box<Self>> {
        let agent = &*assignment.agent;
        let (tool, call) = assignment.read(|view| {
            let call = view.task().call(id)?;
            let tool = agent.toolbox.declared_for(call)?;
            let described = ToolUse {
                run: view.run_id().to_string(),
                task: view.task().node.id,
                worker: agent.name.clone(),
                call: id,
                tool: call.tool.clone(),
                args: call.args().clone(),
                context: view.context(),
                write: call.is_write(),
                attempt: call.attempts + 1,
            };
            Some((tool, described))
        })?;

        let mut stopped = None;
        if let Err(error) = agent.hooks.before_tool(&call, tool.timeout).await {
            let mut attempt = error.before_sending();
            tool.clean(&mut attempt.value, &agent.redactor);
            stopped = Some(attempt);
        }
        Some(Box::new(Self {
            agent,
            tool,
            call,
            stopped,
        }))
    }

    /// Runs the hooks that come after a call, and returns the attempt as they leave it.
    pub(super) async fn end(&self, mut attempt: Attempt, duration: Duration) -> Attempt {
        let mut reply = ToolReply {
            value: mem::take(&mut attempt.value),
            ok: attempt.fault.is_none(),
            duration,
        };
        let hooks = &self.agent.hooks;
        match hooks
            .after_tool(&self.call, &mut reply, self.tool.timeout)
            .await
        {
            Ok(()) if json::too_deep(&reply.value) => {
                attempt.value = reply.value.to_string().into()
            }
            Ok(()) => attempt.value = reply.value,
            Err(error) => attempt = error.in_place_of(&attempt, self.call.write),
        }
        self.tool.clean(&mut attempt.value, &self.agent.redactor);
        attempt
    }
}
