//! JSON's grammar, for one value on a line, and never more lenient than Python's `json.loads`.
//!
//! Each function takes the offset at which its part starts, and returns the one after it, or `None`. No part holds a
//! line end, so lines need not be found first. The scan crate cannot serve here: it passes over unused values unchecked.

use std::borrow::Cow;

/// Far from the depth at which Python raises `RecursionError`.
const DEEPEST: usize = 64;
/// Python can be set to refuse integers with more digits than this.
const LONGEST_NUMBER: usize = 640;

/// A whole line, whose value `parse` takes.
#[inline]
pub(super) fn line(text: &str, at: usize, parse: impl FnOnce(usize) -> Option<usize>) -> Option<usize> {
    let end = blanks(text, parse(blanks(text, at))?);
    match text.as_bytes().get(end..)? {
        [] => Some(end),
        [b'\n', ..] => Some(end + 1),
        [b'\r', b'\n', ..] => Some(end + 2),
        _ => None,
    }
}

#[inline]
pub(super) fn byte(text: &str, at: usize) -> Option<u8> {
    text.as_bytes().get(at).copied()
}

#[inline]
fn blanks(text: &str, mut at: usize) -> usize {
    while matches!(byte(text, at), Some(b' ' | b'\t')) {
        at += 1;
    }
    at
}

/// Any value, inside `depth` others.
#[inline(always)]
pub(super) fn skip(text: &str, at: usize, depth: usize) -> Option<usize> {
    if byte(text, at)? == b'"' { string(text, at) } else { skip_other(text, at, depth) }
}

fn skip_other(text: &str, at: usize, depth: usize) -> Option<usize> {
    let word = |word: &str| text.as_bytes()[at..].starts_with(word.as_bytes()).then_some(at + word.len());
    match byte(text, at)? {
        b'{' => object(text, at, depth, |_, at| skip(text, at, depth + 1)),
        b'[' => array(text, at, depth, |at| skip(text, at, depth + 1)),
        b't' => word("true"),
        b'f' => word("false"),
        b'n' => word("null"),
        _ => number(text, at),
    }
}

#[inline]
fn number(text: &str, start: usize) -> Option<usize> {
    let digits = |at: usize| {
        let count = text.as_bytes().get(at..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(at + count)
    };
    let mut at = start + usize::from(byte(text, start)? == b'-');
    at = if byte(text, at)? == b'0' { at + 1 } else { digits(at)? };
    if byte(text, at) == Some(b'.') {
        at = digits(at + 1)?;
    }
    if matches!(byte(text, at), Some(b'e' | b'E')) {
        at = digits(at + 1 + usize::from(matches!(byte(text, at + 1)?, b'+' | b'-')))?;
    }
    (at - start <= LONGEST_NUMBER).then_some(at)
}

#[inline(always)]
fn string(text: &str, start: usize) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), start + 1);
    loop {
        at = special(bytes, at)?;
        at += match &bytes[at..] {
            [b'"', ..] => return Some(at + 1),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return None,
        };
    }
}

/// The next quote, backslash or control character.
#[inline(always)]
fn special(bytes: &[u8], mut at: usize) -> Option<usize> {
    // Each test sets the top bit of the first byte that meets it. A borrow can only mark bytes after that one.
    const EACH: u64 = u64::MAX / 255;
    let below = |word: u64, limit: u8| word.wrapping_sub(EACH * u64::from(limit)) & !word;
    while let Some(word) = bytes.get(at..)?.first_chunk().copied().map(u64::from_le_bytes) {
        let equal = |byte: u8| below(word ^ (EACH * u64::from(byte)), 1);
        let found = (equal(b'"') | equal(b'\\') | below(word, b' ')) & (EACH << 7);
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    bytes[at..].iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' ')).map(|offset| at + offset)
}

