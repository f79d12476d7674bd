//! Fills in a benchmark's template.

use anyhow::Result;

use super::answers::Words;
use super::writing::Reasoning;
use crate::benchmark::{DropShots, Language, MultiMethod, Scoring, Style, Template};
use crate::dataset::{Item, OptionKind, letter};
use crate::error::refuse;

/// A [`Template`], checked and cut where the model's turn begins.
pub struct Phrasing {
    pub style: Style,
    pub words: &'static Words,
    pub reasoning: &'static Reasoning,
    pub system: String,
    instruction: String,
    multi_instruction: String,
    question: String,
    /// The template's last line, such as `Answer:`.
    pub cue: String,
    /// Between the cue and the letter. A space belongs to the letter's token, never to the prompt.
    pub gap: &'static str,
    option: String,
    trim: bool,
    pub drop: DropShots,
    pub stop: Vec<String>,
}

impl Phrasing {
    /// In a chat, an answer that is no letter has no cue.
    pub fn new(
        template: &Template,
        scoring: Scoring,
        language: Language,
        is_chat: bool,
    ) -> Result<Self> {
        // Letters that are written follow the same prompt as letters that are scored.
        let style = if scoring.lists_letters() { Style::Letters } else { scoring.style() };
        let names = ["{question}", "{options}", "{subject}"];
        let (needed, allowed) =
            names.split_at(if scoring.style() == Style::Letters { 2 } else { 1 });
        check("template", &template.item, needed, allowed)?;
        check("option", &template.option, &["{letter}", "{text}"], &[])?;
        let text = template.item.trim_end_matches(' ');
        let ends = names.map(|name| text.rfind(name).map(|at| at + name.len()));
        let filled = ends.into_iter().flatten().max().unwrap_or(0);
        // An option's text may well carry on from the question itself.
        if filled == text.len() && scoring.style() != Style::Generate && style != Style::Cloze {
            refuse!("the template must end with a cue for the answer, such as \"\\nAnswer:\"");
        }
        let (question, cue) =
            text.split_at(text[filled..].rfind('\n').map_or(filled, |at| filled + at + 1));
        let is_spaced = text.len() < template.item.len()
            || cue.ends_with(|c: char| c.is_ascii_alphanumeric() || ":.?".contains(c))
            || (filled == text.len() && language == Language::En);
        let cue = if is_chat && style == Style::Generate { "" } else { cue };
        let is_spaced = match style {
            Style::Generate => is_spaced && !cue.is_empty(),
            // The letter follows the conclusion, and not the cue.
            _ if scoring.cot => language == Language::En,
            _ => is_spaced,
        };
        Ok(Self {
            style,
            reasoning: Reasoning::of(language),
            stop: template.stop.clone(),
            words: Words::of(language),
            system: template.system.clone(),
            instruction: template.instruction.clone(),
            multi_instruction: template.multi_instruction.clone(),
            question: question.into(),
            cue: cue.into(),
            gap: if is_spaced { " " } else { "" },
            option: template.option.clone(),
            trim: template.trim,
            drop: template.drop,
        })
    }

    pub fn instruction(&self, item: &Item, method: Option<MultiMethod>, subject: &str) -> String {
        let pattern = if method.is_some() { &self.multi_instruction } else { &self.instruction };
        let labels = item.options.join(self.words.between_labels);
        let mut text = String::new();
        fill(&mut text, pattern, &[("{subject}", subject), ("{labels}", &labels)]);
        let how = match method {
            None => return text,
            Some(MultiMethod::Threshold) => self.words.any_order,
            Some(MultiMethod::Sets) => self.words.in_order,
            Some(MultiMethod::YesNo) => self.words.yes_or_no,
        };
        [&*text, if text.is_empty() { "" } else { self.words.between_sentences }, how].concat()
    }

    /// The question and its options, up to the cue.
    pub fn question(&self, item: &Item, subject: &str) -> String {
        let options = (0..item.options.len()).filter_map(|option| self.option(item, option));
        let options = options.collect::<Vec<_>>().join("\n");
        let question = if self.trim { item.question.trim() } else { &item.question };
        let mut text = String::with_capacity(self.question.len() + question.len() + options.len());
        let values = [("{question}", question), ("{options}", &options), ("{subject}", subject)];
        if options.is_empty() {
            fill(&mut text, &self.question.replace("\n{options}", ""), &values);
        } else {
            fill(&mut text, &self.question, &values);
        }
        text
    }

    /// What every question begins with, such as `Question:`.
    pub fn heading(&self) -> &str {
        self.question.split('{').next().unwrap_or_default().trim()
    }

    /// What the line of the first option begins with, such as `A. `.
    pub fn first_label(&self) -> String {
        self.option.split("{text}").next().unwrap_or_default().replace("{letter}", "A")
    }

    /// The option's line, unless the question shows its options itself.
    pub fn option(&self, item: &Item, option: usize) -> Option<String> {
        (item.option_kind != OptionKind::InQuestion).then(|| {
            let (mut line, letter) = (String::new(), letter(option).to_string());
            let values = [("{letter}", &*letter), ("{text}", &item.options[option])];
            fill(&mut line, &self.option, &values);
            line
        })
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
