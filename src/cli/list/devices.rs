use std::io::Write;

use anyhow::Result;
use indicatif::HumanBytes;
use logitmark::engine::{self, Kernels};

pub fn print() -> Result<()> {
    let mut out = std::io::stdout().lock();
    for device in engine::devices() {
        let detail = match device.kernels() {
            _ if device.is_gpu() => {
                format!(
                    "{} of {} free",
                    HumanBytes(device.free_bytes),
                    HumanBytes(device.total_bytes)
                )
            }
            Kernels::Logitmark => format!("logitmark's kernels ({})", engine::instructions()?),
            Kernels::Llama => "llama.cpp's kernels".into(),
        };
        writeln!(out, "{:<7} {}, {detail}", device.name, device.description)?;
    }
    Ok(writeln!(out, "\n{}", engine::build())?)
}
