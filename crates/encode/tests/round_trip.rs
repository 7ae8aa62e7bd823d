//! Seeded tables of every shape, encoded and read back, by other libraries where there are any.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, RecordBatch, StringArray, StructArray,
    TimestampMicrosecondArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Field;
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use bytes::Bytes;
use fastrand::Rng;
use headrig_encode::packed::{Unpacker, pack};
use headrig_encode::parquet::File;
use headrig_encode::text::{write_delimited, write_header, write_json_lines};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::statistics::Statistics;

fn nulls(rng: &mut Rng, rows: usize) -> Option<NullBuffer> {
    let share = [0.0, 0.0, 0.01, 0.5, 1.0][rng.usize(..5)];
    (share > 0.0).then(|| (0..rows).map(|_| rng.f64() >= share).collect())
}

/// Of any width, from a small set or not, and in runs or not.
fn words(rng: &mut Rng, rows: usize) -> Vec<i64> {
    let (shift, repeats) = (rng.u32(..64), [0.0, 0.9, 0.999][rng.usize(..3)]);
    let pool: Vec<i64> = (0..[1, 5, 700, rows + 1][rng.usize(..4)]).map(|_| rng.i64(..) >> shift).collect();
    let mut word = pool[0];
    let mut next = |_| {
        word = if rng.f64() < repeats { word } else { pool[rng.usize(..pool.len())] };
        word
    };
    (0..rows).map(&mut next).collect()
}

fn texts(rng: &mut Rng, rows: usize) -> StringArray {
    let parts = [&["a", "é"][..], &["", " ", "x,y", "\"", "\n", "\\", "\u{1}", "東京"]][rng.usize(..2)];
    let length = [1, 30][rng.usize(..2)];
    let text = |word: i64| {
        format!(
            "{}{}",
            parts[word as usize % parts.len()].repeat(length),
            if word % 3 == 0 { String::new() } else { word.to_string() }
        )
    };
    let (bounds, bytes, _) = StringArray::from_iter_values(words(rng, rows).into_iter().map(text)).into_parts();
    StringArray::new(bounds, bytes, nulls(rng, rows))
}

fn field(rng: &mut Rng, name: &str, array: &ArrayRef) -> Field {
    Field::new(name, array.data_type().clone(), array.null_count() > 0 || rng.bool())
}

fn array(rng: &mut Rng, rows: usize, depth: usize) -> ArrayRef {
    match rng.usize(..if depth == 0 { 7 } else { 12 }) {
        0 | 1 => Arc::new(Int64Array::new(words(rng, rows).into(), nulls(rng, rows))),
        2 | 3 => Arc::new(texts(rng, rows)),
        4 => Arc::new(Float64Array::new(
            words(rng, rows).iter().map(|&word| f64::from_bits(word as u64)).collect(),
            nulls(rng, rows),
        )),
        5 => Arc::new(TimestampMicrosecondArray::new(words(rng, rows).into(), nulls(rng, rows)).with_timezone("UTC")),
        6 => Arc::new(BooleanArray::new((0..rows).map(|_| rng.bool()).collect(), nulls(rng, rows))),
        7 | 8 => {
            let members: Vec<ArrayRef> = (0..rng.usize(1..4)).map(|_| array(rng, rows, depth - 1)).collect();
            let fields = members.iter().zip(["a", "b", "c"]).map(|(member, name)| field(rng, name, member)).collect();
            Arc::new(StructArray::new(fields, members, nulls(rng, rows)))
        }
        _ => {
            let bounds = OffsetBuffer::<i32>::from_lengths((0..rows).map(|_| rng.usize(..4)));
            let items = array(rng, bounds[rows] as usize, depth - 1);
            Arc::new(ListArray::new(field(rng, "element", &items).into(), bounds, items, nulls(rng, rows)))
        }
    }
}

fn table(rng: &mut Rng, mut column: impl FnMut(&mut Rng, usize) -> ArrayRef) -> RecordBatch {
    let rows = [1, 9, 257, 3000, 3000, 3000, 3000, 40_000][rng.usize(..8)];
    let columns: Vec<ArrayRef> = (0..rng.usize(1..4)).map(|_| column(rng, rows)).collect();
    let named = columns.into_iter().zip(["x", "y, \"z\"", "é"]).map(|(array, name)| (name, array, true));
    RecordBatch::try_from_iter_with_nullable(named).unwrap()
}

fn slices(rng: &mut Rng, table: &RecordBatch) -> Vec<RecordBatch> {
    let (mut slices, mut start) = (Vec::new(), 0);
    while start < table.num_rows() {
        slices.push(table.slice(start, rng.usize(1..=table.num_rows() - start)));
        start += slices[slices.len() - 1].num_rows();
    }
    slices
}

