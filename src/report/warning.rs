//! Reasons to doubt a score, each with advice.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Display};

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::Report;
use super::classes::label;
use super::wording::{count, number, percent, printable};
use crate::benchmark::{Check, Scoring, Style};
use crate::dataset::{Item, OptionKind};
use crate::engine::Ending;
use crate::marking::{Miss, Outcome};
use crate::record::{Run, SAMPLES_FILE};

pub(crate) const LEAST_LETTER_MASS: f64 = 0.5;
/// One letter is suspect from this share of the answers, unless the keys lean nearly as far.
const ONE_LETTER_SHARE: f64 = 0.8;
const ONE_LETTER_EXCESS: f64 = 0.25;
const ONE_LETTER_LEAST_ITEMS: usize = 10;
const MOST_IDS_IN_MESSAGE: usize = 3;

/// Where a warning has `items`, they are ids.
#[derive(Debug, Clone, PartialEq)]
pub enum Warning {
    Partial { scored: usize, planned: usize },
    Shard { names: String },
    Sampled { scored: usize, planned: usize },
    UnfinishedSeeds { finished: usize, planned: usize },
    UnfinishedCorrection,
    Unmarked { items: usize },
    NotAboveChance { chance: f64 },
    LowLetterMass { mass: f64, chat: bool },
    OneLetter { letter: String, share: f64 },
    TiedLogits { items: Vec<String> },
    ShotsDropped { items: Vec<String>, shots: usize },
    DuplicateOptions { items: Vec<String> },
    AddedTokens { items: Vec<String> },
    MissingResponses { found: usize, planned: usize },
    CodeNotRun { items: usize },
    CutOff { items: Vec<String>, is_reasoning: bool },
    Unparsed { items: Vec<String> },
}

/// What single answers give cause to warn of. The lists are of ids.
#[derive(Default)]
pub(super) struct Signs {
    tied: Vec<String>,
    shortened: Vec<String>,
    shots_dropped: usize,
    duplicate_options: Vec<String>,
    added_tokens: Vec<String>,
    cut_off: Vec<String>,
    unparsed: Vec<String>,
    untested: usize,
    letters: Letters,
}

/// How often each set of letters is predicted and is the key, as shown.
#[derive(Default)]
struct Letters {
    predictions: BTreeMap<String, usize>,
    keys: BTreeMap<String, usize>,
    is_reordered: bool,
    /// Its classes, if it has any, name the letters.
    first: Option<Item>,
}

impl Signs {
    /// The outcomes of one item.
    pub fn add(&mut self, outcomes: &[Outcome], scoring: Scoring) {
        let any = |applies: fn(&Outcome) -> bool| outcomes.iter().any(applies);
        let note = |ids: &mut Vec<String>, applies| {
            ids.extend(any(applies).then(|| outcomes[0].item.id.clone()));
        };
        note(&mut self.tied, |one| one.mark.tied);
        note(&mut self.shortened, |one| one.record.shots_dropped > 0);
        note(&mut self.duplicate_options, repeats_an_option);
        note(&mut self.added_tokens, |one| one.record.added_tokens > 0);
        note(&mut self.cut_off, |one| {
            one.record.response.as_ref().is_some_and(|text| text.ending == Ending::CutOff)
        });
        note(&mut self.unparsed, |one| one.mark.miss == Some(Miss::Unparsed));
        self.shots_dropped += outcomes.iter().map(|one| one.record.shots_dropped).sum::<usize>();
        self.untested +=
            usize::from(scoring.check == Some(Check::Code) && any(|one| one.mark.right.is_none()));
        if scoring.check.is_none_or(Check::reads_letters) {
            outcomes.iter().for_each(|outcome| self.letters.add(outcome));
        }
    }
}

