//! Encodes the leaves that logs mostly have: text, and numbers or times of 64 bits.
//!
//! A dictionary costs a look-up for every value, so it is used only where the first values show that it saves much.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMicrosecondType, TimestampMillisecondType};
use arrow_array::{Array, StringArray};
use arrow_buffer::ScalarBuffer;
use arrow_schema::{DataType, TimeUnit};
use foldhash::{HashMap, HashSet};
use parquet::basic::{Encoding, Type};
use parquet::errors::Result;
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescPtr;

use super::Column;
use super::bits::{deltas, runs, width_of};
use super::levels::Leaf;
use super::pages::Pages;
use crate::Texts;

const SAMPLE: usize = 2048;

/// Whether [`encode`] takes every leaf of this type. Levels are bytes, which bounds its `depth`.
pub(super) fn is_usual(data_type: &DataType, depth: usize) -> bool {
    match data_type {
        _ if depth > 100 => false,
        DataType::Struct(fields) => fields.iter().all(|field| is_usual(field.data_type(), depth + 1)),
        DataType::List(item) => is_usual(item.data_type(), depth + 1),
        DataType::Timestamp(unit, _) => matches!(unit, TimeUnit::Millisecond | TimeUnit::Microsecond),
        other => matches!(other, DataType::Utf8 | DataType::Int64 | DataType::Float64),
    }
}

pub(super) fn encode(column: ColumnDescPtr, leaves: &[Leaf], rows: usize) -> Result<Column> {
    let nulls = Some(leaves.iter().map(|leaf| (leaf.levels.definitions.len() - leaf.values.len()) as u64).sum());
    let words: Vec<ScalarBuffer<i64>> = leaves.iter().filter_map(words_of).collect();
    let all = || words.iter().flat_map(|words| words.iter().copied());
    match column.physical_type() {
        // The least and greatest text of unsorted logs would rule out no row group.
        Type::BYTE_ARRAY => texts(column, leaves)?.finish(rows, Statistics::byte_array(None, None, None, nulls, false)),
        Type::DOUBLE => {
            let bounds = bounds(all().map(|word| f64::from_bits(word as u64)), f64::min, f64::max);
            // A reader may skip by these, and then would miss NaN, or a zero of the other sign.
            let bounds = bounds.filter(|_| !all().any(|word| f64::from_bits(word as u64).is_nan()));
            let (least, most) = bounds.map(|(least, most)| (-(0.0 - least), most + 0.0)).unzip();
            let pages = if is_repetitive(all()) { listed_words(column, leaves) } else { plain_words(column, leaves) };
            pages?.finish(rows, Statistics::double(least, most, None, nulls, false))
        }
        _ => {
            let bounds = bounds(all(), i64::min, i64::max);
            let is_narrow = bounds.is_some_and(|(least, most)| most.abs_diff(least) < 1 << 20);
            let pages = match bounds {
                None => plain_words(column, leaves),
                Some(_) if !is_narrow && is_repetitive(all()) => listed_words(column, leaves),
                Some(_) => differences(column, leaves),
            };
            let (least, most) = bounds.unzip();
            pages?.finish(rows, Statistics::int64(least, most, None, nulls, false))
        }
    }
}

fn words_of(leaf: &Leaf) -> Option<ScalarBuffer<i64>> {
    let values = &leaf.values;
    let buffer = match values.data_type() {
        DataType::Int64 => values.as_primitive::<Int64Type>().values().inner(),
        DataType::Float64 => values.as_primitive::<Float64Type>().values().inner(),
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            values.as_primitive::<TimestampMillisecondType>().values().inner()
        }
        _ => values.as_primitive_opt::<TimestampMicrosecondType>()?.values().inner(),
    };
    Some(buffer.clone().into())
}

fn bounds<T: Copy>(
    mut values: impl Iterator<Item = T>,
    min: impl Fn(T, T) -> T,
    max: impl Fn(T, T) -> T,
) -> Option<(T, T)> {
    let first = values.next()?;
    Some(values.fold((first, first), |(least, most), value| (min(least, value), max(most, value))))
}

