//! The answer extractor. It takes, in this order: what follows the last explicit marker, the last
//! line that holds only an answer, and the last letter or number. It never guesses.
//!
//! A text that was cut off may never have reached its answer, so only a marker or its first line
//! counts.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;

use crate::checks::math;
use crate::dataset::letter;

const MARKER: &str = concat!(
    r"(?i:(?-u:\b)(?:answers?(?:\s+(?:is|are|would be|should be|must be|will be)(?-u:\b)|\s*[:=])",
    r"|(?:correct|right|best) (?:option|choice)s?(?:\s+(?:is|are)(?-u:\b)|\s*:)))",
    r"|答案[】\]]?\s*(?:应该|应当|应)?(?:[是为选:]|[】\]])|正确的?选项(?:是|为|有|:)|[故应以此]选择?|####",
);
/// Letters with what may stand between them.
const LIST: &str = r"[A-Z]+(?-u:\b)(?:[ )\]]*(?:[,、;&/和与及或]|(?-u:\b)(?:and|or)(?-u:\b))*(?: and| or)?[ (\[]*(?-u:\b)[A-Z]+(?-u:\b))*";

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// The sorted letters that the text gives as its answer. After a marker they may be any letters.
///
/// ```
/// use logitmark::marking::extract::letters;
///
/// assert_eq!(letters("A is tempting, but the answer is (C).", 4, false, false).unwrap(), "C");
/// assert_eq!(letters("综上，故选Ｄ、Ｂ。", 4, true, false).unwrap(), "BD");
/// assert_eq!(letters("A good question.", 4, false, false), None);
/// ```
pub fn letters(text: &str, options: usize, is_multi: bool, is_cut_off: bool) -> Option<String> {
    static MARKED: LazyLock<Regex> = LazyLock::new(|| {
        let filler = r#"(?:[\s:(\[{【"“'是为]|(?i:options?|choices?|letter)|选项)*"#;
        let small = r"([a-z])(?:[)\]}.,。]|[ \t]*(?:\n|$))";
        pattern(&format!(
            r"(?:{MARKER}|\\boxed|(?i:choose|select|pick)|选择?){filler}(?:({LIST})|{small})"
        ))
    });
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r"^[ \t(\[]*(?i:option )?({LIST})(?:[ )\].。]*$|[).:](?: |[^ -~]))"))
    });
    static ANYWHERE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(?-u:\b){LIST}")));
    let text = without_decoys(text);
    let read = |list: regex::Match, line: &str| {
        List::read(list.as_str(), &line[list.end()..], options, is_multi)
    };
    let marked = MARKED.captures_iter(&text).filter_map(|found| match found.get(1) {
        Some(list) => read(list, &text),
        None => Some(List::Letters(found[2].to_uppercase())),
    });
    if let Some(list) = marked.last() {
        return list.letters();
    }

    // Lines that open with a letter, one after another, go through the options.
    let lines: Vec<&str> =
        text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    let opening = |line: &&str| LINE.captures(line).and_then(|found| read(found.get(1)?, line));
    let mut openings: Vec<Option<List>> = lines.iter().map(opening).collect();
    let is_label =
        |at: usize| lines[at].contains(|c: char| c.is_alphanumeric() && !c.is_ascii_uppercase());
    let labelled: Vec<usize> =
        (0..lines.len()).filter(|&at| openings[at].is_some() && is_label(at)).collect();
    let recital = if labelled.len() > 1 { &labelled[..] } else { &[] };
    recital.iter().for_each(|&at| openings[at] = None);
    if is_cut_off {
        return openings.into_iter().next().filter(|_| lines.len() > 1)??.letters();
    }
    if let Some(list) = openings.into_iter().flatten().next_back() {
        return list.letters();
    }

    let prose = lines.iter().enumerate().filter(|(at, _)| recital.binary_search(at).is_err());
    let lists =
        prose.flat_map(|(_, line)| ANYWHERE.find_iter(line).filter_map(|list| read(list, line)));
    // Here a letter that is no option's is a symbol, as in "vitamin K".
    let is_option = |list: &List| match list {
        List::Letters(letters) => are_options(letters, options),
        List::Hedged => true,
    };
    lists.filter(is_option).last()?.letters()
}

pub fn are_options(letters: &str, options: usize) -> bool {
    letters.chars().all(|picked| (0..options).any(|option| letter(option) == picked))
}

