//! The wording of a prompt.

use serde::{Deserialize, Serialize};

/// A prompt is the instruction, the shots and the question, with an empty line between them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Template {
    /// The system message of a chat prompt, and the first paragraph of a plain one.
    pub system: String,
    /// May hold `{subject}`, the subject's title.
    pub instruction: String,
    /// A question. Holds `{question}` and `{options}`, and ends with the cue for the letter.
    pub item: String,
    /// One line of `{options}`. Holds `{letter}` and `{text}`.
    pub option: String,
    /// Whether white space around a question is removed.
    pub trim: bool,
    pub drop: DropShots,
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
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    #[default]
    En,
    Zh,
}

impl Template {
    /// The wording for questions that come with none.
    pub fn standard(language: Language) -> Self {
        let (instruction, item) = match language {
            Language::En => (
                "The following are multiple choice questions (with answers).",
                "{question}\n{options}\nAnswer:",
            ),
            Language::Zh => {
                ("以下是单项选择题，请选出其中的正确答案。", "{question}\n{options}\n答案：")
            }
        };
        Self {
            system: String::new(),
            instruction: instruction.into(),
            item: item.into(),
            option: "{letter}. {text}".into(),
            trim: true,
            drop: DropShots::Last,
        }
    }
}
