//! A run's marked answers, ready to be paired with another's by item.

use anyhow::Result;

use super::{Agreement, Order, Side, Warning};
use crate::dataset::Ids;
use crate::error::refuse;
use crate::marking::Metric;
use crate::record::Run;
use crate::report::Marks;
use crate::report::classes::Labels;
use crate::report::wording::{count, number};

/// An item is named by its place in the first of the compared runs, unless it is said to be `own`.
pub(super) struct Sheet<'a> {
    pub run: &'a Run,
    pub name: String,
    pub marks: Marks<'a>,
    order: Order,
    labels: Labels,
    /// By own place, where an item's pairs of labels end.
    label_ends: Vec<u32>,
}

impl<'a> Sheet<'a> {
    fn new(run: &'a Run, order: Order) -> Self {
        let (mut labels, mut label_ends) = (Labels::default(), Vec::new());
        let marks = Marks::of(run, |place, outcomes| {
            let start = labels.pairs.len();
            outcomes.iter().for_each(|outcome| labels.add(outcome));
            if labels.pairs.len() > start {
                label_ends.resize(place, start as u32);
                label_ends.push(labels.pairs.len() as u32);
            }
        });
        let adapter = run.manifest.adapter.iter().map(|adapter| format!(" + {}", adapter.name));
        let name = run.manifest.model.name.clone() + &adapter.collect::<String>();
        Self { run, name, marks, order, labels, label_ends }
    }

    /// Refuses fewer than two runs, and runs on different data.
    pub fn all(runs: &[&'a Run]) -> Result<Vec<Self>> {
        if runs.len() < 2 {
            refuse!("a comparison takes two runs or more");
        }
        let sheets = runs.iter().map(|run| Ok(Self::new(run, Order::of(runs[0], run)?)));
        let mut sheets = sheets.collect::<Result<Vec<_>>>()?;
        let names: Vec<String> = sheets.iter().map(|sheet| sheet.name.clone()).collect();
        for sheet in &mut sheets {
            if names.iter().filter(|name| **name == sheet.name).count() > 1 {
                sheet.name = sheet.run.path.display().to_string();
            }
        }
        Ok(sheets)
    }

    pub fn own(&self, place: usize) -> usize {
        self.order.own(place)
    }

    /// Whether the item is scored, and the metric applies to it.
    pub fn has(&self, place: usize, metric: Metric) -> bool {
        self.marks.value(self.own(place), metric).is_some()
    }

    /// The key's class and the predicted one, for each of the item's records.
    pub fn classes(&self, place: usize) -> Vec<[&String; 2]> {
        let (own, Labels { names, pairs }) = (self.own(place), &self.labels);
        let end = |own: usize| self.label_ends.get(own).map_or(pairs.len(), |&end| end as usize);
        let pairs = &pairs[own.checked_sub(1).map_or(0, end)..end(own)];
        pairs.iter().map(|&(key, predicted)| [&names[key], &names[predicted]]).collect()
    }

    /// How far the run has come, if it is unfinished.
    pub fn shortfall(&self) -> Option<String> {
        let (scored, planned) = (self.marks.items, self.run.items.len());
        let (finished, seeds) = (self.run.extent.seeds, self.run.manifest.variation.design.seeds);
        let state = if scored < planned {
            format!("{} of {}", number(scored), count(planned, "item"))
        } else if finished < seeds {
            format!("{finished} of {seeds} seeds")
        } else {
            "more to score for --debias".into()
        };
        (!self.run.extent.complete).then(|| format!("{} is unfinished, with {state}", self.name))
    }

    pub fn side(&self) -> Result<Side> {
        let floor = |sample: Run| {
            let ids = Ids::new(&self.run.items);
            let items = sample.items.stream().zip(0..);
            let pairs = items.filter_map(|(item, at)| Some([ids.find(&item.id).next()?.0, at]));
            Agreement::new([self, &Sheet::new(&sample, Order::default())], pairs)
        };
        Ok(Side {
            run: self.run.path.display().to_string(),
            name: self.name.clone(),
            complete: self.shortfall().is_none(),
            noise_floor: self.run.noise_sample()?.map(floor).filter(|floor| floor.items > 0),
        })
    }
}

pub(super) fn warnings(sheets: &[Sheet]) -> Vec<Warning> {
    let partial = |shortfall| Warning {
        kind: "partial",
        message: format!(
            "{shortfall}. The figures are of the items that every run has scored, and not of the \
             benchmark, which the report of a sample estimates."
        ),
    };
    sheets.iter().filter_map(Sheet::shortfall).map(partial).collect()
}
