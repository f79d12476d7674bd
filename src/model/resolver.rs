use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::cache::{self, Cache, Label};
use super::catalog::{self, Catalog};
use super::convert::{Adapter, Checkpoint};
use super::quant::Quant;
use super::source::Source;
use super::spec::{Place, Spec};
use super::{Resolved, ready};
use crate::error::refuse;
use crate::gguf::{self, Header, Shards};
use crate::hub::{Event, Hub};

/// Finds, downloads and converts models.
#[derive(Clone)]
pub struct Resolver {
    pub cache: Cache,
    pub hub: Hub,
    /// The user's additions to the built-in `models.toml`.
    pub user_models: Option<PathBuf>,
}

impl Resolver {
    pub fn from_env() -> Result<Self> {
        let (cache, hub) = (Cache::from_env()?, Hub::from_env()?);
        Ok(Self { cache, hub, user_models: catalog::user_file() })
    }

    /// The GGUF for a file, a folder, a listed name or `hf:owner/repo`. All but a file take `:QUANT`.
    pub fn model(&self, spec: &str, on_event: &dyn Fn(Event)) -> Result<Resolved> {
        let spec = self.parse(spec, on_event)?;
        let (name, quant) = (spec.full_name(), spec.quant.as_deref());
        let path = match &spec.place {
            Place::File(path) => path.clone(),
            Place::Repo { repo, file: Some(file) } => {
                ready::fetch(&Source::repo(&self.hub, repo, on_event)?, file, on_event)?
            }
            place => {
                let source = self.open(place, on_event)?;
                if ready::is_only_choice(&source) {
                    ready::fetch(&source, ready::choose(&source, quant)?, on_event)?
                } else {
                    self.converted(&source, &name, quant, on_event)?
                }
            }
        };
        let shards = Shards::of_model(&path)?;
        let metadata = &shards.header.metadata;
        // llama.cpp would guess, and say so only in its log.
        if metadata.text("tokenizer.ggml.model") == Some("gpt2")
            && metadata.text("tokenizer.ggml.pre").is_none_or(str::is_empty)
        {
            refuse!(
                "{} does not say how its text is split (it has no tokenizer.ggml.pre), so its \
                 tokens would be wrong: use a newer GGUF of the model, or its checkpoint",
                path.display()
            );
        }
        self.describe(name, shards, on_event)
    }

    /// The GGUF for a LoRA adapter of `base`, given as a GGUF file or as a PEFT folder.
    pub fn adapter(
        &self,
        path: &Path,
        base: &Resolved,
        on_event: &dyn Fn(Event),
    ) -> Result<Resolved> {
        let name = Place::local(path)?.name();
        let file = if path.is_dir() {
            let source = Source::folder(path)?;
            let adapter = Adapter::open(&source, &Header::read(&base.path)?.metadata)?;
            let label = Label { name: name.clone(), source: source.to_string() };
            let recipe = || adapter.recipe(&self.cache, on_event);
            self.cached(&label, recipe, on_event, |draft| adapter.write(draft, on_event))?
        } else {
            path.into()
        };
        self.describe(name, Shards::of_adapter(&file)?, on_event)
    }

    /// Converts a checkpoint to `out`. Any `quant` overrides the one that `spec` has or implies.
    pub fn convert(
        &self,
        spec: &str,
        quant: Option<&str>,
        out: &Path,
        on_event: &dyn Fn(Event),
    ) -> Result<()> {
        let mut spec = self.parse(spec, on_event)?;
        spec.quant = quant.map(str::to_uppercase).or(spec.quant);
        let quant = spec.quant.as_deref().map(Quant::named).transpose()?;
        check_replaceable(out, false)?;
        let source = self.open(&spec.place, on_event)?;
        let checkpoint = Checkpoint::open(&source, quant, on_event)?;
        let _lock = self.cache.lock(on_event)?;
        cache::draft_beside(out, |draft| checkpoint.write(&spec.full_name(), draft, on_event))
    }

    /// Converts a PEFT folder that adapts `base` to `out`.
    pub fn convert_adapter(
        &self,
        folder: &Path,
        base: &Resolved,
        out: &Path,
        on_event: &dyn Fn(Event),
    ) -> Result<()> {
        check_replaceable(out, true)?;
        let source = Source::folder(folder)?;
        let adapter = Adapter::open(&source, &Header::read(&base.path)?.metadata)?;
        let _lock = self.cache.lock(on_event)?;
        cache::draft_beside(out, |draft| adapter.write(draft, on_event))
    }

    fn parse(&self, text: &str, on_event: &dyn Fn(Event)) -> Result<Spec> {
        Spec::parse(text, || Catalog::load(self.user_models.as_deref()), on_event)
    }

    fn open(&self, place: &Place, on_event: &dyn Fn(Event)) -> Result<Source> {
        match place {
            Place::Folder(folder) => Source::folder(folder),
            Place::Repo { repo, file: None } => Source::repo(&self.hub, repo, on_event),
            _ => {
                refuse!("{} is one file; a checkpoint is a folder with a config.json", place.name())
            }
        }
    }

    fn converted(
        &self,
        source: &Source,
        name: &str,
        quant: Option<&str>,
        on_event: &dyn Fn(Event),
    ) -> Result<PathBuf> {
        let checkpoint = Checkpoint::open(source, quant.map(Quant::named).transpose()?, on_event)?;
        let label = Label { name: name.into(), source: source.to_string() };
        let recipe = || checkpoint.recipe(&self.cache, on_event);
        self.cached(&label, recipe, on_event, |draft| checkpoint.write(name, draft, on_event))
    }

    /// The cached result of a recipe, which `write` makes if there is none.
    fn cached(
        &self,
        label: &Label,
        recipe: impl Fn() -> Result<String>,
        on_event: &dyn Fn(Event),
        write: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let planned = recipe()?;
        self.cache.get_or_make(&planned, label, on_event, |draft| {
            write(draft)?;
            // A trainer may still be saving to the folder.
            ensure!(recipe()? == planned, "{} changed while it was converted", label.source);
            Ok(())
        })
    }

    fn describe(
        &self,
        name: String,
        Shards { paths, bytes, .. }: Shards,
        on_event: &dyn Fn(Event),
    ) -> Result<Resolved> {
        let hash = self.cache.hash(&name, &paths, on_event)?;
        let path = paths.into_iter().next().context("a model has no files")?;
        Ok(Resolved { name, path, hash, bytes })
    }
}

/// A slip of the hand in `--out` must not cost the user a checkpoint, or an adapter's base.
fn check_replaceable(out: &Path, by_adapter: bool) -> Result<()> {
    let is_expendable =
        |found: std::fs::Metadata| found.is_file() && (found.len() == 0 || gguf::has_magic(out));
    if out.file_name().is_none() || !out.metadata().map_or(true, is_expendable) {
        refuse!("{} exists and is not a GGUF file: choose another --out", out.display());
    }
    if Header::read(out).is_ok_and(|old| old.metadata.is_adapter() != by_adapter) {
        let kind = if by_adapter { "a model" } else { "an adapter" };
        refuse!("{} is {kind}, which would be lost: choose another --out", out.display());
    }
    Ok(())
}
