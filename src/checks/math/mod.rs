//! Finds a worked solution's final answer, and tells whether two answers are the same.

mod algebra;
mod answer;
mod expression;
mod tokens;
mod units;

use std::sync::LazyLock;

use regex::Regex;

use algebra::Algebra;
use expression::Parser;
use tokens::Token;

/// A longer answer equals only its own copy.
const MOST_BYTES: usize = 2000;

/// What the last `\boxed` or `\fbox` holds. `None` if that one is empty or is never closed: an
/// earlier box is not the final answer.
pub fn last_boxed(text: &str) -> Option<&str> {
    let ends = [r"\boxed", r"\fbox"].map(|name| text.rfind(name).map(|at| at + name.len()));
    let rest = &text[ends.into_iter().max()??..];
    let content = match rest.trim_start().strip_prefix('{') {
        Some(inside) => &inside[..closing_brace(inside)?],
        // Some of MATH's solutions write `$\boxed 9$`.
        None => rest.strip_prefix(' ')?.lines().next()?.split_once('$')?.0,
    };
    Some(content.trim()).filter(|content| !content.is_empty())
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

/// The numbers in a text, in order and as written, such as `-$1,250.50` or `3/4`. Compare them
/// with [`equivalent`].
pub fn numbers(text: &str) -> impl Iterator<Item = &str> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        // A dash straight after a word or a digit is no sign.
        let sign = r"(?:(?-u:\B)[-−](?:\\?\$)?)?";
        let whole = r"[0-9]{1,3}(?:(?:,|\{,\}|,\\!)[0-9]{3})+(?-u:\b)|[0-9]+";
        let digits = format!(r"(?:{whole})(?:\.[0-9]+|/[0-9]+)?|(?-u:\B)\.[0-9]+");
        let fraction = r"(?:[0-9]+ ?)?\\[dt]?frac\{[0-9]+\}\{[0-9]+\}";
        let mixed = "[0-9]+ [0-9]/[0-9]+";
        Regex::new(&format!("{sign}(?:{fraction}|{mixed}|{digits})")).expect("the pattern is valid")
    });
    NUMBER.find_iter(text).map(|number| number.as_str())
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
