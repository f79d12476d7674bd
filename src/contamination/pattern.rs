//! An item as it is looked for: its folded stem and options, and which of that text is its own.
//!
//! Lengths are bytes of folded UTF-8, in which a Chinese character rightly weighs three letters.

use std::sync::LazyLock;

use indexmap::IndexMap;
use rayon::prelude::*;
use regex::bytes::Regex;
use rustc_hash::FxHashSet;

use super::fold::folded;
use crate::dataset::{Item, OptionKind, between_markers, wholes};

/// A run of this length that two items have is neither's own: about 5 words, or 8 characters.
pub(super) const PHRASE: usize = 24;
/// So much text of its own tells an item from all others: about 11 words, or 17 characters.
pub(super) const TELLING: usize = 50;
/// Less than this turns up anywhere by chance. Digits alone must be a whole phrase.
const LEAST: usize = 12;
/// A phrase's hash leaves room for the end of its item's number, so that one sort finds repeats.
const ITEM_BITS: u32 = 16;

/// What any exam's questions say. A small benchmark does not repeat it enough to show that.
static STOCK: LazyLock<Regex> = LazyLock::new(|| {
    let phrases = "which(one)?of(these|the)|(the)?following|statements?|sentences?|accordingto|\
        (the)?(passage|author|paragraph|information)|(is|are)(not)?(true|false|(in)?correct)|\
        best(describes|explains|summarizes|supports|completes)|most(likely|appropriate|accurate)|\
        (the)?main(idea|purpose)|(choose|select)the|answer|question|(all|none)oftheabove|\
        下列|以下|下面|有?关于?|各[项句组]中?|选项|说法|[叙表描]述|哪一?[项个种些]|[的是]?一项|\
        (不?正确|错误|不?恰当|不?属于|不?符合)的?是?|的是|依次填入|横线处?|根据|材料|原文|\
        中华人民共和国|以上[都均]";
    Regex::new(phrases).expect("a valid pattern")
});

/// A stem or an option.
pub(super) struct Piece {
    pub text: Vec<u8>,
    /// For each byte, whether it is outside all stock phrases and all that other items have.
    pub own: Vec<bool>,
    /// For each byte that begins a phrase, whether another item has that.
    pub shared: Vec<bool>,
    /// Where its lines end. A copy may have a label there, as between a passage and its question.
    pub breaks: Vec<usize>,
}

impl Piece {
    pub fn own_bytes(&self) -> usize {
        count(&self.own)
    }
}

pub(super) fn count(flags: &[bool]) -> usize {
    flags.iter().filter(|flag| **flag).count()
}

pub(super) struct Pattern {
    /// The places, among the whole items, of all that read like this.
    pub items: Vec<usize>,
    pub stem: Piece,
    pub options: Vec<Piece>,
    /// The right option, where there is one.
    pub key: Option<usize>,
}

impl Pattern {
    pub fn pieces(&self) -> impl Iterator<Item = &Piece> {
        [&self.stem].into_iter().chain(&self.options)
    }

    pub fn length(&self) -> usize {
        self.pieces().map(|piece| piece.text.len()).sum()
    }

    /// Whether finding all of it would show anything.
    pub fn is_distinct(&self) -> bool {
        let is_digits = self.pieces().all(|piece| piece.text.iter().all(u8::is_ascii_digit));
        self.length() >= if is_digits || self.options.is_empty() { PHRASE } else { LEAST }
    }
}

/// The same for items that no corpus could tell apart.
pub(super) fn digest(item: &Item) -> String {
    let (stem, options) = texts(item);
    let text = [stem].into_iter().chain(options).collect::<Vec<_>>().join(&0);
    blake3::hash(&text).to_hex()[..16].into()
}

/// The folded stem, and the options in sorted order. A set's labels say nothing of one item.
fn texts(item: &Item) -> (Vec<u8>, Vec<Vec<u8>>) {
    let (stem, options) = match item.option_kind {
        OptionKind::Listed => (&*item.question, item.options.iter().map(String::as_str).collect()),
        OptionKind::InQuestion => between_markers(&item.question),
        OptionKind::Labels => (&*item.question, Vec::new()),
    };
    let mut options: Vec<_> = options.into_iter().map(folded).collect();
    options.retain(|option| !option.is_empty());
    options.sort_unstable();
    (folded(stem), options)
}

pub(super) fn patterns(items: &[Item]) -> Vec<Pattern> {
    let mut alike = IndexMap::<_, (&Item, Vec<usize>)>::new();
    for (place, parts) in wholes(items).enumerate() {
        alike.entry(texts(&parts[0])).or_insert((&parts[0], Vec::new())).1.push(place);
    }
    let shared = shared_phrases(alike.keys());
    let piece = |text: Vec<u8>| {
        let mut own = vec![true; text.len()];
        STOCK.find_iter(&text).for_each(|found| own[found.range()].fill(false));
        let shared: Vec<bool> = phrases(&text).map(|phrase| shared.contains(&phrase)).collect();
        (0..shared.len()).filter(|at| shared[*at]).for_each(|at| own[at..at + PHRASE].fill(false));
        Piece { text, own, shared, breaks: Vec::new() }
    };
    let patterns = Vec::from_iter(alike).into_par_iter().map(|((stem, options), (item, items))| {
        let right = item.key_places().next().and_then(|place| item.options.get(place));
        let right = right.map(|text| folded(text));
        let key = options.iter().position(|option| Some(option) == right.as_ref());
        let ends = item.question.lines().scan(0, |end, line| {
            *end += folded(line).len();
            Some(*end)
        });
        let stem = Piece { breaks: ends.collect(), ..piece(stem) };
        Pattern { items, stem, options: options.into_iter().map(piece).collect(), key }
    });
    patterns.collect()
}

fn phrases(text: &[u8]) -> impl Iterator<Item = u64> {
    text.array_windows::<PHRASE>().map(|phrase| hash(phrase) >> ITEM_BITS)
}

fn shared_phrases<'a>(texts: impl Iterator<Item = &'a (Vec<u8>, Vec<Vec<u8>>)>) -> FxHashSet<u64> {
    let mut all = Vec::new();
    for ((stem, options), number) in texts.zip(0..) {
        let own = [stem].into_iter().chain(options).flat_map(|text| phrases(text));
        all.extend(own.map(|phrase| (phrase << ITEM_BITS) | (number % (1 << ITEM_BITS))));
    }
    all.sort_unstable();
    let repeats = all.windows(2).filter(|pair| pair[0] != pair[1]);
    let repeats = repeats.map(|pair| [pair[0], pair[1]].map(|entry| entry >> ITEM_BITS));
    repeats.filter(|[a, b]| a == b).map(|[phrase, _]| phrase).collect()
}

/// Quick for short texts whose length is known when compiling. Its high bits are well mixed.
#[inline(always)]
pub(super) fn hash(text: &[u8]) -> u64 {
    let mix =
        |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let (words, rest) = text.as_chunks();
    let last = match text.last_chunk() {
        Some(last) => u64::from_le_bytes(*last),
        None => rest.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
    };
    mix(words.iter().fold(0, |hash, word| mix(hash, u64::from_le_bytes(*word))), last)
}
