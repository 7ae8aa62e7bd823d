//! JSON strings, numbers and literals.

use std::hint::select_unpredictable;

use crate::near::ByteSet;
use crate::simd;
use crate::value::{self, DecimalMark, Traits, number};

const BAD_STRING: &str = "a string has a stray quote, a bad escape or a raw control character";

/// What the text between two marks is, by its first byte.
pub(crate) enum Scalar<'a> {
    Null,
    /// The text between the quotes, not yet unescaped.
    String(&'a [u8]),
    /// Not yet checked: see [`Scalar::literal_traits`].
    Literal(&'a [u8]),
    Object,
    List,
}

impl Scalar<'_> {
    pub const BAD_KEY: &'static str = "a key is not a valid JSON string";

    #[inline(always)]
    pub fn of(text: &[u8]) -> Scalar<'_> {
        match text.trim_ascii() {
            [b'"', inner @ .., b'"'] => Scalar::String(inner),
            [b'{', ..] => Scalar::Object,
            [b'[', ..] => Scalar::List,
            b"null" => Scalar::Null,
            literal => Scalar::Literal(literal),
        }
    }

    pub fn literal_traits(literal: &[u8]) -> Result<Traits, &'static str> {
        let traits = match literal {
            [b'1'..=b'9', rest @ ..] if rest.len() < 15 && rest.iter().all(u8::is_ascii_digit) => {
                Some(Traits::INT | Traits::places(0))
            }
            b"true" | b"false" => Some(Traits::BOOL),
            b"NaN" => Some(Traits::MISSING),
            b"Infinity" | b"-Infinity" => Some(Traits::DECIMAL),
            _ if is_number(literal) => {
                number::classify(literal, DecimalMark::Point).map(|traits| traits.without(Traits::CODE))
            }
            _ => None,
        };
        Ok(traits.ok_or("a value is not valid JSON")? | Traits::LITERAL)
    }

    /// The traits of an unescaped string.
    pub fn string_traits(text: &[u8]) -> Traits {
        value::classify(text, DecimalMark::Point) | Traits::STRING
    }
}

/// Rules out the spellings that [`number::classify`] takes and JSON does not.
fn is_number(text: &[u8]) -> bool {
    let text = text.strip_prefix(b"-").unwrap_or(text);
    let point = text.iter().position(|&byte| byte == b'.');
    matches!(text, [b'0'..=b'9', ..])
        && !matches!(text, [b'0', b'0'..=b'9', ..])
        && point.is_none_or(|point| text.get(point + 1).is_some_and(u8::is_ascii_digit))
}

/// What a JSON string cannot hold as it is.
const SPECIAL: ByteSet<2> = ByteSet { bytes: *b"\"\\", below: 0x20 };

/// Whether `text` differs from its form inside a JSON string. Has no early exit, so that it is vectorised.
#[inline]
pub fn needs_escape(text: &[u8]) -> bool {
    match text.last_chunk() {
        Some(last) if text.len() <= 64 => {
            text.as_chunks().0.iter().fold(SPECIAL.marks(last), |found, block| found | SPECIAL.marks(block)) != 0
        }
        _ => text.iter().fold(false, |found, &byte| found | SPECIAL.has(byte)),
    }
}

/// Appends the text that the inside of a JSON string stands for. Half a surrogate pair becomes U+FFFD.
pub(crate) fn unescape(text: &[u8], out: &mut Vec<u8>) -> Result<(), &'static str> {
    unescape_all(text, &mut [text.len() as i32], out)
}

/// Does the same for strings that lie end to end, and changes their `ends` to those in `out`.
pub(crate) fn unescape_all(text: &[u8], ends: &mut [i32], out: &mut Vec<u8>) -> Result<(), &'static str> {
    /// Plain text is copied so many bytes at a time, since a copy of a fixed size needs no call.
    const STRIDE: usize = 64;
    let (mut from, mut to, mut tape) = (0, out.len(), Vec::new());
    simd::json_escapes(text, &mut tape);
    // No escape is shorter than what it stands for.
    out.resize(to + text.len() + STRIDE, 0);
    let (bytes, mut escapes) = (&mut out[..], &tape[..]);
    for slot in ends {
        let end = *slot as usize;
        while let [at, rest @ ..] = escapes
            && let at = *at as usize
            && at < end
        {
            match text[from..].first_chunk::<STRIDE>() {
                Some(block) if at - from <= STRIDE => bytes[to..to + STRIDE].copy_from_slice(block),
                _ => bytes[to..to + at - from].copy_from_slice(&text[from..at]),
            }
            to += at - from;
            let window = text[at..].first_chunk().copied().unwrap_or_else(|| padded(&text[at..]));
            let (read, word, written) = escape(&window, end - at).ok_or(BAD_STRING)?;
            bytes[to..to + 4].copy_from_slice(&word.to_le_bytes());
            (from, to, escapes) = (at + read, to + written, if read == PAIR { &rest[1..] } else { rest });
        }
        *slot = (to + end - from) as i32;
    }
    out.truncate(to);
    out.extend_from_slice(&text[from..]);
    Ok(())
}

