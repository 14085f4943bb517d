//! Delivers notifications from the store, at least once each.

use std::time::Duration;

use reach_shared::journal::state::RunState;
use reach_shared::topology::Notify;
use reach_shared::{text, time};
use reach_worker::Retry;
use serde_json::{Value, json};

use crate::Error;
use crate::lifecycle::engine::Engine;

/// A notification whose sender has died is sent again after this.
const HOLD: Duration = Duration::from_secs(30);
/// With the default backoff, these take about three days.
const ATTEMPTS: u32 = 20;

/// What there is to tell of a run's last event: a type, data, and the same in words.
fn news(run: &RunState) -> (&'static str, Value, String) {
    let (chinese, request) = (
        text::language(&run.arrival.input) == Some("zh"),
        text::head(&run.arrival.input, 150),
    );
    match run
        .open_items()
        .into_iter()
        .find(|item| item.seq == run.seq)
        .map(|item| run.inbox_item(item))
    {
        Some(item) => {
            let call = item
                .tool
                .iter()
                .zip(&item.args)
                .map(|(tool, args)| format!("{tool} {args}\n"))
                .collect::<String>();
            let heading = if chinese {
                "等待人工处理"
            } else {
                "Waiting for a person"
            };
            let words = format!(
                "{heading}: {} {}\n{request}\n{}\n{}",
                item.kind,
                item.id,
                text::head(&item.why, 150),
                text::head(&call, 150)
            );
            ("inbox.item", json!(item), words)
        }
        None => {
            let outcome = run.outcome();
            let words = format!(
                "{} {}\n{request}\n{}\n",
                outcome.run,
                outcome.status,
                text::head(outcome.answer.as_deref().unwrap_or(""), 300)
            );
            let mut data = json!(outcome);
            (data["conversation"], data["context"], data["client"]) = (
                json!(run.arrival.conversation),
                json!(run.context()),
                json!(run.arrival.client),
            );
            ("run.outcome", data, words)
        }
    }
}

impl Engine {
    /// Makes one attempt at a target's next notification, and says whether there was any.
    pub(super) async fn deliver(&self, name: &str, target: &Notify) -> Result<bool, Error> {
        let (file, now) = (&self.topology.0.file, time::now());
        let Some(delivery) = self
            .store
            .deliveries()
            .take_delivery(name, now, now + time::millis(HOLD))
            .await?
        else {
            return Ok(false);
        };
        let (mut run, mut at, mut again) = (RunState::new(delivery.run.clone()), now, None);
        for event in self
            .store
            .events()
            .events(&delivery.run)
            .await?
            .iter()
            .take(delivery.seq as usize)
        {
            run.apply(event);
            at = event.at;
        }
        // A client knows its conversation without the name that the server keeps it under.
        if let Some(client) = &target.client
            && let Some(id) = &mut run.arrival.conversation
        {
            *id = id.name_for(client).into();
        }
        let (kind, data, mut words) = news(&run);
        words.extend(
            file.server
                .console_url
                .iter()
                .map(|url| format!("{url}#/runs/{}", run.id)),
        );
        let payload = json!({"type": kind, "timestamp": time::utc(at).to_rfc3339(), "data": data});
        let id = format!("{}-{}", run.id, delivery.seq);
        let retry = Retry {
            backoff: file.limits.backoff.0,
            failures: delivery.attempts,
        };
        if let Err(mut failure) = self
            .services
            .notifier()
            .notify(target, &id, &payload, words.trim_end(), retry)
            .await
        {
            self.topology.0.redactor.text(&mut failure.cause);
            again = failure
                .wait
                .filter(|_| delivery.attempts < ATTEMPTS)
                .map(|wait| time::now() + time::millis(wait));
            tracing::warn!(run = %run.id, to = name, cause = failure.cause, given_up = again.is_none(), "a notification did not arrive");
        }
        self.store
            .deliveries()
            .end_delivery(name, &delivery, again)
            .await?;
        Ok(true)
    }
}
