//! Differences, chances and verdicts as people read them.

use super::{Agreement, Comparison, Scope};
use crate::marking::Metric;
use crate::report::wording::{count, decimal, number, percent};
use crate::stats::Estimate;

/// A fraction in points, with a second decimal where one would hide most of it.
fn size(kind: Metric, value: f64) -> String {
    match value.abs() {
        size if kind.is_fraction() && size < 0.00995 => format!("{:.2}", 100.0 * size),
        size => decimal(kind, size),
    }
}

fn unit(kind: Metric) -> &'static str {
    if kind.is_fraction() { " points" } else { "" }
}

/// Such as `2.5 points`, without its sign.
pub(super) fn amount(kind: Metric, value: f64) -> String {
    size(kind, value) + unit(kind)
}

pub(crate) fn signed(kind: Metric, value: f64) -> String {
    let size = size(kind, value);
    let is_zero = size.trim_matches(['0', '.']).is_empty();
    format!(
        "{}{size}",
        if is_zero {
            ""
        } else if value < 0.0 {
            "-"
        } else {
            "+"
        }
    )
}

pub(crate) fn ends(kind: Metric, estimate: &Estimate) -> String {
    format!("{} to {}", signed(kind, estimate.low), signed(kind, estimate.high))
}

pub(super) fn chance(p: f64) -> String {
    if p < 0.001 { "< 0.001".into() } else { format!("{p:.3}") }
}

pub(super) fn p_value(p: f64) -> String {
    format!("p {}{}", if p < 0.001 { "" } else { "= " }, chance(p))
}

pub(super) fn kl(agreement: &Agreement) -> String {
    match agreement.kl {
        None => "-".into(),
        Some(kl) if kl == 0.0 || kl >= 1e-3 => format!("{kl:.4}"),
        Some(kl) => format!("{kl:.1e}"),
    }
}

/// To two digits, which is all that an estimate of a sample's size is good for.
pub(super) fn rounded_up(items: u64) -> usize {
    let step = 10_u64.pow(items.max(10).ilog10() - 1);
    items.div_ceil(step).saturating_mul(step) as usize
}

/// Such as `accuracy in hard`.
pub(crate) fn subject(scope: &Scope) -> String {
    let group = scope.group.iter().map(|group| format!(" in {group}"));
    scope.metric.to_owned() + &group.collect::<String>()
}

pub(super) fn flips(agreement: &Agreement) -> String {
    let (to_wrong, to_right) = (agreement.flips.to_wrong, agreement.flips.to_right);
    let share = percent((to_wrong + to_right) as f64 / agreement.items as f64);
    let kl = agreement.kl.map(|_| format!("; KL {}", kl(agreement))).unwrap_or_default();
    let (items, to_wrong, to_right) =
        (count(agreement.items, "item"), number(to_wrong), number(to_right));
    format!("{to_wrong} to wrong and {to_right} to right, {share} of {items}{kl}")
}

/// The answer in one sentence, which never lets "not significant" pass for "safe".
pub(super) fn verdict(one: &Comparison) -> String {
    let Comparison { base, run, scope, .. } = one;
    let (kind, what, p) = (scope.kind, subject(scope), p_value(one.p_adjusted));
    if one.significant {
        let (gap, way) =
            (amount(kind, one.loss()), if one.loss() > 0.0 { "worse" } else { "better" });
        return format!("{run} is {gap} {way} than {base} in {what}, which is significant ({p})");
    }
    let (most, way) =
        (amount(kind, one.no_worse_than), if kind.is_fraction() { "below" } else { "above" });
    format!(
        "{run} is no worse than {most} {way} {base} in {what}; the difference of {}{} is not \
         significant ({p})",
        signed(kind, one.difference.value),
        unit(kind)
    )
}

pub(super) fn open_question(one: &Comparison) -> Option<String> {
    let (open, items) = (one.open?, number(one.scope.items));
    let (needed, gap) =
        (count(rounded_up(open.items_needed), "item"), amount(one.scope.kind, open.gap));
    Some(format!("about {needed}, not {items}, would settle a gap of {gap}"))
}
