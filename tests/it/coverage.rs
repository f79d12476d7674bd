//! Seeded simulations of every interval's coverage, and of the tests' false alarms.

use logitmark::stats::{Estimate, Intervals, Survey, Tally, Unit};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

const SIZES: [usize; 3] = [25, 200, 1346];
const ALPHA: f64 = 0.05;

/// One simulated exam.
struct Exam {
    random: ChaCha8Rng,
    intervals: Intervals,
    /// Each subject's size and true accuracy.
    subjects: Vec<(usize, f64)>,
    centre: f64,
    items: usize,
    is_macro: bool,
}

impl Exam {
    fn new(items: usize, is_macro: bool, seed: u64) -> Self {
        let sizes: Vec<usize> = match items {
            25 => vec![4, 8, 13],
            200 => vec![5, 10, 15, 20, 25, 30, 40, 55],
            _ => (12..38).chain(14..39).chain([59]).collect(),
        };
        assert_eq!(sizes.iter().sum::<usize>(), items);
        let (random, centre) = (ChaCha8Rng::seed_from_u64(seed), 0.2 + 0.1 * (seed % 8) as f64);
        let intervals = Intervals { resamples: 1000, seed, ..Intervals::default() };
        let mut exam = Self { random, intervals, subjects: Vec::new(), centre, items, is_macro };
        exam.subjects = sizes.into_iter().map(|size| (size, exam.near(centre, 0.2))).collect();
        exam
    }

    /// A probability whose mean is `centre`.
    fn near(&mut self, centre: f64, spread: f64) -> f64 {
        centre + spread.min(centre).min(1.0 - centre) * self.random.random_range(-1.0..1.0)
    }

    fn mark(&mut self, chance: f64) -> f64 {
        f64::from(self.random.random_bool(chance))
    }

    /// Of one item in a subject of this size.
    fn weight(&self, size: usize) -> f64 {
        if self.is_macro { 1.0 / size as f64 } else { 1.0 }
    }

    fn average(&self, of: impl Fn(f64) -> f64) -> f64 {
        let subject = |&(size, accuracy): &(usize, f64)| {
            let weight = size as f64 * self.weight(size);
            Unit { sum: weight * of(accuracy), weight }
        };
        Unit::total(self.subjects.iter().map(subject)).mean()
    }

    /// Cuts each subject into units of 1 to `most_parts` items, and has `sum` mark each.
    fn units(
        &mut self,
        most_parts: usize,
        mut sum: impl FnMut(&mut Self, f64, usize) -> f64,
    ) -> Vec<Vec<Unit>> {
        let subjects = self.subjects.clone();
        let subject = |(size, accuracy): (usize, f64)| {
            let (mut units, mut left, weight) = (Vec::new(), size, self.weight(size));
            while left > 0 {
                let parts = self.random.random_range(1..=most_parts).min(left);
                let sum = weight * sum(self, accuracy, parts);
                units.push(Unit { sum, weight: weight * parts as f64 });
                left -= parts;
            }
            units
        };
        subjects.into_iter().map(subject).collect()
    }

    /// Half of the time, all the parts of a unit share one result.
    fn together(&mut self, parts: usize, mut one: impl FnMut(&mut Self) -> f64) -> f64 {
        match self.random.random() {
            true => parts as f64 * one(self),
            false => (0..parts).map(|_| one(self)).sum(),
        }
    }

    /// Differences where the runs disagree on `flips` of the items at 50%, `falls` of them down.
    fn flips(&mut self, most_parts: usize, flips: f64, falls: f64) -> (Vec<Vec<Unit>>, f64) {
        let rate = |accuracy: f64| flips * 4.0 * accuracy * (1.0 - accuracy);
        let changes = self.units(most_parts, |exam, accuracy, parts| {
            exam.together(parts, |exam| exam.mark(rate(accuracy)) * (1.0 - 2.0 * exam.mark(falls)))
        });
        (changes, self.average(|accuracy| rate(accuracy) * (1.0 - 2.0 * falls)))
    }
}

fn holds(estimate: Option<Estimate>, truth: f64) -> bool {
    estimate.is_some_and(|found| found.low - 1e-12 <= truth && truth <= found.high + 1e-12)
}

fn single(mut exam: Exam) -> bool {
    let tally = |(size, accuracy): (usize, f64)| Tally {
        items: size as u64,
        right: (0..size).map(|_| u64::from(exam.random.random_bool(accuracy))).sum(),
    };
    let tallies: Vec<Tally> = exam.subjects.iter().copied().map(tally).collect();
    let average = if exam.is_macro { Intervals::macro_average } else { Intervals::micro };
    holds(average(&exam.intervals, &tallies), exam.average(|accuracy| accuracy))
}

fn clustered(mut exam: Exam) -> bool {
    let units =
        exam.units(4, |exam, accuracy, parts| exam.together(parts, |exam| exam.mark(accuracy)));
    holds(exam.intervals.weighted_mean(&units, 1.0), exam.average(|accuracy| accuracy))
}

fn paired(mut exam: Exam, most_parts: usize, flips: f64, falls: f64) -> bool {
    let (changes, truth) = exam.flips(most_parts, flips, falls);
    holds(exam.intervals.difference(&changes, 1.0), truth)
}

