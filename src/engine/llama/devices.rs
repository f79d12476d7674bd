//! The devices that this build sees, and which of them hold a model's layers.

use anyhow::Result;
use llama_cpp_sys_2 as sys;

use super::Header;
use super::runtime::{self, text};
use crate::engine::{Kernels, kernels};
use crate::error::refuse;
use crate::memory::Memory;

/// A processor that can run a model.
#[derive(Debug, Clone)]
pub struct Device {
    /// Such as `CPU` or `CUDA0`.
    pub name: String,
    pub description: String,
    pub free_bytes: u64,
    pub total_bytes: u64,
    kind: sys::ggml_backend_dev_type,
    /// The place in ggml's registry, which only grows.
    index: usize,
}

impl Device {
    pub fn is_gpu(&self) -> bool {
        self.kind != sys::GGML_BACKEND_DEVICE_TYPE_CPU
    }

    /// Whose kernels run on it unless the settings say otherwise.
    pub fn kernels(&self) -> Kernels {
        if !self.is_gpu() && kernels::available() { Kernels::Logitmark } else { Kernels::Llama }
    }

    pub(super) fn handle(&self) -> sys::ggml_backend_dev_t {
        // SAFETY: the index came from the registry.
        unsafe { sys::ggml_backend_dev_get(self.index) }
    }

    /// `cuda` stands for `CUDA0`, `CUDA1` and so on. ggml calls Metal `MTL`.
    fn answers_to(&self, wanted: &str) -> bool {
        let wanted = wanted.to_lowercase().replace("metal", "mtl").replace(':', "");
        let name = self.name.to_lowercase();
        wanted == name
            || wanted == name.trim_end_matches(|c: char| c.is_ascii_digit())
            || wanted == "gpu" && self.is_gpu()
    }
}

/// The CPU and every GPU that this build can use.
pub fn devices() -> Vec<Device> {
    runtime::init();
    // SAFETY: the indices are in range, and ggml fills the properties with valid strings.
    let all = unsafe {
        (0..sys::ggml_backend_dev_count()).map(|index| {
            let mut properties = std::mem::zeroed();
            sys::ggml_backend_dev_get_props(sys::ggml_backend_dev_get(index), &mut properties);
            Device {
                name: text(properties.name),
                description: text(properties.description).trim().to_owned(),
                free_bytes: properties.memory_free as u64,
                total_bytes: properties.memory_total as u64,
                kind: properties.type_,
                index,
            }
        })
    };
    all.filter(|device| device.kind != sys::GGML_BACKEND_DEVICE_TYPE_ACCEL).collect()
}

/// The devices that `wanted` names, or else any: of those, the fastest kind.
pub fn select(wanted: Option<&str>, available: Vec<Device>) -> Result<Vec<Device>> {
    let named = available.iter().filter(|device| wanted.is_none_or(|name| device.answers_to(name)));
    let rank =
        |device: &Device| (device.kind == sys::GGML_BACKEND_DEVICE_TYPE_GPU, device.is_gpu());
    let Some(best) = named.clone().map(rank).max() else {
        let names: Vec<_> = available.iter().map(|device| device.name.as_str()).collect();
        refuse!(
            "there is no device `{}`: this build sees [{}]. An NVIDIA GPU needs a build with \
             `--features cuda`, and Metal a Mac",
            wanted.unwrap_or("cpu"),
            names.join(", ")
        );
    };
    Ok(named.filter(|device| rank(device) == best).cloned().collect())
}

/// Where a model goes. With no GPUs, it is all on the CPU.
#[derive(Debug, Clone, Default)]
pub struct Placement {
    pub gpus: Vec<Device>,
    /// How many layers the GPUs take, if not all. The output head counts as one.
    pub gpu_layers: Option<usize>,
}

