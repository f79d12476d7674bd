//! Reads a column of keys. The whole column decides how they are written, since `2` alone may be
//! the second option, the third, or the one that reads "2".

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use super::inline::{letter_index, strip_marker};
use super::{Item, Items, KeyForm, MAX_OPTIONS, letter, shorten};

/// A key as written, and its item's options.
type Keyed<'a> = (&'a str, &'a [String]);

/// A bit for each option that a key names.
pub type Picks = u32;

/// Joins the entries of a key that is a list. No option's text has it.
pub const BETWEEN_ENTRIES: &str = "\u{1F}";

pub struct Fault {
    /// The place of the first item that shows it.
    pub at: usize,
    pub cause: String,
}

/// `None` stands for letters and texts mixed.
type Form = Option<KeyForm>;

/// How the keys are written, in words, and the options that each item's names: none if it has no key.
pub fn read(items: &Items, given: Form, exact: bool) -> Result<(&'static str, Vec<Picks>), Fault> {
    use KeyForm::*;
    let picks = |form: Form, item: &Item| match &item.answer {
        Some(key) => read_key(form, (key, &item.options)),
        None => Some(0),
    };
    let read_all = |form: Form| {
        let picks = items.stream().map(|item| picks(form, &item));
        Some((form, picks.collect::<Option<Vec<_>>>()?))
    };
    let tiers: &[&[Form]] = match given {
        // Publishers' CSV files have letters where their Parquet files have numbers.
        Some(_) if exact => &[&[Some(Letter)], &[given]],
        Some(_) => &[&[given]],
        None => &[&[Some(Letter)], &[Some(Index0), Some(Index1), Some(Text), Some(Flags)], &[None]],
    };
    for tier in tiers {
        let fits: Vec<_> = tier.iter().copied().filter_map(read_all).collect();
        let Some(((form, picks), others)) = fits.split_first() else { continue };
        for (_, other) in others {
            if let Some(at) = (0..items.len()).find(|at| picks[*at] != other[*at]) {
                let flags: Vec<_> = fits
                    .iter()
                    .map(|(form, _)| format!("--keys {} ({})", flag(*form), words(*form)))
                    .collect();
                let cause = format!(
                    "the key {:?} can be read in more than one way; pass {}",
                    shown(&items.read(at)),
                    flags.join(" or ")
                );
                return Err(Fault { at, cause });
            }
        }
        return Ok((words(*form), picks.clone()));
    }
    // The form that fits most keys points at the odd one.
    let misfits =
        |form: Form| (0..items.len()).filter(move |at| picks(form, &items.read(*at)).is_none());
    let form = tiers
        .concat()
        .into_iter()
        .min_by_key(|form| misfits(*form).count())
        .expect("there are forms");
    let at = misfits(form).next().expect("no form fits every key");
    let item = items.read(at);
    let cause = format!(
        "the key {:?} is not one of the {} options, A to {} (keys read as {})",
        shown(&item),
        item.options.len(),
        letter(item.options.len() - 1),
        words(form)
    );
    Err(Fault { at, cause })
}

pub fn letters(picks: Picks) -> String {
    (0..MAX_OPTIONS).filter(|place| picks >> place & 1 == 1).map(letter).collect()
}

fn shown(item: &Item) -> String {
    shorten(&item.answer.as_deref().unwrap_or_default().replace(BETWEEN_ENTRIES, ", "))
}

fn flag(form: Form) -> String {
    form.map_or_else(String::new, |form| format!("{form:?}").to_lowercase())
}

fn words(form: Form) -> &'static str {
    match form {
        Some(KeyForm::Letter) => "letters",
        Some(KeyForm::Text) => "option texts",
        Some(KeyForm::Index0) => "numbers from 0",
        Some(KeyForm::Index1) => "numbers from 1",
        Some(KeyForm::Flags) => "a 1 or 0 for each option",
        None => "letters or option texts",
    }
}