#[test]
fn the_library_reads_back_the_same_parquet() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let (table, mut bytes) = (table(rng, |rng, rows| array(rng, rows, 3)), Vec::new());
        let (mut file, encoder) = File::create(&table.schema(), &mut bytes).unwrap();
        let blocks = slices(rng, &table);
        blocks.chunks(4).for_each(|block| file.append(encoder.encode(block).unwrap()).unwrap());
        file.close().unwrap();

        let reader = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(bytes)).unwrap();
        for (group, block) in reader.metadata().row_groups().iter().zip(blocks.chunks(4)) {
            let first = concat_batches(&table.schema(), block).unwrap().column(0).clone();
            if let (Some(values), Some(Statistics::Int64(stated))) =
                (first.as_primitive_opt::<Int64Type>(), group.column(0).statistics())
            {
                assert_eq!(stated.min_opt().copied(), values.iter().flatten().min(), "seed {seed}");
                assert_eq!(stated.max_opt().copied(), values.iter().flatten().max(), "seed {seed}");
                assert_eq!(stated.null_count_opt(), Some(values.null_count() as u64), "seed {seed}");
            }
        }
        let read: Vec<RecordBatch> = reader.build().unwrap().map(Result::unwrap).collect();
        assert!(concat_batches(&table.schema(), &read).unwrap() == table, "seed {seed}");
    }
}

#[test]
fn packed_rows_come_back_by_class_and_in_order() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let (table, count) = (table(rng, |rng, rows| array(rng, rows, 3)), rng.u32(1..20));
        let classes: Vec<u32> = (0..table.num_rows()).map(|_| rng.u32(..count)).collect();
        let (mut joined, mut rest) = (vec![(0, Vec::new()); count as usize], &classes[..]);
        for run in slices(rng, &table).chunks(3) {
            let own = rest.split_off(..run.iter().map(RecordBatch::num_rows).sum()).unwrap();
            let packed = pack(run, own, count as usize).unwrap();
            for ((all_rows, bytes), (rows, part)) in joined.iter_mut().zip(packed.parts) {
                *all_rows += rows;
                bytes.extend_from_slice(&packed.bytes[part]);
            }
        }
        for ((rows, bytes), class) in joined.into_iter().zip(0..) {
            let mut unpacker = Unpacker::new(table.schema(), rows);
            // SAFETY: the parts were packed above.
            unsafe { unpacker.add(&bytes) }.unwrap();
            let (ours, is_in): (_, BooleanArray) =
                (unpacker.finish().unwrap(), classes.iter().map(|&other| other == class).collect());
            ours.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
            assert!(ours == filter_record_batch(&table, &is_in).unwrap(), "seed {seed}");
        }
    }
}

#[test]
fn other_readers_get_the_same_values_from_csv_and_json_lines() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let table = table(rng, |rng, rows| match rng.bool() {
            true => Arc::new(texts(rng, rows)),
            false => Arc::new(Int64Array::new(words(rng, rows).into(), nulls(rng, rows))),
        });
        let (schema, mut csv, mut json) = (table.schema(), Vec::new(), Vec::new());
        write_header(&schema, b',', &mut csv);
        for batch in slices(rng, &table) {
            write_delimited(&schema, &batch, b',', &mut csv).unwrap();
            write_json_lines(&schema, &batch, &mut json).unwrap();
        }

        let mut csv = csv::Reader::from_reader(&csv[..]);
        assert!(csv.headers().unwrap().iter().eq(schema.fields().iter().map(|field| field.name())));
        let records: Vec<_> = csv.records().map(Result::unwrap).collect();
        let objects: Vec<serde_json::Value> =
            str::from_utf8(&json).unwrap().lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!((records.len(), objects.len()), (table.num_rows(), table.num_rows()), "seed {seed}");
        for (index, (field, column)) in schema.fields().iter().zip(table.columns()).enumerate() {
            for row in 0..table.num_rows() {
                let (value, bare) = match column.as_string_opt::<i32>() {
                    _ if column.is_null(row) => (serde_json::Value::Null, String::new()),
                    Some(texts) => (texts.value(row).into(), texts.value(row).to_owned()),
                    None => {
                        let number = column.as_primitive::<Int64Type>().value(row);
                        (number.into(), number.to_string())
                    }
                };
                assert_eq!((&objects[row][field.name()], &records[row][index]), (&value, &*bare), "seed {seed}");
            }
        }
    }
}
