//! The process's Prometheus metrics. Each service defines its own with these constructors.
//!
//! A label's value must come from the code or from the operator's configuration, never from a
//! request: a caller could otherwise fill the memory of this process and of Prometheus.

use std::{
    sync::{LazyLock, atomic::AtomicU64},
    time::Duration,
};

use parking_lot::Mutex;
use prometheus_client::{
    encoding::text,
    metrics::{counter, family::Family, gauge, histogram},
    registry::{Metric, Registry},
};

type Labels = Vec<(&'static str, String)>;
type Sampler = Box<dyn Fn() + Send>;

/// Histogram buckets in seconds, from the start of a pooled sandbox to the longest run.
pub const SECONDS: &[f64] = &[
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0,
    120.0, 300.0,
];

static REGISTRY: LazyLock<Mutex<Registry>> =
    LazyLock::new(|| Registry::with_prefix("glovebox").into());
static SAMPLERS: Mutex<Vec<Sampler>> = Mutex::new(Vec::new());

static SHARED: LazyLock<Shared> = LazyLock::new(|| {
    Gauge::new(
        "build_info",
        "Always 1; the label is the version",
        ["version"],
    )
    .set([env!("CARGO_PKG_VERSION")], 1.0);
    Shared {
        errors: Counter::new(
            "errors",
            "Calls that were refused or failed, by the reason in their status",
            ["reason"],
        ),
        certificate: Gauge::new(
            "certificate_expiry_timestamp_seconds",
            "When this service's certificate expires",
            [],
        ),
        ready: Gauge::new("ready", "1 while this service takes calls", []),
    }
});

struct Shared {
    errors: Counter<1>,
    certificate: Gauge<0>,
    ready: Gauge<0>,
}

/// A total that only grows, with `N` labels. `_total` is added to its name.
pub struct Counter<const N: usize>(Series<counter::Counter<f64, AtomicU64>, N>);

/// A present value, with `N` labels.
pub struct Gauge<const N: usize>(Series<gauge::Gauge<f64, AtomicU64>, N>);

/// A distribution, with `N` labels.
pub struct Histogram<const N: usize> {
    family: Family<Labels, histogram::Histogram, Buckets>,
    names: [&'static str; N],
}

struct Series<M, const N: usize> {
    family: Family<Labels, M>,
    names: [&'static str; N],
}

#[derive(Clone)]
struct Buckets(&'static [f64]);

impl<const N: usize> Counter<N> {
    pub fn new(name: &str, help: &str, names: [&'static str; N]) -> Self {
        Self(Series {
            family: register(name, help, Family::default()),
            names,
        })
    }

    pub fn increment(&self, values: [&str; N]) {
        self.add(values, 1.0);
    }

    /// Adding zero makes a series exist, so that Prometheus sees its first increase.
    pub fn add(&self, values: [&str; N], amount: f64) {
        self.0
            .family
            .get_or_create(&labels(self.0.names, values))
            .inc_by(amount);
    }
}

impl<const N: usize> Gauge<N> {
    pub fn new(name: &str, help: &str, names: [&'static str; N]) -> Self {
        Self(Series {
            family: register(name, help, Family::default()),
            names,
        })
    }

    pub fn set(&self, values: [&str; N], value: f64) {
        self.0
            .family
            .get_or_create(&labels(self.0.names, values))
            .set(value);
    }

    pub fn add(&self, values: [&str; N], amount: f64) {
        self.0
            .family
            .get_or_create(&labels(self.0.names, values))
            .inc_by(amount);
    }
}

impl<const N: usize> Histogram<N> {
    pub fn new(name: &str, help: &str, names: [&'static str; N], buckets: &'static [f64]) -> Self {
        Self {
            family: register(name, help, Family::new_with_constructor(Buckets(buckets))),
            names,
        }
    }

    pub fn observe(&self, values: [&str; N], value: f64) {
        self.family
            .get_or_create(&labels(self.names, values))
            .observe(value);
    }

    pub fn observe_time(&self, values: [&str; N], time: Duration) {
        self.observe(values, time.as_secs_f64());
    }
}

impl prometheus_client::metrics::family::MetricConstructor<histogram::Histogram> for Buckets {
    fn new_metric(&self) -> histogram::Histogram {
        histogram::Histogram::new(self.0.iter().copied())
    }
}

/// Calls `sample` before each scrape, to set gauges from state that is kept elsewhere.
pub fn on_scrape(sample: impl Fn() + Send + 'static) {
    SAMPLERS.lock().push(Box::new(sample));
}

/// Reports the expiry, in seconds since the Unix epoch, of the certificate in use at each scrape.
pub fn watch_certificate(expires: impl Fn() -> i64 + Send + 'static) {
    on_scrape(move || SHARED.certificate.set([], expires() as f64));
}

/// A protobuf enum's value as a label: `OUTCOME_MEMORY_LIMIT` becomes `memory_limit`.
pub fn enum_label(name: &'static str) -> String {
    name.split_once('_')
        .map_or(name, |(_, value)| value)
        .to_ascii_lowercase()
}

/// Counts a call in `glovebox_errors_total`.
pub fn count_error(reason: &str) {
    SHARED.errors.increment([reason]);
}

/// Every metric, in the OpenMetrics text format.
pub(super) fn render() -> Result<String, std::fmt::Error> {
    SHARED.ready.set([], super::readiness::is_ready().into());
    SAMPLERS.lock().iter().for_each(|sample| sample());
    let mut page = String::new();
    text::encode(&mut page, &REGISTRY.lock())?;
    Ok(page)
}

fn register<M: Metric + Clone>(name: &str, help: &str, metric: M) -> M {
    REGISTRY.lock().register(name, help, metric.clone());
    metric
}

fn labels<const N: usize>(names: [&'static str; N], values: [&str; N]) -> Labels {
    names.into_iter().zip(values.map(str::to_owned)).collect()
}
