//! Bytes in, text out.

use std::borrow::Cow;

use anyhow::Result;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use crate::error::{OrRefuse, refuse};

/// The detector is slow, so it sees no more than this.
const SAMPLE_BYTES: usize = 1 << 20;

/// The text and its encoding's name. A byte order mark overrules `label`.
pub fn decode<'a>(bytes: &'a [u8], label: Option<&str>) -> Result<(Cow<'a, str>, &'static str)> {
    let encoding = match label {
        Some(label) => Encoding::for_label(label.as_bytes())
            .or_refuse(|| format!("there is no encoding named {label}"))?,
        None => guess_encoding(&bytes[..bytes.len().min(SAMPLE_BYTES)]),
    };
    let (text, encoding, damaged) = encoding.decode(bytes);
    if let Some(at) = text.find(if damaged { '\u{FFFD}' } else { '\0' }) {
        let line = text[..at].matches('\n').count() + 1;
        let fault = if damaged { "bytes that are not" } else { "a NUL byte, which is not" };
        refuse!("line {line} has {fault} {} text; mend it, or pass --encoding", encoding.name());
    }
    Ok((text, encoding.name()))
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
