//! Reads sheets back, in any form that a table of questions may have.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use unicode_normalization::UnicodeNormalization;

use super::Key;
use crate::dataset::{DataFile, Layout, Row, Table, plain, shorten, visit_tables};
use crate::error::{OrRefuse, refuse};

pub(super) const CODE: &str = "code";

/// One filled sheet.
#[derive(Debug, Clone, PartialEq)]
pub struct Rater {
    /// The file, and the sheet where it has several.
    pub name: String,
    /// For each row of the key and each dimension, the rating's place among the choices.
    pub ratings: Vec<Vec<Option<usize>>>,
}

impl Rater {
    pub fn given(&self) -> usize {
        self.ratings.iter().flatten().flatten().count()
    }
}

/// The sheets in these files, folders and zip archives. Each is one rater's.
pub fn read(key: &Key, paths: &[PathBuf], layout: &Layout) -> Result<Vec<Rater>> {
    let layout = Layout { question_column: Some(CODE.into()), ..layout.clone() };
    let (mut raters, mut filled) = (Vec::new(), HashSet::new());
    for path in paths {
        for file in DataFile::list(path)? {
            let before = raters.len();
            let mut visit = |table: Table| {
                let title = table.title.as_ref().map(|title| format!(" ({title})"));
                let name = file.name.clone() + &title.unwrap_or_default();
                ratings(key, table).map(|ratings| raters.push(Rater { name, ratings }))
            };
            visit_tables(&file, &layout, &mut visit)
                .or_refuse(|| format!("cannot read the ratings in {}", file.name))?;
            let stem = std::path::absolute(&file.name)?.with_extension("");
            if raters[before..].iter().any(|rater| rater.given() > 0) && !filled.insert(stem) {
                refuse!(
                    "{} is there twice, perhaps in two formats, and would count as two raters: \
                     keep one",
                    file.name
                );
            }
        }
    }
    if filled.is_empty() {
        refuse!("no sheet has a rating in it yet");
    }
    Ok(raters)
}

fn ratings(key: &Key, table: Table) -> Result<Vec<Vec<Option<usize>>>> {
    let mut ratings = vec![vec![None; key.dimensions.len()]; key.rows.len()];
    let (mut names, mut places) = (None, Vec::new());
    for row in table.rows {
        let mut row = row?;
        let number = row.number;
        let place = || format!("{} {number}", table.unit);
        // Each row of a JSON file has names of its own.
        if names.as_ref() != Some(&row.names) {
            (names, places) = (Some(row.names.clone()), columns(key, &row).or_refuse(place)?);
        }
        add(key, &mut row, &places, &mut ratings).or_refuse(place)?;
    }
    Ok(ratings)
}

/// The place of the code, and then of each dimension.
fn columns(key: &Key, row: &Row) -> Result<Vec<usize>> {
    let names: Vec<String> = row.names.iter().map(|name| plain(name)).collect();
    let find = |name: &str| {
        let wanted = plain(name);
        let places: Vec<usize> = (0..names.len()).filter(|&at| names[at] == wanted).collect();
        let [place] = places[..] else {
            refuse!("the sheet needs one column named {name:?}, and has {}", places.len())
        };
        Ok(place)
    };
    [CODE].into_iter().chain(key.dimensions.iter().map(String::as_str)).map(find).collect()
}

fn add(
    key: &Key,
    row: &mut Row,
    places: &[usize],
    ratings: &mut [Vec<Option<usize>>],
) -> Result<()> {
    let mut take = |place: usize| -> Result<String> {
        Ok(row.take(place).into_text()?.nfkc().collect::<String>().trim().to_lowercase())
    };
    let (code, mut given) = (take(places[0])?, Vec::new());
    for (name, &place) in key.dimensions.iter().zip(&places[1..]) {
        let text = take(place)?;
        let is_unrated = matches!(&*text, "" | "-" | "–" | "—" | "?" | "na" | "n/a" | "#n/a");
        let wrong =
            || format!("{name} is {:?}; it takes {}, or nothing", shorten(&text), key.choices());
        given.push((!is_unrated).then(|| choice(&text, key.scale).or_refuse(wrong)).transpose()?);
    }
    // Such as a note under the table.
    if given.iter().all(Option::is_none) {
        return Ok(());
    }
    let unknown =
        || format!("the key has no code {:?}; is the sheet another key's?", shorten(&code));
    let stored = &mut ratings[key.rows.get_index_of(&code).or_refuse(unknown)?];
    if stored.iter().any(Option::is_some) {
        refuse!("{code} is rated twice; each rater needs a file or sheet of their own");
    }
    *stored = given;
    Ok(())
}

/// The place of the choice that a cell holds, given in lower case.
fn choice(text: &str, scale: Option<[u8; 2]>) -> Option<usize> {
    let Some([worst, best]) = scale else {
        return match text.trim_end_matches(['.', '。']).trim_start_matches("answer ") {
            "a" => Some(0),
            "b" => Some(1),
            "tie" | "tied" | "draw" | "equal" | "same" | "=" | "平" | "平局" => Some(2),
            _ => None,
        };
    };
    let number = text.strip_suffix(&format!("/{best}")).unwrap_or(text).trim_end_matches('分');
    let number: f64 = number.trim().replace(',', ".").parse().ok()?;
    (worst..=best).position(|rating| f64::from(rating) == number)
}
