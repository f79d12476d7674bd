//! How a benchmark's items are put to the model and read off. `docs/methods.md` has the methods.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::checks::overlap::BleuTokenizer;
use crate::dataset::{Item, Items, OptionKind};

/// Whose probability is taken.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Style {
    /// Each option's letter, after the lettered options
    #[default]
    Letters,
    /// Each option's text, after the question alone
    Cloze,
    /// Each class's name, after the text to classify
    Labels,
    /// Every token of a text file
    Perplexity,
    /// None: the model writes its answer
    Generate,
}

/// How a written answer is marked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    /// The letters of the options that it names
    Letters,
    /// The same, read by GAOKAO-Bench's own rules
    Gaokao,
    /// Its final number
    Number,
    /// Its boxed result, in any equivalent form
    Math,
    /// The item's tests, run in a sandbox
    Code,
    /// Exact match, BLEU and ROUGE against the reference
    Overlap,
    /// Not at all: it is kept for `judge` and `rate`
    Judge,
}

impl Check {
    pub fn reads_letters(self) -> bool {
        matches!(self, Self::Letters | Self::Gaokao)
    }
}

/// What some items call for, found in one pass over them.
#[derive(Clone, Copy, Default)]
pub(super) struct Kinds {
    pub has_free_form: bool,
    pub has_multi: bool,
    has_more_than_labels: bool,
}

impl Kinds {
    pub fn of(items: &Items) -> Self {
        items.stream().fold(Self::default(), |seen, item| Self {
            has_free_form: seen.has_free_form || item.is_free_form(),
            has_multi: seen.has_multi || item.multi,
            has_more_than_labels: seen.has_more_than_labels
                || item.option_kind != OptionKind::Labels,
        })
    }

    pub fn style(self) -> Style {
        match self {
            Self { has_free_form: true, .. } => Style::Generate,
            Self { has_more_than_labels: true, .. } => Style::Letters,
            _ => Style::Labels,
        }
    }
}

/// How the probabilities of a multi-select item become a set of letters.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum MultiMethod {
    /// The letters that are nearly as likely as the likeliest
    Threshold,
    /// The likeliest whole answer
    Sets,
    /// The options to which yes is likelier than no
    #[default]
    YesNo,
}

/// What the log-probability of an option's text is divided by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Normalization {
    None,
    Characters,
    Bytes,
    Tokens,
}

/// As a selection, what is unset is the default. In a [`Benchmark`](super::Benchmark), it does
/// not apply, so that a setting without effect makes no other run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scoring {
    pub style: Option<Style>,
    pub normalization: Option<Normalization>,
    pub multi: Option<MultiMethod>,
    /// The share of the likeliest letter's probability that picks a letter. Unset, it is fitted.
    pub threshold: Option<f64>,
    /// The tokens of a text that the model sees at once.
    pub window: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// Whether the model reasons before it answers.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cot: bool,
    /// The most that the model may write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_tokens: Option<usize>,
    /// Unset, the likeliest token is always taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top_p: Option<f64>,
    /// Follows from the references.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bleu_tokenizer: Option<BleuTokenizer>,
}

impl Scoring {
    /// Whether the model writes any text: its answer, or its reasoning.
    pub fn generates(&self) -> bool {
        self.cot || self.style() == Style::Generate
    }

    pub fn style(&self) -> Style {
        self.style.unwrap_or_default()
    }

    /// Whether prompts list lettered options, be the letters then scored or written.
    pub fn lists_letters(&self) -> bool {
        self.style() == Style::Letters || self.check == Some(Check::Letters)
    }

    /// Whether tests or a judge mark the answers, so that an unmarked one says nothing of the data.
    pub fn needs_no_key(&self) -> bool {
        matches!(self.check, Some(Check::Code | Check::Judge))
    }

    /// Whether the text was generated elsewhere, under settings that are not known.
    pub fn is_imported(&self) -> bool {
        self.style() == Style::Generate && self.new_tokens.is_none()
    }

    /// The item's own id or, where one written text answers all its sub-questions, the whole's.
    pub fn prompt_id<'a>(&self, item: &'a Item) -> &'a str {
        if self.check == Some(Check::Gaokao) { item.whole_id() } else { &item.id }
    }

    /// Whether the likelihood of the item's reference is measured. After reasoning it would tell nothing.
    pub fn scores_reference(&self, item: &Item) -> bool {
        self.check == Some(Check::Overlap) && !self.cot && !item.texts().reference.is_empty()
    }

    /// The item's method, if it is multi-select.
    pub fn method(&self, item: &Item) -> Option<MultiMethod> {
        (item.multi && self.style() != Style::Generate).then(|| self.multi.unwrap_or_default())
    }

    /// Fills in the defaults that apply, given whether any item is multi-select, and unsets the rest.
    pub(super) fn settle(self, style: Style, has_multi: bool) -> Self {
        let implied = self.threshold.map(|_| MultiMethod::Threshold);
        let written = (style == Style::Generate).then_some(MultiMethod::Sets);
        let multi = has_multi.then(|| written.or(self.multi).or(implied).unwrap_or_default());
        let cot = self.cot && style != Style::Perplexity;
        let temperature = self.temperature.filter(|&heat| heat > 0.0 && (cot || written.is_some()));
        Self {
            style: Some(style),
            normalization: match style {
                Style::Cloze => self.normalization.or(Some(Normalization::Characters)),
                Style::Labels => self.normalization.or(Some(Normalization::None)),
                Style::Letters | Style::Perplexity | Style::Generate => None,
            },
            multi,
            threshold: self.threshold.filter(|_| multi == Some(MultiMethod::Threshold)),
            window: self.window.filter(|_| style == Style::Perplexity),
            check: self.check.filter(|_| written.is_some()),
            cot,
            new_tokens: self.new_tokens.filter(|_| cot || written.is_some()),
            temperature,
            top_p: self.top_p.filter(|&share| share < 1.0 && temperature.is_some()),
            bleu_tokenizer: None,
        }
    }
}
