//! The tables that end a command of several runs: what each model costs, and what it loses.

use std::iter::once;

use indicatif::DecimalBytes;
use serde::Serialize;

use super::order::Order;
use super::page::{Table, table};
use super::wording::{self, ends, row_names, signed, standing};
use super::{Comparison, Comparisons, Question};
use crate::marking::Metric;
use crate::record::Run;
use crate::report::wording::{count, figure, interval_name, number, range_of};
use crate::report::{Page, Report};
use crate::stats::Intervals;

/// A finished run of the command, with the places of its model and benchmark among those given.
pub struct Entry {
    pub model: usize,
    pub benchmark: usize,
    pub run: Run,
    pub report: Report,
}

/// One model on one benchmark.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Rung {
    pub model_bytes: u64,
    /// The most resident memory seen while scoring, which leaves out a GPU's own.
    pub peak_memory_bytes: Option<u64>,
    pub tokens_per_second: Option<f64>,
    /// Against the first model that has a result. Unset for that one, and where items differ.
    pub comparison: Option<Comparison>,
}

pub struct Ladder<'a> {
    /// As the command named them, with those that failed.
    models: &'a [String],
    pub(crate) benchmarks: &'a [String],
    pub(crate) entries: &'a [Entry],
    /// One for each entry.
    pub rungs: Vec<Rung>,
    pub(crate) intervals: Intervals,
}

impl<'a> Ladder<'a> {
    pub fn new(
        models: &'a [String],
        benchmarks: &'a [String],
        entries: &'a [Entry],
        intervals: Intervals,
    ) -> Self {
        let rung = |Entry { run, report, .. }: &Entry| Rung {
            model_bytes: run.manifest.model.bytes,
            peak_memory_bytes: run
                .manifest
                .work
                .iter()
                .filter_map(|work| work.peak_memory_bytes)
                .max(),
            tokens_per_second: (report.work.seconds > 0.0)
                .then(|| report.work.evaluated_tokens as f64 / report.work.seconds),
            comparison: None,
        };
        let mut rungs: Vec<Rung> = entries.iter().map(rung).collect();
        for benchmark in 0..benchmarks.len() {
            let mut places: Vec<usize> =
                (0..entries.len()).filter(|&at| entries[at].benchmark == benchmark).collect();
            let Some(&first) = places.first() else { continue };
            // Another tokenizer cuts a text into other passages.
            places.retain(|&at| Order::of(&entries[first].run, &entries[at].run).is_ok());
            let runs: Vec<&Run> = places.iter().map(|&at| &entries[at].run).collect();
            // One run alone, or items without keys, leave nothing to compare.
            let compared = Comparisons::new(&runs, &Question { intervals, ..Question::default() });
            let comparisons = compared.into_iter().flat_map(|compared| compared.comparisons);
            for (&at, comparison) in places[1..].iter().zip(comparisons) {
                rungs[at].comparison = Some(comparison);
            }
        }
        Self { models, benchmarks, entries, rungs, intervals }
    }

    /// A ladder for each benchmark if there are several models, and a matrix if several benchmarks.
    pub fn pages(&self) -> Vec<Page> {
        let ladders = (0..self.benchmarks.len()).filter_map(|benchmark| self.ladder(benchmark));
        ladders.chain(self.overview()).collect()
    }

    pub(crate) fn overview(&self) -> Option<Page> {
        let [models, benchmarks] = [(self.models, "model"), (self.benchmarks, "benchmark")]
            .map(|(all, noun)| count(all.len(), noun));
        let headline = format!(
            "{models} on {benchmarks}{}: each score with its {}",
            partial_mark(self.entries.iter()),
            interval_name(&self.intervals)
        );
        (self.benchmarks.len() > 1 && !self.entries.is_empty())
            .then(|| Page::of(&headline, Vec::new(), Vec::new(), Vec::new(), vec![self.matrix()]))
    }

    /// The benchmark's finished runs, each under its model's name, in the command's order.
    pub(crate) fn steps(&self, benchmark: usize) -> Vec<(String, &Entry, &Rung)> {
        let found = (0..self.models.len()).filter_map(|model| self.find(model, benchmark));
        found.map(|(entry, rung)| (self.name(entry.model), entry, rung)).collect()
    }

    fn find(&self, model: usize, benchmark: usize) -> Option<(&Entry, &Rung)> {
        let mut all = self.entries.iter().zip(&self.rungs);
        all.find(|(entry, _)| (entry.model, entry.benchmark) == (model, benchmark))
    }

