//! Finds numbers in prose.

use std::sync::LazyLock;

use regex::{Match, Regex};

/// A pattern for the words that multiply the number before them.
pub const SCALES: &str = r"(?:hundred|thousand|[mb]illion|trillion|dozen|[百千]?[万亿])";

/// The numbers in a text, in order and as written, such as `-$1,250.50` or `3/4`. Compare them
/// with [`equivalent`](super::equivalent).
pub fn numbers(text: &str) -> impl Iterator<Item = &str> {
    matches(text).map(|number| number.as_str())
}

/// The number that the text begins with, unless it is only a piece of what is said.
pub fn leading_number(text: &str) -> Option<&str> {
    whole(text, matches(text).next().filter(|number| number.start() == 0)?)
}

/// The same for the last number. The power of a unit, as in `cm^2`, is passed over.
pub fn last_number(text: &str) -> Option<&str> {
    let is_of_unit = |number: &Match| {
        let base = text[..number.start()].trim_end_matches('{').strip_suffix('^');
        base.is_some_and(|base| ["m", "ft", "in"].iter().any(|unit| base.ends_with(unit)))
    };
    whole(text, matches(text).filter(|number| !is_of_unit(number)).last()?)
}

fn matches(text: &str) -> impl Iterator<Item = Match<'_>> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        // A dash straight after a word or a digit is no sign.
        let sign = r"(?:(?-u:\B)[-−](?:\\?\$)?)?";
        let whole = r"[0-9]{1,3}(?:(?:,|\{,\}|,\\!|\\,)[0-9]{3})+(?-u:\b)|[0-9]+";
        let digits = format!(r"(?:{whole})(?:\.[0-9]+|/[0-9]+)?|(?-u:\B)\.[0-9]+");
        let fraction = r"(?:[0-9]+ ?)?\\[dt]?frac\{[0-9]+\}\{[0-9]+\}";
        let mixed = "[0-9]+ [0-9]/[0-9]+";
        Regex::new(&format!("{sign}(?:{fraction}|{mixed}|{digits})")).expect("the pattern is valid")
    });
    NUMBER.find_iter(text)
}

/// Unset for a piece of `2^10`, `3:30`, `1e5`, `18 million` or `18 or 19`, and after "not".
fn whole<'a>(text: &str, number: Match<'a>) -> Option<&'a str> {
    static SIDES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let link = r"(?:[,:]|[eE][-+]?| +| *(?:[-+*/×x÷~或]|or|\\times|\\cdot|\\div) *)";
        let before = format!(r"(?:[0-9]{link}|[+^√] ?|[_{{]|(?-u:\b)not +|不是)$");
        let sign = r"\^ ?[{(]? ?[-0-9]|[π√¼-¾⅐-⅞]|\\(?:pi|sqrt|[dt]?frac)|[-+*/×÷] ?[(\\]";
        let after = format!(r"^(?:(?:{link}|, )[0-9]|[kKMBx](?-u:\b)| *(?:{sign}|{SCALES}))");
        [before, after].map(|side| Regex::new(&side).expect("the pattern is valid"))
    });
    let [before, after] = &*SIDES;
    let is_piece =
        before.is_match(&text[..number.start()]) || after.is_match(&text[number.end()..]);
    (!is_piece).then_some(number.as_str())
}
