//! A judgement for people, and as rows for a spreadsheet.

use anyhow::Result;

use super::figures::{self, as_number, as_share, row};
use super::{Dimension, Duel, Judgement};
use crate::compare;
use crate::report::Page;
use crate::report::wording::{count, interval_name, number, percent};
use crate::stats::Estimate;

impl Judgement {
    pub fn page(&self) -> Page {
        let mut facts = vec![("Judge", self.judge.clone()), ("Rubric", self.rubric.clone())];
        let mut runs = Vec::new();
        let labels = if self.runs.len() == 1 { &["Model"][..] } else { &["A", "B"] };
        for (&label, source) in labels.iter().zip(&self.runs) {
            facts.push((label, source.model.clone()));
            runs.push(("Run", source.run.clone()));
        }
        runs.push(("Replies", self.file.clone()));
        facts.extend([
            ("Items", format!("{}; in brackets, the {}", number(self.answers.len()), self.level())),
            ("Choices", format!("{} of the judge's probability", percent(self.choice_mass))),
        ]);
        let mut tables = vec![table("Dimension", &self.dimensions), self.orders()];
        for (kind, groups) in self.groups.iter().filter(|(_, groups)| groups.len() > 1) {
            tables.push(table(&format!("By {kind} ({})", self.headline), groups));
        }
        let warnings = self.warnings.iter().map(|doubt| doubt.message.clone()).collect();
        Page::of(&self.title(), facts, runs, warnings, tables)
    }

    fn level(&self) -> String {
        interval_name(&self.intervals)
    }

    fn title(&self) -> String {
        let name = &self.headline;
        let found = match self.dimensions.get(name) {
            None => format!("no grade for {name} in {}", count(self.answers.len(), "item")),
            Some(Dimension::Grades { grade, .. }) => {
                let [worst, best] = self.scale.unwrap_or_default();
                format!("{name} {} on a scale of {worst} to {best}", as_number(grade, 2))
            }
            Some(Dimension::Marks { points, sums, .. }) => {
                format!(
                    "{:.1} of {} points, {}",
                    sums.earned,
                    sums.possible as f32,
                    as_share(points)
                )
            }
            Some(Dimension::Pairs { duel, .. }) => {
                format!("A wins {} against B on {name}", as_share(&duel.win_rate))
            }
        };
        format!("{}{}: {found}", self.benchmark, if self.complete { "" } else { " (PARTIAL)" })
    }

    fn orders(&self) -> Vec<Vec<String>> {
        let rows = self.dimensions.iter().filter_map(|(name, figures)| match figures {
            Dimension::Pairs { first_shown, consistency, .. } => {
                Some(row(name, [first_shown, consistency].map(as_share)))
            }
            _ => None,
        });
        compare::table(&["Position bias", "First shown wins", "Same in both orders"], rows)
    }

    pub fn to_csv(&self) -> Result<String> {
        let (run, against) = (&*self.runs[0].run, self.runs.get(1).map_or("", |it| &it.run));
        let complete = self.complete.to_string();
        let whole =
            self.dimensions.iter().map(|(name, figures)| ([&**name, "all", "all"], figures));
        let parts = self.groups.iter().flat_map(|(kind, groups)| {
            groups.iter().map(move |(name, figures)| ([&*self.headline, kind, name], figures))
        });
        let mut rows = Vec::new();
        for ([dimension, kind, group], figures) in whole.chain(parts) {
            let labels = [run, against, &self.judge, &complete, dimension, kind, group];
            let (items, metrics) = figures.metrics();
            rows.extend(metrics.into_iter().map(|(name, found)| (labels, name, items, found)));
        }
        figures::to_csv(["run", "against", "judge", "complete", "dimension", "by", "group"], rows)
    }
}

impl Dimension {
    fn metrics(&self) -> (usize, Vec<(&'static str, Estimate)>) {
        match *self {
            Self::Grades { items, grade } => (items, vec![("grade", grade)]),
            Self::Marks { items, points, .. } => (items, vec![("points", points)]),
            Self::Pairs { items, duel, first_shown, consistency } => {
                let names = ["win_rate", "first_shown", "consistency"];
                (items, names.into_iter().zip([duel.win_rate, first_shown, consistency]).collect())
            }
        }
    }

    /// The columns' names, and its cells.
    fn cells(&self) -> (&'static [&'static str], Vec<String>) {
        match self {
            Self::Grades { items, grade } => {
                (&["Items", "Grade"], vec![number(*items), as_number(grade, 2)])
            }
            Self::Marks { items, points, sums } => {
                let sums = format!("{:.1} of {}", sums.earned, sums.possible as f32);
                (&["Items", "Points", "Share"], vec![number(*items), sums, as_share(points)])
            }
            Self::Pairs { duel, .. } => (&Duel::HEADER, duel.cells()),
        }
    }
}

fn table<'a>(
    title: &str,
    rows: impl IntoIterator<Item = (&'a String, &'a Dimension)>,
) -> Vec<Vec<String>> {
    let mut table = Vec::new();
    for (name, figures) in rows {
        let (header, cells) = figures.cells();
        if table.is_empty() {
            table.push(row(title, header.iter().copied()));
        }
        table.push(row(name, cells));
    }
    table
}
