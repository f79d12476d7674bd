//! Rotary position embeddings and their scaling.

use std::f64::consts::TAU;

use anyhow::Result;
use serde_json::Value;

use super::WAY_OUT;
use crate::error::{OrRefuse, refuse};
use crate::gguf::Metadata;

pub struct Rope {
    base: f64,
    scaling: Scaling,
}

enum Scaling {
    None,
    Linear { factor: f64 },
    Yarn { factor: f64, original_context: f64 },
    Llama3 { factor: f64, original_context: f64, low: f64, high: f64 },
}

/// A positive number from an object in `config.json`.
pub fn positive(object: &Value, key: &str, default: Option<f64>) -> Result<f64> {
    let value = &object[key];
    let number = if value.is_null() { default } else { value.as_f64() };
    number
        .filter(|&number| number > 0.0)
        .or_refuse(|| format!("{key} in config.json is {value}, not a positive number"))
}

impl Rope {
    pub fn parse(config: &Value, context: usize) -> Result<Self> {
        // transformers 5 saves the second name, but the first wins where a user has added it.
        let is_set = |key| config[key].as_object().is_some_and(|settings| !settings.is_empty());
        let own = &config[if is_set("rope_scaling") { "rope_scaling" } else { "rope_parameters" }];
        // The base and the rotated share may sit in any of these places.
        let anywhere = |key, default| {
            let places = [own, &config["rope_parameters"], config];
            let place = places.into_iter().find(|place| !place[key].is_null()).unwrap_or(config);
            positive(place, key, Some(default))
        };
        if anywhere("partial_rotary_factor", 1.0)? != 1.0 || own["full_attention"].is_object() {
            refuse!("its RoPE differs by layer or covers part of a head; {WAY_OUT}");
        }
        let number = |key| positive(own, key, None);
        let original_context = anywhere("original_max_position_embeddings", context as f64)?;
        let scaling = match own["rope_type"].as_str().or(own["type"].as_str()) {
            None | Some("default") => Scaling::None,
            Some("linear") => Scaling::Linear { factor: number("factor")? },
            Some("yarn") if has_usual_yarn(own) => {
                Scaling::Yarn { factor: number("factor")?, original_context }
            }
            Some("llama3") => Scaling::Llama3 {
                factor: number("factor")?,
                original_context,
                low: number("low_freq_factor")?,
                high: number("high_freq_factor")?,
            },
            Some(_) => refuse!("its RoPE scaling {own} has no exact match; {WAY_OUT}"),
        };
        Ok(Self { base: anywhere("rope_theta", 10_000.0)?, scaling })
    }

    pub fn is_llama3(&self) -> bool {
        matches!(self.scaling, Scaling::Llama3 { .. })
    }

    pub fn describe(&self, architecture: &str, metadata: &mut Metadata) {
        let key = |name| format!("{architecture}.rope.{name}");
        metadata.set(key("freq_base"), self.base as f32);
        let (kind, factor) = match self.scaling {
            // Any scaling key beside Llama 3's tensor would scale a second time.
            Scaling::None | Scaling::Llama3 { .. } => return,
            Scaling::Linear { factor } => ("linear", factor),
            Scaling::Yarn { factor, original_context } => {
                metadata.set(key("scaling.original_context_length"), original_context as u32);
                ("yarn", factor)
            }
        };
        metadata.set(key("scaling.type"), kind);
        metadata.set(key("scaling.factor"), factor as f32);
    }

    /// Llama 3's divisor for each frequency, which llama.cpp takes as a tensor: 1 for short waves,
    /// the factor for long ones, and a blend between.
    pub fn frequency_factors(&self, head_size: usize) -> Option<Vec<f32>> {
        let Scaling::Llama3 { factor, original_context, low, high } = self.scaling else {
            return None;
        };
        let divisor = |dimension: usize| {
            let wavelength = TAU * self.base.powf(dimension as f64 / head_size as f64);
            let unscaled = ((original_context / wavelength - low) / (high - low)).clamp(0.0, 1.0);
            (1.0 / ((1.0 - unscaled) / factor + unscaled)) as f32
        };
        Some((0..head_size).step_by(2).map(divisor).collect())
    }
}

/// llama.cpp reads none of YaRN's finer settings from a file.
fn has_usual_yarn(settings: &Value) -> bool {
    let is = |key, usual| settings[key].as_f64().is_none_or(|value| value == usual);
    is("beta_fast", 32.0)
        && is("beta_slow", 1.0)
        && settings["truncate"] != false
        && ["attention_factor", "mscale", "mscale_all_dim"]
            .iter()
            .all(|key| settings[key].is_null())
}
