//! Counts the time in which the process runs. The clock goes on after Ctrl-Z, `scontrol suspend`
//! and the like, so a thread reads it often, and takes a long gap for a suspension.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(250);
/// Allows for a tick that comes late on a busy machine.
const LONGEST_GAP: Duration = Duration::from_secs(1);

pub struct Stopwatch(Arc<Mutex<Reading>>);

struct Reading {
    taken: Instant,
    awake: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        let reading = Reading { taken: Instant::now(), awake: Duration::ZERO };
        let reading = Arc::new(Mutex::new(reading));
        let watched = Arc::downgrade(&reading);
        std::thread::spawn(move || {
            while watched.upgrade().map(|reading| Self(reading).awake()).is_some() {
                std::thread::sleep(TICK);
            }
        });
        Self(reading)
    }

    pub fn awake(&self) -> Duration {
        self.0.lock().expect("a reading does not panic").advance(Instant::now())
    }
}

impl Reading {
    fn advance(&mut self, now: Instant) -> Duration {
        self.awake += (now - self.taken).min(LONGEST_GAP);
        self.taken = now;
        self.awake
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_without_a_tick_counts_as_a_second() {
        let start = Instant::now();
        let mut reading = Reading { taken: start, awake: Duration::ZERO };
        let awake = [250, 500, 3_600_500, 3_600_750]
            .map(|millis| reading.advance(start + Duration::from_millis(millis)).as_millis());
        assert_eq!(awake, [250, 500, 1500, 1750]);
    }
}
