//! The common and combined log formats of Apache and nginx. Escapes in quoted fields stay as they are written.

use std::ops::Range;

use super::lines::{self, LineFormat};
use super::{FlatColumn, Nature};
use crate::near;
use crate::rows::Cell;

const COLUMNS: [(&str, Nature); 13] = [
    ("host", Nature::Optional),
    ("ip", Nature::Text),
    ("ident", Nature::Text),
    ("user", Nature::Text),
    ("time", Nature::Guessed),
    ("method", Nature::Text),
    ("path", Nature::Text),
    ("protocol", Nature::Text),
    ("status", Nature::Guessed),
    ("bytes", Nature::Guessed),
    ("referer", Nature::Text),
    ("agent", Nature::Text),
    ("extra", Nature::Optional),
];

pub(crate) fn columns() -> Vec<FlatColumn> {
    COLUMNS.map(|(name, nature)| FlatColumn::new(name, nature)).into()
}

pub(crate) fn is_in(head: &[u8]) -> bool {
    lines::reads_most(AccessLog, COLUMNS.len(), head)
}

pub(crate) struct AccessLog;

impl LineFormat for AccessLog {
    const MARK: u8 = b'"';

    #[inline(always)]
    fn split(
        &mut self,
        text: &[u8],
        line: Range<usize>,
        marks: &[u32],
        fields: &mut [Cell],
    ) -> Result<(), &'static str> {
        let text = &text[..line.start + text[line.clone()].trim_ascii_end().len()];
        Line { text, start: line.start, at: line.start, quotes: marks }
            .split(fields)
            .ok_or(r#"expected `ip ident user [time] "request" status bytes`, and then `"referer" "agent"` or nothing"#)
    }

    #[inline(always)]
    fn finish(text: &[u8], field: Cell) -> Cell {
        if matches!(text.get(field.range()), None | Some([] | [b'-'])) { Cell::ABSENT } else { field }
    }
}

struct Line<'a> {
    /// Ends where the line does.
    text: &'a [u8],
    start: usize,
    at: usize,
    quotes: &'a [u32],
}

impl Line<'_> {
    #[inline(always)]
    fn split(mut self, fields: &mut [Cell]) -> Option<()> {
        // One search after another would wait for each, so the usual head is searched all at once.
        let head = self.text[self.start..].first_chunk::<64>().unwrap_or(&[0; 64]);
        let (spaces, opening, closing) = (near::places(head, b' '), near::places(head, b'['), near::places(head, b']'));
        // Apache's `vhost_combined` starts with `host:port`, and then has the client's address where `ident` would be.
        let (first, mut second) = (self.words(spaces), self.words(spaces));
        let is_address = |word: &Range<usize>| self.text[word.clone()].iter().any(|byte| matches!(byte, b'.' | b':'));
        let (host, ip) = match is_address(&second) {
            true => (first, std::mem::replace(&mut second, self.word(spaces))),
            false => (0..0, first),
        };
        let user = self.until(b'[', opening)?;
        let time = self.until(b']', closing)?;
        self.word(spaces).is_empty().then_some(())?;
        let request = self.quoted()?;
        let (status, bytes) = (self.word(0), self.word(0));
        let is_count = |range: &Range<usize>| matches!(self.text[range.clone()], [b'0'..=b'9', ..] | [b'-']);
        (!user.is_empty() && self.text[user.end - 1] == b' ' && is_count(&status) && is_count(&bytes)).then_some(())?;
        let combined = self.text.get(self.at) == Some(&b'"');
        let (referer, agent) = if combined { (self.quoted()?, self.quoted()?) } else { (0..0, 0..0) };
        let [method, path, protocol] = self.request(request);
        let extra = self.at.min(self.text.len())..self.text.len();
        let user = user.start..user.end - 1;
        let ranges = [host, ip, second, user, time, method, path, protocol, status, bytes, referer, agent, extra];
        *fields.first_chunk_mut()? =
            ranges.map(|range| Cell { start: range.start as u32, end: range.end as u32, tag: 0 });
        Some(())
    }

    /// Scanners send anything as a request: what is not `METHOD path [protocol]` is all path.
    #[inline(always)]
    fn request(&self, whole: Range<usize>) -> [Range<usize>; 3] {
        let text = &self.text[whole.clone()];
        let method = text.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
        if method == 0 || text.get(method) != Some(&b' ') {
            return [0..0, whole, 0..0];
        }
        let last = match text.last_chunk::<9>() {
            Some([b' ', b'H', b'T', b'T', b'P', b'/', b'0'..=b'9', b'.', b'0'..=b'9']) => Some(text.len() - 9),
            _ => text.iter().rposition(|&byte| byte == b' ').filter(|&at| text[at..].starts_with(b" HTTP/")),
        };
        let last = last.filter(|&at| at > method);
        let (method, path_end) = (whole.start + method, last.map_or(whole.end, |at| whole.start + at));
        [whole.start..method, method + 1..path_end, whole.end.min(path_end + 1)..whole.end]
    }

    /// `known` has a bit for each place of `byte` in the line's head, or none.
    #[inline(always)]
    fn until(&mut self, byte: u8, known: u64) -> Option<Range<usize>> {
        let start = self.at;
        self.at += 1 + match known.unbounded_shr((start - self.start) as u32) {
            0 => near::find::<16>(self.text.get(start..)?, byte)?,
            ahead => ahead.trailing_zeros() as usize,
        };
        Some(start..self.at - 1)
    }

    #[inline(always)]
    fn word(&mut self, spaces: u64) -> Range<usize> {
        let len = self.text.len();
        self.until(b' ', spaces).unwrap_or_else(|| std::mem::replace(&mut self.at, len).min(len)..len)
    }

    /// A proxy logs a chain of addresses: `a, b`.
    #[inline(always)]
    fn words(&mut self, spaces: u64) -> Range<usize> {
        let mut words = self.word(spaces);
        while self.text[words.clone()].last() == Some(&b',') && self.at < self.text.len() {
            words.end = self.word(spaces).end;
        }
        words
    }

    #[inline(always)]
    fn quoted(&mut self) -> Option<Range<usize>> {
        let start = self.at + 1;
        (self.text.get(self.at) == Some(&b'"')).then_some(())?;
        let end = loop {
            let (&quote, rest) = self.quotes.split_first()?;
            let before = self.text[..quote as usize].get(start..);
            self.quotes = rest;
            if let Some(before) = before
                && (before.last() != Some(&b'\\')
                    || before.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0)
            {
                break quote as usize;
            }
        };
        self.at = end + 2;
        matches!(self.text.get(end + 1), None | Some(b' ')).then_some(start..end)
    }
}
