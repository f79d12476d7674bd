//! The tokenizers of the tiny models.

use logitmark::gguf::Metadata;

use super::tiny::Tiny;

const NORMAL: i32 = 1;
const UNKNOWN: i32 = 2;
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;
const BYTE: i32 = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vocabulary {
    /// Byte-level BPE, in which merges apply within GPT-2's words.
    Bpe,
    /// Puts a space before the text, so that `A` alone is `▁A`. Unknown text falls back to bytes.
    SentencePiece,
}

impl Vocabulary {
    /// Plain text as this kind of vocabulary spells it.
    pub fn spell(self, text: &str) -> String {
        match self {
            Self::Bpe => text.bytes().map(byte_symbol).collect(),
            Self::SentencePiece => text.replace(' ', "▁"),
        }
    }
}

/// The printable character that byte-level BPE uses for a byte.
fn byte_symbol(byte: u8) -> char {
    let is_printable = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..);
    if is_printable(&byte) {
        return byte.into();
    }
    char::from_u32(256 + (0..byte).filter(|byte| !is_printable(byte)).count() as u32).unwrap()
}

impl Tiny {
    /// The id of the token that is this plain text.
    pub fn token(&self, text: &str) -> i32 {
        let spelled = self.vocabulary.spell(text);
        let id = self.tokens().iter().position(|(token, _)| *token == spelled);
        id.unwrap_or_else(|| panic!("{text:?} is not a token")) as i32
    }

    /// Each token's spelling and type, by id.
    pub fn tokens(&self) -> Vec<(String, i32)> {
        let mut tokens = vec![("<unk>".to_owned(), UNKNOWN)];
        tokens.extend(self.control_tokens.iter().map(|text| (text.clone(), CONTROL)));
        tokens.extend(self.user_tokens.iter().map(|text| (text.clone(), USER_DEFINED)));
        let singles: Vec<String> = match self.vocabulary {
            Vocabulary::Bpe => (0..=255).map(|byte| byte_symbol(byte).into()).collect(),
            Vocabulary::SentencePiece => {
                tokens.extend((0..=255).map(|byte| (format!("<0x{byte:02X}>"), BYTE)));
                (' '..='~').map(|letter| self.vocabulary.spell(&letter.to_string())).collect()
            }
        };
        let merged = self.merges.iter().map(|(left, right)| format!("{left}{right}"));
        let others =
            merged.chain(self.extra_tokens.clone()).map(|text| self.vocabulary.spell(&text));
        for token in singles.into_iter().chain(others) {
            // llama.cpp aborts on a repeated token.
            if tokens.iter().all(|(known, _)| *known != token) {
                tokens.push((token, NORMAL));
            }
        }
        tokens
    }

    pub(super) fn describe_vocabulary(&self, metadata: &mut Metadata) {
        let key = |name| format!("tokenizer.ggml.{name}");
        let (texts, types): (Vec<_>, Vec<_>) = self.tokens().into_iter().unzip();
        match self.vocabulary {
            Vocabulary::Bpe => {
                let spell = |text| self.vocabulary.spell(text);
                let merges = self.merges.iter().map(|(a, b)| format!("{} {}", spell(a), spell(b)));
                metadata.set(key("model"), "gpt2");
                metadata.set(key("pre"), "gpt-2");
                metadata.set(key("merges"), merges.collect::<Vec<_>>());
            }
            Vocabulary::SentencePiece => {
                let scores: Vec<_> = (0..texts.len()).map(|id| -(id as f32)).collect();
                metadata.set(key("model"), "llama");
                metadata.set(key("scores"), scores);
            }
        }
        metadata.set(key("tokens"), texts);
        metadata.set(key("token_type"), types);
        metadata.set(key("unknown_token_id"), 0u32);
        metadata.set(key("bos_token_id"), 1u32);
        metadata.set(key("eos_token_id"), 2u32);
        metadata.set(key("add_bos_token"), self.add_bos);
        if let Some(template) = &self.chat_template {
            metadata.set("tokenizer.chat_template", template.as_str());
        }
    }
}
