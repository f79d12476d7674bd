//! A stand-in for the engine, and exams whose questions tell it what to answer.

use std::path::Path;

use anyhow::{Result, anyhow};
use logitmark::benchmark::{Average, Benchmark, Language, Loaded, Subject, Template};
use logitmark::dataset::{Item, letter};
use logitmark::engine::{
    ChatTemplate, Description, Kernels, Request, RequestIndex, Scored, Scorer, TextTokens, Usage,
};
use logitmark::model::Resolved;
use logitmark::run::{Destination, Job, run};

/// Its tokens are bytes, and it answers with the letter after the prompt's last `say `.
pub struct Fake {
    pub description: Description,
    pub model: Resolved,
    /// The probabilities of that letter and of each other one.
    pub probabilities: (f64, f64),
    /// Fails on the request with this index.
    pub fail_at: Option<usize>,
    pub prompts: Vec<String>,
}

impl Fake {
    pub fn new() -> Self {
        let description = Description {
            model: "fake".into(),
            parameters: 0,
            context: 4096,
            kernels: Kernels::Logitmark,
            device: "CPU".into(),
            threads: 1,
            build: "fake".into(),
        };
        let model =
            Resolved { name: "fake:Q8_0".into(), path: "fake".into(), hash: "0".into(), bytes: 0 };
        Self { description, model, probabilities: (0.75, 0.05), fail_at: None, prompts: Vec::new() }
    }

    pub fn run(&mut self, data: &Loaded, directory: &Path) -> Result<()> {
        let (model, out) = (&self.model.clone(), Destination::Directory(directory));
        run(&Job { data, model, adapter: None, chat: false, out }, self, &mut |_| {}).map(drop)
    }

    fn answer(&self, index: usize, request: &Request) -> Scored {
        let (_, said) = request.prompt.rsplit_once("say ").unwrap();
        let (high, low) = self.probabilities;
        let logprob = |option| if said.starts_with(letter(option)) { high.ln() } else { low.ln() };
        Scored {
            index,
            logprobs: (0..request.continuations.len()).map(logprob).collect(),
            prompt_tokens: request.prompt.len(),
            continuation_tokens: request.continuations.iter().map(String::len).collect(),
            added_tokens: request.prompt.matches("<think>").count(),
        }
    }
}

impl Scorer for Fake {
    fn description(&self) -> &Description {
        &self.description
    }

    fn chat_template(&self) -> Option<ChatTemplate> {
        None
    }

    fn overflow(&self, request: &Request) -> Result<Option<usize>> {
        Ok(Some(request.prompt.len()).filter(|&tokens| tokens > self.description.context))
    }

    fn tokens(&self, text: &str) -> Result<TextTokens> {
        let tokens = text.bytes().map(i32::from).collect();
        Ok(TextTokens { tokens, start: Some(0), needs_start: false })
    }

    /// Answers in batches of three, each one backwards.
    fn score(
        &mut self,
        requests: &mut (dyn Iterator<Item = Result<Request>> + Send),
        on_batch: &mut dyn FnMut(Vec<Scored>) -> Result<()>,
    ) -> Result<Usage> {
        let (mut usage, mut batch) = (Usage::default(), Vec::new());
        for (index, request) in requests.enumerate() {
            let request = request?;
            if self.fail_at == Some(index) {
                return Err(anyhow!("the engine broke").context(RequestIndex(index)));
            }
            usage.requested_tokens += request.prompt.len();
            usage.evaluated_tokens += request.prompt.len();
            usage.logit_rows += 1;
            batch.insert(0, self.answer(index, &request));
            self.prompts.push(request.prompt);
            if batch.len() == 3 {
                on_batch(std::mem::take(&mut batch))?;
            }
        }
        on_batch(batch)?;
        Ok(usage)
    }
}

/// An item with four options, whose key goes round the letters.
pub fn item(subject: &str, row: usize, is_right: bool) -> Item {
    Item {
        id: format!("{subject}/{row}"),
        subject: subject.into(),
        question: format!("For {row}, say {}.", letter((row + usize::from(!is_right)) % 4)),
        options: ["w", "x", "y", "z"].map(String::from).into(),
        answer: Some(letter(row % 4).into()),
        ..Item::default()
    }
}

/// A 0-shot exam of subjects, each with so many items, of which the fake gets so many right.
pub fn exam(subjects: &[(&str, usize, usize)]) -> Loaded {
    let language = Language::En;
    let describe = |name: &str| (name.to_owned(), Subject { title: name.into(), language });
    let benchmark = Benchmark {
        name: "exam".into(),
        split: "test".into(),
        protocol: "official".into(),
        shots: 0,
        average: Average::Micro,
        templates: [(language, Template::standard(language))].into(),
        subjects: subjects.iter().map(|(name, ..)| describe(name)).collect(),
    };
    let items = subjects
        .iter()
        .flat_map(|&(name, items, right)| (0..items).map(move |row| item(name, row, row < right)));
    Loaded { benchmark, items: items.collect(), shots: Default::default(), notes: Vec::new() }
}
