//! `logitmark convert`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use indicatif::DecimalBytes;
use logitmark::model::Resolver;

use super::process::say;
use super::transfer;

/// Convert a safetensors checkpoint or a PEFT adapter to GGUF
#[derive(clap::Args)]
pub struct Args {
    /// A checkpoint folder, a name from `list models`, or hf:owner/repo
    checkpoint: String,
    /// Such as Q8_0, Q4_K_M or F16 [default: a listed name's own, else the checkpoint's precision]
    #[arg(long, value_name = "Q")]
    quant: Option<String>,
    /// The file to write. A model replaces only a GGUF model, and an adapter only an adapter
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Convert a PEFT folder, as an adapter for this model
    #[arg(long, value_name = "MODEL", conflicts_with = "quant")]
    base: Option<String>,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let (resolver, on_event) = (Resolver::from_env()?, transfer::display());
        match &self.base {
            Some(base) => {
                let base = resolver.model(base, &on_event)?;
                resolver.convert_adapter(self.checkpoint.as_ref(), &base, &self.out, &on_event)?;
            }
            None => {
                resolver.convert(&self.checkpoint, self.quant.as_deref(), &self.out, &on_event)?
            }
        }
        say(format!("Wrote {} ({})", self.out.display(), DecimalBytes(self.out.metadata()?.len())));
        Ok(ExitCode::SUCCESS)
    }
}
