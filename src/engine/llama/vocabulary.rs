//! A model's tokens.

use anyhow::Result;
use llama_cpp_sys_2 as sys;
use unicode_normalization::UnicodeNormalization;

use super::runtime::text;
use crate::engine::plan::Token;

#[derive(Clone, Copy)]
pub struct Vocabulary<'m> {
    pub(super) raw: &'m sys::llama_vocab,
    /// Whether text is brought to Unicode's composed form first.
    pub(super) composes: bool,
}

// SAFETY: llama.cpp's tokenizer calls are thread-safe.
unsafe impl Send for Vocabulary<'_> {}
// SAFETY: as above.
unsafe impl Sync for Vocabulary<'_> {}

/// A token that stands for markup, not for its text.
#[derive(Debug, Clone)]
pub struct Marker {
    pub token: Token,
    pub text: String,
    /// Whether it swallows the white space on that side.
    pub strips_before: bool,
    pub strips_after: bool,
}

impl Vocabulary<'_> {
    pub fn size(self) -> usize {
        // SAFETY: a live vocabulary.
        unsafe { sys::llama_vocab_n_tokens(self.raw) as usize }
    }

    fn known(self, token: Token) -> Option<Token> {
        (0..self.size() as Token).contains(&token).then_some(token)
    }

    fn has(self, token: Token, attribute: sys::llama_token_attr) -> bool {
        // SAFETY: the token is in range.
        self.known(token).is_some_and(
            |token| unsafe { sys::llama_vocab_get_attr(self.raw, token) } & attribute != 0,
        )
    }

    pub fn text_of(self, token: Option<Token>) -> String {
        let Some(token) = token.and_then(|token| self.known(token)) else { return String::new() };
        // SAFETY: the token is in range, and its text is a valid string.
        unsafe { text(sys::llama_vocab_get_text(self.raw, token)) }
    }

    pub fn bos(self) -> Option<Token> {
        // SAFETY: a live vocabulary.
        self.known(unsafe { sys::llama_vocab_bos(self.raw) })
    }

    pub fn eos(self) -> Option<Token> {
        // SAFETY: a live vocabulary.
        self.known(unsafe { sys::llama_vocab_eos(self.raw) })
    }

    /// Whether it ends a text or a turn.
    pub fn ends_text(self, token: Token) -> bool {
        // SAFETY: a live vocabulary.
        unsafe { sys::llama_vocab_is_eog(self.raw, token) }
    }

    /// The bytes that a token adds to a text: none for a control token.
    pub fn spelling(self, token: Token) -> Vec<u8> {
        let Some(token) = self.known(token) else { return Vec::new() };
        let write = |bytes: &mut [u8]| {
            let (start, len) = (bytes.as_mut_ptr().cast(), bytes.len() as i32);
            // SAFETY: the token is in range, and the length is the buffer's.
            unsafe { sys::llama_token_to_piece(self.raw, token, start, len, 0, false) }
        };
        // Given no room, llama.cpp says how much it needs.
        let mut bytes = vec![0; write(&mut []).unsigned_abs() as usize];
        write(&mut bytes);
        bytes
    }

    /// The token that every prompt starts with, if the model wants one.
    pub fn required_bos(self) -> Option<Token> {
        // SAFETY: a live vocabulary.
        self.bos().filter(|_| unsafe { sys::llama_vocab_get_add_bos(self.raw) })
    }

    /// The token that closes a text for a BERT.
    pub fn separator(self) -> Option<Token> {
        // SAFETY: a live vocabulary.
        self.known(unsafe { sys::llama_vocab_sep(self.raw) }).or(self.eos())
    }

    fn kind(self) -> sys::llama_vocab_type {
        // SAFETY: a live vocabulary.
        unsafe { sys::llama_vocab_type(self.raw) }
    }

    /// Whether tokens come from merging neighbours, so that text far away cannot change them.
    pub fn merges_locally(self) -> bool {
        matches!(self.kind(), sys::LLAMA_VOCAB_TYPE_BPE | sys::LLAMA_VOCAB_TYPE_SPM)
    }

    /// SentencePiece spells unknown text in bytes, and llama.cpp throws if one has no token.
    pub(super) fn lacks_byte_tokens(self) -> bool {
        let is_byte = |token: &Token| {
            self.has(*token, sys::LLAMA_TOKEN_ATTR_BYTE)
                || self.text_of(Some(*token)).starts_with("<0x")
        };
        // Valid UTF-8 never uses the other 13.
        self.kind() == sys::LLAMA_VOCAB_TYPE_SPM
            && (0..self.size() as Token).filter(is_byte).take(243).count() < 243
    }

    pub fn is_control(self, token: Token) -> bool {
        self.has(token, sys::LLAMA_TOKEN_ATTR_CONTROL)
    }

    /// Whether it is an added token, which the tokenizer matches wherever its text stands.
    pub fn is_added(self, token: Token) -> bool {
        self.has(token, sys::LLAMA_TOKEN_ATTR_USER_DEFINED)
    }

    pub fn markers(self) -> Vec<Marker> {
        let tokens = (0..self.size() as Token)
            .filter(|&token| self.is_control(token) || self.is_added(token));
        let markers = tokens.map(|token| Marker {
            token,
            text: self.text_of(Some(token)),
            strips_before: self.has(token, sys::LLAMA_TOKEN_ATTR_LSTRIP),
            strips_after: self.has(token, sys::LLAMA_TOKEN_ATTR_RSTRIP),
        });
        markers.filter(|marker| !marker.text.is_empty()).collect()
    }

    /// Adds no BOS, and reads no control token.
    pub fn tokenize(self, text: &str) -> Result<Vec<Token>> {
        let composed = self.composes.then(|| text.nfc().collect::<String>());
        let text = composed.as_deref().unwrap_or(text);
        let len = i32::try_from(text.len())?;
        let mut room = len.saturating_add(1);
        loop {
            let mut tokens = vec![0; room as usize];
            // SAFETY: both lengths are those of their buffers.
            let count = unsafe {
                sys::llama_tokenize(
                    self.raw,
                    text.as_ptr().cast(),
                    len,
                    tokens.as_mut_ptr(),
                    room,
                    false,
                    false,
                )
            };
            if count >= 0 {
                tokens.truncate(count as usize);
                return Ok(tokens);
            }
            room = -count;
        }
    }
}
