//! A text file as a benchmark, for its perplexity.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::{Average, Benchmark, Loaded, Selection, Style, Subset};
use crate::dataset::decode;
use crate::error::{OrRefuse, refuse};

const EXTENSIONS: [&str; 4] = ["txt", "text", "md", "raw"];
const MAX_BYTES: u64 = 64 << 20;

/// The protocol that scores the tokens that llama.cpp's `llama-perplexity` scores.
pub const LLAMA_PROTOCOL: &str = "llama.cpp";
const SLIDING_PROTOCOL: &str = "sliding";

pub(super) fn is_text_file(spec: &str) -> bool {
    let path = Path::new(spec);
    let is_known = |end: &_| EXTENSIONS.iter().any(|known| str::eq_ignore_ascii_case(known, end));
    path.is_file() && path.extension().and_then(|end| end.to_str()).is_some_and(is_known)
}

pub(super) fn load(spec: &str, selection: &Selection) -> Result<Loaded> {
    let protocol = match selection.protocol.as_deref() {
        None | Some("official" | SLIDING_PROTOCOL) => SLIDING_PROTOCOL,
        Some(LLAMA_PROTOCOL) => LLAMA_PROTOCOL,
        Some(other) => {
            refuse!(
                "perplexity has no protocol named {other}; it has {SLIDING_PROTOCOL}, {LLAMA_PROTOCOL}"
            )
        }
    };
    let path = Path::new(spec);
    let (text, encoding) = read(path, selection.layout.encoding.as_deref())
        .or_refuse(|| format!("cannot read {spec} as a text"))?;
    let benchmark = Benchmark {
        name: path.file_stem().map_or("text".into(), |name| name.to_string_lossy().into()),
        split: "all".into(),
        protocol: protocol.into(),
        shots: 0,
        average: Average::Micro,
        scoring: selection.scoring.settle(Style::Perplexity, false),
        subset: Subset { limit: selection.limit, subjects: Vec::new() },
        templates: Default::default(),
        subjects: Default::default(),
    };
    Ok(Loaded {
        design: selection.design.clone(),
        spare: Default::default(),
        benchmark,
        items: Default::default(),
        shots: Default::default(),
        shard: selection.shard,
        dev: Vec::new(),
        notes: vec![format!("Read {spec} as one text in {encoding}, for its perplexity.")],
        text: Some(text),
        command: Vec::new(),
        bertscore: None,
    })
}

fn read(path: &Path, encoding: Option<&str>) -> Result<(String, &'static str)> {
    if fs::metadata(path)?.len() > MAX_BYTES {
        refuse!("it is over the limit of {} MiB", MAX_BYTES >> 20);
    }
    let bytes = fs::read(path)?;
    let (text, encoding) = decode(&bytes, encoding)?;
    if text.trim().is_empty() {
        refuse!("it is empty");
    }
    Ok((text.into_owned(), encoding))
}
