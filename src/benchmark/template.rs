//! The wording of a prompt.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Style;
use crate::dataset::{Item, Items};

/// A prompt is the instruction, the shots and the question, with an empty line between them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Template {
    /// The system message of a chat prompt, and the first paragraph of a plain one.
    pub system: String,
    /// May hold `{subject}`, the subject's title, and `{labels}`, the classes.
    pub instruction: String,
    /// Takes its place for multi-select items. A sentence on how to answer follows it.
    #[serde(default)]
    pub multi_instruction: String,
    /// A question. Holds `{question}` and `{options}`, and ends with the cue for the letter.
    pub item: String,
    /// One line of `{options}`. Holds `{letter}` and `{text}`.
    pub option: String,
    /// Whether white space around a question is removed.
    pub trim: bool,
    pub drop: DropShots,
    /// What ends a written answer after a plain prompt, besides the start of another question.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stop: Vec<String>,
    /// Whether the model's chat template is used, where it has one, without being asked for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub chat: bool,
}

/// Which shot goes first when a prompt is longer than the context.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DropShots {
    First,
    Last,
    Longest,
}

/// Picks the wording for a subject.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    En,
    Zh,
}

impl Language {
    /// The language of most of the questions in these places.
    pub(super) fn of(items: &Items, places: Range<usize>) -> Self {
        let is_chinese = |item: &Item| {
            let characters =
                item.question.chars().filter(|c| ('\u{3400}'..='\u{9FFF}').contains(c));
            // Words, so that a formula does not outvote the sentence around it.
            let words = item.question.split(|c: char| !c.is_ascii_alphabetic() && c != '\\');
            characters.count() > words.filter(|word| word.len() > 1 && !word.contains('\\')).count()
        };
        let chinese = items.stream_in(places.clone()).filter(|item| is_chinese(item)).count();
        if 2 * chinese > places.len() { Self::Zh } else { Self::En }
    }
}

/// Changes to a [`Template`], from a benchmark file or from flags.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Wording {
    pub system: Option<String>,
    pub instruction: Option<String>,
    /// Unset, `instruction` serves multi-select items too.
    pub multi_instruction: Option<String>,
    pub template: Option<String>,
    pub option: Option<String>,
    pub trim: Option<bool>,
    pub drop: Option<DropShots>,
    pub stop: Option<Vec<String>>,
    pub chat: Option<bool>,
}

impl Template {
    /// Takes a benchmark's wording. Its instruction and template suit only the style that it has.
    pub(super) fn with_own(self, wordings: [&Wording; 2], is_own_style: bool) -> Self {
        let own = wordings.into_iter().fold(self.clone(), Self::with);
        if is_own_style {
            own
        } else {
            Self { instruction: self.instruction, item: self.item, ..own }
        }
    }

    pub(super) fn with(self, wording: &Wording) -> Self {
        let wording = wording.clone();
        let multi_instruction = wording.multi_instruction.or(wording.instruction.clone());
        Self {
            multi_instruction: multi_instruction.unwrap_or(self.multi_instruction),
            system: wording.system.unwrap_or(self.system),
            instruction: wording.instruction.unwrap_or(self.instruction),
            item: wording.template.unwrap_or(self.item),
            option: wording.option.unwrap_or(self.option),
            trim: wording.trim.unwrap_or(self.trim),
            drop: wording.drop.unwrap_or(self.drop),
            stop: wording.stop.unwrap_or(self.stop),
            chat: wording.chat.unwrap_or(self.chat),
        }
    }

    /// The wording for questions that come with none.
    pub fn standard(style: Style, language: Language) -> Self {
        let (instruction, item) = match (style, language) {
            (Style::Cloze | Style::Generate, Language::En) => ("", "Question: {question}\nAnswer:"),
            (Style::Cloze | Style::Generate, Language::Zh) => ("", "问题：{question}\n答案："),
            (Style::Labels, Language::En) => (
                "Classify each text with one of these labels: {labels}.",
                "Text: {question}\nLabel:",
            ),
            (Style::Labels, Language::Zh) => {
                ("请将每段文本归入以下类别之一：{labels}。", "文本：{question}\n类别：")
            }
            (_, Language::En) => (
                "The following are multiple choice questions (with answers).",
                "{question}\n{options}\nAnswer:",
            ),
            (_, Language::Zh) => {
                ("以下是单项选择题，请选出其中的正确答案。", "{question}\n{options}\n答案：")
            }
        };
        let multi_instruction = match language {
            Language::En => "Each of the following questions has one or more correct options.",
            Language::Zh => "以下是不定项选择题，每题有一个或多个正确选项。",
        };
        Self {
            system: String::new(),
            instruction: instruction.into(),
            multi_instruction: multi_instruction.into(),
            item: item.into(),
            option: "{letter}. {text}".into(),
            trim: true,
            drop: DropShots::Last,
            stop: Vec::new(),
            chat: style == Style::Generate,
        }
    }
}
