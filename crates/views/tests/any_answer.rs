//! What the verbs seldom produce but the API allows: every kind of key, any batch size, extreme values, no rows.

use std::sync::Arc;

use arrow_array::types::{Int8Type, Int64Type};
use arrow_array::{
    ArrayRef, DictionaryArray, Float64Array, Int64Array, ListArray, NullArray, RecordBatch, StringArray,
    StringViewArray, Time64MicrosecondArray, TimestampMicrosecondArray,
};
use headrig_views::{Caption, Drawing, Error, Medium, Shape, Terminal};
use unicode_width::UnicodeWidthStr;

const DAY: i64 = 86_400_000_000;
const MEDIA: [Medium; 3] = [terminal(80), Medium::Html, Medium::Png];

const fn terminal(width: usize) -> Medium {
    Medium::Terminal(Terminal { width: Some(width), color: false })
}

fn draw(medium: Medium, shape: Shape, batch: &RecordBatch, rows_a_batch: usize) -> Result<Vec<u8>, Error> {
    let mut drawing = Drawing::new(medium, shape, batch.schema())?;
    for start in (0..batch.num_rows()).step_by(rows_a_batch) {
        drawing.push(&batch.slice(start, rows_a_batch.min(batch.num_rows() - start)))?;
    }
    let mut out = Vec::new();
    drawing.finish(&[], &Caption::default(), &mut out).map(|()| out)
}

fn trend(keys: ArrayRef, periods: Vec<i64>, values: Vec<f64>) -> RecordBatch {
    let values: ArrayRef = Arc::new(Float64Array::from(values));
    let periods = Arc::new(TimestampMicrosecondArray::from(periods).with_timezone("Asia/Kolkata"));
    RecordBatch::try_from_iter([("key", keys), ("period", periods), ("v", values.clone()), ("total", values)]).unwrap()
}

fn cells(periods: Vec<i64>, place: i64) -> RecordBatch {
    let all = |value: i64| Arc::new(Int64Array::from(vec![value; periods.len()])) as ArrayRef;
    let columns = [("x", all(place)), ("y", all(place)), ("lat", all(0)), ("lon", all(0)), ("count", all(1))];
    let period = ("period", Arc::new(Time64MicrosecondArray::from(periods.clone())) as ArrayRef);
    RecordBatch::try_from_iter([period].into_iter().chain(columns)).unwrap()
}

#[test]
fn series_are_told_apart_by_value_whatever_the_key_type_and_the_batch_size() {
    let texts = [Some("(null)"), Some("(null)"), None, None, Some("")];
    let lists = [Some([Some(1)]), Some([Some(1)]), None, None, Some([None])];
    let keys: [(ArrayRef, usize); 5] = [
        (Arc::new(StringArray::from_iter(texts)), 3),
        (Arc::new(StringViewArray::from_iter(texts)), 3),
        (Arc::new(DictionaryArray::<Int8Type>::from_iter(texts)), 3),
        (Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists)), 3),
        (Arc::new(NullArray::new(5)), 1),
    ];
    for (keys, series) in keys {
        let batch = trend(keys, (0..5).map(|day| day * DAY).collect(), vec![1.0; 5]);
        for rows_a_batch in 1..=5 {
            let shown = String::from_utf8(draw(terminal(80), Shape::Trend { keys: 1 }, &batch, rows_a_batch).unwrap());
            assert_eq!(shown.unwrap().lines().filter(|line| line.contains('▇')).count(), series);
        }
    }
}

#[test]
fn keys_that_a_terminal_leaves_out_do_not_leak_into_its_last_series() {
    let keys = Arc::new(Int64Array::from_iter_values((0..450).map(|row| row / 3)));
    let batch =
        trend(keys, (0..450).map(|row| row % 3 * DAY).collect(), (0..450).map(|row| f64::from(row % 7)).collect());
    let shown = |rows_a_batch| draw(terminal(80), Shape::Trend { keys: 1 }, &batch, rows_a_batch).unwrap();
    for rows_a_batch in [1, 2, 299, 300, 301] {
        assert_eq!(shown(rows_a_batch), shown(450));
    }
}

#[test]
fn extreme_values_and_times_are_drawn_and_so_are_no_rows() {
    let keys = Arc::new(StringArray::from(vec!["a"; 4]));
    let batch = trend(keys, vec![i64::MIN, -1, 0, i64::MAX], vec![f64::MAX, f64::MIN, f64::NAN, 5e-324]);
    for medium in MEDIA {
        for batch in [&batch, &batch.slice(3, 1), &batch.slice(0, 0)] {
            assert!(!draw(medium, Shape::Trend { keys: 1 }, batch, 4).unwrap().is_empty());
            assert!(!draw(medium, Shape::Counts { keys: 2 }, batch, 4).unwrap().is_empty());
        }
    }
}

#[test]
fn maps_are_drawn_at_the_lowest_and_the_highest_zoom() {
    for (zoom, periods) in [(0, vec![0]), (31, vec![0]), (8, vec![])] {
        for medium in MEDIA {
            let batch = cells(periods.clone(), (1 << zoom) - 1);
            assert!(!draw(medium, Shape::Heatmap { zoom }, &batch, 1).unwrap().is_empty());
        }
    }
}

#[test]
fn no_line_is_wider_than_the_terminal() {
    let keys = Arc::new(StringArray::from(vec!["東京".repeat(30), "e\u{301}".repeat(50), "👩‍👩‍👧‍👦".repeat(20)]));
    let batch = trend(keys, vec![0, DAY, 2 * DAY], vec![1e15, -2.5, 0.0]);
    for width in 0..130 {
        for shape in [Shape::Rows, Shape::Counts { keys: 2 }, Shape::Trend { keys: 1 }] {
            let shown = String::from_utf8(draw(terminal(width), shape, &batch, 3).unwrap()).unwrap();
            assert!(shown.lines().all(|line| line.width() <= width), "at {width}:\n{shown}");
        }
    }
}

#[test]
fn batches_of_another_shape_are_refused() {
    let batch = cells(vec![0], 256);
    let sessions = Shape::Sessions { keys: 0, time: "time".into() };
    for shape in [Shape::Counts { keys: 6 }, Shape::Trend { keys: 3 }, sessions, Shape::Heatmap { zoom: 8 }] {
        assert!(matches!(draw(Medium::Html, shape, &batch, 1), Err(Error::Mismatch(_))));
    }
}
