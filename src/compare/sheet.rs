//! A run's marked answers, ready to be paired with another's by item.

use std::collections::HashMap;

use anyhow::Result;

use super::{Agreement, Side, Warning};
use crate::dataset::Item;
use crate::error::refuse;
use crate::marking::{self, ItemValue, Metric, Outcome};
use crate::record::Run;
use crate::report::wording::{count, number, printable};

pub(super) struct Sheet<'a> {
    pub run: &'a Run,
    pub name: String,
    /// Each scored item's outcomes: one for each seed and order.
    outcomes: HashMap<&'a str, Vec<Outcome<'a>>>,
}

impl<'a> Sheet<'a> {
    pub fn new(run: &'a Run) -> Self {
        let by_id = |outcomes: Vec<Outcome<'a>>| (&*outcomes[0].item.id, outcomes);
        let outcomes = marking::repeats(run).into_iter().map(by_id).collect();
        let adapter = run.manifest.adapter.iter().map(|adapter| format!(" + {}", adapter.name));
        let name = run.manifest.model.name.clone() + &adapter.collect::<String>();
        Self { run, name, outcomes }
    }

    /// Refuses fewer than two runs, and runs on different data.
    pub fn all(runs: &[&'a Run]) -> Result<Vec<Self>> {
        if runs.len() < 2 {
            refuse!("a comparison takes two runs or more");
        }
        runs[1..].iter().try_for_each(|run| check_same_data(runs[0], run))?;
        let mut sheets: Vec<Self> = runs.iter().map(|run| Self::new(run)).collect();
        let names: Vec<String> = sheets.iter().map(|sheet| sheet.name.clone()).collect();
        for sheet in &mut sheets {
            if names.iter().filter(|name| **name == sheet.name).count() > 1 {
                sheet.name = sheet.run.path.display().to_string();
            }
        }
        Ok(sheets)
    }

    /// Empty if the item is not scored yet.
    pub fn outcomes(&self, item: &Item) -> &[Outcome<'a>] {
        self.outcomes.get(&*item.id).map_or(&[], Vec::as_slice)
    }

    /// The mean over the item's records, if it has any and the metric applies.
    pub fn value(&self, item: &Item, metric: Metric) -> Option<ItemValue<'a>> {
        metric.mean(self.outcomes(item), &self.run.manifest)
    }

    /// How far the run has come, if it is unfinished.
    pub fn shortfall(&self) -> Option<String> {
        let (scored, planned) = (self.outcomes.len(), self.run.items.len());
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
        let floor = |sample: Run| Agreement::new(self, &Sheet::new(&sample), &sample.items);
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

/// Items are the same whatever their order, their groups and the shots before them.
pub(crate) fn check_same_data(base: &Run, run: &Run) -> Result<()> {
    let by_id: HashMap<&str, &Item> = base.items.iter().map(|item| (&*item.id, item)).collect();
    let fault = |item: &Item| {
        let Some(&theirs) = by_id.get(&*item.id) else {
            return Some(format!("only the second has item {}", item.id));
        };
        // A user's file gives its name to its one subject.
        let (subject, groups) = (theirs.subject.clone(), theirs.groups.clone());
        let is_same = Item { subject, groups, ..item.clone() } == *theirs;
        (!is_same).then(|| format!("item {} has another text, key or mark", item.id))
    };
    let [ours, theirs] = [base, run].map(|run| number(run.items.len()));
    let sizes = (ours != theirs).then(|| format!("they have {ours} and {theirs} items"));
    let Some(cause) = sizes.or_else(|| run.items.iter().find_map(fault)) else { return Ok(()) };
    let advice = match base.manifest.text {
        Some(_) => "perplexities compare only on one text, with one tokenizer and window",
        None => "run both on one benchmark, with the same --split, --subjects and --limit",
    };
    let [base, run] = [base, run].map(|run| run.path.display());
    refuse!("{base} and {run} are on different data ({}): {advice}", printable(&cause))
}
