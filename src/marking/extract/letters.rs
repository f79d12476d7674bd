//! Reads the letters of options from a text.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Match, Regex};
use unicode_normalization::UnicodeNormalization;

use super::{MARKER, own_part, pattern};
use crate::dataset::letter;

/// Letters with what may stand between them.
const LIST: &str = concat!(
    r"[A-Z]+\b(?:[ )\]]*(?:(?:[,、;&/(和与及]|或者?是?|还是|也?可能是|选?项",
    r"|\b(?:and|or|maybe|perhaps|possibly|option)\b) *)*\[?\b[A-Z]+\b)*",
);
const HEDGES: [&str; 7] = ["or", "maybe", "perhaps", "possibly", "或", "还是", "可能"];
/// What may stand between a marker and its letters.
const FILLER: &str = concat!(
    r#"(?:[\s:(\[{【"“'是为]|选项|(?i:options?|choices?|letter|either|therefore|thus|indeed"#,
    r"|actually|clearly|definitely|probably|(?:most )?likely))*",
);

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
    let (text, reader) = (without_decoys(&own_part(text)), Reader { options, is_multi });
    let lines: Vec<&str> =
        text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    let mut openings: Vec<Option<List>> = lines.iter().map(|line| reader.opening(line)).collect();
    // Lines that open with a letter, one after another, go through the options.
    let is_label =
        |at: usize| lines[at].contains(|c: char| c.is_alphanumeric() && !c.is_ascii_uppercase());
    let labelled: Vec<usize> =
        (0..lines.len()).filter(|&at| openings[at].is_some() && is_label(at)).collect();
    let recital = if labelled.len() > 1 { &labelled[..] } else { &[] };
    recital.iter().for_each(|&at| openings[at] = None);

    let found = reader.marked(&text).or_else(|| {
        if is_cut_off {
            return openings.into_iter().next().filter(|_| lines.len() > 1)?;
        }
        let prose = lines.iter().enumerate().filter(|(at, _)| recital.binary_search(at).is_err());
        let prose: String = prose.flat_map(|(_, line)| [*line, "\n"]).collect();
        let line = openings.into_iter().flatten().next_back();
        line.or_else(|| reader.favoured(&prose)).or_else(|| reader.last(&prose))
    });
    Some(found?.letters()?.iter().collect())
}

pub fn are_options(letters: &str, options: usize) -> bool {
    letters.chars().all(|picked| (0..options).any(|option| letter(option) == picked))
}

