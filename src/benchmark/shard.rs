//! Splits a run's items between machines.
//!
//! The split rests on the items and shots alone. So every command and model agrees on it, and a
//! shard keeps its items when a sweep gets more seeds.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fmt::{self, Display};
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Loaded;
use crate::dataset::{Item, Items};

const MOST_SHARDS: usize = 100_000;
/// A shard may take this much more than its share, in percent, to keep a group whole.
const SLACK: u64 = 3;
/// About what a prompt's instruction has, and what the wording adds to a question or an option.
const INSTRUCTION_TOKENS: u64 = 20;
const WORDING_TOKENS: u64 = 3;
/// How much of each question is held at a time, to sort by.
const KEY_BYTES: usize = 16;

/// One of several parts of a run, written `I/N` with I from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    index: usize,
    count: usize,
}

/// Work that shares a prefix, which each shard that has some of it must evaluate. In tokens.
pub(crate) struct Group {
    pub prefix: u64,
    pub units: Vec<u64>,
}

impl Shard {
    pub fn count(self) -> usize {
        self.count
    }

    /// It and its fellows, in order.
    pub fn all(self) -> impl Iterator<Item = Self> {
        (0..self.count).map(move |index| Self { index, ..self })
    }

    pub fn folder_name(self) -> String {
        format!("shard-{}-of-{}", self.index, self.count)
    }

    /// For each unit of each group in turn, whether it is this shard's.
    pub(crate) fn select(self, groups: &[Group]) -> Vec<bool> {
        let total = groups.iter().map(|group| group.prefix + group.units.iter().sum::<u64>());
        let (mut too_little, mut enough) = (0, total.sum::<u64>());
        while too_little + 1 < enough {
            let share = too_little.midpoint(enough);
            match pack(groups, self.count, share, 0) {
                Some(_) => enough = share,
                None => too_little = share,
            }
        }
        let packed = pack(groups, self.count, enough, enough * SLACK / 100);
        let packed = packed.or_else(|| pack(groups, self.count, enough, 0));
        let owners = packed.expect("that share is enough").into_iter().flatten();
        owners.map(|owner| owner == self.index).collect()
    }
}

/// Each unit's shard, if all fit. The largest group goes to the emptiest shard, and is cut only if
/// it overflows that.
fn pack(groups: &[Group], shards: usize, share: u64, slack: u64) -> Option<Vec<Vec<usize>>> {
    let cost = |group: &Group| group.prefix + group.units.iter().sum::<u64>();
    let mut waiting: BinaryHeap<_> = groups.iter().map(cost).zip(0..).collect();
    let mut loads: BinaryHeap<_> = (0..shards).map(|shard| Reverse((0, shard))).collect();
    let mut owners = vec![Vec::new(); groups.len()];
    while let Some((left, group)) = waiting.pop() {
        let (Reverse((load, shard)), owners) = (loads.pop()?, &mut owners[group]);
        let Group { prefix, units } = &groups[group];
        let most = if load + left <= share + slack { share + slack } else { share };
        let (mut taken, before) = (0, owners.len());
        for unit in &units[before..] {
            if load + prefix + taken + unit > most {
                break;
            }
            taken += unit;
            owners.push(shard);
        }
        if owners.len() == before {
            return None;
        }
        loads.push(Reverse((load + prefix + taken, shard)));
        waiting.extend((owners.len() < units.len()).then_some((left - taken, group)));
    }
    Some(owners)
}

impl Loaded {
    /// For each item, whether the shard has it. An item's parts, seeds and orders stay together.
    pub fn in_shard(&self) -> Vec<bool> {
        let Some(shard) = self.shard else { return vec![true; self.items.len()] };
        let written = self.benchmark.scoring.new_tokens.unwrap_or(0) as u64;
        let mut subjects = BTreeMap::<String, Vec<Range<usize>>>::new();
        for (places, parts) in self.items.wholes() {
            subjects.entry(parts[0].subject.clone()).or_default().push(places);
        }
        // As in the engine's trie, questions that begin with one passage become neighbours.
        subjects.values_mut().for_each(|wholes| sort_by_question(wholes, &self.items));
        let group = |(subject, wholes): (&String, &Vec<Range<usize>>)| {
            let shots = self.shots.get(subject).into_iter().flatten();
            let solved = |shot: &Item| {
                let texts = shot.texts();
                own_tokens(shot, "") + tokens(&texts.explanation) + tokens(&texts.reference)
            };
            let (mut units, mut before) = (Vec::new(), String::new());
            for places in wholes {
                let own = self.items.stream_in(places.clone()).map(|part| {
                    let own = own_tokens(&part, &before);
                    before.clone_from(&part.question);
                    own + written
                });
                units.push(own.sum());
            }
            Group { prefix: INSTRUCTION_TOKENS + shots.map(solved).sum::<u64>(), units }
        };
        let chosen = shard.select(&subjects.iter().map(group).collect::<Vec<_>>());
        let mut in_shard = vec![false; self.items.len()];
        let wholes = subjects.into_values().flatten();
        wholes.zip(chosen).for_each(|(places, is_ours)| in_shard[places].fill(is_ours));
        in_shard
    }

    pub fn shard_items(&self) -> Cow<'_, Items> {
        if self.shard.is_none() {
            return Cow::Borrowed(&self.items);
        }
        let ours = self.in_shard().into_iter().enumerate().filter(|(_, is_ours)| *is_ours);
        Cow::Owned(self.items.select(ours.map(|(place, _)| place)))
    }
}

