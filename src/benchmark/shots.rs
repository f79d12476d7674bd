//! Picks each subject's shots.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use anyhow::Result;

use super::{BySubject, Shots};
use crate::dataset::{Item, Items, fingerprint, first_few};
use crate::error::refuse;

/// How many shots a user's set gets, where it has that many.
pub(super) const DEFAULT: usize = 5;

/// The solved examples that there are.
pub enum Pools {
    PerSubject(HashMap<String, Vec<Item>>),
    /// The examples name none of the items' subjects, so they serve them all.
    Shared(Vec<Item>),
}

impl Pools {
    /// A publisher's examples stay as they are. Of a user's, those that would give away an item's
    /// key are left out.
    pub fn new(
        mut pool: Vec<Item>,
        BySubject { items, places }: &mut BySubject,
        is_published: bool,
        notes: &mut Vec<String>,
    ) -> Self {
        let mut leave_out = |pool: &mut Vec<Item>, reason: &str, unfit: &dyn Fn(&Item) -> bool| {
            let count = pool.extract_if(.., |shot| unfit(shot)).count();
            if count > 0 {
                notes.push(format!("Examples that are no shots because they {reason}: {count}."));
            }
        };
        leave_out(&mut pool, "have no key", &|shot| !shot.is_solved());
        leave_out(&mut pool, "are sub-questions", &|shot| shot.part.is_some());
        if !is_published && !pool.is_empty() {
            let scored: HashSet<_> = items.stream().map(|item| fingerprint(&item)).collect();
            leave_out(&mut pool, "are among the items", &|shot| {
                scored.contains(&fingerprint(shot))
            });
        }
        if !is_published && !pool.iter().any(|shot| places.contains_key(&shot.subject)) {
            if match_kinds(&mut pool, items, 0..items.len()) {
                items.edit(|item| item.multi = true);
            }
            return Self::Shared(pool);
        }
        let mut pools = HashMap::<_, Vec<_>>::new();
        pool.into_iter().for_each(|shot| pools.entry(shot.subject.clone()).or_default().push(shot));
        let lacks_multi = |(subject, places): &(&String, &Range<usize>)| {
            pools.get_mut(*subject).is_some_and(|pool| match_kinds(pool, items, (*places).clone()))
        };
        let multi: HashSet<_> = places.iter().filter(lacks_multi).map(|(name, _)| name).collect();
        if !multi.is_empty() {
            items.edit(|item| item.multi |= multi.contains(&item.subject));
        }
        Self::PerSubject(pools)
    }

    /// The first `count` for each subject; without a count, as many as there are up to [`DEFAULT`].
    pub fn shots<'a>(
        &self,
        subjects: impl Iterator<Item = &'a String>,
        count: Option<usize>,
        notes: &mut Vec<String>,
    ) -> Result<Shots> {
        let (mut shots, mut without) = (Shots::new(), Vec::new());
        for subject in subjects {
            let pool = match self {
                Self::PerSubject(pools) => pools.get(subject).map_or(&[][..], Vec::as_slice),
                Self::Shared(pool) => pool,
            };
            if let Some(count) = count.filter(|count| *count > pool.len()) {
                refuse!(
                    "{count} shots are asked for, and {subject} has {} solved examples; \
                     lower --shots, or pass more with --dev",
                    pool.len()
                );
            }
            let shot = |(row, shot): (usize, &Item)| Item {
                id: format!("{subject}/shot/{row}"),
                subject: subject.clone(),
                groups: Default::default(),
                ..shot.clone()
            };
            let taken: Vec<_> =
                pool.iter().take(count.unwrap_or(DEFAULT)).enumerate().map(shot).collect();
            if taken.is_empty() {
                without.push(subject);
            } else {
                shots.insert(subject.clone(), taken);
            }
        }
        if let Some(most) = shots.values().map(Vec::len).max().filter(|_| count.is_none()) {
            notes.push(format!("Shots: the first of the dev examples, up to {most} a subject."));
            if !without.is_empty() {
                notes.push(format!(
                    "Subjects with no dev examples, and so no shots: {}.",
                    first_few(without)
                ));
            }
        }
        Ok(shots)
    }
}

/// One file's keys can show that a set is multi-select where another's do not: a few examples may
/// each have one right option, and items may have no keys. Returns whether the items in these
/// places are to be made multi-select.
fn match_kinds(pool: &mut [Item], items: &Items, places: Range<usize>) -> bool {
    let all = || items.stream_in(places.clone());
    if all().all(|item| item.multi) {
        pool.iter_mut().for_each(|shot| shot.multi = true);
        return false;
    }
    !pool.is_empty()
        && pool.iter().all(|shot| shot.multi)
        && all().all(|item| item.answer.is_none() && !item.multi && item.part.is_none())
}
