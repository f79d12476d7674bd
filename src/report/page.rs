//! What a report says to a person, in what order. The terminal and Markdown forms only lay it out.

use super::wording::{
    count, figure, interval_name, metric_name, number, percent, printable, range, range_of,
};
use super::{
    Calibration, Group, MACRO_F1, Report, SUBJECT, figures, markdown, position, sweep, table,
    written,
};
use crate::benchmark::{Average, MultiMethod, Normalization, Style, Subset};
use crate::marking::Metric;
use crate::stats::Method;

pub(crate) type Row = [String; 4];
/// In a row's first cell, it parts a subject's name from its title. No user's text has one.
pub(super) const BEFORE_TITLE: char = '\t';

/// Something to tell a person, as plain text with no control characters.
pub struct Page {
    pub(crate) headline: String,
    pub(crate) facts: Vec<(&'static str, String)>,
    /// Directories, each with a label.
    pub(crate) runs: Vec<(&'static str, String)>,
    pub(crate) warnings: Vec<String>,
    /// The first row of each is its header.
    pub(super) tables: Vec<Vec<Row>>,
    /// Tables with columns of their own.
    pub(crate) matrices: Vec<Vec<Vec<String>>>,
    /// More of those, which follow the others.
    pub(super) appendix: Vec<Vec<Vec<String>>>,
    pub(crate) footnote: Option<&'static str>,
}

impl Page {
    /// Takes users' text as it is, and leaves out empty matrices.
    pub(crate) fn of(
        headline: &str,
        mut facts: Vec<(&'static str, String)>,
        mut runs: Vec<(&'static str, String)>,
        mut warnings: Vec<String>,
        mut matrices: Vec<Vec<Vec<String>>>,
    ) -> Self {
        matrices.retain(|rows| !rows.is_empty());
        let labelled = facts.iter_mut().chain(&mut runs).map(|(_, text)| text);
        for text in labelled.chain(&mut warnings).chain(matrices.iter_mut().flatten().flatten()) {
            *text = printable(text);
        }
        let headline = printable(headline);
        Self {
            headline,
            facts,
            runs,
            warnings,
            tables: Vec::new(),
            matrices,
            appendix: Vec::new(),
            footnote: None,
        }
    }

    /// Text for a terminal. Only a wide matrix takes more than 80 columns.
    pub fn to_table(&self) -> String {
        table::render(self)
    }

    pub fn to_markdown(&self) -> String {
        markdown::render(self)
    }

    pub fn new(report: &Report) -> Self {
        let groups = report.groups.values().flat_map(|groups| groups.values());
        let estimates = report.metrics.values().chain(groups.map(Group::headline));
        let classes = report.classes.values().flat_map(|class| [&class.precision, &class.recall]);
        let corrected = report.corrections.values().map(|corrected| &corrected.accuracy);
        let mut estimates = estimates.chain(classes.flatten()).chain(corrected);
        let seeds = report.sweep.as_ref().and_then(sweep::Sweep::table);
        let matrices =
            seeds.into_iter().chain(position::tables(report)).chain(figures::matrices(report));
        let has_star = estimates.any(|estimate| estimate.method == Method::Wilson);
        let runs = vec![("Run", report.run.clone())];
        let warnings = report.warnings.iter().map(ToString::to_string).collect();
        Self {
            tables: figures::tables(report),
            appendix: report.calibration.iter().map(Calibration::table).collect(),
            footnote: has_star
                .then_some("* Wilson interval: too few answers, or too alike, for the bootstrap."),
            ..Self::of(&headline(report), facts(report), runs, warnings, matrices.collect())
        }
    }
}

/// The benchmark's, marked unless the score is of all of it.
pub(crate) fn name(report: &Report) -> String {
    let subset = if report.subset.is_some() { " (subset)" } else { "" };
    let partial = if report.complete { "" } else { " (PARTIAL)" };
    format!("{}{subset}{partial}", report.benchmark)
}

fn headline(report: &Report) -> String {
    let name = name(report);
    let Some((metric, estimate)) =
        Metric::named(report.headline).zip(report.metrics.get(report.headline))
    else {
        return match report.text {
            Some(_) => format!("{name}: too little is scored for a perplexity"),
            None if report.items == 0 => format!("{name}: no item is scored yet"),
            None if report.written.is_some() => {
                format!("{name}: {} answered, none marked", count(report.items, "item"))
            }
            None => format!("{name}: {} predicted, none marked", count(report.items, "item")),
        };
    };
    let value = figure(metric, estimate.value);
    let interval = format!("({} {})", interval_name(&report.intervals), range_of(metric, estimate));
    let over = sweep::qualifier(report);
    match (report.points, report.chance) {
        (Some(points), _) => {
            // Single precision hides the rounding error of the sums.
            let [earned, possible] = [points.earned, points.possible].map(|sum| sum as f32);
            format!("{name}: {earned} of {possible} points, {value}{over} {interval}")
        }
        (None, Some(chance)) => {
            format!("{name}: {value} right{over} {interval}; chance is {}", percent(chance))
        }
        (None, None) if metric == Metric::Accuracy => {
            format!("{name}: {value} right{over} {interval}")
        }
        (None, None) => format!("{name}: {} {value}{over} {interval}", metric_name(metric)),
    }
}

fn facts(report: &Report) -> Vec<(&'static str, String)> {
    let Report { split, protocol, shots, .. } = report;
    let form = if report.chat { "chat" } else { "plain" };
    let letters = |mass| format!("{} of the next token's probability", percent(mass));
    let estimate = |name: &str, metric| {
        let found = report.metrics.get(name)?;
        Some(format!("{} ({})", figure(metric, found.value), range_of(metric, found)))
    };
    let accuracy = estimate("accuracy", Metric::Accuracy).filter(|_| report.points.is_some());
    let accuracy = accuracy.zip(report.chance);
    let bits = estimate(Metric::BitsPerByte.name(), Metric::BitsPerByte);
    let first_only =
        if sweep::qualifier(report).is_empty() { "" } else { ", in the first prompts" };
    let is_exam = report.text.is_none();
    let prompts = match report.scoring.is_imported() {
        true => "not known: the answers were generated elsewhere".into(),
        false => format!("{protocol}, {shots}-shot, {form}"),
    };
    let facts = [
        ("Model", Some(report.model.clone())),
        ("Adapter", report.adapter.clone()),
        ("Items", is_exam.then(|| format!("{}, split {split}", items(report)))),
        ("Text", text(report)),
        ("Subset", report.subset.as_ref().map(|subset| selection(subset, is_exam))),
        ("Prompts", is_exam.then_some(prompts)),
    ];
    let methods: Vec<_> =
        written::method(report.scoring).into_iter().chain(method(report)).collect();
    let figures = [
        ("Method", Some(methods.join("; ")).filter(|text| !text.is_empty())),
        ("Marking", adaptation(report)),
        (
            "Right",
            accuracy.map(|(found, chance)| format!("{found}; chance is {}", percent(chance))),
        ),
        ("Bits", bits.map(|found| format!("{found} per byte"))),
        ("Macro F1", estimate(MACRO_F1, Metric::Accuracy).map(|found| found + first_only)),
        ("Average", averages(report).filter(|_| report.headline == "accuracy")),
        ("Letters", report.letter_mass.map(letters)),
        ("Sureness", report.calibration.as_ref().map(Calibration::fact)),
        ("Work", work(report)),
    ];
    let facts = facts
        .into_iter()
        .chain(super::leaks::facts(report))
        .chain(sweep::facts(report))
        .chain(written::facts(report))
        .chain(figures);
    facts.filter_map(|(name, fact)| Some((name, fact?))).collect()
}

fn text(report: &Report) -> Option<String> {
    let text = report.text.as_ref()?;
    let (bytes, tokens) = (count(text.size.bytes, "byte"), count(text.size.tokens, "token"));
    Some(format!("{bytes}; {} of {tokens} scored", number(text.scored_tokens)))
}

fn selection(subset: &Subset, is_exam: bool) -> String {
    let limit = subset.limit.map(|limit| match is_exam {
        true => format!("the first {} of each subject", count(limit, "item")),
        false => format!("the first {}", count(limit, "window")),
    });
    let subjects =
        (!subset.subjects.is_empty()).then(|| format!("only {}", subset.subjects.join(", ")));
    let parts: Vec<String> = [subjects, limit].into_iter().flatten().collect();
    format!("{}; not the score of the whole", parts.join("; "))
}

fn method(report: &Report) -> Option<String> {
    let scoring = report.scoring;
    let per = match scoring.normalization {
        None | Some(Normalization::None) => "",
        Some(Normalization::Characters) => ", per character",
        Some(Normalization::Bytes) => ", per byte",
        Some(Normalization::Tokens) => ", per token",
    };
    Some(match scoring.style() {
        Style::Cloze => format!("the log-probability of each option's text{per}"),
        Style::Labels => format!("the log-probability of each label{per}"),
        Style::Perplexity => {
            format!("{} windows of {}", report.protocol, count(scoring.window?, "token"))
        }
        Style::Generate => {
            let bert = report.bertscore.as_ref()?;
            format!("BERTScore by layer {} of {}", bert.layer, bert.model.name)
        }
        Style::Letters => match scoring.multi? {
            MultiMethod::Sets => "multi-select by the likeliest answer set".into(),
            MultiMethod::YesNo => "multi-select by yes or no to each option".into(),
            MultiMethod::Threshold => {
                let fitted =
                    report.fitted.map(|fit| format!("fitted on {}", count(fit.items, "dev item")));
                let origin = fitted.unwrap_or("fixed beforehand".into());
                format!("multi-select by a threshold of {}, {origin}", scoring.threshold?)
            }
        },
    })
}

fn adaptation(report: &Report) -> Option<String> {
    let text = "logitmark's adaptation: the exam's points for answers read from probabilities, \
                which do not compare with scores of generated answers";
    report.points.filter(|_| report.scoring.check.is_none()).map(|_| text.into())
}

fn items(report: &Report) -> String {
    let mut text = number(report.items);
    if report.items < report.planned_items {
        text += &format!(" of {}", number(report.planned_items));
    }
    if report.whole_items < report.items {
        text += &format!(" answers to {}", count(report.whole_items, "whole item"));
    }
    if report.marked_items < report.items && !report.scoring.needs_no_key() {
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
    let estimate = report.metrics.get(format!("accuracy_{other}").as_str())?;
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
    if work.items < report.records {
        let unit = if report.records > report.items { "prompt" } else { "item" };
        let uncounted = count(report.records - work.items, unit);
        text += &format!(", not counting {uncounted} scored before an interruption");
    }
    (work.items > 0).then_some(text)
}