/// A stable sort that does not hold the questions. It orders them by a few bytes from where they
/// first differ, and then does so again with those that are alike in these.
fn sort_by_question(wholes: &mut [Range<usize>], items: &Items) {
    let question = |places: &Range<usize>| items.read(places.start).into_owned().question;
    let mut waiting = vec![wholes];
    while let Some(mut wholes) = waiting.pop() {
        let first = question(&wholes[0]);
        let shared = wholes.iter().map(|other| shared_bytes(&first, &question(other)));
        let shared = shared.min().unwrap_or(0);
        let key = |places: &Range<usize>| {
            let (text, mut key) = (question(places), [0; KEY_BYTES]);
            let length = KEY_BYTES.min(text.len() - shared);
            key[..length].copy_from_slice(&text.as_bytes()[shared..shared + length]);
            ((key, length), places.clone())
        };
        let mut keyed: Vec<_> = wholes.iter().map(key).collect();
        keyed.sort_unstable_by_key(|(key, places)| (*key, places.start));
        wholes.iter_mut().zip(&keyed).for_each(|(slot, (_, places))| *slot = places.clone());
        for alike in keyed.chunk_by(|(a, _), (b, _)| a == b) {
            let ((_, length), _) = alike[0];
            let tied = wholes.split_off_mut(..alike.len());
            waiting.extend(tied.filter(|tied| tied.len() > 1 && length == KEY_BYTES));
        }
    }
}

fn shared_bytes(a: &str, b: &str) -> usize {
    a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count()
}

/// Without the beginning that its question shares with the one before, such as a passage.
fn own_tokens(item: &Item, before: &str) -> u64 {
    let shared = shared_bytes(&item.question, before);
    let question = &item.question[item.question.floor_char_boundary(shared)..];
    let texts = item.options.iter().map(String::as_str).chain([question]);
    texts.map(|text| tokens(text) + WORDING_TOKENS).sum()
}

/// An estimate that needs no model. Vocabularies differ mostly by a factor, which no split minds.
fn tokens(text: &str) -> u64 {
    let words = text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    let others = text.chars().filter(|c| !c.is_ascii_alphabetic() && *c != ' ');
    let halves = others.map(|c| c.len_utf8().max(2)).sum::<usize>();
    (words.count() + halves / 2) as u64
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(i, n)| i.parse().ok().zip(n.parse().ok()));
        let shard = numbers.map(|(index, count)| Self { index, count });
        shard.filter(|shard| shard.index < shard.count && shard.count <= MOST_SHARDS).ok_or_else(
            || format!("give I/N, with I from 0 to N-1 and N up to {MOST_SHARDS}, such as 0/4"),
        )
    }
}

impl Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// Each shard's cost, and how many groups it has a part of.
    fn loads(groups: &[Group], count: usize) -> Vec<(u64, usize)> {
        let mut owners = vec![0; groups.iter().map(|group| group.units.len()).sum()];
        let load = |shard: Shard| {
            let mut chosen = shard.select(groups).into_iter().zip(&mut owners);
            let costs = groups.iter().filter_map(|group| {
                let ours = group.units.iter().zip(&mut chosen).filter(|(_, (is_ours, _))| *is_ours);
                let ours = ours.map(|(unit, (_, owners))| (*owners += 1, *unit).1);
                Some(group.prefix + ours.reduce(|sum, unit| sum + unit)?)
            });
            costs.fold((0, 0), |(sum, groups), cost| (sum + cost, groups + 1))
        };
        let loads = Shard { index: 0, count }.all().map(load).collect();
        assert!(owners.iter().all(|owners| *owners == 1));
        loads
    }

    #[test]
    fn a_group_is_cut_only_for_balance() {
        let group = |units| Group { prefix: 100, units: vec![10; units] };
        assert_eq!(loads(&[40, 41, 15, 15].map(group), 3), [(510, 1), (500, 1), (500, 2)]);
        assert_eq!(loads(&[90].map(group), 3), [(400, 1); 3]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(0), cases: 64, ..Config::default() })]

        #[test]
        fn questions_are_sorted_as_if_they_were_held(
            questions in vec("(a{15}|b|题{6}){0,5}", 1..60),
        ) {
            let item = |text: &String| Item { question: text.clone(), ..Item::default() };
            let mut sorted = Vec::from_iter((0..questions.len()).map(|at| at..at + 1));
            let mut expected = sorted.clone();
            expected.sort_by_key(|places| &questions[places.start]);
            sort_by_question(&mut sorted, &questions.iter().map(item).collect());
            prop_assert_eq!(sorted, expected);
        }

        #[test]
        fn each_unit_has_one_shard_and_none_has_much_more(
            groups in vec((0..300_u64, vec(1..100_u64, 1..60)), 1..12),
            count in 1..12_usize,
        ) {
            let groups = Vec::from_iter(groups.into_iter().map(|(prefix, units)| Group { prefix, units }));
            let loads = loads(&groups, count);
            let mean = loads.iter().map(|(load, _)| load).sum::<u64>() / count as u64;
            prop_assert!(loads.iter().all(|(load, _)| *load <= mean + mean * SLACK / 100 + 400));
        }
    }
}
