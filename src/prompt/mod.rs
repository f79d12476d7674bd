//! An item, its shots and a chat template in; a request out.

mod answers;
mod chat;
mod jinja;
mod phrasing;
pub mod sets;
mod variant;
mod writing;

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::benchmark::{Benchmark, Check, DropShots, Language, MultiMethod, Scoring, Shots, Style};
use crate::dataset::{Item, OptionKind, letter};
use crate::engine::{ChatTemplate, Request};
use crate::error::{OrRefuse, refuse};
pub(crate) use chat::Chat;
use phrasing::Phrasing;
pub(crate) use phrasing::paragraphs;
pub use variant::Variant;

/// Writes the prompts of one benchmark.
pub struct Prompter {
    scoring: Scoring,
    phrasings: BTreeMap<Language, Phrasing>,
    subjects: BTreeMap<String, Subject>,
    chat: Option<Chat>,
    /// Whether the model reasons in its own way, as its chat template has it.
    thinks: bool,
}

/// What the prompts of a subject share.
struct Subject {
    title: String,
    language: Language,
    /// For its single-choice items, and for its multi-select ones.
    shots: [Vec<Shot>; 2],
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
        let scoring = benchmark.scoring;
        let phrasings = benchmark.templates.iter().map(|(&language, template)| {
            let template = match chat {
                Some(_) => &writing::for_chat(template, scoring, language),
                None => template,
            };
            Ok((language, Phrasing::new(template, scoring, language, chat.is_some())?))
        });
        let phrasings: BTreeMap<_, _> = phrasings.collect::<Result<_>>()?;
        let mut subjects = BTreeMap::new();
        for (name, subject) in &benchmark.subjects {
            let phrasing = phrasings
                .get(&subject.language)
                .with_context(|| format!("{name} has no template"))?;
            let shots = shots.get(name).map_or(&[][..], Vec::as_slice);
            let write = |method| write_shots(shots, method, &subject.title, phrasing, scoring);
            let shots = [write(None)?, write(Some(scoring.multi.unwrap_or_default()))?];
            subjects.insert(
                name.clone(),
                Subject { title: subject.title.clone(), language: subject.language, shots },
            );
        }
        let unusable = || chat::UNUSABLE.into();
        let thinking = chat.clone().filter(|_| scoring.cot).map(Chat::thinking);
        let thinking = thinking.transpose().or_refuse(unusable)?.flatten();
        let thinks = thinking.is_some();
        let chat =
            thinking.map(Ok).or_else(|| chat.map(Chat::new)).transpose().or_refuse(unusable)?;
        Ok(Self { scoring, phrasings, subjects, chat, thinks })
    }

    /// How many shots the item's uncut prompt has.
    pub fn shots(&self, item: &Item) -> usize {
        let subject = self.subjects.get(&item.subject);
        subject.map_or(0, |subject| subject.shots[usize::from(item.multi)].len())
    }

    /// The item's request. No prompt depends on the item's key or reference.
    pub fn request(&self, item: &Item, shots_kept: usize) -> Result<Request> {
        let (subject, phrasing) = self.subject(item)?;
        self.check_style(item)?;
        let (method, texts) = (self.method(item), item.texts());
        let system = paragraphs([&phrasing.system, &texts.system]);
        let instruction = phrasing.instruction(item, method, &subject.title);
        let question = phrasing.question(item, &subject.title);
        let last = self.last_turn(question, phrasing.opening(item, method), phrasing, shots_kept);
        let history: Vec<_> =
            texts.history.iter().map(|past| phrasing.exchange(past, &subject.title)).collect();
        let shots = subject.shots[usize::from(item.multi)].iter();
        let shots = shots.filter(|shot| shot.rank < shots_kept);
        let turns = shots.map(|shot| (&shot.question[..], &shot.answer[..]));
        let turns =
            turns.chain(history.iter().chain([&last]).map(|(asked, told)| (&**asked, &**told)));
        let mut request = match &self.chat {
            Some(chat) => {
                chat.request(&system, &instruction, turns).or_refuse(|| chat::UNUSABLE.into())?
            }
            None => {
                let turns = turns.map(|(question, answer)| [question, answer].concat());
                let prompt = paragraphs([system, instruction].into_iter().chain(turns));
                Request { prompt, ..Request::default() }
            }
        };
        if self.scoring.style() != Style::Generate {
            request.continuations = phrasing.continuations(item, method);
        } else if self.scoring.scores_reference(item) {
            request.continuations.push([phrasing.gap, &texts.reference].concat());
        }
        Ok(request)
    }

    /// Letters that are written out are asked for as a set.
    fn method(&self, item: &Item) -> Option<MultiMethod> {
        let is_written = item.multi && self.scoring.check == Some(Check::Letters);
        self.scoring.method(item).or(is_written.then_some(MultiMethod::Sets))
    }

    /// The item's prompt, with a continuation for each of these answer sets.
    pub fn request_sets(&self, item: &Item, shots_kept: usize, sets: &[String]) -> Result<Request> {
        let (_, phrasing) = self.subject(item)?;
        let continuations = sets.iter().map(|set| phrasing.letters(set.chars())).collect();
        Ok(Request { continuations, ..self.request(item, shots_kept)? })
    }

    /// Refuses an item that the style cannot put.
    pub fn check_style(&self, item: &Item) -> Result<()> {
        let fault = match self.scoring.style() {
            Style::Letters | Style::Generate => return Ok(()),
            _ if item.multi => "is multi-select",
            _ if item.option_kind == OptionKind::InQuestion => {
                "has its options inside its question"
            }
            _ if item.options.iter().any(String::is_empty) => "has an empty option",
            _ => return Ok(()),
        };
        refuse!(
            "item {} {fault}, so it needs --style letters, or --subjects to leave out {}",
            item.id,
            item.subject
        )
    }

    fn subject(&self, item: &Item) -> Result<(&Subject, &Phrasing)> {
        let subject = self.subjects.get(&item.subject);
        let subject =
            subject.with_context(|| format!("the benchmark lacks the subject of {}", item.id))?;
        Ok((subject, &self.phrasings[&subject.language]))
    }

    /// The most shots with which the item fits the context, given [`Scorer::overflow`].
    ///
    /// [`Scorer::overflow`]: crate::engine::Scorer::overflow
    pub fn fit(
        &self,
        item: &Item,
        overflow: impl Fn(&Request) -> Result<Option<usize>>,
    ) -> Result<usize> {
        let overflow = |shots| match self.scoring.method(item) {
            // The search may get as far as the set of every letter.
            Some(MultiMethod::Sets) => {
                let all = (0..item.options.len()).map(letter).collect();
                overflow(&self.request_sets(item, shots, &[all])?)
            }
            _ => overflow(&self.request(item, shots)?),
        };
        let mut too_many = self.shots(item);
        if overflow(too_many)?.is_none() {
            return Ok(too_many);
        }
        if let Some(tokens) = overflow(0)? {
            let room = self.scoring.new_tokens.map(|most| format!(" and {most} --new-tokens"));
            let room = room.unwrap_or_default();
            refuse!(
                "item {} needs {tokens} tokens with no shots{room}, more than the context holds",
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

/// The shots for the items with this method: those of their own kind or, if there are none, those
/// of the other kind whose keys would do.
fn write_shots(
    items: &[Item],
    method: Option<MultiMethod>,
    title: &str,
    phrasing: &Phrasing,
    scoring: Scoring,
) -> Result<Vec<Shot>> {
    let is_alike = |item: &Item| item.multi == method.is_some();
    let has_alike = items.iter().any(is_alike);
    let mut shots = Vec::new();
    for item in items.iter().filter(|item| is_alike(item) || !has_alike) {
        let answer = if item.is_free_form() {
            [&phrasing.cue, phrasing.gap, &item.texts().reference].concat()
        } else {
            let key =
                item.answer.as_ref().with_context(|| format!("the shot {} has no key", item.id))?;
            if method.is_none() && key.len() > 1 {
                continue;
            }
            let solution = phrasing.solution(item, key, method, shots.len());
            if scoring.cot && !item.texts().explanation.is_empty() {
                phrasing.explained(item, method, &solution)
            } else {
                phrasing.opening(item, method) + &solution
            }
        };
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
