//! `/metrics`, for Prometheus.
//!
//! The server counts nothing itself. Each scrape builds a new registry from the store's sums, so
//! the counters survive restarts.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;

use agent_reach::desk::{Threads, View};
use agent_reach::stats::{CallFigures, Durations, Figures, Filter, Period};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use serde_json::json;

use crate::error::{Refusal, Result};
use crate::guard::Access;
use crate::routes::Routes;
use crate::state::AppState;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The labels of one series, each with its value.
type Labels = Vec<(&'static str, String)>;

/// A counter that has one series for each worker, or for each tool.
struct CounterSpec<T> {
    name: &'static str,
    help: &'static str,
    /// Takes the count from one worker's or tool's figures.
    value: fn(&T) -> f64,
}

const WORKER_COUNTERS: &[CounterSpec<Figures>] = &[
    CounterSpec {
        name: "tasks",
        help: "Tasks",
        value: |worker| worker.count as f64,
    },
    CounterSpec {
        name: "task_seconds",
        help: "Their active time",
        value: |worker| total_seconds(&worker.duration),
    },
    CounterSpec {
        name: "interventions",
        help: "Tasks that needed a person on the team",
        value: |worker| worker.interventions as f64,
    },
    CounterSpec {
        name: "input_tokens",
        help: "Prompt tokens, cached ones included",
        value: |worker| worker.usage.input_tokens as f64,
    },
    CounterSpec {
        name: "output_tokens",
        help: "Generated tokens",
        value: |worker| worker.usage.output_tokens as f64,
    },
    CounterSpec {
        name: "cost",
        help: "The cost of models that have a price",
        value: |worker| worker.usage.cost.unwrap_or(0.0),
    },
];

const TOOL_COUNTERS: &[CounterSpec<CallFigures>] = &[
    CounterSpec {
        name: "tool_calls",
        help: "Calls that models and stages proposed",
        value: |tool| tool.count as f64,
    },
    CounterSpec {
        name: "tool_argument_errors",
        help: "Calls that models got wrong",
        value: |tool| tool.argument_errors as f64,
    },
    CounterSpec {
        name: "tool_denials",
        help: "Calls that a rule refused",
        value: |tool| tool.denials as f64,
    },
    CounterSpec {
        name: "tool_calls_sent",
        help: "Calls that were sent",
        value: |tool| tool.sent as f64,
    },
    CounterSpec {
        name: "tool_failures",
        help: "Calls that were sent and failed, unknown outcomes included",
        value: |tool| tool.failures as f64,
    },
    CounterSpec {
        name: "tool_unknown_outcomes",
        help: "Writes of which a person had to find out whether they took effect",
        value: |tool| tool.unknown_outcomes as f64,
    },
    CounterSpec {
        name: "tool_seconds",
        help: "Time in calls",
        value: |tool| total_seconds(&tool.duration),
    },
];

pub(crate) fn add(routes: &mut Routes) {
    let schema = json!({"type": "string"});
    routes
        .get("/metrics", Access::Operator, metrics)
        .named("getMetrics", "Metrics for Prometheus.")
        .gives_media(200, "The metrics.", "application/openmetrics-text", schema);
}

async fn metrics(State(state): State<AppState>) -> Result<impl IntoResponse> {
    let runtime = state.runtime();
    let is_ready = runtime.check_ready().await.is_ok();
    let mut registry = Registry::with_prefix("reach");
    registry.register(
        "ready",
        "Whether this node takes requests",
        ConstGauge::new(i64::from(is_ready)),
    );
    registry.register(
        "active_runs",
        "Runs that are queued or under way on this node",
        ConstGauge::new(runtime.active_runs() as i64),
    );

    // The node's own gauges matter most while the store is away, so then they are sent alone.
    if is_ready {
        // Only the totals are used, and UTC months are made of the fewest rows.
        let mut filter = Filter::default();
        filter.period = Period::Month;
        filter.timezone = Some("UTC".into());
        let stats = runtime.journal().stats(filter).await?;
        register_runs(&mut registry, &stats.total);
        register_counters(&mut registry, WORKER_COUNTERS, "worker", &stats.workers);
        register_counters(&mut registry, TOOL_COUNTERS, "tool", &stats.tools);

        // The longest wait comes first, so one line is enough.
        let desk = runtime.journal().desk();
        register_inbox(&mut registry, &desk.threads(View::Open, "", 0, 1).await?);
    }

    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)
        .map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text))
}

/// Registers the number of runs with each status. It is a gauge, since a run's status can change.
fn register_runs(registry: &mut Registry, total: &Figures) {
    let runs = Family::<Labels, Gauge>::default();
    for (status, count) in &total.statuses {
        let labels = vec![("status", status.clone())];
        runs.get_or_create(&labels).set(count.cast_signed());
    }
    registry.register(
        "runs",
        "Runs, by the status that they last settled with",
        runs,
    );
}

/// Registers what waits for the team. What waits only for its customer's yes is not among it.
fn register_inbox(registry: &mut Registry, open: &Threads) {
    registry.register(
        "inbox_unclaimed",
        "Conversations that wait for the team, and that nobody has taken over",
        ConstGauge::new(open.counts.waiting as i64),
    );
    let waiting_since = open.threads.first().and_then(|first| first.waiting_since);
    let longest_wait = match waiting_since {
        // Another node's clock may be a little ahead.
        Some(since) => since.elapsed().unwrap_or_default().as_secs_f64(),
        None => 0.0,
    };
    registry.register(
        "inbox_longest_wait_seconds",
        "How long the oldest item has waited for the team",
        ConstGauge::new(longest_wait),
    );
}

/// Registers each counter, with one series for each name in `figures_by_name`.
fn register_counters<T>(
    registry: &mut Registry,
    counters: &[CounterSpec<T>],
    label: &'static str,
    figures_by_name: &BTreeMap<String, T>,
) {
    for counter in counters {
        let family = Family::<Labels, Counter<f64, AtomicU64>>::default();
        for (name, figures) in figures_by_name {
            let labels = vec![(label, name.clone())];
            family
                .get_or_create(&labels)
                .inc_by((counter.value)(figures));
        }
        registry.register(counter.name, counter.help, family);
    }
}

fn total_seconds(durations: &Durations) -> f64 {
    durations.total_ms as f64 / 1000.0
}
