//! Page counts and access logs, beside regular expressions.

use std::sync::LazyLock;

use headrig_scan::{Format, Need, Options, Type};
use regex::Regex;
use serde_json::Value;

use super::{Scanned, is_recoded, numbered_lines, scan_any_way};

static PAGECOUNTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?<project>[^ ]*) (?<title>.*) (?<views>[0-9][^ ]*) (?<bytes>[0-9][^ ]*)$").unwrap()
});

static ACCESS_LOG: LazyLock<Regex> = LazyLock::new(|| {
    let (quoted, count) = (r#"(?:[^"\\]|\\.)*"#, "-|[0-9][^ ]*");
    let start =
        format!(r#"^(?<user>[^\[]*) \[(?<time>[^\]]*)\] "(?<request>{quoted})" (?<status>{count}) (?<bytes>{count})"#);
    Regex::new(&format!(
        r#"{start}(?: "(?<referer>{quoted})" "(?<agent>{quoted})"(?: (?<extra>.*))?| (?<rest>[^"].*))?$"#
    ))
    .unwrap()
});

static CLIENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^((?:[^ ]*, )*(?:[^ ]*[^ ,])?) ((?:[^ ]*, )*(?:[^ ]*[^ ,])?) ").unwrap());

static REQUEST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?<method>[A-Z]+) (?<path>.*?)(?: (?<protocol>HTTP/[^ ]*))?$").unwrap());

/// `fields` gives the value of each name on a line, or `None` for a bad line.
fn check(bytes: &[u8], format: Format, fields: impl Fn(&[u8], &[String]) -> Option<Vec<Value>>) {
    let options = Options { format: Some(format), ..Options::default() };
    let Some(scanned) = scan_any_way(bytes, &options, Need::Stated(Type::Text)).filter(|_| !is_recoded(bytes)) else {
        return;
    };
    let mut expected = Scanned { names: scanned.names.clone(), ..Scanned::default() };
    for (number, line) in numbered_lines(bytes) {
        match fields(line.strip_suffix(b"\r").unwrap_or(line), &scanned.names) {
            Some(values) => expected.rows.push((number, values)),
            None => expected.bad_lines.push(number),
        }
    }
    assert_eq!(scanned, expected);
}

pub fn check_pagecounts(bytes: &[u8]) {
    check(bytes, Format::Pagecounts, |line, names| {
        let escaped = line.utf8_chunks().map(|part| {
            part.valid().to_owned() + &part.invalid().iter().map(|byte| format!("%{byte:02X}")).collect::<String>()
        });
        let line: String = escaped.collect();
        let found = PAGECOUNTS.captures(&line)?;
        Some(names.iter().map(|name| Some(&found[name.as_str()]).filter(|text| !text.is_empty()).into()).collect())
    });
}

pub fn check_access_log(bytes: &[u8]) {
    check(bytes, Format::AccessLog, |line, names| {
        let line = str::from_utf8(line).ok()?.trim_ascii_end();
        let start = CLIENT.captures(line)?;
        let rest = &line[start[0].len()..];
        let (client, rest) = match start[2].contains(['.', ':']) {
            true => rest.split_once(' ').map(|(ident, rest)| ([&start[1], &start[2], ident], rest))?,
            false => (["", &start[1], &start[2]], rest),
        };
        let found = ACCESS_LOG.captures(rest)?;
        let request = REQUEST.captures(&found["request"]);
        let value = |name: &str| match (name, &request) {
            ("method" | "path" | "protocol", Some(request)) => request.name(name),
            ("path", None) => found.name("request"),
            ("extra", _) => found.name("extra").or(found.name("rest")),
            _ => found.name(name),
        };
        let value = |name: &str| match ["host", "ip", "ident"].iter().position(|&known| known == name) {
            Some(place) => Some(client[place]),
            None => value(name).map(|text| text.as_str()),
        };
        Some(names.iter().map(|name| value(name).filter(|text| !["", "-"].contains(text)).into()).collect())
    });
}
