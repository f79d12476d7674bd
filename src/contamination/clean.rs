//! Writes a copy of a corpus without the leaks. The original is only ever opened for reading.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use anyhow::{Context, Result};
use encoding_rs::{Encoding, GB18030, GBK, UTF_8};
use tempfile::TempDir;

use super::layout::Layout;
use super::packer::Packer;
use super::source::{Packing, Place, Root, Source, undecoded};
use crate::error::{OrRefuse, refuse};
use crate::hub::storage::create_parent;

/// The copy reads each file a second time, which is no progress.
static UNCOUNTED: AtomicU64 = AtomicU64::new(0);

/// The copy while it is written. It gets its name last, so a copy that is there is whole.
pub(super) struct Draft {
    folder: TempDir,
    pub destination: PathBuf,
    is_several: bool,
}

impl Draft {
    pub fn new(roots: &[Root], destination: &Path) -> Result<Self> {
        let names: Vec<PathBuf> = roots.iter().map(name).collect::<Result<_>>()?;
        if names.iter().collect::<HashSet<_>>().len() < names.len() {
            refuse!("two --corpus paths have the same name: clean each with a command of its own");
        }
        if let Some(pipe) = roots.iter().flat_map(|root| &root.files).find(|file| !file.is_file()) {
            refuse!("{} can be read only once, and --clean reads it twice", pipe.display());
        }
        let destination = match roots {
            [only] if only.path.is_file() && destination.is_dir() => destination.join(&names[0]),
            _ => destination.components().collect(),
        };
        let is_empty = fs::read_dir(&destination).is_ok_and(|mut all| all.next().is_none());
        if destination.symlink_metadata().is_ok() && !is_empty {
            refuse!("{} exists, and --clean overwrites nothing", destination.display());
        }
        let unwritable = || format!("cannot write {}", destination.display());
        // A folder cannot be renamed onto a link, which may well lead to the disk that has room.
        let destination = match destination.is_symlink() {
            true => destination.canonicalize().or_refuse(unwritable)?,
            false => destination.clone(),
        };
        let absolute = std::path::absolute(&destination).or_refuse(unwritable)?;
        let nearest = absolute.ancestors().find_map(|folder| folder.canonicalize().ok());
        for Root { path, .. } in roots {
            if nearest.as_ref().or_refuse(unwritable)?.starts_with(path.canonicalize()?) {
                let (copy, corpus) = (destination.display(), path.display());
                refuse!("{copy} is inside the corpus {corpus}: put the copy beside it");
            }
        }
        let name = destination.file_name().or_refuse(unwritable)?.display();
        let parent = create_parent(&destination).or_refuse(unwritable)?;
        let folder = TempDir::with_prefix_in(format!("{name}.unfinished-"), parent);
        Ok(Self { folder: folder.or_refuse(unwritable)?, is_several: roots.len() > 1, destination })
    }

    fn top(&self) -> PathBuf {
        self.folder.path().join(self.destination.file_name().unwrap_or_default())
    }

    pub fn cleaner<'a>(&self, root: &Root, source: &Source<'a>) -> Result<Cleaner<'a>> {
        let mut target = self.top();
        target.extend(self.is_several.then(|| name(root)).transpose()?);
        target.extend(source.path.strip_prefix(&root.path)?);
        create_parent(&target)?;
        let packing = match target.extension().and_then(OsStr::to_str) {
            _ if target.file_name() == source.path.file_name() => source.packing,
            Some(_) if target.extension() == source.path.extension() => source.packing,
            Some("gz") => Packing::Gzip,
            Some("zst") => Packing::Zstd,
            _ => Packing::None,
        };
        Ok(Cleaner {
            original: source.path,
            layout: source.layout,
            is_as_wanted: packing == source.packing
                && source.recoded.is_none_or(|own| own.output_encoding() == own),
            target,
            packing,
            cuts: BTreeSet::new(),
            rewrite: None,
        })
    }

    pub fn publish(self) -> Result<()> {
        let top = self.top();
        fs::rename(&top, &self.destination).with_context(|| {
            // It may have taken hours.
            let _kept = self.folder.keep();
            let (copy, destination) = (top.display(), self.destination.display());
            format!("the whole copy is in {copy}, but cannot be moved to {destination}")
        })
    }
}

fn name(root: &Root) -> Result<PathBuf> {
    let canonical = root.path.canonicalize().unwrap_or_default();
    let name = root.path.file_name().or(canonical.file_name());
    Ok(name.or_refuse(|| format!("{} has no name to copy it under", root.path.display()))?.into())
}

/// Copies one file, a little behind its search, so that only a few cuts are ever held.
pub(super) struct Cleaner<'a> {
    original: &'a Path,
    layout: Layout,
    /// Whether the file's own bytes will do if it has no leak.
    is_as_wanted: bool,
    target: PathBuf,
    packing: Packing,
    cuts: BTreeSet<Place>,
    /// Begun at the first cut, as packing is slow.
    rewrite: Option<Rewrite<'a>>,
}

struct Rewrite<'a> {
    source: Source<'a>,
    out: BufWriter<Packer>,
    has_open_line: bool,
    has_text: bool,
    /// Whether what has been cut of this line opens or closes a table's cell.
    has_odd_quotes: bool,
    last_cut_line: u64,
    removed_lines: u64,
    removed_bytes: u64,
}

