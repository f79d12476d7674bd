//! The flags that choose items and prompts, alike in every command that takes a benchmark.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use logitmark::benchmark::Selection;

#[derive(Args)]
#[command(next_help_heading = "Items and prompts")]
pub struct SelectionArgs {
    /// A local copy of the benchmark's data: a folder, a zip file or Parquet files
    #[arg(long, value_name = "PATH")]
    data: Option<PathBuf>,
    /// The split to score, such as val, test or all
    #[arg(long)]
    split: Option<String>,
    /// Only these subjects
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    subjects: Vec<String>,
    /// Only the first N items of each subject
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// Solved examples before each question [default: the benchmark's]
    #[arg(long, value_name = "N")]
    shots: Option<usize>,
    /// Whose prompts and average to use: official or lm-eval [default: official]
    #[arg(long)]
    protocol: Option<String>,
}

impl SelectionArgs {
    pub fn selection(&self) -> Selection {
        Selection {
            data: self.data.clone(),
            split: self.split.clone(),
            subjects: self.subjects.clone(),
            limit: self.limit.map(NonZeroUsize::get),
            shots: self.shots,
            protocol: self.protocol.clone(),
        }
    }
}
