//! What is in a benchmark's data, found with no model.

mod findings;
mod keys;
mod kinds;
mod leaks;
mod page;

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde::Serialize;

use crate::benchmark::{self, Loaded, Selection};
use crate::contamination::{self, Contamination, Corpus};
use crate::dataset::{Item, OptionKind, fingerprint, wholes};
use crate::error::refuse;
use crate::hub::Event;
pub use findings::Finding;
pub use keys::Keys;

/// With fewer items, the 95% interval of a score near a half reaches 17 points or more to each side.
const FEWEST_ITEMS: usize = 30;

/// For each dimension, such as `subject` or `type`, its groups.
pub type Dimensions = BTreeMap<String, BTreeMap<String, Group>>;

#[derive(Debug, Clone, Serialize)]
pub struct Inspection {
    pub benchmark: String,
    pub split: String,
    /// A passage with its sub-questions is one.
    pub items: usize,
    /// The answers that are asked for: a sub-question is one.
    pub questions: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub points: Option<f64>,
    /// The solved examples that were read, and compared with the items.
    pub examples: usize,
    pub groups: Dimensions,
    /// How many questions have each number of options.
    pub option_counts: BTreeMap<usize, usize>,
    pub keys: Keys,
    /// Of each item's `question`, passage included, and of its longest `option`.
    pub lengths: BTreeMap<&'static str, Lengths>,
    pub warnings: Vec<Finding>,
    /// Set where a corpus was searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contamination: Option<Contamination>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub leaks_by_subject: BTreeMap<String, usize>,
    /// How the files were read, and the licence.
    #[serde(skip)]
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Group {
    pub items: usize,
    pub too_small: bool,
}

/// In characters.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Lengths {
    pub min: usize,
    pub median: usize,
    pub p95: usize,
    pub max: usize,
    /// The id of the item that has the most.
    pub longest: String,
}

/// Loads a benchmark as a run would, and describes it.
pub fn inspect(spec: &str, selection: &Selection, on_event: &dyn Fn(Event)) -> Result<Inspection> {
    inspect_against(spec, selection, &Corpus::default(), on_event)
}

/// Also looks for its items in the corpus, if that has any path.
pub fn inspect_against(
    spec: &str,
    selection: &Selection,
    corpus: &Corpus,
    on_event: &dyn Fn(Event),
) -> Result<Inspection> {
    let (mut examples, mut count) = (HashMap::new(), 0);
    let mut keep = |pool: &[Item]| {
        let mut rows = HashMap::<&str, usize>::new();
        for example in pool {
            let row = *rows.entry(&example.subject).and_modify(|row| *row += 1).or_default();
            let name = || format!("{}/dev/{row}", example.subject);
            examples.entry(fingerprint(example)).or_insert_with(name);
        }
        count = pool.len();
    };
    let mut loaded = benchmark::load_with_examples(spec, selection, on_event, &mut keep)?;
    let mut is_ours = loaded.in_shard().into_iter();
    loaded.items.retain(|_| is_ours.next() == Some(true));
    let Loaded { benchmark, items, mut notes, .. } = loaded;
    if items.is_empty() {
        refuse!("{spec} holds no questions");
    }
    let groups = groups(&items);
    let keys = Keys::of(&items);
    let mut option_counts = BTreeMap::new();
    let choices = items.iter().filter(|item| !item.is_free_form());
    choices.for_each(|item| *option_counts.entry(item.options.len()).or_default() += 1);
    let longest_option = |item: &Item| {
        let lengths = item.options.iter().map(|text| text.chars().count());
        lengths.max().filter(|_| item.option_kind == OptionKind::Listed)
    };
    let lengths = [
        ("question", Lengths::of(&items, |item| Some(item.question.chars().count()))),
        ("option", Lengths::of(&items, longest_option)),
    ];
    let search = || contamination::search(&items, corpus, on_event);
    let contamination = (!corpus.paths.is_empty()).then(search).transpose()?;
    let mut warnings = findings::find(&items, &examples, &groups, &keys);
    notes.retain(|note| warnings.iter().all(|warning| warning.message != *note));
    warnings.extend(contamination.iter().flat_map(leaks::findings));
    let leaks_by_subject = contamination.as_ref().map(|found| leaks::by_subject(found, &items));
    Ok(Inspection {
        benchmark: benchmark.name,
        split: benchmark.split,
        items: wholes(&items).count(),
        questions: items.len(),
        points: items.iter().filter_map(|item| item.points).reduce(|sum, points| sum + points),
        examples: count,
        warnings,
        groups,
        option_counts,
        keys,
        lengths: lengths.into_iter().filter_map(|(name, of)| Some((name, of?))).collect(),
        contamination,
        leaks_by_subject: leaks_by_subject.unwrap_or_default(),
        notes,
    })
}

fn groups(items: &[Item]) -> Dimensions {
    let mut counts = BTreeMap::<(&str, &str), usize>::new();
    for whole in wholes(items) {
        let item = &whole[0];
        let own = item.groups.iter().flat_map(|(dimension, names)| {
            names.iter().map(move |name| (dimension.as_str(), name.as_str()))
        });
        let ours = [
            Some(("subject", item.subject.as_str())),
            Some((kinds::FORM, kinds::form(item))),
            kinds::demand(item).map(|demand| (kinds::DEMAND, demand)),
        ];
        ours.into_iter()
            .flatten()
            .chain(own)
            .for_each(|group| *counts.entry(group).or_default() += 1);
    }
    let mut dimensions = Dimensions::new();
    for ((dimension, name), items) in counts {
        let group = Group { items, too_small: items < FEWEST_ITEMS };
        dimensions.entry(dimension.into()).or_default().insert(name.into(), group);
    }
    dimensions
}

impl Lengths {
    fn named(&self) -> [(&'static str, usize); 4] {
        [("min", self.min), ("median", self.median), ("p95", self.p95), ("max", self.max)]
    }

    fn of(items: &[Item], length: impl Fn(&Item) -> Option<usize>) -> Option<Self> {
        let firsts = wholes(items).map(|whole| &whole[0]);
        let mut lengths: Vec<_> = firsts.filter_map(|item| Some((length(item)?, item))).collect();
        lengths.sort_by_key(|(length, _)| *length);
        let (max, longest) = *lengths.last()?;
        let percentile = |percent: usize| lengths[(lengths.len() * percent).div_ceil(100) - 1].0;
        Some(Self {
            min: lengths[0].0,
            median: percentile(50),
            p95: percentile(95),
            max,
            longest: longest.whole_id().into(),
        })
    }
}