impl Cleaner<'_> {
    pub fn cut(&mut self, place: Place) {
        self.cuts.insert(unit(self.layout, place));
    }

    /// Says that no cut will come before this place.
    pub fn settle(&mut self, place: Place) -> Result<()> {
        if self.cuts.is_empty() { Ok(()) } else { self.copy(Some(unit(self.layout, place))) }
    }

    /// Returns the lines that lost text, and the bytes lost.
    pub fn finish(mut self) -> Result<(u64, u64)> {
        if self.rewrite.is_some() || !self.cuts.is_empty() || !self.is_as_wanted {
            self.copy(None)?;
        }
        if let Some(rewrite) = &self.rewrite {
            let is_emptied = rewrite.removed_lines == 1 && !rewrite.has_text;
            if is_emptied && self.layout == (Layout::Records { is_sure: false }) {
                return refuse_cut(self.original, rewrite.last_cut_line, "lose all that it holds");
            }
        }
        let write = |rewrite: Option<Rewrite>| match rewrite {
            Some(Rewrite { out, removed_lines, removed_bytes, .. }) => {
                out.into_inner()?.finish()?.sync_all().map(|()| (removed_lines, removed_bytes))
            }
            None => {
                let mut copy = File::create_new(&self.target)?;
                io::copy(&mut File::open(self.original)?, &mut copy)?;
                copy.sync_all().map(|()| (0, 0))
            }
        };
        write(self.rewrite).with_context(|| cannot_copy(self.original))
    }

    fn copy(&mut self, until: Option<Place>) -> Result<()> {
        if let Some(cut) = self.cuts.first().filter(|_| self.layout == Layout::Json) {
            return refuse_cut(self.original, cut.line, "break its JSON");
        }
        let cannot_copy = || cannot_copy(self.original);
        let rewrite = match &mut self.rewrite {
            Some(rewrite) => rewrite,
            unbegun => unbegun.insert(Rewrite {
                source: Source::open(self.original, &UNCOUNTED)?,
                out: Packer::create(&self.target, self.packing).with_context(cannot_copy)?,
                has_open_line: false,
                has_text: false,
                has_odd_quotes: false,
                last_cut_line: 0,
                removed_lines: 0,
                removed_bytes: 0,
            }),
        };
        let (line_end, recoded) = (rewrite.source.line_end, rewrite.source.recoded);
        while until.is_none_or(|until| rewrite.source.place < until)
            && let Some((place, piece)) = rewrite.source.next()?
        {
            let mut kept = piece;
            if self.cuts.contains(&unit(self.layout, place)) {
                // What is left of a long line must not run into the next.
                let ends_line = piece.last() == Some(&line_end);
                kept = &piece[piece.len() - usize::from(rewrite.has_open_line && ends_line)..];
                rewrite.has_odd_quotes ^= memchr::memchr_iter(b'"', piece).count() % 2 == 1;
                rewrite.removed_lines += u64::from(rewrite.last_cut_line < place.line);
                rewrite.removed_bytes += (piece.len() - kept.len()) as u64;
                rewrite.last_cut_line = place.line;
            }
            rewrite.has_open_line =
                kept.last().map_or(rewrite.has_open_line, |end| *end != line_end);
            rewrite.has_text |= !kept.trim_ascii().is_empty();
            let bytes = encoded(kept, recoded).or_refuse(|| {
                format!(
                    "line {} of {} is not {} text as its first lines are, so a copy would garble \
                     it: convert the file to UTF-8",
                    place.line,
                    self.original.display(),
                    recoded.unwrap_or(UTF_8).name()
                )
            })?;
            rewrite.out.write_all(&bytes).with_context(cannot_copy)?;
            let is_line_over = rewrite.source.place.line > place.line;
            if self.layout == Layout::Table && is_line_over && rewrite.has_odd_quotes {
                return refuse_cut(self.original, place.line, "break a quoted cell");
            }
        }
        self.cuts = self.cuts.split_off(&rewrite.source.place);
        Ok(())
    }
}

/// The start of what goes if this place does: a whole record or row, but a piece of long text.
fn unit(layout: Layout, place: Place) -> Place {
    if layout == Layout::Text { place } else { Place { piece: 0, ..place } }
}

/// Back in the file's own encoding, so that a wrong guess at it does no harm. UTF-16 stays UTF-8.
fn encoded<'a>(piece: &'a [u8], own: Option<&'static Encoding>) -> Option<Cow<'a, [u8]>> {
    let Some(own) = own else { return Some(piece.into()) };
    // GBK is read as its superset, but not written so.
    let own = if own == GBK { GB18030 } else { own };
    let (bytes, _, has_lost) = own.encode(str::from_utf8(piece).ok()?);
    (!has_lost && undecoded(piece) == 0).then_some(bytes)
}

fn refuse_cut<T>(original: &Path, line: u64, harm: &str) -> Result<T> {
    refuse!(
        "{} has a leak at line {line}, but a cut there would {harm}: save it as JSON Lines, with \
         one document a line (of a JSON array, `jq -c '.[]'` does that)",
        original.display()
    )
}

fn cannot_copy(original: &Path) -> String {
    format!("cannot write the cleaned copy of {}", original.display())
}
