//! Picks some of a run's cases.

use std::collections::HashSet;

use anyhow::Result;
use clap::ValueEnum;

use super::{Case, Cases, Cause};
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

impl<'a> Cases<'a> {
    /// In the items' order.
    pub fn select(&self, selection: &Selection) -> Result<Vec<&Case<'a>>> {
        if self.run.manifest.text.is_some() {
            refuse!(
                "{} is a text's perplexity, which has no right or wrong items; `report --format \
                 html` shows its hardest passages",
                self.run.path.display()
            );
        }
        let mut grouped = HashSet::new();
        for group in &selection.groups {
            grouped.extend(members(self.run, group)?.1.into_iter().map(|item| &item.id));
        }
        let wanted = selection.search.as_deref().unwrap_or_default().to_lowercase();
        let is_selected = |case: &&Case| {
            let item = case.item();
            let texts = [&item.id, &item.question, &item.texts().reference].into_iter();
            let mut texts = texts.chain(&item.options).map(String::as_str).chain(case.text());
            let is_shown = match selection.show {
                Show::Wrong => case.cause.is_some(),
                Show::Unstable => case.is_unstable(),
                Show::Flipped => case.is_flipped,
                Show::All => true,
            };
            is_shown
                && (selection.causes.is_empty()
                    || case.cause.is_some_and(|cause| selection.causes.contains(&cause)))
                && (selection.groups.is_empty() || grouped.contains(&item.id))
                && texts.any(|text| text.to_lowercase().contains(&wanted))
        };
        let mut cases: Vec<(usize, &Case)> =
            self.all.iter().filter(is_selected).enumerate().collect();
        if let Some(size) = selection.sample {
            // An item's lot is its own, so a larger sample holds the smaller one.
            cases.sort_by_cached_key(|(_, case)| {
                *blake3::hash(format!("{} {}", selection.seed, case.item().id).as_bytes())
                    .as_bytes()
            });
            cases.truncate(size);
            cases.sort_by_key(|(place, _)| *place);
        }
        Ok(cases.into_iter().map(|(_, case)| case).collect())
    }
}
