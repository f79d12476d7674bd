//! Numbers and users' text as people read them.

use indicatif::HumanCount;

use crate::marking::Metric;
use crate::stats::{Estimate, Intervals, Method};

pub(crate) fn percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

/// In percent if the metric is a fraction.
pub(crate) fn figure(metric: Metric, value: f64) -> String {
    if metric.is_fraction() { percent(value) } else { decimal(metric, value) }
}

pub(crate) fn decimal(metric: Metric, value: f64) -> String {
    match metric {
        Metric::Perplexity | Metric::BitsPerByte => format!("{value:.4}"),
        _ if metric.is_fraction() => format!("{:.1}", 100.0 * value),
        _ => format!("{value:.2}"),
    }
}

pub(crate) fn metric_name(metric: Metric) -> String {
    match metric {
        Metric::Circular => "right in every order".into(),
        Metric::BertScore => "BERTScore".into(),
        Metric::Bleu | Metric::Rouge1 | Metric::Rouge2 | Metric::RougeL => {
            metric.name().replace("rouge", "rouge-").to_uppercase()
        }
        _ => metric.name().trim_start_matches("accuracy_").replace('_', " "),
    }
}

pub(crate) fn interval_name(intervals: &Intervals) -> String {
    // Single precision hides the rounding error of the product.
    format!("{}% interval", (100.0 * intervals.confidence) as f32)
}

/// The interval's ends in percent, starred where they are Wilson's.
pub(crate) fn range(estimate: &Estimate) -> String {
    range_of(Metric::Accuracy, estimate)
}

pub(crate) fn range_of(metric: Metric, estimate: &Estimate) -> String {
    let star = if estimate.method == Method::Wilson { "*" } else { "" };
    format!("{} to {}{star}", decimal(metric, estimate.low), decimal(metric, estimate.high))
}

pub(crate) fn number(count: usize) -> String {
    HumanCount(count as u64).to_string()
}

/// Such as `1 item` or `1,346 items`.
pub(crate) fn count(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// Spells out control characters, which would break a line or command a terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
