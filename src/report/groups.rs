//! The figures of each subject, category and the like.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use super::SUBJECT;
use super::marks::Marks;
use super::sample::Sample;
use super::wording::printable;
use crate::benchmark::Benchmark;
use crate::dataset::Item;
use crate::error::refuse;
use crate::marking::Metric;
use crate::record::Run;
use crate::stats::{Estimate, Intervals};

/// The name of the group of every item.
pub(crate) const ALL: &str = "all";
/// The dimension that a run with multi-select items has.
const ANSWERS: &str = "answers";
/// What a report may lead with, besides accuracy.
const LEADING: [Metric; 2] = [Metric::Points, Metric::RougeL];

/// The marked items of a subject, a category or the like.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Group {
    /// The name that prompts give a subject, where that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub items: usize,
    pub accuracy: Estimate,
    pub chance: f64,
    /// Points and, in the `answers` dimension, the metrics of multi-select.
    #[serde(flatten)]
    pub metrics: IndexMap<&'static str, Estimate>,
    #[serde(flatten)]
    pub points: Option<Points>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Points {
    #[serde(rename = "points_earned")]
    pub earned: f64,
    #[serde(rename = "points_possible")]
    pub possible: f64,
}

impl Points {
    pub(super) fn of(sample: &Sample) -> Option<Self> {
        let total = sample.total(Metric::Points);
        (total.weight > 0.0).then_some(Self { earned: total.sum, possible: total.weight })
    }
}

impl Group {
    /// Its points or its ROUGE-L if it has any, and otherwise its accuracy.
    pub fn headline(&self) -> &Estimate {
        LEADING.iter().find_map(|metric| self.metrics.get(metric.name())).unwrap_or(&self.accuracy)
    }
}

/// The places of each group's items, by its dimension and its name.
#[derive(Default)]
pub(super) struct Members(BTreeMap<(String, String), Vec<u32>>);

impl Members {
    pub fn add(&mut self, place: usize, item: &Item, benchmark: &Benchmark) {
        for (dimension, name) in memberships(item, benchmark) {
            self.0.entry((dimension.into(), name.into())).or_default().push(place as u32);
        }
    }
}

pub(super) fn groups(
    members: Members,
    marks: &Marks,
    intervals: &Intervals,
) -> BTreeMap<String, IndexMap<String, Group>> {
    let benchmark = &marks.manifest.benchmark;
    let mut groups: BTreeMap<String, IndexMap<String, Group>> = BTreeMap::new();
    for ((dimension, name), places) in members.0 {
        let sample = Sample::new(marks, places.into_iter().map(|place| place as usize));
        let accuracy = sample.estimate(Metric::Accuracy, benchmark.average, intervals);
        let Some((accuracy, chance)) = accuracy.zip(sample.chance()) else { continue };
        let title = title(benchmark, (&dimension, &name)).cloned();
        let of_sets = Metric::OF_SETS.into_iter().filter(|_| dimension == ANSWERS);
        let metrics = sample.metrics(LEADING.into_iter().chain(of_sets), intervals);
        let (items, points) = (sample.items(Metric::Accuracy), Points::of(&sample));
        let group = Group { title, items, accuracy, chance, metrics, points };
        groups.entry(dimension).or_default().insert(name, group);
    }
    for dimension in groups.values_mut() {
        // Of two equal scores, the one with more evidence of weakness goes first.
        dimension.sort_by(|_, a, _, b| {
            let (a, b) = (a.headline(), b.headline());
            a.value.total_cmp(&b.value).then(a.high.total_cmp(&b.high))
        });
    }
    groups
}

/// The name that prompts give a subject, where that is another.
pub(crate) fn title<'a>(
    benchmark: &'a Benchmark,
    (dimension, name): (&str, &str),
) -> Option<&'a String> {
    let title = &benchmark.subjects.get(name).filter(|_| dimension == SUBJECT)?.title;
    (title.replace('_', " ") != name.replace('_', " ")).then_some(title)
}

/// The dimension and the name of each group that the item is in.
pub(crate) fn memberships<'a>(
    item: &'a Item,
    benchmark: &Benchmark,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let answers = benchmark.scoring.multi.map(|_| (ANSWERS, kind_of_answer(item)));
    let others = item.groups.iter().filter(|(dimension, _)| *dimension != SUBJECT);
    let others =
        others.flat_map(|(dimension, names)| names.iter().map(|name| (&**dimension, &**name)));
    [(SUBJECT, &*item.subject)].into_iter().chain(answers).chain(others)
}

/// The group's name as the data spells it, and the places of its items.
pub(crate) fn members(run: &Run, wanted: &str) -> Result<(Option<String>, Vec<usize>)> {
    if wanted == ALL {
        return Ok((None, (0..run.items.len()).collect()));
    }
    let mut members = Members::default();
    for (place, item) in run.items.stream().enumerate() {
        members.add(place, &item, &run.manifest.benchmark);
    }
    let spelled = |(dimension, name): &(String, String)| format!("{dimension}={name}");
    let matching = |fold: fn(&str) -> String| -> Vec<_> {
        let is_wanted = |name: &str| fold(name) == fold(wanted);
        members.0.keys().filter(|group| is_wanted(&group.1) || is_wanted(&spelled(group))).collect()
    };
    let exact = matching(str::to_owned);
    let found = if exact.is_empty() { matching(str::to_lowercase) } else { exact };
    let [group] = found[..] else {
        let (fault, choices) = match found.is_empty() {
            true => ("no group", members.0.keys().collect()),
            false => ("several groups", found),
        };
        let choices: Vec<String> = choices.into_iter().map(spelled).collect();
        refuse!("{wanted} names {fault}: choose from {}", printable(&choices.join(", ")))
    };
    let mut places: Vec<_> = members.0[group].iter().map(|&place| place as usize).collect();
    places.dedup();
    Ok((Some(group.1.clone()), places))
}

fn kind_of_answer(item: &Item) -> &'static str {
    match item.answer.as_ref().map(String::len) {
        _ if !item.multi => "single choice",
        Some(1) => "multi-select, one right",
        _ => "multi-select, several right",
    }
}
