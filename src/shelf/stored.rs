//! The entries of a shelf that are in a file.

use std::fmt::{self, Display};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::panic::panic_any;
use std::sync::Arc;

use super::Entry;

/// Entries that follow each other in the file are read together, up to so many bytes.
const READ_AHEAD_BYTES: u64 = 1 << 16;

#[derive(Debug, Clone)]
pub(super) struct Stored {
    file: Arc<File>,
    spans: Arc<Vec<Span>>,
}

/// Where an entry's JSON is in the file.
#[derive(Debug, Clone, Copy)]
#[repr(Rust, packed(4))]
pub(super) struct Span {
    start: u64,
    length: u32,
}

impl Span {
    pub fn new(start: u64, length: usize) -> Self {
        Self { start, length: length.try_into().expect("an entry is under 4 GiB") }
    }

    pub fn end(self) -> u64 {
        self.start + u64::from(self.length)
    }
}

impl Stored {
    pub fn new(file: File, spans: Vec<Span>) -> Self {
        Self { file: file.into(), spans: spans.into() }
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn select(&self, places: impl Iterator<Item = usize>) -> Self {
        let spans = Vec::from_iter(places.map(|place| self.spans[place]));
        Self { file: self.file.clone(), spans: spans.into() }
    }

    /// For places before `end`.
    pub fn reader(&self, end: usize) -> Reader {
        Reader { stored: self.clone(), end, start: 0, bytes: Vec::new() }
    }

    pub fn all<T: Entry>(&self) -> impl Iterator<Item = T> + use<T> {
        let mut reader = self.reader(self.len());
        (0..self.len()).map(move |place| reader.read(place))
    }
}

#[derive(Clone)]
pub(super) struct Reader {
    stored: Stored,
    end: usize,
    /// Where `bytes` begin in the file.
    start: u64,
    bytes: Vec<u8>,
}

impl Reader {
    pub fn read<T: Entry>(&mut self, place: usize) -> T {
        // One check of the whole text is quicker than one of each string.
        let json = str::from_utf8(self.json(place)).map_err(io::Error::other);
        let entry = json.and_then(|json| Ok(serde_json::from_str(json)?));
        entry.unwrap_or_else(|cause| panic_any(Lost(cause)))
    }

    pub fn json(&mut self, place: usize) -> &[u8] {
        let span = self.stored.spans[place];
        if span.start < self.start || span.end() > self.start + self.bytes.len() as u64 {
            self.refill(place);
        }
        &self.bytes[(span.start - self.start) as usize..][..span.length as usize]
    }

    fn refill(&mut self, place: usize) {
        let Stored { file, spans } = &self.stored;
        let (start, mut end) = (spans[place].start, spans[place].end());
        for next in &spans[place + 1..self.end] {
            // A line's end may stand between two.
            if !(end..=end + 1).contains(&{ next.start }) || next.end() > start + READ_AHEAD_BYTES {
                break;
            }
            end = next.end();
        }
        self.start = start;
        self.bytes.resize((end - start) as usize, 0);
        file.read_exact_at(&mut self.bytes, start).unwrap_or_else(|cause| panic_any(Lost(cause)));
    }
}

/// What a [`Shelf`](super::Shelf) panics with.
#[derive(Debug)]
pub struct Lost(io::Error);

impl Display for Lost {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words = "a file of items or records was changed, or its disk failed, while in use";
        write!(f, "{words}: {}", self.0)
    }
}
