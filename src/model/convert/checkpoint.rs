//! A checkpoint's way to a GGUF: checks first, then the download, the copy and the quantizer.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use indicatif::DecimalBytes;
use serde::Deserialize;

use super::bert::{self, Bert};
use super::config::Config;
use super::layout;
use super::weights::{Slot, Weights};
use super::{Architecture, OUTPUT_VERSION, WAY_OUT, tokenizer};
use crate::engine;
use crate::error::refuse;
use crate::gguf::{Metadata, Precision, TensorInfo, Writer};
use crate::hub::{Event, step, storage};
use crate::memory::Memory;
use crate::model::cache::Cache;
use crate::model::quant::Quant;
use crate::model::source::Source;

const CONFIG: &str = "config.json";
const WHOLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";
/// What its buffers take at the least. Without it, tensors are streamed in small pieces.
const QUANTIZER_BYTES: u64 = 45_000_000;

pub struct Checkpoint<'a> {
    source: &'a Source,
    /// `None` keeps the checkpoint's own precision.
    quant: Option<Quant>,
    shards: Vec<String>,
}

impl<'a> Checkpoint<'a> {
    /// Reads no more than a cache lookup needs.
    pub fn open(
        source: &'a Source,
        quant: Option<Quant>,
        on_event: &dyn Fn(Event),
    ) -> Result<Self> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: IndexMap<String, String>,
        }
        if !source.has(CONFIG) || !source.has(WHOLE) && !source.has(INDEX) {
            if source.has(super::adapter::CONFIG) {
                refuse!(
                    "{source} is an adapter: give it to --lora, or to convert with --base MODEL"
                );
            } else if source.has(CONFIG) {
                refuse!("{source} has no {WHOLE} or {INDEX}: save it as safetensors, or {WAY_OUT}");
            }
            refuse!("{source} is not a checkpoint: it has no {CONFIG}");
        }
        if source.has(super::adapter::CONFIG) {
            // It may be merged into these weights already, or not: the files do not say.
            on_event(Event::Notice(format!(
                "{source} holds an adapter too, which is applied only if you give it to --lora"
            )));
        }
        let mut shards = BTreeSet::new();
        if source.has(INDEX) {
            shards.extend(source.json::<Index>(INDEX, on_event)?.weight_map.into_values());
        }
        if source.has(WHOLE) {
            // Saving over a folder can leave the earlier save's index or weights behind.
            if let Some(shard) = shards.iter().find(|name| *name != WHOLE && source.has(name)) {
                refuse!("{source} has both {WHOLE} and shards such as {shard}: remove the older");
            }
            shards = [WHOLE.into()].into();
        }
        let shards = shards.into_iter().collect();
        Ok(Self { source, quant, shards })
    }

    /// A text that names all that decides the result.
    pub fn recipe(&self, cache: &Cache, on_event: &dyn Fn(Event)) -> Result<String> {
        let settings =
            [CONFIG].into_iter().chain(tokenizer::FILES).filter(|name| self.source.has(name));
        let files: Vec<_> = settings.map(String::from).chain(self.shards.clone()).collect();
        let content = self.source.identity(&files, cache, on_event)?;
        Ok(format!(
            "checkpoint {OUTPUT_VERSION} {:?} {content}",
            self.quant.map(|quant| quant.name)
        ))
    }

    /// Writes the GGUF to `out`, whose folder it also uses for a scratch file.
    pub fn write(&self, name: &str, out: &Path, on_event: &dyn Fn(Event)) -> Result<()> {
        self.convert(name, out, on_event).with_context(|| format!("cannot convert {name}"))
    }

    fn convert(&self, name: &str, out: &Path, on_event: &dyn Fn(Event)) -> Result<()> {
        let json = self.source.json(CONFIG, on_event)?;
        let architecture: &dyn Architecture =
            if Bert::describes(&json) { &Bert::parse(&json)? } else { &Config::parse(json)? };
        let mut metadata = architecture.describe(self.source, on_event)?;
        // Before a download too, at the least precision that it could turn out to have.
        let least = architecture.slots(&|_| false);
        self.check_memory(self.plan_disk(&least, Precision::Bf16, out)?, on_event)?;

        let paths = self.shards.iter().map(|shard| self.source.file(shard, on_event));
        let weights = Weights::open(&paths.collect::<Result<Vec<_>>>()?)?;
        let slots = layout::match_weights(architecture, &weights)?;
        let own = weights.matrix_precision();
        self.plan_disk(&slots, own, out)?;

        // The quantizer reads the checkpoint's own precision, so that nothing is rounded twice.
        let precision = self.quant.and_then(Quant::precision).unwrap_or(own);
        metadata.set("general.file_type", Quant::plain(precision).file_type);
        let copy = |path: &Path| {
            let job = Transfer { metadata: &metadata, slots: &slots, weights: &weights, precision };
            job.write(name, architecture.rope_factors(), path, on_event)
        };
        let Some(quant) = self.quantization() else { return copy(out) };
        let unquantized = out.with_extension("unquantized");
        copy(&unquantized)?;
        let label = format!("Quantizing {name}");
        step(on_event, label, None, || engine::quantize(&unquantized, out, quant.file_type))
    }

    fn quantization(&self) -> Option<Quant> {
        self.quant.filter(|quant| quant.precision().is_none())
    }

    /// Checks that the disk has room for the work, and returns the result's likely size.
    fn plan_disk(&self, slots: &[Slot], own: Precision, out: &Path) -> Result<u64> {
        let weights = slots.iter().map(|slot| slot.shape.iter().product::<usize>()).sum();
        let result = self.quant.unwrap_or(Quant::plain(own)).typical_bytes(weights);
        let scratch = self.quantization().map_or(0, |_| Quant::plain(own).typical_bytes(weights));
        storage::check_space(storage::create_parent(out)?, result + scratch)?;
        Ok(result)
    }

    fn check_memory(&self, model_bytes: u64, on_event: &dyn Fn(Event)) -> Result<()> {
        let Some(memory) = Memory::read() else { return Ok(()) };
        if let Some(shortfall) = self.quantization().and_then(|_| memory.shortfall(QUANTIZER_BYTES))
        {
            bail!("too little memory to quantize: {shortfall}");
        }
        if model_bytes > memory.total {
            on_event(Event::Notice(format!(
                "the model will take about {}, and there is {} of memory here: without a GPU that \
                 holds it, choose a smaller quantization",
                DecimalBytes(model_bytes),
                DecimalBytes(memory.total)
            )));
        }
        Ok(())
    }
}

