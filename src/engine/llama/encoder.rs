//! Runs a BERT up to one of its layers, and takes that layer's output.

use std::cell::RefCell;
use std::ffi::c_void;
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use llama_cpp_sys_2 as sys;

use super::runtime::text;
use super::{Context, Model, log};
use crate::engine::Kernels;
use crate::engine::plan::Token;

/// In a batch. llama.cpp sets aside a row of logits for each.
pub const MOST_TEXTS: usize = 64;

/// llama.cpp returns only the last layer's output, but shows each tensor as it is computed.
struct Tap {
    /// The layer ends by adding this tensor.
    last_bias: String,
    output: RefCell<Vec<f32>>,
}

unsafe extern "C" fn watch(node: *mut sys::ggml_tensor, asks: bool, tap: *mut c_void) -> bool {
    // SAFETY: ggml passes a live node, and the tap that the context was made with.
    let (node, tap) = unsafe { (&*node, &*tap.cast::<Tap>()) };
    if asks {
        // SAFETY: a source is null or live, and its name is terminated.
        let source = unsafe { node.src[1].as_ref().map(|source| text(source.name.as_ptr())) };
        // A copy on another device has a longer name.
        return node.op == sys::GGML_OP_ADD && source.is_some_and(|it| it.contains(&tap.last_bias));
    }
    // SAFETY: the node has been computed, and the buffer has its size.
    unsafe {
        let mut output = vec![0f32; sys::ggml_nbytes(node) / size_of::<f32>()];
        sys::ggml_backend_tensor_get(node, output.as_mut_ptr().cast(), 0, size_of_val(&*output));
        tap.output.replace(output);
    }
    true
}

/// Spares the CPU the later layers.
unsafe extern "C" fn has_output(tap: *mut c_void) -> bool {
    // SAFETY: as in `watch`, which never runs at the same time.
    !unsafe { &*tap.cast::<Tap>() }.output.borrow().is_empty()
}

pub struct EncoderContext<'m> {
    /// Dropped before the tap that it points to.
    context: Context<'m>,
    tap: Box<Tap>,
}

impl<'m> EncoderContext<'m> {
    /// `layer` counts from 1.
    pub fn new(
        model: &'m Model,
        layer: usize,
        batch_tokens: usize,
        kernels: Kernels,
        threads: usize,
    ) -> Result<Self> {
        let last_bias = format!("blk.{}.layer_output_norm.bias", layer - 1);
        let tap = Box::new(Tap { last_bias, output: RefCell::default() });
        let data = (&raw const *tap).cast_mut().cast();
        // SAFETY: takes no arguments.
        let mut params = unsafe { sys::llama_context_default_params() };
        let size = batch_tokens.max(MOST_TEXTS).try_into()?;
        (params.n_ctx, params.n_batch, params.n_ubatch) = (size, size, size);
        (params.n_seq_max, params.kv_unified) = (MOST_TEXTS as u32, true);
        (params.embeddings, params.pooling_type) = (true, sys::LLAMA_POOLING_TYPE_NONE);
        // It would round keys and values to 16 bits.
        params.flash_attn_type = sys::LLAMA_FLASH_ATTN_TYPE_DISABLED;
        params.cb_eval = Some(watch);
        params.abort_callback = Some(has_output);
        (params.cb_eval_user_data, params.abort_callback_data) = (data, data);
        Ok(Self { context: Context::create(model, params, kernels, threads)?, tap })
    }

    /// A vector a token, end to end. The texts must fit one batch, and each the model's context.
    pub fn encode(&mut self, texts: &[&[Token]]) -> Result<Vec<f32>> {
        let mut tokens = texts.concat();
        let mut positions: Vec<_> = texts.iter().flat_map(|text| 0..text.len() as i32).collect();
        let ids: Vec<i32> = (0..texts.len() as i32).collect();
        let owners = texts.iter().zip(&ids).flat_map(|(text, id)| text.iter().map(move |_| id));
        let mut sequences: Vec<_> = owners.map(|id| (&raw const *id).cast_mut()).collect();
        let mut ones = vec![1; tokens.len()];
        let batch = sys::llama_batch {
            n_tokens: tokens.len() as i32,
            token: tokens.as_mut_ptr(),
            embd: null_mut(),
            pos: positions.as_mut_ptr(),
            n_seq_id: ones.as_mut_ptr(),
            seq_id: sequences.as_mut_ptr(),
            logits: null_mut(),
        };
        // SAFETY: the arrays have one length, outlive the call and are only read.
        let status = self.context.call(|context| unsafe { sys::llama_encode(context, batch) });
        let (output, cause) = (self.tap.output.take(), log::take_errors());
        ensure!(
            !output.is_empty(),
            "llama.cpp could not encode a batch (status {status}): {cause}"
        );
        Ok(output)
    }
}
