//! Scatters rows into parts, a column at a time.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, RecordBatch};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::{ArrowError, DataType};

use super::{converter, is_words};

pub struct Packed {
    pub bytes: Vec<u8>,
    /// For each class, how many rows it has, and where its part is. One with no rows has no part.
    pub parts: Vec<(usize, Range<usize>)>,
}

/// A stretch of every part. Its arrays are those of the batches.
enum Section {
    Head(Vec<u8>),
    Validity(Vec<NullBuffer>),
    Near(i64, Vec<ScalarBuffer<i64>>),
    Far(Vec<ScalarBuffer<i64>>),
    Lengths(usize, Vec<BinaryArray>),
    Bytes(Vec<BinaryArray>),
}

/// `classes` has a number below `count` for each row of `batches`. Rows keep their order within a class.
pub fn pack(batches: &[RecordBatch], classes: &[u32], count: usize) -> Result<Packed, ArrowError> {
    let mut sections = Vec::new();
    for column in 0..batches.first().map_or(0, RecordBatch::num_columns) {
        describe(&batches.iter().map(|batch| batch.column(column)).collect::<Vec<_>>(), &mut sections)?;
    }
    let mut rest = classes;
    let classes: Vec<&[u32]> = batches.iter().filter_map(|batch| rest.split_off(..batch.num_rows())).collect();

    let (mut rows, mut sizes, mut fixed, mut each) = (vec![0; count], vec![0; count], size_of::<u32>(), 0);
    classes.iter().for_each(|classes| classes.iter().for_each(|&class| rows[class as usize] += 1));
    for section in &sections {
        match section {
            Section::Head(head) => fixed += head.len(),
            Section::Validity(_) => each += 1,
            Section::Near(..) => each += 4,
            Section::Far(_) => each += 8,
            Section::Lengths(width, _) => each += width,
            Section::Bytes(arrays) => {
                for (array, classes) in arrays.iter().zip(&classes) {
                    array
                        .offsets()
                        .lengths()
                        .zip(*classes)
                        .for_each(|(length, &class)| sizes[class as usize] += length);
                }
            }
        }
    }
    let mut end = 0;
    let place = |(rows, size): (usize, usize)| {
        let start = end;
        end += if rows > 0 { fixed + rows * each + size } else { 0 };
        (rows, start..end)
    };
    let parts: Vec<_> = rows.into_iter().zip(sizes).map(place).collect();

    let mut bytes = vec![0; end];
    let mut writer = Writer { bytes: &mut bytes, rests: parts.iter().map(|(_, part)| part.clone()).collect() };
    parts.iter().enumerate().for_each(|(class, (rows, _))| writer.put_head(class, &(*rows as u32).to_le_bytes()));
    sections.iter().for_each(|section| writer.write(section, &classes));
    Ok(Packed { bytes, parts })
}

fn describe(arrays: &[&ArrayRef], sections: &mut Vec<Section>) -> Result<(), ArrowError> {
    let data_type = arrays[0].data_type();
    let is_native = is_words(data_type) || matches!(data_type, DataType::Utf8 | DataType::Struct(_));
    let has_nulls = is_native && arrays.iter().any(|array| array.null_count() > 0);
    sections.push(Section::Head(vec![has_nulls.into()]));
    if has_nulls {
        let validity = |array: &&ArrayRef| array.nulls().cloned().unwrap_or_else(|| NullBuffer::new_valid(array.len()));
        sections.push(Section::Validity(arrays.iter().map(validity).collect()));
    }
    let texts: Vec<BinaryArray> = match data_type {
        DataType::Struct(fields) => {
            let members = |index| arrays.iter().map(|array| array.as_struct().column(index)).collect::<Vec<_>>();
            return (0..fields.len()).try_for_each(|index| describe(&members(index), sections));
        }
        DataType::Utf8 => arrays.iter().map(|array| array.as_string::<i32>().clone().into()).collect(),
        _ if is_native => {
            describe_words(arrays, sections);
            return Ok(());
        }
        _ => {
            let converter = converter(data_type)?;
            let as_rows =
                |&array: &&ArrayRef| converter.convert_columns(std::slice::from_ref(array))?.try_into_binary();
            arrays.iter().map(as_rows).collect::<Result<_, _>>()?
        }
    };
    let longest =
        |array: &BinaryArray| array.value_offsets().windows(2).fold(0, |any, bounds| any | (bounds[1] - bounds[0]));
    let width = if texts.iter().all(|array| longest(array) < 256) { 1 } else { 4 };
    sections.extend([Section::Head(vec![width as u8]), Section::Lengths(width, texts.clone()), Section::Bytes(texts)]);
    Ok(())
}

