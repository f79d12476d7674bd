//! Shows a run's progress on standard error.

use std::time::{Duration, Instant};

use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use logitmark::judge;
use logitmark::run::{Amount, Event};

use super::process::say;
use super::stopwatch::Stopwatch;

/// Where there is no terminal, the pause between lines starts short and doubles up to the longest.
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

/// A batch can end deep in a prefix that no result has paid for yet, which misleads at first.
const BATCHES_BEFORE_ESTIMATE: usize = 3;

/// A bar on a terminal, and an occasional line elsewhere.
pub fn display() -> impl FnMut(Event) {
    let mut progress = None;
    move |event| match event {
        Event::Started { directory, done, pending, shortened, repeats, time } => {
            let [before, left, all] = [done, pending.items, done + pending.items].map(count);
            let directory = directory.display();
            let unit = if repeats { "prompts" } else { "items" };
            let most = if time.is_some() { "up to " } else { "" };
            if pending.items == 0 {
                return say(format!("Already scored: {directory}"));
            } else if done == 0 {
                say(format!("Scoring {most}{all} {unit} into {directory}"));
            } else {
                say(format!(
                    "Resuming {directory}: {before} {unit} are scored, {most}{left} are left"
                ));
            }
            if shortened > 0 {
                say(format!("{} {unit} lose shots to fit the context", count(shortened)));
            }
            progress = Some(Progress::new(done, pending, unit, time));
        }
        Event::Note(note) => say(note),
        Event::Scored(amount) => progress.iter_mut().for_each(|progress| progress.advance(amount)),
    }
}

/// The same for a judge.
pub fn judging() -> impl FnMut(judge::Event) {
    let mut progress = None;
    move |event| match event {
        judge::Event::Started { file, done, pending } => {
            let [before, left] = [done, pending.items].map(count);
            say(format!("Judging into {}: {before} requests done, {left} left", file.display()));
            progress = (pending.items > 0).then(|| Progress::new(done, pending, "requests", None));
        }
        judge::Event::Asked(amount) => progress.iter_mut().for_each(|it| it.advance(amount)),
    }
}

fn count(items: usize) -> HumanCount {
    HumanCount(items as u64)
}

struct Progress {
    bar: ProgressBar,
    start: Instant,
    stopwatch: Stopwatch,
    next_line: Duration,
    done_before: usize,
    pending: Amount,
    scored: Amount,
    batches: usize,
    unit: &'static str,
    limit: Duration,
}

impl Progress {
    fn new(
        done_before: usize,
        pending: Amount,
        unit: &'static str,
        limit: Option<Duration>,
    ) -> Self {
        let style = ProgressStyle::with_template("{elapsed_precise} {bar:20} {wide_msg}");
        let bar = ProgressBar::new(pending.cost)
            .with_style(style.expect("the template is well formed"))
            .with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_secs(1));
        let (start, scored) = (Instant::now(), Amount::default());
        let progress = Self {
            bar,
            start,
            stopwatch: Stopwatch::start(),
            next_line: FIRST_PAUSE,
            done_before,
            pending,
            scored,
            batches: 0,
            unit,
            limit: limit.unwrap_or(Duration::MAX),
        };
        progress.bar.set_message(progress.status(Duration::ZERO, Duration::ZERO));
        progress
    }

    fn advance(&mut self, amount: Amount) {
        if amount.items == 0 {
            return;
        }
        self.batches += 1;
        self.scored.items += amount.items;
        self.scored.cost += amount.cost;
        let elapsed = self.start.elapsed();
        self.bar.set_position(self.scored.cost);
        self.bar.set_message(self.status(self.stopwatch.awake(), elapsed));
        if self.bar.is_hidden() && elapsed >= self.next_line && self.scored != self.pending {
            say(self.bar.message());
            self.next_line = elapsed + elapsed.min(LONGEST_PAUSE);
        }
    }

    /// The time left is at this command's mean speed while awake: what was scored before took none
    /// of its time. A time limit runs out during a suspension too.
    fn status(&self, awake: Duration, elapsed: Duration) -> String {
        let [done, all] =
            [self.scored, self.pending].map(|part| count(self.done_before + part.items));
        let unit = self.unit;
        if self.batches < BATCHES_BEFORE_ESTIMATE {
            return format!("{done} of {all} {unit}");
        }
        let left =
            self.pending.cost.saturating_sub(self.scored.cost) as f64 / self.scored.cost as f64;
        let left = awake.mul_f64(left).min(self.limit.saturating_sub(elapsed));
        format!("{done} of {all} {unit}, about {} left", HumanDuration(left))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_left_follows_cost_and_ignores_earlier_work() {
        let mut progress = Progress::new(900, Amount { items: 100, cost: 1000 }, "items", None);
        progress.advance(Amount { items: 30, cost: 100 });
        let [minute, hour] = [60, 3600].map(Duration::from_secs);
        assert_eq!(progress.status(minute, minute), "930 of 1,000 items");
        (0..2).for_each(|_| progress.advance(Amount { items: 10, cost: 50 }));
        assert_eq!(progress.status(minute, hour), "950 of 1,000 items, about 4 minutes left");
        progress.limit = hour + 2 * minute;
        assert_eq!(progress.status(minute, hour), "950 of 1,000 items, about 2 minutes left");
    }
}
