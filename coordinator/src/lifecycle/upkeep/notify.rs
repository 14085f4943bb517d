//! Delivers the notifications that `[notify]` asks for, at least once each.
//!
//! The store keeps only which event a notification tells of. Its text is made from the journal when
//! it is sent, so that erasing a run erases it too.

use std::time::Duration;

use reach_shared::journal::outcome::InboxItem;
use reach_shared::journal::state::RunState;
use reach_shared::language::{self, Language};
use reach_shared::topology::Notify;
use reach_shared::{text, time};
use reach_worker::{Notifier, Retry};
use serde_json::{Value, json};

use crate::error::Error;
use crate::run::Resources;

/// A notification whose sender has died is sent again after this.
const HOLD: Duration = Duration::from_secs(30);
/// With the default backoff, so many attempts take about three days.
const ATTEMPTS: u32 = 20;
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

/// Makes one attempt at a target's next notification, and returns whether there was any.
pub(super) async fn deliver_next(
    resources: &Resources,
    notifier: &Notifier,
    name: &str,
    target: &Notify,
) -> Result<bool, Error> {
    let Resources {
        store, topology, ..
    } = resources;
    let now = time::now();
    let held_until = now + time::millis(HOLD);
    let Some(delivery) = store.deliveries().take(name, now, held_until).await? else {
        return Ok(false);
    };

    // The run is told of as it stood at that event, whatever has happened since.
    let mut run = RunState::new(delivery.run.clone());
    let mut at = now;
    let events = store.events().all(&delivery.run).await?;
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

    let mut again_at = None;
    if let Err(mut failure) = notifier
        .notify(target, &id, &payload, words.trim_end(), retry)
        .await
    {
        if let Some(wait) = failure.wait
            && delivery.attempts < ATTEMPTS
        {
            again_at = Some(time::now() + time::millis(wait));
        }
        topology.redactor.text(&mut failure.cause);
        tracing::warn!(
            run = %run.id,
            to = name,
            cause = failure.cause,
            given_up = again_at.is_none(),
            "a notification did not arrive"
        );
    }
    store.deliveries().end(name, &delivery, again_at).await?;
    Ok(true)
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
