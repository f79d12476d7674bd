//! A corpus's files, and their text in pieces of a bounded size.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use walkdir::WalkDir;

use super::fold::safe_length;
use super::layout::Layout;
use crate::dataset::{guess_encoding, line_end};
use crate::error::{OrRefuse, refuse};

/// A longer line comes in several pieces.
const PIECE_BYTES: usize = 1 << 14;
/// What a file's format is told from.
const SAMPLE_BYTES: usize = 1 << 16;
const LEAST_FOREIGN_BYTES: usize = 16;

/// One `--corpus` path.
pub(super) struct Root {
    pub path: PathBuf,
    pub files: Vec<PathBuf>,
    /// Files and folders whose names begin with a dot, such as `.git`.
    pub hidden: Vec<PathBuf>,
    pub bytes: u64,
}

impl Root {
    /// Refuses a file that is no text now, and not after hours of searching.
    pub fn list(path: &Path) -> Result<Self> {
        let mut root = Self { path: path.into(), files: Vec::new(), hidden: Vec::new(), bytes: 0 };
        let unreadable = || format!("cannot read the corpus {}", path.display());
        let mut walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry.or_refuse(unreadable)?;
            let (kind, name) = (entry.file_type(), entry.file_name().as_encoded_bytes());
            if entry.depth() > 0 && name.starts_with(b".") {
                kind.is_dir().then(|| walk.skip_current_dir());
                root.hidden.push(entry.into_path());
            } else if !kind.is_dir() {
                // A pipe can be read only once.
                if kind.is_file() {
                    Source::open(entry.path(), &AtomicU64::default())?;
                    root.bytes += entry.metadata().or_refuse(unreadable)?.len();
                }
                root.files.push(entry.into_path());
            }
        }
        if root.files.is_empty() {
            refuse!("the corpus {} holds no files", path.display());
        }
        Ok(root)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Packing {
    None,
    Gzip,
    Zstd,
}

/// Where a piece is: its line, from 1, and its number in that line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub line: u64,
    pub piece: u64,
}

/// A file's text as UTF-8.
pub(super) struct Source<'a> {
    pub path: &'a Path,
    pub packing: Packing,
    pub layout: Layout,
    pub line_end: u8,
    /// The file's own encoding, unless that is UTF-8.
    pub recoded: Option<&'static Encoding>,
    /// That of the next piece.
    pub place: Place,
    reader: BufReader<Box<dyn Read + 'a>>,
    buffer: Vec<u8>,
    /// How much of that buffer, or of the reader's, the last piece was.
    taken: usize,
    lent: usize,
}

impl<'a> Source<'a> {
    /// Adds the bytes that it reads from the disk to `progress`.
    pub fn open(path: &'a Path, progress: &'a AtomicU64) -> Result<Self> {
        let unreadable = || format!("cannot read {}", path.display());
        let file = Counted(File::open(path).or_refuse(unreadable)?, progress);
        let (packing, reader) = unpack(file).or_refuse(unreadable)?;
        let (sample, reader) = peek(reader, SAMPLE_BYTES).or_refuse(unreadable)?;
        let marked = Encoding::for_bom(&sample).map(|(encoding, _)| encoding);
        // Text may have a stray NUL, but every binary format has more.
        if marked.is_none() && 1000 * memchr::memchr_iter(0, &sample).count() > sample.len() {
            refuse!(
                "{} is not text or JSON Lines, plain or packed with gzip or zstd: convert it, or \
                 name the other files in --corpus",
                path.display()
            );
        }
        // One stray byte among ASCII, or a character that the sample cuts, shows no encoding.
        let is_ascii = sample.iter().filter(|byte| !byte.is_ascii()).count() < LEAST_FOREIGN_BYTES;
        let encoding =
            marked.or(is_ascii.then_some(UTF_8)).unwrap_or_else(|| guess_encoding(&sample));
        let reader: Box<dyn Read> = match encoding == UTF_8 {
            true => Box::new(reader),
            false => {
                let mut decoder = DecodeReaderBytesBuilder::new();
                Box::new(decoder.encoding(Some(encoding)).strip_bom(true).build(reader))
            }
        };
        let sample = encoding.decode(&sample).0;
        let line_end = line_end(&sample);
        Ok(Self {
            path,
            packing,
            layout: Layout::of(path, &sample),
            line_end,
            recoded: (encoding != UTF_8).then_some(encoding),
            place: Place { line: 1, piece: 0 },
            reader: BufReader::with_capacity(SAMPLE_BYTES, reader),
            buffer: Vec::new(),
            taken: 0,
            lent: 0,
        })
    }

    /// The next line with its line break, or the next piece of a long one.
    pub fn next(&mut self) -> Result<Option<(Place, &[u8])>> {
        let place = self.place;
        self.buffer.drain(..self.taken);
        // Most lines lie whole in the reader's buffer, and copying short ones is a cost of its own.
        self.reader.consume(std::mem::take(&mut self.lent));
        let ahead = self.reader.buffer();
        let end = memchr::memchr(self.line_end, &ahead[..ahead.len().min(PIECE_BYTES)]);
        if let Some(end) = end.filter(|_| self.buffer.is_empty()) {
            (self.taken, self.lent) = (0, end + 1);
            self.place = Place { line: place.line + 1, piece: 0 };
            return Ok(Some((place, &self.reader.buffer()[..=end])));
        }
        let mut reader = (&mut self.reader).take((PIECE_BYTES - self.buffer.len()) as u64);
        reader.read_until(self.line_end, &mut self.buffer).or_refuse(|| {
            format!("{} is damaged or cut short at line {}", self.path.display(), place.line)
        })?;
        (self.taken, self.place) = match self.buffer[..] {
            [] => return Ok(None),
            [.., last] if last != self.line_end && self.buffer.len() == PIECE_BYTES => {
                (safe_length(&self.buffer), Place { piece: place.piece + 1, ..place })
            }
            _ => (self.buffer.len(), Place { line: place.line + 1, piece: 0 }),
        };
        Ok(Some((place, &self.buffer[..self.taken])))
    }
}

/// In a piece of a recoded file, the marks that stand for bytes which were not of its encoding.
pub(super) fn undecoded(piece: &[u8]) -> u64 {
    memchr::memmem::find_iter(piece, "\u{FFFD}").count() as u64
}

fn unpack<'a>(file: impl Read + 'a) -> io::Result<(Packing, Box<dyn Read + 'a>)> {
    let (magic, file) = peek(file, 4)?;
    Ok(match magic[..] {
        [0x1F, 0x8B, ..] => (Packing::Gzip, Box::new(MultiGzDecoder::new(file))),
        // The second is a frame of metadata, which pzstd begins with.
        [0x28, 0xB5, 0x2F, 0xFD] | [0x50..0x60, 0x2A, 0x4D, 0x18] => {
            let mut decoder = zstd::Decoder::new(file)?;
            // Large dumps are packed with --long=31.
            decoder.window_log_max(31)?;
            (Packing::Zstd, Box::new(decoder))
        }
        _ => (Packing::None, Box::new(file)),
    })
}

/// The first bytes, and a reader that still has them.
fn peek(mut reader: impl Read, count: usize) -> io::Result<(Vec<u8>, impl Read)> {
    let mut start = Vec::new();
    (&mut reader).take(count as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(reader)))
}

struct Counted<'a>(File, &'a AtomicU64);

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
