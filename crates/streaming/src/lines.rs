//! Bytes to lines, and lines to keys and values and back.

use std::io::{self, ErrorKind, Read};

use memchr::{memchr, memchr2, memmem, memrchr2};

/// Hadoop's own limit.
const LONGEST_LINE: usize = i32::MAX as usize;

/// What ends a line.
#[derive(Clone, Copy)]
pub(crate) enum Ending<'a> {
    /// LF, CRLF or a lone CR.
    Usual,
    Delimiter(&'a [u8]),
}

impl Ending<'_> {
    /// The first line of `text` without its ending, and what follows that.
    #[inline]
    pub fn cut(self, text: &[u8]) -> (&[u8], &[u8]) {
        let found = match self {
            Ending::Usual => memchr2(b'\n', b'\r', text).map(|at| (at, 1 + text[at..].starts_with(b"\r\n") as usize)),
            Ending::Delimiter(delimiter) => find(delimiter, text).map(|at| (at, delimiter.len())),
        };
        found.map_or((text, &[]), |(at, length)| (&text[..at], &text[at + length..]))
    }

    pub fn lines(self, mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
        std::iter::from_fn(move || {
            let (line, rest) = (!text.is_empty()).then(|| self.cut(text))?;
            text = rest;
            Some(line)
        })
    }

    /// How many bytes of an ending must be seen to know that it is one.
    pub fn width(self) -> usize {
        match self {
            Ending::Usual => 1,
            Ending::Delimiter(delimiter) => delimiter.len(),
        }
    }

    /// Whether a reader can find the lines from anywhere in a file. It cannot if two endings may overlap, as two
    /// pairs of line feeds do in three.
    pub fn is_unambiguous(self) -> bool {
        !matches!(self, Ending::Delimiter(end) if (1..end.len()).any(|shift| end.starts_with(&end[shift..])))
    }

    /// Where the last whole line of `text` ends. None ends within the first `searched` bytes.
    fn last_end(self, text: &[u8], searched: usize) -> Option<usize> {
        let from = searched.saturating_sub(self.width());
        let text = &text[from..];
        let last = match self {
            // A last CR may be half of a CRLF.
            Ending::Usual => memrchr2(b'\n', b'\r', text.strip_suffix(b"\r").unwrap_or(text)),
            Ending::Delimiter(delimiter) => memmem::find_iter(text, delimiter).last(),
        };
        last.map(|at| from + at + self.width())
    }
}

#[inline]
pub(crate) fn find(needle: &[u8], text: &[u8]) -> Option<usize> {
    match needle {
        [byte] => memchr(*byte, text),
        _ => memmem::find(text, needle),
    }
}

/// Reads a stream in pieces that hold whole lines.
pub(crate) struct LineBuffer<'a> {
    ending: Ending<'a>,
    bytes: Vec<u8>,
    /// `bytes[..whole]` are whole lines, and `bytes[whole..filled]` the start of the next.
    whole: usize,
    filled: usize,
}

impl<'a> LineBuffer<'a> {
    pub fn new(ending: Ending<'a>, capacity: usize) -> LineBuffer<'a> {
        LineBuffer { ending, bytes: vec![0; capacity], whole: 0, filled: 0 }
    }

    /// Drops the whole lines, and reads once. No bytes mean the end, which also ends the last line.
    pub fn read(&mut self, source: &mut impl Read) -> io::Result<usize> {
        if self.whole > 0 {
            self.bytes.copy_within(self.whole..self.filled, 0);
            (self.filled, self.whole) = (self.filled - self.whole, 0);
        }
        if self.filled == self.bytes.len() {
            if self.filled > LONGEST_LINE {
                return Err(io::Error::other("a line is longer than 2 GiB"));
            }
            self.bytes.resize(self.filled * 2, 0);
        }
        let count = loop {
            match source.read(&mut self.bytes[self.filled..]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                read => break read?,
            }
        };
        let searched = self.filled;
        self.filled += count;
        self.whole = match count {
            0 => self.filled,
            _ => self.ending.last_end(&self.bytes[..self.filled], searched).unwrap_or(0),
        };
        Ok(count)
    }

    /// The lines that the last read made whole, with their endings.
    pub fn whole(&self) -> &[u8] {
        &self.bytes[..self.whole]
    }
}

/// How a key and a value stand on one line.
pub(crate) struct Framing {
    pub separator: Vec<u8>,
    /// The key of a line that is read ends at this separator, counted from 1.
    pub key_fields: usize,
    /// If not, a line is all key.
    pub has_values: bool,
}

impl Framing {
    #[inline]
    pub fn split<'a>(&self, line: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        let mut value = 0;
        for _ in 0..self.key_fields {
            match find(&self.separator, &line[value..]) {
                Some(at) if self.has_values => value += at + self.separator.len(),
                _ => return (line, &[]),
            }
        }
        (&line[..value - self.separator.len()], &line[value..])
    }

    #[inline]
    pub fn write(&self, key: &[u8], value: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(key);
        if self.has_values {
            match self.separator[..] {
                [byte] => out.push(byte),
                _ => out.extend_from_slice(&self.separator),
            }
            out.extend_from_slice(value);
        }
        out.push(b'\n');
    }

    /// The value in what [`write`](Self::write) put after a key.
    pub fn value<'a>(&self, after_key: &'a [u8]) -> &'a [u8] {
        after_key.get(self.separator.len()..after_key.len() - 1).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_the_same_wherever_a_read_ends() {
        for (ending, text, expected) in [
            (Ending::Usual, "a\r\nb\r\r\n\nlong line\rc\r", "a|b|||long line|c"),
            (Ending::Delimiter(b"--"), "a---b----c-", "a|-b||c-"),
        ] {
            for cut in 0..text.len() {
                let mut source = text.as_bytes()[..cut].chain(&text.as_bytes()[cut..]);
                let (mut buffer, mut lines, mut is_open) = (LineBuffer::new(ending, 1 + cut % 5), Vec::new(), true);
                while is_open {
                    is_open = buffer.read(&mut source).unwrap() > 0;
                    lines.extend(ending.lines(buffer.whole()).map(<[u8]>::to_vec));
                }
                assert_eq!(lines.join(&b'|'), expected.as_bytes(), "cut at {cut}");
            }
        }
    }
}
