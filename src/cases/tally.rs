//! Counts misses by cause and subject.

use std::collections::BTreeMap;
use std::iter::once;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use super::{Cases, Cause};
use crate::compare::table;
use crate::report::Page;
use crate::report::wording::{count, number, percent};

/// A longer selection is for an export.
const MOST_LISTED: usize = 50;
const RELATIVES: &str = "These models share most of their wrong answers, as one model's \
                         quantizations or checkpoints do, so their agreeing makes no item suspect.";

/// Of some cases of one run. Counts come from the largest down.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Tally {
    pub run: String,
    pub model: String,
    pub benchmark: String,
    pub complete: bool,
    /// The run's scored items, and those of them that are counted here.
    pub items: usize,
    pub selected: usize,
    pub misses: usize,
    pub causes: IndexMap<Cause, usize>,
    pub subjects: IndexMap<String, BTreeMap<Cause, usize>>,
    pub notes: Vec<&'static str>,
}

impl Tally {
    pub fn new(cases: &Cases, selected: &[usize]) -> Self {
        let mut causes = BTreeMap::<Cause, usize>::new();
        let mut subjects = IndexMap::<String, BTreeMap<Cause, usize>>::new();
        for row in selected.iter().map(|&place| cases.row(place)) {
            let Some(cause) = row.cause else { continue };
            let subject = &cases.subjects[row.subject as usize];
            *causes.entry(cause).or_default() += 1;
            *subjects.entry(subject.clone()).or_default().entry(cause).or_default() += 1;
        }
        let mut causes: IndexMap<_, _> = causes.into_iter().collect();
        causes.sort_by(|_, a, _, b| b.cmp(a));
        subjects.sort_by(|_, a, _, b| b.values().sum::<usize>().cmp(&a.values().sum()));
        let (run, repeats) = (cases.run, cases.rows.iter().flatten().any(|row| row.has_repeats));
        let notes = [
            repeats.then_some("An item is a miss if it is wrong in any of its seeds or orders."),
            cases.are_relatives.then_some(RELATIVES),
        ];
        Self {
            run: run.path.display().to_string(),
            model: run.manifest.model.name.clone(),
            benchmark: run.manifest.benchmark.name.clone(),
            complete: run.extent.complete,
            items: cases.rows.iter().flatten().count(),
            selected: selected.len(),
            misses: causes.values().sum(),
            causes,
            subjects,
            notes: notes.into_iter().flatten().collect(),
        }
    }

    /// Each subject's misses, with a column for each cause under the given heading.
    pub(crate) fn by_subject(&self, heading: impl Fn(usize, Cause) -> String) -> Vec<Vec<String>> {
        let causes = self.causes.keys().enumerate().map(|(at, cause)| heading(at, *cause));
        let header = ["Subject", "Misses"].map(String::from).into_iter().chain(causes).collect();
        let row = |(subject, counts): (&String, &BTreeMap<Cause, usize>)| {
            let each = self
                .causes
                .keys()
                .map(|cause| counts.get(cause).map_or("-".into(), |&n| number(n)));
            [subject.clone(), number(counts.values().sum())].into_iter().chain(each).collect()
        };
        once(header)
            .chain(self.subjects.iter().map(row))
            .filter(|_| self.subjects.len() > 1)
            .collect()
    }

    /// The counts and, of a short selection, the cases.
    pub fn page(&self, cases: &Cases, selected: &[usize]) -> Result<Page> {
        let partial = if self.complete { "" } else { " (PARTIAL)" };
        let chosen = match self.selected {
            all if all == self.misses && all != 1 => format!("{} misses", number(all)),
            all => count(all, "item"),
        };
        let mut headline = format!(
            "{}{partial}: {chosen} selected from {}",
            self.benchmark,
            count(self.items, "item")
        );
        headline.extend(
            self.causes
                .first()
                .map(|(cause, _)| format!("; the commonest cause is \"{}\"", cause.label())),
        );
        let advice = self.causes.keys().zip(1..).filter(|(cause, _)| **cause != Cause::Wrong);
        let advice = advice.map(|(cause, at)| ("Advice", format!("{at}: {}", cause.advice())));
        let notes = self.notes.iter().map(|note| ("Note", note.to_string()));
        let facts = once(("Model", self.model.clone())).chain(advice).chain(notes).collect();
        let cause = |(at, (cause, &misses)): (usize, (&Cause, &usize))| {
            let share = percent(misses as f64 / self.misses as f64);
            vec![format!("{} {}", at + 1, cause.label()), number(misses), share]
        };
        let mut listed = Vec::new();
        cases.visit(if selected.len() <= MOST_LISTED { selected } else { &[] }, |_, case| {
            let (item, cause) = (case.item(), case.cause.map_or("-", Cause::label));
            let (key, answer) = (item.answer.as_deref(), &case.outcome().mark.prediction);
            listed.push([&*item.id, key.unwrap_or("-"), answer, cause].map(String::from).into());
            Ok(())
        })?;
        let tables = vec![
            table(&["Cause", "Misses", "Share"], self.causes.iter().enumerate().map(cause)),
            // Numbers head the columns, as the causes' names would not fit.
            self.by_subject(|at, _| number(at + 1)),
            table(&["Item", "Key", "Answer", "Cause"], listed.into_iter()),
        ];
        Ok(Page::of(&headline, facts, vec![("Run", self.run.clone())], Vec::new(), tables))
    }
}
