//! The flags that say whose probabilities are taken, and how they become an answer.

use clap::{Args, value_parser};
use logitmark::benchmark::{MultiMethod, Normalization, Scoring, Style};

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
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|&share| 0.0 < share && share <= 1.0);
    share.ok_or("give a fraction above 0 and up to 1, such as 0.3")
}

impl ScoringArgs {
    pub fn scoring(&self) -> Scoring {
        Scoring {
            style: self.style,
            normalization: self.normalize,
            multi: self.multi,
            threshold: self.multi_threshold,
            window: self.window.map(|tokens| tokens as usize),
            ..Scoring::default()
        }
    }
}
