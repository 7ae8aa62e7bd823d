//! Delimited text, beside a reader that follows the same rules one byte at a time.

use headrig_scan::{Need, Options, Type};
use serde_json::Value;

use super::{Scanned, is_recoded, scan_any_way};

pub const NAMES: [&str; 3] = ["first", "second", "third"];

/// Scans rows of three text columns. A header and two rows come first, so that nothing is taken for a title or units.
pub fn scan_below_header(rows: &[u8], delimiter: u8) -> Option<(Vec<u8>, Scanned)> {
    let start = "first,second,third\nx,y,z\nx,y,z\n".replace(',', &char::from(delimiter).to_string());
    let bytes = [start.as_bytes(), rows].concat();
    let options = Options {
        delimiter: char::from(delimiter).to_string().parse().ok(),
        columns: Some(NAMES.map(String::from).into()),
        ..Options::default()
    };
    scan_any_way(&bytes, &options, Need::Copy)?;
    scan_any_way(&bytes, &options, Need::Stated(Type::Text)).map(|scanned| (bytes, scanned))
}

/// The text of a quoted field that opens `rest`, and how many bytes come before its delimiter or line feed.
fn quoted(rest: &[u8], delimiter: u8) -> Option<(Vec<u8>, usize)> {
    let (mut text, mut at) = (Vec::new(), 1);
    while *rest.get(at)? != b'"' || rest.get(at + 1) == Some(&b'"') {
        text.push(rest[at]);
        at += if rest[at] == b'"' { 2 } else { 1 };
    }
    at += 1 + rest[at + 1..].iter().take_while(|byte| b" \r".contains(byte)).count();
    [delimiter, b'\n'].contains(&rest[at]).then_some((text, at))
}

/// The fields of the record at the start of `text`, unless its quotes are unsound, and its length.
fn record(text: &[u8], delimiter: u8) -> (Option<Vec<Vec<u8>>>, usize) {
    let (mut fields, mut at) = (Vec::new(), 0);
    loop {
        at += text[at..].iter().take_while(|&&byte| byte == b' ').count();
        let until = |ends: &[u8]| text[at..].iter().position(|byte| ends.contains(byte)).unwrap();
        let (field, length) = match (text[at] == b'"').then(|| quoted(&text[at..], delimiter)) {
            Some(Some(field)) => field,
            Some(None) if delimiter != b'\t' => return (None, at + until(b"\n") + 1),
            _ => {
                let mut field = text[at..at + until(&[delimiter, b'\n'])].to_vec();
                let length = field.len();
                while field.pop_if(|byte| b" \r".contains(byte)).is_some() {}
                (field, length)
            }
        };
        fields.push(field);
        at += length + 1;
        if text[at - 1] == b'\n' {
            return (Some(fields), at);
        }
    }
}

pub fn check(input: &[u8]) {
    let Some((&choice, rows)) = input.split_first() else { return };
    let delimiter = b",\t;"[usize::from(choice) % 3];
    let Some((mut bytes, scanned)) = scan_below_header(rows, delimiter).filter(|(bytes, _)| !is_recoded(bytes)) else {
        return;
    };
    if rows.to_ascii_lowercase().windows(5).any(|word| word == b"total") {
        return;
    }
    bytes.extend((bytes.last() != Some(&b'\n')).then_some(b'\n'));
    let header = bytes.split(|&byte| byte == b'\n').next().unwrap().to_vec();
    let (mut expected, mut rest, mut line) =
        (Scanned { names: NAMES.map(String::from).into(), ..Scanned::default() }, &bytes[..], 1);
    while !rest.is_empty() {
        let (fields, length) = record(rest, delimiter);
        let text = &rest[..length - 1];
        let is_blank = text.iter().all(|&byte| byte.is_ascii_whitespace() || byte == delimiter);
        let fits = |fields: &Vec<Vec<u8>>| {
            fields.len() >= 3 && fields[3..].iter().all(Vec::is_empty) && str::from_utf8(text).is_ok()
        };
        let value =
            |field: &Vec<u8>| if field.is_empty() { Value::Null } else { str::from_utf8(field).unwrap().into() };
        match fields.filter(fits) {
            _ if is_blank || text.strip_suffix(b"\r").unwrap_or(text) == header => {}
            Some(fields) => expected.rows.push((line, fields[..3].iter().map(value).collect())),
            None => expected.bad_lines.push(line),
        }
        line += rest[..length].iter().filter(|&&byte| byte == b'\n').count() as u64;
        rest = &rest[length..];
    }
    assert_eq!(scanned, expected);
    // Whatever the sniffer makes of the rows alone, that must not depend on chunks either.
    scan_any_way(rows, &Options::default(), Need::Written);
}
