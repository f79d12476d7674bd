//! BERTScore (Zhang et al. 2020): each token is matched with the most similar one in the other text.

use std::fmt::{self, Debug};

use anyhow::Result;
use rayon::prelude::*;

use crate::engine::{Encoder, EncoderShape, Passage, Settings};
use crate::model::Resolved;

/// Pairs whose vectors are in memory together.
const PAIRS_AT_ONCE: usize = 64;

/// An item's scores, without idf weights or rescaling. A corpus's are their means.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BertScore {
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
}

pub struct BertScorer {
    model: Resolved,
    encoder: Encoder,
    layer: usize,
}

impl Debug for BertScorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, layer {}", self.model.name, self.layer)
    }
}

impl BertScorer {
    /// `layer` counts from 1; by default it is bert-score's, or else the last.
    pub fn load(model: Resolved, layer: Option<usize>, settings: &Settings) -> Result<Self> {
        let encoder = Encoder::load(&model.path, settings)?;
        let layer = layer.unwrap_or_else(|| usual_layer(encoder.shape()));
        encoder.check_layer(layer)?;
        Ok(Self { model, encoder, layer })
    }

    pub fn model(&self) -> &Resolved {
        &self.model
    }

    /// Scores compare only if the model and this are the same.
    pub fn layer(&self) -> usize {
        self.layer
    }

    /// Scores each answer against its reference. Either being empty gives 0. A text longer than
    /// the model's context is read in passages, and all its tokens count.
    pub fn score(&self, pairs: &[(&str, &str)]) -> Result<Vec<BertScore>> {
        let mut scores = Vec::new();
        for pairs in pairs.chunks(PAIRS_AT_ONCE) {
            let texts: Vec<_> = pairs.iter().flat_map(|&(a, b)| [a, b]).collect();
            let texts = self.encoder.encode(&texts, self.layer)?;
            scores.par_extend(texts.par_chunks(2).map(|pair| matched(&pair[0], &pair[1])));
        }
        Ok(scores)
    }
}

/// The layers that bert-score's authors tuned on WMT16. A GGUF has no name to trust, so a model is
/// known by its sizes.
fn usual_layer(shape: EncoderShape) -> usize {
    match (shape.vocabulary, shape.layers, shape.width) {
        (30_522, 12, 768) => 9,   // bert-base-uncased
        (30_522, 24, 1024) => 18, // bert-large-uncased
        (119_547, 12, 768) => 9,  // bert-base-multilingual-cased
        (21_128, 12, 768) => 8,   // bert-base-chinese
        (50_265, 6, 768) => 5,    // distilroberta-base
        (50_265, 12, 768) => 10,  // roberta-base
        (50_265, 24, 1024) => 17, // roberta-large
        _ => shape.layers,
    }
}

fn matched(answer: &[Passage], reference: &[Passage]) -> BertScore {
    if answer.is_empty() || reference.is_empty() {
        return BertScore::default();
    }
    let [ours, theirs] = [answer, reference].map(directions);
    let (mut our_best, mut their_best) = (vec![-1f32; ours.len()], vec![-1f32; theirs.len()]);
    for (a, a_best) in ours.iter().zip(&mut our_best) {
        for (b, b_best) in theirs.iter().zip(&mut their_best) {
            let cosine = dot(a, b);
            (*a_best, *b_best) = (a_best.max(cosine), b_best.max(cosine));
        }
    }
    let (precision, recall) = (mean(answer, &our_best), mean(reference, &their_best));
    let f1 = 2.0 * precision * recall / (precision + recall);
    // Of a positive and a negative number, the harmonic mean has no bounds.
    BertScore { precision, recall, f1: if f1.is_finite() { f1.clamp(-1.0, 1.0) } else { 0.0 } }
}

fn directions(text: &[Passage]) -> Vec<Vec<f32>> {
    let vectors = text.iter().flat_map(|passage| &passage.vectors);
    let scaled = vectors.map(|vector| {
        let length = dot(vector, vector).sqrt().max(f32::MIN_POSITIVE);
        vector.iter().map(|value| value / length).collect()
    });
    scaled.collect()
}

/// Of a value for each token. The framing tokens can be matched, but do not count themselves.
fn mean(text: &[Passage], values: &[f32]) -> f64 {
    let counts = text.iter().flat_map(|Passage { vectors }| {
        (0..vectors.len()).map(|place| place > 0 && place + 1 < vectors.len())
    });
    let counted: Vec<_> = values.iter().zip(counts).filter(|(_, counts)| *counts).collect();
    counted.iter().map(|(value, _)| f64::from(**value)).sum::<f64>() / counted.len() as f64
}

/// Summed in lanes, so that it vectorizes.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut lanes = [0.0; 16];
    for (a, b) in a.chunks(lanes.len()).zip(b.chunks(lanes.len())) {
        lanes.iter_mut().zip(a).zip(b).for_each(|((sum, a), b)| *sum += a * b);
    }
    lanes.iter().sum()
}
