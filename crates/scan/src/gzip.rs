//! Every member of a gzip or zlib file, inflated straight into the reader's buffer where that is large.
//!
//! One file is inflated by one thread at a time, so each copy that is saved here shortens the whole job.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;

use sirocco::inflate::Decoder;

use crate::codec::Bytes;

/// The decoder needs this much of its last output at the start of whichever buffer it writes to next.
const HISTORY: usize = 32 << 10;

pub(crate) struct Members {
    input: BufReader<Bytes>,
    decoder: Box<Decoder>,
    /// History, and room for as much again.
    window: Vec<u8>,
    /// The part of the window that is not yet read. The decoder goes on at its end.
    pending: Range<usize>,
    state: State,
}

enum State {
    /// There must be a first member.
    Start,
    BetweenMembers,
    /// The last buffer was filled.
    InMember,
    /// Reported once all that came before it has been read.
    Failed(io::Error),
}

impl Members {
    pub fn new(format: sirocco::Format, input: BufReader<Bytes>) -> Members {
        let decoder = Box::new(Decoder::new(format));
        Members { input, decoder, window: vec![0; 2 * HISTORY], pending: 0..0, state: State::Start }
    }

    /// Tape and block devices pad with zeros, which gzip itself ignores.
    fn has_member(&mut self) -> io::Result<bool> {
        while let zeros @ 1.. = self.input.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
            self.input.consume(zeros);
        }
        Ok(!self.input.fill_buf()?.is_empty())
    }

    /// Goes on in `buffer`, having filled the second half of the window, and returns how much of it is filled.
    fn inflate_into(&mut self, buffer: &mut [u8]) -> usize {
        self.decoder.make_room(&mut self.window);
        let (history, first) = self.window.split_at_mut(HISTORY);
        buffer[..HISTORY].copy_from_slice(first);
        let mut end = HISTORY;
        self.state = inflate(&mut self.input, &mut self.decoder, buffer, &mut end).unwrap_or_else(State::Failed);
        if matches!(self.state, State::InMember) {
            // Making room overwrites the start of the buffer, of which the window still has a copy.
            self.decoder.make_room(buffer);
            history.copy_from_slice(&buffer[..HISTORY]);
            buffer[..HISTORY].copy_from_slice(first);
        }
        self.pending = HISTORY..HISTORY;
        end
    }
}

/// Moves `end` on until `buffer` is full or the member ends.
fn inflate(input: &mut impl BufRead, decoder: &mut Decoder, buffer: &mut [u8], end: &mut usize) -> io::Result<State> {
    loop {
        let packed = input.fill_buf()?;
        let progress = decoder.decompress(packed, buffer, packed.is_empty())?;
        *end += progress.output.len();
        input.consume(progress.consumed);
        if progress.done || progress.full {
            return Ok(if progress.done { State::BetweenMembers } else { State::InMember });
        }
    }
}

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.pending.is_empty() {
            let start = match &self.state {
                State::Failed(error) => return Err(io::Error::new(error.kind(), error.to_string())),
                State::InMember => self.pending.end - self.decoder.make_room(&mut self.window),
                State::Start | State::BetweenMembers => 0,
            };
            if matches!(self.state, State::BetweenMembers) && !self.has_member()? {
                return Ok(0);
            }
            self.pending = start..start;
            let outcome = inflate(&mut self.input, &mut self.decoder, &mut self.window, &mut self.pending.end);
            self.state = outcome.unwrap_or_else(State::Failed);
            if start == HISTORY && matches!(self.state, State::InMember) && buffer.len() >= 4 * HISTORY {
                return Ok(self.inflate_into(buffer));
            }
        }
        let count = (&self.window[self.pending.clone()]).read(buffer)?;
        self.pending.start += count;
        Ok(count)
    }
}
