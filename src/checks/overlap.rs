//! The words that an answer shares with its reference: exact match, BLEU and ROUGE.

use std::collections::HashMap;
use std::iter::Sum;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// The scripts that put no spaces between words.
const UNSPACED: &str = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}";

/// The longest n-grams that BLEU counts.
const ORDERS: usize = 4;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

fn folded(text: &str) -> String {
    text.nfkc().collect::<String>().to_lowercase()
}

/// Whether the texts differ only in letter case, character width, spacing and a closing full stop.
/// Other punctuation stays, or `-5` would be `5`.
pub fn exact_match(answer: &str, reference: &str) -> bool {
    static UNSPACED_CHARACTER: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(" ?([{UNSPACED}]) ?")));
    let normal = |text| {
        let text = folded(text).split_whitespace().collect::<Vec<_>>().join(" ");
        let text = text.strip_suffix(['.', '。']).filter(|rest| !rest.is_empty()).unwrap_or(&text);
        UNSPACED_CHARACTER.replace_all(text.trim_end(), "$1").into_owned()
    };
    normal(answer) == normal(reference)
}

/// How BLEU cuts a text into tokens, by sacreBLEU's names. A corpus uses one for all its items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BleuTokenizer {
    #[serde(rename = "13a")]
    Spaced,
    #[serde(rename = "zh")]
    Chinese,
}

impl BleuTokenizer {
    /// `zh` if any reference has a Chinese character. On other text the two hardly differ.
    pub fn suiting(references: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        static HAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\p{Han}"));
        let chinese = references.into_iter().any(|text| HAN.is_match(text.as_ref()));
        if chinese { Self::Chinese } else { Self::Spaced }
    }

    /// The text with spaces between its tokens.
    fn spaced(self, text: &str) -> String {
        // The ranges as sacreBLEU applies them: it takes in symbols, and misses the rare planes.
        static CHINESE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"[\u2001-\u2a6d\u2e80-\u2fdf\u2ff0-\u303f\u3100-\u312f\u31a0-\u31ef\u3200-\u4db5",
                r"\u4e00-\u9fbb\uf900-\ufa2d\ufa30-\ufa6a\ufa70-\ufad9\ufe10-\ufe1f\ufe30-\ufe4f",
                r"\uff00-\uffef]"
            ))
        });
        static PUNCTUATION: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
            [
                (pattern(r"[[ [:punct:]]--[',.\-]]"), " $0 "),
                (pattern("([^0-9])([.,])"), "$1 $2 "),
                (pattern("([.,])([^0-9])"), " $1 $2"),
                (pattern("([0-9])-"), "$1 - "),
            ]
        });
        const MARKUP: [(&str, &str); 7] = [
            ("<skipped>", ""),
            ("-\n", ""),
            ("\n", " "),
            ("&quot;", "\""),
            ("&amp;", "&"),
            ("&lt;", "<"),
            ("&gt;", ">"),
        ];
        let text = match self {
            Self::Chinese => CHINESE.replace_all(text.trim(), " $0 ").into_owned(),
            Self::Spaced => MARKUP
                .iter()
                .fold(format!(" {} ", text.trim_end()), |text, (old, new)| text.replace(old, new)),
        };
        PUNCTUATION.iter().fold(text, |text, (mark, new)| mark.replace_all(&text, *new).into())
    }
}

/// What BLEU needs of an item. A corpus's BLEU is that of its items' sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BleuCounts {
    /// The answer's 1- to 4-grams that the reference has too.
    pub matched: [usize; ORDERS],
    /// All the answer's 1- to 4-grams.
    pub written: [usize; ORDERS],
    pub reference_tokens: usize,
}

impl BleuCounts {
    pub fn new(answer: &str, reference: &str, tokenizer: BleuTokenizer) -> Self {
        let texts = [answer, reference].map(|text| tokenizer.spaced(text));
        let [answer, reference] =
            texts.each_ref().map(|text| text.split_whitespace().collect::<Vec<_>>());
        Self {
            matched: std::array::from_fn(|order| shared_grams(&answer, &reference, order + 1)),
            written: std::array::from_fn(|order| answer.len().saturating_sub(order)),
            reference_tokens: reference.len(),
        }
    }

    /// From 0 to 1, with sacreBLEU's default smoothing. Answers without any 4-gram get 0.
    pub fn bleu(&self) -> f64 {
        if self.matched[0] == 0 || self.written.contains(&0) {
            return 0.0;
        }
        let mut stand_in = 1.0;
        let logs = self.matched.iter().zip(self.written).map(|(&matched, written)| {
            if matched == 0 {
                stand_in /= 2.0;
            }
            ((matched as f64).max(stand_in) / written as f64).ln()
        });
        let brevity = (1.0 - self.reference_tokens as f64 / self.written[0] as f64).min(0.0);
        (brevity + logs.sum::<f64>() / ORDERS as f64).exp()
    }
}

impl Sum for BleuCounts {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Self::default(), |sum, item| Self {
            matched: std::array::from_fn(|order| sum.matched[order] + item.matched[order]),
            written: std::array::from_fn(|order| sum.written[order] + item.written[order]),
            reference_tokens: sum.reference_tokens + item.reference_tokens,
        })
    }
}

/// An item's F-measures, from 0 to 1. A corpus's are their means.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rouge {
    pub rouge1: f64,
    pub rouge2: f64,
    #[serde(rename = "rougeL")]
    pub rouge_l: f64,
}

impl Rouge {
    /// A word is a run of letters and digits, or one character of a script without spaces.
    pub fn new(answer: &str, reference: &str) -> Self {
        static WORD: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&format!(r"[{UNSPACED}]|[\pL\pN--{UNSPACED}][\pL\pN\pM--{UNSPACED}]*"))
        });
        let texts = [answer, reference].map(folded);
        let [answer, reference] = texts
            .each_ref()
            .map(|text| WORD.find_iter(text).map(|word| word.as_str()).collect::<Vec<_>>());
        let measure = |shared: usize, order: usize| {
            let grams = answer.windows(order).len() + reference.windows(order).len();
            2.0 * shared as f64 / grams.max(1) as f64
        };
        Self {
            rouge1: measure(shared_grams(&answer, &reference, 1), 1),
            rouge2: measure(shared_grams(&answer, &reference, 2), 2),
            rouge_l: measure(longest_common_subsequence(&answer, &reference), 1),
        }
    }
}

/// Each of the reference's n-grams can be matched once.
fn shared_grams<'a>(answer: &[&'a str], reference: &[&'a str], order: usize) -> usize {
    let mut unmatched = HashMap::new();
    for gram in reference.windows(order) {
        *unmatched.entry(gram).or_insert(0_isize) += 1;
    }
    let takes_one = |gram: &&[&'a str]| {
        unmatched.get_mut(*gram).is_some_and(|left| {
            *left -= 1;
            *left >= 0
        })
    };
    answer.windows(order).filter(takes_one).count()
}

/// Hunt and Szymanski's method, which visits only the pairs of equal words.
fn longest_common_subsequence(answer: &[&str], reference: &[&str]) -> usize {
    let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
    for (place, word) in reference.iter().enumerate().rev() {
        places.entry(word).or_default().push(place);
    }
    // The earliest place in the reference at which a subsequence of each length ends.
    let mut ends: Vec<usize> = Vec::new();
    for &place in answer.iter().filter_map(|word| places.get(word)).flatten() {
        match ends.partition_point(|&end| end < place) {
            length if length == ends.len() => ends.push(place),
            length => ends[length] = place,
        }
    }
    ends.len()
}