fn read_key(form: Form, (key, options): Keyed) -> Option<Picks> {
    let picks = match form {
        Some(KeyForm::Letter) => as_letters(key, options),
        Some(KeyForm::Text) => as_texts(key, options),
        Some(KeyForm::Index0) => as_numbers(key, 0),
        Some(KeyForm::Index1) => as_numbers(key, 1),
        Some(KeyForm::Flags) => as_flags(key, options.len()),
        None => {
            let [letters, text] =
                [KeyForm::Letter, KeyForm::Text].map(|form| read_key(Some(form), (key, options)));
            if letters == text { text } else { letters.xor(text) }
        }
    };
    picks.filter(|picks| *picks != 0 && picks >> options.len() == 0)
}

fn narrow(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfkc().collect() }
}

/// The words of a key such as `(A)`, `A、C` or `['A', 'C']`.
fn parts(key: &str) -> impl Iterator<Item = &str> {
    let parts = key
        .split(|c: char| c.is_whitespace() || ",;、/|&+(){}[]【】'\":。和与及\u{1F}".contains(c));
    parts.map(|part| part.trim_end_matches('.')).filter(|part| !["", "and"].contains(part))
}

fn as_letters(key: &str, options: &[String]) -> Option<Picks> {
    // `B. Paris`
    if let Some((index, rest)) = strip_marker(key)
        && options.get(index).is_some_and(|option| option == rest)
    {
        return Some(1 << index);
    }
    let lower = narrow(key).to_lowercase();
    let bare = ["option", "choice", "answer", "选项", "答案"]
        .iter()
        .find_map(|word| lower.strip_prefix(word));
    let mut picks: Picks = 0;
    for c in parts(bare.unwrap_or(&lower)).flat_map(str::chars) {
        let bit = 1 << letter_index(c)?;
        picks = (picks & bit == 0).then_some(picks | bit)?;
    }
    // An option may read `AB` or `bad`.
    (picks.count_ones() == 1 || as_text(key, options).is_none()).then_some(picks)
}

fn as_numbers(key: &str, first: u32) -> Option<Picks> {
    parts(&narrow(key)).try_fold(0, |picks, part| {
        // A column with gaps comes out of pandas as `2.0`.
        let (whole, fraction) = part.split_once('.').unwrap_or((part, ""));
        let number: u32 =
            whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))?;
        let bit = 1_u32.checked_shl(number.checked_sub(first)?)?;
        (picks & bit == 0).then_some(picks | bit)
    })
}

fn as_flags(key: &str, count: usize) -> Option<Picks> {
    let flags = parts(key).map(|part| match part {
        "1" | "true" | "True" => Some(1),
        "0" | "false" | "False" => Some(0),
        _ => None,
    });
    let flags = flags.collect::<Option<Vec<Picks>>>().filter(|flags| flags.len() == count)?;
    Some(flags.iter().enumerate().map(|(place, flag)| flag << place).sum())
}

/// One option's text, or several with the same mark between them.
fn as_texts(key: &str, options: &[String]) -> Option<Picks> {
    let split_at = |mark: &str| {
        key.split(mark).try_fold(0, |picks, text| Some(picks | as_text(text.trim(), options)?))
    };
    let marks = [BETWEEN_ENTRIES, "\n", "|", ";", "；", "、", ",", "，"];
    as_text(key, options)
        .or_else(|| marks.into_iter().filter(|mark| key.contains(mark)).find_map(split_at))
}

/// The one option with this text, or failing that with this text in another case or width.
fn as_text(key: &str, options: &[String]) -> Option<Picks> {
    let matching = |same: &dyn Fn(&str) -> bool| {
        options
            .iter()
            .enumerate()
            .filter(|(_, option)| same(option))
            .map(|(at, _)| 1 << at)
            .sum::<Picks>()
    };
    let mut picks = matching(&|option| option == key);
    if picks == 0 {
        let key = narrow(key).to_lowercase();
        picks = matching(&|option| narrow(option).to_lowercase() == key);
    }
    (picks.count_ones() == 1).then_some(picks)
}
