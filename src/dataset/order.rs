//! Options that speak of other options, and so lose their meaning in another order.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use super::inline::letter_index;

/// `all of the above`, `none of these`, `以上都不对`.
static BY_POSITION: LazyLock<Regex> = LazyLock::new(|| {
    let english = r"\b(?:all|none|both|neither|either|any|each|one|two|some|more) (?:(?:two |three |four )?of )?(?:the )?(?:above|preceding|foregoing)(?:-mentioned)?(?:$|[.,;]| (?:are|is|were|can|could|would|will|may|have|options|answers|choices|statements|reasons)\b)|\b(?:all|none|both|neither|either|any|each) of the (?:above|below)\b|^(?:all|none|both|neither|either|any) (?:of )?(?:these|those|them|the (?:other )?(?:options|answers|choices))(?:$|[.,]| (?:are|is|options|answers|choices|statements)\b)|\babove (?:options|answers|choices)\b";
    let chinese = r"^(?:以上|上述|前述)(?:$|.{0,8}(?:都|均|皆|全|所有|任何|任一|选项|答案|说法|各项|[二两三四几][项者种个]))|^(?:其他|其余|前[二两三])(?:[二两三]?个?)(?:选项|答案|项|者)";
    Regex::new(&format!("(?i){english}|{chinese}")).expect("a valid pattern")
});

/// `both A and C`, `(a) or (b) only`, `A和B`, `AB都对`, `选项A`.
static BY_LETTER: LazyLock<Regex> = LazyLock::new(|| {
    let letter = r"\(?(?-u:\b)[A-Za-z](?-u:\b)\)?";
    let join = r"(?:\s*(?:[,、&+和与及或]|(?i:and|or|nor|but not))\s*)+";
    let lead =
        "(?i:both|either|neither|only|options?|choices?|answers?|all of|none of)|选项|答案|只有|仅";
    let verdict = r"(?i:only|above|both|(?:are|is) (?:both |all )?(?:correct|true|right|false|wrong|incorrect))|[两三二]?[项者]?[都均皆].{1,4}|[两三]?项.*|正确|错误";
    let list = format!("{letter}(?:{join}{letter})+");
    let forms = [
        format!(r"(?:(?:{lead})\s*)*({list})\s*(?:{verdict})?"),
        format!(
            r"(?:(?i:same as )?(?i:option|choice|answer)|选项|同)\s*({letter})\s*(?:{verdict})?"
        ),
        format!(r"(?i:both|either|neither)\s*({list})(?:[\s.].*)?"),
        format!(r"({list})\s*(?:[都均皆两]|(?i:can|are) both).*"),
        "([A-Z]{2,5})[都均皆].{1,4}".into(),
    ];
    Regex::new(&format!("^(?:{})[.。]?$", forms.join("|"))).expect("a valid pattern")
});

/// The places of the options that refer to others, by position ("all of the above") or by letter
/// ("both A and C"). It goes by English and Chinese wording, so it can miss some.
///
/// ```
/// let options = ["red", "blue", "both A and B", "none of the above"].map(String::from);
/// assert_eq!(logitmark::dataset::order_dependent(&options), [2, 3]);
/// ```
pub fn order_dependent(options: &[String]) -> Vec<usize> {
    let refers = |place: &usize| {
        let text = options[*place].trim();
        let narrow: String = if text.is_ascii() { text.into() } else { text.nfkc().collect() };
        BY_POSITION.is_match(&narrow) || names_others(&narrow, *place, options.len())
    };
    (0..options.len()).filter(refers).collect()
}

/// Letters that include the option's own, or go past the last, stand for something else.
fn names_others(text: &str, place: usize, count: usize) -> bool {
    let Some(list) =
        BY_LETTER.captures(text).and_then(|found| found.iter().skip(1).flatten().next())
    else {
        return false;
    };
    let words = list.as_str().split(|c: char| !c.is_ascii_alphabetic());
    let is_joining = |word: &&str| {
        ["and", "or", "nor", "but", "not"].iter().any(|joining| joining.eq_ignore_ascii_case(word))
    };
    let mut letters = words.filter(|word| !is_joining(word)).flat_map(str::chars);
    letters.all(|c| letter_index(c).is_some_and(|index| index < count && index != place))
}
