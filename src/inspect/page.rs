//! An inspection for a person, and as rows for a spreadsheet.

use anyhow::Result;

use super::{Inspection, Keys};
use crate::report::Page;
use crate::report::csv::text;
use crate::report::wording::{count, number, percent};

impl Inspection {
    pub fn to_table(&self) -> String {
        self.page().to_table()
    }

    pub fn to_markdown(&self) -> String {
        self.page().to_markdown()
    }

    /// A row for each figure, and for each item of each warning.
    pub fn to_csv(&self) -> Result<String> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(["section", "dimension", "name", "value"])?;
        let mut row = |section: &str, dimension: &str, name: &str, value: &dyn ToString| {
            writer.write_record([section, dimension, name, &value.to_string()].map(text))
        };
        let totals =
            [("items", self.items), ("questions", self.questions), ("keyed", self.keys.keyed)];
        for (name, total) in totals {
            row("total", "", name, &total)?;
        }
        for (dimension, groups) in &self.groups {
            groups
                .iter()
                .try_for_each(|(name, group)| row("group", dimension, name, &group.items))?;
        }
        for (section, counts) in [("options", &self.option_counts), ("key_size", &self.keys.sizes)]
        {
            counts
                .iter()
                .try_for_each(|(size, count)| row(section, "", &size.to_string(), count))?;
        }
        self.keys.counts.iter().try_for_each(|(key, count)| row("key", "", key, count))?;
        for (of, lengths) in &self.lengths {
            lengths
                .named()
                .iter()
                .try_for_each(|(name, length)| row("length", of, name, length))?;
        }
        for warning in &self.warnings {
            row("warning", warning.kind, "", &warning.message)?;
            for id in &warning.items {
                row("item", warning.kind, id, &warning.same_as.get(id).map_or("", String::as_str))?;
            }
        }
        for leak in self.contamination.iter().flat_map(|found| &found.leaks) {
            for place in &leak.copies.first {
                row("leak", &place.file, &leak.id, &place.line)?;
            }
        }
        Ok(String::from_utf8(writer.into_inner()?)?)
    }

    pub fn page(&self) -> Page {
        if let Some(found) = &self.contamination {
            return super::leaks::page(self, found);
        }
        let mut headline = format!("{}: {}", self.benchmark, count(self.items, "item"));
        if self.questions > self.items {
            headline += &format!(" with {}", count(self.questions, "question"));
        }
        headline.extend(self.points.map(|points| format!(", for {points} points")));
        let small = self.groups.values().flatten().any(|(_, group)| group.too_small);
        let warnings = self.warnings.iter().map(|warning| warning.message.clone()).collect();
        let matrices = [self.length_table()].into_iter().chain(self.group_tables()).collect();
        let mut page = Page::of(&headline, self.facts(), Vec::new(), warnings, matrices);
        page.footnote = small.then_some("* Too few items to judge.");
        page
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let Keys { keyed, counts, sizes, commonest, longest_option_right, .. } = &self.keys;
        let list = |parts: Vec<String>| (!parts.is_empty()).then(|| parts.join(", "));
        let options =
            self.option_counts.iter().map(|(size, all)| format!("{} with {size}", number(*all)));
        let shares = counts.iter().map(|(key, all)| format!("{key} {}", share(*all, *keyed)));
        let sizes = sizes.iter().map(|(size, all)| format!("{} with {size}", number(*all)));
        let always =
            commonest.iter().map(|(key, right)| format!("always {key} gets {}", percent(*right)));
        let longest =
            longest_option_right.map(|right| format!("the longest option {}", percent(right)));
        let facts = [
            (
                "Split",
                Some(format!("{}, beside {}", self.split, count(self.examples, "solved example"))),
            ),
            ("Options", list(options.collect())),
            ("Keys", list(shares.collect())),
            (
                "Key size",
                list(sizes.collect()).filter(|_| self.keys.sizes.keys().any(|size| *size > 1)),
            ),
            ("Guessing", list(always.chain(longest).collect())),
        ];
        facts.into_iter().filter_map(|(name, fact)| Some((name, fact?))).collect()
    }

    fn length_table(&self) -> Vec<Vec<String>> {
        let header = ["Characters", "Least", "Median", "95%", "Most", "Longest"].map(String::from);
        let rows = self.lengths.iter().rev().map(|(of, lengths)| {
            let figures = lengths.named().map(|(_, length)| number(length));
            [(*of).into()].into_iter().chain(figures).chain([lengths.longest.clone()]).collect()
        });
        [header.into()].into_iter().chain(rows).collect()
    }

    /// The subjects, of which there may be many, come last.
    fn group_tables(&self) -> impl Iterator<Item = Vec<Vec<String>>> {
        let mut dimensions: Vec<_> = self.groups.iter().collect();
        dimensions.sort_by_key(|(dimension, _)| *dimension == "subject");
        dimensions.into_iter().map(|(dimension, groups)| {
            let rough = if dimension == super::kinds::DEMAND { " (a rough guess)" } else { "" };
            let heading = format!("By {}{rough}", dimension.replace('_', " "));
            let rows = groups.iter().map(|(name, group)| {
                let name = format!("{name}{}", if group.too_small { " *" } else { "" });
                vec![name, number(group.items), share(group.items, self.items)]
            });
            [vec![heading, "Items".into(), "Share".into()]].into_iter().chain(rows).collect()
        })
    }
}

fn share(part: usize, all: usize) -> String {
    percent(part as f64 / all as f64)
}