/// Five seeds. Each redraws 30% of the answers, with a luck of its own of up to `luck`.
fn swept(mut exam: Exam, luck: f64) -> bool {
    let usual = exam.units(1, |exam, accuracy, _| exam.mark(accuracy));
    let seed = |_| {
        let luck = luck * exam.random.random_range(-1.0..1.0);
        let redrawn = exam.units(1, |exam, accuracy, _| {
            exam.mark(accuracy + luck * accuracy.min(1.0 - accuracy))
        });
        let mut mixed = usual.clone();
        for (unit, redrawn) in mixed.iter_mut().flatten().zip(redrawn.iter().flatten()) {
            *unit = if exam.random.random_bool(0.3) { *redrawn } else { *unit };
        }
        mixed
    };
    let seeds: Vec<_> = (0..5).map(seed).collect();
    let sweep = exam.intervals.sweep(&seeds, 1.0);
    holds(sweep.map(|sweep| sweep.mean), exam.average(|accuracy| accuracy))
}

/// The exam's count of items, taken from a benchmark of 2,052 in 27 subjects of 11 to 141.
fn stopped(mut exam: Exam) -> bool {
    exam.subjects = (0..27).map(|at| (11 + 5 * at, exam.near(exam.centre, 0.2))).collect();
    let all = exam.units(1, |exam, accuracy, _| exam.mark(accuracy));
    let subject = |units: &Vec<Unit>| (units.len(), Unit::total(units.iter().copied()).weight);
    let survey = Survey::new(&all.iter().map(subject).collect::<Vec<_>>(), exam.random.random());
    let mut seen = vec![Vec::new(); all.len()];
    for &(subject, at) in &survey.order()[..exam.items] {
        seen[subject].push(all[subject][at]);
    }
    holds(survey.estimate(&seen, 1.0, &exam.intervals), Unit::total(all.concat()).mean())
}

/// Whether two equal runs are called different or, by the gate's one-sided rule, worse.
fn alarm(mut exam: Exam, most_parts: usize, flips: f64, is_gate: bool) -> bool {
    let (changes, _) = exam.flips(most_parts, flips, 0.5);
    let p_value = exam.intervals.significance(&changes).p_value;
    let is_worse = Unit::total(changes.concat()).sum < 0.0;
    if is_gate { is_worse && p_value / 2.0 <= ALPHA } else { p_value <= ALPHA }
}

type Design = (&'static str, bool, fn(Exam) -> bool);

const INTERVALS: [Design; 13] = [
    ("Micro", false, single),
    ("Macro", true, single),
    ("Clustered", false, clustered),
    ("Paired, micro", false, |exam| paired(exam, 1, 0.25, 0.6)),
    ("Paired, macro", true, |exam| paired(exam, 1, 0.25, 0.6)),
    ("Paired, clustered", false, |exam| paired(exam, 4, 0.25, 0.6)),
    ("Paired, rare flips, micro", false, |exam| paired(exam, 1, 0.015, 0.8)),
    ("Paired, rare flips, macro", true, |exam| paired(exam, 1, 0.015, 0.8)),
    ("Swept, micro", false, |exam| swept(exam, 0.3)),
    ("Swept, macro", true, |exam| swept(exam, 0.3)),
    ("Swept, seeds that matter much", false, |exam| swept(exam, 1.0)),
    ("Stopped early, micro", false, stopped),
    ("Stopped early, macro", true, stopped),
];

const ALARMS: [Design; 7] = [
    ("Two-sided, micro", false, |exam| alarm(exam, 1, 0.25, false)),
    ("Two-sided, macro", true, |exam| alarm(exam, 1, 0.25, false)),
    ("Two-sided, clustered", false, |exam| alarm(exam, 4, 0.25, false)),
    ("Gate, micro", false, |exam| alarm(exam, 1, 0.25, true)),
    ("Gate, macro", true, |exam| alarm(exam, 1, 0.25, true)),
    ("Gate, clustered", false, |exam| alarm(exam, 4, 0.25, true)),
    ("Gate, rare flips", false, |exam| alarm(exam, 1, 0.015, true)),
];

/// Prints the design's row, and gives its share of the exams at each size.
fn row<const N: usize>(design: Design, sizes: [usize; N], exams: u64) -> [f64; N] {
    let (name, is_macro, trial) = design;
    let shares = sizes.map(|items| {
        let hits =
            (0..exams).into_par_iter().filter(|&seed| trial(Exam::new(items, is_macro, seed)));
        hits.count() as f64 / exams as f64
    });
    println!("| {name} | {} |", shares.map(|share| format!("{:.1}%", 100.0 * share)).join(" | "));
    shares
}

/// An exact test may use all of alpha, so the count may pass it by its own sampling error.
fn allowed_alarms(exams: u64) -> f64 {
    ALPHA + 2.5 * (ALPHA * (1.0 - ALPHA) / exams as f64).sqrt()
}

/// With `--nocapture`, these two print the tables in `docs/statistics.md`.
#[test]
#[ignore = "needs a minute of an optimized build"]
fn the_full_simulation_of_coverage() {
    const EXAMS: u64 = 2400;
    let coverage = INTERVALS.map(|design| row(design, SIZES, EXAMS));
    assert!(coverage.as_flattened().iter().all(|&share| share >= 0.93));
    assert!(coverage.iter().all(|[.., largest]| *largest <= 0.975));
}

#[test]
#[ignore = "needs an optimized build"]
fn the_full_simulation_of_false_alarms() {
    const EXAMS: u64 = 2400;
    let alarms = ALARMS.map(|design| row(design, SIZES, EXAMS));
    assert!(alarms.as_flattened().iter().all(|&share| share <= allowed_alarms(EXAMS)));
}

#[test]
fn small_exams_are_covered_and_raise_few_alarms() {
    const EXAMS: u64 = 160;
    assert!(INTERVALS.iter().all(|&design| row(design, [25], EXAMS)[0] >= 0.9));
    assert!(ALARMS.iter().all(|&design| row(design, [25], EXAMS)[0] <= allowed_alarms(EXAMS)));
}