impl Placement {
    /// Puts as much of the model as fits on as few of the GPUs as hold it.
    pub fn fit(gpus: Vec<Device>, header: &Header, context: usize) -> Self {
        // The cache is sized later, for the prompts. Room is kept for long ones and a batch.
        const CELLS: usize = 8192;
        let cache = header.cell_bytes.saturating_mul(context.min(CELLS) as u64 + 2048);
        let needed = header.file_bytes.saturating_add(cache);
        // Splitting a model that fits one GPU only adds transfers.
        if let Some(one) = gpus.iter().find(|gpu| room(gpu) >= needed) {
            return Self { gpus: vec![one.clone()], gpu_layers: None };
        }
        let share = gpus.iter().map(room).sum::<u64>() as f64 / needed as f64;
        let gpu_layers = (share < 1.0).then_some((share * header.layers as f64) as usize);
        Self { gpus, gpu_layers }
    }

    /// How many cells generation may ask for: half of what the model leaves free, within reason.
    pub fn affordable_cells(&self, header: &Header) -> usize {
        const MOST_BYTES: u64 = 4 << 30;
        // Every token of a batch has a mask as long as the cache.
        const MOST_CELLS: u64 = 1 << 16;
        let free = match self.gpu_layers {
            _ if self.gpus.is_empty() => Memory::read().map_or(0, |memory| memory.available),
            Some(_) => 0,
            None => self.gpus.iter().map(room).sum(),
        };
        let bytes = (free.saturating_sub(header.file_bytes) / 2).min(MOST_BYTES);
        (bytes / header.cell_bytes.max(1)).min(MOST_CELLS) as usize
    }
}

/// What a GPU has left beside the working memory of a batch.
fn room(gpu: &Device) -> u64 {
    const WORKING_BYTES: u64 = 3 << 29;
    gpu.free_bytes.saturating_sub(WORKING_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;

    fn place(wanted: Option<&str>, gpus: &[(&str, u64)]) -> Result<(String, Option<usize>)> {
        let device = |name: &str, free_bytes, kind| Device {
            name: name.into(),
            description: String::new(),
            free_bytes,
            total_bytes: free_bytes,
            kind,
            index: 0,
        };
        let mut all = vec![device("CPU", 0, sys::GGML_BACKEND_DEVICE_TYPE_CPU)];
        all.extend(
            gpus.iter()
                .map(|&(name, gib)| device(name, gib * GIB, sys::GGML_BACKEND_DEVICE_TYPE_GPU)),
        );
        let header = Header {
            layers: 40,
            file_bytes: 10 * GIB,
            cell_bytes: 0,
            experts_per_used: 1,
            short_rope_limit: None,
            composes_text: false,
        };
        let gpus = select(wanted, all)?.into_iter().filter(Device::is_gpu).collect();
        let placement = Placement::fit(gpus, &header, 4096);
        let names: Vec<_> = placement.gpus.into_iter().map(|gpu| gpu.name).collect();
        Ok((names.join(","), placement.gpu_layers))
    }

    #[test]
    fn a_model_goes_on_as_few_gpus_as_hold_it() {
        assert_eq!(place(None, &[("CUDA0", 8), ("CUDA1", 24)]).unwrap(), ("CUDA1".into(), None));
        assert_eq!(
            place(None, &[("CUDA0", 8), ("CUDA1", 8)]).unwrap(),
            ("CUDA0,CUDA1".into(), None)
        );
        assert_eq!(
            place(Some("cuda:0"), &[("CUDA0", 8), ("CUDA1", 24)]).unwrap(),
            ("CUDA0".into(), Some(26))
        );
        assert_eq!(place(Some("Metal"), &[("MTL0", 24)]).unwrap(), ("MTL0".into(), None));
        assert_eq!(place(Some("cpu"), &[("CUDA0", 24)]).unwrap().0, "");
    }

    #[test]
    fn a_missing_device_is_never_replaced_by_the_cpu() {
        for wanted in ["cuda", "gpu", "metal", ""] {
            assert!(place(Some(wanted), &[]).unwrap_err().to_string().contains("sees [CPU]"));
        }
    }
}
