//! Which of a run's records a figure may rest on.
//!
//! Every item must count alike, so a seed is left out until it has them all, and an item until it
//! has all its orders.

use super::key::Slot;
use super::{Frame, Key, Manifest};
use crate::benchmark::design::{self, Correction};
use crate::dataset::Items;

/// How far a run has got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    /// Whether everything that was asked of it is there.
    pub complete: bool,
    /// The seeds that count. Where there are several, each has the same items.
    pub seeds: usize,
    /// Whether the items that count are a stratified sample, by a run that stopped early.
    pub sampled: bool,
}

/// Takes the records that do not count out of `records`, and returns PriDe's among them.
pub(super) fn settle(
    manifest: &Manifest,
    items: &Items,
    records: &mut Vec<Slot>,
) -> (Extent, Vec<Slot>) {
    let (design, scoring) = (&manifest.variation.design, manifest.benchmark.scoring);
    let orders = design.all_orders(items, scoring);
    records.retain(|slot| design.all_seeds().contains(&slot.key().seed));
    let is_probe = |key: Key| key.rotation >= orders[key.place].into();
    let probes: Vec<Slot> = records.extract_if(.., |slot| is_probe(slot.key())).collect();
    let number = |key: Key| (key.seed - design.seed) as usize;
    let mut found = vec![Vec::new(); design.seeds];
    for key in records.iter().map(|slot| slot.key()) {
        found[number(key)].resize(items.len(), 0);
        found[number(key)][key.place] += 1;
    }
    let is_done = |seed: usize, place: usize| found[seed].get(place) == Some(&orders[place]);
    let seeds_with = |wanted: &[bool]| {
        let has_all = |&seed: &usize| (0..items.len()).all(|at| !wanted[at] || is_done(seed, at));
        (0..design.seeds).take_while(has_all).count()
    };

    let everything = vec![true; items.len()];
    let has_everything = seeds_with(&everything) == design.seeds;
    let sample = manifest.sample.filter(|_| !has_everything).map(|size| {
        let mut wanted = vec![false; items.len()];
        let order = Frame::new(items, manifest).order();
        order.into_iter().take(size).for_each(|places| wanted[places].fill(true));
        wanted
    });
    let sample = sample.filter(|wanted| seeds_with(wanted) > 0);
    let wanted = sample.as_ref().unwrap_or(&everything);
    let seeds = seeds_with(wanted).max(1);
    records.retain(|slot| {
        let key = slot.key();
        number(key) < seeds && wanted[key.place] && is_done(number(key), key.place)
    });

    let is_measured = |correction: &Correction| match correction {
        Correction::Contextual => !manifest.variation.priors.is_empty(),
        Correction::Pride => {
            let chosen = design::probes(items.stream().enumerate(), scoring);
            let more =
                chosen.iter().map(|&at| items.read(at).options.len() - usize::from(orders[at]));
            probes.len() >= more.sum()
        }
    };
    let complete = has_everything && design.debias.iter().all(is_measured);
    (Extent { complete, seeds, sampled: sample.is_some() }, probes)
}
