//! What is in a benchmark's data, found with no model.

mod findings;
mod keys;
mod kinds;
mod leaks;
mod page;

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde::Serialize;

use crate::benchmark::{self, Selection};
use crate::contamination::{self, Contamination, Corpus};
use crate::dataset::{Item, Items, OptionKind, fingerprint};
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
    let loaded = benchmark::load_with_examples(spec, selection, on_event, &mut keep)?;
    let (items, mut notes) = (loaded.shard_items(), loaded.notes.clone());
    if items.is_empty() {
        refuse!("{spec} holds no questions");
    }
    let mut census = Census::default();
    items.wholes().for_each(|(places, parts)| census.add(places.start, &parts));
    let (groups, keys) = (census.groups(), Keys::of(&items));
    let lengths = [("question", census.questions), ("option", census.longest_options)];
    let lengths = lengths.map(|(name, lengths)| Some((name, Lengths::of(lengths, &items)?)));
    let search = || contamination::search(&items, corpus, on_event);
    let contamination = (!corpus.paths.is_empty()).then(search).transpose()?;
    let mut warnings = findings::find(&items, &examples, &groups, &keys);
    notes.retain(|note| warnings.iter().all(|warning| warning.message != *note));
    warnings.extend(contamination.iter().flat_map(leaks::findings));
    let leaks_by_subject = contamination.as_ref().map(|found| leaks::by_subject(found, &items));
    Ok(Inspection {
        benchmark: loaded.benchmark.name.clone(),
        split: loaded.benchmark.split.clone(),
        items: census.wholes,
        questions: items.len(),
        points: census.points,
        examples: count,
        warnings,
        groups,
        option_counts: census.option_counts,
        keys,
        lengths: lengths.into_iter().flatten().collect(),
        contamination,
        leaks_by_subject: leaks_by_subject.unwrap_or_default(),
        notes,
    })
}

/// What is counted in one pass over the items.
#[derive(Default)]
struct Census {
    wholes: usize,
    points: Option<f64>,
    option_counts: BTreeMap<usize, usize>,
    /// By dimension and name.
    members: BTreeMap<(String, String), usize>,
    /// The length of each, and its item's place.
    questions: Vec<(u32, u32)>,
    longest_options: Vec<(u32, u32)>,
}

impl Census {
    /// The parts of one item, from this place on.
    fn add(&mut self, place: usize, parts: &[Item]) {
        self.wholes += 1;
        let points = parts.iter().filter_map(|part| part.points);
        self.points = self.points.into_iter().chain(points).reduce(|sum, points| sum + points);
        let choices = parts.iter().filter(|part| !part.is_free_form());
        choices.for_each(|part| *self.option_counts.entry(part.options.len()).or_default() += 1);

        let item = &parts[0];
        let own = item.groups.iter().flat_map(|(dimension, names)| {
            names.iter().map(move |name| (dimension.as_str(), name.as_str()))
        });
        let ours = [
            Some(("subject", item.subject.as_str())),
            Some((kinds::FORM, kinds::form(item))),
            kinds::demand(item).map(|demand| (kinds::DEMAND, demand)),
        ];
        for (dimension, name) in ours.into_iter().flatten().chain(own) {
            *self.members.entry((dimension.into(), name.into())).or_default() += 1;
        }
        let length = |text: &String| (text.chars().count() as u32, place as u32);
        self.questions.push(length(&item.question));
        let longest = item.options.iter().map(length).max();
        self.longest_options.extend(longest.filter(|_| item.option_kind == OptionKind::Listed));
    }

    fn groups(&self) -> Dimensions {
        let mut dimensions = Dimensions::new();
        for ((dimension, name), &items) in &self.members {
            let group = Group { items, too_small: items < FEWEST_ITEMS };
            dimensions.entry(dimension.clone()).or_default().insert(name.clone(), group);
        }
        dimensions
    }
}

impl Lengths {
    fn named(&self) -> [(&'static str, usize); 4] {
        [("min", self.min), ("median", self.median), ("p95", self.p95), ("max", self.max)]
    }

    fn of(mut lengths: Vec<(u32, u32)>, items: &Items) -> Option<Self> {
        lengths.sort_unstable();
        let (max, longest) = *lengths.last()?;
        let percentile = |percent: usize| lengths[(lengths.len() * percent).div_ceil(100) - 1].0;
        Some(Self {
            min: lengths[0].0 as usize,
            median: percentile(50) as usize,
            p95: percentile(95) as usize,
            max: max as usize,
            longest: items.read(longest as usize).whole_id().into(),
        })
    }
}
