//! Finds a benchmark's items in training data.
//!
//! `fold` reduces items and corpus to their letters and digits. `scan` streams each `source` past a
//! few `anchors` of each `pattern`, and `verdict` judges the text around an anchor that turns up.

mod anchors;
mod clean;
mod fold;
mod layout;
mod packer;
mod pattern;
mod scan;
mod source;
mod verdict;

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::dataset::{Item, Items, decode, first_few, wholes};
use crate::error::{OrRefuse, refuse};
use crate::hub::{Event, step};
use clean::Draft;
use pattern::digest;
use scan::{Index, Tally, scan};
use source::{Root, Source};
pub use verdict::Evidence;

/// The rest of an item's copies are only counted, so that memory does not grow with them.
const MOST_PLACES: usize = 10;

/// Training data to search.
#[derive(Debug, Clone, Default)]
pub struct Corpus {
    /// Files and folders.
    pub paths: Vec<PathBuf>,
    /// Where to write a copy without the leaks. Nothing may be there yet.
    pub clean: Option<PathBuf>,
}

/// What a corpus has of a benchmark. A passage with its sub-questions is one item.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contamination {
    pub files: usize,
    /// Of text, after unpacking.
    pub bytes: u64,
    pub lines: u64,
    pub leaks: Vec<Leak>,
    /// The items that have too little text to be told from chance, and were not looked for.
    pub too_short: Vec<String>,
    /// The files and folders that were not read, as their names begin with a dot.
    pub hidden: Vec<String>,
    /// The files that have bytes that are not text, each with their count.
    pub damaged: BTreeMap<String, u64>,
    /// The files that were read in another encoding than UTF-8, each with its name.
    pub encodings: BTreeMap<String, String>,
    pub cleaned: Option<Cleaned>,
    /// A digest of each item's text, by which a run's items are recognised whatever their ids.
    pub searched: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leak {
    pub id: String,
    pub digest: String,
    #[serde(flatten)]
    pub copies: Copies,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Copies {
    #[serde(rename = "copies")]
    pub count: u64,
    #[serde(rename = "places")]
    pub first: Vec<Sighting>,
}

impl Copies {
    fn extend(&mut self, count: u64, places: impl IntoIterator<Item = Sighting>) {
        self.count += count;
        self.first.extend(places.into_iter().take(MOST_PLACES - self.first.len()));
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    pub file: String,
    /// Where the copy begins, from 1.
    pub line: u64,
    pub found: Evidence,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cleaned {
    pub path: String,
    /// A very long line of plain text counts if it lost a part.
    pub removed_lines: u64,
    pub removed_bytes: u64,
}

/// Searches the corpus for the items, with a thread for each file that the cores have room for.
pub fn search(items: &[Item], corpus: &Corpus, on_event: &dyn Fn(Event)) -> Result<Contamination> {
    let roots: Vec<Root> =
        corpus.paths.iter().map(|path| Root::list(path)).collect::<Result<_>>()?;
    let draft = corpus.clean.as_ref().map(|path| Draft::new(&roots, path)).transpose()?;
    let (patterns, short): (Vec<_>, Vec<_>) = pattern::patterns(items)
        .into_iter()
        .partition(|pattern| pattern.is_distinct() && anchors::can_anchor(pattern));
    let index = Index::new(patterns);
    let files: Vec<_> =
        roots.iter().flat_map(|root| root.files.iter().map(move |file| (root, file))).collect();
    let tally = with_progress(roots.iter().map(|root| root.bytes).sum(), on_event, |progress| {
        let tallies = files.par_iter().with_max_len(1).map(|(root, file)| {
            let source = Source::open(file, progress)?;
            let cleaner = draft.as_ref().map(|draft| draft.cleaner(root, &source)).transpose()?;
            scan(&index, source, cleaner)
        });
        tallies.try_reduce(Tally::default, |earlier, later| Ok(earlier.then(later)))
    })?;

    let Tally { copies, bytes, lines, removed_lines, removed_bytes, damaged, encodings } = tally;
    let path = draft.as_ref().map(|draft| draft.destination.display().to_string());
    draft.map(Draft::publish).transpose()?;
    let firsts: Vec<&Item> = wholes(items).map(|parts| &parts[0]).collect();
    let searched: Vec<String> = firsts.iter().map(|item| digest(item)).collect();
    let by_place = copies.iter().flat_map(|(pattern, copies)| {
        index.patterns[*pattern].items.iter().map(move |place| (*place, copies.clone()))
    });
    let id = |place: usize| firsts[place].whole_id().to_owned();
    let leak = |(place, copies)| Leak { id: id(place), digest: digest(firsts[place]), copies };
    let hidden = roots.iter().flat_map(|root| &root.hidden);
    Ok(Contamination {
        files: files.len(),
        bytes,
        lines,
        leaks: BTreeMap::from_iter(by_place).into_iter().map(leak).collect(),
        too_short: short.into_iter().flat_map(|pattern| pattern.items).map(id).collect(),
        hidden: hidden.map(|path| path.display().to_string()).collect(),
        damaged,
        encodings,
        cleaned: path.map(|path| Cleaned { path, removed_lines, removed_bytes }),
        searched,
    })
}

/// Events belong to the calling thread, so it watches while others work.
fn with_progress<T: Send>(
    total: u64,
    on_event: &dyn Fn(Event),
    work: impl FnOnce(&AtomicU64) -> T + Send,
) -> T {
    let (progress, (working, is_over)) = (&AtomicU64::new(0), mpsc::channel::<()>());
    let label = "Searching the corpus".into();
    step(on_event, label, Some(total).filter(|total| *total > 0), || {
        std::thread::scope(|scope| {
            let worker = scope.spawn(move || {
                let _working = working;
                work(progress)
            });
            let tick = Duration::from_millis(200);
            while is_over.recv_timeout(tick) == Err(RecvTimeoutError::Timeout) {
                on_event(Event::Advance { done: progress.load(Ordering::Relaxed) });
            }
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

impl Contamination {
    /// Reads what `inspect --corpus PATH --format json` printed.
    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Inspection {
            contamination: Contamination,
        }
        let bytes = fs::read(path).or_refuse(|| format!("cannot read {}", path.display()))?;
        let parse = || anyhow::Ok(serde_json::from_str::<Inspection>(&decode(&bytes, None)?.0)?);
        let inspection = parse().or_refuse(|| {
            format!("{} is not the output of `inspect --corpus PATH --format json`", path.display())
        })?;
        Ok(inspection.contamination)
    }

    /// For each of these items, whether it leaked. Refuses items that were no part of the
    /// search, which would pass for clean.
    pub fn leaked(&self, items: &Items) -> Result<Vec<bool>> {
        let searched: HashSet<&String> = self.searched.iter().collect();
        let leaked: HashSet<&String> = self.leaks.iter().map(|leak| &leak.digest).collect();
        let (mut found, mut others) = (vec![false; items.len()], Vec::new());
        for (places, parts) in items.wholes() {
            let digest = digest(&parts[0]);
            others.extend((!searched.contains(&digest)).then(|| parts[0].whole_id().to_owned()));
            found[places].fill(leaked.contains(&digest));
        }
        if !others.is_empty() {
            refuse!(
                "the corpus was not searched for {}: inspect the same benchmark, split and subjects",
                first_few(others)
            );
        }
        Ok(found)
    }
}
