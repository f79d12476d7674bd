//! A cache and working memory for a model, which evaluates planned batches.

use std::ptr::{NonNull, null_mut};
use std::rc::Rc;

use anyhow::{Context as _, Result, bail, ensure};
use llama_cpp_sys_2 as sys;

use super::{Model, log};
use crate::engine::plan::{Batch, Limits};
use crate::engine::threads::Threads;
use crate::engine::{Kernels, kernels};
use crate::error::refuse;

pub struct Context<'m> {
    raw: NonNull<sys::llama_context>,
    model: &'m Model,
    kernels: Kernels,
    threads: Rc<Threads>,
    /// Products of fewer rows go to llama.cpp's kernels, at the price of results that move with
    /// the batch.
    pub fewest_rows: usize,
}

impl Drop for Context<'_> {
    fn drop(&mut self) {
        // SAFETY: freed once, before its threads.
        unsafe { sys::llama_free(self.raw.as_ptr()) };
    }
}

impl<'m> Context<'m> {
    pub fn new(model: &'m Model, limits: Limits, kernels: Kernels, threads: usize) -> Result<Self> {
        // SAFETY: takes no arguments.
        let mut params = unsafe { sys::llama_context_default_params() };
        // llama.cpp aborts on more sequences than tokens in a batch, or than logit rows.
        let rows = limits.rows.max(limits.sequences);
        params.n_batch = limits.batch_tokens.max(rows).try_into()?;
        params.n_ubatch = params.n_batch;
        params.n_ctx = params.n_batch.max(limits.cells.try_into()?);
        params.n_seq_max = limits.sequences.try_into()?;
        params.n_outputs_max = rows.try_into()?;
        (params.kv_unified, params.swa_full) = (true, true);
        if kernels == Kernels::Logitmark {
            // Left to choose, llama.cpp turns it off when another device than the CPU takes it.
            params.flash_attn_type = sys::LLAMA_FLASH_ATTN_TYPE_ENABLED;
        }

        let context = Self::create(model, params, kernels, threads)?;
        if context.memory().is_null() {
            refuse!(
                "the model ({}) reads whole texts, and predicts no next token",
                model.summary()
            );
        }
        if let Some(adapter) = model.adapter {
            // SAFETY: one adapter of this model, and one scale.
            let status = unsafe {
                sys::llama_set_adapters_lora(
                    context.raw.as_ptr(),
                    &mut adapter.as_ptr(),
                    1,
                    &mut 1.0,
                )
            };
            ensure!(status == 0, "cannot apply the adapter: {}", log::take_errors());
        }
        Ok(context)
    }

    pub(super) fn create(
        model: &'m Model,
        mut params: sys::llama_context_params,
        kernels: Kernels,
        threads: usize,
    ) -> Result<Self> {
        let threads = Rc::new(Threads::new(threads)?);
        (params.n_threads, params.n_threads_batch) = (threads.count, threads.count);
        // SAFETY: a live model, which the context borrows.
        let create =
            || log::loading(|| unsafe { sys::llama_init_from_model(model.raw.as_ptr(), params) });
        let raw = NonNull::new(with_kernels(kernels, &threads, 0, create)).with_context(|| {
            format!(
                "cannot make room for {} tokens ({}); a smaller --batch-tokens or --context takes less memory",
                params.n_ctx,
                log::take_errors()
            )
        })?;
        // SAFETY: a live context, which holds on to its threads.
        unsafe { sys::llama_attach_threadpool(raw.as_ptr(), threads.raw, threads.raw) };
        Ok(Self { raw, model, kernels, threads, fewest_rows: 0 })
    }

    /// Makes a call that computes, on this context's kernels.
    pub(super) fn call<T>(&self, work: impl FnOnce(*mut sys::llama_context) -> T) -> T {
        with_kernels(self.kernels, &self.threads, self.fewest_rows, || work(self.raw.as_ptr()))
    }

    fn memory(&self) -> sys::llama_memory_t {
        // SAFETY: a live context.
        unsafe { sys::llama_get_memory(self.raw.as_ptr()) }
    }

    pub fn drop_sequence(&mut self, sequence: i32) -> Result<()> {
        // SAFETY: the schedule keeps sequences within the limits that made this context.
        let removed = unsafe { sys::llama_memory_seq_rm(self.memory(), sequence, -1, -1) };
        ensure!(removed, "llama.cpp could not drop a sequence: {}", log::take_errors());
        Ok(())
    }

    /// Returns the logits of each of the batch's rows. After an error the context is of no use.
    pub fn evaluate(&mut self, batch: &Batch) -> Result<Vec<&[f32]>> {
        for &(from, to) in &batch.forks {
            // SAFETY: the schedule keeps sequences within the limits that made this context.
            unsafe { sys::llama_memory_seq_cp(self.memory(), from, to, -1, -1) };
        }
        let (mut tokens, mut positions) = (Vec::new(), Vec::new());
        let (mut sequences, mut sequence_counts) = (Vec::new(), Vec::new());
        for piece in &batch.pieces {
            tokens.extend(piece.tokens);
            positions.extend((piece.start as i32..).take(piece.tokens.len()));
            sequences.resize(tokens.len(), piece.sequences.as_ptr().cast_mut());
            sequence_counts.resize(tokens.len(), piece.sequences.len() as i32);
        }
        let mut wanted = vec![0; tokens.len()];
        batch.rows.iter().for_each(|row| wanted[row.token_index] = 1);
        let raw_batch = sys::llama_batch {
            n_tokens: tokens.len() as i32,
            token: tokens.as_mut_ptr(),
            embd: null_mut(),
            pos: positions.as_mut_ptr(),
            n_seq_id: sequence_counts.as_mut_ptr(),
            seq_id: sequences.as_mut_ptr(),
            logits: wanted.as_mut_ptr(),
        };

        // SAFETY: the arrays have one length, outlive the call and are only read.
        let status = self.call(|context| unsafe { sys::llama_decode(context, raw_batch) });
        if status != 0 {
            bail!("llama.cpp could not evaluate a batch (status {status}): {}", log::take_errors());
        }
        batch.finished.iter().try_for_each(|&sequence| self.drop_sequence(sequence))?;
        let size = self.model.vocabulary().size();
        let rows = batch.rows.iter().map(|row| {
            // SAFETY: the row was asked for. It holds a logit a token until the next batch, which
            // the borrow of `self` holds off.
            unsafe {
                let logits = sys::llama_get_logits_ith(self.raw.as_ptr(), row.token_index as i32);
                ensure!(!logits.is_null(), "llama.cpp gave no logits: {}", log::take_errors());
                Ok(std::slice::from_raw_parts(logits.cast_const(), size))
            }
        });
        rows.collect()
    }
}

fn with_kernels<T>(
    kernels: Kernels,
    threads: &Rc<Threads>,
    fewest_rows: usize,
    work: impl FnOnce() -> T,
) -> T {
    match kernels {
        Kernels::Logitmark => kernels::enabled(threads, fewest_rows, work),
        Kernels::Llama => work(),
    }
}
