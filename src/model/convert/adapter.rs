//! A PEFT LoRA adapter's way to a GGUF.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::OUTPUT_VERSION;
use super::config::Family;
use super::layout::{PROJECTIONS, interleaved_heads};
use super::weights::{Slot, Weights};
use crate::error::{OrRefuse, refuse};
use crate::gguf::{Metadata, Precision, TensorInfo, Writer};
use crate::hub::{Event, storage};
use crate::model::cache::Cache;
use crate::model::source::Source;

pub const CONFIG: &str = "adapter_config.json";
const WEIGHTS: &str = "adapter_model.safetensors";
const PREFIX: &str = "base_model.model.";
const WAY_OUT: &str =
    "merge it into its base with PEFT's merge_and_unload, and give that folder to -m";

/// Settings that make an adapter more than `W + scale * B * A`.
const BEYOND_LORA: [&str; 11] = [
    "use_dora",
    "modules_to_save",
    "lora_bias",
    "alora_invocation_tokens",
    "layer_replication",
    "trainable_token_indices",
    "target_parameters",
    "use_qalora",
    "use_bdlora",
    "arrow_config",
    "kasa_config",
];
/// The other initializations, such as PiSSA, change the base weights too.
const PLAIN_STARTS: [&str; 3] = ["gaussian", "eva", "orthogonal"];

#[derive(Deserialize)]
struct Scaling {
    lora_alpha: f32,
    #[serde(default)]
    use_rslora: bool,
    #[serde(default)]
    alpha_pattern: Option<IndexMap<String, f32>>,
}

/// What the conversion needs to know of the base model.
#[derive(Debug)]
struct Base {
    family: Family,
    heads: usize,
    kv_heads: usize,
}

pub struct Adapter<'a> {
    source: &'a Source,
    base: Base,
}

impl<'a> Adapter<'a> {
    pub fn open(source: &'a Source, base: &Metadata) -> Result<Self> {
        if let Some(name) = [CONFIG, WEIGHTS].iter().find(|name| !source.has(name)) {
            refuse!("{source} is not a PEFT adapter in safetensors form: it has no {name}");
        }
        let architecture = base.text("general.architecture").unwrap_or_default();
        let count =
            |key| base.count(&format!("{architecture}.attention.{key}")).filter(|&count| count > 0);
        let (family, heads) =
            Family::named(architecture).zip(count("head_count")).or_refuse(|| {
                format!(
                    "a PEFT folder converts for llama, qwen2 and qwen3 models, and this one is \
                 {architecture}; make a GGUF adapter with llama.cpp's convert_lora_to_gguf.py"
                )
            })?;
        Ok(Self {
            source,
            base: Base { family, heads, kv_heads: count("head_count_kv").unwrap_or(heads) },
        })
    }

    /// A text that names all that decides the result.
    pub fn recipe(&self, cache: &Cache, on_event: &dyn Fn(Event)) -> Result<String> {
        let content = self.source.identity(&[CONFIG.into(), WEIGHTS.into()], cache, on_event)?;
        Ok(format!("adapter {OUTPUT_VERSION} {:?} {content}", self.base))
    }

    pub fn write(&self, out: &Path, on_event: &dyn Fn(Event)) -> Result<()> {
        self.convert(out, on_event)
            .with_context(|| format!("cannot convert the adapter {}", self.source))
    }

    fn convert(&self, out: &Path, on_event: &dyn Fn(Event)) -> Result<()> {
        check_plain_lora(&self.source.json(CONFIG, on_event)?)?;
        let scaling: Scaling = self.source.json(CONFIG, on_event)?;
        // llama.cpp reads an alpha of 0 as a scale of 1.
        if scaling.lora_alpha == 0.0 {
            refuse!("its lora_alpha is 0, so it changes nothing");
        }
        let weights = Weights::open(&[self.source.file(WEIGHTS, on_event)?])?;
        let mut slots = Vec::new();
        for module in modules(&weights)? {
            let [a, b] = self.slots(module, &weights)?;
            let factor = scaling.correction(module, a.shape[0])?;
            slots.extend([(a, 1.0), (b, factor)]);
        }
        let info = |(slot, _): &(Slot, f32)| TensorInfo {
            name: slot.target.clone(),
            shape: slot.shape.clone(),
            precision: Precision::F32,
        };
        let tensors: Vec<_> = slots.iter().map(info).collect();
        storage::check_space(
            storage::create_parent(out)?,
            tensors.iter().map(TensorInfo::bytes).sum(),
        )?;
        let metadata = Metadata::of_adapter(self.base.family.name(), scaling.lora_alpha);
        let mut writer = Writer::create(out, &metadata, &tensors)?;
        for (slot, factor) in &slots {
            weights.stream(slot, Precision::F32, |values| {
                writer.append(&values.iter().map(|value| value * factor).collect::<Vec<_>>())
            })?;
        }
        writer.finish()
    }

