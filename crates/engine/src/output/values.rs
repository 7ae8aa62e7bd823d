//! Arrow values as text: bare, as a CSV cell holds them, or as JSON.

use std::io::Write;
use std::sync::Arc;

use chrono::{Datelike, NaiveDate};
use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, StringArray};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use headrig_scan::{Zone, holds_json, write_json_string};
use serde::de::IgnoredAny;

use crate::Result;
use crate::functions::strict_cast;

/// One column of a batch, ready to be written value by value.
pub(super) struct Values {
    nulls: Option<NullBuffer>,
    pub kind: Kind,
}

pub(super) enum Kind {
    Text(StringArray),
    /// Text that is JSON already.
    Json(StringArray),
    /// Text that is a number.
    Numeral(StringArray),
    Int(Int64Array),
    Float(Float64Array),
    Bool(BooleanArray),
    /// Counts of a unit that a second has so many of. With no zone, they are clock readings.
    Time(Int64Array, i64, Option<Zone>),
    Object(Members),
    List(OffsetBuffer<i32>, Box<Values>),
}

/// The fields of an object, each with its key as `"key":`.
pub(super) struct Members(pub Vec<(Vec<u8>, Values)>);

impl Members {
    pub fn new(fields: &Fields, columns: &[ArrayRef]) -> Result<Members> {
        let member = |(field, column): (&Arc<Field>, &ArrayRef)| {
            let mut key = Vec::new();
            write_json_string(field.name().as_bytes(), &mut key);
            key.push(b':');
            Ok((key, Values::new(field, column)?))
        };
        fields.iter().zip(columns).map(member).collect::<Result<_>>().map(Members)
    }

    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        for (index, (key, values)) in self.0.iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            out.extend_from_slice(key);
            values.write_json(row, out);
        }
        out.push(b'}');
    }
}

impl Values {
    pub fn new(field: &Field, array: &ArrayRef) -> Result<Values> {
        let printed = || -> Result<StringArray> {
            let formatter = ArrayFormatter::try_new(array, &FormatOptions::default())?;
            Ok((0..array.len()).map(|row| formatter.value(row).try_to_string().map(Some)).collect::<Result<_, _>>()?)
        };
        let kind = match array.data_type() {
            DataType::Dictionary(_, values) => return Values::new(field, &strict_cast(array, values)?),
            text if text.is_string() => {
                let texts = strict_cast(array, &DataType::Utf8)?.as_string().clone();
                if holds_json(field) { Kind::Json(texts) } else { Kind::Text(texts) }
            }
            DataType::Float64 => Kind::Float(array.as_primitive().clone()),
            integer if integer.is_signed_integer() => {
                Kind::Int(strict_cast(array, &DataType::Int64)?.as_primitive().clone())
            }
            number if number.is_numeric() => Kind::Numeral(printed()?),
            DataType::Boolean => Kind::Bool(array.as_boolean().clone()),
            DataType::Timestamp(unit, zone) => {
                let per_second = match unit {
                    TimeUnit::Second => 1,
                    TimeUnit::Millisecond => 1000,
                    TimeUnit::Microsecond => 1_000_000,
                    TimeUnit::Nanosecond => 1_000_000_000,
                };
                let zone = zone.as_ref().map(|zone| zone.parse().unwrap_or_default());
                Kind::Time(strict_cast(array, &DataType::Int64)?.as_primitive().clone(), per_second, zone)
            }
            DataType::Struct(fields) => Kind::Object(Members::new(fields, array.as_struct().columns())?),
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
                let lists = strict_cast(array, &DataType::List(item.clone()))?;
                Kind::List(
                    lists.as_list().offsets().clone(),
                    Box::new(Values::new(item, lists.as_list::<i32>().values())?),
                )
            }
            DataType::Map(entry, _) => {
                let entries: ArrayRef = Arc::new(array.as_map().entries().clone());
                Kind::List(array.as_map().offsets().clone(), Box::new(Values::new(entry, &entries)?))
            }
            _ => Kind::Text(printed()?),
        };
        Ok(Values { nulls: array.logical_nulls(), kind })
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Writes a value that is not null. Whole doubles have no `.0`, and objects and lists are JSON.
    #[inline]
    pub fn write_bare(&self, row: usize, out: &mut Vec<u8>) {
        match &self.kind {
            // A string among other JSON values keeps its quotes only if it could be taken for one of those.
            Kind::Json(texts)
                if let Ok(text) = serde_json::from_str::<String>(texts.value(row))
                    && serde_json::from_str::<IgnoredAny>(&text).is_err() =>
            {
                out.extend_from_slice(text.as_bytes());
            }
            Kind::Text(texts) | Kind::Json(texts) | Kind::Numeral(texts) => {
                out.extend_from_slice(texts.value(row).as_bytes())
            }
            Kind::Int(values) => out.extend_from_slice(itoa::Buffer::new().format(values.value(row)).as_bytes()),
            Kind::Float(values) => {
                write_float(values.value(row), out);
                out.truncate(out.strip_suffix(b".0").map_or(out.len(), <[u8]>::len));
            }
            Kind::Bool(values) => out.extend_from_slice(if values.value(row) { b"true" } else { b"false" }),
            Kind::Time(values, per_second, zone) => write_time(values.value(row), *per_second, zone.as_ref(), out),
            Kind::Object(members) => members.write(row, out),
            Kind::List(offsets, items) => {
                out.push(b'[');
                for item in offsets[row]..offsets[row + 1] {
                    out.extend((item > offsets[row]).then_some(b','));
                    items.write_json(item as usize, out);
                }
                out.push(b']');
            }
        }
    }

