//! Stops scoring when a model's file is written to. The weights are mapped, so new ones would
//! otherwise take over in mid-run, under the old ones' hash.

use std::fs::File;
use std::time::SystemTime;

use anyhow::{Result, ensure};

use super::Resolved;
use crate::engine::{
    ChatTemplate, Description, Generated, Generation, Request, Scored, Scorer, TextTokens, Usage,
};
use crate::gguf::shard_paths;

/// A scorer that hands over no result computed after a write to its model's files.
pub struct Watched<S> {
    scorer: S,
    files: Files,
}

struct Files {
    name: String,
    /// Held open: a file that is renamed, replaced or deleted keeps its content, and does no harm.
    shards: Vec<(File, (u64, SystemTime))>,
}

impl<S: Scorer> Watched<S> {
    /// `scorer` has just been loaded from `model`.
    pub fn new(scorer: S, model: &Resolved) -> Result<Self> {
        let mut shards = Vec::new();
        // A whole model may be named like a shard.
        for path in shard_paths(&model.path).into_iter().filter(|path| path.is_file()) {
            let file = File::open(path)?;
            let written = last_write(&file)?;
            shards.push((file, written));
        }
        Ok(Self { scorer, files: Files { name: model.name.clone(), shards } })
    }
}

impl Files {
    fn check(&self) -> Result<()> {
        for (file, written) in &self.shards {
            ensure!(
                last_write(file)? == *written,
                "the file of {} was written to while in use; the results so far are from its \
                 earlier content",
                self.name
            );
        }
        Ok(())
    }
}

fn last_write(file: &File) -> Result<(u64, SystemTime)> {
    let found = file.metadata()?;
    Ok((found.len(), found.modified()?))
}

impl<S: Scorer> Scorer for Watched<S> {
    fn description(&self) -> &Description {
        self.scorer.description()
    }

    fn chat_template(&self) -> Option<ChatTemplate> {
        self.scorer.chat_template()
    }

    fn overflow(&self, request: &Request) -> Result<Option<usize>> {
        self.scorer.overflow(request)
    }

    fn tokens(&self, text: &str) -> Result<TextTokens> {
        self.scorer.tokens(text)
    }

    fn score(
        &mut self,
        requests: &mut (dyn Iterator<Item = Result<Request>> + Send),
        on_batch: &mut dyn FnMut(Vec<Scored>) -> Result<()>,
    ) -> Result<Usage> {
        self.scorer.score(requests, &mut |batch| self.files.check().and_then(|()| on_batch(batch)))
    }

    fn generation_overflow(&self, generation: &Generation) -> Result<Option<usize>> {
        self.scorer.generation_overflow(generation)
    }

    fn generate(
        &mut self,
        generations: &mut (dyn Iterator<Item = Result<Generation>> + Send),
        on_batch: &mut dyn FnMut(Vec<Generated>) -> Result<()>,
    ) -> Result<Usage> {
        let mut checked = |batch| self.files.check().and_then(|()| on_batch(batch));
        self.scorer.generate(generations, &mut checked)
    }
}
