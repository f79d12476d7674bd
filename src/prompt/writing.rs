//! The prompts after which the model writes: its answer, or its reasoning before the letters.

use std::borrow::Cow;

use anyhow::Result;

use super::Prompter;
use super::phrasing::Phrasing;
use crate::benchmark::{Check, Language, MultiMethod, Scoring, Style, Template};
use crate::dataset::{Exchange, Item};
use crate::engine::{Generation, Request, Scorer};
use crate::record::Response;

/// For the conclusion, and as reasoning that is read again may make more tokens than it had.
const SPARE_TOKENS: usize = 32;

/// The words around reasoning. The Chinese ones are C-Eval's.
pub struct Reasoning {
    pub lead: &'static str,
    /// Follows the lead in the question, but not in a shot, whose explanation begins with it.
    start: &'static str,
    pub conclusion: &'static str,
    full_stop: &'static str,
    /// How a model that goes on to another question ends this one.
    other_conclusions: &'static [&'static str],
}

impl Reasoning {
    pub fn of(language: Language) -> &'static Self {
        match language {
            Language::En => &Self {
                lead: "Let's think step by step.",
                start: "",
                conclusion: "So the answer is",
                full_stop: ".",
                other_conclusions: &["The answer is", "the answer is", "The correct answer is"],
            },
            Language::Zh => &Self {
                lead: "让我们一步一步思考，\n",
                start: "1.",
                conclusion: "所以答案是",
                full_stop: "。",
                other_conclusions: &["答案是", "答案为", "故选"],
            },
        }
    }
}

/// In a chat, a free-form question is the user's whole message, with no cue for the answer.
pub fn for_chat(template: &Template, scoring: Scoring, language: Language) -> Cow<'_, Template> {
    let mut template = Cow::Borrowed(template);
    if scoring.style() != Style::Generate {
        return template;
    }
    if template.item == Template::standard(Style::Generate, language).item {
        template.to_mut().item = "{question}".into();
    }
    if scoring.check == Some(Check::Code) && template.instruction.is_empty() {
        template.to_mut().instruction = match language {
            Language::En => "Complete this Python code. Give all of it in one code block.",
            Language::Zh => "请补全这段 Python 代码，并把完整的代码写在一个代码块中。",
        }
        .into();
    }
    template
}

impl Phrasing {
    /// An earlier turn of a conversation, as the question and the answer of a shot.
    pub fn exchange(&self, past: &Exchange, subject: &str) -> (String, String) {
        let asked = Item { question: past.user.clone(), ..Item::default() };
        (self.question(&asked, subject), [&self.cue, self.gap, &past.assistant].concat())
    }

    /// The opening, carried on to where the reasoning begins.
    fn leading(&self, opening: &str) -> String {
        let is_spaced = opening.ends_with(|c: char| c.is_ascii_graphic());
        [opening, if is_spaced { " " } else { "" }, self.reasoning.lead].concat()
    }

    /// What stands between the reasoning and the continuations. Yes and no have their own question.
    fn conclusion(&self, method: Option<MultiMethod>) -> &'static str {
        if method == Some(MultiMethod::YesNo) { "" } else { self.reasoning.conclusion }
    }

    /// A shot's answer, with its explanation before the `solution`.
    pub fn explained(&self, shot: &Item, method: Option<MultiMethod>, solution: &str) -> String {
        let (lead, conclusion) =
            (self.leading(&self.opening(shot, method)), self.conclusion(method));
        let end = if conclusion.is_empty() { "" } else { self.reasoning.full_stop };
        format!("{lead}{}{}\n{conclusion}{solution}{end}", self.gap, shot.texts().explanation)
    }
}

impl Prompter {
    /// The user's last turn, and what opens the model's.
    pub(super) fn last_turn(
        &self,
        question: String,
        opening: String,
        phrasing: &Phrasing,
        shots: usize,
    ) -> (String, String) {
        let has_worked_shots = self.scoring.style() == Style::Generate && shots > 0;
        if self.thinks {
            (question + &opening, String::new())
        } else if !self.scoring.cot || has_worked_shots || self.scoring.check == Some(Check::Code) {
            (question, opening)
        } else {
            (question, phrasing.leading(&opening) + phrasing.reasoning.start)
        }
    }

    /// What the model is to write after the item's prompt, with the likeliest tokens.
    pub fn generation(&self, item: &Item, shots_kept: usize) -> Result<Generation> {
        let Request { prompt, markup, .. } = self.request(item, shots_kept)?;
        let new_tokens = self.scoring.new_tokens.unwrap_or_default();
        Ok(Generation { prompt, markup, new_tokens, stop: self.stops(item)?, sampling: None })
    }

    /// A chat turn ends by itself, but after a plain prompt the model would go on to other questions.
    pub fn stops(&self, item: &Item) -> Result<Vec<String>> {
        let (_, phrasing) = self.subject(item)?;
        let mut stops = Vec::new();
        let reasons = self.scoring.style() != Style::Generate && !self.thinks;
        if reasons {
            stops.push(phrasing.reasoning.conclusion.into());
            if self.method(item) == Some(MultiMethod::YesNo) {
                stops.push(format!("\n{}", phrasing.words.check[0]));
            }
        }
        if self.chat.is_some() {
            return Ok(stops);
        }
        stops.extend(phrasing.stop.iter().filter(|stop| !stop.is_empty()).cloned());
        let heading = phrasing.heading();
        stops.extend((!heading.is_empty()).then(|| format!("\n{heading}")));
        if reasons {
            stops.extend(phrasing.reasoning.other_conclusions.iter().map(|&stop| stop.into()));
            stops.push(format!("\n{}", phrasing.cue));
            // The letters must not be read after the options of a question that the model made up.
            let first = phrasing.first_label();
            stops.extend(["?", "？", "__", "__。"].map(|end| format!("{end}\n{first}")));
        } else if self.scoring.check == Some(Check::Letters) && !phrasing.cue.is_empty() {
            stops.push("\n\n".into());
        }
        Ok(stops)
    }

    /// The item's request, with the reasoning and the cue for the answer after its prompt.
    pub fn concluded(
        &self,
        mut request: Request,
        item: &Item,
        reasoning: &Response,
    ) -> Result<Request> {
        let (_, phrasing) = self.subject(item)?;
        let opened = Response::opened_thought(&request.prompt).len();
        request.prompt.extend([reasoning.text.get(opened..).unwrap_or_default().trim_end(), "\n"]);
        if let Some(tag) = reasoning.unclosed_thought() {
            request.markup.push(request.prompt.len()..request.prompt.len() + tag.len());
            request.prompt.extend([tag, "\n\n"]);
        }
        request.prompt += phrasing.conclusion(self.method(item));
        Ok(request)
    }

    /// As [`Scorer::overflow`], for the request with all that the model may write.
    pub fn overflow(&self, request: &Request, scorer: &dyn Scorer) -> Result<Option<usize>> {
        let Some(new_tokens) = self.scoring.new_tokens else { return scorer.overflow(request) };
        let (prompt, markup) = (request.prompt.clone(), request.markup.clone());
        let mut longest = Generation { prompt, markup, new_tokens, ..Generation::default() };
        if self.scoring.style() != Style::Generate {
            longest
                .prompt
                .extend(request.continuations.iter().max_by_key(|text| text.len()).cloned());
            longest.new_tokens += SPARE_TOKENS;
        } else if !request.continuations.is_empty()
            && let Some(tokens) = scorer.overflow(request)?
        {
            return Ok(Some(tokens));
        }
        scorer.generation_overflow(&longest)
    }
}
