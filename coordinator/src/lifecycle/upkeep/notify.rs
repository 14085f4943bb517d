//! Delivers the notifications that `[notify]` asks for, at least once each.
//!
//! The store keeps only which event a notification tells of. Its text is made from the journal when
//! it is sent, so that erasing a run erases it too.

use futures::future::BoxFuture;
use reach_shared::journal::outcome::InboxItem;
use reach_shared::journal::state::RunState;
use reach_shared::language::{self, Language};
use reach_shared::topology::Notify;
use reach_shared::{text, time};
use reach_store::{Delivery, notify_target};
use reach_worker::{Notifier, Retry};
use serde_json::{Value, json};

use super::outbox::{self, Courier, Sent};
use crate::error::Error;
use crate::run::Resources;

/// A chat message quotes this much of a request, a reason or a call, and twice that of an answer.
const QUOTED_CHARS: usize = 150;

/// What there is to tell of one event.
struct News {
    /// The webhook's type.
    kind: &'static str,
    /// The webhook's data.
    data: Value,
    /// The same for a group chat.
    words: String,
}

/// Delivers the notifications of one `[notify]` table, for ever.
pub(super) async fn deliver(
    resources: &Resources,
    notifier: &Notifier,
    name: &str,
    target: &Notify,
) {
    let courier = NotifyCourier {
        resources,
        notifier,
        target,
    };
    outbox::deliver(resources, &notify_target(name), &courier).await;
}

struct NotifyCourier<'a> {
    resources: &'a Resources,
    notifier: &'a Notifier,
    target: &'a Notify,
}

impl Courier for NotifyCourier<'_> {
    fn attempt<'a>(&'a self, delivery: &'a Delivery) -> BoxFuture<'a, Result<Sent, Error>> {
        Box::pin(attempt(self, delivery))
    }
}

async fn attempt(courier: &NotifyCourier<'_>, delivery: &Delivery) -> Result<Sent, Error> {
    let Resources {
        store, topology, ..
    } = courier.resources;
    let target = courier.target;
    let Some(run_id) = &delivery.run else {
        return Ok(Ok(()));
    };

    // The run is told of as it stood at that event, whatever has happened since.
    let mut run = RunState::new(run_id.clone());
    let mut at = store.now();
    let events = store.events().all(run_id).await?;
    for event in events.iter().take(delivery.seq as usize) {
        run.apply(event);
        at = event.at;
    }
    // A client knows its conversation by its own name for it.
    if let Some(client) = &target.client
        && let Some(id) = &mut run.arrival.conversation
    {
        *id = id.name_for(client).into();
    }

    let News {
        kind,
        data,
        mut words,
    } = news(&run, topology.file.locale.language);
    if let Some(url) = &topology.file.server.console_url {
        words += &format!("{url}#/runs/{}", run.id);
    }
    let id = format!("{}-{}", run.id, delivery.seq);
    let payload = json!({"type": kind, "timestamp": time::utc(at).to_rfc3339(), "data": data});
    let retry = Retry {
        backoff: topology.file.limits.backoff.0,
        failures: delivery.attempts,
    };

    let sending = courier
        .notifier
        .notify(target, &id, &payload, words.trim_end(), retry);
    Ok(sending.await)
}

/// A run's last event has either opened an inbox item or settled the run.
fn news(run: &RunState, shops: Language) -> News {
    match run
        .open_items()
        .into_iter()
        .find(|item| item.seq == run.seq)
    {
        Some(item) => news_of_item(run.inbox_item(item), shops),
        None => news_of_outcome(run),
    }
}

fn news_of_item(item: InboxItem, shops: Language) -> News {
    let is_chinese = shops == Language::CHINESE
        || language::of_messages([item.input.as_str()], shops) == Language::CHINESE;
    let heading = if is_chinese {
        "等待人工处理"
    } else {
        "Waiting for a person"
    };
    let call = match (&item.tool, &item.args) {
        (Some(tool), Some(args)) => format!("{tool} {args}\n"),
        _ => String::new(),
    };
    let words = format!(
        "{heading}: {} {}\n{}\n{}\n{}",
        item.kind,
        item.id,
        text::head(&item.input, QUOTED_CHARS),
        text::head(&item.why, QUOTED_CHARS),
        text::head(&call, QUOTED_CHARS)
    );
    News {
        kind: "inbox.item",
        data: json!(item),
        words,
    }
}

fn news_of_outcome(run: &RunState) -> News {
    let outcome = run.outcome();
    let words = format!(
        "{} {}\n{}\n{}\n",
        outcome.run,
        outcome.status,
        text::head(&run.arrival.input, QUOTED_CHARS),
        text::head(outcome.answer.as_deref().unwrap_or(""), 2 * QUOTED_CHARS)
    );
    let mut data = json!(outcome);
    data["conversation"] = json!(run.arrival.conversation);
    data["context"] = json!(run.context());
    data["client"] = json!(run.arrival.client);
    News {
        kind: "run.outcome",
        data,
        words,
    }
}
