//! The part of `run.json` that says in which prompts each item is put.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::benchmark::design::{Design, Factor};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Variation {
    /// The most that any command has asked of the run.
    #[serde(flatten)]
    pub design: Design,
    /// What its seeds really change.
    pub varied: BTreeSet<Factor>,
    /// Of the requests of each seed after the first.
    pub seed_hashes: Vec<String>,
    /// Of the examples that seeds may draw besides the benchmark's own shots.
    pub spare_hash: Option<String>,
    /// For contextual calibration.
    pub priors: Vec<Prior>,
}

/// The letters' probabilities after a subject's prefix and a question without content.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Prior {
    pub subject: String,
    /// They add up to 1. A subject has a prior for each count of options.
    pub probabilities: Vec<f64>,
}

impl Variation {
    /// What decides the prompts of later seeds, unless it is all as by default. It is known before
    /// any is asked for, so that a sweep finds the directory of the run that it extends.
    pub(super) fn identity(&self) -> Option<serde_json::Value> {
        let factors = self.design.factors();
        let is_default = factors == Design::default().factors() && self.spare_hash.is_none();
        (!is_default).then(|| serde_json::json!([factors, self.spare_hash]))
    }

    /// Whether a seed after the first that both have has other prompts in each.
    pub(super) fn has_other_seeds(&self, other: &Self) -> bool {
        self.seed_hashes.iter().zip(&other.seed_hashes).any(|(ours, theirs)| ours != theirs)
    }

    /// Keeps only what this design, which the run covers, asks for.
    pub(super) fn narrow(&mut self, design: &Design) {
        self.design = design.clone();
        self.seed_hashes.truncate(design.seeds - 1);
        self.varied.retain(|_| design.is_seeded());
    }

    /// The work of both, which must not have other seeds.
    pub(super) fn extended(self, wanted: Self) -> Self {
        let debias = &self.design.debias | &wanted.design.debias;
        let priors = self.priors.clone();
        let longer = if wanted.design.seeds > self.design.seeds { wanted } else { self };
        Self { design: Design { debias, ..longer.design }, priors, ..longer }
    }
}
