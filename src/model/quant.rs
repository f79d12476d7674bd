//! The quantizations that we can make.

use anyhow::Result;

use crate::error::OrRefuse;
use crate::gguf::Precision;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quant {
    pub name: &'static str,
    /// GGUF's `general.file_type`, which is llama.cpp's `llama_ftype`.
    pub file_type: u32,
    /// Bits for each weight of a typical model, to plan disk space with.
    bits: f64,
}

const fn quant(name: &'static str, file_type: u32, bits: f64) -> Quant {
    Quant { name, file_type, bits }
}

const F32: Quant = quant("F32", 0, 32.0);
const F16: Quant = quant("F16", 1, 16.0);
const BF16: Quant = quant("BF16", 32, 16.0);

/// llama.cpp has smaller ones too, but they need an importance matrix.
const ALL: [Quant; 21] = [
    F32,
    F16,
    BF16,
    quant("Q8_0", 7, 8.6),
    quant("Q6_K", 18, 6.7),
    quant("Q5_K_M", 17, 6.0),
    quant("Q5_K_S", 16, 5.9),
    quant("Q5_1", 9, 6.3),
    quant("Q5_0", 8, 5.9),
    quant("Q4_K_M", 15, 5.3),
    quant("Q4_K_S", 14, 5.1),
    quant("Q4_1", 3, 5.4),
    quant("Q4_0", 2, 5.0),
    quant("IQ4_NL", 25, 5.0),
    quant("IQ4_XS", 30, 4.8),
    quant("Q3_K_L", 13, 4.7),
    quant("Q3_K_M", 12, 4.5),
    quant("Q3_K_S", 11, 4.2),
    quant("IQ3_M", 27, 4.3),
    quant("IQ3_S", 26, 4.2),
    quant("Q2_K", 10, 3.8),
];

impl Quant {
    pub fn named(name: &str) -> Result<Self> {
        ALL.into_iter().find(|quant| quant.name == name).or_refuse(|| {
            format!(
                "cannot convert to {name}; choose from {}",
                ALL.map(|quant| quant.name).join(", ")
            )
        })
    }

    /// The kind of file whose matrices have this precision.
    pub fn plain(precision: Precision) -> Self {
        match precision {
            Precision::F32 => F32,
            Precision::F16 => F16,
            Precision::Bf16 => BF16,
        }
    }

    /// The precision of the matrices, unless they are quantized.
    pub fn precision(self) -> Option<Precision> {
        [Precision::F32, Precision::F16, Precision::Bf16]
            .into_iter()
            .find(|&p| Self::plain(p) == self)
    }

    pub fn typical_bytes(self, weights: usize) -> u64 {
        (weights as f64 * self.bits / 8.0) as u64
    }
}
