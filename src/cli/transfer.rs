//! Shows downloads and conversions on standard error.

use std::cell::RefCell;
use std::io::{IsTerminal, stderr};
use std::time::Duration;

use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};
use logitmark::hub::Event;

use super::process::say;

/// A log gets no line for a smaller step, as one dataset can be hundreds of little files.
const LOGGED_BYTES: u64 = 1_000_000;

/// A bar for each step on a terminal, and a line for each large step elsewhere.
pub fn display() -> impl Fn(Event) {
    let bar = RefCell::new(ProgressBar::hidden());
    move |event| match event {
        Event::Start { label, total } if stderr().is_terminal() => {
            bar.replace(start(label, total));
        }
        Event::Start { label, total: None } => say(label),
        Event::Start { label, total: Some(total) } => {
            if total >= LOGGED_BYTES {
                say(format!("{label} ({})", DecimalBytes(total)));
            }
        }
        Event::Advance { done } => {
            let bar = bar.borrow();
            let is_first = bar.position() == 0;
            bar.set_position(done);
            // What an earlier attempt downloaded must not count as speed.
            if is_first {
                bar.reset_eta();
            }
        }
        Event::End => bar.borrow().finish_and_clear(),
        Event::Notice(text) => bar.borrow().suspend(|| say(text)),
    }
}

fn start(label: String, total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (
            ProgressBar::new(total),
            "{wide_msg} {bar:20} {decimal_bytes}/{decimal_total_bytes}, {eta} left",
        ),
        None => (ProgressBar::new_spinner(), "{spinner} {msg} ({elapsed})"),
    };
    let style = ProgressStyle::with_template(template).expect("the template is well formed");
    let bar = bar.with_style(style).with_message(label);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}