/// Without emphasis and wide forms, and without the capitals that are words, symbols or ruled out.
fn without_decoys(text: &str) -> String {
    static DRESS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[*$`]|\\(?:text|math)(?:bf|rm|it)?|\\[()\[\]]|<eo[ae]>"));
    static DECOY: LazyLock<Regex> = LazyLock::new(|| {
        let denied = concat!(
            r"(?:(?:\b(?:[Nn]ot|cannot|[Nn]either|nor|rather than|instead of|unlike|[Ee]liminate",
            r"|[Rr]ules? out)|n['’]t)(?: (?:be|choose|select|pick))?|不是|而非|排除",
            r"|(?:不应?该?|不能|误|错)选择?)[ (]*(?:options? |选项)?",
            r"[A-Z]+\b(?:\)?(?: or | and |[、或和])\(?[A-Z]\b)*",
        );
        let wrong = concat!(
            r"\b[A-Z]\)?(?: is|(?:(?:,|,? and) \(?[A-Z]\)?)+ are(?: all| both)?)",
            r"(?:n['’]t| not| wrong| incorrect| false)",
            r"|\b[A-Z](?:[、和与及]?[A-Z])*\)? ?(?:选?项)?[均都]?是?(?:错|不正确|不对|不符合)",
        );
        let symbol = r"(?:°|(?i:vitamin|point|type) |维生素|点)[A-Z]\b|\b(?:[A-Z]\.){2,}|\b[A-Z](?:点|\([0-9],)";
        let pronoun = r"\bI(?:['’]| [a-z])";
        pattern(&format!("{denied}|{wrong}|{symbol}|{pronoun}"))
    });
    static ARTICLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[\n.:!?]\s*)A ([a-z]+)"));
    const AFTER_LETTER: &str = "and or is was has seems looks would because as since but with";
    let text = text.nfkc().collect::<String>().replace("Option", "option");
    let lowered = |found: &Captures| match found.get(1) {
        Some(word) if AFTER_LETTER.split(' ').any(|one| one == word.as_str()) => found[0].into(),
        _ => found[0].replace(|c: char| c.is_ascii_uppercase(), "_"),
    };
    let text = DRESS.replace_all(&text, "");
    ARTICLE.replace_all(&DECOY.replace_all(text.trim_start(), lowered), lowered).into_owned()
}

enum List {
    Letters(BTreeSet<char>),
    /// As in "A or B", or "The answer is unknown".
    Undecided,
}

impl List {
    fn letters(&self) -> Option<&BTreeSet<char>> {
        if let Self::Letters(letters) = self { Some(letters) } else { None }
    }
}

struct Reader {
    options: usize,
    is_multi: bool,
}

impl Reader {
    fn marked(&self, text: &str) -> Option<List> {
        static MARKED: LazyLock<Regex> = LazyLock::new(|| {
            let small = r#"([a-z])(?:[)\]}.,。"]|[ \t]*(?:\n|$))"#;
            let none = r"(?:无|没有|题目|(?i:none|unknown))[^A-Z]*$";
            pattern(&format!(r"(?:{MARKER}|\\(?:boxed)){FILLER}(?:({LIST})|{small}|{none})"))
        });
        static RECITAL: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^A[.):].{1,80}\s\(?B[.):].{1,80}\s\(?C[.):]"));
        let lists = MARKED.captures_iter(text).filter_map(|found| match found.get(1) {
            Some(list) => {
                self.list(list, text).filter(|_| !RECITAL.is_match(&text[list.start()..]))
            }
            None => Some(found.get(2).map_or(List::Undecided, |small| {
                List::Letters(small.as_str().to_uppercase().chars().collect())
            })),
        });
        lists.last()
    }

    /// Those that the line holds alone, or opens with as in "B. Paris".
    fn opening(&self, line: &str) -> Option<List> {
        static LINE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&format!(r"^[ \t(\[]*(?:option )?({LIST})(?:[ )\].。]*$|[).:](?: |[^ -~]))"))
        });
        self.list(LINE.captures(line)?.get(1)?, line)
    }

    /// Those that the text chooses, or else all that it calls right.
    fn favoured(&self, text: &str) -> Option<List> {
        static CHOSEN: LazyLock<Regex> = LazyLock::new(|| {
            pattern(&format!(r"(?:\b(?i:choose|select|pick|go with)|选择?){FILLER}({LIST})"))
        });
        static PRAISED: LazyLock<Regex> = LazyLock::new(|| {
            let english = r" (?:is|are) (?:also |both |all |the )?(?:correct|right|best|answer)\b";
            pattern(&format!(r"\b({LIST})\)?(?:{english}|(?:选?项)?[都均也]?是?(?:正确|符合))"))
        });
        let lists = |pattern: &Regex| -> Vec<List> {
            pattern.captures_iter(text).filter_map(|found| self.list(found.get(1)?, text)).collect()
        };
        lists(&CHOSEN).pop().or_else(|| {
            // Another was called right in other words, as where the false statement is asked for.
            let is_also =
                |found: Match| ["also", "也"].iter().any(|it| found.as_str().contains(it));
            if !self.is_multi && PRAISED.find_iter(text).any(is_also) {
                return Some(List::Undecided);
            }
            let mut all = BTreeSet::new();
            for list in lists(&PRAISED) {
                let List::Letters(letters) = list else { return Some(List::Undecided) };
                all.extend(letters);
            }
            self.could_answer(&all).then_some(List::Letters(all))
        })
    }

    /// The last ones anywhere, if the text concludes with them or names no others.
    fn last(&self, text: &str) -> Option<List> {
        static ANYWHERE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\b{LIST}")));
        static CONCLUDING: LazyLock<Regex> = LazyLock::new(|| {
            let english = r"\b(?i:is|are|be|it's|so|thus|therefore|hence|leaves|leaving)";
            pattern(&format!(
                "(?:{english}|所以|因此|故|只有|[^但可]是|[^因认]为)[ ,:(]*(?:option |选项)?$"
            ))
        });
        // Here a letter that is no option's is a symbol, as in "at 300 K".
        let is_option = |list: &List| {
            list.letters().is_none_or(|it| are_options(&String::from_iter(it), self.options))
        };
        let lists = ANYWHERE.find_iter(text).filter_map(|at| Some((at, self.list(at, text)?)));
        let mut lists: Vec<_> = lists.filter(|(_, list)| is_option(list)).collect();
        let (at, last) = lists.pop()?;
        let is_alone = lists.iter().all(|(_, other)| other.letters() == last.letters());
        let is_meant = is_alone || CONCLUDING.is_match(&text[..at.start()]);
        (is_meant && self.could_answer(last.letters()?)).then_some(last)
    }

    fn could_answer(&self, letters: &BTreeSet<char>) -> bool {
        (letters.len() == 1 || self.is_multi && !letters.is_empty())
            && are_options(&String::from_iter(letters), self.options)
    }

    /// Unset where the capitals are a word.
    fn list(&self, list: Match, text: &str) -> Option<List> {
        let is_letters = |run: &&str| {
            let is_distinct = run.char_indices().all(|(at, one)| !run[..at].contains(one));
            run.len() == 1 || are_options(run, self.options) && is_distinct
        };
        let pieces = |is_run: bool| {
            let pieces = list.as_str().split(move |c: char| c.is_ascii_uppercase() != is_run);
            pieces.filter(|piece| !piece.is_empty())
        };
        let mut runs: Vec<&str> = pieces(true).take_while(is_letters).collect();
        let gaps: Vec<&str> = pieces(false).take(runs.len().checked_sub(1)?).collect();
        // In "C) A and B" the option's own text follows its letter.
        if matches!(gaps.first(), Some(&(") " | " ("))) {
            runs.truncate(1);
        } else if gaps.iter().any(|gap| HEDGES.iter().any(|hedge| gap.contains(hedge))) {
            return Some(List::Undecided);
        } else if let Some(kept) = self.before_next_clause(&gaps, &text[list.end()..]) {
            runs.truncate(kept);
        }
        Some(List::Letters(runs.concat().chars().collect()))
    }

    /// How many runs of letters stand before another clause, as in "B, A being too small".
    fn before_next_clause(&self, gaps: &[&str], rest: &str) -> Option<usize> {
        static TOGETHER: LazyLock<Regex> = LazyLock::new(|| {
            let english = r"(?:are|both|all|too|as well|(?:is )?(?:also|correct|right))\b";
            pattern(&format!(r"^(?:{english}|(?:选?项)?(?:[都均两三四也]|正确|符合|\PL|$))"))
        });
        static VERB: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(?:(?:is|being|was|has|does|would)\b|选?项)"));
        let rest = rest.trim_start_matches([' ', ')']);
        if TOGETHER.is_match(rest) {
            None
        } else if self.is_multi {
            (gaps.last()?.contains([',', ';']) && VERB.is_match(rest)).then_some(gaps.len())
        } else {
            gaps.first().filter(|gap| gap.contains([',', ';']) || **gap == " ").map(|_| 1)
        }
    }
}
