//! Bytes in, text out.

use std::borrow::Cow;
use std::io::Read;

use anyhow::Result;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, Encoding, UTF_8};

use crate::error::{OrRefuse, refuse};

/// The detector is slow, so it sees no more than this.
const SAMPLE_BYTES: usize = 1 << 20;
const PIECE_BYTES: usize = 1 << 16;

/// The text and its encoding's name. A byte order mark overrules `label`.
pub fn decode<'a>(bytes: &'a [u8], label: Option<&str>) -> Result<(Cow<'a, str>, &'static str)> {
    let (text, encoding, is_damaged) = find_encoding(bytes, label)?.decode(bytes);
    check(&text, is_damaged, encoding, 0)?;
    Ok((text, encoding.name()))
}

/// As [`decode`], in pieces of whole lines. The first piece is of the file's first MiB.
pub struct Text<'a> {
    pub encoding: &'static Encoding,
    decoder: Decoder,
    /// Unset once all is decoded.
    reader: Option<Box<dyn Read + 'a>>,
    /// Decoded, and not handed over yet.
    waiting: String,
    line_end: char,
    lines: usize,
}

impl<'a> Text<'a> {
    pub fn new(mut reader: Box<dyn Read + 'a>, label: Option<&str>) -> Result<Self> {
        let mut sample = Vec::new();
        reader.by_ref().take(SAMPLE_BYTES as u64).read_to_end(&mut sample)?;
        let encoding = find_encoding(&sample, label)?;
        let reader = (sample.len() == SAMPLE_BYTES).then_some(reader);
        let (decoder, waiting) = (encoding.new_decoder(), String::new());
        let line_end = line_end(&encoding.decode(&sample).0).into();
        let mut text = Self { encoding, decoder, reader, waiting, line_end, lines: 0 };
        text.add(&sample).map(|()| text)
    }

    pub fn is_over(&self) -> bool {
        self.reader.is_none() && self.waiting.is_empty()
    }

    fn add(&mut self, bytes: &[u8]) -> Result<()> {
        let most = self.decoder.max_utf8_buffer_length(bytes.len()).expect("a piece is short");
        let mut text = String::with_capacity(most);
        let (.., is_damaged) =
            self.decoder.decode_to_string(bytes, &mut text, self.reader.is_none());
        check(&text, is_damaged, self.encoding, self.lines)?;
        self.lines += text.matches(self.line_end).count();
        self.waiting += &text;
        Ok(())
    }

    fn piece(&mut self) -> Result<String> {
        let mut searched = 0;
        while let Some(reader) = &mut self.reader {
            if let Some(at) = self.waiting[searched..].rfind(self.line_end) {
                let rest = self.waiting.split_off(searched + at + 1);
                return Ok(std::mem::replace(&mut self.waiting, rest));
            }
            searched = self.waiting.len();
            let mut bytes = Vec::with_capacity(PIECE_BYTES);
            if reader.take(PIECE_BYTES as u64).read_to_end(&mut bytes)? < PIECE_BYTES {
                self.reader = None;
            }
            self.add(&bytes)?;
        }
        Ok(std::mem::take(&mut self.waiting))
    }
}

impl Iterator for Text<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.is_over()).then(|| self.piece())
    }
}

fn find_encoding(bytes: &[u8], label: Option<&str>) -> Result<&'static Encoding> {
    let named = label.map(|label| {
        Encoding::for_label(label.as_bytes())
            .or_refuse(|| format!("there is no encoding named {label}"))
    });
    let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
    let guess = || guess_encoding(&bytes[..bytes.len().min(SAMPLE_BYTES)]);
    Ok(marked.or(named.transpose()?).unwrap_or_else(guess))
}

/// `text` follows so many `lines`.
fn check(text: &str, is_damaged: bool, encoding: &'static Encoding, lines: usize) -> Result<()> {
    if let Some(at) = text.find(if is_damaged { '\u{FFFD}' } else { '\0' }) {
        let line = lines + text[..at].matches(char::from(line_end(text))).count() + 1;
        let fault = if is_damaged { "bytes that are not" } else { "a NUL byte, which is not" };
        refuse!("line {line} has {fault} {} text; mend it, or pass --encoding", encoding.name());
    }
    Ok(())
}

/// Some programs on the Mac still end lines with a carriage return alone.
pub fn line_end(sample: &str) -> u8 {
    if !sample.contains('\n') && sample.trim_end().contains('\r') { b'\r' } else { b'\n' }
}

pub fn guess_encoding(sample: &[u8]) -> &'static Encoding {
    if is_mostly_utf8(sample) {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, false);
    detector.guess(None, Utf8Detection::Deny)
}

/// One damaged byte would pass a UTF-8 file off as another encoding, and garble all of it.
fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let sound =
        bytes.utf8_chunks().flat_map(|chunk| chunk.valid().bytes()).filter(|byte| !byte.is_ascii());
    sound.count() >= 4 * bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum::<usize>()
}
