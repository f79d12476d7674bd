//! What the intervals need of a run's marked items, in a few bytes for each.

use indexmap::IndexSet;

use crate::benchmark::Average;
use crate::checks::overlap::BleuCounts;
use crate::dataset::{Item, OptionKind};
use crate::marking::{self, Metric, Outcome, bleu_shares, of_seed};
use crate::record::{Manifest, Run};
use crate::stats::Unit;

/// Items are known by their places in the run.
pub(crate) struct Marks<'a> {
    pub manifest: &'a Manifest,
    /// Those that each item has outcomes in.
    pub seeds: usize,
    pub items: usize,
    /// The same, with the parts of an item counted as one.
    pub wholes: usize,
    rows: Vec<Option<Row>>,
    subjects: IndexSet<String>,
    /// For each metric, its mean over the seeds and then, if there are several, each seed's.
    columns: Vec<(Metric, Vec<Column>)>,
    /// For each item and seed, where answers have references.
    bleu: Vec<BleuCounts>,
    last_whole_id: String,
}

/// What is known of a scored item.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub subject: u32,
    /// Items that share it are parts of one, and no independent evidence.
    pub whole: u32,
    pub options: u8,
    pub multi: bool,
    pub is_part: bool,
    pub has_labels: bool,
}

/// One item's share in a metric, which is the mean of `value` weighted by `weight`.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    pub place: usize,
    pub value: f64,
    pub weight: f64,
}

/// Each item's value and weight. It is empty while the metric applies to none.
type Column = Vec<(f64, f64)>;
/// No weight is negative.
const NO_SHARE: (f64, f64) = (0.0, -1.0);

impl<'a> Marks<'a> {
    /// Marks the run, and shows each item's place and outcomes to `on_item` as well.
    pub fn of(run: &'a Run, mut on_item: impl FnMut(usize, &[Outcome])) -> Self {
        let mut marks = Self::new(&run.manifest, run.extent.seeds);
        marking::visit(run, |place, outcomes| {
            marks.add(place, outcomes);
            on_item(place, outcomes);
        });
        marks
    }

    pub fn new(manifest: &'a Manifest, seeds: usize) -> Self {
        let columns = |metric: Metric| {
            let each_seed = if seeds > 1 && metric.is_by_seed() { seeds } else { 0 };
            (metric, vec![Column::new(); 1 + each_seed])
        };
        Self {
            manifest,
            seeds,
            items: 0,
            wholes: 0,
            rows: Vec::new(),
            subjects: IndexSet::new(),
            columns: Metric::all().map(columns).collect(),
            bleu: Vec::new(),
            last_whole_id: String::new(),
        }
    }

    /// Items come in order, each with its outcomes in all its seeds and orders.
    pub fn add(&mut self, place: usize, outcomes: &[Outcome]) {
        let row = self.row_for(outcomes[0].item);
        self.rows.resize(place, None);
        self.rows.push(Some(row));
        for (metric, columns) in &mut self.columns {
            let each_seed = (0..self.seeds).map(|seed| of_seed(outcomes, seed, self.seeds));
            for (column, outcomes) in
                columns.iter_mut().zip([outcomes].into_iter().chain(each_seed))
            {
                if let Some(share) = metric.mean(outcomes, self.manifest) {
                    column.resize(place, NO_SHARE);
                    column.push((share.value, share.weight));
                }
            }
        }
        if outcomes[0].mark.overlap.is_some() {
            self.bleu.resize(place * self.seeds, BleuCounts::default());
            self.bleu.extend(outcomes.iter().map(|one| one.mark.bleu()));
        }
    }

