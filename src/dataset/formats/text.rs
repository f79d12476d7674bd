//! Bytes in, text out.

use std::borrow::Cow;

use anyhow::Result;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use crate::error::{OrRefuse, refuse};

/// The text and its encoding's name. A byte order mark overrules `label`.
pub fn decode<'a>(bytes: &'a [u8], label: Option<&str>) -> Result<(Cow<'a, str>, &'static str)> {
    let encoding = match label {
        Some(label) => Encoding::for_label(label.as_bytes())
            .or_refuse(|| format!("there is no encoding named {label}"))?,
        None => guess(bytes),
    };
    let (text, encoding, damaged) = encoding.decode(bytes);
    if let Some(at) = text.find(if damaged { '\u{FFFD}' } else { '\0' }) {
        let line = text[..at].matches('\n').count() + 1;
        let fault = if damaged { "bytes that are not" } else { "a NUL byte, which is not" };
        refuse!("line {line} has {fault} {} text; mend it, or pass --encoding", encoding.name());
    }
    Ok((text, encoding.name()))
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    // The detector is slow, and a sample settles it.
    let start = Encoding::ascii_valid_up_to(bytes).saturating_sub(64);
    let sample = &bytes[start..bytes.len().min(start + (1 << 18))];
    // Damaged UTF-8 must end in an error: read as another encoding, all of it would be garbled.
    let (sound, broken) = sample.utf8_chunks().fold((0, 0), |(sound, broken), chunk| {
        (
            sound + chunk.valid().bytes().filter(|b| !b.is_ascii()).count(),
            broken + chunk.invalid().len(),
        )
    });
    if sound >= 4 * broken {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, false);
    detector.guess(None, Utf8Detection::Deny)
}
