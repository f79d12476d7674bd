//! Writes a copy of a corpus without the leaks. The original is only ever opened for reading.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;

use anyhow::{Context, Result};
use flate2::write::GzEncoder;
use tempfile::TempDir;

use super::source::{Layout, Packing, Place, Root, Source};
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
        let extension = target.extension().unwrap_or_default();
        let packing = match extension.to_str() {
            _ if Some(extension) == source.path.extension() => source.packing,
            Some("gz") => Packing::Gzip,
            Some("zst") => Packing::Zstd,
            _ => Packing::None,
        };
        Ok(Cleaner {
            original: source.path,
            layout: source.layout,
            is_as_wanted: packing == source.packing && !source.is_recoded,
            target,
            packing,
            cuts: BTreeSet::new(),
            rewrite: None,
        })
    }

    pub fn publish(self) -> Result<()> {
        fs::rename(self.top(), &self.destination)
            .with_context(|| format!("cannot write {}", self.destination.display()))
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
            refuse!(
                "{} has a leak at line {}, but is one JSON value, which a cut would break: turn \
                 it into JSON Lines, as `jq -c '.[]'` does",
                self.original.display(),
                cut.line
            );
        }
        let cannot_copy = || cannot_copy(self.original);
        let rewrite = match &mut self.rewrite {
            Some(rewrite) => rewrite,
            unbegun => unbegun.insert(Rewrite {
                source: Source::open(self.original, &UNCOUNTED)?,
                out: Packer::create(&self.target, self.packing).with_context(cannot_copy)?,
                has_open_line: false,
                last_cut_line: 0,
                removed_lines: 0,
                removed_bytes: 0,
            }),
        };
        while until.is_none_or(|until| rewrite.source.place < until)
            && let Some((place, piece)) = rewrite.source.next()?
        {
            let mut kept = piece;
            if self.cuts.contains(&unit(self.layout, place)) {
                // What is left of a long line must not run into the next.
                kept = if rewrite.has_open_line && piece.ends_with(b"\n") { b"\n" } else { b"" };
                rewrite.removed_lines += u64::from(rewrite.last_cut_line < place.line);
                rewrite.removed_bytes += (piece.len() - kept.len()) as u64;
                rewrite.last_cut_line = place.line;
            }
            rewrite.has_open_line = kept.last().map_or(rewrite.has_open_line, |end| *end != b'\n');
            rewrite.out.write_all(kept).with_context(cannot_copy)?;
        }
        self.cuts = self.cuts.split_off(&rewrite.source.place);
        Ok(())
    }
}

/// The start of what goes if this place does: a whole record, but only a piece of a long line.
fn unit(layout: Layout, place: Place) -> Place {
    if layout == Layout::Records { Place { piece: 0, ..place } } else { place }
}

fn cannot_copy(original: &Path) -> String {
    format!("cannot write the cleaned copy of {}", original.display())
}

enum Packer {
    None(File),
    Gzip(Box<GzEncoder<File>>),
    Zstd(zstd::Encoder<'static, File>),
}

impl Packer {
    fn create(path: &Path, packing: Packing) -> io::Result<BufWriter<Self>> {
        let file = File::create_new(path)?;
        let packer = match packing {
            Packing::None => Self::None(file),
            Packing::Gzip => Self::Gzip(Box::new(GzEncoder::new(file, Default::default()))),
            Packing::Zstd => Self::Zstd(zstd::Encoder::new(file, 0)?),
        };
        Ok(BufWriter::with_capacity(1 << 16, packer))
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::None(file) => file,
            Self::Gzip(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        }
    }

    /// Dropping an encoder would hide a full disk.
    fn finish(self) -> io::Result<File> {
        match self {
            Self::None(file) => Ok(file),
            Self::Gzip(encoder) => encoder.finish(),
            Self::Zstd(encoder) => encoder.finish(),
        }
    }
}

impl Write for Packer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}