#[inline(never)]
fn padded<const N: usize>(text: &[u8]) -> [u8; N] {
    let mut block = [0; N];
    block[..text.len()].copy_from_slice(text);
    block
}

/// The length of a surrogate pair.
const PAIR: usize = 12;

/// The length of the escape that `text` starts with, which must be at most `room`, and its character as UTF-8 with that
/// length. The kinds of escape come in no order, so they are told apart by arithmetic, where a branch would be mispredicted.
#[inline(always)]
fn escape(text: &[u8; PAIR], room: usize) -> Option<(usize, u32, usize)> {
    static MEANINGS: [i8; 256] = {
        let (mut meanings, letters, mut index) = ([-1; 256], br#""\/bfnrt"#, 0);
        while index < letters.len() {
            meanings[letters[index] as usize] = b"\"\\/\x08\x0c\n\r\t"[index] as i8;
            index += 1;
        }
        meanings
    };
    let [b'\\', letter, a, b, c, d, after @ ..] = *text else { return None };
    let (is_number, meaning) = (letter == b'u', MEANINGS[usize::from(letter)].into());
    let read = 2 + 4 * usize::from(is_number);
    let mut code = u32::try_from(select_unpredictable(is_number, hex([a, b, c, d]), meaning)).ok()?;
    (read <= room).then_some(())?;
    if (0xd800..0xe000).contains(&code) {
        if let (..0xdc00, [b'\\', b'u', digits @ ..], PAIR..) = (code, after, room)
            && let low @ 0xdc00..0xe000 = hex(digits)
        {
            let code = 0x10000 + ((code - 0xd800) << 10) + (low as u32 - 0xdc00);
            let sixes = [code >> 18, code >> 12, code >> 6, code].map(|bits| bits as u8 & 0x3f);
            return Some((PAIR, u32::from_le_bytes(sixes) | 0x8080_80f0, 4));
        }
        code = char::REPLACEMENT_CHARACTER.into();
    }
    let (two, three) =
        (code >> 6 | (code & 0x3f) << 8 | 0x80c0, code >> 12 | (code & 0xfc0) << 2 | (code & 0x3f) << 16 | 0x80_80e0);
    let more = usize::from(code >= 0x80) + usize::from(code >= 0x800);
    Some((read, [code, two, three][more], 1 + more))
}

/// Negative unless all four are digits.
#[inline(always)]
fn hex(text: [u8; 4]) -> i32 {
    /// What is no digit has all bits set.
    static DIGITS: [i8; 256] = {
        let (mut digits, mut byte) = ([-1; 256], 0);
        while byte < 256 {
            if let Some(digit) = (byte as u8 as char).to_digit(16) {
                digits[byte] = digit as i8;
            }
            byte += 1;
        }
        digits
    };
    let digits = text.map(|byte| i32::from(DIGITS[usize::from(byte)]));
    digits[0] << 12 | digits[1] << 8 | digits[2] << 4 | digits[3]
}

/// Appends `text` as a JSON string, quotes included.
#[inline]
pub fn write_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    if needs_escape(text) {
        for &byte in text {
            match byte {
                b'"' | b'\\' => out.extend([b'\\', byte]),
                b'\n' => out.extend(b"\\n"),
                b'\r' => out.extend(b"\\r"),
                b'\t' => out.extend(b"\\t"),
                ..0x20 => out.extend(format!("\\u{byte:04x}").bytes()),
                _ => out.push(byte),
            }
        }
    } else {
        out.extend_from_slice(text);
    }
    out.push(b'"');
}
