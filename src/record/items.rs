//! `items.jsonl`: the items and shots, so that a run can be read without its data.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::benchmark::Shots;
use crate::dataset::Item;
use crate::error::{OrRefuse, refuse};

pub(super) const FILE: &str = "items.jsonl";

#[derive(Serialize, Deserialize)]
struct Line<'a> {
    #[serde(flatten)]
    item: Cow<'a, Item>,
    /// For a shot, the subject whose prompts show it.
    #[serde(skip_serializing_if = "Option::is_none")]
    shot_for: Option<Cow<'a, str>>,
}

pub(super) fn write(out: impl Write, items: &[Item], shots: &Shots) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    let shots = shots.iter().flat_map(|(subject, shots)| {
        shots.iter().map(move |shot| (shot, Some(Cow::from(subject))))
    });
    for (item, shot_for) in items.iter().map(|item| (item, None)).chain(shots) {
        serde_json::to_writer(&mut out, &Line { item: Cow::Borrowed(item), shot_for })?;
        out.write_all(b"\n")?;
    }
    out.flush()
}

/// The hash of the `items.jsonl` that holds these items and shots.
pub fn data_hash(items: &[Item], shots: &Shots) -> String {
    let mut hasher = blake3::Hasher::new();
    write(&mut hasher, items, shots).expect("hashing cannot fail");
    hasher.finalize().to_string()
}

pub(super) fn is_intact(directory: &Path, hash: &str) -> bool {
    let hash_of = |file| Ok(blake3::Hasher::new().update_reader(file)?.finalize().to_string());
    File::open(directory.join(FILE)).and_then(hash_of).is_ok_and(|found| found == hash)
}

pub(super) fn read(directory: &Path, hash: &str) -> Result<(Vec<Item>, Shots)> {
    let path = directory.join(FILE);
    if !is_intact(directory, hash) {
        refuse!(
            "{} is missing, unreadable or changed; the command that began the run restores it",
            path.display()
        );
    }
    let unreadable = || format!("cannot read {}", path.display());
    let file = BufReader::new(File::open(&path).or_refuse(unreadable)?);
    let (mut items, mut shots) = (Vec::new(), Shots::new());
    for line in serde_json::Deserializer::from_reader(file).into_iter() {
        let Line { item, shot_for } = line.or_refuse(unreadable)?;
        match shot_for {
            Some(subject) => shots.entry(subject.into_owned()).or_default().push(item.into_owned()),
            None => items.push(item.into_owned()),
        }
    }
    Ok((items, shots))
}