fn describe_words(arrays: &[&ArrayRef], sections: &mut Vec<Section>) {
    let raw = |array: &ArrayRef| {
        let data = array.to_data();
        ScalarBuffer::<i64>::new(data.buffers()[0].clone(), data.offset(), data.len())
    };
    let first_of = |array: &&ArrayRef| (0..array.len()).find(|&row| array.is_valid(row)).map(|row| raw(array)[row]);
    let first = arrays.iter().find_map(first_of).unwrap_or(0);
    // A null may hide any value, which must not widen the column.
    let words = arrays.iter().map(|array| match array.nulls() {
        Some(nulls) => {
            raw(array).iter().zip(nulls).map(|(&word, is_valid)| if is_valid { word } else { first }).collect()
        }
        None => raw(array),
    });
    let (words, base): (Vec<ScalarBuffer<i64>>, _) = (words.collect(), first.wrapping_sub(1 << 31));
    // Whether all distances from the first value fit 32 bits with a sign, found without a branch.
    let distances = words.iter().flatten().map(|word| word.wrapping_sub(base));
    let (any, all) = distances.fold((0, -1), |(any, all), distance| (any | distance, all & distance));
    let head = |width: u8, base: i64| Section::Head([&[width][..], &base.to_le_bytes()].concat());
    match any >> 32 {
        _ if any == all => sections.push(head(0, first)),
        0 => sections.extend([head(4, base), Section::Near(base, words)]),
        _ => sections.extend([head(8, 0), Section::Far(words)]),
    }
}

struct Writer<'a> {
    bytes: &'a mut [u8],
    /// What is still to be written of each part.
    rests: Vec<Range<usize>>,
}

impl Writer<'_> {
    fn write(&mut self, section: &Section, classes: &[&[u32]]) {
        if let Section::Head(head) = section {
            return (0..self.rests.len()).for_each(|class| self.put_head(class, head));
        }
        for (batch, classes) in classes.iter().enumerate() {
            match section {
                Section::Head(_) => {}
                Section::Validity(nulls) => {
                    self.scatter(classes, nulls[batch].iter().map(|is_valid| [u8::from(is_valid)]))
                }
                Section::Near(base, words) => self
                    .scatter(classes, words[batch].iter().map(|word| (word.wrapping_sub(*base) as u32).to_le_bytes())),
                Section::Far(words) => self.scatter(classes, words[batch].iter().map(|word| word.to_le_bytes())),
                Section::Lengths(1, texts) => {
                    self.scatter(classes, texts[batch].offsets().lengths().map(|length| [length as u8]))
                }
                Section::Lengths(_, texts) => {
                    self.scatter(classes, texts[batch].offsets().lengths().map(|length| (length as u32).to_le_bytes()))
                }
                Section::Bytes(texts) => self.scatter_texts(classes, &texts[batch]),
            }
        }
    }

    fn put_head(&mut self, class: usize, head: &[u8]) {
        let rest = &mut self.rests[class];
        if rest.start < rest.end {
            self.bytes[rest.start..][..head.len()].copy_from_slice(head);
            rest.start += head.len();
        }
    }

    #[inline(never)]
    fn scatter<const N: usize>(&mut self, classes: &[u32], values: impl Iterator<Item = [u8; N]>) {
        let (bytes, rests) = (&mut *self.bytes, &mut self.rests[..]);
        for (&class, value) in classes.iter().zip(values) {
            let at = rests[class as usize].start;
            rests[class as usize].start = at + N;
            bytes[at..at + N].copy_from_slice(&value);
        }
    }

    /// A copy of a fixed size needs no call. What it writes past the text's end is overwritten later.
    #[inline(never)]
    fn scatter_texts(&mut self, classes: &[u32], texts: &BinaryArray) {
        const STRIDE: usize = 48;
        let (bytes, rests, source) = (&mut *self.bytes, &mut self.rests[..], texts.value_data());
        for (&class, bounds) in classes.iter().zip(texts.value_offsets().windows(2)) {
            let (rest, source, length) =
                (&mut rests[class as usize], &source[bounds[0] as usize..], (bounds[1] - bounds[0]) as usize);
            let room = &mut bytes[rest.clone()];
            rest.start += length;
            match room.first_chunk_mut::<STRIDE>().zip(source.first_chunk()) {
                Some((room, padded)) if length <= STRIDE => *room = *padded,
                _ => room[..length].copy_from_slice(&source[..length]),
            }
        }
    }
}
