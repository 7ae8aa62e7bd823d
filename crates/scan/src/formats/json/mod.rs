//! JSON, one object a line.
//!
//! [`simd`](crate::simd) finds the marks of a whole chunk, and every line is walked, which proves that strings are
//! closed, brackets match and there is one value. What lies between marks is read only where it is wanted. A question
//! about a few plain values needs only an [`outline`] of the marks; any other walks them all, commas too.
//!
//! Of repeated keys the last wins. As Python writes them, `NaN` is a missing number and `Infinity` is a number.

mod outline;
mod scalar;
mod skeleton;
mod split;
mod survey;
mod unfold;
mod walk;
mod wanted;

pub(crate) use scalar::{Scalar, unescape, unescape_all};
pub use scalar::{needs_escape, write_string};

pub(crate) use survey::{plain_traits, survey};
pub(crate) use unfold::Unfold;
pub(crate) use walk::Walk;
pub(crate) use wanted::Names;

use super::{Body, Depth, Others, Splitter};

pub(crate) fn splitter(paths: &[Vec<String>], others: &Others, depth: Depth) -> Box<dyn Splitter> {
    match outline::Splitter::new(paths).filter(|_| *others == Others::Ignore && depth == Depth::Flat) {
        Some(splitter) => Box::new(splitter),
        None => Box::new(split::Splitter::new(paths, others)),
    }
}

/// Checks a JSON value that is the text of a cell in another format, and returns it without blanks.
pub(crate) fn compact(value: &[u8]) -> Result<Vec<u8>, &'static str> {
    let one_line = value.iter().map(|&byte| if byte == b'\n' { b'\r' } else { byte });
    let text: Vec<u8> = std::iter::once(b':').chain(one_line).chain(*b"\n").collect();
    let (mut tape, mut out) = (Vec::new(), Vec::new());
    crate::simd::json(&text, &mut tape);
    let walk = Walk { text: &text, tape: &tape };
    let after = walk.skip(0, 0).ok().filter(|&after| after + 1 == tape.len()).ok_or("a value is not valid JSON")?;
    walk.compact(walk.cell(0, after), &mut out).map(|()| out)
}

/// What a full walk finds wrong with the line that has the byte `at`.
///
/// Surveys learn nothing from such a line. So if an outline has let it pass, its values must not change a type.
pub(crate) fn flaw_around(text: &[u8], at: usize) -> Option<String> {
    let start = memchr::memrchr(b'\n', &text[..at]).map_or(0, |feed| feed + 1);
    let (text, mut tape) = (&text[start..=at + memchr::memchr(b'\n', &text[at..])?], Vec::new());
    crate::simd::json(text, &mut tape);
    let walk = Walk { text, tape: &tape };
    let (_, verdict) = walk.line(&mut 0, |open| walk.members(open, |colon| walk.skip(colon, 1)))?;
    verdict.err().map(walk::Flaw::reason)
}

/// How the JSON in `head` is laid out, if it is JSON. `head` may start in the middle of a line, as recordings do.
pub(crate) fn sniff(head: &[u8]) -> Option<Body> {
    let lines: Vec<&[u8]> = super::first_lines(head).collect();
    let is_object = |line: &[u8]| matches!(line, [b'{', .., b'}']);
    let is_mostly_objects = lines.iter().filter(|line| is_object(line)).count() * 2 >= lines.len();
    match head.trim_ascii_start() {
        [b'[', rest @ ..] if matches!(rest.trim_ascii_start(), [b'{', ..]) || rest.trim_ascii() == b"]" => {
            Some(Body::JsonDocuments)
        }
        [b'{', ..] if lines.len() > 1 && is_object(lines[0].trim_ascii_start()) => Some(Body::JsonLines),
        [b'{', rest @ ..] if matches!(rest.trim_ascii_start(), [b'"' | b'}', ..]) => {
            Some(if is_mostly_objects && lines.len() > 1 { Body::JsonLines } else { Body::JsonDocuments })
        }
        _ => is_mostly_objects.then_some(Body::JsonLines),
    }
}
