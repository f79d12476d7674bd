use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use crate::shelf::Shelf;

/// Options are lettered from A to Z.
pub const MAX_OPTIONS: usize = 26;

/// For each report dimension, such as `category`, the groups that an item is in.
pub type Groups = BTreeMap<String, Vec<String>>;

/// The items of a benchmark or a run, which may be more than memory should hold.
pub type Items = Shelf<Item>;

/// One question, or one sub-question of a passage.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// Unique among a benchmark's items. Shots are numbered apart.
    pub id: String,
    pub subject: String,
    pub question: String,
    /// Empty for a free-form question.
    pub options: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub option_kind: OptionKind,
    /// The key: sorted letters, or the result of a maths problem. An item with neither this nor a
    /// reference is predicted and left unmarked.
    pub answer: Option<String>,
    /// Whether it is put as multi-select. Its key may still be one letter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub multi: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub part: Option<Box<Part>>,
    /// What the right answer earns, in a benchmark that is marked in points.
    #[serde(default, skip_serializing_if = "is_default")]
    pub points: Option<f64>,
    /// What an answer earns that has some of the key's letters and no others.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partial_points: Option<f64>,
    /// Shared between the many items that have the same groups.
    #[serde(default, skip_serializing_if = "Groups::is_empty")]
    pub groups: Arc<Groups>,
    /// Read them through [`Item::texts`]. Boxed, as most items have none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub texts: Option<Box<Texts>>,
}

/// What goes with a question whose answer or reasoning is written out. Each is empty if it has none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Texts {
    /// The item's own system message.
    #[serde(skip_serializing_if = "is_default")]
    pub system: String,
    /// The conversation before the question.
    #[serde(skip_serializing_if = "is_default")]
    pub history: Vec<Exchange>,
    /// A good answer in full.
    #[serde(skip_serializing_if = "is_default")]
    pub reference: String,
    /// The reasoning behind the key or the reference.
    #[serde(skip_serializing_if = "is_default")]
    pub explanation: String,
    /// Python that runs after the question and its answer, and raises if they are wrong.
    #[serde(skip_serializing_if = "is_default")]
    pub tests: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Exchange {
    pub user: String,
    pub assistant: String,
}

impl Item {
    pub fn texts(&self) -> &Texts {
        static NONE: LazyLock<Texts> = LazyLock::new(Texts::default);
        self.texts.as_deref().unwrap_or_else(|| &NONE)
    }

    pub fn is_free_form(&self) -> bool {
        self.options.is_empty()
    }

    /// Whether it has anything to mark an answer against.
    pub fn is_solved(&self) -> bool {
        self.answer.is_some()
            || self.is_free_form() && self.texts().reference.len() + self.texts().tests.len() > 0
    }

    /// Its own id, or that of the item that it is a part of.
    pub fn whole_id(&self) -> &str {
        self.part.as_ref().map_or(&self.id, |part| &part.of)
    }

    /// The places of the right options.
    pub fn key_places(&self) -> impl Iterator<Item = usize> {
        let key = self.answer.iter().filter(|_| !self.is_free_form());
        key.flat_map(|key| key.bytes()).map(|letter| usize::from(letter - b'A'))
    }

    pub(crate) fn shares_whole(&self, other: &Self) -> bool {
        matches!((&self.part, &other.part), (Some(a), Some(b)) if a.of == b.of)
    }
}

/// Each whole item: one that stands alone, or all the parts of one.
pub fn wholes(items: &[Item]) -> impl Iterator<Item = &[Item]> {
    items.chunk_by(Item::shares_whole)
}

impl Items {
    /// [`wholes`], one at a time and with their places.
    pub fn wholes(&self) -> impl Iterator<Item = (Range<usize>, Cow<'_, [Item]>)> {
        self.wholes_in(0..self.len())
    }

    pub fn wholes_in(
        &self,
        places: Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, Cow<'_, [Item]>)> {
        self.stream_chunks(places, Item::shares_whole)
    }
}

/// What an item's `options` are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OptionKind {
    /// Texts, for the prompt to letter and list after the question.
    #[default]
    Listed,
    /// Empty strings that only give the count: the question shows the lettered options itself.
    InQuestion,
    /// The classes of a classification set, the same for each of its items. The question is the
    /// text to classify, and the key is the letter of its class.
    Labels,
}

/// Marks a sub-question, or a turn of a conversation. The parts of an item follow each other, and
/// each sub-question has the whole item's text as its question.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// The whole item's id.
    pub of: String,
    /// The sub-question's number, as the text has it.
    pub label: String,
    /// The parts draw on one list of options, and no two have the same answer.
    pub distinct: bool,
}

/// The letter of the option at `index`, which must be below [`MAX_OPTIONS`].
pub fn letter(index: usize) -> char {
    char::from(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ"[index])
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
