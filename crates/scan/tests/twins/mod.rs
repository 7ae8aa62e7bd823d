//! Each of our parsers beside a plain one. A check takes any bytes and panics where the two disagree, so the
//! property tests and the fuzz targets share them.

pub mod delimited;
pub mod json;
pub mod lines;
pub mod values;

use std::io::Cursor;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Field};
use headrig_scan::*;
use serde_json::Value;

/// What a scan gave: the line and the values of each row, and the bad lines.
#[derive(Debug, Default, PartialEq)]
pub struct Scanned {
    pub names: Vec<String>,
    pub rows: Vec<(u64, Vec<Value>)>,
    pub bad_lines: Vec<u64>,
}

fn chunks(bytes: &[u8], options: &Options, size: usize) -> Result<Vec<Chunk>, Error> {
    let file = File { name: "input", options, like: None, threads: 1 };
    let Opened::Text(mut chunks) = file.open(Box::new(Cursor::new(bytes.to_vec())))? else { return Ok(Vec::new()) };
    let mut all = vec![Chunk::default()];
    while chunks.read(all.last_mut().unwrap(), size)? {
        all.push(Chunk::default());
    }
    Ok(all)
}

/// Surveys and decodes everything, in chunks of `size` that are dealt out to `threads` surveys and decoders.
/// `None` if the file is refused as a whole.
pub fn scan(bytes: &[u8], options: &Options, need: Need, size: usize, threads: usize) -> Option<Scanned> {
    scan_paths(bytes, options, None, need, size, threads)
}

/// With `paths`, only those are read, and their types rest on no survey.
pub fn scan_paths(
    bytes: &[u8],
    options: &Options,
    paths: Option<&[&[&str]]>,
    need: Need,
    size: usize,
    threads: usize,
) -> Option<Scanned> {
    let chunks = chunks(bytes, options, size).ok()?;
    let mut surveys: Vec<Survey> = (0..threads).map(|_| Survey::new(Shape::default())).collect();
    chunks.iter().enumerate().for_each(|(index, chunk)| surveys[index % threads].add(chunk, 0).unwrap());
    let mut shape = Shape::default();
    surveys.into_iter().rev().for_each(|survey| shape.merge(survey.finish()));

    let names: Vec<String> = shape.fields().map(|(name, _)| name.to_owned()).collect();
    let field = |(name, shape): (&str, &Shape)| Origin::Field(vec![name.to_owned()], Rule::new(shape, need, None));
    let blind = |path: &&[&str]| {
        Origin::Field(path.iter().map(|&key| key.into()).collect(), Rule::new(&Shape::default(), need, None))
    };
    let (origins, others): (Vec<Origin>, _) = match paths {
        Some(paths) => (paths.iter().map(blind).collect(), Others::Ignore),
        None => (shape.fields().map(field).collect(), Others::Expect(names.clone())),
    };
    let origins = [Origin::Line].into_iter().chain(origins);
    let columns: Vec<Column> = origins.map(|origin| Column { name: String::new(), origin }).collect();
    let projection = (0..columns.len()).collect();
    let plan = Arc::new(Plan { columns, projection, others, on_bad_line: OnBadLine::Skip, ..Plan::default() });
    let mut decoders: Vec<Decoder> = (0..threads).map(|_| Decoder::new(plan.clone())).collect();

    let mut scanned = Scanned { names, ..Scanned::default() };
    for (index, chunk) in chunks.iter().enumerate() {
        let source = Source { name: "input", index: 0, count: 1 };
        let decoded = decoders[index % threads].decode(chunk, source).expect("nothing misfits after a full survey");
        scanned.bad_lines.extend(decoded.bad_lines.iter().map(|bad| bad.line));
        for batch in decoded.batches {
            batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
            for row in 0..batch.num_rows() {
                let fields = batch.schema_ref().fields().iter().zip(batch.columns()).skip(1);
                let line = batch.column(0).as_primitive::<Int64Type>().value(row) as u64;
                scanned.rows.push((line, fields.map(|(field, column)| value(field, column, row)).collect()));
            }
        }
    }
    Some(scanned)
}

/// Scans in one chunk, and checks that small chunks on several threads give the same.
pub fn scan_any_way(bytes: &[u8], options: &Options, need: Need) -> Option<Scanned> {
    let whole = scan(bytes, options, need, bytes.len() * 4 + 1, 1);
    let seed = bytes.iter().fold(bytes.len(), |seed, &byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
    assert_eq!(whole, scan(bytes, options, need, 1 + seed % 97, 1 + seed / 97 % 4));
    whole
}

/// Times and wide integers come as `{"printed": text}`.
fn value(field: &Field, array: &ArrayRef, row: usize) -> Value {
    match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::Utf8 if holds_json(field) => {
            let text = array.as_string::<i32>().value(row);
            serde_json::from_str(text).unwrap_or_else(|_| serde_json::json!({"printed": text}))
        }
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).into(),
        DataType::Float64 => array.as_primitive::<Float64Type>().value(row).into(),
        DataType::Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns());
            Value::Object(members.map(|(field, column)| (field.name().clone(), value(field, column, row))).collect())
        }
        DataType::List(item) => {
            let items = array.as_list::<i32>().value(row);
            (0..items.len()).map(|index| value(item, &items, index)).collect()
        }
        _ => serde_json::json!({"printed": arrow_cast::display::array_value_to_string(array, row).unwrap_or_default()}),
    }
}

/// Whether the bytes start as something other than UTF-8 text with line feeds, which the twins do not model.
fn is_recoded(bytes: &[u8]) -> bool {
    let marks: [&[u8]; 8] =
        [b"\x1f\x8b", b"BZh", b"\x28\xb5", b"\xfd7z", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"PAR1"];
    marks.iter().any(|mark| bytes.starts_with(mark))
        || bytes.get(1..4) == Some(b"\x2a\x4d\x18")
        || !bytes.contains(&b'\n')
}

/// The lines that are not blank, each with its number.
fn numbered_lines(bytes: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    (1..).zip(bytes.split(|&byte| byte == b'\n')).filter(|(_, line)| !line.trim_ascii().is_empty())
}
