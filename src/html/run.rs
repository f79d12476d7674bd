//! One run's section: the score and its warnings first, and then what lies behind them.

use anyhow::Result;

use super::items::Browser;
use super::plot::{Axis, Bar, Chart, Forest, Point, Row, Unit, span};
use super::{Card, Document, Part, Score, Section, command, facts};
use crate::cases::{Cases, Cause, Tally};
use crate::marking::{self, ItemValue, Metric};
use crate::record::Run;
use crate::report::wording::{
    count, figure, interval_name, metric_name, number, percent, printable, range_of,
};
use crate::report::{Bin, Group, Letter, Page, Report, SUBJECT, figures, name, qualifier};
use crate::stats::Tally as Count;

impl Document {
    pub fn add_run(&mut self, run: &Run, report: &Report) -> Result<()> {
        let cases = Cases::of(&[run])?;
        let items = Browser::of(&cases, &[&report.model])?;
        self.sections.push(Section { items, ..section(&cases[0], report) });
        Ok(())
    }
}

/// Without the item browser.
pub(super) fn section(cases: &Cases, report: &Report) -> Section {
    let (page, metric) = (Page::new(report), Metric::headline(cases.run));
    let own = figures::own_tables(report).into_iter();
    let own = own.map(|rows| rows.into_iter().map(Vec::from).collect());
    // The seeds have a plot instead.
    let tables = own.chain(page.matrices.iter().filter(|rows| rows[0][0] != "Seed").cloned());
    let plots = [
        weakest(report, metric),
        passages(cases.run, report),
        causes(cases),
        letters(report),
        groups(report, metric),
        reliability(report),
        seeds(report, metric),
    ];
    let mut cards: Vec<Card> = plots.into_iter().flatten().chain(tables.map(Card::table)).collect();
    cards.extend(subjects(report, metric));
    let mut score = score(report, metric);
    match &mut score {
        Some(score) if page.warnings.is_empty() => score.facts = facts(&page),
        _ => cards.push(Card::new("Details", "", Part::Facts(facts(&page)))),
    }
    cards.push(command::card(cases.run));
    Section {
        name: printable(&format!("{} on {}", report.model, name(report))),
        headline: page.headline,
        score,
        warnings: page.warnings,
        cards,
        ..Section::default()
    }
}

fn score(report: &Report, metric: Metric) -> Option<Score> {
    let estimate = report.metrics.get(report.headline)?;
    let chance = chance(report.chance, metric);
    let row = Row { span: span(estimate), mark: chance, ..Row::default() };
    let whole: &[f64] = if metric.is_fraction() { &[0.0, 1.0] } else { &[] };
    let beside = report.points.and(report.metrics.get(Metric::Accuracy.name()));
    let lines = [
        Some(format!("{} {}", interval_name(&report.intervals), range_of(metric, estimate))),
        report.points.map(|all| format!("{} of {} points", all.earned as f32, all.possible as f32)),
        beside.map(|accuracy| format!("{} right", percent(accuracy.value))),
        report.chance.map(|chance| format!("chance is {}", percent(chance))),
        report.text.is_none().then(|| count(report.items, "item") + &qualifier(report)),
        report.contamination.as_ref().and_then(|found| {
            let clean = figure(metric, found.clean.metrics.get(report.headline)?.value);
            Some(format!("{clean} without {}", count(found.leaked.items, "leaked item")))
        }),
    ];
    Some(Score {
        value: figure(metric, estimate.value),
        metric: if metric == Metric::Points { "of the points".into() } else { metric_name(metric) },
        lines: lines.into_iter().flatten().collect(),
        scale: Forest::new(vec![row], Unit::of(metric), whole),
        facts: Vec::new(),
    })
}

/// Chance is an accuracy, and no measure of another figure.
fn chance(chance: impl Into<Option<f64>>, metric: Metric) -> Option<f64> {
    chance.into().filter(|&chance| metric == Metric::Accuracy && chance > 0.0)
}

fn row(dimension: &str, (name, group): (&String, &Group), metric: Metric) -> Row {
    let estimate = group.headline();
    let title = group.title.iter().map(|title| format!("{} · ", printable(title)));
    Row {
        label: printable(name),
        detail: String::from_iter(title) + &count(group.items, "item"),
        value: figure(metric, estimate.value),
        range: range_of(metric, estimate),
        span: span(estimate),
        mark: chance(group.chance, metric),
        group: Some(format!("{dimension}={name}")),
        ..Row::default()
    }
}

fn forest(title: &str, rows: Vec<Row>, report: &Report, metric: Metric) -> Card {
    let marks =
        if rows.iter().any(|row| row.mark.is_some()) { "; the upright mark is chance" } else { "" };
    let note = format!("Each line is a {}{marks}.", interval_name(&report.intervals));
    Card::new(title, note, Part::Forest(Forest::new(rows, Unit::of(metric), &[])))
}

fn subject_rows(report: &Report, metric: Metric) -> Vec<Row> {
    report.groups.get(SUBJECT).into_iter().flatten().map(|one| row(SUBJECT, one, metric)).collect()
}

fn weakest(report: &Report, metric: Metric) -> Option<Card> {
    let (mut rows, most) = (subject_rows(report, metric), report.weakest_subjects.len());
    let title = if rows.len() > most { "Weakest subjects" } else { "Subjects, the weakest first" };
    rows.truncate(most);
    (rows.len() > 1).then(|| forest(title, rows, report, metric))
}

fn subjects(report: &Report, metric: Metric) -> Option<Card> {
    let rows = subject_rows(report, metric);
    (rows.len() > report.weakest_subjects.len())
        .then(|| forest("All subjects", rows, report, metric).wide())
}

