//! The answer extractor. It takes, in this order: what follows the last explicit marker, the last
//! line that holds an answer, and the last letter or number. It never guesses.
//!
//! A text that was cut off may never have reached its answer, so only a marker or its first line
//! counts.

mod letters;
mod results;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

pub use letters::{are_options, letters};
pub use results::{expression, number};

const MARKER: &str = concat!(
    r"(?i:\b(?:answers?(?: to (?:the|this) (?:question|problem))?",
    r#"(?:\s+(?:is|are|would be|should be|must be|will be)\b|["'*]*\s*[:：=])"#,
    r"|(?:correct|right|best) (?:option|choice|statement)s?(?:\s+(?:is|are)\b|\s*:)))",
    r"|答案[】\]*]*\s*(?:应该|应当|应)?[是为选:：】\]]|正确的?选项[是为有:：]|[故应以此]选择?",
);

/// In `source`, `\b` is the edge of an ASCII word: Chinese puts no space around a letter. So a
/// backslash before a b is written `\\(?:b)`.
fn pattern(source: &str) -> Regex {
    Regex::new(&source.replace(r"\b", r"(?-u:\b)")).expect("a valid pattern")
}

/// Without the markers of answers that the text only supposes or rejects, and without the next
/// question, which a base model makes up once it has answered.
fn own_part(text: &str) -> Cow<'_, str> {
    static ANSWERED: LazyLock<Regex> = LazyLock::new(|| {
        let result = r"[\s:：*$(（]*(?:-?[0-9]|[A-Z]\b)";
        pattern(&format!(r"(?:{MARKER}|####){result}|\\(?:boxed)\{{[^}}]"))
    });
    static QUESTION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\n(?:Question|Problem|Q|问题|题目)[:：]"));
    static DISOWNED: LazyLock<Regex> = LazyLock::new(|| {
        let english =
            r"\b(?:(?:if|whether|suppose|assume|assuming) (?:that )?the|wrong|incorrect) ";
        pattern(&format!("(?i)({english}|如果|假设|若|错误的?|不正确的?)(?:answer|答案|选项)"))
    });
    let next = ANSWERED.find(text).and_then(|answer| QUESTION.find_at(text, answer.end()));
    DISOWNED.replace_all(next.map_or(text, |question| &text[..question.start()]), "${1}_")
}
