//! The tables of a page. The first row of each is its header.

use super::page::{BEFORE_TITLE, Row};
use super::wording::{
    figure, interval_name, metric_name, number, percent, printable, range, range_of,
};
use super::{Class, Group, Report, SUBJECT, WEAKEST_SUBJECTS};
use crate::benchmark::Check;
use crate::marking::Metric;
use crate::stats::Estimate;

/// The method's own metrics, the weakest subjects, each other dimension, the remaining subjects.
pub(super) fn tables(report: &Report) -> Vec<Vec<Row>> {
    let table = |heading: &str, groups: &indexmap::map::Slice<String, Group>| {
        let figure = match Metric::named(report.headline) {
            Some(Metric::Points) => "Points",
            Some(Metric::RougeL) => "ROUGE-L",
            _ => "Accuracy",
        };
        let header =
            [printable(heading), "Items".into(), figure.into(), interval_name(&report.intervals)];
        std::iter::once(header).chain(groups.iter().map(row)).collect()
    };
    let others = report.groups.iter().filter(|(dimension, _)| *dimension != SUBJECT);
    let mut tables: Vec<Vec<Row>> = Vec::new();
    for (dimension, groups) in others {
        tables.push(table(&heading(dimension, groups), groups.as_slice()));
    }
    match report.groups.get(SUBJECT) {
        Some(subjects) if subjects.len() > WEAKEST_SUBJECTS => {
            tables.insert(0, table("Weakest subjects", &subjects[..WEAKEST_SUBJECTS]));
            tables.push(table("Other subjects", &subjects[WEAKEST_SUBJECTS..]));
        }
        Some(subjects) => tables.insert(0, table("By subject", subjects.as_slice())),
        None => {}
    }
    own_tables(report).into_iter().chain(tables).collect()
}

pub(crate) fn heading(dimension: &str, groups: &indexmap::IndexMap<String, Group>) -> String {
    // Such as C-Eval's `hard`, whose one group has the dimension's name.
    if groups.keys().eq([dimension]) { "Subset".into() } else { format!("By {dimension}") }
}

/// Those of the method's own metrics.
pub(crate) fn own_tables(report: &Report) -> Vec<Vec<Row>> {
    let overlap =
        [Metric::ExactMatch].into_iter().chain(Metric::OF_OVERLAP).chain([Metric::Perplexity]);
    let overlap = overlap.filter(|_| report.scoring.check == Some(Check::Overlap));
    let passes = Metric::all().filter(|metric| matches!(metric, Metric::PassAt(_)));
    let own = [
        present(report, "Against the references", overlap),
        present(report, "Tests", passes),
        metrics(report, "Cyclic orders", &Metric::OF_ORDERS, report.marked_items),
        metrics(report, "Multi-select", &Metric::OF_SETS, report.multi_select_items),
        metrics(report, "By normalization", &Metric::NORMALIZED, report.marked_items),
    ];
    own.into_iter().flatten().collect()
}

fn row((name, group): (&String, &Group)) -> Row {
    let title = group.title.iter().map(|title| format!("{BEFORE_TITLE}{}", printable(title)));
    let name = printable(name) + &title.collect::<String>();
    let estimate = group.headline();
    [name, number(group.items), percent(estimate.value), range(estimate)]
}

/// A table of those of the metrics that the report has.
fn present(report: &Report, heading: &str, all: impl Iterator<Item = Metric>) -> Option<Vec<Row>> {
    let found: Vec<_> = all.filter(|metric| report.metrics.contains_key(metric.name())).collect();
    metrics(report, heading, &found, report.marked_items).filter(|_| !found.is_empty())
}

fn metrics(report: &Report, heading: &str, metrics: &[Metric], items: usize) -> Option<Vec<Row>> {
    let header = [heading.into(), "Items".into(), "Mean".into(), interval_name(&report.intervals)];
    let row = |&metric: &Metric| {
        let estimate = report.metrics.get(metric.name())?;
        let name = metric_name(metric);
        Some([name, number(items), figure(metric, estimate.value), range_of(metric, estimate)])
    };
    std::iter::once(Some(header)).chain(metrics.iter().map(row)).collect()
}

/// For a classification set, each class's figures and the confusion matrix.
pub(super) fn matrices(report: &Report) -> Vec<Vec<Vec<String>>> {
    if report.classes.is_empty() {
        return Vec::new();
    }
    let cell = |estimate: Option<Estimate>| {
        estimate.map_or("-".into(), |found| format!("{} ({})", percent(found.value), range(&found)))
    };
    let name = |at: usize, name: &str| format!("{} {}", at + 1, printable(name));
    let scores = |(at, (label, class)): (usize, (&String, &Class))| {
        let f1 = class.f1.map_or("-".into(), percent);
        vec![
            name(at, label),
            number(class.items as usize),
            cell(class.precision),
            cell(class.recall),
            f1,
        ]
    };
    let counts = |(at, (label, class)): (usize, (&String, &Class))| {
        let counts = class.predicted.values().map(|&count| number(count as usize));
        std::iter::once(name(at, label)).chain(counts).collect()
    };
    let classes = || report.classes.iter().enumerate();
    let header = ["Class", "Items", "Precision", "Recall", "F1"].map(String::from).into();
    // Numbers head the columns, as many classes' names would not fit.
    let numbers =
        std::iter::once("Key, by prediction".into()).chain(classes().map(|(at, _)| number(at + 1)));
    vec![
        std::iter::once(header).chain(classes().map(scores)).collect(),
        std::iter::once(numbers.collect()).chain(classes().map(counts)).collect(),
    ]
}
