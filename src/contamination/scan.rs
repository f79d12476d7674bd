//! Searches one file, a block of folded text at a time.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use anyhow::Result;

use super::anchors::{Anchor, Anchors};
use super::clean::Cleaner;
use super::fold::fold;
use super::layout::Layout;
use super::pattern::Pattern;
use super::source::{Place, Source, undecoded};
use super::verdict::{judge, reach};
use super::{Copies, Sighting};

const BLOCK_BYTES: usize = 1 << 17;

pub(super) struct Index {
    pub patterns: Vec<Pattern>,
    anchors: Anchors,
    /// The furthest that any item reaches from its anchor.
    margin: usize,
}

impl Index {
    pub fn new(patterns: Vec<Pattern>) -> Self {
        let margin = patterns.iter().map(reach).max().unwrap_or(0);
        Self { anchors: Anchors::new(&patterns), patterns, margin }
    }
}

/// What some files hold.
#[derive(Default)]
pub(super) struct Tally {
    /// By pattern.
    pub copies: BTreeMap<usize, Copies>,
    pub bytes: u64,
    pub lines: u64,
    pub removed_lines: u64,
    pub removed_bytes: u64,
    /// The files that have bytes that are not text, each with their count.
    pub damaged: BTreeMap<String, u64>,
    pub encodings: BTreeMap<String, String>,
}

impl Tally {
    pub fn then(mut self, later: Self) -> Self {
        for (pattern, copies) in later.copies {
            self.copies.entry(pattern).or_default().extend(copies.count, copies.first);
        }
        self.bytes += later.bytes;
        self.lines += later.lines;
        self.removed_lines += later.removed_lines;
        self.removed_bytes += later.removed_bytes;
        self.damaged.extend(later.damaged);
        self.encodings.extend(later.encodings);
        self
    }
}

pub(super) fn scan(index: &Index, mut source: Source, cleaner: Option<Cleaner>) -> Result<Tally> {
    let mut scan = Scan {
        index,
        file: source.path.display().to_string(),
        has_records: matches!(source.layout, Layout::Records { .. }),
        text: Vec::new(),
        pieces: Vec::new(),
        searched: 0,
        last_copies: HashMap::new(),
        tally: Tally::default(),
        cleaner,
    };
    let (recoded, mut damaged) = (source.recoded, 0);
    while let Some((place, piece)) = source.next()? {
        let start = scan.text.len();
        damaged += fold(piece, &mut scan.text) + recoded.map_or(0, |_| undecoded(piece));
        scan.tally.bytes += piece.len() as u64;
        scan.tally.lines = place.line;
        if scan.text.len() > start {
            scan.pieces.push((start, place));
        }
        if scan.text.len() >= scan.searched + BLOCK_BYTES + index.margin {
            scan.search(scan.text.len() - index.margin);
            scan.forget()?;
        }
    }
    scan.search(scan.text.len());
    let Scan { mut tally, cleaner, file, .. } = scan;
    tally.encodings.extend(recoded.map(|encoding| (file.clone(), encoding.name().into())));
    tally.damaged.extend((damaged > 0).then_some((file, damaged)));
    if let Some(cleaner) = cleaner {
        (tally.removed_lines, tally.removed_bytes) = cleaner.finish()?;
    }
    Ok(tally)
}

struct Scan<'a> {
    index: &'a Index,
    file: String,
    has_records: bool,
    /// Folded, from a margin before `searched` on.
    text: Vec<u8>,
    /// Where each piece starts in the text.
    pieces: Vec<(usize, Place)>,
    searched: usize,
    /// Where each pattern's latest copy ends, so that its other anchors do not count it again.
    last_copies: HashMap<usize, usize>,
    tally: Tally,
    cleaner: Option<Cleaner<'a>>,
}

impl Scan<'_> {
    fn search(&mut self, until: usize) {
        let index = self.index;
        for (at, anchors) in index.anchors.find(&self.text, self.searched..until) {
            anchors.iter().for_each(|anchor| self.follow(*anchor, at));
        }
        self.searched = until;
    }

    fn follow(&mut self, Anchor { pattern: number, offset }: Anchor, at: usize) {
        let last_end = self.last_copies.get(&number).copied().unwrap_or(0);
        if at < last_end {
            return;
        }
        let (pattern, document) = (&self.index.patterns[number], self.document(at));
        let start = at.saturating_sub(reach(pattern)).max(document.start).max(last_end);
        let window = &self.text[start..document.end.min(at + reach(pattern))];
        let Some((found, span)) = judge(pattern, window, at - start, offset) else { return };
        let [first, last] = [span.start, span.end - 1].map(|at| self.piece_at(start + at));
        self.last_copies.insert(number, start + span.end);
        let sighting = Sighting { file: self.file.clone(), line: self.pieces[first].1.line, found };
        self.tally.copies.entry(number).or_default().extend(1, [sighting]);
        if let Some(cleaner) = &mut self.cleaner {
            self.pieces[first..=last].iter().for_each(|(_, place)| cleaner.cut(*place));
        }
    }

    fn piece_at(&self, at: usize) -> usize {
        self.pieces.partition_point(|(start, _)| *start <= at) - 1
    }

    /// The text that an item with a byte at this place must lie in.
    fn document(&self, at: usize) -> Range<usize> {
        if !self.has_records {
            return 0..self.text.len();
        }
        let line = self.pieces[self.piece_at(at)].1.line;
        let start_of = |line| {
            let first = self.pieces.partition_point(|(_, place)| place.line < line);
            self.pieces.get(first).map_or(self.text.len(), |(start, _)| *start)
        };
        start_of(line)..start_of(line + 1)
    }

    /// Drops the pieces that no later item can reach back to.
    fn forget(&mut self) -> Result<()> {
        let kept = self.piece_at(self.searched.saturating_sub(self.index.margin));
        let (dropped, place) = self.pieces[kept];
        self.text.drain(..dropped);
        self.pieces.drain(..kept);
        self.pieces.iter_mut().for_each(|(start, _)| *start -= dropped);
        self.searched -= dropped;
        self.last_copies.retain(|_, end| *end > dropped);
        self.last_copies.values_mut().for_each(|end| *end -= dropped);
        self.cleaner.as_mut().map_or(Ok(()), |cleaner| cleaner.settle(place))
    }
}
