//! Runs a benchmark: `cargo run --release --example run_benchmark -- smollm2-135m demo`

use std::path::Path;

use anyhow::{Result, bail};
use logitmark::benchmark::{self, Selection};
use logitmark::engine::{Engine, Settings};
use logitmark::model;
use logitmark::record::Run;
use logitmark::report::{Page, Report};
use logitmark::run::{Destination, Job, Stop, run};
use logitmark::stats::Intervals;

/// Scores five items of each subject into a directory under `runs`, or resumes what is there.
pub fn run_benchmark(model: &str, benchmark: &str, runs: &Path) -> Result<Report> {
    let selection = Selection { limit: Some(5), ..Selection::default() };
    let data = benchmark::load(benchmark, &selection, &|_| {})?;
    let model = model::resolve(model, &|_| {})?;
    let mut engine = Engine::load(&model.path, &Settings::default())?;
    let (out, stop) = (Destination::Under(runs), Stop::default());
    let job = Job { data: &data, model: &model, adapter: None, chat: false, out, stop };
    let directory = run(&job, &mut engine, &mut |_| {})?;
    Ok(Report::new(&Run::open(&directory)?, &Intervals::default()))
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [model, benchmark] = &arguments[..] else { bail!("give a model and a benchmark") };
    let report = run_benchmark(model, benchmark, Path::new("runs"))?;
    print!("{}", Page::new(&report).to_table());
    Ok(())
}
