//! Reorders an item's options without changing what any of them means.

use std::borrow::{Borrow, Cow};
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::dice::Dice;
use crate::benchmark::Scoring;
use crate::dataset::{Item, OptionKind, letter, order_dependent};

/// PriDe measures its prior on one item in so many.
const ITEMS_A_PROBE: usize = 20;

/// `all of the above`, `以上都不对`: true or false of the others, whatever their order.
static OF_ALL_OTHERS: LazyLock<Regex> = LazyLock::new(|| {
    let plain = "options|answers|choices|statements|is|are|true|false|(?:in)?correct|right|wrong";
    let english =
        format!("(?:all|none) (?:of )?(?:the )?(?:above|these|those|them)(?: (?:{plain}))*");
    let chinese = "(?:以上|上述)(?:选项|答案|说法|各项)?[都均皆全][不是对正确错误非有可以部]{1,4}";
    Regex::new(&format!("(?i)^(?:{english}|{chinese})[.。]?$")).expect("a valid pattern")
});

/// How many options, from the first, may change places. Those above an "all of the above" may, and
/// none may where an option names particular others, as "both A and C" does.
pub fn movable(item: &Item, scoring: Scoring) -> usize {
    if !scoring.lists_letters() || item.option_kind == OptionKind::InQuestion {
        return 0;
    }
    let dependent = order_dependent(&item.options);
    if dependent.iter().all(|&place| OF_ALL_OTHERS.is_match(item.options[place].trim())) {
        dependent.first().copied().unwrap_or(item.options.len())
    } else {
        0
    }
}

/// The dataset's letters in the order shown: shuffled by a seed above 0, and then rotated.
pub fn order(item: &Item, scoring: Scoring, seed: u64, rotation: usize) -> String {
    let mut letters: Vec<char> = (0..item.options.len()).map(letter).collect();
    if seed > 0 || rotation > 0 {
        let count = movable(item, scoring);
        if seed > 0 {
            // The parts of a passage get one order, and so still share their prompt.
            Dice::new(seed, "options", item.whole_id()).deal(&mut letters[..count], count);
        }
        letters[..count].rotate_left(rotation);
    }
    letters.into_iter().collect()
}

/// The options' places that these letters stand for.
pub fn places(letters: &str) -> impl Iterator<Item = usize> {
    letters.bytes().map(|letter| usize::from(letter - b'A'))
}

/// The item as a prompt shows it, with the key in the letters shown.
pub fn arranged<'a>(item: &'a Item, order: &str) -> Cow<'a, Item> {
    if order.as_bytes().is_sorted() {
        return Cow::Borrowed(item);
    }
    let as_shown = |key: &String| {
        order
            .char_indices()
            .filter(|(_, own)| key.contains(*own))
            .map(|(at, _)| letter(at))
            .collect()
    };
    Cow::Owned(Item {
        options: places(order).map(|place| item.options[place].clone()).collect(),
        answer: item.answer.as_ref().map(as_shown),
        ..item.clone()
    })
}

/// The places of the items that PriDe rotates, ascending: for each count of options, a twentieth of
/// the single-choice items whose options can all move.
pub fn probes(
    items: impl Iterator<Item = (usize, impl Borrow<Item>)>,
    scoring: Scoring,
) -> Vec<usize> {
    let mut by_options = BTreeMap::<usize, Vec<_>>::new();
    for (place, item) in items {
        let item: &Item = item.borrow();
        let count = if item.multi { 0 } else { movable(item, scoring) };
        if count > 1 && count == item.options.len() {
            let lot = Dice::new(0, "probes", &item.id).roll();
            by_options.entry(count).or_default().push((lot, place));
        }
    }
    let mut chosen = Vec::new();
    for mut lots in by_options.into_values() {
        lots.sort_unstable();
        chosen.extend(lots[..lots.len().div_ceil(ITEMS_A_PROBE)].iter().map(|(_, place)| place));
    }
    chosen.sort_unstable();
    chosen
}
