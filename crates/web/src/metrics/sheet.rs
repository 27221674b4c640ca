//! Metrics that were read from the store, on their way to Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use sluza_domain::Total;

/// No value comes from a user, so none needs escaping.
pub(super) type Labels = Vec<(&'static str, String)>;

/// A metric's name and help.
pub(super) type Name = (&'static str, &'static str);

#[derive(Debug, Default)]
pub(super) struct Sheet {
    pub(super) gauges: BTreeMap<Name, BTreeMap<Labels, f64>>,
    pub(super) counters: BTreeMap<Name, BTreeMap<Labels, u64>>,
    pub(super) histograms: BTreeMap<Name, Histogram>,
}

#[derive(Debug)]
pub(super) struct Histogram {
    pub(super) bounds: &'static [i64],
    /// How many stored units make one that is shown.
    pub(super) unit: f64,
    /// Each series' totals, by their bounds.
    pub(super) series: BTreeMap<Labels, BTreeMap<i64, Total>>,
}

impl Sheet {
    /// Contexts that share a label are merged by `merge`.
    pub(super) fn gauge(&mut self, name: Name, labels: Labels, value: f64, merge: fn(f64, f64) -> f64) {
        let series = self.gauges.entry(name).or_default().entry(labels);
        series.and_modify(|other| *other = merge(*other, value)).or_insert(value);
    }

    pub(super) fn render(self) -> String {
        let (mut registry, mut text) = (Registry::with_prefix("sluza"), String::new());
        registry.register_collector(Box::new(self));
        prometheus_text::encode(&mut text, &registry).expect("writing to a string cannot fail");
        text
    }
}

impl Collector for Sheet {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        for ((name, help), series) in &self.gauges {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            series.iter().try_for_each(|(labels, value)| family.encode_family(labels)?.encode_gauge(value))?;
        }
        for ((name, help), series) in &self.counters {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Counter)?;
            for (labels, value) in series {
                family.encode_family(labels)?.encode_counter::<NoLabelSet, _, u64>(value, None)?;
            }
        }
        for ((name, help), Histogram { bounds, unit, series }) in &self.histograms {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
            for (labels, totals) in series {
                let count_at = |bound: &i64| totals.get(bound).map_or(0, |total| total.count as u64);
                let buckets: Vec<(f64, u64)> =
                    bounds.iter().map(|bound| (*bound as f64 / unit, count_at(bound))).collect();
                let sum = totals.values().map(|total| total.sum as f64).sum::<f64>() / unit;
                let count = totals.keys().map(count_at).sum();
                family.encode_family(labels)?.encode_histogram::<NoLabelSet>(sum, count, &buckets, None)?;
            }
        }
        Ok(())
    }
}