/// The weights, about to be written under llama.cpp's names.
struct Transfer<'a> {
    metadata: &'a Metadata,
    slots: &'a [Slot],
    weights: &'a Weights,
    /// Of the matrices. llama.cpp wants vectors in F32.
    precision: Precision,
}

impl Transfer<'_> {
    fn write(
        &self,
        name: &str,
        rope_factors: Option<Vec<f32>>,
        out: &Path,
        on_event: &dyn Fn(Event),
    ) -> Result<()> {
        let info = |name: &str, shape: Vec<usize>| {
            let is_float = shape.len() == 1 || bert::FLOAT_TABLES.contains(&name);
            let precision = if is_float { Precision::F32 } else { self.precision };
            TensorInfo { name: name.into(), shape, precision }
        };
        let mut tensors: Vec<_> =
            self.slots.iter().map(|slot| info(&slot.target, slot.shape.clone())).collect();
        tensors.extend(
            rope_factors.iter().map(|factors| info("rope_freqs.weight", vec![factors.len()])),
        );
        let total = tensors.iter().map(TensorInfo::bytes).sum();
        step(on_event, format!("Converting {name}"), Some(total), || {
            let mut writer = Writer::create(out, self.metadata, &tensors)?;
            let mut done = 0;
            for (slot, tensor) in self.slots.iter().zip(&tensors) {
                self.weights.stream(slot, tensor.precision, |values| writer.append(values))?;
                done += tensor.bytes();
                on_event(Event::Advance { done });
            }
            rope_factors.iter().try_for_each(|factors| writer.append(factors))?;
            writer.finish()
        })
    }
}
