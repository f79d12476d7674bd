//! Last words for the failures that would end the process with none. A run on disk is safe at any
//! moment, so all that is left to do is to name the cause.
#![allow(unsafe_code)]

use libc::{SIGABRT, SIGBUS, SIGILL, c_int};
use logitmark::shelf::Lost;
use signal_hook::low_level::exit;

use super::process::{FAILURE, say};

/// Any other panic is a fault of the program's, and keeps its message.
pub fn explain_lost_files() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.payload().downcast_ref::<Lost>() {
        Some(lost) => {
            say(format!("error: {lost}"));
            exit(FAILURE.into())
        }
        None => usual(panic),
    }));
}

pub fn explain_signals() {
    for signal in [SIGABRT, SIGBUS, SIGILL] {
        // SAFETY: the handler only makes calls that are safe in one.
        unsafe { libc::signal(signal, last_words as *const () as libc::sighandler_t) };
    }
}

extern "C" fn last_words(signal: c_int) {
    let message = match signal {
        // Rust and C++ both end this way when an allocation fails.
        SIGABRT => {
            "error: cannot go on, most likely for lack of memory. A smaller quantization, \
             --batch-tokens or --context takes less\n"
        }
        SIGBUS => "error: a model's file was cut short, or its disk failed, while it was in use\n",
        _ => {
            "error: this CPU lacks an instruction that the program was built with. On x86-64 \
             that takes AVX2\n"
        }
    };
    // SAFETY: the text is static, and neither call takes a lock or allocates.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(FAILURE.into());
    }
}
