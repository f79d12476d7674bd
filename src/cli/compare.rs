//! `compare`: paired runs, a gate, or a pool.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use logitmark::compare::{Comparisons, Pool, Question};
use logitmark::record::Run;

use super::process::say;
use super::report::{Format, OutputArgs};

const GATE_FAILED: u8 = 1;

/// Say whether runs on the same items really differ
#[derive(clap::Args)]
pub struct Args {
    /// The run directory that the others are compared with
    base: PathBuf,
    /// Run directories; two or more add a ranking
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// Keys of a report's metrics, such as accuracy_macro [default: the report's headline]
    #[arg(long = "metric", value_name = "A,B", value_delimiter = ',')]
    metrics: Vec<String>,
    /// Only a subject, category or other group, as NAME or DIMENSION=NAME. Repeat it for several;
    /// `all` is every item
    #[arg(long = "group", value_name = "NAME")]
    groups: Vec<String>,
    /// The significance level, for all of the command's comparisons together
    #[arg(long, value_name = "FRACTION", value_parser = alpha)]
    #[arg(default_value_t = Question::default().alpha)]
    alpha: f64,
    /// Exit with 1 if a metric worsens significantly or by more than the threshold; prints Markdown
    #[arg(long)]
    gate: bool,
    /// The worsening that fails the gate: absolute for fractions, and relative otherwise
    #[arg(long, value_name = "FRACTION", value_parser = threshold, requires = "gate")]
    #[arg(default_value_t = 0.05)]
    threshold: f64,
    /// Treat the runs as training seeds of one recipe, and give their mean and standard deviation
    #[arg(long, conflicts_with_all = ["gate", "alpha"])]
    pool: bool,
    #[command(flatten)]
    output: OutputArgs,
}

fn alpha(text: &str) -> Result<f64, &'static str> {
    let level = text.parse().ok().filter(|level| (1e-12..0.5).contains(level));
    level.ok_or("give a fraction above 0 and below 0.5, such as 0.05")
}

fn threshold(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("give a fraction from 0 to 1, such as 0.02 for two points")
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let paths = std::iter::once(&self.base).chain(&self.runs);
        let runs: Vec<Run> = paths.map(|path| Run::open(path)).collect::<Result<_>>()?;
        let runs: Vec<&Run> = runs.iter().collect();
        let question = Question {
            metrics: self.metrics,
            groups: self.groups,
            alpha: self.alpha,
            threshold: self.gate.then_some(self.threshold),
            intervals: self.output.intervals(),
        };
        let mut printer =
            self.output.printer(if self.gate { Format::Markdown } else { Format::Table });
        if self.pool {
            let pool = Pool::new(&runs, &question)?;
            printer.illustrate(|document| document.add_pool(&runs, &pool))?;
            printer.page(&pool.page())?;
            return printer.finish(&pool, || pool.to_csv()).map(|()| ExitCode::SUCCESS);
        }
        let compared = Comparisons::new(&runs, &question)?;
        compared.warnings.iter().for_each(|warning| printer.warn(&warning.message));
        compared.gate.iter().flat_map(|gate| &gate.cautions).for_each(|text| printer.warn(text));
        printer.illustrate(|document| document.add_comparison(&runs, &compared, &question))?;
        let printed = printer
            .page(&compared.page())
            .and_then(|()| printer.finish(&compared, || compared.to_csv()));
        match compared.gate.filter(|gate| !gate.passed) {
            // Even if the reader has left, which is otherwise no error.
            Some(gate) => {
                gate.failures.iter().for_each(|failure| say(format!("gate failed: {failure}")));
                Ok(ExitCode::from(GATE_FAILED))
            }
            None => printed.map(|()| ExitCode::SUCCESS),
        }
    }
}