    fn row_for(&mut self, item: &Item) -> Row {
        if self.items == 0 || self.last_whole_id != item.whole_id() {
            item.whole_id().clone_into(&mut self.last_whole_id);
            self.wholes += 1;
        }
        self.items += 1;
        let subject = self.subjects.get_index_of(&item.subject);
        let subject = subject.unwrap_or_else(|| self.subjects.insert_full(item.subject.clone()).0);
        Row {
            subject: subject as u32,
            whole: self.wholes as u32,
            options: item.options.len() as u8,
            multi: item.multi,
            is_part: item.part.is_some(),
            has_labels: item.option_kind == OptionKind::Labels,
        }
    }

    /// Of the scored items.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        (0..self.rows.len()).filter(|&place| self.rows[place].is_some())
    }

    pub fn row(&self, place: usize) -> Row {
        self.rows[place].expect("the item is scored")
    }

    pub fn subject(&self, place: usize) -> &str {
        &self.subjects[self.row(place).subject as usize]
    }

    /// The chance that a blind guess is right.
    pub fn chance(&self, place: usize) -> f64 {
        let row = self.row(place);
        marking::chance(row.options.into(), row.multi)
    }

    /// Of one seed, counted from 0, or of the mean over all.
    fn column(&self, metric: Metric, seed: Option<usize>) -> &[(f64, f64)] {
        let columns = self.columns.iter().find(|(known, _)| *known == metric);
        columns.map_or(&[], |(_, columns)| &columns[seed.map_or(0, |seed| seed + 1)])
    }

    /// The item's own value, if it is scored and the metric applies to it.
    pub fn value(&self, place: usize, metric: Metric) -> Option<f64> {
        share(self.column(metric, None), place).map(|share| share.value)
    }

    /// The shares of those of the items that the metric applies to, in one seed or over all.
    pub fn shares(
        &self,
        places: impl Iterator<Item = usize>,
        metric: Metric,
        seed: Option<usize>,
    ) -> Vec<Share> {
        let column = self.column(metric, seed);
        let mut shares: Vec<Share> = places.filter_map(|place| share(column, place)).collect();
        if metric == Metric::Bleu {
            let seeds = seed.map_or(0..self.seeds, |seed| seed..seed + 1);
            let counts = |share: &Share| &self.bleu[share.place * self.seeds..][seeds.clone()];
            let values = bleu_shares(&Vec::from_iter(shares.iter().map(counts)));
            shares.iter_mut().zip(values).for_each(|(share, value)| share.value = value);
        }
        shares
    }

    /// The shares of each subject, which must follow each other.
    pub fn by_subject<'s>(&'s self, shares: &'s [Share]) -> impl Iterator<Item = &'s [Share]> {
        shares.chunk_by(|a, b| self.row(a.place).subject == self.row(b.place).subject)
    }

    /// Each subject's values, with an item's parts as one unit, weighted for the average.
    pub fn units(&self, shares: &[Share], average: Average) -> Vec<Vec<Unit>> {
        let units = |shares: &[Share]| {
            let scale = if average == Average::Macro { shares.len() as f64 } else { 1.0 };
            let wholes = shares.chunk_by(|a, b| self.row(a.place).whole == self.row(b.place).whole);
            let totals = wholes.map(|parts| Unit::total(parts.iter().map(Share::unit)));
            totals.map(|all| Unit { sum: all.sum / scale, weight: all.weight / scale }).collect()
        };
        self.by_subject(shares).map(units).collect()
    }

    /// The highest value that a fraction, or a count of wrong letters, can take on these items.
    pub fn most(&self, places: impl Iterator<Item = usize>, metric: Metric) -> f64 {
        let letters = places.map(|place| self.row(place).options.saturating_sub(1));
        if metric.is_fraction() { 1.0 } else { letters.max().unwrap_or(0).into() }
    }
}

fn share(column: &[(f64, f64)], place: usize) -> Option<Share> {
    let &(value, weight) = column.get(place).filter(|share| **share != NO_SHARE)?;
    Some(Share { place, value, weight })
}

impl Share {
    pub fn unit(&self) -> Unit {
        Unit { sum: self.value * self.weight, weight: self.weight }
    }
}
