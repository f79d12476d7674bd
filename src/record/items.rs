//! `items.jsonl`: the items and shots, so that a run can be read without its data.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::benchmark::Shots;
use crate::dataset::{Item, Items};
use crate::error::{OrRefuse, refuse};
use crate::shelf::Catalog;

pub(super) const FILE: &str = "items.jsonl";

/// An item's line is the item alone.
#[derive(Serialize, Deserialize)]
struct Shot<'a> {
    #[serde(flatten)]
    item: Cow<'a, Item>,
    /// The subject whose prompts show it.
    shot_for: Cow<'a, str>,
}

pub(super) fn write(out: impl Write, items: &Items, shots: &Shots) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    items.write(&mut out)?;
    for (subject, shots) in shots {
        for shot in shots {
            let shot = Shot { item: Cow::Borrowed(shot), shot_for: subject.into() };
            serde_json::to_writer(&mut out, &shot)?;
            out.write_all(b"\n")?;
        }
    }
    out.flush()
}

/// The hash of the `items.jsonl` that holds these items and shots.
pub fn data_hash(items: &Items, shots: &Shots) -> String {
    let mut hasher = blake3::Hasher::new();
    write(&mut hasher, items, shots).expect("hashing cannot fail");
    hasher.finalize().to_string()
}

/// The file, if it is there and has this hash.
pub(super) fn open_intact(directory: &Path, hash: &str) -> Option<File> {
    let mut file = File::open(directory.join(FILE)).ok()?;
    let found = blake3::Hasher::new().update_reader(&file).ok()?.finalize();
    file.rewind().ok()?;
    (found.to_string() == hash).then_some(file)
}

pub(super) fn read(directory: &Path, hash: &str) -> Result<(Items, Shots)> {
    let path = directory.join(FILE);
    let Some(file) = open_intact(directory, hash) else {
        refuse!(
            "{} is missing, unreadable or changed; the command that began the run restores it",
            path.display()
        );
    };
    let unreadable = || format!("cannot read {}", path.display());
    let (mut items, mut shots, mut start) = (Catalog::new(), Shots::new(), 0);
    for line in BufReader::new(&file).lines() {
        let line = line.or_refuse(unreadable)?;
        // Reading a shot is slow, so only what may be one is tried.
        match line.contains(r#""shot_for""#).then(|| serde_json::from_str(&line)) {
            Some(Ok(Shot { item, shot_for })) => {
                shots.entry(shot_for.into_owned()).or_default().push(item.into_owned());
            }
            _ => items.add(
                serde_json::from_str(&line).or_refuse(unreadable)?,
                line.as_bytes(),
                start,
            ),
        }
        start += line.len() as u64 + 1;
    }
    Ok((items.finish(file), shots))
}
