//! Which reducer gets a key. Each hash is Hadoop's, so that a key lands in the same part file.

use std::borrow::Cow;

use crate::fields::Ranges;
use crate::settings::{Settings, class_name};
use crate::{Error, Result};

pub(crate) enum Partitioner {
    /// The default, for text.
    Bytes,
    /// The default, for the offsets that are the keys of a job with no mapper.
    Offset,
    Fields(Ranges),
    /// The field-based partitioner without options.
    Utf16,
}

impl Partitioner {
    pub fn new(settings: &Settings) -> Result<Partitioner> {
        const COUNT: &str = "num.key.fields.for.partition";
        const OPTIONS: &str = "mapreduce.partition.keypartitioner.options";
        let class = settings.get("mapred.partitioner.class").unwrap_or("HashPartitioner");
        let fields = |name, options: &str| Ranges::parse(name, options, settings).map(Partitioner::Fields);
        match (class_name(class), settings.get(COUNT), settings.get(OPTIONS)) {
            ("HashPartitioner", ..) => Ok(Partitioner::Bytes),
            ("KeyFieldBasedPartitioner", Some(_), _) => match settings.number::<u32>(COUNT, 0)? {
                0 => Ok(Partitioner::Utf16),
                count => fields(COUNT, &format!("-k1,{count}")),
            },
            ("KeyFieldBasedPartitioner", None, Some(options)) => fields(OPTIONS, options),
            ("KeyFieldBasedPartitioner", None, None) => Ok(Partitioner::Utf16),
            _ => Err(Error::java("-partitioner", class, "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner")),
        }
    }

    #[inline]
    pub fn part(&self, key: &[u8], parts: usize) -> usize {
        let hash = match self {
            _ if parts == 1 => return 0,
            Partitioner::Bytes => hash_bytes(1, key),
            Partitioner::Offset => key.iter().fold(0, |number, digit| step(number, 10, i32::from(digit & 15))),
            Partitioner::Fields(ranges) => ranges.parts(java_text(key).as_bytes()).fold(0, hash_bytes),
            Partitioner::Utf16 => java_text(key).encode_utf16().fold(0, |hash, unit| step(hash, 31, unit.into())),
        };
        ((hash & i32::MAX) as u32 % parts as u32) as usize
    }
}

fn step(hash: i32, factor: i32, term: i32) -> i32 {
    hash.wrapping_mul(factor).wrapping_add(term)
}

fn hash_bytes(hash: i32, bytes: &[u8]) -> i32 {
    let add = |hash, &byte: &u8| step(hash, 31, (byte as i8).into());
    // Four bytes at a step, so that the processor need not wait for each product.
    let (fours, rest) = bytes.as_chunks::<4>();
    rest.iter().fold(fours.iter().fold(hash, |hash, four| step(hash, 31i32.pow(4), four.iter().fold(0, add))), add)
}

/// Decodes as Java does, which differs from Rust only in replacing an encoded surrogate as one.
pub(crate) fn java_text(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let (mut text, mut rest) = (String::new(), bytes);
    while let Some(chunk) = rest.utf8_chunks().next() {
        text.push_str(chunk.valid());
        rest = &rest[chunk.valid().len()..];
        let invalid = match rest {
            [] => break,
            [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..] => 3,
            [0xed, 0xa0..=0xbf, ..] => 2,
            _ => chunk.invalid().len(),
        };
        text.push(char::REPLACEMENT_CHARACTER);
        rest = &rest[invalid..];
    }
    text.into()
}