    /// The A and B matrices of a module such as `model.layers.0.self_attn.q_proj`.
    fn slots(&self, module: &str, weights: &Weights) -> Result<[Slot; 2]> {
        let place = module.strip_prefix("model.layers.").and_then(|rest| {
            let (layer, name) = rest.split_once('.')?;
            Some((
                layer.parse::<u16>().ok()?,
                PROJECTIONS.iter().find(|(source, _)| *source == name)?.1,
            ))
        });
        let (layer, target) = place.or_refuse(|| {
            format!("it adapts {module}, which is not a layer's projection; {WAY_OUT}")
        })?;
        let slot = |letter: &str, interleaved_heads| -> Result<Slot> {
            let source = format!("{PREFIX}{module}.lora_{letter}.weight");
            let shape =
                weights.shape(&source).or_refuse(|| format!("the tensor {source} is missing"))?;
            let target = format!("blk.{layer}.{target}.weight.lora_{}", letter.to_lowercase());
            Ok(Slot { interleaved_heads, ..Slot::new(source, target, shape) })
        };
        let heads =
            interleaved_heads(self.base.family, target, self.base.heads, self.base.kv_heads);
        let (a, b) = (slot("A", None)?, slot("B", heads)?);
        match (&a.shape[..], &b.shape[..]) {
            (&[rank @ (1..), (1..)], &[rows @ (1..), inner])
                if rank == inner && heads.is_none_or(|heads| rows.is_multiple_of(2 * heads)) =>
            {
                Ok([a, b])
            }
            (a, b) => refuse!("{module} has the shapes {a:?} and {b:?}: is this its base model?"),
        }
    }
}

impl Scaling {
    /// The factor for B that turns llama.cpp's scale, `alpha / rank`, into PEFT's for this module.
    fn correction(&self, module: &str, rank: usize) -> Result<f32> {
        let stabilizer = if self.use_rslora { (rank as f32).sqrt() } else { 1.0 };
        for (pattern, alpha) in self.alpha_pattern.iter().flatten() {
            let ending = Regex::new(&format!(r"^(.*\.)?({pattern})$"))
                .or_refuse(|| format!("cannot read {pattern:?} in its alpha_pattern"))?;
            if ending.is_match(module) {
                return Ok(stabilizer * alpha / self.lora_alpha);
            }
        }
        Ok(stabilizer)
    }
}

fn check_plain_lora(config: &Value) -> Result<()> {
    let is_set = |key: &&str| match &config[*key] {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => !items.is_empty(),
        _ => true,
    };
    let is_other =
        |key, usual: &[&str]| config[key].as_str().is_some_and(|value| !usual.contains(&value));
    let unusual =
        [("peft_type", &["LORA"][..]), ("bias", &["none"]), ("init_lora_weights", &PLAIN_STARTS)];
    let unusual =
        unusual.into_iter().find(|(key, usual)| is_other(*key, usual)).map(|(key, _)| key);
    match unusual.or(BEYOND_LORA.into_iter().find(is_set)) {
        Some(key) => refuse!("llama.cpp cannot apply {key} = {}; {WAY_OUT}", config[key]),
        None => Ok(()),
    }
}

/// The adapted modules. Any tensor that is not an A or a B would be lost.
fn modules(weights: &Weights) -> Result<BTreeSet<&str>> {
    let mut modules = BTreeSet::new();
    for name in weights.names() {
        let module = name.strip_suffix(".lora_A.weight").or(name.strip_suffix(".lora_B.weight"));
        let module = module.and_then(|module| module.strip_prefix(PREFIX));
        modules.insert(module.or_refuse(|| format!("llama.cpp cannot apply {name}; {WAY_OUT}"))?);
    }
    if modules.is_empty() {
        refuse!("{WEIGHTS} holds no tensors");
    }
    Ok(modules)
}
