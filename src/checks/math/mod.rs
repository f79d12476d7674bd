//! Finds a worked solution's final answer, and tells whether two answers are the same.

mod algebra;
mod answer;
mod expression;
mod prose;
mod tokens;
mod units;

use std::sync::LazyLock;

use regex::Regex;

use algebra::Algebra;
use expression::Parser;
pub use prose::{SCALES, last_number, leading_number, numbers};
use tokens::Token;

/// A longer answer equals only its own copy.
const MOST_BYTES: usize = 2000;

/// What the last `\boxed` or `\fbox` holds. `None` if that one is empty or is never closed: an
/// earlier box is not the final answer.
pub fn last_boxed(text: &str) -> Option<&str> {
    last_box(text).map(|(_, content, _)| content)
}

/// The same, as a list with the boxes that only "and", "or" or a comma parts from it. Two forms of
/// one value count once.
pub fn boxed_result(text: &str) -> Option<String> {
    let (mut before, last, _) = last_box(text)?;
    let mut members = vec![last];
    while let Some((earlier, member, _)) = last_box(before).filter(|(.., gap)| is_joint(gap)) {
        before = earlier;
        members.push(member);
    }
    members.dedup_by(|a, b| equivalent(a, b));
    members.reverse();
    Some(members.join(", "))
}

/// Whether the text between two formulas only makes a list of them, as `$ or $x =` does.
pub fn is_joint(gap: &str) -> bool {
    static JOINT: LazyLock<Regex> = LazyLock::new(|| {
        let layout = r"(?:[ $*{}]|\\(?:[(), ]|q?quad|text))*";
        Regex::new(&format!(r"^{layout}(?:(?:[,，、和或]|and|or){layout})+(?:[a-z] ?= ?)?$"))
            .expect("the pattern is valid")
    });
    JOINT.is_match(gap)
}

/// The text before the last box, in it, and after it.
fn last_box(text: &str) -> Option<(&str, &str, &str)> {
    let (start, rest) = text.rmatch_indices('\\').find_map(|(at, _)| {
        Some((at, [r"\boxed", r"\fbox"].iter().find_map(|name| text[at..].strip_prefix(name))?))
    })?;
    let (content, after) = match rest.trim_start().strip_prefix('{') {
        Some(inside) => inside.split_at(closing_brace(inside)?),
        // Some of MATH's solutions write `$\boxed 9$`.
        None => rest.strip_prefix(' ')?.split_once('$').filter(|(it, _)| !it.contains('\n'))?,
    };
    Some((&text[..start], content.trim(), after)).filter(|(_, content, _)| !content.is_empty())
}

/// Where the group that is open at the start of `text` closes.
fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0;
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'{' => depth += 1,
            b'}' if depth == 0 => return Some(at),
            b'}' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Whether an answer, in LaTeX or plain text, says what the reference says.
///
/// Values are compared by exact algebra, so `0.333` is not `\frac13`. What cannot be read or proved
/// equal within a fixed amount of work is unequal.
///
/// ```
/// use logitmark::checks::math::equivalent;
///
/// assert!(equivalent(r"1/\sqrt{2}", r"\frac{\sqrt2}{2}"));
/// assert!(!equivalent("0.7071", r"\frac{\sqrt2}{2}"));
/// ```
pub fn equivalent(answer: &str, reference: &str) -> bool {
    if answer.len().max(reference.len()) > MOST_BYTES {
        return answer == reference;
    }
    let [answer, reference] = [answer, reference].map(tokens::read);
    !answer.is_empty() && (spelled_alike(&answer, &reference) || equal_values(&answer, &reference))
}

fn spelled_alike(answer: &[Token], reference: &[Token]) -> bool {
    let phrase = |tokens: &[Token]| -> Option<String> {
        let letters: String = tokens.iter().map(Token::letters).collect::<Option<_>>()?;
        // Case tells variables apart, but not words.
        let has_word = tokens.iter().any(|token| matches!(token, Token::Word(_)));
        Some(if has_word && letters.len() > 1 { letters.to_lowercase() } else { letters })
    };
    answer == reference || phrase(answer).is_some_and(|words| Some(words) == phrase(reference))
}

fn equal_values(answer: &[Token], reference: &[Token]) -> bool {
    let algebra = Algebra::default();
    let [answer, reference] = [answer, reference].map(|text| Parser::new(text, &algebra).answer());
    answer.zip(reference).is_some_and(|(answer, reference)| answer.says(&reference, &algebra))
}
