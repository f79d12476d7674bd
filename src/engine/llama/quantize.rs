//! llama.cpp's quantizer.

use std::path::Path;

use anyhow::{Result, ensure};
use llama_cpp_sys_2 as sys;

use super::{log, runtime};

/// The rows in memory at once. llama.cpp's own limit is 8 GiB.
const BUFFER_BYTES: usize = 64 << 20;

/// Writes `input`, a GGUF of floats, to `output` as `file_type`, which is a `llama_ftype`.
pub fn quantize(input: &Path, output: &Path, file_type: u32) -> Result<()> {
    runtime::init();
    let (input, output) = (runtime::c_path(input)?, runtime::c_path(output)?);
    let params = sys::llama_model_quantize_params {
        ftype: file_type as sys::llama_ftype,
        nthread: std::thread::available_parallelism().map_or(1, |threads| threads.get() as i32),
        max_buf_size: BUFFER_BYTES,
        // SAFETY: takes no arguments.
        ..unsafe { sys::llama_model_quantize_default_params() }
    };
    // An earlier call's error must not pass for this one's.
    log::take_errors();
    // SAFETY: two valid strings, and parameters whose pointers are all null.
    let status = unsafe { sys::llama_model_quantize(input.as_ptr(), output.as_ptr(), &params) };
    ensure!(status == 0, "{}", log::take_errors());
    Ok(())
}
