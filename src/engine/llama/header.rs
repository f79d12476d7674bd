//! What must be known of a GGUF file before llama.cpp loads it.

use std::ffi::CString;
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use llama_cpp_sys_2 as sys;

use super::log;
use super::runtime::{self, c_path, text};
use crate::error::{OrRefuse, refuse};

/// The sizes of a language model, with the largest where they vary by layer.
#[derive(Debug, Clone, Copy)]
pub struct Header {
    pub layers: usize,
    /// Of all its files, if it is split.
    pub file_bytes: u64,
    /// What one token takes in the cache, over all layers: an estimate that errs high.
    pub cell_bytes: u64,
    pub experts_per_used: usize,
    /// A model with LongRoPE has one rotation for prompts up to this length and another beyond.
    pub short_rope_limit: Option<usize>,
    /// Qwen's tokenizers normalize text to NFC, a step that llama.cpp leaves out.
    pub composes_text: bool,
}

struct Gguf(*mut sys::gguf_context);

impl Drop for Gguf {
    fn drop(&mut self) {
        // SAFETY: made by `gguf_init_from_file`, and freed once.
        unsafe { sys::gguf_free(self.0) };
    }
}

impl Gguf {
    fn open(path: &Path) -> Result<Self> {
        let mut magic = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(4).read_to_end(&mut magic))
            .or_refuse(|| format!("cannot read {}", path.display()))?;
        if magic != b"GGUF" {
            refuse!("{} is not a GGUF file", path.display());
        }
        let name = c_path(path)?;
        let params = sys::gguf_init_params { no_alloc: true, ctx: std::ptr::null_mut() };
        // SAFETY: a valid string.
        let context = log::loading(|| unsafe { sys::gguf_init_from_file(name.as_ptr(), params) });
        if context.is_null() {
            refuse!("{} is damaged or cut short: {}", path.display(), log::take_errors());
        }
        Ok(Self(context))
    }

    /// The key's place and type. Reading a key as another type would abort.
    fn find(&self, key: &str) -> Option<(i64, sys::gguf_type)> {
        let key = CString::new(key).ok()?;
        // SAFETY: a live context, a valid string, and an index that was found.
        unsafe {
            let at = sys::gguf_find_key(self.0, key.as_ptr());
            (at >= 0).then(|| (at, sys::gguf_get_kv_type(self.0, at)))
        }
    }

    fn text(&self, key: &str) -> Option<String> {
        let (at, kind) = self.find(key)?;
        // SAFETY: the type is checked.
        (kind == sys::GGUF_TYPE_STRING).then(|| unsafe { text(sys::gguf_get_val_str(self.0, at)) })
    }

    fn number(&self, key: &str) -> Option<usize> {
        let (at, kind) = self.find(key)?;
        // SAFETY: each read is of the key's own type, and of as many values as it has.
        unsafe {
            match kind {
                sys::GGUF_TYPE_BOOL => Some(sys::gguf_get_val_bool(self.0, at).into()),
                sys::GGUF_TYPE_UINT16 => Some(sys::gguf_get_val_u16(self.0, at).into()),
                sys::GGUF_TYPE_UINT32 => Some(sys::gguf_get_val_u32(self.0, at) as usize),
                sys::GGUF_TYPE_ARRAY => {
                    let kind = sys::gguf_get_arr_type(self.0, at);
                    let is_number = matches!(kind, sys::GGUF_TYPE_UINT32 | sys::GGUF_TYPE_INT32);
                    let values =
                        is_number.then(|| sys::gguf_get_arr_data(self.0, at).cast::<u32>())?;
                    let indices = 0..sys::gguf_get_arr_n(self.0, at);
                    indices.map(|index| values.add(index).read_unaligned() as usize).max()
                }
                _ => None,
            }
        }
    }

    fn has_tensor(&self, name: &std::ffi::CStr) -> bool {
        // SAFETY: a live context and a valid string.
        unsafe { sys::gguf_find_tensor(self.0, name.as_ptr()) >= 0 }
    }
}

impl Header {
    /// Refuses what cannot predict a next token: llama.cpp would abort on it or return zeros.
    pub fn read(path: &Path) -> Result<Self> {
        runtime::init();
        let name = path.display();
        let gguf = Gguf::open(path)?;
        let architecture = gguf.text("general.architecture").or_refuse(|| {
            format!("{name} names no architecture; of a split model, give the first part")
        })?;
        let number = |key: &str| gguf.number(&format!("{architecture}.{key}"));
        if gguf.text("general.type").as_deref() == Some("adapter") {
            refuse!("{name} is an adapter: give it to --lora, and its base model to -m");
        }
        if number("attention.causal") == Some(0)
            || number("pooling_type").is_some_and(|kind| kind > 0)
        {
            refuse!("{name} is an embedding model ({architecture}), which predicts no next token");
        }
        if matches!(gguf.text("tokenizer.ggml.model").as_deref(), None | Some("none" | "no_vocab"))
        {
            refuse!("{name} has no tokenizer, so it is not a language model that can read text");
        }
        let layers = number("block_count")
            .filter(|&layers| layers > 0)
            .or_refuse(|| format!("{name} has no layers"))?;

        let (mut file_bytes, mut long_rope) = (0, false);
        let parts = gguf.number("split.count").unwrap_or(1).max(1);
        let stem =
            path.to_str().and_then(|path| path.strip_suffix(&format!("00001-of-{parts:05}.gguf")));
        let others = stem.into_iter().flat_map(|stem| {
            (2..=parts).map(move |part| format!("{stem}{part:05}-of-{parts:05}.gguf"))
        });
        let mut note = |path: &Path, gguf: &Gguf| -> Result<()> {
            file_bytes += path.metadata()?.len();
            long_rope |= gguf.has_tensor(c"rope_factors_long.weight");
            Ok(())
        };
        note(path, &gguf)?;
        for other in others {
            note(other.as_ref(), &Gguf::open(other.as_ref())?)?;
        }

        let heads = number("attention.head_count").unwrap_or(0);
        let head_size = number("attention.key_length")
            .or(number("embedding_length").and_then(|width| width.checked_div(heads)));
        let cache_heads = number("attention.head_count_kv").unwrap_or(heads);
        let cell_bytes = [layers, cache_heads, head_size.unwrap_or(0)]
            .iter()
            .fold(4u64, |bytes, &n| bytes.saturating_mul(n as u64));
        let experts = number("expert_count").zip(number("expert_used_count"));
        let original_context =
            number("rope.scaling.original_context_length").or(number("context_length"));
        Ok(Self {
            layers,
            file_bytes,
            cell_bytes,
            experts_per_used: experts
                .and_then(|(all, used)| all.checked_div(used))
                .unwrap_or(1)
                .max(1),
            short_rope_limit: original_context.filter(|_| long_rope),
            composes_text: matches!(
                gguf.text("tokenizer.ggml.pre").as_deref(),
                Some("qwen2" | "qwen35" | "deepseek-r1-qwen")
            ),
        })
    }
}