    /// The model's short name, unless another has it too or the model never loaded.
    fn name(&self, model: usize) -> String {
        let short =
            self.entries.iter().find(|entry| entry.model == model).map(|entry| &entry.report.model);
        let is_own = |name: &&String| {
            self.entries.iter().all(|entry| entry.model == model || entry.report.model != **name)
        };
        short.filter(is_own).unwrap_or(&self.models[model]).clone()
    }

    pub(crate) fn ladder(&self, benchmark: usize) -> Option<Page> {
        let found = || (0..self.models.len()).filter_map(|model| self.find(model, benchmark));
        let (base, _) = found().next().filter(|_| self.models.len() > 1)?;
        let names: Vec<String> = (0..self.models.len()).map(|model| self.name(model)).collect();
        let labels = row_names(&Vec::from_iter(&names));
        let compared: Vec<(&str, &Comparison)> = found()
            .filter_map(|(entry, rung)| Some((labels[entry.model], rung.comparison.as_ref()?)))
            .collect();

        let differing = compared.iter().filter(|(_, one)| one.significant).count();
        let sentence = match (differing, compared.len()) {
            (_, 0) => "no other model's items can be paired with those of".into(),
            (0, _) => "no model differs significantly from".into(),
            (1, _) => "1 model differs significantly from".into(),
            _ => format!("{differing} models differ significantly from"),
        };
        let mark = partial_mark(found().map(|(entry, _)| entry));
        let headline =
            format!("{}{mark}: {sentence} {}", self.benchmarks[benchmark], names[base.model]);
        let verdict = |(name, one): &(&str, &Comparison)| {
            let kind = if one.significant { "Significant" } else { "Not significant" };
            (kind, format!("{name} {}", standing(one)))
        };

        let score = base.report.headline[..1].to_uppercase() + &base.report.headline[1..];
        let costs = labels.iter().enumerate().map(|(model, name)| {
            let failed = [Some("failed".into()), None, None, None];
            row(name, self.find(model, benchmark).map_or(failed, cost_cells))
        });
        let interval = interval_name(&self.intervals);
        let losses = compared.iter().map(|(name, one)| row(name, loss_cells(one)));
        let tables = vec![
            table(&["Model", "Size", "Memory", "Tokens/s", &score], costs),
            table(&["Against the base", "Difference", &interval, "Flips", "KL"], losses),
        ];
        let verdicts = compared.iter().map(verdict).collect();
        Some(Page::of(&headline, verdicts, Vec::new(), Vec::new(), tables))
    }

    fn matrix(&self) -> Table {
        let cell = |(Entry { run, report, .. }, _): (&Entry, &Rung)| {
            let (kind, Some(score)) = (Metric::headline(run), report.metrics.get(report.headline))
            else {
                return "-".into();
            };
            format!(
                "{} ({})",
                figure(kind, score.value),
                range_of(kind, score).trim_end_matches('*')
            )
        };
        let row = |model: usize| {
            let cells = (0..self.benchmarks.len())
                .map(|at| self.find(model, at).map_or("failed".into(), cell));
            once(self.name(model)).chain(cells).collect()
        };
        let header: Vec<&str> =
            once("Model").chain(self.benchmarks.iter().map(String::as_str)).collect();
        table(&header, (0..self.models.len()).map(row))
    }
}

type Cells = [Option<String>; 4];

fn row(name: &str, cells: Cells) -> Vec<String> {
    once(name.into()).chain(cells.map(|cell| cell.unwrap_or("-".into()))).collect()
}

fn cost_cells((Entry { run, report, .. }, rung): (&Entry, &Rung)) -> Cells {
    [
        Some(DecimalBytes(rung.model_bytes).to_string()),
        rung.peak_memory_bytes.map(|bytes| DecimalBytes(bytes).to_string()),
        rung.tokens_per_second.map(|speed| number(speed.round() as usize)),
        report.metrics.get(report.headline).map(|score| figure(Metric::headline(run), score.value)),
    ]
}

fn loss_cells(Comparison { scope, difference, agreement, .. }: &Comparison) -> Cells {
    [
        Some(signed(scope.kind, difference.value)),
        Some(ends(scope.kind, difference)),
        (agreement.items > 0).then(|| wording::flipped(agreement)),
        Some(wording::kl(agreement)),
    ]
}

fn partial_mark<'e>(mut entries: impl Iterator<Item = &'e Entry>) -> &'static str {
    if entries.all(|entry| entry.report.complete) { "" } else { " (PARTIAL)" }
}
