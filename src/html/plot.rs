//! Plots as places from 0 to 100, which the template draws at any width.

use serde::Serialize;

use crate::marking::Metric;
use crate::stats::Estimate;

/// At most about so many steps lie between an axis's ends.
const STEPS: f64 = 5.0;

#[derive(Clone, Serialize)]
pub(super) struct Axis {
    low: f64,
    high: f64,
    ticks: Vec<(f64, String)>,
}

/// How an axis writes its numbers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    /// They are multiplied by this, and followed by that.
    Scaled(f64, &'static str),
    Whole,
}

impl Unit {
    pub const PERCENT: Self = Self::Scaled(100.0, "%");

    pub fn of(metric: Metric) -> Self {
        if metric.is_fraction() { Self::PERCENT } else { Self::Scaled(1.0, "") }
    }

    /// A difference of fractions is in points.
    pub fn of_difference(metric: Metric) -> Self {
        Self::Scaled(if metric.is_fraction() { 100.0 } else { 1.0 }, "")
    }
}

impl Axis {
    /// Between round numbers that hold all the values.
    pub fn around(values: impl IntoIterator<Item = f64>, unit: Unit) -> Self {
        let values = values.into_iter().filter(|value| value.is_finite());
        let ends = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (least, most) = ends.unwrap_or((0.0, 1.0));
        let (factor, suffix, finest) = match unit {
            Unit::Scaled(factor, suffix) => (factor, suffix, 1e-4 * most.abs().max(1.0)),
            Unit::Whole => (1.0, "", 1.0),
        };
        let rough = ((most - least) / STEPS).max(finest);
        let power = 10_f64.powf(rough.log10().floor());
        let multiple = [1.0, 2.0, 5.0].into_iter().find(|times| times * power >= rough * 0.999);
        let step = multiple.unwrap_or(10.0) * power;
        // The slack keeps rounding error from adding a step past 100%.
        let first = (least / step + 1e-9).floor() as i64;
        let last = ((most / step - 1e-9).ceil() as i64).max(first + 1);
        let mut axis =
            Self { low: first as f64 * step, high: last as f64 * step, ticks: Vec::new() };
        let decimals = (-(step * factor).log10() - 1e-9).ceil().max(0.0) as usize;
        let tick = |value: f64| match value * factor {
            huge if huge.abs() >= 1e7 => (axis.at(value), format!("{huge:.1e}")),
            shown => (axis.at(value), format!("{shown:.decimals$}{suffix}")),
        };
        axis.ticks = (first..=last).map(|count| tick(count as f64 * step)).collect();
        axis
    }

    pub fn at(&self, value: f64) -> f64 {
        (1e4 * ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)).round() / 100.0
    }
}

/// Estimates one above another, each with its interval.
#[derive(Serialize)]
pub(super) struct Forest {
    axis: Axis,
    rows: Vec<Row>,
}

#[derive(Default, Serialize)]
pub(super) struct Row {
    /// Of this row and those after it.
    pub heading: String,
    pub label: String,
    pub detail: String,
    pub value: String,
    pub range: String,
    /// The low end, the value and the high end.
    pub span: [f64; 3],
    /// What it is to be told from, such as chance.
    pub mark: Option<f64>,
    /// `good` or `bad`, for a significant difference.
    pub tone: &'static str,
    /// The item browser's name for its items.
    pub group: Option<String>,
}

pub(super) fn span(estimate: &Estimate) -> [f64; 3] {
    [estimate.low, estimate.value, estimate.high]
}

impl Forest {
    /// Its axis also holds the values in `also`.
    pub fn new(mut rows: Vec<Row>, unit: Unit, also: &[f64]) -> Self {
        let values = rows.iter().flat_map(|row| row.span.into_iter().chain(row.mark));
        let axis = Axis::around(values.chain(also.iter().copied()), unit);
        for row in &mut rows {
            (row.span, row.mark) =
                (row.span.map(|end| axis.at(end)), row.mark.map(|at| axis.at(at)));
        }
        Self { axis, rows }
    }
}

/// A label with one bar, or with two to set side by side. Each is a share and its words.
#[derive(Default, Serialize)]
pub(super) struct Bar {
    pub label: String,
    pub advice: &'static str,
    pub shares: Vec<(f64, String)>,
    /// The item browser's name for its items.
    pub cause: Option<crate::cases::Cause>,
}

/// Points between two axes.
#[derive(Serialize)]
pub(super) struct Chart {
    x: Axis,
    y: Axis,
    x_title: String,
    points: Vec<Point>,
    is_joined: bool,
    /// The heights of a dashed line at the left and at the right.
    guide: [f64; 2],
}

#[derive(Default, Serialize)]
pub(super) struct Point {
    pub x: f64,
    /// The low end, the value and the high end.
    pub span: [f64; 3],
    pub label: String,
    pub tip: String,
}

impl Chart {
    pub fn new(
        mut points: Vec<Point>,
        (x, x_title): (Axis, &str),
        unit: Unit,
        guide: [f64; 2],
    ) -> Self {
        let y = Axis::around(points.iter().flat_map(|point| point.span).chain(guide), unit);
        points.sort_by(|a, b| a.x.total_cmp(&b.x));
        // A page's heights count from the top.
        let height = |value| 100.0 - y.at(value);
        for point in &mut points {
            (point.x, point.span) = (x.at(point.x), point.span.map(height));
        }
        let guide = guide.map(height);
        Self { x, y, x_title: x_title.into(), points, is_joined: false, guide }
    }

    pub fn joined(self) -> Self {
        Self { is_joined: true, ..self }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ticks_are_round_numbers() {
        let labels = |values: [f64; 2], unit| {
            Vec::from_iter(Axis::around(values, unit).ticks.into_iter().map(|(_, text)| text))
                .join(" ")
        };
        assert_eq!(labels([0.0, 1.0], Unit::PERCENT), "0% 20% 40% 60% 80% 100%");
        assert_eq!(labels([-0.011, 0.004], Unit::Scaled(100.0, "")), "-1.5 -1.0 -0.5 0.0 0.5");
        assert_eq!(labels([0.0, 2.0], Unit::Whole), "0 1 2");
    }

    proptest! {
        #[test]
        fn an_axis_holds_its_values_in_few_ticks(least in -1e6..1e6, width in 0.0..1.0, power in -9..9) {
            let most: f64 = least + width * 10_f64.powi(power);
            let axis = Axis::around([least, most], Unit::Scaled(1.0, ""));
            let slack = 1e-6 * (axis.high - axis.low);
            prop_assert!(axis.low <= least + slack && most - slack <= axis.high);
            prop_assert!((2..=8).contains(&axis.ticks.len()));
        }
    }
}
