//! Scores requests: `cargo run --release --example score -- smollm2-135m`

use anyhow::{Context, Result};
use logitmark::engine::{Engine, Request, Settings};
use logitmark::model;

/// The log-probability of each of two continuations. `model` is anything that `-m` takes.
pub fn score(model: &str) -> Result<Vec<f64>> {
    // The closure could show the progress of a download or a conversion.
    let model = model::resolve(model, &|_| {})?;
    let mut engine = Engine::load(&model.path, &Settings::default())?;
    // Give all requests at once: what their prompts share is then evaluated once.
    let requests = [Request::new("The capital of France is", [" Paris", " Rome"])];
    Ok(engine.score_all(requests)?.remove(0).logprobs)
}

fn main() -> Result<()> {
    let model = std::env::args().nth(1).context("give a model")?;
    println!("{:.2?}", score(&model)?);
    Ok(())
}
