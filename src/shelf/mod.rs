//! A list that goes to disk when it is long, so that memory does not grow with a benchmark.

mod filling;
mod stored;

use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

pub use filling::hold_at_most;
pub(crate) use filling::{Catalog, Filler};
pub use stored::Lost;
use stored::Stored;

/// Entries in memory or, if they are many, as JSON in a file, of which each takes 12 bytes here.
///
/// Its own methods read an entry at a time, and let go of it. It can be used as a `Vec` too, which
/// brings all of it into memory for good.
///
/// # Panics
/// With [`Lost`], if the system cannot give back what was in the file a moment ago.
#[derive(Debug, Clone)]
pub struct Shelf<T> {
    /// Always set where nothing is stored.
    held: OnceLock<Vec<T>>,
    stored: Option<Stored>,
    /// Why a long list is held.
    note: Option<Arc<str>>,
}

/// What a [`Shelf`] can hold. It must come back from JSON as it was.
pub trait Entry: Clone + Serialize + DeserializeOwned + 'static {}

impl<T: Clone + Serialize + DeserializeOwned + 'static> Entry for T {}

impl<T: Entry> Shelf<T> {
    fn on_disk(stored: Stored) -> Self {
        Self { held: OnceLock::new(), stored: Some(stored), note: None }
    }

    fn stored(&self) -> &Stored {
        self.stored.as_ref().expect("what is not held is stored")
    }

    pub fn len(&self) -> usize {
        self.held.get().map_or_else(|| self.stored().len(), Vec::len)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// For the user, if the entries are many and the disk did not take them.
    pub fn note(&self) -> Option<String> {
        self.note.as_deref().map(String::from)
    }

    pub fn read(&self, place: usize) -> Cow<'_, T> {
        match self.held.get() {
            Some(all) => Cow::Borrowed(&all[place]),
            None => Cow::Owned(self.stored().reader(place + 1).read(place)),
        }
    }

    pub fn stream(&self) -> impl Iterator<Item = Cow<'_, T>> + Clone {
        self.stream_in(0..self.len())
    }

    pub fn stream_in(&self, places: Range<usize>) -> impl Iterator<Item = Cow<'_, T>> + Clone {
        let mut reader = self.stored.as_ref().map(|stored| stored.reader(places.end));
        places.map(move |place| match (self.held.get(), &mut reader) {
            (None, Some(reader)) => Cow::Owned(reader.read(place)),
            _ => self.read(place),
        })
    }

    /// Like `chunk_by` on the entries in these places, with each chunk's places.
    pub fn stream_chunks(
        &self,
        Range { mut start, end }: Range<usize>,
        joins: fn(&T, &T) -> bool,
    ) -> impl Iterator<Item = (Range<usize>, Cow<'_, [T]>)> {
        let (held, mut entries) = (self.held.get(), self.stream_in(start..end).peekable());
        std::iter::from_fn(move || {
            let chunk = match held {
                Some(all) => Cow::Borrowed(all[start..end].chunk_by(joins).next()?),
                None => {
                    let mut chunk = vec![entries.next()?.into_owned()];
                    while let Some(next) = entries.next_if(|it| joins(&chunk[chunk.len() - 1], it))
                    {
                        chunk.push(next.into_owned());
                    }
                    Cow::Owned(chunk)
                }
            };
            start += chunk.len();
            Some((start - chunk.len()..start, chunk))
        })
    }

    /// The entries in these places, in this order. They share the file.
    pub fn select(&self, places: impl IntoIterator<Item = usize>) -> Self {
        let places = places.into_iter();
        match self.held.get() {
            Some(all) => {
                let chosen = Vec::from_iter(places.map(|place| all[place].clone()));
                Self { note: self.note.clone(), ..chosen.into() }
            }
            None => Self::on_disk(self.stored().select(places)),
        }
    }

    /// The same without a copy of what is held. No place may come twice.
    pub(crate) fn keep(mut self, places: impl IntoIterator<Item = usize>) -> Self {
        let Some(all) = self.held.take() else { return self.select(places) };
        let mut all = Vec::from_iter(all.into_iter().map(Some));
        let kept = places.into_iter().map(|place| all[place].take().expect("it comes once"));
        Self { note: self.note, ..Vec::from_iter(kept).into() }
    }

    /// Changes each entry in turn.
    pub fn edit(&mut self, mut change: impl FnMut(&mut T)) {
        let changed = |mut entry| {
            change(&mut entry);
            entry
        };
        *self = std::mem::take(self).into_iter().map(changed).collect();
    }

    /// As JSON Lines.
    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let mut reader = self.stored.as_ref().map(|stored| stored.reader(stored.len()));
        (0..self.len()).try_for_each(|place| {
            match &mut reader {
                Some(reader) => out.write_all(reader.json(place))?,
                None => serde_json::to_writer(&mut *out, &self.read(place))?,
            }
            out.write_all(b"\n")
        })
    }
}

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> From<Vec<T>> for Shelf<T> {
    fn from(all: Vec<T>) -> Self {
        Self { held: all.into(), stored: None, note: None }
    }
}

impl<T: Entry> Deref for Shelf<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        self.held.get_or_init(|| self.stored().all().collect())
    }
}

impl<T: Entry> DerefMut for Shelf<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        if let Some(stored) = self.stored.take() {
            self.held.get_or_init(|| stored.all().collect());
        }
        self.held.get_mut().expect("what is not stored is held")
    }
}

impl<T: Entry + PartialEq> PartialEq for Shelf<T> {
    fn eq(&self, other: &Self) -> bool {
        self.stream().eq(other.stream())
    }
}

impl<T: Entry> Serialize for Shelf<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.stream())
    }
}

impl<T: Entry> IntoIterator for Shelf<T> {
    type Item = T;
    type IntoIter = Box<dyn Iterator<Item = T>>;

    fn into_iter(mut self) -> Self::IntoIter {
        match self.held.take() {
            Some(all) => Box::new(all.into_iter()),
            None => Box::new(self.stored().all()),
        }
    }
}

impl<'a, T: Entry> IntoIterator for &'a Shelf<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T: Entry> IntoIterator for &'a mut Shelf<T> {
    type Item = &'a mut T;
    type IntoIter = std::slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

impl<T: Entry> FromIterator<T> for Shelf<T> {
    fn from_iter<I: IntoIterator<Item = T>>(entries: I) -> Self {
        let mut filler = Filler::default();
        entries.into_iter().for_each(|entry| filler.push(entry));
        filler.finish()
    }
}
