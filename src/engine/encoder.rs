//! Texts in, a vector for each token out: a BERT's hidden states at one layer.

use std::path::Path;

use anyhow::Result;
use unicode_normalization::UnicodeNormalization;

use super::hardware::{choose_devices, cores};
use super::llama::{EncoderContext, Header, MOST_TEXTS, Model, Placement};
use super::plan::Token;
use super::{Kernels, Settings};
use crate::error::{OrRefuse, refuse};
use crate::gguf::{Metadata, Shards, Value};

/// Attention spans a whole batch, so a larger one costs more a token.
const BATCH_TOKENS: usize = 512;

/// What tells one BERT from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EncoderShape {
    pub vocabulary: usize,
    pub layers: usize,
    pub width: usize,
}

/// A part of a text that fits the model's context.
#[derive(Debug, Clone, PartialEq)]
pub struct Passage {
    /// A vector a token. The first and the last are those of the tokens that frame it.
    pub vectors: Vec<Vec<f32>>,
}

/// A BERT or RoBERTa model.
pub struct Encoder {
    model: Model,
    shape: EncoderShape,
    frame: [Token; 2],
    prepare: fn(&str) -> String,
    kernels: Kernels,
    threads: usize,
}

impl Encoder {
    /// Of the settings, only the device, the kernels and the threads count.
    pub fn load(path: &Path, settings: &Settings) -> Result<Self> {
        let (gpus, kernels) = choose_devices(settings)?;
        let (name, shards) = (path.display(), Shards::of_model(path)?);
        let metadata = &shards.header.metadata;
        if metadata.text("general.architecture") != Some("bert") {
            refuse!("{name} is not a BERT or RoBERTa model, such as bert-base-multilingual-cased");
        }
        let header = Header::of(path, &shards)?;
        let placement = Placement::fit(gpus, &header, BATCH_TOKENS);
        let model = Model::load(path, &header, &placement, kernels)?;
        let vocabulary = model.vocabulary();
        let frame = vocabulary.bos().zip(vocabulary.separator());
        let frame = frame.filter(|_| model.trained_context() > 2);
        let frame = frame.or_refuse(|| format!("{name} has no tokens or room to frame a text"))?;
        let width = metadata.count("bert.embedding_length").unwrap_or_default();
        Ok(Self {
            shape: EncoderShape { vocabulary: vocabulary.size(), layers: header.layers, width },
            frame: frame.into(),
            prepare: preparation(metadata),
            model,
            kernels,
            threads: settings.threads.unwrap_or_else(cores),
        })
    }

    pub fn shape(&self) -> EncoderShape {
        self.shape
    }

    /// Refuses a layer that the model lacks. They count from 1.
    pub fn check_layer(&self, layer: usize) -> Result<()> {
        if !(1..=self.shape.layers).contains(&layer) {
            refuse!("there is no layer {layer}: the model has 1 to {}", self.shape.layers);
        }
        Ok(())
    }

    /// Each text's passages: none if it has no tokens, and several if it exceeds the context.
    pub fn encode(&self, texts: &[&str], layer: usize) -> Result<Vec<Vec<Passage>>> {
        self.check_layer(layer)?;
        let texts = texts.iter().map(|text| self.passages(text)).collect::<Result<Vec<_>>>()?;
        let passages: Vec<_> = texts.iter().flatten().map(Vec::as_slice).collect();
        let room = passages.iter().map(|tokens| tokens.len()).fold(BATCH_TOKENS, usize::max);
        let mut context =
            EncoderContext::new(&self.model, layer, room, self.kernels, self.threads)?;

        let (mut waiting, mut vectors) = (&passages[..], Vec::new());
        while !waiting.is_empty() {
            let mut tokens = 0;
            let fitting = waiting.iter().take(MOST_TEXTS).take_while(|passage| {
                tokens += passage.len();
                tokens <= room
            });
            let batch;
            (batch, waiting) = waiting.split_at(fitting.count());
            let output = context.encode(batch)?;
            if !output.iter().all(|value| value.is_finite()) {
                refuse!("the BERT model gives numbers that are not finite: its file is damaged");
            }
            vectors.extend(output.chunks(self.shape.width).map(Vec::from));
        }
        let mut vectors = vectors.into_iter();
        let mut take =
            |tokens: &Vec<_>| Passage { vectors: vectors.by_ref().take(tokens.len()).collect() };
        Ok(texts.iter().map(|text| text.iter().map(&mut take).collect()).collect())
    }

    /// As few as fit, and about equally long, so that the last is not left without context.
    fn passages(&self, text: &str) -> Result<Vec<Vec<Token>>> {
        let text = text.trim();
        let text = if text.is_empty() { String::new() } else { (self.prepare)(text) };
        let tokens = self.model.vocabulary().tokenize(&text)?;
        let count = tokens.len().div_ceil(self.model.trained_context() - self.frame.len());
        let [first, last] = self.frame;
        let parts = tokens.chunks(tokens.len().div_ceil(count.max(1)).max(1));
        Ok(parts.map(|part| [&[first], part, &[last]].concat()).collect())
    }
}

/// What a text needs before llama.cpp's tokenizer reads it as the model's own does.
fn preparation(metadata: &Metadata) -> fn(&str) -> String {
    let flag = |name| metadata.0.get(&format!("tokenizer.ggml.normalizer.{name}"));
    let keeps_accents = flag("strip_accents").or(flag("lowercase")) == Some(&Value::Bool(false));
    match metadata.text("tokenizer.ggml.model") {
        // So that the first word has the same tokens as it has further on.
        Some("gpt2") => |text| format!(" {text}"),
        // llama.cpp keeps only the first part of a character, which in Korean loses most of it.
        Some("bert") if !keeps_accents => |text| text.nfd().collect(),
        _ => |text| text.into(),
    }
}
