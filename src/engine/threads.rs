//! The threads of ggml's CPU back end. Without a pool it starts new ones for each part of a graph.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

use anyhow::{Context, Result, ensure};
use llama_cpp_sys_2 as sys;

pub struct Threads {
    pub raw: sys::ggml_threadpool_t,
    pub count: i32,
    free: unsafe extern "C" fn(sys::ggml_threadpool_t),
}

/// Finds a function of the CPU back end, which may be a library of its own.
///
/// # Safety
/// `F` is the function's type in ggml-cpu.h.
pub unsafe fn cpu_function<F>(name: &CStr) -> Result<F> {
    // SAFETY: the device is checked, and the caller vouches for the type.
    unsafe {
        let cpu = sys::ggml_backend_dev_by_type(sys::GGML_BACKEND_DEVICE_TYPE_CPU);
        ensure!(!cpu.is_null(), "llama.cpp's CPU back end is missing");
        let address = sys::ggml_backend_reg_get_proc_address(
            sys::ggml_backend_dev_backend_reg(cpu),
            name.as_ptr(),
        );
        let address: NonNull<c_void> =
            NonNull::new(address).with_context(|| format!("ggml lacks {name:?}"))?;
        Ok(std::mem::transmute_copy(&address))
    }
}

impl Threads {
    pub fn new(count: usize) -> Result<Self> {
        type New = unsafe extern "C" fn(*mut sys::ggml_threadpool_params) -> sys::ggml_threadpool_t;
        let count = count.try_into()?;
        // SAFETY: the types are those of ggml-cpu.h.
        unsafe {
            let free = cpu_function(c"ggml_threadpool_free")?;
            let raw = cpu_function::<New>(c"ggml_threadpool_new")?(
                &mut sys::ggml_threadpool_params_default(count),
            );
            Ok(Self { raw, count, free })
        }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // SAFETY: freed once, after the context that used it.
        unsafe { (self.free)(self.raw) };
    }
}
