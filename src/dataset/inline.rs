//! Options that are written in one string: `(A) one (B) two`, `A．一 B．二`.

use std::ops::Range;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::shorten;
use crate::error::refuse;

static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    let letter = "[A-Za-zＡ-Ｚａ-ｚ]";
    Regex::new(&format!(r"[(（\[【] ?{letter} ?[)）\]】][.．]?|{letter}[.．、:：)）]"))
        .expect("a valid pattern")
});

/// What stands before a marker. The more, the likelier it is one.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Gap {
    None,
    Space,
    /// The start of a line, a tab or several spaces.
    Wide,
}

struct Marker {
    span: Range<usize>,
    index: usize,
    gap: Gap,
    /// Whether it is in brackets, and whether in lower case.
    style: (bool, bool),
}

/// The place of a letter in the alphabet, in either case or width.
pub fn letter_index(c: char) -> Option<usize> {
    ['A', 'a', 'Ａ', 'ａ']
        .into_iter()
        .find_map(|a| (c as usize).checked_sub(a as usize).filter(|i| *i < 26))
}

fn markers(text: &str) -> impl Iterator<Item = Marker> {
    MARKER.find_iter(text).filter_map(|found| {
        let (at, letter) = found.as_str().char_indices().find(|(_, c)| c.is_alphabetic())?;
        let before = &text[..found.start()];
        // The end of a word is no marker, but no word ends in a full-width stop.
        if at == 0
            && before.ends_with(|c: char| c.is_ascii_alphabetic())
            && !found.as_str().ends_with('．')
        {
            return None;
        }
        let gap = match &before[before.trim_end().len()..] {
            _ if before.trim_end().is_empty() => Gap::Wide,
            "" => Gap::None,
            " " => Gap::Space,
            _ => Gap::Wide,
        };
        let style = (at > 0, letter.is_lowercase());
        Some(Marker { span: found.range(), index: letter_index(letter)?, gap, style })
    })
}

/// The letter that the text opens with, and the text after it.
pub fn strip_marker(text: &str) -> Option<(usize, &str)> {
    // Looking no further keeps this cheap for the many options that have no marker.
    let end = text.char_indices().nth(6).map_or(text.len(), |(at, _)| at);
    let marker = markers(&text[..end]).next().filter(|marker| marker.span.start == 0)?;
    Some((marker.index, text[marker.span.end..].trim()))
}

/// Whether the text shows lettered options, even if they cannot be told apart.
pub fn has_options(text: &str) -> bool {
    let mut wanted = 0;
    markers(text).for_each(|marker| wanted += usize::from(marker.index == wanted));
    wanted > 2 || !matches!(split(text), Ok(None))
}

/// Whether the letter at `index` marks an option that is set well apart, as on a line of its own.
pub fn opens_line(text: &str, index: usize) -> bool {
    markers(text).any(|marker| marker.index == index && marker.gap == Gap::Wide)
}

/// The text before the first `A.`, and that after each marker from there on. Unlike [`split`], it
/// takes the options of several sub-questions, and the odd stray marker.
pub fn between_markers(text: &str) -> (&str, Vec<&str>) {
    let capitals = markers(text).filter(|marker| !marker.style.1 && marker.index < 8);
    let spans: Vec<_> = capitals.skip_while(|first| first.index > 0).map(|one| one.span).collect();
    let start = |at: usize| spans.get(at).map_or(text.len(), |span| span.start);
    (&text[..start(0)], (0..spans.len()).map(|at| &text[spans[at].end..start(at + 1)]).collect())
}

/// The text before the options, and the options. `None` where no lettered run is found.
pub fn split(text: &str) -> Result<Option<(&str, Vec<String>)>> {
    let markers: Vec<_> = markers(text).collect();
    // Text such as `vitamin B.` looks like a marker, so the surest markers are tried first.
    let mut best: Option<(&str, Vec<String>)> = None;
    for gap in [Gap::Wide, Gap::Space, Gap::None] {
        for style in [
            Some((true, false)),
            Some((false, false)),
            Some((true, true)),
            Some((false, true)),
            None,
        ] {
            let fits =
                |m: &&Marker| m.gap >= gap && style.map_or(!m.style.1, |style| style == m.style);
            let Some(found) = lettered_run(text, &markers.iter().filter(fits).collect::<Vec<_>>())
            else {
                continue;
            };
            let (stem, options) = match &best {
                Some((stem, options)) => (*stem, &options[..]),
                None => ("", &[][..]),
            };
            if let Some(last) = options.last()
                && (found.0, found.1.len()) == (stem, options.len() + 1)
                && may_be_initial(last, &found.1[options.len() - 1])
            {
                refuse!(
                    "cannot tell whether {:?} is one option or two; give each a column",
                    shorten(last)
                );
            }
            if found.1.len() > options.len() {
                best = Some(found);
            }
        }
    }
    Ok(best)
}

/// Whether the marker after `start` reads like the one in `John C. Smith`.
fn may_be_initial(option: &str, start: &str) -> bool {
    let rest = option.strip_prefix(start).unwrap_or_default();
    start.ends_with(|c: char| c.is_ascii_alphabetic())
        && matches!(rest.as_bytes(), [b' ', _, b'.', b' ', ..])
}

/// Splits at A, B, C and so on, unless a stray marker makes that doubtful.
fn lettered_run<'a>(text: &'a str, markers: &[&Marker]) -> Option<(&'a str, Vec<String>)> {
    let last_b = markers.iter().rposition(|marker| marker.index == 1)?;
    let start = markers[..last_b].iter().rposition(|marker| marker.index == 0)?;
    let (mut run, mut strays) = (Vec::new(), Vec::new());
    for marker in &markers[start..] {
        if marker.index == run.len() { &mut run } else { &mut strays }.push(*marker);
    }
    let last = run[run.len() - 1].span.start;
    let doubtful = |stray: &&Marker| {
        stray.index < run.len() || (stray.span.start > last && stray.index <= run.len() + 1)
    };
    if strays.iter().any(doubtful) {
        return None;
    }
    let ends = run[1..].iter().map(|next| next.span.start).chain([text.len()]);
    let options: Vec<String> = run
        .iter()
        .zip(ends)
        .map(|(marker, end)| text[marker.span.end..end].trim().into())
        .collect();
    options
        .iter()
        .all(|option| !option.is_empty())
        .then(|| (text[..run[0].span.start].trim(), options))
}
