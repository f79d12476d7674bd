//! The ways the process ends early: Ctrl-C, and a check that fails inside llama.cpp.

use std::fmt::Display;
use std::io::{self, Write, stderr};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use logitmark::engine::{self, Fatal};
use logitmark::error::BadInput;
use logitmark::shelf;
use signal_hook::consts::{SIGINT, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::exit;

pub const BAD_INPUT: u8 = 2;
pub const FAILURE: u8 = 3;
pub const INTERRUPTED: i32 = 130;

const HELD_ITEMS: &str = "LOGITMARK_HELD_ITEMS";

/// Ctrl-C reaches a parent and its child alike, and one message is enough.
static HAS_PARENT: AtomicBool = AtomicBool::new(false);

/// Like `eprintln!`, which panics when the reader has left, as `tee` has after Ctrl-C.
pub fn say(message: impl Display) {
    writeln!(stderr(), "{message}").ok();
}

pub fn prepare(verbose: bool) -> Result<()> {
    super::crash::explain_signals();
    super::crash::explain_lost_files();
    if let Some(count) = std::env::var_os(HELD_ITEMS).filter(|count| !count.is_empty()) {
        let invalid =
            |_| BadInput(format!("{HELD_ITEMS} is {count:?}: give a number, such as 16000"));
        shelf::hold_at_most(count.to_string_lossy().parse().map_err(invalid)?);
    }
    if verbose {
        engine::on_log(|line| drop(write!(stderr(), "{line}")));
    }
    engine::on_fatal(|Fatal { message, while_loading }| {
        let message = without_folder(message);
        if *while_loading {
            say(format!("error: llama.cpp cannot use this model file: {message}"));
            exit(BAD_INPUT.into());
        }
        say(format!("error: llama.cpp failed: {message}"));
        exit(FAILURE.into());
    });

    // A batch can take a minute, and everything on disk is safe against a kill: so stop at once.
    // Once caught, a limit on file size fails the write as a full disk does, and that is reported.
    let mut signals = Signals::new([SIGINT, SIGXFSZ])?;
    std::thread::spawn(move || {
        if signals.forever().any(|signal| signal == SIGINT) {
            interrupt();
        }
    });
    Ok(())
}

pub fn interrupt() -> ! {
    static ONCE: Once = Once::new();
    if !HAS_PARENT.load(Ordering::Relaxed) {
        let message = "interrupted; a run or a download carries on when the command is given again";
        ONCE.call_once(|| say(format!("\n{message}")));
    }
    exit(INTERRUPTED)
}

/// Ends this process with its parent, which holds our standard input open while it lives.
pub fn follow_parent() {
    HAS_PARENT.store(true, Ordering::Relaxed);
    std::thread::spawn(|| {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        interrupt()
    });
}

/// A failed check starts with its source file's path on the machine that built us.
fn without_folder(message: &str) -> &str {
    let place = message.split_once(": ").map_or("", |(place, _)| place);
    &message[place.rfind('/').map_or(0, |slash| slash + 1)..]
}
