//! A chat completion in, the probability of each choice out.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;
use serde::Deserialize;

use super::Choices;

#[derive(Deserialize)]
struct Completion {
    choices: Vec<Reply>,
}

#[derive(Deserialize)]
struct Reply {
    message: Message,
    logprobs: Option<Logprobs>,
}

#[derive(Deserialize)]
struct Message {
    content: Option<String>,
}

#[derive(Deserialize)]
struct Logprobs {
    content: Option<Vec<Token>>,
}

#[derive(Deserialize)]
struct Token {
    token: String,
    /// Minus infinity arrives as null.
    logprob: Option<f64>,
    /// The likeliest tokens in this one's place.
    #[serde(default)]
    top_logprobs: Vec<Token>,
}

impl Token {
    fn probability(&self) -> f64 {
        self.logprob.map_or(0.0, |logprob| logprob.min(0.0).exp())
    }
}

/// Without log-probabilities, the written choice gets them all. A reply that does not open with a
/// choice gets none.
pub(super) fn probabilities(body: &str, choices: Choices) -> Result<Vec<f64>> {
    // The parser's own message would quote the body.
    let completion = serde_json::from_str::<Completion>(body).ok();
    let reply = completion.and_then(|completion| completion.choices.into_iter().next());
    let Reply { message, logprobs } = reply.context("the reply is not a chat completion")?;
    let mut shares = vec![0.0; choices.count()];
    let Some((_, written)) = opening(&message.content.unwrap_or_default(), choices) else {
        return Ok(shares);
    };
    let tokens = logprobs.and_then(|logprobs| logprobs.content).unwrap_or_default();
    match from_choice(&tokens, written, choices) {
        Some(tokens) => weigh(tokens, choices, &mut shares),
        None => shares[written] = 1.0,
    }
    Ok(shares)
}

/// The offset and the place of the choice in `7`, `**Grade: 7**/10` or `Answer B is better`, but
/// not in `7.5`, `3 or 4`, `1. Accuracy`, `A good answer`, or `4/5` where the best is 10.
fn opening(text: &str, choices: Choices) -> Option<(usize, usize)> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        let thought = r"(?s:.*</think>)?";
        let label = r#"[\s*#`"\[(]*(?:[\p{L} *]{1,30}[:：])?[\s*`"\[(]*(?:Answer |回答)?"#;
        let end =
            r#"[*`"\])]*(?:(?: ?/ ?| out of )([0-9]+)|分| is better|更好)?[*.。 ]*(?:[\r\n(（]|$)"#;
        Regex::new(&format!("^{thought}{label}([0-9]+|[ABC]){end}")).expect("a valid pattern")
    });
    let found = OPENING.captures(text)?;
    let is_best = |top: regex::Match| choices.place(top.as_str()) == Some(choices.count() - 1);
    let choice = found.get(1).filter(|_| found.get(2).is_none_or(is_best))?;
    Some((choice.start(), choices.place(choice.as_str())?))
}

/// The tokens from the written choice on, if it begins one that has its rivals listed.
fn from_choice(tokens: &[Token], written: usize, choices: Choices) -> Option<&[Token]> {
    let text: String = tokens.iter().map(|token| &*token.token).collect();
    let (start, _) = opening(&text, choices).filter(|(_, place)| *place == written)?;
    let mut end = 0;
    let first = tokens.iter().position(|token| {
        end += token.token.len();
        end > start
    })?;
    let token = &tokens[first];
    let is_bare = token.token.trim().bytes().all(|byte| byte.is_ascii_alphanumeric());
    (is_bare && !token.top_logprobs.is_empty()).then(|| &tokens[first..])
}

fn weigh(tokens: &[Token], choices: Choices, shares: &mut [f64]) {
    let mut add = |text: &str, share: f64| {
        choices.place(text).into_iter().for_each(|place| shares[place] += share.max(0.0));
    };
    if choices == Choices::Letters {
        return tokens[0].top_logprobs.iter().for_each(|it| add(it.token.trim(), it.probability()));
    }
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let mut firsts = tokens[0].top_logprobs.iter().map(|rival| rival.token.trim());
    let goes_by_digit = !firsts.any(|text| is_number(text) && text.len() > 1);
    // Only the written path shows what follows a digit. A "1" off it may be 1 or the start of 10,
    // and counts as neither.
    let is_open = |number: &str| {
        goes_by_digit && number != "0" && choices.place(&format!("{number}0")).is_some()
    };
    let (mut written, mut reached) = (String::new(), 1.0);
    for token in tokens {
        let digits = |token: &Token| {
            let text = if written.is_empty() { token.token.trim() } else { &token.token };
            is_number(text).then(|| format!("{written}{text}"))
        };
        let mut ended = reached;
        for rival in &token.top_logprobs {
            let Some(number) = digits(rival) else { continue };
            ended -= reached * rival.probability();
            if rival.token != token.token && !is_open(&number) {
                add(&number, reached * rival.probability());
            }
        }
        add(&written, ended);
        let Some(longer) = digits(token) else { return };
        (written, reached) = (longer, reached * token.probability());
    }
    add(&written, reached);
}
