//! A model's weights, mapped from its file, and an adapter on top of them.

use std::path::Path;
use std::ptr::{NonNull, null, null_mut};

use anyhow::Result;
use llama_cpp_sys_2 as sys;

use super::runtime::{c_path, text};
use super::{Header, Placement, Vocabulary, log};
use crate::engine::Kernels;
use crate::error::{OrRefuse, refuse};
use crate::memory::Memory;

pub struct Model {
    pub(super) raw: NonNull<sys::llama_model>,
    /// Freed with the model.
    pub(super) adapter: Option<NonNull<sys::llama_adapter_lora>>,
    composes: bool,
}

// SAFETY: a loaded model is immutable, and belongs to no thread.
unsafe impl Send for Model {}
// SAFETY: as above.
unsafe impl Sync for Model {}

impl Drop for Model {
    fn drop(&mut self) {
        // SAFETY: freed once, after every context and vocabulary, as those borrow it.
        unsafe { sys::llama_model_free(self.raw.as_ptr()) };
    }
}

impl Model {
    pub fn load(
        path: &Path,
        header: &Header,
        placement: &Placement,
        kernels: Kernels,
    ) -> Result<Self> {
        let name = c_path(path)?;
        let mut gpus: Vec<_> =
            placement.gpus.iter().map(|gpu| gpu.handle()).chain([null_mut()]).collect();
        let ceiling = Memory::read().and_then(|memory| memory.ceiling).unwrap_or(u64::MAX);
        let can_copy_weights = header.file_bytes <= ceiling / 4 * 3;
        // SAFETY: the name and the null-terminated list of devices outlive the call.
        let raw = log::loading(|| unsafe {
            let mut params = sys::llama_model_default_params();
            params.devices = gpus.as_mut_ptr();
            params.n_gpu_layers = placement.gpu_layers.map_or(-1, |layers| layers as i32);
            // Repacked weights are a private copy, in a layout that only llama.cpp can read.
            // Unlike mapped ones, they cannot be dropped when memory is short.
            params.use_extra_bufts = kernels == Kernels::Llama && can_copy_weights;
            sys::llama_model_load_from_file(name.as_ptr(), params)
        });
        let raw = NonNull::new(raw)
            .or_refuse(|| format!("cannot load {}: {}", path.display(), log::take_errors()))?;
        let model = Self { raw, adapter: None, composes: header.composes_text };
        let raw = raw.as_ptr();
        // SAFETY: a live model.
        if unsafe { sys::llama_model_has_encoder(raw) || sys::llama_model_is_diffusion(raw) } {
            refuse!(
                "{} is an encoder or diffusion model, which predicts no next token",
                path.display()
            );
        }
        if model.vocabulary().lacks_byte_tokens() {
            refuse!(
                "{} has no byte tokens, so llama.cpp cannot tokenize every text for it",
                path.display()
            );
        }
        Ok(model)
    }

    pub fn load_adapter(&mut self, path: &Path) -> Result<()> {
        let name = c_path(path)?;
        // SAFETY: a live model with no context yet, and a valid string.
        let raw = log::loading(|| unsafe {
            sys::llama_adapter_lora_init(self.raw.as_ptr(), name.as_ptr())
        });
        let adapter = NonNull::new(raw).or_refuse(|| {
            format!("cannot apply the adapter {}: {}", path.display(), log::take_errors())
        })?;
        // SAFETY: a live adapter.
        if unsafe { sys::llama_adapter_get_alora_n_invocation_tokens(raw) } > 0 {
            refuse!(
                "{} is an activated LoRA, which applies to part of a prompt only",
                path.display()
            );
        }
        self.adapter = Some(adapter);
        Ok(())
    }

    pub fn vocabulary(&self) -> Vocabulary<'_> {
        // SAFETY: the vocabulary lives as long as the model.
        let raw = unsafe { &*sys::llama_model_get_vocab(self.raw.as_ptr()) };
        Vocabulary { raw, composes: self.composes }
    }

    pub fn summary(&self) -> String {
        let mut buffer = [0; 256];
        // SAFETY: llama.cpp writes a terminated string of at most the given size.
        unsafe {
            sys::llama_model_desc(self.raw.as_ptr(), buffer.as_mut_ptr(), buffer.len());
            text(buffer.as_ptr())
        }
    }

    pub fn parameters(&self) -> u64 {
        // SAFETY: a live model.
        unsafe { sys::llama_model_n_params(self.raw.as_ptr()) }
    }

    pub fn trained_context(&self) -> usize {
        // SAFETY: a live model.
        unsafe { sys::llama_model_n_ctx_train(self.raw.as_ptr()) as usize }
    }

    /// Whether any layer keeps a running state in place of a cell for each token.
    pub fn has_recurrent_state(&self) -> bool {
        let raw = self.raw.as_ptr();
        // SAFETY: a live model.
        unsafe { sys::llama_model_is_recurrent(raw) || sys::llama_model_is_hybrid(raw) }
    }

    pub fn chat_template(&self) -> Option<String> {
        // SAFETY: returns null or a string that the model owns.
        let source = unsafe { text(sys::llama_model_chat_template(self.raw.as_ptr(), null())) };
        (!source.is_empty()).then_some(source)
    }
}
