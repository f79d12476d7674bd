use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::{MAGIC, Metadata, Precision, TensorInfo, Value};

const VERSION: u32 = 3;
const ALIGNMENT: usize = 32;

// Tensor data is written in the machine's byte order.
const _: () = assert!(cfg!(target_endian = "little"));

/// Writes a GGUF as a stream: the header at once, then the tensors' numbers in pieces of any size.
pub struct Writer<'a> {
    file: BufWriter<File>,
    /// The tensors that are not complete yet.
    pending: &'a [TensorInfo],
    /// How many numbers the first of those has.
    filled: usize,
}

impl<'a> Writer<'a> {
    pub fn create(path: &Path, metadata: &Metadata, tensors: &'a [TensorInfo]) -> Result<Self> {
        let mut header = MAGIC.to_vec();
        header.extend(VERSION.to_le_bytes());
        put_size(&mut header, tensors.len());
        put_size(&mut header, metadata.0.len());
        for (key, value) in &metadata.0 {
            put_text(&mut header, key);
            header.extend(type_code(value).to_le_bytes());
            put_value(&mut header, value);
        }
        let mut offset = 0;
        for tensor in tensors {
            put_text(&mut header, &tensor.name);
            header.extend((tensor.shape.len() as u32).to_le_bytes());
            tensor.shape.iter().rev().for_each(|&length| put_size(&mut header, length));
            header.extend((tensor.precision as u32).to_le_bytes());
            put_size(&mut header, offset);
            offset += (tensor.bytes() as usize).next_multiple_of(ALIGNMENT);
        }
        header.resize(header.len().next_multiple_of(ALIGNMENT), 0);
        let file =
            File::create(path).with_context(|| format!("cannot create {}", path.display()))?;
        let mut file = BufWriter::new(file);
        file.write_all(&header)?;
        Ok(Self { file, pending: tensors, filled: 0 })
    }

    /// Adds numbers to the current tensor, in its precision, and moves on once it is full.
    pub fn append(&mut self, values: &[f32]) -> Result<()> {
        let tensor = self.pending.first().context("there are more numbers than tensors")?;
        self.filled += values.len();
        ensure!(self.filled <= tensor.elements(), "there are too many numbers for {}", tensor.name);
        match tensor.precision {
            Precision::F32 => self.file.write_all(bytemuck::cast_slice(values))?,
            Precision::F16 => self.write_halves::<f16>(values)?,
            Precision::Bf16 => self.write_halves::<bf16>(values)?,
        }
        if self.filled == tensor.elements() {
            let bytes = tensor.bytes() as usize;
            self.file.write_all(&[0; ALIGNMENT][..bytes.next_multiple_of(ALIGNMENT) - bytes])?;
            (self.pending, self.filled) = (&self.pending[1..], 0);
        }
        Ok(())
    }

    fn write_halves<H: bytemuck::Pod>(&mut self, values: &[f32]) -> Result<()>
    where
        [H]: HalfFloatSliceExt,
    {
        let mut bits = vec![0u16; values.len()];
        bytemuck::cast_slice_mut::<_, H>(&mut bits).convert_from_f32_slice(values);
        Ok(self.file.write_all(bytemuck::cast_slice(&bits))?)
    }

    pub fn finish(mut self) -> Result<()> {
        ensure!(self.pending.is_empty(), "{} is not complete", self.pending[0].name);
        Ok(self.file.flush()?)
    }
}

fn type_code(value: &Value) -> u32 {
    match value {
        Value::U16(_) => 2,
        Value::U32(_) => 4,
        Value::I32(_) => 5,
        Value::F32(_) => 6,
        Value::Bool(_) => 7,
        Value::Text(_) => 8,
        Value::Array(_) => 9,
    }
}

fn put_value(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::U16(number) => out.extend(number.to_le_bytes()),
        Value::U32(number) => out.extend(number.to_le_bytes()),
        Value::I32(number) => out.extend(number.to_le_bytes()),
        Value::F32(number) => out.extend(number.to_le_bytes()),
        Value::Bool(flag) => out.push(u8::from(*flag)),
        Value::Text(text) => put_text(out, text),
        Value::Array(values) => {
            // The only array that may be empty is a tokenizer's merges, which are text.
            out.extend(type_code(values.first().unwrap_or(&"".into())).to_le_bytes());
            put_size(out, values.len());
            values.iter().for_each(|value| put_value(out, value));
        }
    }
}

fn put_size(out: &mut Vec<u8>, size: usize) {
    out.extend((size as u64).to_le_bytes());
}

fn put_text(out: &mut Vec<u8>, text: &str) {
    put_size(out, text.len());
    out.extend_from_slice(text.as_bytes());
}
