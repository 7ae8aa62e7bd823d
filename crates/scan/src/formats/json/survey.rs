//! Records the fields of sound lines of JSON, and the traits of their values.

use super::scalar::{Scalar, needs_escape, unescape};
use super::walk::{Step, Walk};
use super::wanted::is_equal;
use crate::MAX_COLUMNS;
use crate::shape::{MAX_NESTED_FIELDS, MAX_TYPED_DEPTH, Position, Shape};
use crate::simd::Keys;
use crate::value::Traits;

/// Adds the object that opens at the mark `open`. `origin` is where the chunk starts, and `budget` is how many
/// more nested fields may be recorded: maps within maps would otherwise take memory in step with the input.
pub(crate) fn survey(walk: Walk, keys: Keys, open: usize, shape: &mut Shape, origin: Position, budget: &mut usize) {
    let sound = Survey { walk, keys, origin, budget, scratch: Vec::new() }.object(open, shape, 0);
    debug_assert!(sound.is_ok());
}

struct Survey<'a> {
    walk: Walk<'a>,
    keys: Keys,
    origin: Position,
    budget: &'a mut usize,
    scratch: Vec<u8>,
}

impl Survey<'_> {
    fn object(&mut self, open: usize, shape: &mut Shape, depth: usize) -> Step {
        let (walk, mut expected) = (self.walk, 0);
        walk.members(open, |colon| {
            let place = if self.is_ignored(colon, shape) { None } else { self.field(colon, shape, expected, depth) };
            let Some(place) = place else { return walk.skip(colon, depth) };
            expected = place + 1;
            let field = &mut shape.fields[place];
            field.seen_at((self.origin.0, self.origin.1 + walk.position(colon) as u64));
            self.value(colon, field, depth)
        })
    }

    /// Whether the key before `colon` is plainly none of the few that are of interest.
    #[inline(always)]
    fn is_ignored(&self, colon: usize, shape: &Shape) -> bool {
        let [.., last, b'"'] = self.walk.gap(colon - 1) else { return false };
        let ends_so = |name: &String| name.as_bytes().last().is_none_or(|end| end == last);
        shape.sealed && self.keys == Keys::Literal && shape.fields.len() <= 8 && !shape.fields.keys().any(ends_so)
    }

    fn field(&mut self, colon: usize, shape: &mut Shape, expected: usize, depth: usize) -> Option<usize> {
        if let (Keys::Literal, [b'"', key @ .., b'"']) = (self.keys, self.walk.gap(colon - 1).trim_ascii_start())
            && shape.fields.get_index(expected).is_some_and(|(name, _)| is_equal(name.as_bytes(), key))
        {
            return Some(expected);
        }
        let key = std::str::from_utf8(self.walk.key(colon, &mut self.scratch)?).ok()?;
        if let known @ Some(_) = shape.fields.get_index_of(key) {
            return known;
        }
        if shape.sealed {
            return None;
        }
        let is_top = depth == 0;
        if shape.fields.len() > if is_top { MAX_COLUMNS } else { MAX_NESTED_FIELDS } || (!is_top && *self.budget == 0) {
            shape.overflowed = true;
            return None;
        }
        *self.budget = self.budget.saturating_sub(1);
        Some(shape.fields.insert_full(key.to_owned(), Shape::default()).0)
    }

    fn value(&mut self, before: usize, shape: &mut Shape, depth: usize) -> Step {
        let walk = self.walk;
        let container = match walk.mark(before + 1) {
            b'{' => Traits::OBJECT,
            b'[' => Traits::LIST,
            _ => {
                shape.observe(plain_traits(walk.gap(before), &mut self.scratch));
                return Ok(before + 1);
            }
        };
        shape.observe(container);
        if depth >= MAX_TYPED_DEPTH {
            shape.overflowed = true;
            walk.skip(before, depth)
        } else if container == Traits::OBJECT {
            self.object(before + 1, shape, depth + 1)
        } else if shape.sealed {
            walk.skip(before, depth)
        } else {
            let item = shape.item.get_or_insert_default();
            walk.items(before + 1, |before| self.value(before, item, depth + 1))
        }
    }
}

/// No traits for null, and for an invalid value, which makes its line bad if it is ever used.
pub(crate) fn plain_traits(text: &[u8], scratch: &mut Vec<u8>) -> Traits {
    match Scalar::of(text) {
        Scalar::String(text) if !needs_escape(text) => Scalar::string_traits(text),
        Scalar::String(text) => {
            scratch.clear();
            unescape(text, scratch).map_or(Traits::NONE, |()| Scalar::string_traits(scratch))
        }
        Scalar::Literal(text) => Scalar::literal_traits(text).unwrap_or_default(),
        _ => Traits::NONE,
    }
}
