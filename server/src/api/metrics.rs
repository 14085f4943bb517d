//! Prometheus metrics. They come from the store's sums, so they survive restarts.

use std::sync::atomic::AtomicU64;

use agent_reach::stats::{Durations, Figures, Filter, Period, Stats};
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use crate::Server;
use crate::auth::Access;
use crate::error::{Refusal, Result};
use crate::routes::Routes;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) fn add(routes: &mut Routes) {
    let route = routes.add(
        "GET /metrics getMetrics",
        Access::Operator,
        "Metrics for Prometheus.",
        metrics,
    );
    route.gives_media(
        200,
        "The metrics.",
        "application/openmetrics-text",
        serde_json::json!({"type": "string"}),
    );
}

/// Registers one counter with a label.
fn counters<'a, T: 'a>(
    registry: &mut Registry,
    (name, help): (&str, &str),
    label: &'static str,
    of: impl IntoIterator<Item = (&'a String, &'a T)>,
    value: impl Fn(&T) -> f64,
) {
    let family = Family::<Vec<(&str, String)>, Counter<f64, AtomicU64>>::default();
    for (subject, figures) in of {
        family
            .get_or_create(&vec![(label, subject.clone())])
            .inc_by(value(figures));
    }
    registry.register(name, help, family);
}

fn seconds(durations: &Durations) -> f64 {
    durations.total_ms as f64 / 1000.0
}

fn share(rate: Option<f64>, of: u64) -> f64 {
    (rate.unwrap_or(0.0) * of as f64).round()
}

fn register(
    registry: &mut Registry,
    Stats {
        total,
        workers,
        tools,
        ..
    }: &Stats,
) {
    let runs = Family::<Vec<(&str, String)>, Gauge>::default();
    for (status, count) in &total.statuses {
        runs.get_or_create(&vec![("status", status.clone())])
            .set(count.cast_signed());
    }
    registry.register(
        "runs",
        "Runs, by the status that they last settled with",
        runs,
    );
    let mut by_worker =
        |about, value: fn(&Figures) -> f64| counters(registry, about, "worker", workers, value);
    by_worker(("tasks", "Tasks"), |own| own.count as f64);
    by_worker(("task_seconds", "Their active time"), |own| {
        seconds(&own.duration)
    });
    by_worker(
        ("interventions", "Calls and tasks that needed a person"),
        |own| own.interventions as f64,
    );
    by_worker(
        ("input_tokens", "Prompt tokens, cached ones included"),
        |own| own.usage.input_tokens as f64,
    );
    by_worker(("output_tokens", "Generated tokens"), |own| {
        own.usage.output_tokens as f64
    });
    by_worker(("cost", "The cost of models that have a price"), |own| {
        own.usage.cost.unwrap_or(0.0)
    });
    counters(
        registry,
        ("tool_calls", "Calls that models proposed"),
        "tool",
        tools,
        |own| own.count as f64,
    );
    counters(
        registry,
        ("tool_argument_errors", "Calls that models got wrong"),
        "tool",
        tools,
        |own| share(own.argument_error_rate, own.count),
    );
    counters(
        registry,
        ("tool_denials", "Calls that a rule refused"),
        "tool",
        tools,
        |own| share(own.denial_rate, own.count),
    );
    counters(
        registry,
        ("tool_failures", "Calls that were sent and failed"),
        "tool",
        tools,
        |own| share(own.failure_rate, own.duration.count),
    );
    counters(
        registry,
        ("tool_seconds", "Time in calls"),
        "tool",
        tools,
        |own| seconds(&own.duration),
    );
}

async fn metrics(State(server): State<Server>) -> Result<impl IntoResponse> {
    let (runtime, mut registry, mut filter) = (
        server.runtime(),
        Registry::with_prefix("reach"),
        Filter::default(),
    );
    registry.register(
        "ready",
        "Whether this node takes requests",
        ConstGauge::new(i64::from(runtime.is_ready())),
    );
    registry.register(
        "active_runs",
        "Runs that are queued or under way on this node",
        ConstGauge::new(runtime.active_runs() as i64),
    );
    filter.period = Period::Month;
    // The node's own gauges matter most while the store is away.
    if runtime.is_ready() {
        register(&mut registry, &runtime.journal().stats(filter).await?);
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)
        .map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text))
}
