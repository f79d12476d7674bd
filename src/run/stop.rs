//! Stops a run early, after a sample whose size no answer has a say in.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::plan::{Costs, Task};
use crate::benchmark::{Check, Loaded};
use crate::error::refuse;
use crate::record::{Frame, Manifest};

/// A round may cost this many times the rounds before it, whose speed it is planned by.
const GROWTH: f64 = 8.0;
/// The share of the time left that a round is planned to take. The rest allows for error.
const PLANNED_SHARE: f64 = 0.8;

/// Where a run ends before its last item. With both limits, the one that comes first holds.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Stop {
    /// The most that the interval may reach to each side, and its confidence level.
    pub precision: Option<(f64, f64)>,
    pub time: Option<Duration>,
}

impl Stop {
    pub fn is_early(&self) -> bool {
        *self != Self::default()
    }

    /// Refuses data of which a sample would tell nothing.
    pub fn check(&self, data: &Loaded) -> Result<()> {
        let name = &data.benchmark.name;
        if self.time.is_some() && data.shard.is_some() {
            refuse!(
                "--time-limit would give each shard another sample: use --precision with --shard"
            );
        }
        if self.is_early() && data.text.is_some() {
            refuse!("{name} is a text, which is not sampled: --limit takes its first windows");
        }
        if self.is_early() && data.items.stream().all(|item| !item.is_solved()) {
            refuse!("{name} has no keys, so a sample has no score: --limit takes its first items");
        }
        if self.is_early() && data.benchmark.scoring.check == Some(Check::Judge) {
            refuse!(
                "{name} is left to a judge, so a sample has no score: --limit takes its first items"
            );
        }
        Ok(())
    }
}

/// Hands out a run's tasks in rounds. After each, the items scored are a sample.
///
/// A round keeps the tasks' order, so its items share their prefixes.
pub(super) struct Rounds<'a> {
    pending: Vec<Task<'a>>,
    /// For each item, the size of the first sample that has it.
    sizes: Vec<u32>,
    costs: Costs,
    /// The size of the sample that is the whole run.
    whole: usize,
    target: usize,
    reached: usize,
    /// A shard knows nothing of the sample beyond its target.
    most_known: usize,
    deadline: Option<(Instant, Duration)>,
    /// The cost of the rounds so far, and when the first began.
    spent: Option<(u64, Instant)>,
}

impl<'a> Rounds<'a> {
    pub fn new(
        pending: Vec<Task<'a>>,
        costs: Costs,
        (data, manifest): (&Loaded, &Manifest),
        stop: Stop,
        start: Instant,
    ) -> Self {
        let (mut sizes, mut whole, mut target) = (vec![1; data.items.len()], 1, 1);
        if stop.is_early() {
            let frame = Frame::new(&data.items, manifest);
            let order = frame.order();
            whole = order.len();
            // Items without a key come with the last.
            sizes.fill(whole as u32);
            order.into_iter().zip(1..).for_each(|(places, size)| sizes[places].fill(size));
            let size_for = |(reach, confidence)| frame.survey().size_for(reach, confidence);
            target = stop.precision.map_or(whole, size_for);
        }
        let deadline = stop.time.map(|limit| (start, limit));
        let most_known = if data.shard.is_some() { target } else { whole };
        let (reached, spent) = (0, None);
        let rounds =
            Self { pending, sizes, costs, whole, target, reached, most_known, deadline, spent };
        Self { reached: rounds.size_without_pending(), ..rounds }
    }

    /// Of the first sample that has the task's item.
    fn size(&self, task: &Task) -> usize {
        self.sizes[task.place()] as usize
    }

    fn size_without_pending(&self) -> usize {
        self.pending.iter().map(|task| self.size(task) - 1).min().unwrap_or(self.whole)
    }

    /// The tasks that are to be scored, if the time allows.
    pub fn tasks(&self) -> impl Iterator<Item = &Task<'a>> {
        self.pending.iter().filter(|task| self.size(task) <= self.target)
    }

    /// The size of the sample that the rounds handed out make, unless it is none or the whole.
    pub fn sample(&self) -> Option<usize> {
        Some(self.reached.min(self.most_known)).filter(|&size| 0 < size && size < self.whole)
    }

    /// Call it as soon as the round before is scored.
    pub fn next(&mut self) -> Option<Vec<Task<'a>>> {
        let size = match (self.deadline, self.spent) {
            (None, _) => self.target,
            // One item shows the speed.
            (Some(_), None) => self.target.min(self.reached + 1),
            (Some((start, limit)), Some((cost, since))) => {
                let left = limit.saturating_sub(start.elapsed());
                let (fitting, planned) = budgets(cost, since.elapsed(), left);
                let one_more = self.affordable(fitting).min(self.reached + 1);
                self.affordable(planned).max(one_more)
            }
        };
        if size <= self.reached {
            return None;
        }
        let round = if size < self.whole {
            self.pending.extract_if(.., |task| self.sizes[task.place()] as usize <= size).collect()
        } else {
            std::mem::take(&mut self.pending)
        };
        self.reached = self.size_without_pending();
        self.spent.get_or_insert((0, Instant::now())).0 += self.costs.total(&round);
        Some(round)
    }

    /// The largest sample that a round of this cost reaches.
    fn affordable(&self, budget: u64) -> usize {
        let mut tasks: Vec<_> = self.pending.iter().collect();
        tasks.sort_by_key(|task| self.size(task));
        let (mut costs, mut cost) = (self.costs.clone(), 0);
        let too_dear = tasks.into_iter().find(|task| {
            cost += costs.charge(task);
            cost > budget
        });
        too_dear.map_or(self.whole, |task| self.size(task) - 1).min(self.target)
    }
}

/// The cost that the time left has room for, and how much of it the next round may take.
fn budgets(spent: u64, taken: Duration, left: Duration) -> (u64, u64) {
    let fitting = spent as f64 * PLANNED_SHARE * left.div_duration_f64(taken);
    (fitting as u64, fitting.min(GROWTH * spent as f64) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_fits_the_time_left_and_grows_by_steps() {
        let seconds = Duration::from_secs;
        assert_eq!(budgets(1000, seconds(10), seconds(500)), (40_000, 8000));
        assert_eq!(budgets(1000, seconds(10), seconds(20)), (1600, 1600));
        assert_eq!(budgets(1000, seconds(10), seconds(0)), (0, 0));
    }
}
