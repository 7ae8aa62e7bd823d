//! Numbers beside the standard library, and times beside chrono.

use chrono::{DateTime, NaiveDateTime};
use headrig_scan::{DateOrder, Format, Need, Options, Zone, parse_time, time_in_name};
use serde_json::Value;

use super::scan;

const WITH_OFFSET: [&str; 4] =
    ["%Y-%m-%dT%H:%M:%S%.f%:z", "%Y-%m-%d %H:%M:%S%.f %z", "%a %b %d %H:%M:%S %z %Y", "%d/%b/%Y:%H:%M:%S %z"];
const WITHOUT_OFFSET: [&str; 6] = [
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.fZ",
    "%Y/%m/%d %H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S UTC",
    "%d.%m.%Y %H:%M",
    "%b %d, %Y %I:%M:%S %p",
];

/// Any text that chrono reads, and prints again as it was, must mean the same instant to us.
pub fn check_time(text: &str) {
    let zone = Zone::default();
    let ours = parse_time(text.as_bytes(), &zone, Some(DateOrder::DayFirst));
    let with_offset = WITH_OFFSET.iter().filter_map(|format| {
        DateTime::parse_from_str(text, format)
            .ok()
            .filter(|time| time.format(format).to_string() == text)
            .map(|time| (time.naive_local(), time.timestamp_micros()))
    });
    let without = WITHOUT_OFFSET.iter().filter_map(|format| {
        NaiveDateTime::parse_from_str(text, format)
            .ok()
            .filter(|time| time.format(format).to_string() == text)
            .map(|time| (time, time.and_utc().timestamp_micros()))
    });
    for (_, theirs) in
        with_offset.chain(without).filter(|(local, _)| (0..10_000).contains(&chrono::Datelike::year(local)))
    {
        assert_eq!(ours, Some(theirs), "{text}");
        // A column has quicker ways with the usual spellings. Its last line shows that days come first.
        let options = Options { format: Some(Format::Text), ..Options::default() };
        let lines = format!("{text}\n1970-01-01T00:00:00Z\n{text}\n{text}\n25.12.2024\n");
        let mut column = scan(lines.as_bytes(), &options, Need::Time, 1 << 10, 1).unwrap();
        column.rows.pop();
        let printed = |row: &[Value]| DateTime::parse_from_rfc3339(row[0]["printed"].as_str().unwrap()).unwrap();
        let instants: Vec<i64> = column.rows.iter().map(|(_, row)| printed(row).timestamp_micros()).collect();
        assert_eq!(instants, [theirs, 0, theirs, theirs], "{text}");
    }
    time_in_name(text, &"America/Sao_Paulo".parse().unwrap());
}

/// A number that is needed equals the standard library's. One that is a key comes back as it was written.
pub fn check_number(text: &str) {
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte)) {
        return;
    }
    let options = Options { format: Some(Format::Csv), columns: Some(vec!["v".into()]), ..Options::default() };
    // The quick way to read an integer needs some text before it.
    let padding = " ".repeat(24);
    let read = |need| {
        scan(format!("v\n{padding}{text}\n").as_bytes(), &options, need, 1 << 10, 1)
            .unwrap()
            .rows
            .pop()
            .map(|(_, mut row)| row.remove(0))
    };
    match (read(Need::Number), text.parse::<f64>()) {
        (Some(Value::Number(ours)), Ok(_)) if ours.is_i64() => assert_eq!(ours.as_i64(), text.parse().ok()),
        (Some(Value::Number(ours)), Ok(theirs)) => assert_eq!(ours.as_f64(), Some(theirs)),
        (Some(Value::Object(wide)), Ok(_)) => assert_eq!(wide["printed"], text.parse::<i128>().unwrap().to_string()),
        (Some(Value::Null), theirs) => assert!(text == "-" || theirs.unwrap().is_infinite()),
        (ours, theirs) => assert!(ours.is_none() && theirs.is_err(), "{text}: {ours:?}"),
    }
    match read(Need::Written).unwrap() {
        Value::String(ours) => assert_eq!(ours, text),
        Value::Number(ours) if ours.is_i64() => assert_eq!(ours.to_string(), text),
        Value::Number(ours) if !text.contains(['e', 'E']) => assert_eq!(ours.as_f64().unwrap().to_string(), text),
        _ => {}
    }
}
