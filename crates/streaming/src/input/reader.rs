//! Reads the records of one split.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use headrig::Monitor;
use headrig::internal::Host;
use headrig_scan::Bytes;

use super::{Format, Split};
use crate::codec::Codec;
use crate::lines::{Ending, Framing, LineBuffer};
use crate::{Error, Feed, PIECE, Result, Sink};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub(crate) struct Reader<'a> {
    split: &'a Split,
    format: &'a Format,
    monitor: &'a Monitor,
    source: Bytes,
    buffer: LineBuffer<'a>,
    /// The place in the file of the buffer's whole lines.
    offset: u64,
    has_ended: bool,
    pub records: u64,
}

impl<'a> Reader<'a> {
    /// A codec may start `threads` of its own.
    pub fn open(split: &'a Split, format: &'a Format, host: &'a Host, threads: usize) -> Result<Reader<'a>> {
        let (name, offset) = (split.file.name(), split.bytes.start);
        let mut source: Bytes = Box::new(Metered {
            source: host
                .stores
                .open_part(&split.file, offset..if split.is_last { u64::MAX } else { split.bytes.end })?,
            read: 0,
            most: split.file.size().map_or(u64::MAX, |_| split.length()),
            reported: split.reported.clone(),
            monitor: host.monitor.clone(),
        });
        if let Some(codec) = Codec::of_file(name) {
            source = codec.decode(source, threads).map_err(|error| unreadable(name, error))?;
        }
        let buffer = LineBuffer::new(format.ending(), PIECE);
        Ok(Reader { split, format, monitor: &host.monitor, source, buffer, offset, has_ended: false, records: 0 })
    }

    /// Where the next of this split's lines are among the buffer's whole ones. Empty at the end.
    fn read(&mut self) -> Result<Range<usize>> {
        let (ending, split) = (self.format.ending(), self.split);
        while !self.has_ended {
            self.monitor.check()?;
            self.offset += self.buffer.whole().len() as u64;
            let count = self.buffer.read(&mut self.source).map_err(|error| unreadable(split.file.name(), error))?;
            self.has_ended = count == 0;
            let text = self.buffer.whole();
            let after_line = |start: usize| text.len() - ending.cut(&text[start..]).1.len();
            let start = match self.offset {
                0 if self.split.is_first && text.starts_with(BYTE_ORDER_MARK) => BYTE_ORDER_MARK.len(),
                offset if offset == split.bytes.start && !self.split.is_first => after_line(0),
                _ => 0,
            };
            // No line of this split starts there or later.
            let limit = if split.is_last { u64::MAX } else { split.bytes.end + ending.width() as u64 };
            let mut end = text.len();
            if self.offset + end as u64 >= limit {
                end = if self.offset == 0 && self.split.is_first { after_line(start) } else { start };
                while self.offset + (end as u64) < limit {
                    end = after_line(end);
                }
                self.has_ended = true;
            }
            if start < end {
                return Ok(start..end);
            }
        }
        Ok(0..0)
    }

    /// Gives `take` each line in `range` with its offset. The first of a file is at 0, even after a mark.
    fn lines(&mut self, range: Range<usize>, mut take: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let (end, mut text) = (self.offset + range.end as u64, &self.buffer.whole()[range]);
        while !text.is_empty() {
            let offset = if self.records == 0 && self.split.is_first { 0 } else { end - text.len() as u64 };
            let (line, rest) = self.format.ending().cut(text);
            take(offset, line)?;
            (text, self.records) = (rest, self.records + 1);
        }
        Ok(())
    }

    pub(super) fn each_line(&mut self, mut take: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        loop {
            match self.read()? {
                range if range.is_empty() => return Ok(()),
                range => self.lines(range, &mut take)?,
            }
        }
    }

    /// Does what the identity mapper does.
    pub fn pour(&mut self, sink: &mut impl Sink) -> Result<()> {
        let (format, mut digits) = (self.format, itoa::Buffer::new());
        self.each_line(|offset, line| {
            let (key, value) = record(format, offset, line, &mut digits);
            sink.put(key, value)
        })
    }

    /// The lines that a mapper reads.
    pub fn feed(&mut self, framing: &'a Framing) -> impl Feed {
        MapperInput { reader: self, framing, lines: Vec::new() }
    }
}

fn record<'a>(format: &Format, offset: u64, line: &'a [u8], digits: &'a mut itoa::Buffer) -> (&'a [u8], &'a [u8]) {
    match &format.pairs {
        Some(pairs) => pairs.split(line),
        None => (digits.format(offset).as_bytes(), line),
    }
}

fn unreadable(name: &str, error: io::Error) -> Error {
    if Codec::of_file(name).is_none() || headrig_stores::Error::within(&error).is_some() {
        return Error::io(name, error);
    }
    let cause = if error.kind() == ErrorKind::UnexpectedEof { "it ends too early".into() } else { error.to_string() };
    Error::other(format!("the file cannot be unpacked: {cause}"))
        .hint("fetch it again, or rename it if it is not packed as Hadoop expects of its extension")
}

struct MapperInput<'r, 'a> {
    reader: &'r mut Reader<'a>,
    framing: &'a Framing,
    lines: Vec<u8>,
}

impl Feed for MapperInput<'_, '_> {
    fn next(&mut self) -> Result<&[u8]> {
        let MapperInput { reader, framing, lines } = self;
        let (format, range) = (reader.format, reader.read()?);
        let is_plain = format.ignores_key && format.has_offsets() && framing.has_values;
        let text = &reader.buffer.whole()[range.clone()];
        // Most files are what a mapper reads already.
        if is_plain
            && matches!(format.ending(), Ending::Usual)
            && text.ends_with(b"\n")
            && memchr::memchr(b'\r', text).is_none()
        {
            reader.records += memchr::memchr_iter(b'\n', text).count() as u64;
            return Ok(&reader.buffer.whole()[range]);
        }
        let mut digits = itoa::Buffer::new();
        lines.clear();
        reader.lines(range, |offset, line| {
            let (key, value) = if is_plain { (&[][..], line) } else { record(format, offset, line, &mut digits) };
            if format.ignores_key && framing.has_values {
                lines.extend_from_slice(value);
                lines.push(b'\n');
            } else {
                framing.write(key, value, lines);
            }
            Ok(())
        })?;
        Ok(lines)
    }
}

/// Tells the monitor of the stored bytes that no earlier attempt has read.
struct Metered {
    source: Bytes,
    read: u64,
    most: u64,
    reported: Arc<AtomicU64>,
    monitor: Arc<Monitor>,
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.read = self.most.min(self.read + count as u64);
        let new = self.read.saturating_sub(self.reported.fetch_max(self.read, Relaxed));
        self.monitor.advance(|progress| progress.bytes += new);
        Ok(count)
    }
}
