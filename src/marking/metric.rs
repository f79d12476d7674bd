//! The metrics that are means over items, and each item's share in them.

use std::f64::consts::LN_2;

use super::{Outcome, bleu_shares, is_right, likeliest_option, repeats};
use crate::benchmark::{Check, Normalization, Style};
use crate::checks::sandbox::pass_at_k;
use crate::dataset::Item;
use crate::record::{Likelihood, Manifest, Run};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Metric {
    Accuracy,
    /// In a cyclic run, the accuracy in the first order alone.
    FirstOrder,
    /// In a cyclic run, the share of items that are right in every order.
    Circular,
    /// Points earned over points possible.
    Points,
    /// The accuracy of option texts under this normalization, whichever the run's own is.
    Normalized(Normalization),
    // These six are of multi-select items, and the first of written answers too.
    ExactMatch,
    Jaccard,
    Precision,
    Recall,
    /// Letters picked that are not in the key.
    FalsePicks,
    /// How far the count of letters picked is from the key's.
    CountError,
    /// Its items' values are in nats a token: see [`Metric::of_mean`].
    Perplexity,
    BitsPerByte,
    /// Of the whole corpus, so its items' values depend on one another: see [`values`].
    Bleu,
    Rouge1,
    Rouge2,
    RougeL,
    BertScore,
    /// The chance that some of so many samples of code pass.
    PassAt(usize),
}

const PASS_AT: [(usize, &str); 5] =
    [(1, "pass@1"), (2, "pass@2"), (5, "pass@5"), (10, "pass@10"), (100, "pass@100")];

/// One item's share in a metric, which is the mean of `value` weighted by `weight`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ItemValue<'a> {
    pub item: &'a Item,
    /// Items that share it are parts of one, and no independent evidence.
    pub whole: &'a str,
    pub value: f64,
    /// Points possible, a passage's tokens, or 1.
    pub weight: f64,
}

/// The values of the run's scored items, in order, without those that the metric does not apply to.
/// Each is the item's mean over seeds and orders.
pub fn values<'a>(run: &'a Run, metric: Metric) -> Vec<ItemValue<'a>> {
    let valued = |all: Vec<Outcome<'a>>| Some((metric.mean(&all, &run.manifest)?, all));
    let (mut values, outcomes): (Vec<_>, Vec<_>) =
        repeats(run).into_iter().filter_map(valued).unzip();
    if metric == Metric::Bleu {
        let counts = |all: &Vec<Outcome>| Vec::from_iter(all.iter().map(|one| one.mark.bleu()));
        let shares = bleu_shares(&Vec::from_iter(outcomes.iter().map(counts)));
        values.iter_mut().zip(shares).for_each(|(one, share)| one.value = share);
    }
    values
}

impl Metric {
    pub const NORMALIZED: [Self; 4] = [
        Self::Normalized(Normalization::None),
        Self::Normalized(Normalization::Characters),
        Self::Normalized(Normalization::Bytes),
        Self::Normalized(Normalization::Tokens),
    ];
    pub const OF_SETS: [Self; 6] = [
        Self::ExactMatch,
        Self::Jaccard,
        Self::Precision,
        Self::Recall,
        Self::FalsePicks,
        Self::CountError,
    ];
    pub const OF_ORDERS: [Self; 2] = [Self::FirstOrder, Self::Circular];
    pub const OF_TEXTS: [Self; 2] = [Self::Perplexity, Self::BitsPerByte];
    pub const OF_OVERLAP: [Self; 5] =
        [Self::Bleu, Self::Rouge1, Self::Rouge2, Self::RougeL, Self::BertScore];

