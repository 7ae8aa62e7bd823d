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
        if split_usual(&text[..line.end], line.start, marks, fields).is_some() {
            return Ok(());
        }
        let text = &text[..line.start + text[line.clone()].trim_ascii_end().len()];
        Line { text, at: line.start, quotes: marks }
            .split(fields)
            .ok_or(r#"expected `ip ident user [time] "request" status bytes`, and then `"referer" "agent"` or nothing"#)
    }

    #[inline(always)]
    fn finish(text: &[u8], field: Cell) -> Cell {
        if matches!(text.get(field.range()), None | Some([] | [b'-'])) { Cell::ABSENT } else { field }
    }
}

/// The line that most are: combined, with no user, the standard time and no escaped quote. Every part of it lies at a
/// fixed distance from a quote, so nothing is searched for. `text` ends where the line does.
#[inline(never)]
fn split_usual(text: &[u8], start: usize, quotes: &[u32], fields: &mut [Cell]) -> Option<()> {
    let [open, close, referer, referer_end, agent, agent_end] = quotes.first_chunk()?.map(|quote| quote as usize);
    let (before, head) = text[..open].split_last_chunk::<34>()?;
    let ip = start..before.len();
    let is_plain_head = head.starts_with(b" - - [")
        && near::places::<32>(head.last_chunk()?, b']') == 1 << 30
        && head[33] == b' '
        && near::find::<16>(&text[start..], b' ')? + start == ip.end
        && before.last() != Some(&b',');
    // The status and the size, between spaces.
    let counts = text.get(close + 1..)?.first_chunk::<16>()?;
    let last @ 6..16 = (referer - close).checked_sub(2)? else { return None };
    let are_plain_counts = near::places(counts, b' ') & ((2 << last) - 1) == 1 | 1 << 4 | 1 << last
        && counts[1].is_ascii_digit()
        && (counts[5].is_ascii_digit() || counts[5..7] == *b"- ");
    let is_plain_tail = matches!(text[referer_end..agent], [_, b' '])
        && matches!(text[agent_end..], [_] | [_, b' ', .., b'!'..=u8::MAX])
        && [close, referer_end, agent_end].iter().all(|&quote| text[quote - 1] != b'\\');
    (is_plain_head && are_plain_counts && is_plain_tail).then_some(())?;
    let (time, status, bytes) = (open - 28..open - 2, close + 2..close + 5, close + 6..referer - 1);
    let [method, path, protocol] = parts_of_request(text, open + 1..close);
    let (referer, agent, extra) =
        (referer + 1..referer_end, agent + 1..agent_end, text.len().min(agent_end + 2)..text.len());
    store([0..0, ip, 0..0, 0..0, time, method, path, protocol, status, bytes, referer, agent, extra], fields)
}

#[inline(always)]
fn store(ranges: [Range<usize>; COLUMNS.len()], fields: &mut [Cell]) -> Option<()> {
    for (field, range) in fields.first_chunk_mut::<{ COLUMNS.len() }>()?.iter_mut().zip(&ranges) {
        (field.start, field.end) = (range.start as u32, range.end as u32);
    }
    Some(())
}

/// Scanners send anything as a request: what is not `METHOD path [protocol]` is all path.
#[inline(always)]
fn parts_of_request(line: &[u8], whole: Range<usize>) -> [Range<usize>; 3] {
    let text = &line[whole.clone()];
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

/// Any line, read from left to right.
struct Line<'a> {
    /// Ends where the line does.
    text: &'a [u8],
    at: usize,
    quotes: &'a [u32],
}

impl Line<'_> {
    #[inline(never)]
    fn split(mut self, fields: &mut [Cell]) -> Option<()> {
        let [host, ip, ident, user, time] = self.head()?;
        let request = self.quoted()?;
        let (status, bytes) = (self.word(), self.word());
        let is_count = |range: &Range<usize>| matches!(self.text[range.clone()], [b'0'..=b'9', ..] | [b'-']);
        (is_count(&status) && is_count(&bytes)).then_some(())?;
        let combined = self.text.get(self.at) == Some(&b'"');
        let (referer, agent) = if combined { (self.quoted()?, self.quoted()?) } else { (0..0, 0..0) };
        let [method, path, protocol] = parts_of_request(self.text, request);
        let extra = self.at.min(self.text.len())..self.text.len();
        let ranges = [host, ip, ident, user, time, method, path, protocol, status, bytes, referer, agent, extra];
        store(ranges, fields)
    }

    #[inline(always)]
    fn head(&mut self) -> Option<[Range<usize>; 5]> {
        // Apache's `vhost_combined` starts with `host:port`, and then has the client's address where `ident` would be.
        let (first, second) = (self.words(), self.words());
        let (host, ip, ident) = match self.text[second.clone()].iter().any(|byte| matches!(byte, b'.' | b':')) {
            true => (first, second, self.word()),
            false => (0..0, first, second),
        };
        let (user, time) = (self.until(b'[')?, self.until(b']')?);
        (self.text[user.clone()].ends_with(b" ") && self.word().is_empty())
            .then(|| [host, ip, ident, user.start..user.end - 1, time])
    }

    #[inline(always)]
    fn until(&mut self, byte: u8) -> Option<Range<usize>> {
        let start = self.at;
        self.at += 1 + near::find::<16>(self.text.get(start..)?, byte)?;
        Some(start..self.at - 1)
    }

    #[inline(always)]
    fn word(&mut self) -> Range<usize> {
        let len = self.text.len();
        self.until(b' ').unwrap_or_else(|| std::mem::replace(&mut self.at, len).min(len)..len)
    }

    /// A proxy logs a chain of addresses: `a, b`.
    #[inline(always)]
    fn words(&mut self) -> Range<usize> {
        let mut words = self.word();
        while self.text[words.clone()].last() == Some(&b',') && self.at < self.text.len() {
            words.end = self.word().end;
        }
        words
    }

    #[inline(always)]
    fn quoted(&mut self) -> Option<Range<usize>> {
        let start = self.at + 1;
        // The head may have quotes of its own.
        while *self.quotes.split_off_first()? as usize != self.at {}
        let end = loop {
            let quote = *self.quotes.split_off_first()? as usize;
            if self.text[quote - 1] != b'\\'
                || self.text[start..quote].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0
            {
                break quote;
            }
        };
        self.at = end + 2;
        matches!(self.text.get(end + 1), None | Some(b' ')).then_some(start..end)
    }
}
