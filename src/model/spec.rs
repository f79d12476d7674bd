//! The ways to name a model.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::catalog::{Catalog, HUB_PREFIX};
use crate::error::{OrRefuse, refuse};
use crate::gguf;
use crate::hub::{Event, Kind, Repo};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    File(PathBuf),
    Folder(PathBuf),
    Repo { repo: Repo, file: Option<String> },
}

impl Place {
    pub fn local(path: &Path) -> Result<Self> {
        let found = path.metadata().or_refuse(|| format!("cannot open {}", path.display()))?;
        Ok(if found.is_dir() { Self::Folder(path.into()) } else { Self::File(path.into()) })
    }

    /// From `owner/repo[/file][@revision]`.
    fn remote(address: &str) -> Self {
        let (path, revision) = address.split_once('@').unwrap_or((address, "main"));
        let (id, file) = match path.match_indices('/').nth(1) {
            Some((slash, _)) => (&path[..slash], &path[slash + 1..]),
            None => (path, ""),
        };
        let repo = Repo { kind: Kind::Model, id: id.into(), revision: revision.into() };
        Self::Repo { repo, file: (!file.is_empty()).then(|| file.into()) }
    }

    pub fn name(&self) -> String {
        let last = |path: &Path| path.file_name().map(|name| name.to_string_lossy().into_owned());
        let name = match self {
            Self::File(path) => last(path),
            // `.` has no name of its own.
            Self::Folder(path) => last(path).or_else(|| last(&path.canonicalize().ok()?)),
            Self::Repo { repo, file } => last(file.as_ref().unwrap_or(&repo.id).as_ref()),
        };
        gguf::stem(name.as_deref().unwrap_or("model")).into()
    }

    fn is_file(&self) -> bool {
        matches!(self, Self::File(_) | Self::Repo { file: Some(_), .. })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spec {
    pub place: Place,
    name: String,
    /// In capitals. A ready GGUF may have one that we could not make.
    pub quant: Option<String>,
}

impl Spec {
    pub fn parse(
        text: &str,
        catalog: impl FnOnce() -> Result<Catalog>,
        on_event: &dyn Fn(Event),
    ) -> Result<Self> {
        let (base, quant) = match text.rsplit_once(':') {
            Some((base, quant)) if base != "hf" && is_quant(quant) && !Path::new(text).exists() => {
                (base, Some(quant.to_uppercase()))
            }
            _ => (text, None),
        };
        let unlisted = |place: Place| Self { name: place.name(), place, quant: quant.clone() };
        let path = Path::new(base);
        let spec = if let Some(address) = base.strip_prefix(HUB_PREFIX) {
            unlisted(Place::remote(address))
        } else if path.is_file() {
            unlisted(Place::local(path)?)
        } else {
            match catalog()?.find(base) {
                Some(_) if path.join("config.json").exists() => {
                    on_event(Event::Notice(format!(
                        "using the folder ./{base}, not the listed model"
                    )));
                    unlisted(Place::local(path)?)
                }
                Some((name, entry)) => Self {
                    place: match entry.source.strip_prefix(HUB_PREFIX) {
                        Some(address) => Place::remote(address),
                        None => Place::local(entry.source.as_ref())?,
                    },
                    name: name.into(),
                    quant: quant.or(entry.quant.as_deref().map(str::to_uppercase)),
                },
                None if path.is_dir() => unlisted(Place::local(path)?),
                None => refuse!(
                    "the model {base:?} is not a file, a folder or a name from `logitmark list \
                     models`; for a Hugging Face repository, write hf:owner/repo"
                ),
            }
        };
        if let Some(quant) = &spec.quant
            && spec.place.is_file()
        {
            refuse!(
                "{base} is one file, which runs as it is: drop :{quant}, or give its checkpoint"
            );
        }
        Ok(spec)
    }

    pub fn full_name(&self) -> String {
        self.quant.as_ref().map_or(self.name.clone(), |quant| format!("{}:{quant}", self.name))
    }
}

/// Tells a quantization from the rest of `hf:owner/repo` or `C:\model`.
fn is_quant(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}
