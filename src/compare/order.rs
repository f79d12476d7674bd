//! Pairs the items of two runs on the same data.

use std::borrow::Cow;

use anyhow::Result;

use crate::dataset::{Ids, Item};
use crate::error::refuse;
use crate::record::Run;
use crate::report::wording::{number, printable};

/// For each item of a base run, its place in another. Unset where the two have the same order.
#[derive(Default)]
pub(crate) struct Order(Option<Vec<u32>>);

impl Order {
    /// Refuses other data. Items are the same whatever their order, their groups and their shots.
    pub fn of(base: &Run, run: &Run) -> Result<Self> {
        if base.manifest.data_hash == run.manifest.data_hash {
            return Ok(Self::default());
        }
        let (ids, mut order) = (Ids::new(&base.items), vec![0; base.items.len()]);
        let fault = |(item, own): (Cow<Item>, u32)| {
            let Some((place, theirs)) = ids.find(&item.id).next() else {
                return Some(format!("only the second has item {}", item.id));
            };
            order[place] = own;
            // A user's file gives its name to its one subject.
            let (subject, groups) = (theirs.subject.clone(), theirs.groups.clone());
            let is_same = Item { subject, groups, ..item.into_owned() } == *theirs;
            (!is_same).then(|| format!("item {} has another text, key or mark", theirs.id))
        };
        let [ours, theirs] = [base, run].map(|run| number(run.items.len()));
        let sizes = (ours != theirs).then(|| format!("they have {ours} and {theirs} items"));
        let Some(cause) = sizes.or_else(|| run.items.stream().zip(0..).find_map(fault)) else {
            return Ok(Self(Some(order)));
        };
        let advice = match base.manifest.text {
            Some(_) => "perplexities compare only on one text, with one tokenizer and window",
            None => "run both on one benchmark, with the same --split, --subjects and --limit",
        };
        let [base, run] = [base, run].map(|run| run.path.display());
        refuse!("{base} and {run} are on different data ({}): {advice}", printable(&cause))
    }

    /// Of the item that has this place in the base.
    pub fn own(&self, place: usize) -> usize {
        self.0.as_ref().map_or(place, |order| order[place] as usize)
    }
}
