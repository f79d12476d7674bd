//! Turns settings into devices, kernels and threads.

use anyhow::Result;

use super::llama::{self, Device};
use super::{Kernels, Settings};
use crate::error::refuse;

/// ggml's own limit.
const MOST_THREADS: usize = 512;

/// The GPUs to use, if any, and whose kernels.
pub fn choose_devices(settings: &Settings) -> Result<(Vec<Device>, Kernels)> {
    if [settings.threads, settings.context, settings.batch_tokens].contains(&Some(0)) {
        refuse!("the threads, the context and the tokens of a batch must each be at least 1");
    }
    if settings.threads > Some(MOST_THREADS) {
        refuse!("at most {MOST_THREADS} threads can be used");
    }
    let wants_ours = settings.kernels == Some(Kernels::Logitmark);
    let wanted = settings.device.as_deref().or(wants_ours.then_some("cpu"));
    let mut devices = llama::select(wanted, llama::devices())?;
    let best = devices[0].kernels();
    if wants_ours && best != Kernels::Logitmark {
        refuse!(
            "logitmark's kernels run only on a CPU with AVX2; leave out --kernels to use llama.cpp's"
        );
    }
    if best == Kernels::Logitmark {
        super::instructions()?;
    }
    devices.retain(Device::is_gpu);
    Ok((devices, settings.kernels.unwrap_or(best)))
}

/// The physical cores that this process may use: a second thread on a core only shares its
/// vector units.
pub fn cores() -> usize {
    let allowed = std::thread::available_parallelism().map_or(1, usize::from);
    sysinfo::System::physical_core_count().map_or(allowed, |physical| physical.clamp(1, allowed))
}