    pub fn all() -> impl Iterator<Item = Self> {
        let plain = [Self::Accuracy, Self::Points].into_iter().chain(Self::OF_ORDERS);
        let written = Self::OF_OVERLAP.into_iter().chain(PASS_AT.map(|(k, _)| Self::PassAt(k)));
        plain.chain(Self::NORMALIZED).chain(Self::OF_SETS).chain(written).chain(Self::OF_TEXTS)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|metric| metric.name() == name)
    }

    /// The figure that the run's report leads with.
    pub fn headline(run: &Run) -> Self {
        if run.manifest.text.is_some() {
            Self::Perplexity
        } else if run.manifest.benchmark.scoring.check == Some(Check::Overlap) {
            Self::RougeL
        } else if run.items.stream().any(|item| item.points.is_some()) {
            Self::Points
        } else {
            Self::Accuracy
        }
    }

    /// Its key in a report's `metrics`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Accuracy => "accuracy",
            Self::FirstOrder => "accuracy_first_order",
            Self::Circular => "accuracy_circular",
            Self::Points => "points",
            Self::Normalized(Normalization::None) => "accuracy_unnormalized",
            Self::Normalized(Normalization::Characters) => "accuracy_per_character",
            Self::Normalized(Normalization::Bytes) => "accuracy_per_byte",
            Self::Normalized(Normalization::Tokens) => "accuracy_per_token",
            Self::ExactMatch => "exact_match",
            Self::Jaccard => "jaccard",
            Self::Precision => "precision",
            Self::Recall => "recall",
            Self::FalsePicks => "false_picks",
            Self::CountError => "count_error",
            Self::Perplexity => "perplexity",
            Self::BitsPerByte => "bits_per_byte",
            Self::Bleu => "bleu",
            Self::Rouge1 => "rouge1",
            Self::Rouge2 => "rouge2",
            Self::RougeL => "rougeL",
            Self::BertScore => "bertscore",
            Self::PassAt(k) => {
                PASS_AT.iter().find(|(known, _)| *known == k).map_or("pass@k", |found| found.1)
            }
        }
    }

    /// A fraction is better when higher, and every other metric when lower.
    pub fn is_fraction(self) -> bool {
        !matches!(self, Self::FalsePicks | Self::CountError | Self::Perplexity | Self::BitsPerByte)
    }

    /// The metric, given the weighted mean of its items' values.
    pub fn of_mean(self, mean: f64) -> f64 {
        if self == Self::Perplexity { mean.exp().min(f64::MAX) } else { mean }
    }

    /// Whether it is averaged as the benchmark says. The others are micro averages.
    pub fn is_accuracy(self) -> bool {
        matches!(self, Self::Accuracy | Self::FirstOrder | Self::Circular | Self::Normalized(_))
    }

    /// Whether each seed gives a figure of its own. pass@k takes several seeds' samples together.
    pub fn is_by_seed(self) -> bool {
        !matches!(self, Self::PassAt(2..))
    }

    /// An item's share, given its outcomes in one or more seeds, each with all its orders.
    pub fn mean<'a>(self, outcomes: &[Outcome<'a>], manifest: &Manifest) -> Option<ItemValue<'a>> {
        let first = self.value(outcomes.first()?, manifest)?;
        if let Self::PassAt(k) = self {
            let passed = outcomes.iter().filter(|one| one.mark.right == Some(true)).count();
            return Some(ItemValue { value: pass_at_k(outcomes.len(), passed, k)?, ..first });
        }
        if outcomes.len() == 1 {
            return Some(first);
        }
        let of_seed = |orders: &[Outcome]| {
            let mut values = orders.iter().filter_map(|one| Some(self.value(one, manifest)?.value));
            match self {
                Self::FirstOrder => values.next().unwrap_or_default(),
                Self::Circular => values.product(),
                _ => values.sum::<f64>() / orders.len() as f64,
            }
        };
        let seeds = outcomes.chunk_by(|a, b| a.record.seed == b.record.seed);
        Some(ItemValue {
            value: seeds.clone().map(of_seed).sum::<f64>() / seeds.count() as f64,
            ..first
        })
    }

    /// The outcome's share, if the metric applies to it.
    pub fn value<'a>(self, outcome: &Outcome<'a>, manifest: &Manifest) -> Option<ItemValue<'a>> {
        let Outcome { item, record, mark } = outcome;
        let share = |value, weight| Some(ItemValue { item, whole: item.whole_id(), value, weight });
        if let Some(text) = manifest.text {
            let tokens = record.tokens[0] as f64;
            let nats = -record.logprobs[0] / tokens;
            return match self {
                Self::Perplexity => share(nats, tokens),
                Self::BitsPerByte => {
                    share(nats / LN_2 * text.tokens as f64 / text.bytes as f64, tokens)
                }
                _ => None,
            };
        }
        let right = f64::from(mark.right?);
        if item.is_free_form() {
            let response = record.response.as_ref()?;
            let rouge = mark.overlap.as_ref().map(|overlap| overlap.rouge);
            let value = match self {
                Self::Accuracy => right,
                Self::ExactMatch | Self::Bleu => rouge.and(Some(right))?,
                Self::Rouge1 => rouge?.rouge1,
                Self::Rouge2 => rouge?.rouge2,
                Self::RougeL => rouge?.rouge_l,
                Self::BertScore => response.bertscore?,
                Self::PassAt(_) => response.passed.map(f64::from)?,
                Self::Perplexity => {
                    let Likelihood { logprob, tokens } = response.reference?;
                    return share(-logprob / tokens as f64, tokens as f64);
                }
                _ => return None,
            };
            return share(value, 1.0);
        }
        let key = item.answer.as_ref()?;
        let hits = mark.prediction.chars().filter(|&picked| key.contains(picked)).count() as f64;
        let (picked, keyed) = (mark.prediction.len() as f64, key.len() as f64);
        let value = match self {
            Self::Accuracy => right,
            Self::FirstOrder | Self::Circular => {
                manifest.variation.design.cyclic.then_some(right)?
            }
            Self::Points => {
                let points = item.points.filter(|&points| points > 0.0)?;
                let partial =
                    item.partial_points.filter(|_| hits == picked && hits > 0.0).unwrap_or(0.0);
                return share(right.max(partial / points), points);
            }
            Self::Normalized(by) if manifest.benchmark.scoring.style() == Style::Cloze => {
                f64::from(is_right(item, &likeliest_option(item, record, Some(by)).0)?)
            }
            _ if !item.multi => return None,
            Self::ExactMatch => right,
            Self::Jaccard => hits / (picked + keyed - hits),
            Self::Precision => hits / picked.max(1.0),
            Self::Recall => hits / keyed,
            Self::FalsePicks => picked - hits,
            Self::CountError => (picked - keyed).abs(),
            _ => return None,
        };
        share(value, 1.0)
    }
}
