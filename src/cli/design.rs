//! The flags that put each item in more than one prompt, and those that stop a run early.

use std::time::Duration;

use clap::{Args, ValueEnum, value_parser};
use logitmark::benchmark::design::{Correction, Design, Factor, MOST_SEEDS};
use logitmark::run::Stop;

#[derive(Args)]
#[command(next_help_heading = "Seeds and option order")]
pub struct DesignArgs {
    /// Use this seed's prompts; 0 is the benchmark's own
    #[arg(long, value_name = "S", conflicts_with = "seeds", group = "seeded")]
    seed: Option<u64>,
    /// Sweep seeds 0 to N-1; a higher N later extends the run
    #[arg(long, value_name = "N", group = "seeded")]
    #[arg(value_parser = value_parser!(u64).range(1..=MOST_SEEDS as u64))]
    seeds: Option<u64>,
    /// What a seed changes [default: shots,options]
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "seeded")]
    vary: Vec<Factor>,
    /// Another split that seeds may draw shots from, such as val
    #[arg(long, value_name = "SPLIT", requires = "seeded")]
    pool: Option<String>,
    /// Put each item in several orders of its options
    #[arg(long)]
    orders: Option<Orders>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Orders {
    /// Every rotation: ABCD, BCDA, CDAB, DABC
    Cyclic,
}

impl DesignArgs {
    pub fn design(&self) -> Design {
        Design {
            seed: self.seed.unwrap_or(0),
            seeds: self.seeds.unwrap_or(1) as usize,
            vary: (!self.vary.is_empty()).then(|| self.vary.iter().copied().collect()),
            pool: self.pool.clone(),
            cyclic: self.orders.is_some(),
            ..Design::default()
        }
    }
}

/// Those that only `run` has.
#[derive(Args)]
pub struct EffortArgs {
    /// Also report the score corrected for the model's liking for some letters
    #[arg(
        long,
        value_name = "A,B",
        value_delimiter = ',',
        help_heading = "Seeds and option order"
    )]
    #[arg(conflicts_with_all = ["precision", "time_limit"])]
    pub debias: Vec<Correction>,
    /// Score only a sample, large enough for an interval this far to each side, such as 0.02
    #[arg(long, value_name = "FRACTION", value_parser = precision, help_heading = "Stopping early")]
    precision: Option<f64>,
    /// Score only the sample that fits in this time, such as 90s, 10m or 1h30m
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = "Stopping early")]
    time_limit: Option<Duration>,
}

impl EffortArgs {
    pub fn stop(&self, confidence: f64) -> Stop {
        Stop { precision: self.precision.map(|reach| (reach, confidence)), time: self.time_limit }
    }
}

fn precision(text: &str) -> Result<f64, &'static str> {
    let reach = text.parse().ok().filter(|&reach| 0.0 < reach && reach < 0.5);
    reach.ok_or("give a fraction above 0 and below 0.5, such as 0.02 for two points")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let part = |part: &str| {
        let mut units = [("s", 1.0), ("m", 60.0), ("h", 3600.0)].into_iter();
        units.find_map(|(unit, seconds)| {
            let count: f64 = part.strip_suffix(unit)?.trim().parse().ok()?;
            (count >= 0.0).then_some(count * seconds)
        })
    };
    let seconds: Option<f64> = text.split_inclusive(char::is_alphabetic).map(part).sum();
    let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero())
        .ok_or("give a time with its unit, such as 90s, 10m or 1h30m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_needs_its_units() {
        for (text, seconds) in [("90s", 90.0), ("10m", 600.0), ("1h30m", 5400.0), ("0.5s", 0.5)] {
            assert_eq!(duration(text), Ok(Duration::from_secs_f64(seconds)));
        }
        for text in ["", "10", "0s", "-1m", "1h-5m", "5ms", "m", "1e99h", "十分"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
