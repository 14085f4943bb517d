//! What passes between the runs of a conversation.

use std::sync::Arc;

use reach_shared::id::RunId;
use reach_shared::journal::event::{Arrival, Choice, Inherited, Ruling};
use reach_shared::journal::state::{Ledger, RunState};
use reach_shared::time;
use reach_shared::topology::File;
use reach_shared::topology::Untrusted;
use reach_store::{RequestKey, RunQuery};

use crate::lifecycle::engine::Engine;
use crate::{Error, Status, Topology, plan};

const YES: &[&str] = &[
    "yes",
    "y",
    "yes please",
    "yeah",
    "yep",
    "ok",
    "okay",
    "sure",
    "confirm",
    "go ahead",
    "是",
    "是的",
    "好",
    "好的",
    "对",
    "可以",
    "确认",
    "确定",
    "同意",
];
const NO: &[&str] = &[
    "no",
    "n",
    "no thanks",
    "no thank you",
    "nope",
    "cancel",
    "否",
    "不",
    "不是",
    "不要",
    "不用",
    "不用了",
    "不同意",
    "取消",
];

/// Reads a message that is nothing but a yes or a no. "Yes, but…" and "yes?" are neither.
fn plain_answer(message: &str) -> Option<bool> {
    let words = message
        .split(|c: char| c.is_whitespace() || ".,!。，！".contains(c))
        .filter(|word| !word.is_empty());
    let said = words.collect::<Vec<_>>().join(" ").to_lowercase();
    [(YES, true), (NO, false)]
        .into_iter()
        .find(|(words, _)| words.contains(&said.as_str()))
        .map(|(_, answer)| answer)
}

/// Taint and context only ever grow, and each run hands on what it has, so they outlive the bounded history.
pub(crate) fn inherited(file: &File, ledger: &Ledger) -> Inherited {
    // Answers that the host kept may quote whatever a tool has read.
    let may_quote = file
        .tools
        .values()
        .any(|tool| tool.untrusted != Untrusted::default());
    let mut inherited = Inherited {
        tainted: may_quote && !ledger.run.arrival.history.is_empty(),
        ..Inherited::default()
    };
    for run in ledger.earlier.iter().chain(&ledger.later) {
        inherited.tainted |= run.gathered.tainted;
        for (key, value) in &run.gathered.sets {
            inherited.sets.entry(key).or_insert_with(|| value.clone());
        }
    }
    inherited
}

/// A run with the runs before and after it, leaving out those of other customers.
pub(crate) fn ledger(
    topology: &Topology,
    run: RunState,
    (mut earlier, mut later): (Vec<RunState>, Vec<RunState>),
) -> Ledger {
    for others in [&mut earlier, &mut later] {
        others.retain(|other| {
            !topology
                .0
                .tells_apart(&run.arrival.context, &other.context())
        });
    }
    Ledger {
        run,
        earlier,
        later,
        draining: false,
        definitions: topology.0.file.define.clone(),
    }
}

impl Engine {
    pub(crate) async fn ledger(&self, run: RunState) -> Result<Ledger, Error> {
        let others = match run.arrival.conversation {
            Some(_) => {
                self.store
                    .conversations()
                    .conversation(&run.id, self.topology.0.file.limits.history.get())
                    .await?
            }
            None => Default::default(),
        };
        Ok(ledger(&self.topology, run, others))
    }

    /// If a message is the customer's yes or no to the question just put to them, decides what was asked.
    pub(crate) async fn confirm(
        self: &Arc<Self>,
        arrival: &Arrival,
        mut key: Option<&RequestKey>,
    ) -> Result<Option<RunId>, Error> {
        let answer = plain_answer(&arrival.input).filter(|_| !arrival.untrusted);
        let Some((yes, conversation)) =
            answer.zip(arrival.conversation.as_ref().map(|id| id.as_str()))
        else {
            return Ok(None);
        };
        if self
            .store
            .conversations()
            .taken_over_by(conversation)
            .await?
            .is_some()
        {
            return Ok(None);
        }
        let latest = self
            .store
            .runs()
            .runs(&RunQuery {
                conversation: Some(conversation.into()),
                limit: 1,
                ..RunQuery::default()
            })
            .await?;
        let Some(waiting) = latest.iter().find(|run| run.status == Status::Waiting) else {
            return Ok(None);
        };
        let asking = self.journal().load(&waiting.run).await?;
        // Knowing a conversation's id does not make someone its customer.
        let identity = &self.topology.0.identity_keys;
        let mut says_who = asking
            .arrival
            .context
            .iter()
            .filter(|(key, _)| identity.is_empty() || identity.contains(*key));
        if says_who.any(|(key, value)| arrival.context.get(key) != Some(value)) {
            return Ok(None);
        }
        let choice = if yes {
            Choice::Approved { args: None }
        } else {
            Choice::Rejected {
                reason: "the customer said no".into(),
            }
        };
        let (ruling, mut decided) = (
            Ruling {
                choice,
                by: "customer".into(),
            },
            None,
        );
        let ledger = self.ledger(asking).await?;
        for item in Vec::from_iter(plan::put_to_the_customer(&ledger).map(|(item, ..)| item)) {
            if self
                .store
                .inbox()
                .rule(&item, &ruling, Some(time::now()), key)
                .await?
            {
                key = None;
                if let Some(other) = decided
                    .replace(item.run.clone())
                    .filter(|other| *other != item.run)
                {
                    self.wake(&other);
                }
            }
        }
        Ok(decided)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_yes_or_no_counts() {
        let read = [
            "Yes, please!",
            " 确认。",
            "No thanks.",
            "不要",
            "yes?",
            "yes, but only half",
            "yesterday",
            "不确认",
        ]
        .map(plain_answer);
        assert_eq!(
            read,
            [
                Some(true),
                Some(true),
                Some(false),
                Some(false),
                None,
                None,
                None,
                None
            ]
        );
    }
}
