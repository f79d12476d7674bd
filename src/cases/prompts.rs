//! Writes a stored run's prompts again.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::benchmark::design::{Factor, Spare, arranged};
use crate::marking::Outcome;
use crate::prompt::Prompter;
use crate::record::Run;

/// By seed. There is none for text that was generated elsewhere, or where drawn shots are lost.
pub(crate) struct Prompts(BTreeMap<u64, Prompter>);

impl Prompts {
    pub fn new(run: &Run) -> Result<Self> {
        let (manifest, mut draws) = (&run.manifest, run.draws()?);
        let (variation, mut prompters) = (&manifest.variation, BTreeMap::new());
        let seeds = if manifest.benchmark.scoring.is_imported() { 0 } else { run.extent.seeds };
        for seed in variation.design.all_seeds().take(seeds) {
            let (benchmark, reordered) =
                manifest.benchmark.seeded(&run.shots, &Spare::default(), seed, &variation.varied);
            let is_drawn = seed > 0 && variation.varied.contains(&Factor::Shots);
            if let Some(shots) = if is_drawn { draws.remove(&seed) } else { Some(reordered) } {
                let chat = manifest.chat_template.clone();
                prompters.insert(seed, Prompter::new(&benchmark, &shots, chat)?);
            }
        }
        Ok(Self(prompters))
    }

    /// As the model was given it: with that seed's wording and shots, less those that did not fit.
    pub fn of(&self, Outcome { item, record, .. }: &Outcome) -> Result<Option<String>> {
        let request =
            |prompter: &Prompter| prompter.request(&arranged(item, &record.order), record.shots);
        Ok(self.0.get(&record.seed).map(request).transpose()?.map(|request| request.prompt))
    }
}
