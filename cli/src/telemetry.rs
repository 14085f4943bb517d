//! Sets up logs, and traces over OTLP where OpenTelemetry's variables name an endpoint.
//!
//! The libraries only emit `tracing` events and spans. Where those go is decided here.

use std::env;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::filter::{FilterExt, Targets};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, Layer, Registry, fmt};

use crate::output;

/// The variable that replaces the filter of the log.
const LOG_VARIABLE: &str = "REACH_LOG";
/// A server logs each run.
const SERVER_LOG_FILTER: &str = "agent_reach=info,reach=warn,reach_server=info";
/// Any other command prints its results, and logs only what goes wrong.
const COMMAND_LOG_FILTER: &str = "agent_reach=warn,reach=warn";
const TRACE_FILTER: &str = "agent_reach=info,reach=info";
/// This lets prompts, replies and results into traces as well.
const CONTENT_FILTER: &str = "gen_ai_content=trace";

type BoxedLayer = Box<dyn Layer<Registry> + Send + Sync>;

/// Sends the remaining spans when it is dropped.
pub(crate) struct Telemetry {
    provider: Option<SdkTracerProvider>,
}

impl Telemetry {
    /// Installs the subscriber. This must come before tokio's runtime is started, since the
    /// exporter has a blocking client.
    pub(crate) fn start(is_server: bool, as_json: bool) -> Self {
        // The layers are a list, because an `Option` of one claims to want every span even when it
        // is `None`.
        let mut layers = vec![log_layer(is_server, as_json)];
        let provider = trace_provider();
        if let Some(provider) = &provider {
            layers.push(trace_layer(provider));
        }
        tracing_subscriber::registry().with(layers).init();
        Self { provider }
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(provider) = self.provider.take()
            && let Err(error) = provider.shutdown()
        {
            output::note(format!("Some traces were not sent: {error}"));
        }
    }
}

/// Logs to standard error. Only a server logs as JSON.
fn log_layer(is_server: bool, as_json: bool) -> BoxedLayer {
    let usual_filter = if is_server {
        SERVER_LOG_FILTER
    } else {
        COMMAND_LOG_FILTER
    };
    let filter =
        EnvFilter::try_from_env(LOG_VARIABLE).unwrap_or_else(|_| EnvFilter::new(usual_filter));
    // The MCP library traces whole messages, before any secret or dropped value is taken out.
    let fit_to_keep = Targets::new()
        .with_default(Level::TRACE)
        .with_target("rmcp", Level::DEBUG);
    let filter = FilterExt::<Registry>::and(filter, fit_to_keep);
    let span_events = if is_set(LOG_VARIABLE) {
        FmtSpan::CLOSE
    } else {
        FmtSpan::NONE
    };
    let layer = fmt::layer()
        .with_span_events(span_events)
        .with_writer(std::io::stderr);
    if is_server && as_json {
        let layer = layer.json().flatten_event(true).with_span_list(false);
        layer.with_filter(filter).boxed()
    } else {
        layer.with_filter(filter).boxed()
    }
}

/// The exporter of traces, if an endpoint is named and can be used.
fn trace_provider() -> Option<SdkTracerProvider> {
    if !is_set("OTEL_EXPORTER_OTLP_ENDPOINT") && !is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
        return None;
    }
    let exporter = match SpanExporter::builder().with_http().build() {
        Ok(exporter) => exporter,
        Err(error) => {
            output::note(format!("No traces are sent: {error}"));
            return None;
        }
    };
    let mut resource = Resource::builder();
    if !is_set("OTEL_SERVICE_NAME") {
        resource = resource.with_service_name("reach");
    }
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(exporter)
        .with_resource(resource.build())
        .build();
    Some(provider)
}

fn trace_layer(provider: &SdkTracerProvider) -> BoxedLayer {
    let captures_content = env::var("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
        .is_ok_and(|value| value.eq_ignore_ascii_case("true"));
    let filter = if captures_content {
        EnvFilter::new(format!("{TRACE_FILTER},{CONTENT_FILTER}"))
    } else {
        EnvFilter::new(TRACE_FILTER)
    };
    tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("agent-reach"))
        .with_location(false)
        .with_threads(false)
        .with_filter(filter)
        .boxed()
}

/// Whether a variable of the environment has a value that is not empty.
fn is_set(name: &str) -> bool {
    env::var_os(name).is_some_and(|value| !value.is_empty())
}
