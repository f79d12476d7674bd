//! A publisher's files: downloading them, and knowing them in a local copy.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::definition::Published;
use crate::dataset::{DataFile, Split, first_few};
use crate::error::{OrRefuse, refuse};
use crate::hub::{Event, Kind, Repo, github};
use crate::model::cache::Cache;

pub fn download(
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

/// The files of these subjects and splits, among all that a copy has. `pool` holds the shots.
pub fn choose(
    mut files: Vec<DataFile>,
    published: &Published,
    subjects: &[&str],
    splits: &[Split],
    pool: Option<Split>,
) -> Result<Vec<DataFile>> {
    if published.by_split {
        return files_of_splits(&files, published, splits);
    }
    if !published.files.contains("{split}") && published.files.contains("{subject}") {
        files = named_as_published(files, published, subjects);
    }
    publishers_files(&files, subjects, splits, pool)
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
