//! A judge in a GGUF file: one request gives the probability of every grade.

use anyhow::{Context, Result};
use serde_json::json;

use super::query::LETTERS;
use super::rubric::HIGHEST;
use super::{Choices, Judge, OnReply, Query};
use crate::engine::{Request, Scored, Scorer};
use crate::error::BadInput;
use crate::model::Resolved;
use crate::prompt::Chat;

pub struct LocalJudge<'a> {
    scorer: &'a mut dyn Scorer,
    model: &'a Resolved,
    adapter: Option<&'a Resolved>,
    /// Unset for a model with no chat template.
    chat: Option<Chat>,
}

impl<'a> LocalJudge<'a> {
    /// `scorer` was loaded from `model` and `adapter`.
    pub fn new(
        scorer: &'a mut dyn Scorer,
        model: &'a Resolved,
        adapter: Option<&'a Resolved>,
    ) -> Result<Self> {
        let chat = scorer.chat_template().map(Chat::new).transpose();
        let chat = chat.context(BadInput("the judge's chat template cannot be used".into()))?;
        Ok(Self { scorer, model, adapter, chat })
    }
}

impl Judge for LocalJudge<'_> {
    fn name(&self) -> String {
        let adapter = self.adapter.map(|adapter| format!(" with {}", adapter.name));
        self.model.name.clone() + &adapter.unwrap_or_default()
    }

    fn identity(&self) -> String {
        let (engine, adapter) = (self.scorer.description(), self.adapter.map(|it| &it.hash));
        json!([self.model.hash, adapter, engine.kernels, engine.arithmetic, engine.device])
            .to_string()
    }

    fn ask(&mut self, queries: &[&Query], on_reply: OnReply) -> Result<()> {
        let chat = self.chat.as_ref();
        let (mut fitting, mut too_long) = (Vec::new(), Vec::new());
        for (place, query) in queries.iter().enumerate() {
            match self.scorer.overflow(&request(chat, query)?)? {
                Some(tokens) => too_long.push((place, tokens)),
                None => fitting.push(place),
            }
        }
        let mut requests = fitting.iter().map(|&place| request(chat, queries[place]));
        self.scorer.score(&mut requests, &mut |batch| {
            batch.iter().try_for_each(|scored| {
                let place = fitting[scored.index];
                on_reply(place, Ok(probabilities(scored, queries[place].choices)))
            })
        })?;
        let context = self.scorer.description().context;
        too_long.into_iter().try_for_each(|(place, tokens)| {
            let cause = format!("it needs {tokens} tokens, and the judge's context is {context}");
            on_reply(place, Err(BadInput(cause).into()))
        })
    }
}

fn request(chat: Option<&Chat>, query: &Query) -> Result<Request> {
    let space = if query.cue.is_ascii() { " " } else { "" };
    let continuations = match query.choices {
        // Those beyond the scale too: a "12" out of 10 must not count as a 1.
        Choices::Grades(..) => (0..=HIGHEST).map(|grade| format!("{space}{grade}")).collect(),
        Choices::Letters => LETTERS.map(|letter| format!("{space}{letter}")).into(),
    };
    let message = query.message();
    let request = match chat {
        Some(chat) => chat.request("", "", [(&*message, query.cue)].into_iter())?,
        None => Request { prompt: format!("{message}\n\n{}", query.cue), ..Request::default() },
    };
    Ok(Request { continuations, ..request })
}

fn probabilities(scored: &Scored, choices: Choices) -> Vec<f64> {
    let begun: Vec<f64> = scored.logprobs.iter().map(|logprob| logprob.exp()).collect();
    let Choices::Grades(worst, best) = choices else { return begun };
    // Where "10" is "1" and one more token, its probability is a part of that of "1".
    let tokens = &scored.continuation_tokens;
    let mut ended = begun.clone();
    for number in (10..begun.len()).filter(|&number| tokens[number] > tokens[number / 10]) {
        ended[number / 10] -= begun[number];
    }
    ended[usize::from(worst)..=usize::from(best)].iter().map(|share| share.max(0.0)).collect()
}
