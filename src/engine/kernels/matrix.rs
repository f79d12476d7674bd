//! Views of ggml's memory as rows of floats.

use std::ops::Range;

use bytemuck::cast;
use llama_cpp_sys_2 as sys;

use super::simd::{self, Aligned, LANES, Vector};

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
    #[inline(always)]
    pub fn read<'b, V: Vector>(
        &self,
        row: usize,
        columns: Range<usize>,
        buffer: &'b mut Aligned<f32>,
    ) -> &'b [f32]
    where
        'a: 'b,
    {
        if self.format.traits.to_float.is_none() {
            return bytemuck::cast_slice(self.stored(row, columns));
        }
        let unit = self.format.traits.blck_size as usize;
        let skipped = columns.start % unit;
        let buffer = buffer.resize((skipped + columns.len()).next_multiple_of(unit));
        self.decode::<V>(row, columns.start - skipped, buffer);
        &buffer[skipped..][..columns.len()]
    }

    /// Fills `floats` from a column on. Both ends lie between the blocks of a quantized type.
    #[inline(always)]
    pub fn decode<V: Vector>(&self, row: usize, start: usize, floats: &mut [f32]) {
        let stored = self.stored(row, start..start + floats.len());
        match (self.format.kind, self.format.traits.to_float) {
            (sys::GGML_TYPE_F16, _) => simd::widen::<V>(bytemuck::cast_slice(stored), floats),
            // SAFETY: `stored` holds the blocks of this type that have all these values.
            (_, Some(to_float)) => unsafe {
                to_float(stored.as_ptr().cast(), floats.as_mut_ptr(), floats.len() as i64)
            },
            (_, None) => floats.copy_from_slice(bytemuck::cast_slice(stored)),
        }
    }

    /// Asks for part of a row that will be read soon.
    #[inline(always)]
    pub fn prefetch(&self, row: usize, columns: Range<usize>) {
        for line in self.stored(row, columns).chunks(64) {
            simd::prefetch(line.as_ptr());
        }
    }

    #[inline]
    fn stored(&self, row: usize, columns: Range<usize>) -> &'a [u8] {
        let sys::ggml_type_traits { blck_size, type_size, .. } = *self.format.traits;
        let units = match blck_size as usize {
            1 => columns,
            unit => columns.start / unit..columns.end.div_ceil(unit),
        };
        &self.bytes[row * self.row_bytes..][units.start * type_size..units.end * type_size]
    }
}

/// Contiguous rows of floats that several threads fill at once.
pub struct Output {
    start: *mut f32,
    rows: usize,
    columns: usize,
}

// SAFETY: the memory is reached only through `tile_rows`, whose callers keep their parts disjoint.
unsafe impl Sync for Output {}

impl Output {
    /// # Safety
    /// The memory stays valid and is otherwise unused while this lives.
    pub unsafe fn new(start: *mut f32, columns: usize, rows: usize) -> Self {
        Self { start, rows, columns }
    }

    /// # Safety
    /// No other thread may use the columns that are loaded or stored through the result.
    #[inline(always)]
    pub unsafe fn tile_rows<const N: usize>(&self, rows: [usize; N]) -> TileRows<N> {
        assert!(rows.iter().all(|&row| row < self.rows));
        let starts = rows.map(|row| self.start.wrapping_add(row * self.columns));
        TileRows { starts, columns: self.columns }
    }
}

/// Some rows of an output, reached 16 columns at a time. Those are cut short at the rows' end.
pub struct TileRows<const N: usize> {
    starts: [*mut f32; N],
    columns: usize,
}

impl<const N: usize> TileRows<N> {
    #[inline(always)]
    pub fn prefetch(&self, row: usize, column: usize) {
        simd::prefetch(self.starts[row].wrapping_add(column + LANES - 1));
    }

    /// Stores the values, or adds them to those that have been stored.
    #[inline(always)]
    pub fn put<V: Vector>(&self, row: usize, column: usize, values: V, adding: bool) {
        if column + LANES > self.columns {
            return self.put_rest(row, column, cast(values), adding);
        }
        // SAFETY: within a row, and exclusive as promised to `tile_rows`.
        unsafe {
            let place = self.starts[row].add(column).cast::<V>();
            place.write_unaligned(if adding { values.add(place.read_unaligned()) } else { values });
        }
    }

    #[cold]
    fn put_rest(&self, row: usize, column: usize, values: [f32; LANES], adding: bool) {
        for (column, value) in (column..self.columns).zip(values) {
            // SAFETY: as in `put`.
            let place = unsafe { &mut *self.starts[row].add(column) };
            *place = if adding { value + *place } else { value };
        }
    }
}
