//! Fills in a benchmark's template.

use std::fmt::Display;

use anyhow::Result;

use crate::benchmark::{DropShots, Template};
use crate::dataset::{Item, letter};
use crate::error::refuse;

/// A [`Template`], checked and cut where the model's turn begins.
pub struct Phrasing {
    pub system: String,
    instruction: String,
    question: String,
    /// The template's last line, such as `Answer:`.
    pub cue: String,
    /// Between the cue and the letter. A space belongs to the letter's token, never to the prompt.
    gap: &'static str,
    option: String,
    trim: bool,
    pub drop: DropShots,
}

impl Phrasing {
    pub fn new(template: &Template) -> Result<Self> {
        check("template", &template.item, &["{question}", "{options}"], &["{subject}"])?;
        check("option", &template.option, &["{letter}", "{text}"], &[])?;
        let text = template.item.trim_end_matches(' ');
        let ends = ["{question}", "{options}", "{subject}"]
            .map(|name| text.rfind(name).map(|at| at + name.len()));
        let filled = ends.into_iter().flatten().max().unwrap_or(0);
        if filled == text.len() {
            refuse!("the template must end with a cue for the letter, such as \"\\nAnswer:\"");
        }
        let (question, cue) =
            text.split_at(text[filled..].rfind('\n').map_or(filled, |at| filled + at + 1));
        let is_spaced = text.len() < template.item.len()
            || cue.ends_with(|c: char| c.is_ascii_alphanumeric() || ":.?".contains(c));
        Ok(Self {
            system: template.system.clone(),
            instruction: template.instruction.clone(),
            question: question.into(),
            cue: cue.into(),
            gap: if is_spaced { " " } else { "" },
            option: template.option.clone(),
            trim: template.trim,
            drop: template.drop,
        })
    }

    pub fn instruction(&self, subject: &str) -> String {
        self.instruction.replace("{subject}", subject)
    }

    /// The question and its options, up to the cue.
    pub fn question(&self, item: &Item, subject: &str) -> String {
        let mut options = String::new();
        for (index, text) in item.options.iter().enumerate() {
            options.extend((index > 0).then_some('\n'));
            let letter = letter(index).to_string();
            fill(&mut options, &self.option, &[("{letter}", &letter), ("{text}", text)]);
        }
        let question = if self.trim { item.question.trim() } else { &item.question };
        let mut text = String::with_capacity(self.question.len() + question.len() + options.len());
        let values = [("{question}", question), ("{options}", &options), ("{subject}", subject)];
        fill(&mut text, &self.question, &values);
        text
    }

    /// What follows the cue to give this answer.
    pub fn continuation(&self, letters: impl Display) -> String {
        format!("{}{letters}", self.gap)
    }
}

/// One pass, so that a placeholder inside a value stays text.
fn fill(out: &mut String, pattern: &str, values: &[(&str, &str)]) {
    let mut rest = pattern;
    while let Some(at) = rest.find('{') {
        let found = values.iter().find(|(name, _)| rest[at..].starts_with(name));
        let (name, value) = found.unwrap_or(&("{", "{"));
        out.extend([&rest[..at], value]);
        rest = &rest[at + name.len()..];
    }
    out.push_str(rest);
}

/// A misspelt placeholder would otherwise be shown to the model as it is.
fn check(what: &str, pattern: &str, needed: &[&str], allowed: &[&str]) -> Result<()> {
    if let Some(name) = needed.iter().find(|name| !pattern.contains(**name)) {
        refuse!("the prompt's {what} {pattern:?} lacks {name}");
    }
    for (at, _) in pattern.match_indices('{') {
        let Some(length) = pattern[at + 1..].find(|c: char| !c.is_ascii_alphabetic()) else {
            continue;
        };
        let Some(name) =
            pattern.get(at..at + length + 2).filter(|name| length > 0 && name.ends_with('}'))
        else {
            continue;
        };
        if !needed.contains(&name) && !allowed.contains(&name) {
            refuse!(
                "the prompt's {what} has {name}; it takes {}",
                [needed, allowed].concat().join(", ")
            );
        }
    }
    Ok(())
}

/// The texts that are not empty, with an empty line between them.
pub fn paragraphs(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut joined = String::new();
    for text in texts.into_iter().filter(|text| !text.as_ref().is_empty()) {
        joined.extend([if joined.is_empty() { "" } else { "\n\n" }, text.as_ref()]);
    }
    joined
}