fn is_repetitive(words: impl Iterator<Item = i64>) -> bool {
    let sample: Vec<i64> = words.take(SAMPLE).collect();
    sample.iter().collect::<HashSet<_>>().len() * 100 < sample.len() * 93
}

fn size_of_words(leaf: &Leaf) -> usize {
    8 * leaf.values.len()
}

fn plain_words(column: ColumnDescPtr, leaves: &[Leaf]) -> Result<Pages> {
    Pages::new(column, leaves, Encoding::PLAIN, size_of_words, |page, out| {
        page.iter().filter_map(words_of).for_each(|words| out.extend(words.iter().flat_map(|word| word.to_le_bytes())));
        Ok(())
    })
}

fn differences(column: ColumnDescPtr, leaves: &[Leaf]) -> Result<Pages> {
    let mut joined = Vec::new();
    Pages::new(column, leaves, Encoding::DELTA_BINARY_PACKED, size_of_words, |page, out| {
        joined.clear();
        page.iter().filter_map(words_of).for_each(|words| joined.extend_from_slice(&words));
        deltas(&joined, out);
        Ok(())
    })
}

fn listed_words(column: ColumnDescPtr, leaves: &[Leaf]) -> Result<Pages> {
    let (mut known, mut dictionary, mut numbers) = (HashMap::<i64, u32>::default(), Vec::new(), Vec::new());
    let pages = Pages::new(column, leaves, Encoding::RLE_DICTIONARY, size_of_words, |page, out| {
        for words in page.iter().filter_map(words_of) {
            numbers.extend(words.iter().map(|&word| {
                *known.entry(word).or_insert_with(|| {
                    dictionary.push(word.to_le_bytes());
                    dictionary.len() as u32 - 1
                })
            }));
        }
        write_numbers(&mut numbers, dictionary.len(), out);
        Ok(())
    })?;
    pages.with_dictionary(dictionary.as_flattened(), dictionary.len())
}

fn texts(column: ColumnDescPtr, leaves: &[Leaf]) -> Result<Pages> {
    let size = |leaf: &Leaf| {
        let bounds = leaf.values.as_string::<i32>().value_offsets();
        (bounds[bounds.len() - 1] - bounds[0]) as usize
    };
    let (mut known, mut found, mut sampled) = (Texts::new(SAMPLE), Vec::new(), 0);
    for leaf in leaves {
        let count = leaf.values.len().min(2 * SAMPLE - sampled);
        known.enter(&leaf.values.as_string().slice(0, count), &mut found)?;
        sampled += count;
    }
    if known.count() * 100 >= sampled * 99 {
        return Pages::new(column, leaves, Encoding::PLAIN, size, |page, out| {
            page.iter().for_each(|leaf| write_texts(leaf.values.as_string(), out));
            Ok(())
        });
    }
    let mut numbers = Vec::new();
    let pages = Pages::new(column, leaves, Encoding::RLE_DICTIONARY, size, |page, out| {
        for leaf in page {
            known.enter(leaf.values.as_string(), &mut found)?;
            numbers.extend(found.iter().map(|&number| number as u32));
        }
        write_numbers(&mut numbers, known.count(), out);
        Ok(())
    })?;
    let (known, mut dictionary) = (known.into_array(), Vec::new());
    write_texts(&known, &mut dictionary);
    pages.with_dictionary(&dictionary, known.len())
}

fn write_texts(texts: &StringArray, out: &mut Vec<u8>) {
    for bounds in texts.value_offsets().windows(2) {
        out.extend_from_slice(&(bounds[1] - bounds[0]).to_le_bytes());
        out.extend_from_slice(&texts.value_data()[bounds[0] as usize..bounds[1] as usize]);
    }
}

/// Takes a page's places in a dictionary that has `count` values so far.
fn write_numbers(numbers: &mut Vec<u32>, count: usize, out: &mut Vec<u8>) {
    let width = width_of(count.saturating_sub(1) as u64).max(1);
    out.push(width as u8);
    runs(numbers, width, out);
    numbers.clear();
}
