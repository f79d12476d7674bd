//! Views of ggml's memory as rows of floats.

use std::ops::Range;

use llama_cpp_sys_2 as sys;

use super::avx2;

/// How a tensor's values are stored.
#[derive(Clone, Copy)]
pub struct Format {
    kind: sys::ggml_type,
    traits: &'static sys::ggml_type_traits,
}

// SAFETY: the traits are an immutable static table of ggml's.
unsafe impl Sync for Format {}

impl Format {
    /// Any type that ggml can turn into floats.
    pub fn of(kind: sys::ggml_type) -> Option<Self> {
        // SAFETY: ggml returns a static entry for every type in range.
        let traits =
            (kind < sys::GGML_TYPE_COUNT).then(|| unsafe { &*sys::ggml_get_type_traits(kind) })?;
        (kind == sys::GGML_TYPE_F32 || traits.to_float.is_some()).then_some(Self { kind, traits })
    }

    /// The size of one value, or of one block of a quantized type.
    pub fn unit_bytes(self) -> usize {
        self.traits.type_size
    }
}

/// Rows of one length, each contiguous, in any format.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub bytes: &'a [u8],
    pub format: Format,
    pub rows: usize,
    pub columns: usize,
    pub row_bytes: usize,
}

impl<'a> Matrix<'a> {
    /// Part of a row as floats, decoded into `buffer` unless it is stored that way.
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn read<'b>(&self, row: usize, columns: Range<usize>, buffer: &'b mut Vec<f32>) -> &'b [f32]
    where
        'a: 'b,
    {
        let Format { kind, traits } = self.format;
        let unit = traits.blck_size as usize;
        let units = columns.start / unit..columns.end.div_ceil(unit);
        let stored = &self.bytes[row * self.row_bytes..]
            [units.start * traits.type_size..units.end * traits.type_size];
        let Some(to_float) = traits.to_float else {
            return bytemuck::cast_slice(stored);
        };
        buffer.resize(units.len() * unit, 0.0);
        match kind {
            sys::GGML_TYPE_F16 => avx2::widen(bytemuck::cast_slice(stored), buffer),
            // SAFETY: `stored` holds whole blocks of this type, and `buffer` all their values.
            _ => unsafe {
                to_float(stored.as_ptr().cast(), buffer.as_mut_ptr(), buffer.len() as i64)
            },
        }
        &buffer[columns.start % unit..][..columns.len()]
    }
}

/// Contiguous rows of floats that several threads fill at once.
pub struct Output {
    start: *mut f32,
    len: usize,
    columns: usize,
}

// SAFETY: the memory is reached only through `part`, whose callers keep their parts disjoint.
unsafe impl Sync for Output {}

impl Output {
    /// # Safety
    /// The memory stays valid and is otherwise unused while this lives.
    pub unsafe fn new(start: *mut f32, columns: usize, rows: usize) -> Self {
        Self { start, len: rows * columns, columns }
    }

    pub fn address(&self, row: usize, column: usize) -> *const f32 {
        self.start.wrapping_add(row * self.columns + column)
    }

    /// # Safety
    /// Nothing else may use this part while the slice lives.
    #[expect(clippy::mut_from_ref, reason = "threads write disjoint parts")]
    pub unsafe fn part(&self, row: usize, columns: Range<usize>) -> &mut [f32] {
        let offset = row * self.columns + columns.start;
        assert!(offset + columns.len() <= self.len);
        // SAFETY: in bounds by the assertion, and exclusive by the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(offset), columns.len()) }
    }
}
