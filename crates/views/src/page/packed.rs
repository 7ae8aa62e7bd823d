//! Long columns of numbers in a form that is quick to write and to load. `unpack` in `web/page.js` reads it.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;

use crate::numbers::Numbers;
use crate::varint;

/// Base64 of varints, or of little-endian doubles.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Packed {
    Varints(String),
    Floats(String),
}

impl Packed {
    /// The page reads them exactly up to 2^52.
    pub fn integers(values: impl Iterator<Item = i64>) -> Packed {
        let mut bytes = Vec::with_capacity(2 * values.size_hint().0);
        values.for_each(|value| varint::push(&mut bytes, value));
        Packed::varints(&bytes)
    }

    pub fn varints(bytes: &[u8]) -> Packed {
        Packed::Varints(STANDARD.encode(bytes))
    }

    fn floats(values: &[f64]) -> Packed {
        if values.iter().all(|&value| value.abs() < 1e15 && value as i64 as f64 == value) {
            return Packed::integers(values.iter().map(|&value| value as i64));
        }
        Packed::Floats(STANDARD.encode(values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>()))
    }
}

#[derive(Serialize)]
pub(super) struct PackedNumbers<'a> {
    values: Packed,
    exact: &'a BTreeMap<usize, String>,
}

impl<'a> From<&'a Numbers> for PackedNumbers<'a> {
    fn from(numbers: &'a Numbers) -> PackedNumbers<'a> {
        PackedNumbers { values: Packed::floats(&numbers.values), exact: &numbers.exact }
    }
}
