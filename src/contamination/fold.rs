//! Reduces text to its letters and digits, in lower case, at one width and without accents.
//!
//! Items and corpora are folded alike, so neither's format need be known. A backslash swallows a
//! following `n`, `r` or `t` on both sides: LaTeX's `\times` and its JSON form `\\times` agree.

use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;

/// The UTF-8 that a character folds to, with its length in the last byte.
type Folded = [u8; 8];

/// Characters beyond these, mostly emoji, are dropped. So surrogates need no pairing.
const CHARACTERS: usize = 1 << 16;
/// A character of two bytes folds to seven at most.
const MOST_GROWTH: usize = 4;

static TABLE: LazyLock<Box<[Folded; CHARACTERS]>> = LazyLock::new(|| {
    let entry = |code| {
        let parts = char::from_u32(code).into_iter().nfkd().flat_map(char::to_lowercase);
        let mut text: String = parts.filter(|part| part.is_alphanumeric()).collect();
        let mut folded = Folded::default();
        if text.len() >= folded.len() {
            text = char::from_u32(code).into_iter().collect();
        }
        folded[..text.len()].copy_from_slice(text.as_bytes());
        folded[7] = text.len() as u8;
        folded
    };
    let entries: Box<[Folded]> = (0..CHARACTERS as u32).map(entry).collect();
    entries.try_into().expect("an entry for each character")
});

pub(super) fn folded(text: &str) -> Vec<u8> {
    let mut out = Vec::new();
    fold(text.as_bytes(), &mut out);
    out.shrink_to_fit();
    out
}

/// Appends to `out`, and returns the count of bytes that are not UTF-8.
pub(super) fn fold(mut text: &[u8], out: &mut Vec<u8>) -> u64 {
    let (table, mut end, mut damaged) = (&**TABLE, out.len(), 0);
    out.resize(end + MOST_GROWTH * text.len() + size_of::<Folded>(), 0);
    let room = &mut out[..];
    let bits = |byte: u8, count: u32| u16::from(byte) & ((1 << count) - 1);
    while let [first, ref rest @ ..] = *text {
        let (code, length) = match (first, rest) {
            (0..0x80, _) if first != b'\\' => (first.into(), 1),
            (0xE0..0xF0, &[b @ 0x80..0xC0, c @ 0x80..0xC0, ..]) => {
                (bits(first, 4) << 12 | bits(b, 6) << 6 | bits(c, 6), 3)
            }
            (b'\\', &[b'u', a, b, c, d, ..]) => hex([a, b, c, d]).map_or((0, 1), |code| (code, 6)),
            (b'\\', [b'n' | b'r' | b't', ..]) => (0, 2),
            (b'\\', _) => (0, 1),
            (0xC2..0xE0, &[b @ 0x80..0xC0, ..]) => (bits(first, 5) << 6 | bits(b, 6), 2),
            (0xF0..0xF5, [0x80..0xC0, 0x80..0xC0, 0x80..0xC0, ..]) => (0, 4),
            _ => {
                damaged += 1;
                (0, 1)
            }
        };
        // Writing every entry whole spares a branch on whether the character is kept.
        let entry = &table[usize::from(code)];
        room[end..end + entry.len()].copy_from_slice(entry);
        end += usize::from(entry[7]);
        text = &text[length..];
    }
    out.truncate(end);
    damaged
}

/// Without branches, which a mix of digits and letters would defeat.
fn hex(digits: [u8; 4]) -> Option<u16> {
    let is_hex = digits.iter().fold(true, |all, digit| all & digit.is_ascii_hexdigit());
    let value = |digit: u8| u16::from((digit & 0xF) + 9 * (digit >> 6));
    is_hex.then(|| digits.into_iter().fold(0, |code, digit| code << 4 | value(digit)))
}

/// A length, a little under the text's, at which to cut it so that the halves fold as the whole.
pub(super) fn safe_length(text: &[u8]) -> usize {
    let tail = || (text.len().saturating_sub(r"\u0000".len())..text.len()).rev();
    let escape = tail().find(|&at| text[at] == b'\\');
    escape.or_else(|| tail().find(|&at| text[at] & 0xC0 != 0x80)).unwrap_or(text.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn only_letters_and_digits_are_left() {
        let text = r"Ｗhat’s ①, café\n \times \\times \u4E2d文？😀\ud83d\ude00 \usepackage";
        assert_eq!(folded(text), "whats1cafeimesimes中文usepackage".as_bytes());
        assert_eq!(fold(b"a\xD6\xD0z\xE4\xB8", &mut Vec::new()), 4);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(0), ..Config::default() })]

        #[test]
        fn neither_json_nor_a_cut_changes_the_result(text in "[a-fnrtu0-9\\\\\"\n\té中，😀 ]{8,40}") {
            let json = serde_json::to_string(&text).unwrap().replace('中', r"\u4e2d");
            prop_assert_eq!(folded(&json), folded(&text));
            for end in 7..json.len() {
                let (head, rest) = json.as_bytes().split_at(safe_length(&json.as_bytes()[..end]));
                let mut halves = Vec::new();
                prop_assert_eq!(fold(head, &mut halves) + fold(rest, &mut halves), 0);
                prop_assert_eq!(halves, folded(&text));
            }
        }
    }
}
