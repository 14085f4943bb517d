//! Logs, and traces over OTLP where OpenTelemetry's variables name an endpoint.

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

use crate::output;

const OURS: &str = "agent_reach=info,reach=info";

/// Sends the remaining spans when it is dropped.
pub(crate) struct Telemetry(Option<SdkTracerProvider>);

fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some_and(|value| !value.is_empty())
}

fn provider() -> Option<SdkTracerProvider> {
    (is_set("OTEL_EXPORTER_OTLP_ENDPOINT") || is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"))
        .then_some(())?;
    let exporter = opentelemetry_otlp::SpanExporter::builder()
        .with_http()
        .build();
    let exporter = exporter
        .inspect_err(|error| output::note(format_args!("No traces are sent: {error}")))
        .ok()?;
    let resource = if is_set("OTEL_SERVICE_NAME") {
        Resource::builder()
    } else {
        Resource::builder().with_service_name("reach")
    };
    Some(
        SdkTracerProvider::builder()
            .with_batch_exporter(exporter)
            .with_resource(resource.build())
            .build(),
    )
}

impl Telemetry {
    /// This must come before tokio's runtime, since the exporter has a blocking client. A server logs each run.
    pub(crate) fn start(serves: bool, as_json: bool) -> Self {
        let usual = if serves {
            "agent_reach=info,reach=warn,reach_server=info"
        } else {
            "agent_reach=warn,reach=warn"
        };
        let filter = EnvFilter::try_from_env("REACH_LOG").unwrap_or_else(|_| EnvFilter::new(usual));
        let spans = if is_set("REACH_LOG") {
            FmtSpan::CLOSE
        } else {
            FmtSpan::NONE
        };
        let log = fmt::layer()
            .with_span_events(spans)
            .with_writer(std::io::stderr);
        let log = if serves && as_json {
            log.json().flatten_event(true).with_span_list(false).boxed()
        } else {
            log.boxed()
        };

        let provider = provider();
        let captures = std::env::var("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
            .is_ok_and(|value| value.eq_ignore_ascii_case("true"));
        let traces = provider.as_ref().map(|provider| {
            let layer = tracing_opentelemetry::layer()
                .with_tracer(provider.tracer("agent-reach"))
                .with_location(false)
                .with_threads(false);
            layer.with_filter(EnvFilter::new(if captures {
                format!("{OURS},gen_ai_content=trace")
            } else {
                OURS.into()
            }))
        });
        // An absent layer would claim to want every span.
        tracing_subscriber::registry()
            .with(Vec::from_iter(
                [log.with_filter(filter).boxed()]
                    .into_iter()
                    .chain(traces.map(|layer| layer.boxed())),
            ))
            .init();
        Self(provider)
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.take().map(|provider| provider.shutdown()) {
            output::note(format_args!("Some traces were not sent: {error}"));
        }
    }
}
