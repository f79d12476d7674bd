//! Text that a model wrote, and the results of the checks that a report cannot repeat.

use serde::{Deserialize, Serialize};

use crate::engine::Ending;

/// What opens and closes the reasoning of a thinking model, by family.
const THINKING: [(&str, &str); 5] = [
    ("<think>", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("<seed:think>", "</seed:think>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("◁think▷", "◁/think▷"),
];

/// A written answer or, beside log-probabilities, the reasoning that came before them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub text: String,
    pub ending: Ending,
    /// 0 for a text that was generated elsewhere.
    pub tokens: usize,
    /// Unset where the item has no tests, or there was no sandbox to run them in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed: Option<bool>,
    /// How likely the model finds the item's reference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<Likelihood>,
    /// F1 against the reference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bertscore: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Likelihood {
    /// The sum over the tokens.
    pub logprob: f64,
    pub tokens: usize,
}

impl Response {
    /// With no check made yet.
    pub fn new(text: String, ending: Ending, tokens: usize) -> Self {
        Self { text, ending, tokens, passed: None, reference: None, bertscore: None }
    }

    /// The text after a thinking model's reasoning: empty if that never ended.
    pub fn answer(&self) -> &str {
        let after = THINKING.iter().find_map(|(_, end)| Some(self.text.rsplit_once(end)?.1));
        let unthought = if self.unclosed_thought().is_some() { "" } else { &self.text };
        after.map_or(unthought, |answer| answer.trim_start_matches('\n'))
    }

    /// The end of a prompt that leaves the model inside its reasoning, from the opening tag on.
    pub fn opened_thought(prompt: &str) -> &str {
        let before = THINKING.iter().find_map(|(start, _)| prompt.trim_end().strip_suffix(start));
        &prompt[before.unwrap_or(prompt).len()..]
    }

    /// The tag that would end the reasoning, if the text stops inside it.
    pub fn unclosed_thought(&self) -> Option<&'static str> {
        let text = self.text.trim_start();
        let open =
            THINKING.iter().find(|(start, end)| text.starts_with(start) && !text.contains(end));
        open.map(|(_, end)| *end)
    }
}
