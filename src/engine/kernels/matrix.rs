//! Views of ggml's memory as rows of floats.

use std::ops::Range;

use llama_cpp_sys_2 as sys;

use super::avx2::{self, LANES, ROWS, Tile};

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
        if self.format.traits.to_float.is_none() {
            return bytemuck::cast_slice(self.stored(row, columns));
        }
        let unit = self.format.traits.blck_size as usize;
        let skipped = columns.start % unit;
        buffer.resize((skipped + columns.len()).next_multiple_of(unit), 0.0);
        self.decode(row, columns.start - skipped, buffer);
        &buffer[skipped..][..columns.len()]
    }

    /// Fills `floats` from a column on. Both ends lie between the blocks of a quantized type.
    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn decode(&self, row: usize, start: usize, floats: &mut [f32]) {
        let stored = self.stored(row, start..start + floats.len());
        match (self.format.kind, self.format.traits.to_float) {
            (sys::GGML_TYPE_F16, _) => avx2::widen(bytemuck::cast_slice(stored), floats),
            // SAFETY: `stored` holds the blocks of this type that have all these values.
            (_, Some(to_float)) => unsafe {
                to_float(stored.as_ptr().cast(), floats.as_mut_ptr(), floats.len() as i64)
            },
            (_, None) => floats.copy_from_slice(bytemuck::cast_slice(stored)),
        }
    }

    /// Asks for part of a row that will be read soon.
    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn prefetch(&self, row: usize, columns: Range<usize>) {
        for line in self.stored(row, columns).chunks(64) {
            avx2::prefetch(line.as_ptr());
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

    /// A row may be named twice, if it is given the same values twice.
    ///
    /// # Safety
    /// No other thread may use the columns that are loaded or stored through the result.
    #[inline]
    pub unsafe fn tile_rows(&self, rows: [usize; ROWS]) -> TileRows {
        assert!(rows.iter().all(|&row| row < self.rows));
        let starts = rows.map(|row| self.start.wrapping_add(row * self.columns));
        TileRows { starts, columns: self.columns }
    }
}

/// Four rows of an output, reached a tile at a time. A tile is cut short at the rows' end.
pub struct TileRows {
    starts: [*mut f32; ROWS],
    columns: usize,
}

impl TileRows {
    #[inline]
    #[target_feature(enable = "avx2,fma,f16c")]
    pub fn prefetch(&self, column: usize) {
        for start in self.starts {
            avx2::prefetch(start.wrapping_add(column + LANES - 1));
        }
    }

    #[inline(always)]
    pub fn store(&self, column: usize, tile: Tile<f32>) {
        if column + LANES > self.columns {
            return self.store_rest(column, tile);
        }
        for (start, row) in self.starts.into_iter().zip(tile) {
            // SAFETY: within a row, and exclusive as promised to `tile_rows`.
            unsafe { start.add(column).cast::<[f32; LANES]>().write(row) };
        }
    }

    #[cold]
    fn store_rest(&self, column: usize, tile: Tile<f32>) {
        for (start, row) in self.starts.into_iter().zip(tile) {
            let row = &row[..self.columns - column];
            // SAFETY: as in `store`.
            unsafe { start.add(column).copy_from(row.as_ptr(), row.len()) };
        }
    }

    /// Adds a tile to what has been stored.
    #[inline(always)]
    pub fn add(&self, column: usize, mut tile: Tile<f32>) {
        if column + LANES > self.columns {
            return self.add_rest(column, tile);
        }
        for (start, row) in self.starts.into_iter().zip(&mut tile) {
            // SAFETY: as in `store`.
            let stored = unsafe { start.add(column).cast::<[f32; LANES]>().read() };
            (0..LANES).for_each(|lane| row[lane] += stored[lane]);
        }
        self.store(column, tile);
    }

    #[cold]
    fn add_rest(&self, column: usize, mut tile: Tile<f32>) {
        for (start, row) in self.starts.into_iter().zip(&mut tile) {
            for (lane, sum) in row[..self.columns - column].iter_mut().enumerate() {
                // SAFETY: as in `store`.
                *sum += unsafe { start.add(column + lane).read() };
            }
        }
        self.store_rest(column, tile);
    }
}
