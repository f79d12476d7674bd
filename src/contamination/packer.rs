//! Writes a file plain, or packed with gzip or zstd.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::write::GzEncoder;

use super::source::Packing;

pub(super) enum Packer {
    None(File),
    Gzip(Box<GzEncoder<File>>),
    Zstd(zstd::Encoder<'static, File>),
}

impl Packer {
    pub fn create(path: &Path, packing: Packing) -> io::Result<BufWriter<Self>> {
        let file = File::create_new(path)?;
        let packer = match packing {
            Packing::None => Self::None(file),
            Packing::Gzip => Self::Gzip(Box::new(GzEncoder::new(file, Default::default()))),
            Packing::Zstd => Self::Zstd(zstd::Encoder::new(file, 0)?),
        };
        Ok(BufWriter::with_capacity(1 << 16, packer))
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::None(file) => file,
            Self::Gzip(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        }
    }

    /// Dropping an encoder would hide a full disk.
    pub fn finish(self) -> io::Result<File> {
        match self {
            Self::None(file) => Ok(file),
            Self::Gzip(encoder) => encoder.finish(),
            Self::Zstd(encoder) => encoder.finish(),
        }
    }
}

impl Write for Packer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}
