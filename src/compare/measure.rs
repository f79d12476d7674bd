//! One metric over one group's items, as the units that statistics take.

use anyhow::Result;
use serde::Serialize;

use super::sheet::Sheet;
use super::{Question, macro_f1};
use crate::benchmark::Average;
use crate::error::{OrRefuse, refuse};
use crate::marking::Metric;
use crate::record::BertLayer;
use crate::report::groups::{ALL, members};
use crate::report::wording::printable;
use crate::report::{AVERAGED, MACRO_F1, Marks, Share, sample};
use crate::stats::{self, SeedNoise, Unit};

/// What a figure is of.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Scope {
    /// A key of a report's `metrics`.
    pub metric: &'static str,
    /// Unset for all items.
    pub group: Option<String>,
    pub average: Average,
    pub items: usize,
    /// Gives the scale, and which way is better.
    #[serde(skip)]
    pub(crate) kind: Metric,
}

pub(super) struct Measure<'a> {
    pub scope: Scope,
    /// Those of the first run, whose subjects count for all.
    first: &'a Marks<'a>,
    /// Their places in it, subject by subject. Every run has a value for each.
    pub items: Vec<usize>,
}

impl<'a> Measure<'a> {
    /// Each metric of the question in each of its groups, by the first run's average and groups.
    pub fn all(sheets: &'a [Sheet], question: &Question) -> Result<Vec<Self>> {
        let or = |names: &[String], default: &str| match names {
            [] => vec![default.to_owned()],
            names => names.to_vec(),
        };
        let mut measures: Vec<Self> = Vec::new();
        for metric in or(&question.metrics, Metric::headline(sheets[0].run).name()) {
            for group in or(&question.groups, ALL) {
                let measure = Self::new(sheets, &metric, &group)?;
                if measures.iter().all(|other| other.scope != measure.scope) {
                    measures.push(measure);
                }
            }
        }
        Ok(measures)
    }

    fn new(sheets: &'a [Sheet], metric: &str, group: &str) -> Result<Self> {
        let usual = sheets[0].run.manifest.benchmark.average;
        let plain = Metric::all().map(|kind| (kind.name(), kind, sample::average_of(kind, usual)));
        let others = AVERAGED.into_iter().chain([(MACRO_F1, Average::Micro)]);
        let known: Vec<_> =
            plain.chain(others.map(|(name, average)| (name, Metric::Accuracy, average))).collect();
        let found = known.iter().find(|(name, ..)| name.eq_ignore_ascii_case(metric));
        let &(metric, kind, average) = found.or_refuse(|| {
            let names: Vec<&str> = known.iter().map(|(name, ..)| *name).collect();
            format!("there is no metric {metric}: choose from {}", names.join(", "))
        })?;
        let (group, mut items) = members(sheets[0].run, group)?;
        let first = &sheets[0].marks;
        items.retain(|&item| sheets.iter().all(|sheet| sheet.has(item, kind)));
        items.retain(|&item| metric != MACRO_F1 || first.row(item).has_labels);
        items.sort_unstable_by_key(|&item| (first.subject(item), item));
        // The interval of a perplexity takes two passages, or two conversations.
        let wholes = items.chunk_by(|&a, &b| first.row(a).whole == first.row(b).whole).count();
        if wholes == 1 && Metric::OF_TEXTS.contains(&kind) {
            refuse!("the runs share one passage or conversation, and {metric} needs two");
        }
        if items.is_empty() {
            let place = group.map(|name| format!(" in {}", printable(&name))).unwrap_or_default();
            let shortfall = sheets.iter().find_map(Sheet::shortfall);
            let cause = shortfall.unwrap_or("their reports show the metrics that they have".into());
            refuse!("the runs share no item{place} with a value of {metric}: {cause}");
        }
        let bert = |at: usize| sheets[at].run.manifest.bertscore.as_ref().map(BertLayer::identity);
        if kind == Metric::BertScore && (1..sheets.len()).any(|at| bert(at) != bert(0)) {
            refuse!("the runs' BERTScores are by different models or layers, and do not compare");
        }
        let scope = Scope { metric, group, average, items: items.len(), kind };
        let measure = Self { scope, first, items };
        if kind == Metric::Perplexity {
            sheets[1..].iter().try_for_each(|sheet| measure.check_tokens(&sheets[0], sheet))?;
        }
        Ok(measure)
    }

