//! `draws.jsonl`: the shots that each seed drew, where those are not the benchmark's own.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use serde::Deserialize;

use super::Run;
use crate::benchmark::Shots;
use crate::error::OrRefuse;

pub(super) const FILE: &str = "draws.jsonl";

#[derive(Deserialize)]
struct Draw {
    seed: u64,
    shots: Shots,
}

impl Run {
    /// By seed. Empty where no seed redraws shots.
    pub fn draws(&self) -> Result<BTreeMap<u64, Shots>> {
        let path = self.path.join(FILE);
        if !path.exists() {
            return Ok(BTreeMap::new());
        }
        let unreadable = || format!("cannot read {}", path.display());
        let text = fs::read(&path).or_refuse(unreadable)?;
        let draws = serde_json::Deserializer::from_slice(&text).into_iter();
        draws
            .map(|draw| draw.map(|Draw { seed, shots }| (seed, shots)).or_refuse(unreadable))
            .collect()
    }
}
