//! What answers are graded on, by a judge or by people.

use std::fs;
use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Deserialize;

use super::Answers;
use crate::benchmark::Language;
use crate::dataset::{decode, first_few};
use crate::error::{OrRefuse, refuse};

/// The highest grade that a scale may have.
pub(super) const HIGHEST: u8 = 100;
const MOST_DIMENSIONS: usize = 20;
const MOST_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rubric {
    #[serde(skip)]
    pub name: String,
    /// Comes before the question.
    pub instruction: Option<String>,
    /// The worst grade and the best.
    pub scale: Option<[u8; 2]>,
    /// Whether each answer is marked out of its item's points, against the reference.
    #[serde(default)]
    pub marks: bool,
    /// Each one's name, and what a good answer is like.
    pub dimensions: IndexMap<String, String>,
}

impl Rubric {
    /// `spec` is `quality`, `marks` or a file. Unset, it is `marks` where every item has points
    /// and a reference. Only the dimensions in `only` are kept, unless it is empty.
    pub fn load(spec: Option<&str>, only: &[String], answers: &Answers) -> Result<Self> {
        let mut questions = answers.questions.iter();
        let is_exam = questions.all(|asked| asked.points.is_some() && asked.reference.is_some());
        let name = spec.unwrap_or(if is_exam { "marks" } else { "quality" });
        let text = match (name, answers.language) {
            ("quality", Language::En) => include_str!("rubrics/quality-en.toml").into(),
            ("quality", Language::Zh) => include_str!("rubrics/quality-zh.toml").into(),
            ("marks", Language::En) => include_str!("rubrics/marks-en.toml").into(),
            ("marks", Language::Zh) => include_str!("rubrics/marks-zh.toml").into(),
            _ => read(Path::new(name)).or_refuse(|| {
                format!("cannot read the rubric {name} (the built-in ones are quality and marks)")
            })?,
        };
        let parse = || -> Result<Self> {
            let mut rubric = Self { name: name.into(), ..toml::from_str(&text)? };
            rubric.keep(only)?;
            rubric.check(answers).map(|()| rubric)
        };
        parse().or_refuse(|| format!("cannot use the rubric {name}"))
    }

    fn keep(&mut self, only: &[String]) -> Result<()> {
        if let Some(unknown) = only.iter().find(|name| !self.dimensions.contains_key(*name)) {
            refuse!("it has no dimension {unknown:?}, only {}", first_few(self.dimensions.keys()));
        }
        self.dimensions.retain(|name, _| only.is_empty() || only.contains(name));
        Ok(())
    }

    fn check(&self, answers: &Answers) -> Result<()> {
        if !(1..=MOST_DIMENSIONS).contains(&self.dimensions.len()) {
            refuse!("it needs 1 to {MOST_DIMENSIONS} dimensions");
        }
        if self.dimensions.iter().any(|(name, text)| name.is_empty() || text.trim().is_empty()) {
            refuse!("each dimension needs a name and a description");
        }
        if self.scale.is_some_and(|[worst, best]| worst >= best || best > HIGHEST) {
            refuse!("its scale must rise, and end at {HIGHEST} or below");
        }
        if self.marks && (self.scale.is_some() || self.dimensions.len() > 1) {
            refuse!("with marks it takes one dimension, and no scale");
        }
        match answers.questions.iter().find(|question| question.reference.is_none()) {
            Some(bare) if self.marks => refuse!("item {} has no reference answer", bare.id),
            _ => Ok(()),
        }
    }

    /// The place of the dimension that a report leads with: `overall`, or else the first.
    pub fn headline(&self) -> usize {
        self.dimensions.get_index_of("overall").unwrap_or(0)
    }
}

fn read(path: &Path) -> Result<String> {
    if fs::metadata(path)?.len() > MOST_BYTES {
        refuse!("it is larger than the limit of 1 MiB");
    }
    Ok(decode(&fs::read(path)?, None)?.0.into_owned())
}
