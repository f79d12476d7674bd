//! The order in which a run that stops early takes its items.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::benchmark::Average;
use crate::dataset::{Item, Items};
use crate::stats::Survey;

/// The whole items that have a key, as the places of their parts, under their subjects.
pub struct Frame {
    pub subjects: BTreeMap<String, Vec<Range<usize>>>,
    /// The average for which a beginning of the order needs no weights.
    pub average: Average,
    seed: u64,
}

impl Frame {
    pub fn new(items: &Items, manifest: &super::Manifest) -> Self {
        let (mut subjects, mut has_points) = (BTreeMap::<_, Vec<_>>::new(), false);
        for (places, parts) in items.wholes() {
            if parts.iter().any(Item::is_solved) {
                subjects.entry(parts[0].subject.clone()).or_default().push(places);
            }
            has_points |= parts.iter().any(|item| item.points.is_some());
        }
        let average = if has_points { Average::Micro } else { manifest.benchmark.average };
        Self { subjects, average, seed: manifest.variation.design.seed }
    }

    /// The survey of a score in which a subject with these whole items has this weight.
    pub fn weighted(&self, weight: impl Fn(&[Range<usize>]) -> f64) -> Survey {
        let subjects = self.subjects.values().map(|wholes| (wholes.len(), weight(wholes)));
        Survey::new(&subjects.collect::<Vec<_>>(), self.seed)
    }

    pub fn survey(&self) -> Survey {
        self.weighted(
            |wholes| if self.average == Average::Macro { 1.0 } else { wholes.len() as f64 },
        )
    }

    /// Every beginning of it is a stratified sample.
    pub fn order(&self) -> Vec<Range<usize>> {
        let subjects: Vec<_> = self.subjects.values().collect();
        self.survey().order().iter().map(|&(subject, at)| subjects[subject][at].clone()).collect()
    }
}
