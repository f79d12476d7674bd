//! The sections of several runs on the same items: a comparison, a ladder or a pool.

use std::collections::HashSet;

use anyhow::Result;
use rayon::prelude::*;

use super::items::Browser;
use super::plot::{Axis, Chart, Forest, Point, Row, Unit, span};
use super::{Card, Document, Part, Section, run};
use crate::cases::Cases;
use crate::compare::wording::{distinctive, ends, signed, subject};
use crate::compare::{Comparison, Comparisons, Ladder, Moved, Pool, Question, every_subject};
use crate::record::Run;
use crate::report::wording::{count, figure, interval_name, printable, range_of};
use crate::report::{Page, Report};
use crate::stats::{Estimate, Intervals};

/// Checkpoints of one model differ in size by no more than their metadata.
const SAME_SIZE: f64 = 1.01;

impl Document {
    pub fn add_comparison(
        &mut self,
        runs: &[&Run],
        compared: &Comparisons,
        question: &Question,
    ) -> Result<()> {
        let names: Vec<_> = compared.runs.iter().map(|side| &side.name).collect();
        let cards = plots(runs, &names, &Vec::from_iter(&compared.comparisons), question)?;
        self.add_several(&compared.page(), cards, runs, &names, &question.intervals)
    }

    pub fn add_pool(&mut self, runs: &[&Run], pool: &Pool) -> Result<()> {
        let (names, pooled) =
            (Vec::from_iter(pool.runs.iter().map(|side| &side.name)), &pool.pooled[0]);
        let (metric, mean) = (pooled.scope.kind, &pooled.sweep.mean);
        let row = |label: &str, span: [f64; 3]| Row {
            label: printable(label),
            value: figure(metric, span[1]),
            span,
            mark: Some(mean.value),
            ..Row::default()
        };
        let rows =
            names.iter().zip(&pooled.sweep.scores).map(|(name, &score)| row(name, [score; 3]));
        let rows = rows.chain([Row { range: range_of(metric, mean), ..row("Mean", span(mean)) }]);
        let forest = Part::Forest(Forest::new(rows.collect(), Unit::of(metric), &[]));
        let card = Card::new("Spread across runs", "The upright mark is the mean.", forest).wide();
        self.add_several(&pool.page(), (vec![card], Vec::new()), runs, &names, &pool.intervals)
    }

    pub fn add_ladder(&mut self, ladder: &Ladder) -> Result<()> {
        ladder.overview().iter().for_each(|page| self.add_page(page));
        let question = Question { intervals: ladder.intervals, ..Question::default() };
        for benchmark in 0..ladder.benchmarks.len() {
            let (mut paired, page) = (ladder.steps(benchmark), ladder.ladder(benchmark));
            let comparisons: Vec<_> =
                paired.iter().filter_map(|step| step.2.comparison.as_ref()).collect();
            // The base has no comparison, and is paired if any other has one.
            let others = usize::from(!comparisons.is_empty())..;
            let apart: Vec<_> =
                paired.extract_if(others, |step| step.2.comparison.is_none()).collect();
            let (names, runs): (Vec<_>, Vec<_>) =
                paired.iter().map(|step| (&step.0, &step.1.run)).unzip();
            match page {
                Some(page) if !paired.is_empty() => {
                    let cards = plots(&runs, &names, &comparisons, &question)?;
                    self.add_several(&page, cards, &runs, &names, &ladder.intervals)?;
                }
                page => page.iter().for_each(|page| self.add_page(page)),
            }
            apart.iter().try_for_each(|(_, entry, _)| self.add_run(&entry.run, &entry.report))?;
        }
        Ok(())
    }

    /// The page with its plots and one browser for all the runs, and then each run's own report.
    fn add_several(
        &mut self,
        page: &Page,
        (first, last): (Vec<Card>, Vec<Card>),
        runs: &[&Run],
        names: &[&String],
        intervals: &Intervals,
    ) -> Result<()> {
        let (sheets, mut section) = (Cases::of(runs)?, Section::of(page));
        section.cards = first.into_iter().chain(section.cards).chain(last).collect();
        section.items = Browser::of(&sheets, &distinctive(names))?;
        let own = |(cases, name): (&Cases, &&String)| Section {
            name: printable(name),
            ..run::section(cases, &Report::new(cases.run, intervals))
        };
        section.runs = sheets.par_iter().zip(names).map(own).collect();
        self.sections.push(section);
        Ok(())
    }
}

