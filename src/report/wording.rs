//! Numbers and users' text as people read them.

use indicatif::HumanCount;

use crate::stats::{Estimate, Method};

pub(super) fn percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

/// The interval's ends in percent, starred where they are not the bootstrap's.
pub(super) fn range(estimate: &Estimate) -> String {
    let star = if estimate.method == Method::Wilson { "*" } else { "" };
    format!("{:.1} to {:.1}{star}", 100.0 * estimate.low, 100.0 * estimate.high)
}

pub(super) fn number(count: usize) -> String {
    HumanCount(count as u64).to_string()
}

/// Such as `1 item` or `1,346 items`.
pub(super) fn count(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// Spells out control characters, which would break a line or command a terminal.
pub(super) fn printable(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