    pub fn write_json(&self, row: usize, out: &mut Vec<u8>) {
        match &self.kind {
            _ if self.is_null(row) => out.extend_from_slice(b"null"),
            Kind::Text(texts) => write_json_string(texts.value(row).as_bytes(), out),
            Kind::Json(texts) => out.extend_from_slice(texts.value(row).as_bytes()),
            Kind::Float(values) => write_float(values.value(row), out),
            Kind::Time(..) => {
                out.push(b'"');
                self.write_bare(row, out);
                out.push(b'"');
            }
            _ => self.write_bare(row, out),
        }
    }
}

/// The shortest digits that read back as the same double. JSON has no infinity, so Python's spelling is used.
pub(super) fn write_float(value: f64, out: &mut Vec<u8>) {
    match value {
        f64::INFINITY => out.extend_from_slice(b"Infinity"),
        f64::NEG_INFINITY => out.extend_from_slice(b"-Infinity"),
        _ => out.extend_from_slice(ryu::Buffer::new().format(value).as_bytes()),
    }
}

/// ISO 8601, with as many groups of three decimals as the value needs.
fn write_time(value: i64, per_second: i64, zone: Option<&Zone>, out: &mut Vec<u8>) {
    let (seconds, nanos) = (value.div_euclid(per_second), value.rem_euclid(per_second) * (1_000_000_000 / per_second));
    // An offset with seconds in it, as before 1900, cannot be written, so such a time is given in UTC.
    let offset = zone
        .map(|zone| zone.offset_at(seconds.saturating_mul(1_000_000)) / 1_000_000)
        .map(|offset| if offset % 60 == 0 { offset } else { 0 });
    let local = seconds.saturating_add(offset.unwrap_or(0));
    let two = |value: i64| [b'0' + (value / 10) as u8, b'0' + (value % 10) as u8];
    let Some(date) = i32::try_from(local.div_euclid(86_400)).ok().and_then(NaiveDate::from_epoch_days) else {
        return out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
    };
    let (year, time) = (i64::from(date.year()), local.rem_euclid(86_400));
    if (0..10_000).contains(&year) {
        out.extend([two(year / 100), two(year % 100)].as_flattened());
    } else {
        let _ = write!(out, "{year:+05}");
    }
    let parts = [
        (b'-', date.month().into()),
        (b'-', date.day().into()),
        (b'T', time / 3600),
        (b':', time / 60 % 60),
        (b':', time % 60),
    ];
    out.extend(parts.map(|(mark, value)| [mark, two(value)[0], two(value)[1]]).as_flattened());
    if nanos > 0 {
        let digits = if nanos % 1_000_000 == 0 {
            3
        } else if nanos % 1000 == 0 {
            6
        } else {
            9
        };
        out.push(b'.');
        out.extend_from_slice(&itoa::Buffer::new().format(1_000_000_000 + nanos).as_bytes()[1..=digits]);
    }
    match offset {
        Some(0) => out.push(b'Z'),
        Some(offset) => {
            let ([hours, minutes], sign) =
                ([offset.abs() / 3600, offset.abs() / 60 % 60].map(two), if offset < 0 { b'-' } else { b'+' });
            out.extend([sign, hours[0], hours[1], b':', minutes[0], minutes[1]]);
        }
        None => {}
    }
}
