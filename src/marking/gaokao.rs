//! How GAOKAO-Bench reads letters from a text. Its rules guess where ours would not, and are kept so
//! that scores compare with the published ones.

use std::sync::LazyLock;

use regex::Regex;

use crate::dataset::Item;

const MARKER: &str = "【答案】";
/// Its prompt allows for sub-questions, also where an item has none.
const ALWAYS_IN_PARTS: &str = "2010-2022_Chinese_Lang_and_Usage_MCQs";

/// An answer for each of the item's parts, with its letters as written. A wrong count gives none.
pub(super) fn answers(text: &str, item: &Item, parts: usize) -> Option<Vec<String>> {
    static MARKED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"【答案】\s*[:：]*\s*([A-Z])").expect("a valid pattern"));
    let up_to = |last: char, text: &str| -> Vec<String> {
        text.chars().filter(|c| ('A'..=last).contains(c)).map(String::from).collect()
    };
    let mut found = if item.multi {
        let packed: String = text.split_whitespace().collect();
        let last_ten = packed.char_indices().nth_back(9).map_or(0, |(at, _)| at);
        let start = packed.find(MARKER).filter(|&at| at > 0).unwrap_or(last_ten);
        Vec::from_iter(Some(up_to('D', &packed[start..]).concat()).filter(|set| !set.is_empty()))
    } else if item.part.as_ref().is_some_and(|part| part.distinct) {
        up_to('G', text)
    } else if item.part.is_some() || item.subject == ALWAYS_IN_PARTS {
        let marked: Vec<String> = MARKED.captures_iter(text).map(|found| found[1].into()).collect();
        if marked.len() == parts { marked } else { up_to('Z', text) }
    } else {
        up_to('D', text).pop().into_iter().collect()
    };
    found.truncate(parts);
    (found.len() == parts).then_some(found)
}
