//! Differences, chances and verdicts as people read them.

use unicode_width::UnicodeWidthStr;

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

/// The names without the words that begin or end them all, such as `Q8_0` and `F16`.
pub(crate) fn distinctive<'a>(names: &[&'a String]) -> Vec<&'a str> {
    let is_gap = |character: char| "-:/ ".contains(character);
    let mut names: Vec<&str> = names.iter().map(|name| name.as_str()).collect();
    let cuts: [&dyn Fn(&'a str) -> Option<(&'a str, &'a str)>; 2] =
        [&|name| name.split_once(is_gap), &|name| {
            name.rsplit_once(is_gap).map(|(rest, word)| (word, rest))
        }];
    for cut in cuts {
        while let Some(parts) = names.iter().map(|name| cut(name)).collect::<Option<Vec<_>>>()
            && parts.iter().all(|(word, rest)| *word == parts[0].0 && !rest.is_empty())
        {
            names = parts.into_iter().map(|(_, rest)| rest).collect();
        }
    }
    names
}

/// The names as they head a table's rows: whole, unless that would take it past 80 columns.
pub(super) fn row_names<'a>(names: &[&'a String]) -> Vec<&'a str> {
    const ROOM: usize = 28;
    if names.iter().any(|name| name.width() > ROOM) {
        return distinctive(names);
    }
    names.iter().map(|name| name.as_str()).collect()
}

/// Such as `accuracy in hard`.
pub(crate) fn subject(scope: &Scope) -> String {
    let group = scope.group.iter().map(|group| format!(" in {group}"));
    scope.metric.to_owned() + &group.collect::<String>()
}

/// The share of the items that flipped either way.
pub(super) fn flipped(Agreement { flips, items, .. }: &Agreement) -> String {
    percent((flips.to_wrong + flips.to_right) as f64 / *items as f64)
}

pub(super) fn flips(agreement: &Agreement) -> String {
    let (to_wrong, to_right) = (agreement.flips.to_wrong, agreement.flips.to_right);
    let share = flipped(agreement);
    let kl = agreement.kl.map(|_| format!("; KL {}", kl(agreement))).unwrap_or_default();
    let (items, to_wrong, to_right) =
        (count(agreement.items, "item"), number(to_wrong), number(to_right));
    format!("{to_wrong} to wrong and {to_right} to right, {share} of {items}{kl}")
}

/// Such as `is 2.5 points worse`. It never lets "not significant" pass for "safe".
pub(super) fn standing(one: &Comparison) -> String {
    let [gap, most] = [one.loss(), one.no_worse_than].map(|size| amount(one.scope.kind, size));
    match one.significant {
        true if one.loss() > 0.0 => format!("is {gap} worse"),
        true => format!("is {gap} better"),
        false if one.no_worse_than > 0.0 => format!("may be up to {most} worse"),
        false => "is no worse".into(),
    }
}

/// The answer in one sentence.
pub(super) fn verdict(one: &Comparison) -> String {
    let Comparison { base, run, scope, .. } = one;
    let (what, p) = (subject(scope), p_value(one.p_adjusted));
    let significance = match one.significant {
        true => ", which is significant".into(),
        false => {
            let difference = signed(scope.kind, one.difference.value) + unit(scope.kind);
            format!("; the difference of {difference} is not significant")
        }
    };
    format!("{run} {} than {base} in {what}{significance} ({p})", standing(one))
}

pub(super) fn open_question(one: &Comparison) -> Option<String> {
    let (open, items) = (one.open?, number(one.scope.items));
    let (needed, gap) =
        (count(rounded_up(open.items_needed), "item"), amount(one.scope.kind, open.gap));
    Some(format!("about {needed}, not {items}, would settle a gap of {gap}"))
}
