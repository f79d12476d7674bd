//! The benchmark TOML file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use encoding_rs_io::DecodeReaderBytes;
use serde::Deserialize;

use super::writing::Writing;
use super::{Average, Language, Wording};
use crate::dataset::{DataFile, Item, Layout, Split};
use crate::error::{OrRefuse, refuse};

pub const BUILTIN: [(&str, &str); 12] = [
    ("demo", include_str!("builtin/demo.toml")),
    ("ceval", include_str!("builtin/ceval.toml")),
    ("cmmlu", include_str!("builtin/cmmlu.toml")),
    ("mmlu", include_str!("builtin/mmlu.toml")),
    ("gaokao", include_str!("builtin/gaokao.toml")),
    ("agieval", include_str!("builtin/agieval.toml")),
    ("arc-easy", include_str!("builtin/arc-easy.toml")),
    ("arc-challenge", include_str!("builtin/arc-challenge.toml")),
    ("gsm8k", include_str!("builtin/gsm8k.toml")),
    ("math", include_str!("builtin/math.toml")),
    ("humaneval", include_str!("builtin/humaneval.toml")),
    ("gaokao-subjective", include_str!("builtin/gaokao-subjective.toml")),
];

const DEMO: [(&str, &str); 8] = [
    ("science.csv", include_str!("builtin/demo/science.csv")),
    ("science_dev.csv", include_str!("builtin/demo/science_dev.csv")),
    ("everyday.csv", include_str!("builtin/demo/everyday.csv")),
    ("everyday_dev.csv", include_str!("builtin/demo/everyday_dev.csv")),
    ("chinese.csv", include_str!("builtin/demo/chinese.csv")),
    ("chinese_dev.csv", include_str!("builtin/demo/chinese_dev.csv")),
    ("select.csv", include_str!("builtin/demo/select.csv")),
    ("select_dev.csv", include_str!("builtin/demo/select_dev.csv")),
];

const MAX_BYTES: u64 = 1 << 20;

/// For each report dimension, the subjects in each of its groups.
pub type SubjectGroups = BTreeMap<String, BTreeMap<String, Vec<String>>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Definition {
    pub name: String,
    pub description: String,
    pub credit: Option<String>,
    #[serde(alias = "license")]
    pub licence: Option<String>,
    /// How the protocol departs from the publisher's, where that cannot be followed.
    pub adapted: Option<String>,
    pub data: Option<PathBuf>,
    pub dev: Option<PathBuf>,
    pub split: Option<Split>,
    pub shots: Option<usize>,
    pub shots_from: Option<Split>,
    pub average: Average,
    pub language: Option<Language>,
    pub style: Option<super::Style>,
    pub published: Option<Published>,
    pub read: Layout,
    pub prompt: Wording,
    /// Applies on top of `prompt` where the options' texts are scored.
    pub cloze: Wording,
    /// Applies on top of `prompt` where the model reasons first.
    pub cot: Wording,
    /// Set where the model writes its answers.
    pub generation: Option<Writing>,
    /// Departures from the above, which is the `official` protocol.
    pub protocols: BTreeMap<String, Protocol>,
    /// Each subject's title.
    pub subjects: BTreeMap<String, String>,
    pub groups: SubjectGroups,
    /// Data that is built into the binary.
    #[serde(skip)]
    pub embedded: Vec<DataFile>,
}

/// A dataset on the Hugging Face Hub or on GitHub. It has just the listed subjects.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Published {
    /// How many each split has.
    pub items: BTreeMap<Split, usize>,
    /// Splits whose size is not checked.
    #[serde(default)]
    pub other_splits: Vec<Split>,
    pub repo: String,
    pub revision: String,
    /// A path in the repository, which may hold `{subject}` and `{split}`.
    pub files: String,
    /// The repository's word for a split, where it is not ours.
    #[serde(default)]
    pub split_names: BTreeMap<Split, String>,
    /// Each subject's file's SHA-256. With these, `repo` is on GitHub.
    #[serde(default)]
    pub github_sha256: BTreeMap<String, String>,
    /// Whether it is read like a user's file, and not byte for byte.
    #[serde(default)]
    pub tidy: bool,
    /// Whether its files hold a split each, whatever their names, and not a subject each.
    #[serde(default)]
    pub by_split: bool,
}

impl Published {
    pub fn splits(&self) -> impl Iterator<Item = Split> {
        self.items.keys().chain(&self.other_splits).copied()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Protocol {
    pub average: Option<Average>,
    pub prompt: Wording,
    pub generation: Option<Writing>,
    /// A subject that is listed here leaves its other groups of that dimension.
    pub groups: SubjectGroups,
}

impl Definition {
    /// A built-in name comes first: write `./mmlu` for a folder of that name.
    pub fn find(spec: &str) -> Result<Self> {
        if let Some((name, text)) = BUILTIN.iter().find(|(name, _)| *name == spec) {
            return Ok(Self::builtin(name, text));
        }
        let path = Path::new(spec);
        if !path.exists() {
            let names = BUILTIN.map(|(name, _)| name).join(", ");
            refuse!("{spec} is not a file, a folder or a built-in benchmark ({names})");
        }
        let mut definition = if path.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml"))
        {
            Self::read(path).or_refuse(|| spec.into())?
        } else {
            Self { data: Some(path.into()), ..Self::default() }
        };
        if definition.name.is_empty() {
            let full = std::path::absolute(path)?;
            let name = if path.is_dir() { full.file_name() } else { full.file_stem() };
            definition.name = name.map_or("data".into(), |name| name.to_string_lossy().into());
        }
        Ok(definition)
    }

    fn builtin(name: &str, text: &str) -> Self {
        let definition = toml::from_str(text).expect("built-in benchmarks are well formed");
        let files = if name == "demo" { &DEMO[..] } else { &[] };
        let embedded = files.iter().map(|(name, text)| DataFile::embedded(name, text)).collect();
        Self { name: name.into(), embedded, ..definition }
    }

    fn read(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        if file.metadata()?.len() > MAX_BYTES {
            refuse!("a benchmark file holds at most {} MiB", MAX_BYTES >> 20);
        }
        let mut text = String::new();
        DecodeReaderBytes::new(file.take(MAX_BYTES)).read_to_string(&mut text)?;
        let mut definition: Self = toml::from_str(&text)?;
        if definition.published.is_some() && definition.subjects.is_empty() {
            refuse!("a published benchmark lists its [subjects]");
        }
        for data in [&mut definition.data, &mut definition.dev].into_iter().flatten() {
            *data = path.with_file_name("").join(&data);
        }
        Ok(definition)
    }

    pub fn protocol_names(&self) -> Vec<String> {
        [self.own_protocol().to_owned()].into_iter().chain(self.protocols.keys().cloned()).collect()
    }

    /// The protocol in which the model writes its answers, where that is not the default.
    pub fn generating_protocol(&self) -> Option<&str> {
        let found = self.protocols.iter().find(|(_, protocol)| protocol.generation.is_some());
        found.map(|(name, _)| name.as_str())
    }

    /// Where the files are by split, an item's subject is the only one, or the one of its title.
    pub fn name_subject(&self, item: &mut Item) {
        let is_its = |title: &String| self.subjects.len() == 1 || *title == item.subject;
        if let Some((name, _)) = self.subjects.iter().find(|(_, title)| is_its(title)) {
            item.subject.clone_from(name);
        }
    }

    /// The name of the default protocol. `official` always selects it.
    pub fn own_protocol(&self) -> &'static str {
        if self.adapted.is_some() { "adapted" } else { "official" }
    }
}
