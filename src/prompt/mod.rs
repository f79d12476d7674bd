//! An item, its shots and a chat template in; a request out.

mod chat;
mod jinja;
mod phrasing;

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::benchmark::{Benchmark, DropShots, Language, Shots};
use crate::dataset::{Item, letter};
use crate::engine::{ChatTemplate, Request};
use crate::error::{OrRefuse, refuse};
use chat::Chat;
use phrasing::{Phrasing, paragraphs};

/// Writes the prompts of one benchmark.
pub struct Prompter {
    phrasings: BTreeMap<Language, Phrasing>,
    subjects: BTreeMap<String, Subject>,
    chat: Option<Chat>,
}

/// What the prompts of a subject share.
struct Subject {
    title: String,
    language: Language,
    shots: Vec<Shot>,
}

struct Shot {
    question: String,
    /// The cue and the key.
    answer: String,
    /// It is shown while more shots than this are kept.
    rank: usize,
}

impl Prompter {
    /// Prompts are plain text unless `chat` is given.
    pub fn new(benchmark: &Benchmark, shots: &Shots, chat: Option<ChatTemplate>) -> Result<Self> {
        let phrasings = benchmark
            .templates
            .iter()
            .map(|(language, template)| Ok((*language, Phrasing::new(template)?)));
        let phrasings: BTreeMap<_, _> = phrasings.collect::<Result<_>>()?;
        let mut subjects = BTreeMap::new();
        for (name, subject) in &benchmark.subjects {
            let phrasing = phrasings
                .get(&subject.language)
                .with_context(|| format!("{name} has no template"))?;
            let shots =
                write_shots(shots.get(name).map_or(&[], Vec::as_slice), &subject.title, phrasing)?;
            subjects.insert(
                name.clone(),
                Subject { title: subject.title.clone(), language: subject.language, shots },
            );
        }
        let chat = chat.map(Chat::new).transpose().or_refuse(|| chat::UNUSABLE.into())?;
        Ok(Self { phrasings, subjects, chat })
    }

    /// How many shots the item's uncut prompt has.
    pub fn shots(&self, item: &Item) -> usize {
        self.subjects.get(&item.subject).map_or(0, |subject| subject.shots.len())
    }

    /// The item's request, with a continuation for each option.
    pub fn request(&self, item: &Item, shots_kept: usize) -> Result<Request> {
        let subject = self.subjects.get(&item.subject);
        let subject =
            subject.with_context(|| format!("the benchmark lacks the subject of {}", item.id))?;
        let phrasing = &self.phrasings[&subject.language];
        let instruction = phrasing.instruction(&subject.title);
        let question = phrasing.question(item, &subject.title);
        let shots = subject.shots.iter().filter(|shot| shot.rank < shots_kept);
        let turns = shots.map(|shot| (&shot.question[..], &shot.answer[..]));
        let turns = turns.chain([(&question[..], &phrasing.cue[..])]);
        let mut request = match &self.chat {
            Some(chat) => chat
                .request(&phrasing.system, &instruction, turns)
                .or_refuse(|| chat::UNUSABLE.into())?,
            None => {
                let turns = turns.map(|(question, answer)| [question, answer].concat());
                let prompt =
                    paragraphs([phrasing.system.clone(), instruction].into_iter().chain(turns));
                Request { prompt, ..Request::default() }
            }
        };
        request.continuations =
            (0..item.options.len()).map(|index| phrasing.continuation(letter(index))).collect();
        Ok(request)
    }

    /// The most shots with which the item fits the context, given [`Scorer::overflow`].
    ///
    /// [`Scorer::overflow`]: crate::engine::Scorer::overflow
    pub fn fit(
        &self,
        item: &Item,
        overflow: impl Fn(&Request) -> Result<Option<usize>>,
    ) -> Result<usize> {
        let overflow = |shots| overflow(&self.request(item, shots)?);
        let mut too_many = self.shots(item);
        if overflow(too_many)?.is_none() {
            return Ok(too_many);
        }
        if let Some(tokens) = overflow(0)? {
            refuse!(
                "item {} needs {tokens} tokens with no shots, more than the context holds",
                item.id
            );
        }
        let mut fitting = 0;
        while too_many - fitting > 1 {
            let middle = fitting.midpoint(too_many);
            *if overflow(middle)?.is_none() { &mut fitting } else { &mut too_many } = middle;
        }
        Ok(fitting)
    }
}

fn write_shots(items: &[Item], title: &str, phrasing: &Phrasing) -> Result<Vec<Shot>> {
    let mut shots = Vec::new();
    for item in items {
        let key =
            item.answer.as_ref().with_context(|| format!("the shot {} has no key", item.id))?;
        let answer = phrasing.cue.clone() + &phrasing.continuation(key);
        shots.push(Shot { question: phrasing.question(item, title), answer, rank: 0 });
    }
    let mut order: Vec<_> = shots.iter_mut().collect();
    match phrasing.drop {
        DropShots::Last => {}
        DropShots::First => order.reverse(),
        // Characters stand in for tokens, so that a prompt can be shown again without the model.
        DropShots::Longest => order.sort_by_cached_key(|shot| shot.question.chars().count()),
    }
    order.into_iter().enumerate().for_each(|(rank, shot)| shot.rank = rank);
    Ok(shots)
}