fn groups(report: &Report, metric: Metric) -> Option<Card> {
    let mut rows = Vec::new();
    for (dimension, groups) in report.groups.iter().filter(|(dimension, _)| *dimension != SUBJECT) {
        let first = rows.len();
        rows.extend(groups.iter().map(|group| row(dimension, group, metric)));
        rows[first].heading = printable(&figures::heading(dimension, groups));
    }
    (!rows.is_empty()).then(|| forest("Groups", rows, report, metric))
}

fn causes(cases: &Cases) -> Option<Card> {
    let tally = Tally::new(cases, &cases.places());
    let bar = |(&cause, &misses): (&Cause, &usize)| Bar {
        label: cause.label().into(),
        advice: cause.advice(),
        shares: vec![(misses as f64 / tally.misses as f64, number(misses))],
        cause: Some(cause),
    };
    let title = format!("Why it missed {}", count(tally.misses, "item"));
    let bars = Part::Bars(tally.causes.iter().map(bar).collect());
    let mut card = Card::new(title, tally.notes.join(" "), bars);
    let by_subject = tally.by_subject(|_, cause| cause.label().into());
    card.parts.extend((!by_subject.is_empty()).then_some(Part::Folded("By subject", by_subject)));
    (tally.misses > 0).then_some(card)
}

fn seeds(report: &Report, metric: Metric) -> Option<Card> {
    let sweep = report.sweep.as_ref()?;
    let figures = sweep.figures.as_ref()?;
    let point = |(&seed, &score): (&u64, &f64)| Point {
        x: seed as f64,
        span: [score; 3],
        tip: format!("Seed {seed}: {}", figure(metric, score)),
        ..Point::default()
    };
    let points: Vec<Point> = sweep.seeds.iter().zip(&figures.scores).map(point).collect();
    let x = Axis::around(points.iter().map(|point| point.x), Unit::Whole);
    let [lowest, highest] = [figures.lowest, figures.highest].map(|end| figure(metric, end));
    let note = format!("The score moves from {lowest} to {highest}. The dashed line is the mean.");
    let chart = Chart::new(points, (x, "Seed"), Unit::of(metric), [figures.mean.value; 2]);
    Some(Card::new("Spread across seeds", note, Part::Chart(chart)))
}

fn letters(report: &Report) -> Option<Card> {
    let letters = &report.position.as_ref()?.letters;
    let answers: usize = letters.values().map(|letter| letter.keys).sum();
    let bar = |(name, letter): (&char, &Letter)| {
        let share = |(count, words): (usize, &str)| {
            let share = count as f64 / answers as f64;
            (share, format!("{} {words}", percent(share)))
        };
        let shares = [(letter.picks, "of picks"), (letter.keys, "of keys")].map(share).into();
        Bar { label: name.to_string(), shares, ..Bar::default() }
    };
    let note =
        "Without a liking for any letter, a model picks each about as often as it is the key.";
    Some(Card::new("Letter bias", note, Part::Bars(letters.iter().map(bar).collect())))
}

fn reliability(report: &Report) -> Option<Card> {
    let calibration = report.calibration.as_ref()?;
    // An item's seeds and orders are no further evidence.
    let repeats = report.records as f64 / report.items as f64;
    let point = |bin: &Bin| {
        let items = (bin.answers as f64 / repeats).ceil();
        let tally = Count { items: items as u64, right: (items * bin.accuracy).round() as u64 };
        let [low, _, high] = span(&report.intervals.micro(&[tally])?);
        let (sure, right) = (percent(bin.confidence), percent(bin.accuracy));
        Some(Point {
            x: bin.confidence,
            span: [low, bin.accuracy, high],
            tip: format!("{}: {sure} sure, {right} right", count(bin.answers, "answer")),
            ..Point::default()
        })
    };
    let points = calibration.reliability.iter().filter_map(point).collect();
    let x = (Axis::around([0.0, 1.0], Unit::PERCENT), "The probability of the model's answer");
    let note = format!(
        "How often it is right, by how sure it is. Below the dashed line it is too sure. The mean \
         gap is {}.",
        percent(calibration.ece)
    );
    let chart = Chart::new(points, x, Unit::PERCENT, [0.0, 1.0]).joined();
    Some(Card::new("Reliability", note, Part::Chart(chart)))
}

/// A long text's passages are merged, so that the plot stays readable.
fn passages(run: &Run, report: &Report) -> Option<Card> {
    const MOST_POINTS: usize = 64;
    let metric = Metric::Perplexity;
    let whole = report.text.as_ref().and(report.metrics.get(metric.name()))?;
    let (values, mut scored) = (marking::values(run, metric), 0.0);
    let point = |stretch: &[ItemValue]| {
        let tokens: f64 = stretch.iter().map(|one| one.weight).sum();
        let nats: f64 = stretch.iter().map(|one| one.value * one.weight).sum();
        let (from, perplexity) = (scored, metric.of_mean(nats / tokens));
        scored += tokens;
        let tip = format!("Scored tokens {from} to {scored}: {}", figure(metric, perplexity));
        Point { x: from.midpoint(scored), span: [perplexity; 3], tip, ..Point::default() }
    };
    let points = values.chunks(values.len().div_ceil(MOST_POINTS)).map(point).collect();
    let x = (Axis::around([0.0, scored], Unit::Whole), "Scored tokens");
    let chart = Chart::new(points, x, Unit::of(metric), [whole.value; 2]).joined();
    let note = "Peaks are the passages that the model finds hardest. The dashed line is the whole.";
    Some(Card::new("Perplexity along the text", note, Part::Chart(chart)))
}
