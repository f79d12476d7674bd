//! JSON values, one at a time, from a text that comes in pieces.

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

use anyhow::{Error, Result};
use serde::de::DeserializeOwned;

use crate::error::OrRefuse;

/// Each value, and the line on which it ends. `invalid` heads the error about text that is no JSON.
pub fn values<V: DeserializeOwned>(
    pieces: impl Iterator<Item = Result<String>>,
    invalid: &'static str,
) -> impl Iterator<Item = Result<(V, usize)>> {
    let state = Rc::new(State::default());
    let feed = Feed { pieces, piece: Vec::new().into_iter(), line: 1, state: state.clone() };
    serde_json::Deserializer::from_reader(feed).into_iter().map(move |value| {
        state.failure.take().map_or(Ok(()), Err)?;
        Ok((value.or_refuse(|| invalid.into())?, state.line.get()))
    })
}

/// The parser owns its reader, so this is how to learn where it is.
#[derive(Default)]
struct State {
    /// Of the last byte that it took.
    line: Cell<usize>,
    failure: Cell<Option<Error>>,
}

struct Feed<P> {
    pieces: P,
    piece: std::vec::IntoIter<u8>,
    /// Of the next byte.
    line: usize,
    state: Rc<State>,
}

impl<P: Iterator<Item = Result<String>>> Read for Feed<P> {
    /// Gives one byte, which is all that the parser asks for.
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(slot) = buffer.first_mut() else { return Ok(0) };
        loop {
            if let Some(byte) = self.piece.next() {
                self.state.line.set(self.line);
                self.line += usize::from(byte == b'\n');
                *slot = byte;
                return Ok(1);
            }
            match self.pieces.next() {
                Some(Ok(piece)) => self.piece = piece.into_bytes().into_iter(),
                Some(Err(error)) => {
                    self.state.failure.set(Some(error));
                    return Err(io::ErrorKind::InvalidData.into());
                }
                None => return Ok(0),
            }
        }
    }
}
