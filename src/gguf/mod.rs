//! The GGUF container, version 3.

mod read;
mod shards;
mod write;

use indexmap::IndexMap;

pub use read::{Header, has_magic};
pub use shards::{Shards, shard_names, shard_paths, stem};
pub use write::Writer;

const MAGIC: &[u8; 4] = b"GGUF";

/// The value of a metadata key. llama.cpp insists on each key's exact type.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    U16(u16),
    U32(u32),
    I32(i32),
    F32(f32),
    Bool(bool),
    Text(String),
    /// Values of one type.
    Array(Vec<Value>),
}

impl Value {
    fn count(&self) -> Option<usize> {
        match *self {
            Self::U16(count) => Some(count.into()),
            Self::U32(count) => count.try_into().ok(),
            Self::I32(count) => count.try_into().ok(),
            Self::Array(ref values) => values.iter().filter_map(Self::count).max(),
            _ => None,
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
value_from!(u16 => U16, u32 => U32, i32 => I32, f32 => F32, bool => Bool, String => Text, &str => Text);

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(values: Vec<T>) -> Self {
        Self::Array(values.into_iter().map(Into::into).collect())
    }
}

/// A file's keys, in order.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Metadata(pub IndexMap<String, Value>);

impl Metadata {
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<Value>) {
        self.0.insert(key.into(), value.into());
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        if let Value::Text(text) = self.0.get(key)? { Some(text) } else { None }
    }

    /// A whole number, or the largest where there is one for each layer.
    pub fn count(&self, key: &str) -> Option<usize> {
        self.0.get(key)?.count()
    }

    pub fn is_adapter(&self) -> bool {
        self.text("general.type") == Some("adapter")
    }

    /// A model's first keys. The sizes go under its architecture's name.
    pub fn of_model<'a>(
        architecture: &str,
        sizes: impl IntoIterator<Item = (&'a str, usize)>,
    ) -> Self {
        let mut metadata = Self::default();
        metadata.set("general.architecture", architecture);
        metadata.set("general.type", "model");
        for (key, size) in sizes {
            metadata.set(format!("{architecture}.{key}"), size as u32);
        }
        metadata
    }

    /// The keys that make a file a LoRA adapter. llama.cpp scales each update by `alpha / rank`.
    pub fn of_adapter(architecture: &str, alpha: f32) -> Self {
        let mut metadata = Self::default();
        metadata.set("general.architecture", architecture);
        metadata.set("general.type", "adapter");
        metadata.set("adapter.type", "lora");
        metadata.set("adapter.lora.alpha", alpha);
        metadata
    }
}

/// How a tensor's numbers are stored. The discriminants are ggml's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    F32 = 0,
    F16 = 1,
    Bf16 = 30,
}

impl Precision {
    pub fn bytes(self) -> usize {
        if self == Self::F32 { 4 } else { 2 }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TensorInfo {
    pub name: String,
    /// Outermost dimension first, as in PyTorch: `[outputs, inputs]` for a matrix.
    pub shape: Vec<usize>,
    pub precision: Precision,
}

impl TensorInfo {
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> u64 {
        (self.elements() * self.precision.bytes()) as u64
    }
}