/// Those that go before the page's tables, and those that go after.
fn plots(
    runs: &[&Run],
    names: &[&String],
    comparisons: &[&Comparison],
    question: &Question,
) -> Result<(Vec<Card>, Vec<Card>)> {
    let Some(lead) = comparisons.first() else { return Ok(Default::default()) };
    // Each later run has the same figures, in one order.
    let figures = comparisons.len() / (runs.len() - 1);
    let of_figure = |at| Vec::from_iter(comparisons.iter().copied().skip(at).step_by(figures));
    let interval = interval_name(&question.intervals);
    let note =
        format!("Each line is a paired {interval}; green or red is significant after correction.");
    let forest = |title: String, rows, of: &Comparison| {
        let forest = Forest::new(rows, Unit::of_difference(of.scope.kind), &[]);
        Card::new(printable(&title), &note, Part::Forest(forest)).wide()
    };
    let mut first = Vec::new();
    for alike in (0..figures).map(of_figure) {
        let row = |(one, name): (&&Comparison, &&String)| {
            let [before, after] =
                [one.base_value, one.value].map(|end| figure(one.scope.kind, end));
            let detail = format!("{before} → {after}");
            Row { detail, ..difference(name, &one.difference, one.significant, one) }
        };
        let title = format!("Difference in {} from {}", subject(&alike[0].scope), names[0]);
        first.push(forest(title, alike.iter().zip(&names[1..]).map(row).collect(), alike[0]));
    }
    first.extend(chart(runs, names, &of_figure(0)));

    let row = |moved: &Moved| Row {
        detail: count(moved.items, "item"),
        group: Some(format!("subject={}", moved.subject)),
        ..difference(&moved.subject, &moved.difference, moved.p_adjusted <= question.alpha, lead)
    };
    let rows: Vec<Row> = every_subject(runs, question)?.iter().map(row).collect();
    let title = format!("Difference by subject: {}", names[names.len() - 1]);
    Ok((first, Vec::from_iter((!rows.is_empty()).then(|| forest(title, rows, lead)))))
}

fn difference(label: &str, estimate: &Estimate, is_significant: bool, of: &Comparison) -> Row {
    let tone = if of.scope.loss(estimate.value) > 0.0 { "bad" } else { "good" };
    Row {
        label: printable(label),
        value: signed(of.scope.kind, estimate.value),
        range: ends(of.scope.kind, estimate),
        span: span(estimate),
        mark: Some(0.0),
        tone: if is_significant { tone } else { "" },
        ..Row::default()
    }
}

/// The score against file size or, for three checkpoints or more of one size, along them.
fn chart(runs: &[&Run], names: &[&String], comparisons: &[&Comparison]) -> Option<Card> {
    let (metric, base) = (comparisons[0].scope.kind, comparisons[0].base_value);
    let sizes: Vec<f64> = runs.iter().map(|run| run.manifest.model.bytes as f64).collect();
    let largest = sizes.iter().copied().fold(0.0, f64::max);
    let labels = distinctive(names);
    let steps: Option<Vec<f64>> = labels.iter().map(|label| step(label)).collect();
    let (title, x_title, unit, places) = if sizes.iter().any(|size| size * SAME_SIZE < largest) {
        let unit =
            if largest < 1e9 { Unit::Scaled(1e-6, " MB") } else { Unit::Scaled(1e-9, " GB") };
        ("against file size", "Size of the model's file", unit, sizes)
    } else if runs.iter().map(|run| run.manifest.weights()).collect::<HashSet<_>>().len() < 3 {
        return None;
    } else if let Some(steps) = steps {
        ("across checkpoints", "The number in the checkpoint's name", Unit::Whole, steps)
    } else {
        let order = (1..=runs.len()).map(|place| place as f64).collect();
        ("across checkpoints", "In the order given", Unit::Whole, order)
    };
    let most = if metric.is_fraction() { 1.0 } else { f64::MAX };
    let score = |difference: f64| (base + difference).clamp(0.0, most);
    let spans = comparisons.iter().map(|one| span(&one.difference).map(score));
    let point = |(at, span): (usize, [f64; 3])| Point {
        x: places[at],
        span,
        label: printable(labels[at]),
        tip: format!("{}: {}", printable(names[at]), figure(metric, span[1])),
    };
    let points = [[base; 3]].into_iter().chain(spans).enumerate().map(point).collect();
    let x = (Axis::around(places.iter().copied(), unit), x_title);
    let chart = Chart::new(points, x, Unit::of(metric), [base; 2]).joined();
    let note =
        "The dashed line is the base, and each interval is that of the paired difference from it.";
    let title = printable(&format!("{} {title}", subject(&comparisons[0].scope)));
    Some(Card::new(title[..1].to_uppercase() + &title[1..], note, Part::Chart(chart)).wide())
}

/// The training step in a name such as `500` or `step_500`.
fn step(label: &str) -> Option<f64> {
    label
        .trim_start_matches(|character: char| !character.is_ascii_digit())
        .parse::<u32>()
        .ok()
        .map(f64::from)
}
