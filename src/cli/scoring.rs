//! The flags that say whose probabilities are taken, and how they become an answer.

use clap::{Args, value_parser};
use logitmark::benchmark::{Check, MultiMethod, Normalization, Scoring, Style};

pub const GENERATING: &str = "Generating";

#[derive(Args)]
#[command(next_help_heading = "Scoring")]
pub struct ScoringArgs {
    /// Whose probability is taken [default: what the data calls for]
    #[arg(long)]
    style: Option<Style>,
    /// What a text's log-probability is divided by [default: characters for cloze, none for labels]
    #[arg(long, value_name = "BY")]
    normalize: Option<Normalization>,
    /// How multi-select items are answered [default: yes-no]
    #[arg(long, value_name = "METHOD")]
    multi: Option<MultiMethod>,
    /// For the threshold method, the share of the likeliest letter's probability that picks a letter
    /// [default: fitted on dev items]
    #[arg(long, value_name = "FRACTION", value_parser = fraction)]
    multi_threshold: Option<f64>,
    /// For perplexity, the tokens that the model sees at once [default: 512]
    #[arg(long, value_name = "TOKENS", value_parser = value_parser!(u32).range(4..))]
    window: Option<u32>,
    /// Let the model reason before it answers; a thinking model thinks in its own way, with --chat
    #[arg(long, help_heading = GENERATING)]
    cot: bool,
    /// How a written answer is marked [default: the benchmark's, or what the data calls for]
    #[arg(long, help_heading = GENERATING)]
    check: Option<Check>,
    /// The most that the model may write [default: the benchmark's, or 512]
    #[arg(long, alias = "max-tokens", alias = "max-new-tokens", value_name = "N")]
    #[arg(value_parser = value_parser!(u32).range(1..), help_heading = GENERATING)]
    new_tokens: Option<u32>,
    /// Draw tokens at random, anew for each seed [default: 0, the likeliest token]
    #[arg(long, value_name = "T", value_parser = temperature, help_heading = GENERATING)]
    temperature: Option<f64>,
    /// Draw only from the likeliest tokens that hold this much probability
    #[arg(long, value_name = "FRACTION", value_parser = fraction, requires = "temperature")]
    #[arg(help_heading = GENERATING)]
    top_p: Option<f64>,
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|&share| 0.0 < share && share <= 1.0);
    share.ok_or("give a fraction above 0 and up to 1, such as 0.3")
}

fn temperature(text: &str) -> Result<f64, &'static str> {
    let heat = text.parse().ok().filter(|heat| (0.0..=100.0).contains(heat));
    heat.ok_or("give a number from 0 to 100, such as 0.8")
}

impl ScoringArgs {
    pub fn scoring(&self) -> Scoring {
        Scoring {
            style: self.style,
            normalization: self.normalize,
            multi: self.multi,
            threshold: self.multi_threshold,
            window: self.window.map(|tokens| tokens as usize),
            check: self.check,
            cot: self.cot,
            new_tokens: self.new_tokens.map(|tokens| tokens as usize),
            temperature: self.temperature,
            top_p: self.top_p,
            bleu_tokenizer: None,
        }
    }
}
