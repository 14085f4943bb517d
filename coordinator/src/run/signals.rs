//! Journals what has reached a run from outside.

use reach_shared::id::ItemId;
use reach_shared::journal::event::{Choice, Payload, Ruling};
use reach_shared::time;

use super::actor::Run;
use crate::{Error, Status};

impl Run {
    pub(super) async fn attend(&mut self) -> Result<(), Error> {
        let store = self.engine.store.clone();
        // An expiry is a decision like any other, so that it cannot overtake an approval made just in time.
        let lapsed: Vec<_> = {
            let (ledger, now) = (self.sequencer.ledger(), time::now());
            let lapsed = ledger
                .run
                .open_items()
                .into_iter()
                .filter(|item| item.expires_at.is_some_and(|at| at <= now));
            lapsed
                .map(|item| ItemId {
                    run: ledger.run.id.clone(),
                    seq: item.seq,
                })
                .collect()
        };
        for item in lapsed {
            store
                .inbox()
                .rule(
                    &item,
                    &Ruling {
                        choice: Choice::Expired,
                        by: "the runtime".into(),
                    },
                    None,
                    None,
                )
                .await?;
        }

        let signals = store.signals().signals(self.sequencer.lease).await?;
        self.attention = signals.attention;
        for (item, ruling) in signals.rulings {
            let task = self.sequencer.ledger().run.task_of_item(item);
            if task.is_some() {
                self.sequencer
                    .record(task, Payload::ItemDecided { item, ruling });
            }
        }
        if signals.taken_over_by != self.sequencer.ledger().run.taken_over_by {
            self.sequencer.record(
                None,
                Payload::TakenOver {
                    by: signals.taken_over_by,
                },
            );
        }
        if signals.cancel {
            self.stop(Status::Cancelled, "cancelled");
        }
        Ok(())
    }
}
