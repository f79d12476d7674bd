//! The ways the process ends early: Ctrl-C, and a check that fails inside llama.cpp.

use anyhow::Result;
use logitmark::engine::{self, Fatal};
use signal_hook::consts::SIGINT;
use signal_hook::iterator::Signals;
use signal_hook::low_level::exit;

pub const BAD_INPUT: u8 = 2;
pub const FAILURE: u8 = 3;
const INTERRUPTED: i32 = 130;

pub fn prepare(verbose: bool) -> Result<()> {
    if verbose {
        engine::on_log(|line| eprint!("{line}"));
    }
    engine::on_fatal(|Fatal { message, while_loading }| {
        if *while_loading {
            eprintln!("error: llama.cpp cannot use this model file: {message}");
            exit(BAD_INPUT.into());
        }
        eprintln!("error: llama.cpp failed: {message}");
        exit(FAILURE.into());
    });

    // A batch can take a minute, and everything on disk is safe against a kill: so stop at once.
    let mut signals = Signals::new([SIGINT])?;
    std::thread::spawn(move || {
        if signals.forever().next().is_some() {
            eprintln!(
                "\ninterrupted; a run or a download carries on when the command is given again"
            );
            exit(INTERRUPTED);
        }
    });
    Ok(())
}
