//! Picks some of a run's cases.

use anyhow::Result;
use clap::ValueEnum;

use super::{Cases, Cause};
use crate::error::refuse;
use crate::report::groups::members;

/// The default is every miss.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(skip)]
pub struct Selection {
    /// Which items to take
    #[arg(long, value_enum, default_value_t)]
    pub show: Show,
    /// Only the misses with one of these causes
    #[arg(long = "cause", value_name = "A,B", value_delimiter = ',')]
    pub causes: Vec<Cause>,
    /// Only these subjects, categories or other groups, each as NAME or DIMENSION=NAME
    #[arg(long = "group", value_name = "NAME")]
    pub groups: Vec<String>,
    /// Only items with this text in their id, question, options or answers, in any letter case
    #[arg(long, value_name = "TEXT")]
    pub search: Option<String>,
    /// Only so many of those, drawn at random
    #[arg(long, value_name = "N")]
    pub sample: Option<usize>,
    /// Another number draws another sample
    #[arg(long, value_name = "S", default_value_t, requires = "sample")]
    pub seed: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Show {
    /// Those that are wrong in any of their prompts
    #[default]
    Wrong,
    /// Those whose answer changes with the seed or the order of options
    Unstable,
    /// Those that are right in one of the runs and wrong in another
    Flipped,
    All,
}

impl Cases<'_> {
    /// Their places, in order.
    pub fn select(&self, selection: &Selection) -> Result<Vec<usize>> {
        if self.run.manifest.text.is_some() {
            refuse!(
                "{} is a text's perplexity, which has no right or wrong items; `report --format \
                 html` shows its hardest passages",
                self.run.path.display()
            );
        }
        let mut is_grouped = vec![selection.groups.is_empty(); self.run.items.len()];
        for group in &selection.groups {
            members(self.run, group)?.1.into_iter().for_each(|place| is_grouped[place] = true);
        }
        let mut places = self.places();
        places.retain(|&place| {
            let row = self.row(place);
            let is_shown = match selection.show {
                Show::Wrong => row.cause.is_some(),
                Show::Unstable => row.is_unstable,
                Show::Flipped => row.is_flipped,
                Show::All => true,
            };
            let has_cause = row.cause.is_some_and(|cause| selection.causes.contains(&cause));
            is_shown && (selection.causes.is_empty() || has_cause) && is_grouped[place]
        });
        if let Some(wanted) = &selection.search {
            places = self.search(&places, &wanted.to_lowercase())?;
        }
        if let Some(size) = selection.sample {
            // An item's lot is its own, so a larger sample holds the smaller one.
            places.sort_by_cached_key(|&place| {
                let lot = format!("{} {}", selection.seed, self.run.items.read(place).id);
                *blake3::hash(lot.as_bytes()).as_bytes()
            });
            places.truncate(size);
            places.sort_unstable();
        }
        Ok(places)
    }

    fn search(&self, places: &[usize], wanted: &str) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        self.visit(places, |place, case| {
            let item = case.item();
            let texts = [&item.id, &item.question, &item.texts().reference].into_iter();
            let mut texts = texts.chain(&item.options).map(String::as_str).chain(case.text());
            found.extend(texts.any(|text| text.to_lowercase().contains(wanted)).then_some(place));
            Ok(())
        })?;
        Ok(found)
    }
}