pub(super) fn find(report: &Report, run: &Run, signs: Signs) -> Vec<Warning> {
    let any = |ids: Vec<String>| (!ids.is_empty()).then_some(ids);
    let (scored, planned) = (report.items, report.planned_items);
    let scoring = report.scoring;
    let needs_no_keys = report.text.is_some() || scoring.needs_no_key();
    let unmarked = if needs_no_keys { 0 } else { scored - report.marked_items };
    let (shots, is_reasoning) = (signs.shots_dropped, scoring.style() != Style::Generate);
    let low_mass = report.letter_mass.filter(|&mass| mass < LEAST_LETTER_MASS);
    let (finished, seeds) = (run.extent.seeds, run.manifest.variation.design.seeds);
    let partial = match report.sampled {
        true => Some(Warning::Sampled { scored, planned }),
        false if scored < planned && scoring.is_imported() => {
            Some(Warning::MissingResponses { found: scored, planned })
        }
        false => (scored < planned).then_some(Warning::Partial { scored, planned }),
    };
    let is_shard = !report.complete && !run.manifest.shards.is_empty();
    let partial =
        is_shard.then(|| Warning::Shard { names: run.manifest.shard_names() }).or(partial);
    let lacks_seeds = finished < seeds && (report.sampled || scored == planned);
    let lacks_correction = !report.complete && partial.is_none() && !lacks_seeds;
    let accuracy = report.metrics.get("accuracy");
    let warnings = [
        partial,
        lacks_seeds.then_some(Warning::UnfinishedSeeds { finished, planned: seeds }),
        lacks_correction.then_some(Warning::UnfinishedCorrection),
        (unmarked > 0).then_some(Warning::Unmarked { items: unmarked }),
        (report.chance.filter(|&chance| accuracy.is_some_and(|found| found.low <= chance)))
            .map(|chance| Warning::NotAboveChance { chance }),
        low_mass.map(|mass| Warning::LowLetterMass { mass, chat: report.chat }),
        signs.letters.warning().filter(|_| report.text.is_none()),
        any(signs.tied).map(|items| Warning::TiedLogits { items }),
        any(signs.shortened).map(|items| Warning::ShotsDropped { items, shots }),
        any(signs.duplicate_options).map(|items| Warning::DuplicateOptions { items }),
        any(signs.added_tokens).map(|items| Warning::AddedTokens { items }),
        (signs.untested > 0).then_some(Warning::CodeNotRun { items: signs.untested }),
        any(signs.cut_off).map(|items| Warning::CutOff { items, is_reasoning }),
        any(signs.unparsed).map(|items| Warning::Unparsed { items }),
    ];
    warnings.into_iter().flatten().collect()
}

impl Letters {
    fn add(&mut self, &Outcome { item, record, ref mark }: &Outcome) {
        *self.predictions.entry(record.shown(&mark.prediction).collect()).or_default() += 1;
        if let Some(key) = &item.answer {
            *self.keys.entry(record.shown(key).collect()).or_default() += 1;
        }
        self.is_reordered |= !record.order.as_bytes().is_sorted();
        self.first.get_or_insert_with(|| item.clone());
    }

    fn warning(&self) -> Option<Warning> {
        let (letter, &predicted) = self.predictions.iter().max_by_key(|&(_, count)| count)?;
        let answers: usize = self.predictions.values().sum();
        let keyed = self.keys.get(letter).copied().unwrap_or(0);
        let [share, key_share] = [predicted, keyed].map(|count| count as f64 / answers as f64);
        let is_suspect = !letter.is_empty()
            && answers >= ONE_LETTER_LEAST_ITEMS
            && share >= ONE_LETTER_SHARE
            && share - key_share >= ONE_LETTER_EXCESS;
        let letter =
            label(self.first.as_ref()?, letter).filter(|_| !self.is_reordered).unwrap_or(letter);
        is_suspect.then(|| Warning::OneLetter { letter: printable(letter), share })
    }
}

pub(crate) fn repeats_an_option(outcome: &Outcome) -> bool {
    let mut seen = HashSet::new();
    outcome.item.option_kind == OptionKind::Listed
        && !outcome.item.options.iter().all(|option| seen.insert(option.trim()))
}

impl Warning {
    /// The name that scripts match on.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Partial { .. }
            | Self::Shard { .. }
            | Self::Sampled { .. }
            | Self::UnfinishedSeeds { .. }
            | Self::MissingResponses { .. }
            | Self::UnfinishedCorrection => "partial",
            Self::CodeNotRun { .. } => "code_not_run",
            Self::CutOff { .. } => "cut_off",
            Self::Unparsed { .. } => "unparsed",
            Self::Unmarked { .. } => "unmarked_items",
            Self::NotAboveChance { .. } => "not_above_chance",
            Self::LowLetterMass { .. } => "low_letter_mass",
            Self::OneLetter { .. } => "one_letter",
            Self::TiedLogits { .. } => "tied_logits",
            Self::ShotsDropped { .. } => "shots_dropped",
            Self::DuplicateOptions { .. } => "duplicate_options",
            Self::AddedTokens { .. } => "added_tokens",
        }
    }

    /// The ids of the items at fault, if the warning is about single items.
    pub fn items(&self) -> &[String] {
        match self {
            Self::TiedLogits { items }
            | Self::ShotsDropped { items, .. }
            | Self::DuplicateOptions { items }
            | Self::CutOff { items, .. }
            | Self::Unparsed { items }
            | Self::AddedTokens { items } => items,
            _ => &[],
        }
    }

    /// Such as `2 items (law/3, law/8)`.
    fn named_items(&self) -> String {
        let items = self.items();
        let named = &items[..items.len().min(MOST_IDS_IN_MESSAGE)];
        let more = if named.len() < items.len() { ", ..." } else { "" };
        format!("{} ({}{more})", count(items.len(), "item"), printable(&named.join(", ")))
    }
}

