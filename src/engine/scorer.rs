//! Loads a model and drives windows of requests through it.

use std::path::Path;
use std::sync::mpsc;

use anyhow::{Context as _, Result};
use rayon::ThreadPool;
use rayon::prelude::*;

use super::generate::Generator;
use super::hardware::{choose_devices, cores};
use super::llama::{self, Context, Footprint, Header, Model, Placement};
use super::logits::{BROKEN, log_normalizer};
use super::plan::{Batch, Limits, Schedule};
use super::sizing::Sizing;
use super::tokenize::{Markers, Tokenized};
use super::window::{Intake, Tally, Windows};
use super::{
    ChatTemplate, Description, Generated, Generation, Kernels, Request, RequestIndex, Scored,
    Scorer, Settings, TextTokens, Usage,
};
use crate::error::BadInput;
use crate::memory::Memory;

/// With fewer texts left to generate, rounding the weights costs more than our products save.
const FEWEST_TEXTS: usize = 16;

/// A model, ready to score requests.
///
/// ```no_run
/// use logitmark::engine::{Engine, Request, Settings};
///
/// let mut engine = Engine::load("model.gguf".as_ref(), &Settings::default())?;
/// let results = engine.score_all([Request::new("The capital of France is", [" Paris", " Rome"])])?;
/// assert!(results[0].logprobs[0] > results[0].logprobs[1]);
/// # anyhow::Ok(())
/// ```
pub struct Engine {
    model: Model,
    markers: Markers,
    /// For tokenizing and for reducing logits. The model runs on a context's own threads.
    workers: ThreadPool,
    sizing: Sizing,
    /// Unset with a GPU, which refuses the memory that it lacks.
    footprint: Option<Footprint>,
    /// Unless our kernels were asked for by name, which means that no batch may change a text.
    fewest_texts: usize,
    description: Description,
}

impl Engine {
    /// Refuses settings that no model could run with, before one is fetched.
    pub fn check(settings: &Settings) -> Result<()> {
        choose_devices(settings).map(drop)
    }

    /// Opens a GGUF file, or the first part of a split one.
    pub fn load(path: &Path, settings: &Settings) -> Result<Self> {
        let (gpus, kernels) = choose_devices(settings)?;
        let threads = settings.threads.unwrap_or_else(cores);
        let header = Header::read(path)?;
        let placement = Placement::fit(gpus, &header, settings.context.unwrap_or(usize::MAX));
        let mut model = Model::load(path, &header, &placement, kernels)?;
        if let Some(adapter) = &settings.lora {
            model.load_adapter(adapter)?;
        }
        let default_batch = match kernels {
            // Rounding the weights is paid once a batch, and an expert sees few of its tokens.
            // Many threads need more tokens to keep them all busy. Beside a large model's weights,
            // a large batch's memory hardly counts.
            Kernels::Logitmark => {
                let least = if model.parameters() < 1_000_000_000 { 640 } else { 1536 };
                (least.max(256 * threads) * header.experts_per_used).min(4096)
            }
            // llama.cpp's attention pays for the other requests in a batch, which a GPU can afford.
            Kernels::Llama if placement.gpus.is_empty() => 512,
            Kernels::Llama => 2048,
        };
        let sizing = Sizing {
            batch_tokens: settings.batch_tokens.unwrap_or(default_batch).min(1 << 16),
            vocabulary_size: model.vocabulary().size(),
            has_recurrent_state: model.has_recurrent_state(),
            short_rope_limit: header.short_rope_limit,
            affordable_cells: placement.affordable_cells(&header),
        };
        let gpus: Vec<_> = placement.gpus.iter().map(|gpu| gpu.description.as_str()).collect();
        let device = match placement.gpu_layers {
            _ if gpus.is_empty() => "CPU".into(),
            None => gpus.join(", "),
            Some(layers) => {
                format!("{}, {layers} of {} layers", gpus.join(", "), header.layers + 1)
            }
        };
        let description = Description {
            model: model.summary(),
            parameters: model.parameters(),
            context: settings.context.unwrap_or(model.trained_context()),
            kernels,
            arithmetic: kernels.arithmetic(),
            device,
            threads,
            build: llama::build().into(),
        };
        let workers = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        let fewest_texts = if settings.kernels.is_some() { 0 } else { FEWEST_TEXTS };
        let markers = Markers::of(model.vocabulary())?;
        let footprint = gpus.is_empty().then(|| Footprint::measure(&model, kernels)).transpose()?;
        Ok(Self { markers, model, workers, sizing, footprint, fewest_texts, description })
    }

    /// The longest text that the model was trained on, in tokens.
    pub fn trained_context(&self) -> usize {
        self.model.trained_context()
    }

    /// Scores the requests, and returns their results in the same order.
    pub fn score_all(
        &mut self,
        requests: impl IntoIterator<Item = Request, IntoIter: Send>,
    ) -> Result<Vec<Scored>> {
        let mut results = Vec::new();
        self.score(&mut requests.into_iter().map(Ok), &mut |batch| {
            results.extend(batch);
            Ok(())
        })?;
        results.sort_by_key(|scored| scored.index);
        Ok(results)
    }

    /// Continues the prompts, and returns the texts in the same order.
    pub fn generate_all(
        &mut self,
        generations: impl IntoIterator<Item = Generation, IntoIter: Send>,
    ) -> Result<Vec<Generated>> {
        let mut texts = Vec::new();
        self.generate(&mut generations.into_iter().map(Ok), &mut |batch| {
            texts.extend(batch);
            Ok(())
        })?;
        texts.sort_by_key(|generated| generated.index);
        Ok(texts)
    }