/// `item` takes each value.
pub(super) fn array(
    text: &str,
    at: usize,
    depth: usize,
    mut item: impl FnMut(usize) -> Option<usize>,
) -> Option<usize> {
    let mut at = (depth < DEEPEST).then(|| blanks(text, at + 1))?;
    if byte(text, at)? == b']' {
        return Some(at + 1);
    }
    loop {
        at = blanks(text, item(at)?);
        match byte(text, at)? {
            b',' => at = blanks(text, at + 1),
            b']' => return Some(at + 1),
            _ => return None,
        }
    }
}

/// `member` gets each key, with its quotes, and takes the value.
pub(super) fn object<'a>(
    text: &'a str,
    mut at: usize,
    depth: usize,
    mut member: impl FnMut(&'a str, usize) -> Option<usize>,
) -> Option<usize> {
    let mut opener = (depth < DEEPEST).then_some(b'{')?;
    loop {
        match lead(text, at, opener)? {
            (Some(key), start) => (at, opener) = (member(key, start)?, b','),
            (None, end) => return Some(end),
        }
    }
}

/// All that comes before a member's value: `{` or `,`, the key, and the colon. Or else the object's end, with no key.
#[inline]
fn lead(text: &str, at: usize, opener: u8) -> Option<(Option<&str>, usize)> {
    let at = blanks(text, at);
    let start = match byte(text, at)? {
        b'}' if opener == b',' => return Some((None, at + 1)),
        found if found == opener => blanks(text, at + 1),
        _ => return None,
    };
    let end = match byte(text, start)? {
        b'}' if opener == b'{' => return Some((None, start + 1)),
        b'"' => string(text, start)?,
        _ => return None,
    };
    let colon = blanks(text, end);
    (byte(text, colon)? == b':').then(|| (text.get(start..end), blanks(text, colon + 1)))
}

/// Walks objects that tend to have the same keys in the same order, as a log's records do.
///
/// It remembers the text that led to each value of the last object, and what its key meant to the caller. Where that
/// text comes again, one comparison stands for checking the punctuation, reading the key and looking it up.
pub(super) struct Members<T>(Vec<(Vec<u8>, T)>);

impl<T> Default for Members<T> {
    fn default() -> Members<T> {
        Members(Vec::new())
    }
}

impl<T> Members<T> {
    /// `meaning` gets a key's own text, and must always answer the same for it. `member` takes each value.
    #[inline]
    pub fn each(
        &mut self,
        text: &str,
        mut at: usize,
        mut meaning: impl FnMut(&str) -> Option<T>,
        mut member: impl FnMut(&T, usize) -> Option<usize>,
    ) -> Option<usize> {
        let mut index = 0;
        loop {
            let rest = text.as_bytes().get(at..)?;
            let start = match self.0.get(index) {
                Some((known, _)) if rest.starts_with(known) => blanks(text, at + known.len()),
                _ => {
                    let (key, start) = lead(text, at, if index == 0 { b'{' } else { b',' })?;
                    let Some(key) = key else { return Some(start) };
                    let learnt = (rest[..start - at].to_vec(), meaning(&unquote(key)?)?);
                    match self.0.get_mut(index) {
                        Some(known) => *known = learnt,
                        None => self.0.push(learnt),
                    }
                    start
                }
            };
            at = member(&self.0[index].1, start)?;
            index += 1;
        }
    }
}

/// The text that a checked string stands for. Half a surrogate pair, which Python allows, has none in Rust.
#[inline]
pub(super) fn unquote(string: &str) -> Option<Cow<'_, str>> {
    let inner = string.strip_prefix('"')?.strip_suffix('"')?;
    match memchr::memchr(b'\\', inner.as_bytes()) {
        None => Some(inner.into()),
        Some(_) => serde_json::from_str::<String>(string).ok().map(Cow::from),
    }
}

/// Whether Python reads a checked number as a `float`.
pub(super) fn is_float(number: &str) -> bool {
    number.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E'))
}
