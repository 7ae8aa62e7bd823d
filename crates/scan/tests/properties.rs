//! The scanner equals plain parsers on seeded random input, for any chunk size and number of threads.

mod twins;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

fn text() -> impl Strategy<Value = String> {
    let odd = ["007", "1.10", "2020-01-02T03:04:05Z", "NA", "", "true", "\"k\": 1}", "\\"];
    prop_oneof![select(odd.to_vec()).prop_map(String::from), "[ab ,;\t\"\\\\{}:\n\r/é東😀\u{1}]{0,40}"]
}

fn object() -> impl Strategy<Value = Value> {
    let members = |value: BoxedStrategy<Value>| {
        vec((select(vec!["a", "b", "é", "a\"b", "a.b", ""]), value), 0..5)
            .prop_map(|members| members.into_iter().collect::<Value>())
    };
    let number = prop_oneof![
        (-9..9i64).prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        (-1e9..1e9).prop_map(Value::from)
    ];
    let leaf =
        prop_oneof![Just(Value::Null), any::<bool>().prop_map(Value::from), number, text().prop_map(Value::from)];
    members(
        leaf.prop_recursive(3, 20, 4, move |inner| {
            prop_oneof![vec(inner.clone(), 0..4).prop_map(Value::from), members(inner)]
        })
        .boxed(),
    )
}

/// Overwrites a few bytes with ones that matter to some format.
fn damaged(sound: impl Strategy<Value = String>) -> impl Strategy<Value = Vec<u8>> {
    (sound, vec((any::<Index>(), select(&b"\"\\{}[]:, \n\r\t-0x\xff"[..])), 0..3)).prop_map(|(sound, changes)| {
        let mut bytes = (sound + "\n").into_bytes();
        changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        bytes
    })
}

fn lines(line: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    (vec(line, 0..8), select(vec!["\n", "\r\n", "\n\n"])).prop_map(|(lines, end)| lines.join(end))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn json_lines_equal_serde(bytes in damaged(lines((object(), any::<bool>()).prop_map(|(object, spaced)| {
        if spaced { format!("{object:#}").replace('\n', " ") } else { object.to_string() }
    })))) {
        twins::json::check_lines(&bytes);
    }

    #[test]
    fn json_lines_of_one_shape_equal_serde(bytes in damaged((object(), vec(text(), 6)).prop_map(|(object, texts)| {
        let line = |text: &String| json!({"a": text, "a key of more than sixteen bytes": [text.len(), {}], "b": object, "é": 1});
        texts.iter().map(|text| line(text).to_string()).collect::<Vec<_>>().join("\n")
    }))) {
        twins::json::check_lines(&bytes);
    }

    #[test]
    fn json_documents_equal_serde(objects in vec(object(), 1..5)) {
        twins::json::check_documents(&format!("{:#}", json!(objects)).as_bytes()[1..]);
        twins::json::check_documents(objects.iter().map(|object| format!("{object:#}")).collect::<String>().as_bytes());
    }

    #[test]
    fn sound_csv_equals_the_csv_crate(rows in vec([text(), text(), text()], 0..8), delimiter in select(&b",\t;"[..]), all in any::<bool>()) {
        // A writer must quote what would be taken for padding, and one empty cell of a row that has no other.
        let is_plain = |cell: &String| !cell.is_empty() && cell.trim() == cell;
        let all = all || !rows.iter().flatten().all(is_plain);
        let style = if all { csv::QuoteStyle::Always } else { csv::QuoteStyle::Necessary };
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).quote_style(style).from_writer(Vec::new());
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let (bytes, scanned) = twins::delimited::scan_below_header(&writer.into_inner().unwrap(), delimiter).unwrap();
        let theirs = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(&bytes[..]).into_records().map(|record| {
            record.unwrap().iter().map(|cell| Some(cell).filter(|cell| !cell.is_empty()).into()).collect::<Vec<Value>>()
        });
        prop_assert_eq!(scanned.rows.into_iter().map(|(_, row)| row).collect::<Vec<_>>(), theirs.collect::<Vec<_>>());
    }

    #[test]
    fn dirty_csv_equals_a_plain_reader(choice in 0..3u8, rows in damaged(lines("( ?(\"[a,\n]{0,3}(\"\")?\"|[ab1é]{0,3}) ?,){2}[a1]?"))) {
        let delimiter = b",\t;"[usize::from(choice)];
        let rows = rows.into_iter().map(|byte| if byte == b',' { delimiter } else { byte });
        twins::delimited::check(&[choice].into_iter().chain(rows).collect::<Vec<_>>());
    }

    #[test]
    fn pagecounts_equal_a_pattern(bytes in damaged(lines("(en|de\\.b) [A\"é%_ ]{0,6} [0-9]{1,3} [0-9]{1,5}"))) {
        twins::lines::check_pagecounts(&bytes);
    }

    #[test]
    fn access_logs_equal_a_pattern(bytes in damaged(lines(
        r#"(a\.b:80 )?(::1, )?10\.0\.0\.[0-9] - (-|a b) \[10/Oct/2000:13:55:36 -0700\] "(GET /a( b)?( HTTP/1\.1)?|-|\\x16)" 200 (-|12)( "(-|http://a/)" "Mozilla/5\.0( \\"y\\")?")?( 0\.1| "-")?"#
    ))) {
        twins::lines::check_access_log(&bytes);
    }

    #[test]
    fn usual_access_logs_equal_a_pattern(bytes in damaged(lines(
        r#"10\.0\.0\.[0-9] - - \[10/Oct/2000:13:55:36 -0700\] "GET / HTTP/1\.1" 200 (-|[0-9]{1,12}) "-?" "Mozilla"( 1| "-"| )?"#
    ))) {
        twins::lines::check_access_log(&bytes);
    }

    #[test]
    fn times_equal_chrono(micros in -4e15 as i64..8e15 as i64, unit in select(vec![1, 1000, 1_000_000]), minutes in prop_oneof![Just(0), -900..900i32], format in select(vec![
        "%Y-%m-%dT%H:%M:%S%.f%:z", "%Y-%m-%d %H:%M:%S%.f %z", "%a %b %d %H:%M:%S %z %Y", "%d/%b/%Y:%H:%M:%S %z",
        "%Y-%m-%dT%H:%M:%S%.fZ", "%Y-%m-%d %H:%M:%S%.f", "%Y/%m/%d %H:%M:%S%.f", "%Y-%m-%d %H:%M:%S UTC", "%d.%m.%Y %H:%M", "%b %d, %Y %I:%M:%S %p",
    ])) {
        let time = chrono::DateTime::from_timestamp_micros(micros / unit * unit).unwrap().with_timezone(&chrono::FixedOffset::east_opt(minutes * 60).unwrap());
        twins::values::check_time(&time.format(format).to_string());
    }

    #[test]
    fn numbers_equal_the_standard_library(text in "[-+]?0?[0-9]{0,22}(\\.[0-9]{0,20})?([eE][-+]?[0-9]{1,3})?|-?[0-9]{1,19}|-?0") {
        twins::values::check_number(&text);
    }
}

#[test]
fn a_header_with_no_line_feed_names_the_columns() {
    let scanned = twins::scan_any_way(b"kind,page", &Default::default(), headrig_scan::Need::Copy).unwrap();
    assert_eq!((scanned.names, scanned.rows.len()), (vec!["kind".into(), "page".into()], 0));
}
