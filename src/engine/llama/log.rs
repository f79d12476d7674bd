//! llama.cpp reports why a call failed only in its log, so the errors there are kept.

use std::cell::{Cell, RefCell};
use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

use llama_cpp_sys_2 as sys;

use super::runtime::text;

/// A check inside llama.cpp has failed, and it is about to abort the process.
#[derive(Debug)]
pub struct Fatal {
    pub message: String,
    /// A model or an adapter was being loaded, so the file is the likely cause.
    pub while_loading: bool,
}

static LISTENER: OnceLock<fn(&str)> = OnceLock::new();
static LAST_WORD: OnceLock<fn(&Fatal)> = OnceLock::new();

thread_local! {
    static ERRORS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    static CAPTURED: RefCell<Option<String>> = const { RefCell::new(None) };
    static LOADING: Cell<bool> = const { Cell::new(false) };
}

/// Hands llama.cpp's log, which is otherwise dropped, to `listener`. The first call counts.
pub fn on_log(listener: fn(&str)) {
    LISTENER.get_or_init(|| listener);
}

/// Lets a program report a [`Fatal`] and exit in its own way. The first call counts.
pub fn on_fatal(handler: fn(&Fatal)) {
    unsafe extern "C" fn report(message: *const c_char) {
        // SAFETY: ggml passes a valid string.
        let fatal = Fatal { message: unsafe { text(message) }, while_loading: LOADING.get() };
        LAST_WORD.get().inspect(|handler| handler(&fatal));
    }
    LAST_WORD.get_or_init(|| handler);
    // SAFETY: the callback is a plain function.
    unsafe { sys::ggml_set_abort_callback(Some(report)) };
}

pub fn install() {
    unsafe extern "C" fn receive(level: sys::ggml_log_level, line: *const c_char, _: *mut c_void) {
        // SAFETY: llama.cpp passes a valid string.
        let line = unsafe { text(line) };
        LISTENER.get().inspect(|listener| listener(&line));
        let _ = CAPTURED.try_with(|log| log.borrow_mut().iter_mut().for_each(|log| *log += &line));
        if level == sys::GGML_LOG_LEVEL_ERROR {
            // A line starts with the name of the function that wrote it.
            let cause = line.split_once(": ").map_or(line.as_str(), |(_, cause)| cause);
            let _ = ERRORS.try_with(|errors| errors.borrow_mut().push(cause.trim().to_owned()));
        }
    }
    // SAFETY: the callback is a plain function that uses no user data.
    unsafe { sys::llama_log_set(Some(receive), std::ptr::null_mut()) };
}

/// The first error logged on this thread since the last call. Later ones only repeat it.
pub fn take_errors() -> String {
    ERRORS.take().into_iter().next().unwrap_or_else(|| "llama.cpp gave no reason".into())
}

/// Runs a call, and returns what it logged too.
pub fn captured<T>(work: impl FnOnce() -> T) -> (T, String) {
    CAPTURED.set(Some(String::new()));
    (work(), CAPTURED.take().unwrap_or_default())
}

/// Runs a call that reads a user's file.
pub fn loading<T>(work: impl FnOnce() -> T) -> T {
    ERRORS.take();
    LOADING.set(true);
    let result = work();
    LOADING.set(false);
    result
}
