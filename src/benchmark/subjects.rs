//! Items under their subjects, both in the data's order.

use std::ops::Range;

use indexmap::IndexMap;

use crate::dataset::{Item, Items};
use crate::shelf::Filler;

pub struct BySubject {
    /// Subject by subject.
    pub items: Items,
    pub places: IndexMap<String, Range<usize>>,
}

impl BySubject {
    /// Each subject has the items in these places.
    fn of(items: Items, subjects: IndexMap<String, impl ExactSizeIterator<Item = usize>>) -> Self {
        let (mut places, mut end) = (IndexMap::new(), 0);
        for (subject, own) in &subjects {
            end += own.len();
            places.insert(subject.clone(), end - own.len()..end);
        }
        Self { items: items.keep(subjects.into_values().flatten()), places }
    }

    /// Keeps the subjects for which `kept` gives places, and of each the items in those.
    pub fn narrowed(
        self,
        kept: impl Fn(&Items, &str, Range<usize>) -> Option<Range<usize>>,
    ) -> Self {
        let Self { items, places } = self;
        let narrow = |(name, all): (String, _)| kept(&items, &name, all).map(|own| (name, own));
        let subjects = places.into_iter().filter_map(narrow).collect();
        Self::of(items, subjects)
    }
}

/// Takes items in any order of subjects.
#[derive(Default)]
pub struct Sorter {
    items: Filler<Item>,
    places: IndexMap<String, Vec<u32>>,
}

impl Sorter {
    pub fn add(&mut self, item: Item) {
        self.places.entry(item.subject.clone()).or_default().push(self.items.len() as u32);
        self.items.push(item);
    }

    pub fn finish(self) -> BySubject {
        let subjects = self.places.into_iter();
        let subjects = subjects.map(|(name, own)| (name, own.into_iter().map(|at| at as usize)));
        BySubject::of(self.items.finish(), subjects.collect())
    }
}