/// Without emphasis and wide forms, and without the capitals that are words or are ruled out.
fn without_decoys(text: &str) -> String {
    static DRESS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[*$`]|\\(?:text|math)(?:bf|rm|it)?|\\[()\[\]]|<eo[ae]>"));
    static DECOY: LazyLock<Regex> = LazyLock::new(|| {
        let denied =
            r"(?:(?-u:\b)not|n't|不是|不选|不能选|排除)[ (]*(?:option |选项)?[A-Z](?-u:\b)";
        let wrong = r"(?-u:\b)[A-Z]\)?(?: is (?:not|wrong|incorrect|false)|\s*(?:选?项)?是?(?:错|不正确|不对|不符合))";
        let pronoun = r"(?-u:\b)I(?:['’]| [a-z])";
        let article = r"(?:^|[\n.:!?]\s*)A ([a-z]+)";
        pattern(&format!("{denied}|{wrong}|{pronoun}|{article}"))
    });
    const AFTER_LETTER: &str = "and or is was has seems looks would because as since but with";
    let text: String = text.nfkc().collect();
    let lowered = |found: &Captures| match found.get(1) {
        Some(word) if AFTER_LETTER.split(' ').any(|one| one == word.as_str()) => found[0].into(),
        _ => found[0].replace(|c: char| c.is_ascii_uppercase(), "_"),
    };
    DECOY.replace_all(DRESS.replace_all(&text, "").trim_start(), lowered).into_owned()
}

enum List {
    Letters(String),
    /// As in "A or B".
    Hedged,
}

impl List {
    /// Unset where the capitals are a word. `rest` is the text after them.
    fn read(list: &str, rest: &str, options: usize, is_multi: bool) -> Option<Self> {
        let is_letters = |run: &&str| {
            let is_distinct = run.char_indices().all(|(at, one)| !run[..at].contains(one));
            run.len() == 1 || are_options(run, options) && is_distinct
        };
        let runs = list.split(|c: char| !c.is_ascii_uppercase()).filter(|run| !run.is_empty());
        let mut runs: Vec<&str> = runs.take_while(is_letters).collect();
        if runs.len() > 1 && (list.contains("or") || list.contains('或')) {
            return Some(Self::Hedged);
        }
        // In "B, A being too small" another clause has begun.
        let goes_on = rest.trim_start_matches([' ', ')']).starts_with(char::is_alphabetic);
        if !is_multi && goes_on && list.contains([',', ';']) {
            runs.truncate(1);
        }
        let mut letters: Vec<char> = runs.concat().chars().collect();
        letters.sort_unstable();
        letters.dedup();
        (!letters.is_empty()).then(|| Self::Letters(letters.into_iter().collect()))
    }

    fn letters(self) -> Option<String> {
        if let Self::Letters(letters) = self { Some(letters) } else { None }
    }
}

/// What follows each marker, up to the next one or the line's end, from the last back.
fn after_markers(text: &str) -> impl Iterator<Item = &str> {
    static MARKED: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"(?:{MARKER}|答案：)[\s:：*]*")));
    let rests: Vec<&str> = MARKED.split(text).skip(1).collect();
    rests.into_iter().rev().filter_map(|rest| rest.lines().next())
}

/// The number that the text gives as its result, as it is written.
pub fn number(text: &str, is_cut_off: bool) -> Option<&str> {
    // "The answer is 3 + 4 = 7."
    fn first(rest: &str) -> Option<&str> {
        let sentence = rest.split(". ").next()?;
        math::numbers(sentence.rsplit('=').next()?).next()
    }
    // Markdown's headings begin with #### too.
    fn is_heading(rest: &&str) -> bool {
        rest.starts_with("Step")
            || rest.split_once(". ").is_some_and(|(start, _)| start.parse::<u8>().is_ok())
                && !rest.ends_with('.')
    }
    let marked = after_markers(text).filter(|rest| !is_heading(rest)).find_map(first);
    let boxed = math::last_boxed(text).and_then(first);
    let latest = marked.into_iter().chain(boxed).max_by_key(|found| found.as_ptr());
    latest.or_else(|| math::numbers(text).last().filter(|_| !is_cut_off))
}

/// The expression that the text gives as its result: boxed, or marked, or alone on the last line.
pub fn expression(text: &str, is_cut_off: bool) -> Option<&str> {
    static FORMULA: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\$+([^$]+)\$+|\\[(\[](.+?)\\[)\]]"));
    fn formula(rest: &str) -> Option<&str> {
        let sentence = rest.split(". ").next()?;
        let found = FORMULA.captures(sentence).and_then(|found| found.get(1).or(found.get(2)));
        let found = found.map_or(sentence, |found| found.as_str());
        Some(found.trim().trim_end_matches(['.', '。', '*'])).filter(|found| !found.is_empty())
    }
    let last_line = || {
        let line = text.trim_end().lines().next_back().filter(|_| !is_cut_off)?.trim();
        let rest = FORMULA.replace(line, "");
        let has_words = rest
            .split(|c: char| !c.is_alphabetic() && c != '\\')
            .any(|word| !word.contains('\\') && (word.len() > 2 && word != "sqrt"));
        formula(line).filter(|_| !has_words)
    };
    // A box that the text broke off in holds no answer, and neither does the marker before it.
    if text.contains(r"\boxed") || text.contains(r"\fbox") {
        return math::last_boxed(text);
    }
    after_markers(text).find_map(formula).or_else(last_line)
}
