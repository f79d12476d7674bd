//! The flags that say how to run a model, shared by every command that loads one.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use logitmark::engine::{Engine, Kernels, Settings};
use logitmark::model::{self, Resolved, Watched};

use super::process::say;
use super::transfer;

#[derive(clap::Args)]
#[command(next_help_heading = "Engine (none is needed)")]
pub struct EngineArgs {
    /// Threads to compute with [default: the physical cores]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// cpu, gpu, cuda, metal, or a name from `list devices` [default: a GPU if there is one]
    #[arg(long)]
    device: Option<String>,
    /// The most tokens in a prompt and its continuation [default: the model's trained context]
    #[arg(long, value_name = "TOKENS")]
    context: Option<usize>,
    /// Tokens evaluated at once; fewer take less memory
    #[arg(long, value_name = "TOKENS")]
    batch_tokens: Option<usize>,
    /// Whose arithmetic to use [default: logitmark on a CPU with AVX2, otherwise llama]
    #[arg(long, value_parser = PossibleValuesParser::new(["logitmark", "llama"]).map(kernels_named))]
    kernels: Option<Kernels>,
    /// A LoRA adapter to apply: a GGUF file or a PEFT folder
    #[arg(long, value_name = "PATH")]
    lora: Option<PathBuf>,
}

fn kernels_named(name: String) -> Kernels {
    if name == "llama" { Kernels::Llama } else { Kernels::Logitmark }
}

pub struct Loaded {
    pub engine: Watched<Engine>,
    pub model: Resolved,
    pub adapter: Option<Resolved>,
}

impl EngineArgs {
    /// The settings, but for the adapter, if any model could run with them.
    pub fn check(&self) -> Result<Settings> {
        let settings = Settings {
            threads: self.threads,
            device: self.device.clone(),
            context: self.context,
            batch_tokens: self.batch_tokens,
            kernels: self.kernels,
            lora: None,
        };
        Engine::check(&settings).map(|()| settings)
    }

    /// Fetches and converts the model and the adapter if need be, and loads them.
    pub fn load(&self, spec: &str) -> Result<Loaded> {
        let mut settings = self.check()?;
        let display = transfer::display();
        let model = model::resolve(spec, &display)?;
        let adapter = self
            .lora
            .as_ref()
            .map(|path| model::resolve_adapter(path, &model, &display))
            .transpose()?;
        settings.lora = adapter.as_ref().map(|adapter| adapter.path.clone());
        let engine = Engine::load(&model.path, &settings)?;
        let trained = engine.trained_context();
        if self.context > Some(trained) {
            say(format_args!(
                "note: {} was trained on {trained} tokens, and may fail on longer prompts",
                model.name
            ));
        }
        Ok(Loaded { engine: Watched::new(engine, &model)?, model, adapter })
    }
}
