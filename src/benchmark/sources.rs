//! Picks the files that a selection needs.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::definition::Definition;
use super::{Selection, published};
use crate::dataset::{DataFile, Split, first_few};
use crate::error::{OrRefuse, refuse};
use crate::hub::Event;

pub struct Sources {
    pub files: Vec<DataFile>,
    /// The splits to score.
    pub scored: Vec<Split>,
    /// The split that shots come from, unless none are wanted.
    pub pool: Option<Split>,
    /// Another, that seeds may draw shots from.
    pub more: Option<Split>,
    /// Files that are there, and belong to other splits.
    pub unused: Vec<String>,
}

pub fn find(
    definition: &Definition,
    selection: &Selection,
    on_event: &dyn Fn(Event),
) -> Result<Sources> {
    let local = selection.data.as_ref().or(definition.data.as_ref());
    let dev = selection.dev.as_ref().or(definition.dev.as_ref());
    let mut files = match local {
        Some(path) => DataFile::list(path)?,
        None => definition.embedded.clone(),
    };
    // Beside a `test` or `val` folder, a loose file holds something other than questions.
    let has_folder = files.iter().any(|file| file.in_split_folder && file.split < Some(Split::Dev));
    let shots = selection.shots.or(definition.shots);
    let present: BTreeSet<Split> = match &definition.published {
        Some(published) => published.splits().collect(),
        None if files.is_empty() => {
            refuse!("{} names no data; set `data`, or pass --data", definition.name)
        }
        None => {
            files.extend(local.filter(|_| dev.is_none()).and_then(|path| dev_beside(path)));
            files
                .iter()
                .filter_map(|file| file.split.or((!has_folder).then_some(Split::Test)))
                .collect()
        }
    };
    let scored = scored_splits(definition, selection, &present)?;
    // A training set is large, so it is read only when shots are asked for.
    let is_free = |split: &Split| present.contains(split) && !scored.contains(split);
    let found =
        [Some(Split::Dev), shots.and(Some(Split::Train))].into_iter().flatten().find(is_free);
    let mut pool =
        definition.shots_from.or(found).or(Some(Split::Dev)).filter(|_| shots != Some(0));
    if pool.is_some_and(|pool| scored.contains(&pool)) && dev.is_none() {
        if shots.is_some() {
            refuse!("the split to score is the one that holds the shots; pass --shots 0");
        }
        pool = None;
    }

    if definition.published.is_some()
        && dev.is_none()
        && pool.is_some_and(|pool| !present.contains(&pool))
    {
        if shots.is_some() {
            refuse!("{} comes with no solved examples; --dev takes your own", definition.name);
        }
        pool = None;
    }

    let more = selection.design.pool.as_ref().map(|name| pool_split(name, &present, &scored));
    let more = more.transpose()?.filter(|more| pool.is_some_and(|pool| pool != *more));
    let wanted = scored.iter().copied().chain(pool.filter(|_| dev.is_none())).chain(more);
    let wanted: Vec<_> = wanted.collect();
    let mut unused = Vec::new();
    if let Some(published) = &definition.published {
        let subjects = chosen_subjects(definition, selection)?;
        if local.is_none() {
            files = published::download(published, &subjects, &wanted, on_event)?;
        }
        let place = local.map_or(published.repo.clone(), |path| path.display().to_string());
        files =
            published::choose(files, published, &subjects, &wanted, pool).or_refuse(|| place)?;
    } else {
        // A file that names no split may have sheets or lists that do.
        let is_unused = |file: &mut DataFile| match file.split {
            Some(split) => !wanted.contains(&split),
            None => has_folder || !scored.contains(&Split::Test) && present.contains(&scored[0]),
        };
        unused.extend(files.extract_if(.., is_unused).map(|file| file.name));
    }
    if let Some(dev) = dev.filter(|_| pool.is_some()) {
        let split = if scored.contains(&Split::Dev) { Split::Train } else { Split::Dev };
        files.extend(DataFile::list(dev)?.into_iter().map(|file| file.with_split(split)));
        pool = Some(split);
    }
    Ok(Sources { files, scored, pool, more, unused })
}

fn pool_split(name: &str, present: &BTreeSet<Split>, scored: &[Split]) -> Result<Split> {
    match Split::parse(name).filter(|split| present.contains(split)) {
        Some(split) if !scored.contains(&split) => Ok(split),
        Some(_) => refuse!("the {name} split is scored, so it cannot be the --pool of shots"),
        None => refuse!("there is no {name} split to be the --pool of shots"),
    }
}

fn scored_splits(
    definition: &Definition,
    selection: &Selection,
    present: &BTreeSet<Split>,
) -> Result<Vec<Split>> {
    let Some(name) = &selection.split else {
        return Ok(definition.split.or(present.first().copied()).into_iter().collect());
    };
    let all: Vec<_> =
        [Split::Val, Split::Test].into_iter().filter(|split| present.contains(split)).collect();
    match Split::parse(name) {
        Some(split) if present.contains(&split) || definition.published.is_none() => {
            Ok(vec![split])
        }
        None if name == "all" && !all.is_empty() => Ok(all),
        _ => {
            let names = first_few(present.iter().map(|split| split.name()).chain(["all"]));
            refuse!("{} has no split named {name}; it has {names}", definition.name)
        }
    }
}

/// `quiz_dev.csv` for `quiz.csv` or `quiz_test.csv`, and `dev.csv` for `test.csv`.
fn dev_beside(path: &Path) -> Option<DataFile> {
    let only = |path: &Path| DataFile::list(path).ok()?.pop();
    let file = only(Some(path).filter(|path| path.is_file())?)?;
    if file.split >= Some(Split::Dev) || path.extension()?.eq_ignore_ascii_case("zip") {
        return None;
    }
    let starts = ["_", "-", "."].map(|mark| format!("{}{mark}", file.subject));
    let mut extension = path.extension()?.to_str()?.to_owned();
    if extension == "gz" {
        extension = format!("{}.gz", path.with_extension("").extension()?.to_str()?);
    }
    let mut names =
        starts.into_iter().chain([String::new()]).map(|start| format!("{start}dev.{extension}"));
    names
        .find_map(|name| only(&path.with_file_name(name)).filter(|dev| dev.subject == file.subject))
}

fn chosen_subjects<'a>(definition: &'a Definition, selection: &Selection) -> Result<Vec<&'a str>> {
    let all: Vec<_> = definition.subjects.keys().map(String::as_str).collect();
    check_subjects(&definition.name, &selection.subjects, &all)?;
    let is_chosen = |subject: &&str| {
        selection.subjects.is_empty() || selection.subjects.iter().any(|s| s == subject)
    };
    Ok(all.into_iter().filter(is_chosen).collect())
}

pub fn check_subjects(benchmark: &str, chosen: &[String], all: &[&str]) -> Result<()> {
    if let Some(unknown) = chosen.iter().find(|subject| !all.contains(&subject.as_str())) {
        let shown = if all.len() > 100 { first_few(all) } else { all.join(", ") };
        refuse!("{benchmark} has no subject named {unknown:?}; it has {shown}");
    }
    Ok(())
}
