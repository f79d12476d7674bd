//! Picks the files that a selection needs, and downloads those that are published.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use super::Selection;
use super::definition::{Definition, Published};
use crate::dataset::{DataFile, Split, first_few};
use crate::error::{OrRefuse, refuse};
use crate::hub::{Event, Kind, Repo, github};
use crate::model::cache::Cache;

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
            files = download(published, &subjects, &wanted, on_event)?;
        }
        let place = local.map_or(published.repo.clone(), |path| path.display().to_string());
        if !published.files.contains("{split}") && published.files.contains("{subject}") {
            files = named_as_published(files, published, &subjects);
        }
        let chosen = match published.by_split {
            true => files_of_splits(&files, published, &wanted),
            false => publishers_files(&files, &subjects, &wanted, pool),
        };
        files = chosen.or_refuse(|| place)?;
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
    let extension = path.extension()?.to_str()?;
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

fn download(
    published: &Published,
    subjects: &[&str],
    splits: &[Split],
    on_event: &dyn Fn(Event),
) -> Result<Vec<DataFile>> {
    let repo = Repo {
        kind: Kind::Dataset,
        id: published.repo.clone(),
        revision: published.revision.clone(),
    };
    let mut paths = BTreeMap::new();
    for split in splits {
        let word = published.split_names.get(split).map_or(split.name(), String::as_str);
        let path = published.files.replace("{split}", word);
        paths.extend(subjects.iter().map(|subject| (path.replace("{subject}", subject), *subject)));
    }
    let mut files = Vec::new();
    for (path, subject) in &paths {
        let fetched = if published.github_sha256.is_empty() {
            repo.fetch(path, on_event)
        } else {
            let sha256 = published.github_sha256.get(*subject);
            let sha256 = sha256.or_refuse(|| format!("github-sha256 lacks {subject}"))?;
            let file = github::File { repo: &repo.id, commit: &repo.revision, path, sha256 };
            file.fetch(&Cache::from_env()?.root, on_event)
        };
        let fetched = fetched
            .map_err(|error| error.context("cannot get the data (--data takes a local copy)"))?;
        files.extend(DataFile::list(&fetched)?);
    }
    Ok(files)
}

/// Where each subject is one file, its whole name is the subject, even if it ends in `_Test`. Of
/// several with that name, as in `v1/` and `v1_1/`, the one whose path is most like the published wins.
fn named_as_published(
    files: Vec<DataFile>,
    published: &Published,
    subjects: &[&str],
) -> Vec<DataFile> {
    let split = published.splits().next().unwrap_or(Split::Test);
    let best = |subject: &&str| {
        let path = published.files.replace("{subject}", subject);
        let likeness = |file: &&DataFile| {
            let parts = Path::new(&file.name).iter().rev().zip(Path::new(&path).iter().rev());
            parts.take_while(|(a, b)| a == b).count()
        };
        let is_named =
            |file: &&DataFile| Path::new(&file.name).file_stem() == Some(subject.as_ref());
        let file = files.iter().filter(is_named).max_by_key(likeness)?;
        Some(file.clone().with_subject(subject).with_split(split))
    };
    subjects.iter().filter_map(best).collect()
}

/// For each split, the files that name it: those at the published path if there are any, as a
/// publisher may ship variants. A file that names no split is taken for the test split.
fn files_of_splits(
    files: &[DataFile],
    published: &Published,
    splits: &[Split],
) -> Result<Vec<DataFile>> {
    let mut chosen = Vec::new();
    for &split in splits {
        let path = published.files.replace("{split}", split.name());
        let begins = |file: &DataFile| {
            let name = Path::new(&file.name).file_name().unwrap_or_default().to_string_lossy();
            name.split(['_', '-', '.']).next().and_then(Split::parse)
        };
        let tests: [&dyn Fn(&DataFile) -> bool; 4] = [
            &|file| Path::new(&file.name).ends_with(&path),
            &|file| file.split == Some(split),
            &|file| file.split.is_none() && begins(file) == Some(split),
            &|file| split == Split::Test && file.split.or(begins(file)).is_none(),
        ];
        let Some(is_its) = tests.into_iter().find(|test| files.iter().any(test)) else {
            let advice = if split == Split::Train {
                "; it holds the shots, so give --data the whole copy, or pass --shots 0"
            } else {
                ""
            };
            refuse!("there is no file of the {} split{advice}", split.name());
        };
        chosen.extend(
            files.iter().filter(|file| is_its(file)).map(|file| file.clone().with_split(split)),
        );
    }
    Ok(chosen)
}

/// For each subject and split, the files of one format: a publisher may ship several.
fn publishers_files(
    files: &[DataFile],
    subjects: &[&str],
    splits: &[Split],
    pool: Option<Split>,
) -> Result<Vec<DataFile>> {
    let mut found = BTreeMap::<_, Vec<&DataFile>>::new();
    for file in files {
        let subject = file.subject.rsplit('/').next().unwrap_or_default();
        found.entry((subject, file.split)).or_default().push(file);
    }
    let mut chosen = Vec::new();
    for split in splits {
        let of = |subject: &str| {
            let files = found.get(&(subject, Some(*split)))?;
            let rank = |file: &&&DataFile| {
                ["csv", "jsonl", "parquet"].iter().position(|e| *e == file.extension)
            };
            let best = &files.iter().max_by_key(rank)?.extension;
            let files = files.iter().filter(|file| file.extension == *best);
            Some(files.map(|file| (*file).clone().with_subject(subject)).collect::<Vec<_>>())
        };
        let missing: Vec<_> = subjects.iter().filter(|subject| of(subject).is_none()).collect();
        if missing.is_empty() {
            chosen.extend(subjects.iter().filter_map(|subject| of(subject)).flatten());
        } else if let Some(files) = of("all") {
            // The Hub's table of every subject.
            chosen.extend(files);
        } else {
            let advice = if pool == Some(*split) {
                "they hold the shots, so give --data the whole copy, or pass --shots 0"
            } else if missing.len() < subjects.len() {
                "--subjects picks the ones that are there"
            } else {
                "--data takes the publisher's folder, zip or Parquet files, under their own names"
            };
            refuse!("there are no {} files for {}; {advice}", split.name(), first_few(missing));
        }
    }
    Ok(chosen)
}
