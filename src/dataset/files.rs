//! Finds data files, and reads each one's subject and split from its path.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use regex::Regex;
use serde::Deserialize;
use zip::ZipArchive;

use super::{MAX_BYTES, MAX_DEPTH};
use crate::error::{OrRefuse, refuse};

/// In the order in which a split is picked for scoring.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    Test,
    Val,
    Dev,
    Train,
}

impl Split {
    pub fn parse(word: &str) -> Option<Self> {
        match word.to_ascii_lowercase().as_str() {
            "test" => Some(Self::Test),
            "val" | "valid" | "validation" => Some(Self::Val),
            "dev" => Some(Self::Dev),
            "train" => Some(Self::Train),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Test => "test",
            Self::Val => "val",
            Self::Dev => "dev",
            Self::Train => "train",
        }
    }
}

/// A file on disk, in a zip archive or in the binary.
#[derive(Debug, Clone)]
pub struct DataFile {
    /// The path, for messages.
    pub name: String,
    /// For rows that name no subject of their own.
    pub subject: String,
    pub split: Option<Split>,
    /// Whether a folder, such as `test/`, gives the split.
    pub in_split_folder: bool,
    /// In lower case.
    pub extension: String,
    source: Source,
}

#[derive(Debug, Clone)]
enum Source {
    Disk(PathBuf),
    Member(ZipArchive<Cursor<Bytes>>, usize),
    Memory(&'static str),
}

/// What a folder is searched for. A file that is named by itself may have any ending.
const EXTENSIONS: [&str; 8] = ["csv", "tsv", "json", "jsonl", "ndjson", "parquet", "xlsx", "xls"];

impl DataFile {
    /// The file itself, or the data files in a folder or zip archive, in order of their paths.
    pub fn list(path: &Path) -> Result<Vec<Self>> {
        let full = std::path::absolute(path).or_refuse(|| format!("{path:?} is not a path"))?;
        let mut found = Vec::new();
        let mut root = file_name(&full);
        if path.is_dir() {
            walk(path, &mut Vec::new(), &mut found)?;
            // A publisher's repository may hold nothing but an archive.
            let (archives, plain): (Vec<_>, Vec<_>) =
                found.into_iter().partition(|(parts, _)| has_extension(parts, &["zip"]));
            if let ([(parts, _)], []) = (&archives[..], &plain[..]) {
                return Self::list(&path.join(parts.join("/")));
            }
            found = plain;
        } else if has_extension(&[&root], &["zip"]) {
            root = split_extension(&root).0.to_owned();
            found = members(path).or_refuse(|| format!("cannot read {}", path.display()))?;
        } else {
            fs::metadata(path).or_refuse(|| format!("cannot read {}", path.display()))?;
            let folder = full.parent().map(file_name).unwrap_or_default();
            let name = path.display().to_string();
            return Ok(vec![Self::new(name, &folder, &[root], Source::Disk(path.into()))]);
        }
        if found.is_empty() {
            refuse!("{} holds no data file ({})", path.display(), EXTENSIONS[..7].join(", "));
        }
        // `gzip -k` and `gunzip -k` leave the same items there twice.
        let paths: HashSet<_> = found.iter().map(|(parts, _)| parts.join("/")).collect();
        found.retain(|(parts, _)| {
            parts.join("/").strip_suffix(".gz").is_none_or(|twin| !paths.contains(twin))
        });
        found.sort_by(|a, b| a.0.cmp(&b.0));
        // Folders that hold everything say nothing about a file.
        let (first, last) = (&found[0].0, &found[found.len() - 1].0);
        let shared = (first[..first.len() - 1].iter().zip(last))
            .take_while(|(a, b)| a == b && Split::parse(a).is_none())
            .count();
        if shared > 0 {
            root = first[shared - 1].clone();
        }
        let name = |parts: &[String]| path.join(parts.join("/")).display().to_string();
        let file =
            |(parts, source): (Vec<_>, _)| Self::new(name(&parts), &root, &parts[shared..], source);
        Ok(found.into_iter().map(file).collect())
    }

    /// A file that is built into the binary.
    pub fn embedded(name: &str, text: &'static str) -> Self {
        Self::new(name.into(), "", &[name.into()], Source::Memory(text))
    }

    pub fn with_split(self, split: Split) -> Self {
        Self { split: Some(split), ..self }
    }

    pub fn with_subject(self, subject: &str) -> Self {
        Self { subject: subject.into(), ..self }
    }

