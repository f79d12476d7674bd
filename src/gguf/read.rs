use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::{MAGIC, Metadata, Value};
use crate::error::{OrRefuse, refuse};

const TEXT: u32 = 8;
const ARRAY: u32 = 9;
/// Far above any real file's, and low enough that a damaged count ends the reading at once.
const MAX_KEYS: u64 = 1 << 16;
const MAX_TENSORS: u64 = 1 << 20;
const MAX_TEXTS: u64 = 1 << 24;
/// An array with a number for each layer is shorter, and a vocabulary's is longer.
const MAX_KEPT_NUMBERS: u64 = 1 << 10;

pub fn has_magic(path: &Path) -> bool {
    let mut start = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *MAGIC
}

/// What a GGUF file says before its weights.
#[derive(Debug, Clone)]
pub struct Header {
    /// Of the arrays, only short ones of numbers: the vocabulary is passed over.
    pub metadata: Metadata,
    pub tensor_names: Vec<String>,
}

impl Header {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let file = File::open(path).or_refuse(|| format!("cannot open {name}"))?;
        if !has_magic(path) {
            refuse!("{name} is not a GGUF file; for a safetensors checkpoint, give its folder");
        }
        let mut reader = Reader { left: file.metadata()?.len(), file: BufReader::new(file) };
        reader.header().or_refuse(|| format!("{name} is damaged or cut short"))
    }
}

struct Reader {
    file: BufReader<File>,
    /// The bytes not yet read.
    left: u64,
}

impl Reader {
    fn header(&mut self) -> Result<Header> {
        self.skip(MAGIC.len() as u64)?;
        let version = self.u32()?;
        ensure!(matches!(version, 2 | 3), "its version is {version}, not 2 or 3");
        let (tensors, keys) = (self.u64()?, self.u64()?);
        ensure!(keys <= MAX_KEYS, "it claims {keys} keys");
        ensure!(tensors <= MAX_TENSORS, "it claims {tensors} tensors");
        let mut metadata = Metadata::default();
        for _ in 0..keys {
            let (key, kind) = (self.text()?, self.u32()?);
            metadata.0.extend(self.value(kind)?.map(|value| (key, value)));
        }
        let tensor_names = (0..tensors).map(|_| self.tensor_name()).collect::<Result<_>>()?;
        Ok(Header { metadata, tensor_names })
    }

    /// `None` for a value that is passed over.
    fn value(&mut self, kind: u32) -> Result<Option<Value>> {
        Ok(Some(match kind {
            2 => Value::U16(u16::from_le_bytes(self.bytes()?)),
            4 => Value::U32(self.u32()?),
            5 => Value::I32(i32::from_le_bytes(self.bytes()?)),
            6 => Value::F32(f32::from_le_bytes(self.bytes()?)),
            7 => Value::Bool(self.bytes()? != [0]),
            TEXT => Value::Text(self.text()?),
            ARRAY => match (self.u32()?, self.u64()?) {
                (kind @ 4..=6, count @ ..=MAX_KEPT_NUMBERS) => {
                    let values = (0..count).filter_map(|_| self.value(kind).transpose());
                    Value::Array(values.collect::<Result<_>>()?)
                }
                (kind, count) => return self.skip_values(kind, count).map(|()| None),
            },
            _ => return self.skip_values(kind, 1).map(|()| None),
        }))
    }

    fn tensor_name(&mut self) -> Result<String> {
        let (name, dimensions) = (self.text()?, self.u32()?);
        // Its lengths, its type and its offset.
        self.skip(8 * u64::from(dimensions) + 4 + 8)?;
        Ok(name)
    }

    fn skip_values(&mut self, kind: u32, count: u64) -> Result<()> {
        let size = match kind {
            0 | 1 | 7 => 1,
            2 | 3 => 2,
            4..=6 => 4,
            10..=12 => 8,
            TEXT if count <= MAX_TEXTS => {
                return (0..count)
                    .try_for_each(|_| self.u64().and_then(|length| self.skip(length)));
            }
            _ => bail!("a key claims {count} values of type {kind}"),
        };
        self.skip(count.saturating_mul(size))
    }

    /// Checks a length from the file before anything is allocated for it.
    fn claim(&mut self, length: u64) -> Result<()> {
        self.left = self.left.checked_sub(length).context("it ends inside its header")?;
        Ok(())
    }

    fn skip(&mut self, length: u64) -> Result<()> {
        self.claim(length)?;
        Ok(self.file.seek_relative(length.try_into()?)?)
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.claim(N as u64)?;
        let mut bytes = [0; N];
        self.file.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    fn u32(&mut self) -> Result<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Result<u64> {
        self.bytes().map(u64::from_le_bytes)
    }

    fn text(&mut self) -> Result<String> {
        const MAX_BYTES: u64 = 1 << 28;
        let length = self.u64()?;
        ensure!(length <= MAX_BYTES, "it claims a text of {length} bytes");
        self.claim(length)?;
        let mut bytes = vec![0; length as usize];
        self.file.read_exact(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}
