//! Reads safetensors files a piece at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use crate::error::{OrRefuse, refuse};
use crate::gguf::Precision;

/// The limit that the format sets.
const MAX_HEADER_BYTES: u64 = 100_000_000;
const PIECE_VALUES: usize = 1 << 16;

/// A tensor to carry over.
pub struct Slot {
    pub source: String,
    pub target: String,
    pub shape: Vec<usize>,
    /// Into how many heads the rows divide, if each head's two halves must be interleaved.
    pub interleaved_heads: Option<usize>,
    /// Rows that the source has before those of `shape`.
    pub skipped_rows: usize,
}

impl Slot {
    pub fn new(source: impl Into<String>, target: impl Into<String>, shape: &[usize]) -> Self {
        let (source, target) = (source.into(), target.into());
        Self { source, target, shape: shape.into(), interleaved_heads: None, skipped_rows: 0 }
    }
}

struct Stored {
    file: usize,
    offset: u64,
    shape: Vec<usize>,
    precision: Precision,
}

/// The tensors of one or more files, by name.
pub struct Weights {
    paths: Vec<PathBuf>,
    tensors: BTreeMap<String, Stored>,
}

impl Weights {
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let mut tensors = BTreeMap::new();
        for (file, path) in paths.iter().enumerate() {
            let (start, header) = read_header(path)
                .or_refuse(|| format!("{} is not a complete safetensors file", path.display()))?;
            for (name, info) in header.tensors() {
                let precision = match info.dtype {
                    Dtype::F32 => Precision::F32,
                    Dtype::F16 => Precision::F16,
                    Dtype::BF16 => Precision::Bf16,
                    // BERT stores the numbers of its positions.
                    _ if name.ends_with("embeddings.position_ids") => continue,
                    other => refuse!("the tensor {name} is {other}; save it as F32, F16 or BF16"),
                };
                let offset = start + info.data_offsets.0 as u64;
                let stored = Stored { file, offset, shape: info.shape.clone(), precision };
                if tensors.insert(name.clone(), stored).is_some() {
                    refuse!("the tensor {name} is in more than one shard");
                }
            }
        }
        Ok(Self { paths: paths.into(), tensors })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        Some(&self.tensors.get(name)?.shape)
    }

    /// The least precision that holds every matrix exactly.
    pub fn matrix_precision(&self) -> Precision {
        let matrices = self.tensors.values().filter(|tensor| tensor.shape.len() > 1);
        let widen = |a, b| if a == b { a } else { Precision::F32 };
        matrices.map(|matrix| matrix.precision).reduce(widen).unwrap_or(Precision::F32)
    }

    /// Hands over a tensor's numbers in llama.cpp's order, having checked that `target` holds them.
    pub fn stream(
        &self,
        slot: &Slot,
        target: Precision,
        mut emit: impl FnMut(&[f32]) -> Result<()>,
    ) -> Result<()> {
        let stored = &self.tensors[&slot.source];
        let path = &self.paths[stored.file];
        let mut file = File::open(path)?;
        let total: usize = slot.shape.iter().product();
        let row: usize = slot.shape[1..].iter().product();
        let skipped = slot.skipped_rows * row * stored.precision.bytes();
        file.seek(SeekFrom::Start(stored.offset + skipped as u64))?;
        let piece = slot.interleaved_heads.map_or(PIECE_VALUES, |heads| total / heads);
        for start in (0..total).step_by(piece) {
            let values = read_values(&mut file, stored.precision, piece.min(total - start))
                .with_context(|| format!("cannot read {}", path.display()))?;
            check_range(&slot.source, &values, target)?;
            if slot.interleaved_heads.is_none() {
                emit(&values)?;
                continue;
            }
            let (first, second) = values.split_at(piece / 2);
            for (even, odd) in first.chunks(row).zip(second.chunks(row)) {
                emit(even)?;
                emit(odd)?;
            }
        }
        Ok(())
    }
}

/// Where the data starts, and what it holds.
fn read_header(path: &Path) -> Result<(u64, Metadata)> {
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    ensure!(length <= MAX_HEADER_BYTES, "it has no header; is it a git-lfs pointer?");
    let header: Metadata = serde_json::from_reader(BufReader::new(file.take(length)))?;
    let (start, data) = (8 + length, header.data_len() as u64);
    let expected = start.saturating_add(data);
    ensure!(size == expected, "it has {size} bytes, and should have {expected}");
    Ok((start, header))
}

fn read_values(file: &mut File, precision: Precision, count: usize) -> Result<Vec<f32>> {
    let mut values = vec![0f32; count];
    if precision == Precision::F32 {
        file.read_exact(bytemuck::cast_slice_mut(&mut values))?;
        return Ok(values);
    }
    let mut bits = vec![0u16; count];
    file.read_exact(bytemuck::cast_slice_mut(&mut bits))?;
    if precision == Precision::F16 {
        bits.reinterpret_cast::<f16>().convert_to_f32_slice(&mut values);
    } else {
        bits.reinterpret_cast::<bf16>().convert_to_f32_slice(&mut values);
    }
    Ok(values)
}

fn check_range(name: &str, values: &[f32], target: Precision) -> Result<()> {
    // Magnitudes order like their bits, with NaN on top, and the maximum of integers vectorizes.
    let bits = values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0);
    let largest = f32::from_bits(bits);
    if !largest.is_finite() {
        refuse!("the tensor {name} holds {largest}: the weights are damaged, or training diverged");
    }
    if target == Precision::F16 && f16::from_f32(largest).is_infinite() {
        refuse!("the tensor {name} holds {largest}, which is too large for F16; choose BF16");
    }
    Ok(())
}