    /// Understands `law.csv`, `law_dev.csv`, `dev/law.csv` and `law/dev-00000-of-00001.parquet`.
    fn new(name: String, root: &str, parts: &[String], source: Source) -> Self {
        static SHARD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"-\d+-of-\d+(-[0-9a-f]+)?$").expect("a valid pattern"));
        let (last, folders) = parts.split_last().expect("a path has a file name");
        let (stem, extension) = split_extension(unpacked(last));
        let stem = SHARD.replace(stem, "");
        let mut split = folders.iter().rev().find_map(|folder| Split::parse(folder));
        let in_split_folder = split.is_some();
        let mut subject: Vec<&str> =
            folders.iter().map(String::as_str).filter(|f| Split::parse(f).is_none()).collect();
        let (start, ending) = stem.rsplit_once(['_', '-', '.']).unwrap_or(("", &stem));
        match Split::parse(ending) {
            Some(named) if split.is_none_or(|folder| folder == named) => {
                split = Some(named);
                subject.extend((!start.is_empty()).then_some(start));
            }
            _ => subject.push(&stem),
        }
        Self {
            name,
            subject: if subject.is_empty() { root.into() } else { subject.join("/") },
            // People keep all kinds of work in a folder named `dev`.
            split: split.or(Split::parse(root).filter(|split| *split < Split::Dev)),
            in_split_folder,
            extension: extension.to_ascii_lowercase(),
            source,
        }
    }

    /// Refuses a file that is past the limit.
    pub(crate) fn open(&self) -> Result<Content> {
        let stored = match &self.source {
            Source::Disk(path) if path.is_file() => {
                let file = File::open(path)?;
                check_size(file.metadata()?.len())?;
                Stored::File(file)
            }
            // A pipe can be read only once.
            Source::Disk(path) => Stored::Bytes(read_file(path)?),
            Source::Member(archive, index) => {
                let mut archive = archive.clone();
                let member = archive.by_index(*index)?;
                Stored::Bytes(read_limited(member.size(), member)?)
            }
            Source::Memory(text) => Stored::Bytes(Bytes::from_static(text.as_bytes())),
        };
        let mut content = Content { stored, is_gzip: false };
        content.is_gzip = content.head(2)? == b"\x1F\x8B";
        if content.is_gzip {
            check_size(io::copy(&mut content.reader()?.take(MAX_BYTES + 1), &mut io::sink())?)?;
        }
        Ok(content)
    }
}

/// What a file holds, unpacked.
pub(crate) struct Content {
    stored: Stored,
    is_gzip: bool,
}

enum Stored {
    File(File),
    Bytes(Bytes),
}

impl Content {
    /// From the first byte, each time.
    pub fn reader(&mut self) -> io::Result<Box<dyn Read + '_>> {
        let stored: Box<dyn Read> = match &mut self.stored {
            Stored::File(file) => file.rewind().map(|()| Box::new(file))?,
            Stored::Bytes(bytes) => Box::new(&bytes[..]),
        };
        Ok(if self.is_gzip { Box::new(MultiGzDecoder::new(stored)) } else { stored })
    }

    pub fn head(&mut self, bytes: u64) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        self.reader()?.take(bytes).read_to_end(&mut head).map(|_| head)
    }

    /// The file, if the content stands in it as it is.
    pub fn file(&self) -> Option<&File> {
        match &self.stored {
            Stored::File(file) if !self.is_gzip => Some(file),
            _ => None,
        }
    }

    pub fn bytes(&mut self) -> Result<Bytes> {
        read_limited(0, self.reader()?)
    }
}

fn read_file(path: &Path) -> Result<Bytes> {
    let file = File::open(path)?;
    read_limited(file.metadata()?.len(), file)
}

/// Refuses at once by the stated size, and does not rely on it.
fn read_limited(size: u64, reader: impl Read) -> Result<Bytes> {
    check_size(size)?;
    let mut bytes = Vec::with_capacity(size as usize + 1);
    reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64)?;
    Ok(bytes.into())
}

pub(super) fn check_size(bytes: u64) -> Result<()> {
    if bytes > MAX_BYTES {
        refuse!(
            "it holds more than the limit of {} GiB; split it into several files",
            MAX_BYTES >> 30
        );
    }
    Ok(())
}

/// Files with the parts of their paths below the folder or archive.
type Found = Vec<(Vec<String>, Source)>;

fn walk(folder: &Path, parts: &mut Vec<String>, found: &mut Found) -> Result<()> {
    if parts.len() > MAX_DEPTH {
        refuse!("{} is more than {MAX_DEPTH} folders deep", folder.display());
    }
    let unreadable = || format!("cannot read {}", folder.display());
    for entry in fs::read_dir(folder).or_refuse(unreadable)? {
        let path = entry.or_refuse(unreadable)?.path();
        let name = file_name(&path);
        if is_hidden(&name) {
            continue;
        }
        parts.push(name);
        if path.is_dir() {
            walk(&path, parts, found)?;
        } else if has_extension(parts, &EXTENSIONS) || has_extension(parts, &["zip"]) {
            found.push((parts.clone(), Source::Disk(path)));
        }
        parts.pop();
    }
    Ok(())
}

fn members(path: &Path) -> Result<Found> {
    let archive = ZipArchive::new(Cursor::new(read_file(path)?))?;
    let (mut found, mut sizes, mut size) = (Vec::new(), archive.clone(), 0);
    for (index, name) in archive.file_names().enumerate() {
        let parts: Vec<String> =
            name?.split(['/', '\\']).filter(|part| *part != ".").map(Into::into).collect();
        if has_extension(&parts, &EXTENSIONS) && !parts.iter().any(|part| is_hidden(part)) {
            // A member that unpacks to more than it says is refused as it is read.
            size = sizes.by_index_raw(index)?.size().saturating_add(size);
            check_size(size)?;
            found.push((parts, Source::Member(archive.clone(), index)));
        }
    }
    Ok(found)
}

/// Also what Excel and macOS leave beside a file.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.starts_with("~$") || name == "__MACOSX"
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn unpacked(name: &str) -> &str {
    name.strip_suffix(".gz").unwrap_or(name)
}

fn split_extension(name: &str) -> (&str, &str) {
    name.rsplit_once('.').unwrap_or((name, ""))
}

fn has_extension(parts: &[impl AsRef<str>], extensions: &[&str]) -> bool {
    let extension = parts.last().map_or("", |name| split_extension(unpacked(name.as_ref())).1);
    extensions.iter().any(|known| known.eq_ignore_ascii_case(extension))
}
