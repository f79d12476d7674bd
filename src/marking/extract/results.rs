//! Reads the result of a calculation from a text: a number, or an expression.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{MARKER, own_part, pattern};
use crate::checks::math;

/// All that follows each marker, from the last back.
fn after_markers(text: &str) -> impl Iterator<Item = &str> {
    static MARKED: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r"(?:{MARKER}|####)[\s:：*]*")));
    static STEP: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[0-9]+[.):、][ *]*\pL"));
    let rests = MARKED.find_iter(text).filter_map(|marker| {
        let (rest, marker) = (&text[marker.end()..], marker.as_str());
        // Markdown's headings begin with #### too, and numbered steps may follow "Answer:".
        let is_heading = marker.starts_with('#') && rest.starts_with(char::is_alphabetic);
        let is_step = marker.contains(['#', '\n']) && STEP.is_match(rest);
        (!is_heading && !is_step).then_some(rest)
    });
    rests.collect::<Vec<_>>().into_iter().rev()
}

/// The number that the text gives as its result or, where a box holds more than a number, all of that.
pub fn number(text: &str, is_cut_off: bool) -> Option<String> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        let filler = r#"(?:[\s"“约]|about|approximately|exactly|[a-z] ?=)*"#;
        pattern(&format!(r"^{filler}((?:[-−(.]|\\[dt]?frac\{{)*[0-9])"))
    });
    let bold = &plain(&own_part(text));
    let text = &bold.replace("**", " ");
    // Prose after a marker may be the start of the working.
    let marked =
        after_markers(text).find_map(|rest| Some(&rest[OPENING.captures(rest)?.get(1)?.start()..]));
    if let Some(rest) = marked.filter(|rest| math::last_boxed(rest).is_none()) {
        let (clause, later) = rest.split_at(clause_end(rest));
        // So may a sum that others follow.
        if !(clause.contains('=') && later.contains('=')) {
            return result(clause).map(String::from);
        }
    }
    if let Some(boxed) = math::boxed_result(text) {
        return Some(result(&boxed).unwrap_or(&boxed).into());
    }
    let found = (!is_cut_off).then(|| stressed(bold).or_else(|| math::last_number(text)));
    found.flatten().map(String::from)
}

/// Without LaTeX's dress and signs of money, and with digits and minus signs in ASCII.
fn plain(text: &str) -> String {
    static DRESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\\(?:text(?:bf|rm|it)?|math(?:bf|rm)|mbox)\s*\{([^{}]*)\}|\\?[$¥￥€£]|\\[()\[\]]")
    });
    static MINUS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:[–－负]|\bnegative )([0-9])"));
    let narrow = |c: char| match c {
        '０'..='９' => char::from(b'0' + (u32::from(c) - u32::from('０')) as u8),
        '．' => '.',
        other => other,
    };
    let text: String = text.chars().map(narrow).collect();
    MINUS.replace_all(&DRESS.replace_all(&text, "$1"), "-$1").into_owned()
}

fn clause_end(text: &str) -> usize {
    static END: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[\n。，；（]|[.,;] |[\w%] +\(|\b(?:because|since)\b"));
    END.find(text).map_or(text.len(), |end| end.end())
}

/// The 7 of "7 apples" or of "3 + 4 = 7".
fn result(clause: &str) -> Option<&str> {
    math::leading_number(clause.rsplit(['=', '≈']).next()?.trim_start())
}

/// The number in bold within the last line that has any, as in "She makes **18** in 2 days."
fn stressed(text: &str) -> Option<&str> {
    let line = text.lines().rfind(|line| math::numbers(line).next().is_some())?;
    let [before, bold, after] = line.split("**").collect::<Vec<_>>()[..] else { return None };
    let is_within = before.contains(char::is_alphabetic) && !after.contains('=');
    let is_whole = math::leading_number(&[bold, after].concat()).is_some();
    math::leading_number(bold).filter(|_| is_within && is_whole)
}

static FORMULA: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?s)\$\$(.+?)\$\$|\$([^$\n]+)\$|\\[(\[](.+?)\\[)\]]"));

/// The expression that the text gives as its result: boxed, or marked, or alone on the last line.
pub fn expression(text: &str, is_cut_off: bool) -> Option<String> {
    let text = own_part(text);
    // A box that the text broke off in holds no answer, and neither does the marker before it.
    if text.contains(r"\boxed") || text.contains(r"\fbox") {
        return math::boxed_result(&text);
    }
    if let Some(rest) = after_markers(&text).find(|rest| !rest.is_empty()) {
        return stated(rest);
    }
    let line = text.trim_end().lines().next_back().filter(|_| !is_cut_off)?.trim();
    let rest = FORMULA.replace(line, "");
    let has_words = rest
        .split(|c: char| !c.is_alphabetic() && c != '\\')
        .any(|word| !word.contains('\\') && (word.len() > 2 && word != "sqrt"));
    stated(line).filter(|_| !has_words)
}

/// The formula that the first sentence opens with or says a thing is, with those listed after it.
/// A sentence that has none is taken whole.
fn stated(text: &str) -> Option<String> {
    static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\n。]|\. "));
    static LEAD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|\b(?:is|are)|[=是为])[ *]*$"));
    static SCALE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^ *{}", math::SCALES)));
    let end = END.find(text).map_or(text.len(), |end| end.start());
    let span = |found: &Captures| found.get_match().range();
    let formulas: Vec<Captures> =
        FORMULA.captures_iter(text).take_while(|found| span(found).start < end).collect();
    if formulas.is_empty() {
        let sentence = text[..end].trim().trim_end_matches(['.', '*']);
        return (!sentence.is_empty()).then(|| sentence.into());
    }
    let first = formulas.iter().position(|found| LEAD.is_match(&text[..span(found).start]))?;
    let is_listed = |a: &Captures, b: &Captures| math::is_joint(&text[span(a).end..span(b).start]);
    let list = formulas[first..].chunk_by(is_listed).next()?;
    let members = list.iter().filter_map(|found| found.iter().skip(1).flatten().next());
    let members: Vec<_> = members.map(|it| it.as_str().trim().trim_end_matches('.')).collect();
    (!SCALE.is_match(&text[span(list.last()?).end..])).then(|| members.join(", "))
}
