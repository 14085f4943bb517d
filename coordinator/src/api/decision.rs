//! Decisions on inbox items.

use std::sync::Arc;

use reach_shared::id::{ItemId, RunId};
use reach_shared::journal::event::{Choice, Event, Payload, Ruling, Verdict};
use reach_shared::journal::state::{OpenItem, RunState};
use reach_shared::{json, time};
use serde_json::Value;

use crate::lifecycle::activation::IfBusy;
use crate::lifecycle::engine::Engine;
use crate::{Error, ItemKind};

/// A person's decision on an inbox item.
#[derive(Debug, Clone)]
#[must_use]
pub struct Decision(pub(crate) Ruling);

impl Decision {
    fn new(choice: Choice) -> Self {
        Self(Ruling {
            choice,
            by: "operator".into(),
        })
    }

    /// Lets a draft run as it is.
    pub fn approve() -> Self {
        Self::new(Choice::Approved { args: None })
    }

    /// Lets a draft run with these arguments in place of all the model's. Bound ones cannot be changed.
    pub fn approve_with(args: Value) -> Self {
        Self::new(Choice::Approved { args: Some(args) })
    }

    /// Refuses a draft. The model is told the reason.
    pub fn reject(reason: impl Into<String>) -> Self {
        Self::new(Choice::Rejected {
            reason: reason.into(),
        })
    }

    /// For an unknown outcome: the write took effect.
    pub fn happened() -> Self {
        Self::new(Choice::Happened)
    }

    /// For an unknown outcome: the write did not take effect. It is sent again, unless its run was cancelled.
    pub fn not_happened() -> Self {
        Self::new(Choice::NotHappened)
    }

    /// For an escalation: what to tell the customer.
    pub fn answer(text: impl Into<String>) -> Self {
        Self::new(Choice::Answered {
            answer: text.into(),
        })
    }

    /// Says who decided, for the audit. The default is `operator`.
    pub fn by(mut self, name: impl Into<String>) -> Self {
        self.0.by = name.into();
        self
    }
}

fn fits(choice: &Choice, kind: ItemKind) -> Result<(), &'static str> {
    match (kind, choice) {
        (ItemKind::Escalation, Choice::Answered { answer }) if answer.trim().is_empty() => {
            Err("is an escalation; its answer must not be empty")
        }
        (ItemKind::Approval, Choice::Approved { .. } | Choice::Rejected { .. })
        | (ItemKind::UnknownOutcome, Choice::Happened | Choice::NotHappened)
        | (ItemKind::Escalation, Choice::Answered { .. }) => Ok(()),
        (ItemKind::Approval, _) => Err("is a draft; approve or reject it"),
        (ItemKind::UnknownOutcome, _) => {
            Err("is a write whose outcome is unknown; resolve it as happened or not-happened")
        }
        _ => Err("is an escalation; resolve it with an answer"),
    }
}

impl Engine {
    /// Stores a decision, once. Whoever owns the run next journals it and carries it out.
    pub(crate) async fn decide(
        self: &Arc<Self>,
        id: &str,
        Decision(mut ruling): Decision,
    ) -> Result<RunId, Error> {
        let missing = || {
            Error::NotFound(format!(
                "there is no open inbox item `{id}`; `reach inbox` lists them"
            ))
        };
        let item = ItemId::parse(id).ok_or_else(missing)?;
        let too_late = |how: String| Error::AlreadyDecided {
            message: format!("{id} {how}; nothing was changed"),
            run: item.run.to_string(),
        };
        let state = self
            .store
            .events()
            .load(&item.run)
            .await?
            .ok_or_else(missing)?;
        if let Some((_, first)) = state.rulings.iter().find(|(seq, _)| *seq == item.seq) {
            return Err(too_late(format!(
                "was already {} by {}",
                first.choice.in_words(),
                first.by
            )));
        }
        let open = state
            .open_items()
            .into_iter()
            .find(|open| open.seq == item.seq);
        let open = open.ok_or_else(|| {
            if state.cancelled() {
                too_late("is void, as its run was cancelled".into())
            } else {
                missing()
            }
        })?;
        fits(&ruling.choice, open.kind).map_err(|fix| Error::Invalid(format!("{id} {fix}")))?;
        if let Choice::Approved {
            args: Some(Value::Object(args)),
        } = &mut ruling.choice
            && let Some(tool) = open
                .call
                .and_then(|call| self.topology.0.file.tools.get(&call.tool))
        {
            // The model is told of an edit, and must not see what is bound.
            args.retain(|name, _| !tool.bind.contains_key(name));
        }
        if let Choice::Approved { args: Some(args) } = &ruling.choice {
            self.try_edit(&state, open, args, &ruling).await?;
        }
        if self.draining.is_cancelled() {
            return Err(Error::ShuttingDown);
        }
        let now = time::now();
        if self
            .store
            .inbox()
            .rule(&item, &ruling, Some(now), None)
            .await?
        {
            return Ok(item.run);
        }
        if open.expires_at.is_some_and(|at| at <= now) {
            self.activate(&item.run, IfBusy::Wait).0.outcome().await?;
            return Err(too_late("has expired".into()));
        }
        Err(too_late("was already decided".into()))
    }

    /// Puts edited arguments through the gate first, so that a typing error does not use the draft up.
    async fn try_edit(
        &self,
        state: &RunState,
        open: OpenItem<'_>,
        args: &Value,
        ruling: &Ruling,
    ) -> Result<(), Error> {
        if !args.is_object() || json::too_deep(args) {
            return Err(Error::Invalid("the arguments must be a JSON object".into()));
        }
        let (now, task) = (time::now(), open.task.node.id);
        let mut ledger = self.ledger(state.clone()).await?;
        let payload = Payload::ItemDecided {
            item: open.seq,
            ruling: ruling.clone(),
        };
        ledger.run.apply(&Event {
            seq: state.seq + 1,
            at: now,
            task: Some(task),
            payload,
        });
        let edited = ledger
            .run
            .task(task)
            .zip(open.call.and_then(|call| ledger.run.call(task, call.id)));
        match self
            .agents
            .agent(&open.task.node.worker)
            .zip(edited)
            .map(|(agent, (task, call))| agent.gate().check(&ledger, task, call, now).verdict)
        {
            Some(Verdict::Refused { cause, .. }) => {
                Err(Error::Invalid(format!("{cause} The draft is unchanged.")))
            }
            _ => Ok(()),
        }
    }
}
