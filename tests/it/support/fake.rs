//! A stand-in for the engine, and exams whose questions tell it what to answer.

use std::path::Path;

use anyhow::{Result, anyhow};
use logitmark::benchmark::{Average, Benchmark, Language, Loaded, Style, Subject, Template};
use logitmark::dataset::{Item, letter};
use logitmark::engine::{
    ChatTemplate, Description, Ending, Generated, Generation, Kernels, Request, RequestIndex,
    Scored, Scorer, TextTokens, Usage,
};
use logitmark::model::Resolved;
use logitmark::record::Run;
use logitmark::report::Report;
use logitmark::run::{Destination, Job, Stop, run};
use logitmark::stats::Intervals;

type Script = Box<dyn Fn(&Request, &str) -> f64 + Sync>;
type Writer = Box<dyn Fn(&Generation) -> String + Sync>;

/// Its tokens are bytes, and it answers with the letter after the prompt's last `say `.
pub struct Fake {
    pub description: Description,
    pub model: Resolved,
    /// The probabilities of that letter and of each other one.
    pub probabilities: (f64, f64),
    /// Fails on the request with this index.
    pub fail_at: Option<usize>,
    pub prompts: Vec<String>,
    pub keeps_prompts: bool,
    /// How many it has scored.
    pub continuations: usize,
    /// Gives each continuation's log-probability instead.
    pub script: Option<Script>,
    pub stop: Stop,
    /// Gives the text that it would write if nothing ended it.
    pub writer: Writer,
    pub generations: Vec<Generation>,
    pub template: Option<&'static str>,
    pub chat: bool,
    /// Of continuations.
    pub bytes_a_token: usize,
}

impl Fake {
    pub fn new() -> Self {
        let description = Description {
            model: "fake".into(),
            parameters: 0,
            context: 4096,
            kernels: Kernels::Logitmark,
            arithmetic: 1,
            device: "CPU".into(),
            threads: 1,
            build: "fake".into(),
        };
        let model =
            Resolved { name: "fake:Q8_0".into(), path: "fake".into(), hash: "0".into(), bytes: 0 };
        Self {
            description,
            model,
            probabilities: (0.75, 0.05),
            fail_at: None,
            prompts: Vec::new(),
            keeps_prompts: true,
            continuations: 0,
            script: None,
            stop: Stop::default(),
            writer: Box::new(|_| String::new()),
            generations: Vec::new(),
            template: None,
            chat: false,
            bytes_a_token: 1,
        }
    }

    pub fn scripted(script: impl Fn(&Request, &str) -> f64 + Sync + 'static) -> Self {
        Self { script: Some(Box::new(script)), ..Self::new() }
    }

    /// It gives every byte of a continuation the log-probability -1.
    pub fn writing(writer: impl Fn(&Generation) -> String + Sync + 'static) -> Self {
        Self { writer: Box::new(writer), ..Self::scripted(|_, text| -(text.len() as f64)) }
    }

    /// A whole run, as it is read back, and its report.
    pub fn finish(mut self, data: &Loaded) -> (Run, Report) {
        let out = tempfile::tempdir().unwrap();
        self.run(data, out.path()).unwrap();
        let run = Run::open(out.path()).unwrap();
        let report = Report::new(&run, &Intervals { resamples: 2000, ..Intervals::default() });
        (run, report)
    }

    pub fn run(&mut self, data: &Loaded, directory: &Path) -> Result<()> {
        let (model, out) = (&self.model.clone(), Destination::Directory(directory));
        run(
            &Job { data, model, adapter: None, chat: self.chat, out, stop: self.stop },
            self,
            &mut |_| {},
        )
        .map(drop)
    }

    fn answer(&self, index: usize, request: &Request) -> Scored {
        let (high, low) = self.probabilities;
        let said = || request.prompt.rsplit_once("say ").unwrap().1;
        let logprob = |option: usize| match &self.script {
            Some(script) => script(request, &request.continuations[option]),
            None if said().starts_with(letter(option)) => high.ln(),
            None => low.ln(),
        };
        let tokens = |text: &String| text.len().div_ceil(self.bytes_a_token);
        Scored {
            index,
            logprobs: (0..request.continuations.len()).map(logprob).collect(),
            prompt_tokens: request.prompt.len(),
            continuation_tokens: request.continuations.iter().map(tokens).collect(),
            added_tokens: request.prompt.matches("<think>").count(),
        }
    }
}

impl Scorer for Fake {
    fn description(&self) -> &Description {
        &self.description
    }

    fn chat_template(&self) -> Option<ChatTemplate> {
        self.template.map(|source| ChatTemplate { source: source.into(), ..Default::default() })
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
            self.continuations += request.continuations.len();
            self.prompts.extend(self.keeps_prompts.then_some(request.prompt));
            if batch.len() == 3 {
                on_batch(std::mem::take(&mut batch))?;
            }
        }
        on_batch(batch)?;
        Ok(usage)
    }

    fn generation_overflow(&self, generation: &Generation) -> Result<Option<usize>> {
        let tokens = generation.prompt.len() + generation.new_tokens;
        Ok((tokens > self.description.context).then_some(tokens))
    }

    /// Hands the texts over one by one, from the last back.
    fn generate(
        &mut self,
        generations: &mut (dyn Iterator<Item = Result<Generation>> + Send),
        on_batch: &mut dyn FnMut(Vec<Generated>) -> Result<()>,
    ) -> Result<Usage> {
        let all: Vec<Generation> = generations.collect::<Result<_>>()?;
        self.generations.extend(all.clone());
        for (index, generation) in all.iter().enumerate().rev() {
            if self.fail_at == Some(index) {
                return Err(anyhow!("the engine broke").context(RequestIndex(index)));
            }
            let whole = (self.writer)(generation);
            let mut text = &whole[..whole.floor_char_boundary(generation.new_tokens)];
            let mut ending = if text == whole { Ending::Finished } else { Ending::CutOff };
            if let Some(at) = generation.stop.iter().filter_map(|stop| text.find(stop)).min() {
                (text, ending) = (&text[..at], Ending::Stopped);
            }
            let (prompt_tokens, new_tokens) = (generation.prompt.len(), text.len());
            let text = text.into();
            on_batch(vec![Generated {
                index,
                text,
                ending,
                prompt_tokens,
                new_tokens,
                added_tokens: 0,
            }])?;
        }
        Ok(Usage::default())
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
        scoring: Default::default(),
        subset: Default::default(),
        templates: [(language, Template::standard(Style::Letters, language))].into(),
        subjects: subjects.iter().map(|(name, ..)| describe(name)).collect(),
    };
    let items = subjects
        .iter()
        .flat_map(|&(name, items, right)| (0..items).map(move |row| item(name, row, row < right)));
    Loaded {
        benchmark,
        items: items.collect(),
        shots: Default::default(),
        design: Default::default(),
        spare: Default::default(),
        dev: Vec::new(),
        text: None,
        shard: None,
        notes: Vec::new(),
        command: Vec::new(),
        bertscore: None,
    }
}

/// Checks numbers of the report's JSON, each given by its pointer.
#[track_caller]
pub fn assert_figures(report: &Report, figures: &[(&str, f64)]) {
    let report = serde_json::to_value(report).unwrap();
    for (path, expected) in figures {
        let found = report.pointer(path).and_then(|value| value.as_f64());
        assert!(found.is_some_and(|found| (found - expected).abs() < 1e-12), "{path}: {found:?}");
    }
}
