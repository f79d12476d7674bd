//! One judge's replies, each under the hash of what it was shown. So any command may reuse them,
//! whatever has changed in the runs or the rubric.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use super::{Judge, Query};
use crate::error::{OrRefuse, refuse};
use crate::record::{Lock, slug};

pub(super) struct Journal {
    pub path: PathBuf,
    file: Lock,
    replies: HashMap<String, Vec<f64>>,
}

#[derive(Deserialize)]
struct Line {
    prompt_hash: String,
    probabilities: Vec<f64>,
}

impl Journal {
    pub fn open(folder: &Path, judge: &dyn Judge) -> Result<Self> {
        let hash = blake3::hash(judge.identity().as_bytes()).to_hex();
        let path = folder.join(format!("{}_{}.jsonl", slug(&judge.name()), &hash[..10]));
        let unwritable = || format!("cannot write {}: choose another --out", path.display());
        let file = fs::create_dir_all(folder)
            .and_then(|()| File::options().read(true).append(true).create(true).open(&path))
            .or_refuse(unwritable)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                refuse!("another process is writing {}", path.display())
            }
            locked => locked.or_refuse(unwritable)?,
        }
        let (mut file, mut bytes) = (Lock(file), Vec::new());
        file.0.read_to_end(&mut bytes).or_refuse(unwritable)?;
        if bytes.last().is_some_and(|&last| last != b'\n') {
            file.0.write_all(b"\n").or_refuse(unwritable)?;
        }
        // A line that a kill has torn is simply asked for again.
        let lines = bytes.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice::<Line>);
        let replies = lines.map(|line| (line.prompt_hash, line.probabilities)).collect();
        Ok(Self { path, file, replies })
    }

    pub fn get(&self, query: &Query) -> Option<&[f64]> {
        let found = self.replies.get(&query.hash())?;
        (found.len() == query.choices.count()).then_some(found)
    }

    pub fn add(&mut self, query: &Query, probabilities: Vec<f64>) -> Result<()> {
        let hash = query.hash();
        let line = json!({
            "id": query.question.id,
            "dimension": query.dimension,
            "swapped": query.swapped,
            "prompt_hash": hash,
            "probabilities": probabilities,
        });
        let written = self.file.0.write_all(format!("{line}\n").as_bytes());
        written.with_context(|| format!("cannot write {}", self.path.display()))?;
        self.replies.insert(hash, probabilities);
        Ok(())
    }
}
