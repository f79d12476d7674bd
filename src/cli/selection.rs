//! The flags that choose items and prompts, alike in every command that takes a benchmark.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use logitmark::benchmark::{Language, Selection, Shard, Wording};
use logitmark::dataset::Layout;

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
    /// Only part I of N, with I from 0; `merge` joins the parts' runs
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Solved examples before each question [default: the benchmark's]
    #[arg(long, value_name = "N")]
    shots: Option<usize>,
    /// Whose prompts and average to use: official, lm-eval, or generate for gaokao [default: official]
    #[arg(long)]
    protocol: Option<String>,
    /// A file or folder of solved examples to take the shots from
    #[arg(long, value_name = "PATH")]
    dev: Option<PathBuf>,
    /// The language of the prompt's wording [default: that of each subject's questions]
    #[arg(long)]
    language: Option<Language>,
    /// The system message; the first paragraph of a plain prompt
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// The text above the shots; {subject} is the subject
    #[arg(long, value_name = "TEXT")]
    instruction: Option<String>,
    /// How a question is shown, as in 'Q: {question}\n{options}\nAnswer:'
    #[arg(long, value_name = "TEXT")]
    template: Option<String>,
    #[command(flatten)]
    layout: Layout,
    #[command(flatten)]
    scoring: super::scoring::ScoringArgs,
    #[command(flatten)]
    design: super::design::DesignArgs,
}

impl SelectionArgs {
    pub fn selection(&self) -> Selection {
        Selection {
            data: self.data.clone(),
            split: self.split.clone(),
            subjects: self.subjects.clone(),
            limit: self.limit.map(NonZeroUsize::get),
            shard: self.shard,
            shots: self.shots,
            protocol: self.protocol.clone(),
            dev: self.dev.clone(),
            language: self.language,
            wording: Wording {
                system: self.system.clone(),
                instruction: self.instruction.clone(),
                // A line break is awkward to type in a shell.
                template: self.template.as_ref().map(|text| text.replace("\\n", "\n")),
                ..Wording::default()
            },
            scoring: self.scoring.scoring(),
            design: self.design.design(),
            layout: self.layout.clone(),
        }
    }
}
