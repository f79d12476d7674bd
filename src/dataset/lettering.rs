//! Removes the letters that options bring with them, as the prompt would show them twice.

use super::inline::{letter_index, strip_marker};
use super::{Items, OptionKind};

/// Where every option opens with its own marker, such as `(B)`, removes it. Returns whether it did.
pub fn strip(options: &mut Vec<String>) -> bool {
    let texts = options.iter().enumerate().map(|(place, text)| {
        strip_marker(text).filter(|(index, _)| *index == place).map(|(_, rest)| rest.to_owned())
    });
    // In `(a) only` and `(b) and (c)`, the letters name things in the question.
    let goes_on = |text: &String| {
        ["", "only"].contains(&text.as_str())
            || ["and (", "or (", ", (", "& (", "和"].iter().any(|word| text.starts_with(word))
    };
    match texts.collect::<Option<Vec<_>>>().filter(|texts| !texts.iter().all(goes_on)) {
        Some(texts) => *options = texts,
        None => return false,
    }
    true
}

/// In a table that letters its options, also removes markers that are doubtful in any other: `B text`,
/// or a wrong letter among right ones. `were_lettered` is what [`strip`] said of each item.
pub fn strip_irregular(items: &mut Items, mut were_lettered: impl Iterator<Item = bool> + Clone) {
    if 4 * were_lettered.clone().filter(|was| *was).count() < items.len() {
        return;
    }
    items.edit(|item| {
        let was_lettered = were_lettered.next() == Some(true);
        let options = item.options.iter().enumerate();
        let own =
            options.filter(|(place, text)| without_own_letter(text, *place).is_some()).count();
        let is_sure = own == item.options.len()
            || 2 * own >= item.options.len()
                && item.options.iter().any(|text| strip_marker(text).is_some());
        if was_lettered || !is_sure || item.option_kind != OptionKind::Listed {
            return;
        }
        for (place, text) in item.options.iter_mut().enumerate() {
            let foreign =
                || strip_marker(text).filter(|_| text.starts_with('(')).map(|found| found.1);
            if let Some(rest) = without_own_letter(text, place).or_else(foreign) {
                *text = rest.into();
            }
        }
    });
}

fn without_own_letter(text: &str, place: usize) -> Option<&str> {
    let rest = match strip_marker(text) {
        Some((index, rest)) if index == place => rest,
        _ => text
            .strip_prefix(|c: char| c.is_uppercase() && letter_index(c) == Some(place))
            .filter(|rest| !rest.starts_with(|c: char| c.is_ascii_graphic() && !"?,".contains(c)))?
            .trim_start_matches(['?', ',', '，'])
            .trim_start(),
    };
    (!rest.is_empty()).then_some(rest)
}
