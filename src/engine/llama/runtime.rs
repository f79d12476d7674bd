//! Starts llama.cpp once for the process, and passes strings to and from it.

use std::ffi::{CStr, CString, c_char};
use std::path::Path;
use std::sync::{LazyLock, Once};

use anyhow::Result;
use llama_cpp_sys_2 as sys;

use super::log;
use crate::engine::kernels;

pub fn init() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        log::install();
        // Registered first: with no back end at all, llama.cpp would load any that it finds in
        // the current folder.
        kernels::register();
        load_back_ends();
        // SAFETY: takes no arguments, and runs once.
        unsafe { sys::llama_backend_init() };
    });
}

/// Loads the back ends that are libraries of their own.
fn load_back_ends() {
    if cfg!(feature = "dynamic-backends") {
        let program = std::env::current_exe().unwrap_or_default();
        if let Some(folder) = program.parent().and_then(|folder| c_path(folder).ok()) {
            // SAFETY: a valid string. This call reads GGML_BACKEND_PATH too.
            unsafe { sys::ggml_backend_load_all_from_path(folder.as_ptr()) };
        }
    } else if let Some(Ok(path)) =
        std::env::var_os("GGML_BACKEND_PATH").map(|path| c_path(path.as_ref()))
    {
        // SAFETY: a valid string, which names a library that the user chose.
        unsafe { sys::ggml_backend_load(path.as_ptr()) };
    }
}

/// llama.cpp's version, and what it was compiled for.
pub fn build() -> &'static str {
    static BUILD: LazyLock<String> = LazyLock::new(|| {
        init();
        // SAFETY: both return valid strings. The second reuses a buffer, so it is called once.
        let (version, features) =
            unsafe { (text(sys::llama_version()), text(sys::llama_print_system_info())) };
        let features = features.replace(" = 1", "").replace(" : ", ": ").replace(" |", "");
        format!("llama.cpp {version}, {}", features.trim())
    });
    &BUILD
}

pub fn c_path(path: &Path) -> Result<CString> {
    Ok(CString::new(path.as_os_str().as_encoded_bytes())?)
}

/// # Safety
/// `string` is null or a valid C string.
pub unsafe fn text(string: *const c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: promised by the caller.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned()
}
