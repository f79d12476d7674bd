//! One metric over one group's items, as the units that statistics take.

use anyhow::Result;
use serde::Serialize;

use super::sheet::Sheet;
use super::{Question, macro_f1};
use crate::benchmark::Average;
use crate::dataset::Item;
use crate::error::{OrRefuse, refuse};
use crate::marking::{ItemValue, Metric, Outcome, of_seed};
use crate::record::BertLayer;
use crate::report::groups::{ALL, members};
use crate::report::wording::printable;
use crate::report::{AVERAGED, MACRO_F1, sample};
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
    /// Subject by subject. Every run has a value for each.
    pub items: Vec<&'a Item>,
}

impl<'a> Measure<'a> {
    /// Each metric of the question in each of its groups, by the first run's average and groups.
    pub fn all(sheets: &[Sheet<'a>], question: &Question) -> Result<Vec<Self>> {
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

    fn new(sheets: &[Sheet<'a>], metric: &str, group: &str) -> Result<Self> {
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
        items.retain(|item| sheets.iter().all(|sheet| sheet.value(item, kind).is_some()));
        items.retain(|item| metric != MACRO_F1 || macro_f1::applies(item));
        items.sort_by_key(|item| &item.subject);
        // The interval of a perplexity takes two passages, or two conversations.
        let wholes = items.chunk_by(|a, b| a.whole_id() == b.whole_id()).count();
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
        Ok(Self { scope: Scope { metric, group, average, items: items.len(), kind }, items })
    }

    /// The same metric in each subject.
    pub fn subjects(&self) -> impl Iterator<Item = (&'a str, Self)> {
        self.items.chunk_by(|a, b| a.subject == b.subject).map(|items| {
            let scope = Scope { items: items.len(), ..self.scope.clone() };
            (&*items[0].subject, Self { scope, items: items.to_vec() })
        })
    }

    pub fn is_series(&self) -> bool {
        Metric::OF_TEXTS.contains(&self.scope.kind)
    }

    fn values(&self, sheet: &Sheet<'a>) -> Vec<ItemValue<'a>> {
        let mut values = self.values_in(sheet, |outcomes| outcomes);
        if self.scope.metric == MACRO_F1 {
            macro_f1::linearize(&mut values, sheet);
        }
        values
    }

    fn values_in<'s>(
        &self,
        sheet: &'s Sheet<'a>,
        part: impl Fn(&'s [Outcome<'a>]) -> &'s [Outcome<'a>],
    ) -> Vec<ItemValue<'a>> {
        let outcomes = self.items.iter().map(|item| part(sheet.outcomes(item)));
        let values = self.scope.kind.shares(outcomes, &sheet.run.manifest);
        // With the first run's item, so that every run's values fall into the same subjects.
        values
            .into_iter()
            .zip(&self.items)
            .map(|(value, item)| ItemValue { item, ..value })
            .collect()
    }

    /// The run's units, by subject.
    pub fn units(&self, sheet: &Sheet<'a>) -> Vec<Vec<Unit>> {
        self.group(&self.values(sheet))
    }

    fn group(&self, values: &[ItemValue<'a>]) -> Vec<Vec<Unit>> {
        let subjects = values.chunk_by(|a, b| a.item.subject == b.item.subject);
        let units = subjects.map(|values| sample::wholes(values, self.scope.average));
        units.map(|units| if self.is_series() { stats::blocks(&units) } else { units }).collect()
    }

    /// The second run's units less the first's.
    pub fn changes(&self, base: &Sheet<'a>, run: &Sheet<'a>) -> Vec<Vec<Unit>> {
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
    pub fn seed_noise(&self, base: &Sheet<'a>, run: &Sheet<'a>) -> Option<SeedNoise> {
        let by_seed = |sheet: &Sheet<'a>| -> Vec<_> {
            // Macro F1 is of the first seed alone.
            let is_by_seed = self.scope.metric != MACRO_F1 && self.scope.kind.is_by_seed();
            let count = if is_by_seed { sheet.run.extent.seeds } else { 0 };
            let units = |seed| self.group(&self.values_in(sheet, |all| of_seed(all, seed, count)));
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
    pub fn score(&self, sheet: &Sheet<'a>) -> f64 {
        self.scope.kind.of_mean(Unit::total(self.units(sheet).concat()).mean())
    }

    /// The span of an item's values: what is possible or, where that has no bound, what was seen.
    pub fn span(&self, sheets: &[&Sheet<'a>]) -> f64 {
        let values = sheets.iter().flat_map(|sheet| self.values(sheet));
        let (low, high) = values
            .fold((0.0_f64, 0.0_f64), |(low, high), one| (low.min(one.value), high.max(one.value)));
        sample::most(self.scope.kind, self.items.iter().copied()).max(high - low)
    }
}