    /// The tokens that would be scored for each request.
    pub fn tokenize(&self, requests: &[Request]) -> Result<Vec<Tokenized>> {
        let mut tokenizer = self.intake().tokenizer();
        requests.iter().map(|request| tokenizer.request(request, usize::MAX)).collect()
    }

    fn intake(&self) -> Intake<'_> {
        Intake {
            vocabulary: self.model.vocabulary(),
            markers: &self.markers,
            workers: &self.workers,
            context: self.description.context,
            short_limit: self.sizing.short_rope_limit,
        }
    }

    /// The limits that `choose` gives, with a smaller batch if memory is short.
    fn fitted(&self, choose: impl Fn(Sizing) -> Limits) -> Result<Limits> {
        let Some((footprint, memory)) = self.footprint.zip(Memory::read()) else {
            return Ok(choose(self.sizing));
        };
        let limits_for = |batch_tokens| choose(Sizing { batch_tokens, ..self.sizing });
        footprint.fit(memory, self.sizing.batch_tokens, limits_for)
    }

    fn context(&self, limits: Limits) -> Result<Context<'_>> {
        Context::new(&self.model, limits, self.description.kernels, self.description.threads)
    }

    /// Adds a batch's log-probabilities to their requests, and returns those that it completes.
    fn evaluate(
        &self,
        context: &mut Context,
        batch: &Batch,
        tallies: &mut [Tally],
    ) -> Result<Vec<Scored>> {
        let logits = context.evaluate(batch)?;
        let normalizers: Vec<f64> =
            self.workers.install(|| logits.par_iter().map(|row| log_normalizer(row)).collect());
        let mut completed = Vec::new();
        for ((row, logits), normalizer) in batch.rows.iter().zip(logits).zip(normalizers) {
            for read in row.reads {
                let Tally { scored, reads_left } = &mut tallies[read.request];
                let logprob = f64::from(logits[read.target as usize]) - normalizer;
                if !logprob.is_finite() {
                    return Err(BadInput(BROKEN.into())).context(RequestIndex(scored.index));
                }
                scored.logprobs[read.continuation] += logprob;
                *reads_left -= 1;
                if *reads_left == 0 {
                    completed.push(scored.clone());
                }
            }
        }
        Ok(completed)
    }
}

impl Scorer for Engine {
    fn description(&self) -> &Description {
        &self.description
    }

    fn chat_template(&self) -> Option<ChatTemplate> {
        let vocabulary = self.model.vocabulary();
        Some(ChatTemplate {
            source: self.model.chat_template()?,
            bos_token: vocabulary.text_of(vocabulary.bos()),
            eos_token: vocabulary.text_of(vocabulary.eos()),
        })
    }

    fn overflow(&self, request: &Request) -> Result<Option<usize>> {
        // A token holds at least a byte, but for a BOS and a space put before the text.
        let bytes =
            request.prompt.len() + request.continuations.iter().map(String::len).max().unwrap_or(0);
        if bytes + 2 <= self.description.context {
            return Ok(None);
        }
        let needed =
            self.intake().tokenizer().request(request, self.description.context)?.longest();
        Ok((needed > self.description.context).then_some(needed))
    }

    fn tokens(&self, text: &str) -> Result<TextTokens> {
        self.intake().tokenizer().whole_text(text)
    }

    fn score(
        &mut self,
        requests: &mut (dyn Iterator<Item = Result<Request>> + Send),
        on_batch: &mut dyn FnMut(Vec<Scored>) -> Result<()>,
    ) -> Result<Usage> {
        let mut windows = Windows { requests, intake: self.intake(), taken: 0 };
        std::thread::scope(|scope| {
            // The next window is read and tokenized while this one is evaluated.
            let (sender, receiver) = mpsc::sync_channel(0);
            scope.spawn(move || {
                while let Some(window) = windows.take().transpose() {
                    let failed = window.is_err();
                    if sender.send(window).is_err() || failed {
                        break;
                    }
                }
            });

            let mut usage = Usage::default();
            for window in receiver {
                let mut window = window?;
                usage.requested_tokens += window.requested_tokens;
                for trie in &window.tries {
                    let limits = self.fitted(|sizing| sizing.limits(trie.shape))?;
                    let mut context = self.context(limits)?;
                    for batch in Schedule::new(trie, limits) {
                        usage.evaluated_tokens += batch.token_count;
                        usage.logit_rows += batch.rows.len();
                        on_batch(self.evaluate(&mut context, &batch, &mut window.tallies)?)?;
                    }
                }
            }
            Ok(usage)
        })
    }

    fn generation_overflow(&self, generation: &Generation) -> Result<Option<usize>> {
        let mut tokenizer = self.intake().tokenizer();
        let needed =
            tokenizer.generation(generation)?.tokens.len().saturating_add(generation.new_tokens);
        Ok((needed > self.description.context).then_some(needed))
    }

    fn generate(
        &mut self,
        generations: &mut (dyn Iterator<Item = Result<Generation>> + Send),
        on_batch: &mut dyn FnMut(Vec<Generated>) -> Result<()>,
    ) -> Result<Usage> {
        let mut generator =
            Generator { generations, intake: self.intake(), taken: 0, usage: Usage::default() };
        while let Some(mut window) = generator.take()? {
            for trie in &window.tries {
                let limits = self.fitted(|sizing| sizing.growing_limits(trie.shape))?;
                let mut context = self.context(limits)?;
                context.fewest_rows = self.fewest_texts;
                generator.write((trie, limits), &mut context, &mut window.drafts, on_batch)?;
            }
        }
        Ok(generator.usage)
    }
}
