//! Removes the letters that options bring with them, as the prompt would show them twice.

use super::inline::{letter_index, strip_marker};
use super::{Item, OptionKind};

/// Where every option opens with a marker such as `(B)`, puts them in that order and removes it.
/// Returns whether it did.
pub fn strip(options: &mut Vec<String>) -> bool {
    let Some(mut marked) =
        options.iter().map(|text| strip_marker(text)).collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    // Initials, as in `B. Franklin` and `A. Lincoln`, give no order.
    if options.iter().all(|text| text.starts_with(['(', '（'])) {
        marked.sort_by_key(|(index, _)| *index);
    }
    let is_lettered = marked.iter().enumerate().all(|(place, (index, _))| place == *index)
        && marked.iter().any(|(_, text)| !text.is_empty());
    if is_lettered {
        *options = marked.into_iter().map(|(_, text)| text.into()).collect();
    }
    is_lettered
}

/// In a table that letters its options, also removes markers that are doubtful in any other: `B text`,
/// or a wrong letter among right ones. `were_lettered` is what [`strip`] said of each item.
pub fn strip_irregular(items: &mut [Item], were_lettered: impl Iterator<Item = bool> + Clone) {
    if 4 * were_lettered.clone().filter(|was| *was).count() < items.len() {
        return;
    }
    for (item, was_lettered) in items.iter_mut().zip(were_lettered) {
        let options = item.options.iter().enumerate();
        let own =
            options.filter(|(place, text)| without_own_letter(text, *place).is_some()).count();
        let is_sure = own == item.options.len()
            || 2 * own >= item.options.len()
                && item.options.iter().any(|text| strip_marker(text).is_some());
        if was_lettered || !is_sure || item.option_kind != OptionKind::Listed {
            continue;
        }
        for (place, text) in item.options.iter_mut().enumerate() {
            let foreign =
                || strip_marker(text).filter(|_| text.starts_with('(')).map(|found| found.1);
            if let Some(rest) = without_own_letter(text, place).or_else(foreign) {
                *text = rest.into();
            }
        }
    }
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
