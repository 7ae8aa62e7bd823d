//! JSON, beside serde_json.

use headrig_scan::{Format, Need, Options, Type};
use serde_json::{Map, Value};

use super::{Scanned, numbered_lines, scan_any_way, scan_paths};

const NEEDS: [Need; 2] = [Need::Copy, Need::Stated(Type::Json)];

fn scan(bytes: &[u8], need: Need) -> Option<Scanned> {
    scan_any_way(bytes, &Options { format: Some(Format::Json), ..Options::default() }, need)
}

/// An absent field equals a null one, and `1` equals `1.0`. serde_json may be a last digit off.
fn is_same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Object(ours), Value::Number(theirs)) if let Some(Value::String(digits)) = ours.get("printed") => {
            is_close(digits.parse().unwrap(), theirs.as_f64().unwrap())
        }
        (Value::Object(ours), Value::String(_)) => ours.contains_key("printed"),
        (Value::Object(ours), Value::Object(theirs)) => {
            let get = |object: &Map<String, Value>, key| object.get(key).cloned().unwrap_or_default();
            ours.keys().chain(theirs.keys()).all(|key| is_same(&get(ours, key), &get(theirs, key)))
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| is_same(a, b))
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            is_close(a.as_f64().unwrap(), b.as_f64().unwrap())
        }
        _ => ours == theirs,
    }
}

fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= a.abs() * 1e-14 + 1e-300
}

fn object(scanned: &Scanned, values: &[Value]) -> Value {
    Value::Object(scanned.names.iter().cloned().zip(values.iter().cloned()).collect())
}

/// Whether a line may hold something that we take on purpose and serde_json refuses: Python's numbers, huge ones,
/// half a surrogate pair, deep nesting, a form feed, or a bad value that a repeat of its key replaces.
fn may_be_lenient(line: &str, error: &serde_json::Error) -> bool {
    let mut keys: Vec<&str> =
        line.split(':').filter_map(|part| part.trim_end().strip_suffix('"')?.rsplit('"').next()).collect();
    let (count, error) = (keys.len(), error.to_string());
    keys.sort_unstable();
    keys.dedup();
    let has_odd_keys =
        keys.len() < count || keys.iter().any(|key| key.contains('\\')) || line.matches("\":").count() > count;
    ["NaN", "Infinity", "\\ud", "\\uD", "\x0c"].iter().any(|part| line.contains(part))
        || error.contains("out of range")
        || error.contains("recursion")
        || has_odd_keys
}

/// Whether strings are closed and brackets match around one object, which must hold of a line whatever is asked.
fn is_sound(line: &[u8]) -> bool {
    let (mut open, mut in_string, mut escaped, line) = (Vec::new(), false, false, line.trim_ascii());
    for (at, &byte) in line.iter().enumerate() {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        match byte {
            b'{' | b'[' if !in_string => open.push(byte + 2),
            b'}' | b']' if !in_string && open.pop() != Some(byte) => return false,
            _ => {}
        }
        if open.is_empty() {
            return at + 1 == line.len() && line[0] == b'{' && str::from_utf8(line).is_ok();
        }
    }
    false
}

/// A few paths are found by another route than whole rows are.
fn check_paths(bytes: &[u8]) {
    let options = Options { format: Some(Format::Json), ..Options::default() };
    let paths: [&[&str]; 5] = [&["a"], &["a", "b"], &["b", "a", "a\"b"], &["é"], &[""]];
    let Some(scanned) = scan_paths(bytes, &options, Some(&paths), NEEDS[1], 1 + bytes.len() % 200, 2) else { return };
    for (number, line) in numbered_lines(bytes) {
        let ours = scanned.rows.iter().find(|(line, _)| *line == number).map(|(_, values)| values);
        assert_eq!(ours.is_none(), scanned.bad_lines.contains(&number));
        assert!(ours.is_none() || is_sound(line), "line {number} is not sound");
        if let Ok(theirs @ Value::Object(_)) = serde_json::from_slice(line) {
            let theirs = paths.map(|path| path.iter().fold(&theirs, |value, key| &value[key]));
            assert!(
                ours.unwrap().iter().zip(theirs).all(|(ours, theirs)| is_same(ours, theirs)),
                "line {number}: {ours:?}"
            );
        }
    }
}

pub fn check_lines(bytes: &[u8]) {
    // Two sound lines first, so that the file is taken for one object a line.
    let bytes = [b"{}\n{}\n", bytes].concat();
    check_paths(&bytes);
    for need in NEEDS {
        let Some(scanned) = scan(&bytes, need) else { return };
        assert_eq!(scanned.rows.len() + scanned.bad_lines.len(), numbered_lines(&bytes).count());
        for (number, line) in numbered_lines(&bytes) {
            let ours =
                scanned.rows.iter().find(|(line, _)| *line == number).map(|(_, values)| object(&scanned, values));
            match (ours, serde_json::from_slice::<Map<String, Value>>(line)) {
                (Some(ours), Ok(theirs)) => assert!(is_same(&ours, &Value::Object(theirs)), "line {number}: {ours}"),
                (Some(_), Err(error)) => {
                    assert!(may_be_lenient(str::from_utf8(line).unwrap(), &error), "line {number}: {error}")
                }
                (None, theirs) => {
                    assert!(theirs.is_err() && scanned.bad_lines.contains(&number), "line {number} is sound")
                }
            }
        }
    }
}

/// `bytes` is an array of objects, or objects one after another.
pub fn check_documents(bytes: &[u8]) {
    for start in [&b"[{\n},"[..], b"{\n\n\"a\":\n1\n}"] {
        let bytes = [start, bytes].concat();
        let Some(scanned) = scan(&bytes, NEEDS[bytes.len() % 2]) else { continue };
        let theirs: Result<Vec<Map<String, Value>>, _> = match start[0] {
            b'[' => serde_json::from_slice(&bytes),
            _ => serde_json::Deserializer::from_slice(&bytes).into_iter().collect(),
        };
        if let Ok(theirs) = theirs {
            assert_eq!((scanned.rows.len(), &scanned.bad_lines[..]), (theirs.len(), &[][..]));
            assert!(
                scanned
                    .rows
                    .iter()
                    .zip(theirs)
                    .all(|((_, ours), theirs)| is_same(&object(&scanned, ours), &theirs.into()))
            );
        }
    }
}