    /// A perplexity is by the token, so a finer tokenizer would pass for a better model. Another
    /// prompt changes only how a reference begins.
    fn check_tokens(&self, base: &Sheet, run: &Sheet) -> Result<()> {
        let [ours, theirs] = [base, run]
            .map(|sheet| self.values(sheet).iter().map(|share| share.weight).sum::<f64>());
        if (ours - theirs).abs() > self.items.len() as f64 {
            refuse!(
                "the references are {ours:.0} tokens to {} and {theirs:.0} to {}: perplexities \
                 compare only under one tokenizer",
                printable(&base.name),
                printable(&run.name)
            );
        }
        Ok(())
    }

    /// The same metric in each subject.
    pub fn subjects(&self) -> impl Iterator<Item = (&'a str, Self)> {
        let first = self.first;
        self.items.chunk_by(move |&a, &b| first.subject(a) == first.subject(b)).map(move |items| {
            let scope = Scope { items: items.len(), ..self.scope.clone() };
            (first.subject(items[0]), Self { scope, first, items: items.to_vec() })
        })
    }

    pub fn is_series(&self) -> bool {
        Metric::OF_TEXTS.contains(&self.scope.kind)
    }

    fn values(&self, sheet: &Sheet) -> Vec<Share> {
        let mut values = self.values_in(sheet, None);
        if self.scope.metric == MACRO_F1 {
            macro_f1::linearize(&mut values, sheet);
        }
        values
    }

    /// In one seed, or over all.
    fn values_in(&self, sheet: &Sheet, seed: Option<usize>) -> Vec<Share> {
        let own = self.items.iter().map(|&item| sheet.own(item));
        let mut values = sheet.marks.shares(own, self.scope.kind, seed);
        // With the first run's places, so that every run's values fall into the same subjects.
        values.iter_mut().zip(&self.items).for_each(|(value, &item)| value.place = item);
        values
    }

    /// The run's units, by subject.
    pub fn units(&self, sheet: &Sheet) -> Vec<Vec<Unit>> {
        self.group(&self.values(sheet))
    }

    fn group(&self, values: &[Share]) -> Vec<Vec<Unit>> {
        let units = self.first.units(values, self.scope.average).into_iter();
        units.map(|units| if self.is_series() { stats::blocks(&units) } else { units }).collect()
    }

    /// The second run's units less the first's.
    pub fn changes(&self, base: &Sheet, run: &Sheet) -> Vec<Vec<Unit>> {
        let (ours, mut theirs) = (self.units(base), self.units(run));
        if self.is_series() {
            // After another prompt, a reference may make another count of tokens.
            let [from, to] = [&theirs, &ours].map(|units| Unit::total(units.concat()).weight);
            theirs.iter_mut().flatten().for_each(|unit| unit.sum *= to / from);
        }
        let mut changes = stats::differences(&ours, &theirs);
        if self.scope.metric == MACRO_F1 {
            macro_f1::charge_to_changed(&mut changes, &self.items, base, run);
        }
        changes
    }

    /// What the runs' seeds add to the variance of their difference. The same seeds are paired.
    pub fn seed_noise(&self, base: &Sheet, run: &Sheet) -> Option<SeedNoise> {
        let by_seed = |sheet: &Sheet| -> Vec<_> {
            // Macro F1 is of the first seed alone.
            let is_by_seed = self.scope.metric != MACRO_F1 && self.scope.kind.is_by_seed();
            let count = if is_by_seed { sheet.run.extent.seeds } else { 0 };
            let units = |seed| self.group(&self.values_in(sheet, Some(seed)));
            (0..count).filter(|_| count > 1).map(units).collect()
        };
        let (ours, theirs) = (by_seed(base), by_seed(run));
        if ours.len() == theirs.len() {
            let changes = ours.iter().zip(&theirs).map(|(a, b)| stats::differences(a, b));
            return SeedNoise::of(&changes.collect::<Vec<_>>());
        }
        [ours, theirs].iter().filter_map(|seeds| SeedNoise::of(seeds)).reduce(SeedNoise::plus)
    }

    /// The run's figure on these items.
    pub fn score(&self, sheet: &Sheet) -> f64 {
        self.scope.kind.of_mean(Unit::total(self.units(sheet).concat()).mean())
    }

    /// The span of an item's values: what is possible or, where that has no bound, what was seen.
    pub fn span(&self, sheets: &[&Sheet]) -> f64 {
        let values = sheets.iter().flat_map(|sheet| self.values(sheet));
        let (low, high) = values
            .fold((0.0_f64, 0.0_f64), |(low, high), one| (low.min(one.value), high.max(one.value)));
        self.first.most(self.items.iter().copied(), self.scope.kind).max(high - low)
    }
}
