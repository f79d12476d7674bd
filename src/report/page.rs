//! What a report says to a person, in what order. The terminal and Markdown forms only lay it out.

use super::wording::{count, number, percent, printable, range};
use super::{Group, Report, SUBJECT, WEAKEST_SUBJECTS};
use crate::benchmark::Average;
use crate::stats::Method;

pub(super) type Row = [String; 4];

/// Plain text throughout, with no control characters.
pub(super) struct Page {
    pub headline: String,
    pub facts: Vec<(&'static str, String)>,
    pub run: String,
    pub warnings: Vec<String>,
    /// The first row of each is its header.
    pub tables: Vec<Vec<Row>>,
    pub footnote: Option<&'static str>,
}

impl Page {
    pub fn new(report: &Report) -> Self {
        let groups = report.groups.values().flat_map(|groups| groups.values());
        let mut estimates = report.metrics.values().chain(groups.map(|group| &group.accuracy));
        let has_star = estimates.any(|estimate| estimate.method == Method::Wilson);
        Self {
            headline: printable(&headline(report)),
            facts: facts(report).into_iter().map(|(name, fact)| (name, printable(&fact))).collect(),
            run: printable(&report.run),
            warnings: report.warnings.iter().map(ToString::to_string).collect(),
            tables: tables(report),
            footnote: has_star
                .then_some("* Wilson interval: too few right or wrong answers for the bootstrap."),
        }
    }
}

fn headline(report: &Report) -> String {
    let name = &report.benchmark;
    let partial = if report.complete { "" } else { " (PARTIAL)" };
    match report.metrics.get("accuracy").zip(report.chance) {
        Some((accuracy, chance)) => format!(
            "{name}{partial}: {} right ({} {}); chance is {}",
            percent(accuracy.value),
            interval_name(report),
            range(accuracy),
            percent(chance)
        ),
        None => format!("{name}{partial}: {} predicted, none marked", count(report.items, "item")),
    }
}

fn interval_name(report: &Report) -> String {
    // Single precision hides the rounding error of the product.
    format!("{}% interval", (100.0 * report.intervals.confidence) as f32)
}

fn facts(report: &Report) -> Vec<(&'static str, String)> {
    let Report { split, protocol, shots, .. } = report;
    let form = if report.chat { "chat" } else { "plain" };
    let letters = |mass| format!("{} of the next token's probability", percent(mass));
    let facts = [
        ("Model", Some(report.model.clone())),
        ("Adapter", report.adapter.clone()),
        ("Items", Some(format!("{}, split {split}", items(report)))),
        ("Prompts", Some(format!("{protocol}, {shots}-shot, {form}"))),
        ("Average", averages(report)),
        ("Letters", report.letter_mass.map(letters)),
        ("Work", work(report)),
    ];
    facts.into_iter().filter_map(|(name, fact)| Some((name, fact?))).collect()
}

fn items(report: &Report) -> String {
    let mut text = number(report.items);
    if !report.complete {
        text += &format!(" of {}", number(report.planned_items));
    }
    if report.marked_items < report.items {
        text += &format!(", {} with a key", number(report.marked_items));
    }
    text
}

fn averages(report: &Report) -> Option<String> {
    let subjects = report.groups.get(SUBJECT).filter(|subjects| subjects.len() > 1)?.len();
    let (headline, other) = match report.average {
        Average::Micro => ("micro", "macro"),
        Average::Macro => ("macro", "micro"),
    };
    let estimate = &report.metrics[format!("accuracy_{other}").as_str()];
    let (subjects, value) = (count(subjects, "subject"), percent(estimate.value));
    Some(format!("{headline}, over {subjects}; {other} is {value} ({})", range(estimate)))
}

fn work(report: &Report) -> Option<String> {
    let work = &report.work;
    let mut text = format!(
        "{} of {} evaluated, in {:.1} s on {}",
        number(work.evaluated_tokens),
        count(work.requested_tokens, "token"),
        work.seconds,
        report.device
    );
    if work.items < report.items {
        let uncounted = count(report.items - work.items, "item");
        text += &format!(", not counting {uncounted} scored before an interruption");
    }
    (work.items > 0).then_some(text)
}

/// The weakest subjects, then each other dimension, then the remaining subjects.
fn tables(report: &Report) -> Vec<Vec<Row>> {
    let table = |heading: &str, groups: &indexmap::map::Slice<String, Group>| {
        let header = [printable(heading), "Items".into(), "Accuracy".into(), interval_name(report)];
        std::iter::once(header).chain(groups.iter().map(row)).collect()
    };
    let others = report.groups.iter().filter(|(dimension, _)| *dimension != SUBJECT);
    let mut tables: Vec<Vec<Row>> = Vec::new();
    for (dimension, groups) in others {
        // Such as C-Eval's `hard`, whose one group has the dimension's name.
        let is_subset = groups.keys().eq([dimension]);
        let heading = if is_subset { "Subset".to_owned() } else { format!("By {dimension}") };
        tables.push(table(&heading, groups.as_slice()));
    }
    match report.groups.get(SUBJECT) {
        Some(subjects) if subjects.len() > WEAKEST_SUBJECTS => {
            tables.insert(0, table("Weakest subjects", &subjects[..WEAKEST_SUBJECTS]));
            tables.push(table("Other subjects", &subjects[WEAKEST_SUBJECTS..]));
        }
        Some(subjects) => tables.insert(0, table("By subject", subjects.as_slice())),
        None => {}
    }
    tables
}

fn row((name, group): (&String, &Group)) -> Row {
    let name = group.title.as_ref().map_or_else(|| name.clone(), |title| format!("{name} {title}"));
    [printable(&name), number(group.items), percent(group.accuracy.value), range(&group.accuracy)]
}
