//! A few short runs of each item, which are all that the corpus is first searched for.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::pattern::{PHRASE, Pattern, Piece, TELLING, hash};

/// The lengths that anchors have. Shorter ones turn up more often, so only short texts get them.
const LENGTHS: [usize; 3] = [PHRASE, PHRASE / 2, PHRASE / 4];
/// Spread over a stem, so that an edit cannot spoil them all.
const MOST_IN_A_STEM: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Anchor {
    pub pattern: usize,
    /// Where in the stem it is, unless it is in an option.
    pub offset: Option<usize>,
}

/// A table for each of [`LENGTHS`].
pub(super) struct Anchors(
    Table<{ LENGTHS[0] }, 4>,
    Table<{ LENGTHS[1] }, 3>,
    Table<{ LENGTHS[2] }, 2>,
);

/// Anchors of one length. The text is probed only at every `STEP`th byte, for a run short enough
/// that every anchor holds one such probe whole.
struct Table<const LENGTH: usize, const STEP: usize> {
    anchors: FxHashMap<u64, Vec<Anchor>>,
    /// A Bloom filter of those runs, which fits the processor's cache and spares most look-ups.
    filter: Vec<u64>,
}

impl Anchors {
    /// Each pattern must pass [`can_anchor`].
    pub fn new(patterns: &[Pattern]) -> Self {
        let of_pattern = |(pattern, runs): (usize, Vec<_>)| {
            runs.into_iter().map(move |(run, offset)| (run, Anchor { pattern, offset }))
        };
        let all: Vec<_> = patterns.iter().map(choose).enumerate().flat_map(of_pattern).collect();
        Self(Table::new(&all), Table::new(&all), Table::new(&all))
    }

    /// Those that start in this range of the text, each with its start, in the text's order.
    pub fn find(&self, text: &[u8], starts: Range<usize>) -> Vec<(usize, &[Anchor])> {
        let mut found = Vec::new();
        self.0.find(text, &starts, &mut found);
        self.1.find(text, &starts, &mut found);
        self.2.find(text, &starts, &mut found);
        found.sort_by_key(|(start, _)| *start);
        found
    }
}

impl<const LENGTH: usize, const STEP: usize> Table<LENGTH, STEP> {
    fn new(all: &[(&[u8], Anchor)]) -> Self {
        let ours = all.iter().filter(|(run, _)| run.len() == LENGTH);
        let mut filter = vec![0; (ours.clone().count() * STEP / 4).max(1024).next_power_of_two()];
        let mut anchors = FxHashMap::<u64, Vec<Anchor>>::default();
        for (run, anchor) in ours {
            anchors.entry(hash(run)).or_default().push(*anchor);
            for probed in run.windows(LENGTH - STEP + 1) {
                let (word, bits) = probe(hash(probed), filter.len());
                filter[word] |= bits;
            }
        }
        Self { anchors, filter }
    }

    fn find<'a>(
        &'a self,
        text: &[u8],
        starts: &Range<usize>,
        found: &mut Vec<(usize, &'a [Anchor])>,
    ) {
        let text = &text[..text.len().min(starts.end + LENGTH - 1)];
        let mut at = starts.start;
        while let Some(run) = text.get(at..at + LENGTH) {
            let (word, bits) = probe(hash(&run[STEP - 1..]), self.filter.len());
            if self.filter[word] & bits == bits {
                let runs = text[at..].windows(LENGTH).take(STEP).zip(at..);
                found.extend(
                    runs.filter_map(|(run, at)| Some((at, &self.anchors.get(&hash(run))?[..]))),
                );
            }
            at += STEP;
        }
    }
}

/// A word of the filter, whose count is a power of two, and two bits of it.
#[inline(always)]
fn probe(hash: u64, words: usize) -> (usize, u64) {
    ((hash >> 32) as usize & (words - 1), 1 << (hash >> 58) | 1 << (hash >> 52 & 63))
}

pub(super) fn can_anchor(pattern: &Pattern) -> bool {
    pattern.pieces().any(|piece| piece.text.len() >= PHRASE / 4)
}

/// The longest anchors that have text of the item's own or, failing that, what is least common.
fn choose(pattern: &Pattern) -> Vec<(&[u8], Option<usize>)> {
    let Pattern { stem, options, .. } = pattern;
    let with = |length: usize, worth: &dyn Fn(&Piece) -> Vec<usize>| {
        let in_stem = best_starts(worth(stem), length, MOST_IN_A_STEM);
        let mut runs: Vec<_> = in_stem.map(|at| (&stem.text[at..][..length], Some(at))).collect();
        // Short anchors are dear, and the options of a telling stem add nothing.
        if runs.is_empty() || (length == PHRASE && stem.own_bytes() < TELLING) {
            for option in options {
                let starts = best_starts(worth(option), length, 1);
                runs.extend(starts.map(|at| (&option.text[at..][..length], None)));
            }
        }
        Some(runs).filter(|runs| !runs.is_empty())
    };
    let [long, middling, _] = LENGTHS;
    let any = |length| with(length, &|piece| vec![1; piece.text.windows(length).len()]);
    let mut runs = with(long, &|piece| own_in_runs(piece, long, 0))
        .or_else(|| with(long, &|piece| piece.shared.iter().map(|is| usize::from(!is)).collect()))
        .or_else(|| with(middling, &|piece| own_in_runs(piece, middling, middling / 2 - 1)))
        .or_else(|| LENGTHS.into_iter().find_map(any))
        .unwrap_or_default();
    // A label between a passage and its question would spoil anchors that all lie across the two.
    let crossed = |(run, offset): &(&[u8], Option<usize>)| {
        let start = (*offset)?;
        stem.breaks.iter().copied().find(|end| start < *end && *end < start + run.len())
    };
    let ends: Option<Vec<usize>> = runs.iter().map(crossed).collect();
    let before = ends.and_then(|ends| ends.last()?.checked_sub(long));
    runs.extend(before.map(|start| (&stem.text[start..][..long], Some(start))));
    runs
}

/// For each run of this length, its bytes of the item's own, beyond the first few.
fn own_in_runs(piece: &Piece, length: usize, few: usize) -> Vec<usize> {
    let mut sums = vec![0];
    sums.extend(piece.own.iter().scan(0, |sum, is_own| {
        *sum += usize::from(*is_own);
        Some(*sum)
    }));
    sums.windows(length + 1).map(|run| (run[length] - run[0]).saturating_sub(few)).collect()
}

/// In each of a few stretches of a piece, the start of the run that is worth most, if anything.
fn best_starts(worth: Vec<usize>, length: usize, most: usize) -> impl Iterator<Item = usize> {
    let starts = worth.len();
    let stretches = (starts.div_ceil(length) + usize::from(starts > 1)).min(most);
    (0..stretches).filter_map(move |stretch| {
        let range = stretch * starts / stretches..(stretch + 1) * starts / stretches;
        // Of equals, the one nearest an end overlaps the others least.
        range.max_by_key(|&at| (worth[at], at.abs_diff(starts / 2))).filter(|&at| worth[at] > 0)
    })
}
