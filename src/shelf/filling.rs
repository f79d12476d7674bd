//! Makes shelves, and decides which stay in memory.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::stored::{Span, Stored};
use super::{Entry, Shelf};

/// Reading from a file takes longer, and the built-in benchmarks' test sets are within this.
static MOST_HELD: AtomicUsize = AtomicUsize::new(16_000);
/// Of a list that has gone to disk, so many new entries wait to be written together.
const ENTRIES_A_WRITE: usize = 512;

/// Lists that are made from now on stay in memory up to so many entries, in place of 16,000.
pub fn hold_at_most(entries: usize) {
    MOST_HELD.store(entries, Relaxed);
}

/// Fills a shelf, whose file is a temporary one with no name. Where that cannot be made or
/// written, as on a full disk, the entries stay in memory, and [`Shelf::note`] says so.
pub(crate) struct Filler<T> {
    file: Option<File>,
    spans: Vec<Span>,
    /// Those that follow the file's.
    held: Vec<T>,
    failure: Option<io::Error>,
}

impl<T> Default for Filler<T> {
    fn default() -> Self {
        Self { file: None, spans: Vec::new(), held: Vec::new(), failure: None }
    }
}

impl<T: Entry> Filler<T> {
    pub fn len(&self) -> usize {
        self.spans.len() + self.held.len()
    }

    pub fn push(&mut self, entry: T) {
        self.held.push(entry);
        let most = if self.file.is_some() { ENTRIES_A_WRITE } else { MOST_HELD.load(Relaxed) };
        if self.held.len() > most && self.failure.is_none() {
            self.failure = self.store().err();
        }
    }

    pub fn finish(mut self) -> Shelf<T> {
        if self.file.is_some() && self.failure.is_none() {
            self.failure = self.store().err();
        }
        let stored = self.file.map(|file| Shelf::on_disk(Stored::new(file, self.spans)));
        let Some(cause) = self.failure else { return stored.unwrap_or_else(|| self.held.into()) };
        let note = format!(
            "The data stays in memory, as a temporary file in {} cannot be written: {cause}. TMPDIR \
             names another folder.",
            temporary_folder().display()
        );
        let all = Vec::from_iter(stored.into_iter().flatten().chain(self.held));
        Shelf { note: Some(note.into()), ..all.into() }
    }

    /// Moves all that is held to the file, or nothing.
    fn store(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(temporary_folder())?),
        };
        let mut out = BufWriter::with_capacity(1 << 16, file);
        let mut end = self.spans.last().map_or(0, |last| last.end());
        let (mut json, mut spans) = (Vec::new(), Vec::new());
        for entry in &self.held {
            json.clear();
            serde_json::to_writer(&mut json, entry)?;
            out.write_all(&json)?;
            spans.push(Span::new(end, json.len()));
            end += json.len() as u64;
        }
        out.flush()?;
        self.spans.append(&mut spans);
        self.held = Vec::new();
        Ok(())
    }
}

/// Many systems keep /tmp in memory.
fn temporary_folder() -> PathBuf {
    std::env::var_os("TMPDIR").filter(|named| !named.is_empty()).unwrap_or("/var/tmp".into()).into()
}

/// Makes a shelf of a file of JSON Lines that is being read, without a copy of it.
pub(crate) struct Catalog<T> {
    spans: Vec<Span>,
    /// All of the entries, while they are few.
    held: Vec<T>,
}

impl<T: Entry> Catalog<T> {
    pub fn new() -> Self {
        Self { spans: Vec::new(), held: Vec::new() }
    }

    /// The entry was read from `line`, which begins at this byte of the file.
    pub fn add(&mut self, entry: T, line: &[u8], start: u64) {
        self.spans.push(Span::new(start, line.trim_ascii_end().len()));
        if self.spans.len() <= MOST_HELD.load(Relaxed) {
            self.held.push(entry);
        } else {
            self.held = Vec::new();
        }
    }

    /// The file may grow or be replaced, but those lines must stay as they are.
    pub fn finish(self, file: File) -> Shelf<T> {
        if self.held.len() == self.spans.len() {
            self.held.into()
        } else {
            Shelf::on_disk(Stored::new(file, self.spans))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_stored_and_reads_as_a_short_one_does() {
        let most = MOST_HELD.load(Relaxed);
        for count in [0, 7, most, most + 1, most + 3 * ENTRIES_A_WRITE + 10] {
            let mut all: Vec<String> =
                (0..count).map(|at| format!("题 \"{}\"\n", at / 3)).collect();
            let mut shelf: Shelf<String> = all.iter().cloned().collect();
            shelf.edit(|text| text.push('!'));
            all.iter_mut().for_each(|text| text.push('!'));
            let chunks = shelf.stream_chunks(0..count, String::eq);
            let chunks = chunks.inspect(|(places, chunk)| assert_eq!(all[places.clone()], **chunk));
            assert_eq!(chunks.count(), count.div_ceil(3));
            assert!(shelf.select((0..count).rev()).into_iter().eq(all.iter().rev().cloned()));
            assert_eq!(shelf.held.get().is_none(), count > most);

            shelf.push("last".into());
            all.push("last".into());
            assert_eq!(shelf, all.into());
        }
    }

    #[test]
    fn what_the_disk_does_not_take_stays_in_memory() {
        let (path, mut filler) = (tempfile::NamedTempFile::new().unwrap(), Filler::default());
        filler.file = Some(path.reopen().unwrap());
        (0..ENTRIES_A_WRITE + 5).for_each(|number| filler.push(number));
        filler.file = Some(File::open(path.path()).unwrap());
        (ENTRIES_A_WRITE + 5..4 * ENTRIES_A_WRITE).for_each(|number| filler.push(number));
        assert_eq!(filler.spans.len(), ENTRIES_A_WRITE + 1);
        let shelf = filler.finish();
        assert!(shelf.note().unwrap().contains("stays in memory"));
        assert!(shelf.into_iter().eq(0..4 * ENTRIES_A_WRITE));
    }
}