impl Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items = self.named_items();
        match self {
            Self::Partial { scored, planned } => write!(
                f,
                "The run is partial, at {} of {}, and these are no fair sample of the rest. The \
                 command that began it finishes it.",
                number(*scored),
                count(*planned, "item")
            ),
            Self::Shard { names } => write!(
                f,
                "This is only shard {names}, which is no fair sample of the run. `logitmark merge` \
                 joins it with the others."
            ),
            Self::Sampled { scored, planned } => write!(
                f,
                "The run is partial: a random sample of {} of {}, from which the score on them all \
                 is estimated. The command carries on with a finer --precision, more time, or \
                 neither.",
                number(*scored),
                count(*planned, "item")
            ),
            Self::UnfinishedSeeds { finished, planned } => write!(
                f,
                "The run is partial, at {finished} of {planned} seeds, and the figures are of the \
                 finished ones. The command that asked for the seeds finishes it."
            ),
            Self::UnfinishedCorrection => write!(
                f,
                "The run is partial, as --debias has more to score. The command that asked for it \
                 finishes it."
            ),
            Self::MissingResponses { found, planned } => write!(
                f,
                "The run is partial: the responses cover {} of {}, and no figure counts the rest.",
                number(*found),
                count(*planned, "item")
            ),
            Self::CodeNotRun { items } => write!(
                f,
                "There was no sandbox, so the code of {} was not run. It is in the run's \
                 {SAMPLES_FILE}, for HumanEval's own scorer or for `mark` on Linux with bubblewrap.",
                count(*items, "item")
            ),
            Self::CutOff { is_reasoning, .. } => write!(
                f,
                "The model reached the length limit in {items}{}. Give it more --new-tokens, unless \
                 it only repeats itself.",
                if *is_reasoning { ", and answered after unfinished reasoning" } else { "" }
            ),
            Self::Unparsed { .. } => write!(
                f,
                "No answer could be read from the text of {items}, and none was guessed. Shots or an \
                 instruction can show the model how to give one."
            ),
            Self::Unmarked { items } => write!(
                f,
                "The data has no key for {}, which no accuracy counts. The predictions are in the \
                 run's records.jsonl.",
                count(*items, "item")
            ),
            Self::NotAboveChance { chance } => write!(
                f,
                "The score is not clearly above chance, which is {}. Either the model cannot \
                 answer these questions in this form, or the items are too few to tell.",
                percent(*chance)
            ),
            Self::LowLetterMass { mass, chat } => write!(
                f,
                "The letters hold only {} of the next token's probability, so the model would \
                 rather write something else. Try more --shots, or {}.",
                percent(*mass),
                if *chat { "leave out --chat" } else { "--chat for an instruction-tuned model" }
            ),
            Self::OneLetter { letter, share } => write!(
                f,
                "{} of the answers are {letter}, so the score mostly shows how often that is the \
                 key. Try more --shots or a larger model.",
                percent(*share)
            ),
            Self::TiedLogits { .. } => write!(
                f,
                "The likeliest answers tie exactly in {items}, and the first was taken. More than \
                 a rare tie points to a damaged model file."
            ),
            Self::ShotsDropped { shots, .. } => write!(
                f,
                "To fit the context, {items} lost {} in all. Use a longer context, or fewer \
                 --shots to treat all items alike.",
                count(*shots, "shot")
            ),
            Self::DuplicateOptions { .. } => write!(
                f,
                "Two options have the same text in {items}. Only the key's letter counts as \
                 right, so check the data."
            ),
            Self::AddedTokens { .. } => write!(
                f,
                "The tokenizer read text as one of the model's added tokens, such as <think>, in \
                 the prompts of {items}. The model may take it as markup, so check that text."
            ),
        }
    }
}

impl Serialize for Warning {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("kind", self.kind())?;
        map.serialize_entry("message", &self.to_string())?;
        if !self.items().is_empty() {
            map.serialize_entry("items", self.items())?;
        }
        map.end()
    }
}
