//! Exports Glovebox's own spans over OTLP, as children of the caller's.

use std::{sync::OnceLock, time::Duration};

use glovebox_common::{identity::Caller, text};
use opentelemetry::{
    KeyValue,
    propagation::{Extractor, TextMapPropagator},
    trace::{TraceContextExt, TracerProvider},
};
use opentelemetry_otlp::{SpanExporter, WithTonicConfig};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    trace::{Sampler, SdkTracerProvider},
};
use tonic::{
    codegen::http::{HeaderMap, Request},
    transport::{Certificate, Channel, ClientTlsConfig, Endpoint},
};
use tracing::{Level, Span, Subscriber, field::Empty};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{Layer, filter::Targets, registry::LookupSpan};

use super::{settings::Settings, thread::runtime};
use crate::config::ConfigError;

/// A collector that is down loses spans, and holds nothing up for longer than this.
const EXPORT_TIMEOUT: Duration = Duration::from_secs(3);

static PROVIDER: OnceLock<SdkTracerProvider> = OnceLock::new();

/// The span of one call: a child of the span in its `traceparent` header, if it has one. What is
/// logged inside carries the trace's id, whether or not traces are exported.
pub fn call_span<B>(request: &Request<B>, caller: &Caller) -> Span {
    let method = request.uri().path().trim_start_matches('/');
    let span = tracing::info_span!("call", method, %caller, trace_id = Empty, otel.kind = "server");
    let parent = TraceContextPropagator::new().extract(&Headers(request.headers()));
    let mut trace = parent.span().span_context().clone();
    // This fails only when no traces are exported.
    if span.set_parent(parent).is_ok() {
        let context = span.context();
        context.span().update_name(method.to_owned());
        trace = context.span().span_context().clone();
    }
    if trace.is_valid() {
        span.record("trace_id", tracing::field::display(trace.trace_id()));
    }
    span
}

/// Sends the spans that are still waiting. It blocks; call it once, before the process exits.
pub fn flush() {
    if let Some(Err(error)) = PROVIDER
        .get()
        .map(|provider| provider.shutdown_with_timeout(EXPORT_TIMEOUT))
    {
        tracing::warn!(%error, "the last spans were not exported");
    }
}

pub(super) fn layer<S>(settings: &Settings) -> Result<Option<impl Layer<S> + use<S>>, ConfigError>
where
    S: Subscriber + for<'span> LookupSpan<'span>,
{
    if !(0.0..=1.0).contains(&settings.trace_ratio) {
        return Err(ConfigError::new(
            "telemetry.trace_ratio",
            "it must be from 0 to 1",
        ));
    }
    let Some(endpoint) = &settings.otlp_endpoint else {
        return Ok(None);
    };
    let _inside = runtime()?.enter();
    let exporter = SpanExporter::builder()
        .with_tonic()
        .with_channel(collector(endpoint, settings)?)
        .build()
        .map_err(|cause| ConfigError::new("telemetry.otlp_endpoint", cause))?;
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(InRuntime(exporter, runtime()?.handle().clone()))
        .with_sampler(Sampler::ParentBased(Box::new(Sampler::TraceIdRatioBased(
            settings.trace_ratio,
        ))))
        .with_resource(resource())
        .build();
    let tracer = PROVIDER.get_or_init(|| provider).tracer("glovebox");
    let layer = tracing_opentelemetry::layer()
        .with_tracer(tracer)
        .with_location(false)
        .with_threads(false);
    Ok(Some(layer.with_filter(
        Targets::new().with_target("glovebox", Level::INFO),
    )))
}

fn collector(address: &str, settings: &Settings) -> Result<Channel, ConfigError> {
    let invalid =
        |cause: &dyn std::fmt::Display| ConfigError::new("telemetry.otlp_endpoint", cause);
    let not_a_url = || {
        invalid(&format!(
            "{} is not http://HOST:PORT or https://HOST:PORT",
            text::quote(address)
        ))
    };
    let endpoint = Endpoint::from_shared(address.to_owned()).map_err(|_| not_a_url())?;
    let endpoint = match (endpoint.uri().scheme_str(), &settings.otlp_ca) {
        (Some("http"), None) => endpoint,
        (Some("https"), Some(ca)) => {
            let pem = std::fs::read(ca).map_err(|cause| ConfigError::new(ca.display(), cause))?;
            let pem = text::decode_settings(&pem)
                .map_err(|cause| ConfigError::new(ca.display(), cause))?;
            let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem));
            endpoint
                .tls_config(tls)
                .map_err(|cause| invalid(&text::error_chain(&cause)))?
        }
        (Some("http" | "https"), _) => {
            return Err(invalid(&"`https` and telemetry.otlp_ca go together"));
        }
        _ => return Err(not_a_url()),
    };
    Ok(endpoint
        .connect_timeout(EXPORT_TIMEOUT)
        .timeout(EXPORT_TIMEOUT)
        .connect_lazy())
}

/// The service is named after its program, unless the standard variable says otherwise.
fn resource() -> Resource {
    let program = std::env::current_exe().ok();
    let program = program.and_then(|path| Some(path.file_name()?.to_str()?.to_owned()));
    let name = std::env::var("OTEL_SERVICE_NAME").ok().or(program);
    Resource::builder()
        .with_service_name(name.unwrap_or_else(|| "glovebox".into()))
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .build()
}

/// The SDK exports from a plain thread, and the exporter's timers need a runtime.
#[derive(Debug)]
struct InRuntime(SpanExporter, tokio::runtime::Handle);

impl opentelemetry_sdk::trace::SpanExporter for InRuntime {
    async fn export(
        &self,
        batch: Vec<opentelemetry_sdk::trace::SpanData>,
    ) -> opentelemetry_sdk::error::OTelSdkResult {
        let exported = self.1.block_on(self.0.export(batch));
        exported.inspect_err(|error| tracing::warn!(%error, "cannot export spans"))
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}

struct Headers<'a>(&'a HeaderMap);

impl Extractor for Headers<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(|name| name.as_str()).collect()
    }
}
