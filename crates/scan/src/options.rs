//! What a user can say about how files are written. Whatever is left out is known from content.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::formats::pattern::Pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Json,
    Csv,
    Tsv,
    Text,
    Pagecounts,
    AccessLog,
    Parquet,
}

const NAMES: [(Format, &str); 7] = [
    (Format::Json, "json"),
    (Format::Csv, "csv"),
    (Format::Tsv, "tsv"),
    (Format::Text, "text"),
    (Format::Pagecounts, "pagecounts"),
    (Format::AccessLog, "access-log"),
    (Format::Parquet, "parquet"),
];

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Format, String> {
        let name = if name.eq_ignore_ascii_case("jsonl") { "json" } else { name };
        let found = NAMES.iter().find(|(_, known)| known.eq_ignore_ascii_case(name));
        found
            .map(|(format, _)| *format)
            .ok_or_else(|| format!("`{name}` is not one of {}", NAMES.map(|(_, name)| name).join(", ")))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(NAMES[*self as usize].1)
    }
}

/// The character between fields: any ASCII character but a quote or a line end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delimiter(pub(crate) u8);

impl FromStr for Delimiter {
    type Err = String;

    fn from_str(text: &str) -> Result<Delimiter, String> {
        match text.as_bytes() {
            b"\\t" | b"tab" => Ok(Delimiter(b'\t')),
            &[byte] if !b"\"\r\n\0".contains(&byte) => Ok(Delimiter(byte)),
            _ => Err("a delimiter is `tab` or one ASCII character other than a quote; for more, use --pattern".into()),
        }
    }
}

/// A character encoding, by one of its WHATWG labels.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Encoding(String);

impl Encoding {
    pub(crate) fn get(&self) -> Option<&'static encoding_rs::Encoding> {
        encoding_rs::Encoding::for_label_no_replacement(self.0.as_bytes())
    }
}

impl FromStr for Encoding {
    type Err = String;

    fn from_str(label: &str) -> Result<Encoding, String> {
        let encoding = Encoding(label.to_owned());
        encoding
            .get()
            .map(|_| encoding)
            .ok_or_else(|| format!("`{label}` is not an encoding such as windows-1252, latin1 or shift_jis"))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Options {
    pub format: Option<Format>,
    /// A regular expression whose named groups are the columns.
    pub pattern: Option<String>,
    pub delimiter: Option<Delimiter>,
    /// The names of a delimited file's columns, in place of any header.
    pub columns: Option<Vec<String>>,
    pub encoding: Option<Encoding>,
}

impl Options {
    /// Finds what is wrong with the options whatever the file.
    pub fn check(&self) -> Result<(), Error> {
        self.pattern.as_deref().map(Pattern::new).transpose().map(drop)
    }
}
