//! The `-k` ranges that the field-based partitioner and comparator take from a key.
//!
//! The comparator is never called: each key is encoded once into bytes that sort as it should.

use crate::lines::find;
use crate::settings::{Settings, class_name};
use crate::{Error, Result};

/// A field and a byte within it, both counted from 1. In an end, 0 stands for the last.
#[derive(Clone, Copy, Default)]
struct Position {
    field: usize,
    byte: usize,
}

#[derive(Clone, Copy)]
struct Range {
    start: Position,
    end: Position,
    is_numeric: bool,
    is_reversed: bool,
}

const WHOLE_KEY: Range = Range {
    start: Position { field: 1, byte: 1 },
    end: Position { field: 0, byte: 0 },
    is_numeric: false,
    is_reversed: false,
};

pub(crate) struct Ranges {
    separator: Vec<u8>,
    ranges: Vec<Range>,
}

impl Ranges {
    pub fn of_comparator(settings: &Settings) -> Result<Option<Ranges>> {
        const CLASS: &str = "mapreduce.job.output.key.comparator.class";
        let name = "mapreduce.partition.keycomparator.options";
        match settings.get(CLASS).map(|class| (class, class_name(class))) {
            None | Some((_, "Text$Comparator")) => Ok(None),
            Some((_, "KeyFieldBasedComparator")) => {
                settings.get(name).map(|options| Ranges::parse(name, options, settings)).transpose()
            }
            Some((class, _)) => Err(Error::java(CLASS, class, "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator")),
        }
    }

    /// The whole key as a number.
    pub fn numeric() -> Ranges {
        Ranges { separator: b"\t".into(), ranges: vec![Range { is_numeric: true, ..WHOLE_KEY }] }
    }

    /// `options` are the value of the setting `name`.
    pub fn parse(name: &str, options: &str, settings: &Settings) -> Result<Ranges> {
        let (mut words, mut ranges, mut whole) = (options.split_ascii_whitespace(), Vec::new(), WHOLE_KEY);
        while let Some(word) = words.next() {
            whole.is_numeric |= matches!(word, "-n" | "-nr");
            whole.is_reversed |= matches!(word, "-r" | "-nr");
            if let Some(text) = if word == "-k" { words.next() } else { word.strip_prefix("-k") } {
                ranges.push(Range::parse(text).ok_or_else(|| {
                    Error::usage(format!("{name}: -k{text} is not a range of fields"))
                        .hint("write -kFIELD[.BYTE][n][r][,FIELD[.BYTE][n][r]], counting from 1, as in -k2,2nr")
                })?);
            }
        }
        for range in ranges.iter_mut().filter(|range| !range.is_numeric && !range.is_reversed) {
            (range.is_numeric, range.is_reversed) = (whole.is_numeric, whole.is_reversed);
        }
        if ranges.is_empty() {
            ranges.push(whole);
        }
        Ok(Ranges { separator: settings.separator("mapreduce.map.output.key.field.separator"), ranges })
    }

    /// The bytes of each range that the key has.
    pub fn parts<'a>(&self, key: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        self.ranges.iter().filter_map(|range| self.part(range, key))
    }

    /// Appends at least one byte. No range's bytes are the start of another's, so inverting them reverses their order.
    pub fn encode(&self, key: &[u8], out: &mut Vec<u8>) {
        for range in &self.ranges {
            let start = out.len();
            match self.part(range, key) {
                None => out.push(0),
                Some(part) if range.is_numeric => encode_number(part, out),
                Some(part) => encode_text(part, out),
            }
            if range.is_reversed {
                invert(&mut out[start..]);
            }
        }
    }

    /// As in Hadoop, a byte's position may lie past the end of its field, and an empty last field is missing.
    fn part<'a>(&self, range: &Range, key: &'a [u8]) -> Option<&'a [u8]> {
        let field_end = |start: usize| find(&self.separator, &key[start..]).map(|at| start + at);
        let field_start = |field| (1..field).try_fold(0, |start, _| Some(field_end(start)? + self.separator.len()));
        let start = Some(field_start(range.start.field)? + range.start.byte - 1).filter(|&start| start < key.len())?;
        let end = match range.end {
            Position { field: 0, .. } => None,
            Position { field, byte: 0 } => field_start(field).and_then(field_end),
            Position { field, byte } => field_start(field).map(|start| start + byte),
        };
        Some(&key[start..end.unwrap_or(key.len()).clamp(start, key.len())])
    }
}

impl Range {
    fn parse(text: &str) -> Option<Range> {
        let position = |text: &str, byte| {
            let text = text.trim_end_matches(['n', 'r']);
            let (field, byte) = text.split_once('.').unwrap_or((text, byte));
            Some(Position { field: field.parse::<u32>().ok()? as usize, byte: byte.parse::<u32>().ok()? as usize })
        };
        let (start, end) = text.split_once(',').unwrap_or((text, "0"));
        Some(Range {
            start: position(start, "1").filter(|start| start.field > 0 && start.byte > 0)?,
            end: position(end, "0")?,
            is_numeric: text.contains('n'),
            is_reversed: text.contains('r'),
        })
    }
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// A zero ends the text, so the bytes 0 and 1 within it become the pairs 1 1 and 1 2.
fn encode_text(text: &[u8], out: &mut Vec<u8>) {
    out.push(1);
    let mut rest = text;
    while let Some(at) = memchr::memchr2(0, 1, rest) {
        out.extend_from_slice(&rest[..at]);
        out.extend([1, rest[at] + 1]);
        rest = &rest[at + 1..];
    }
    out.extend_from_slice(rest);
    out.push(0);
}

/// The sign, how many digits stand before the point, and the digits. Text that starts with no number is zero.
fn encode_number(text: &[u8], out: &mut Vec<u8>) {
    fn digits(text: &[u8]) -> (&[u8], &[u8]) {
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
    }
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let (whole, rest) = digits(&unsigned[unsigned.iter().take_while(|&&digit| digit == b'0').count()..]);
    let (fraction, _) = digits(rest.strip_prefix(b".").unwrap_or_default());
    let fraction = &fraction[..fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)];
    let is_negative = text.starts_with(b"-") && whole.len() + fraction.len() > 0;

    out.push(if is_negative { 1 } else { 2 });
    let start = out.len();
    out.push(whole.len().min(255) as u8);
    if whole.len() >= 255 {
        out.extend((whole.len() as u64).to_be_bytes());
    }
    out.extend_from_slice(whole);
    out.extend_from_slice(fraction);
    // Hadoop tells equal whole numbers apart by the one signed byte after them: `10`, `10a`, `10b`.
    out.extend([0, rest.first().filter(|&&byte| byte != b'.').unwrap_or(&b'0') ^ 0x80]);
    if is_negative {
        invert(&mut out[start..]);
    }
}
