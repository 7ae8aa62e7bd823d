//! Why a file cannot be read, and the limits past which it is refused.

use std::io;

/// The longest record, in bytes.
pub const MAX_RECORD: usize = 64 << 20;
/// The deepest nesting of JSON objects and arrays.
pub const MAX_DEPTH: usize = 512;
/// The most columns in a file, or in an answer that shows them all.
pub const MAX_COLUMNS: usize = 10_000;

/// A failure that skipping a line would not cure. The caller adds the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The source of the bytes failed; the data may be fine.
    #[error(transparent)]
    Fetch(io::Error),
    /// The file is not what its reader needs.
    #[error("{cause}")]
    Refused { cause: String, hint: String, line: Option<u64> },
    /// A value or a field contradicts the guessed types: survey the whole input and run again.
    #[error("a value does not fit the types that were guessed")]
    Misfit,
    /// The caller's [`RowFilter`](crate::RowFilter) failed.
    #[error(transparent)]
    Filter(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub(crate) fn refused(cause: impl Into<String>, hint: impl Into<String>) -> Error {
        Error::Refused { cause: cause.into(), hint: hint.into(), line: None }
    }
}

/// A record that is damaged, or that lacks a number or a time where one is needed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadLine {
    /// Where the record starts, counted from 1 at the start of the file or of the piece.
    pub line: u64,
    pub reason: String,
    /// The record, with bytes that are not UTF-8 written as `\xNN`.
    pub text: String,
}

/// `bytes` as text, with each byte that is not UTF-8 written as `prefix` and two hex digits.
pub(crate) fn escape_invalid(bytes: &[u8], prefix: &str) -> String {
    let mut text = String::with_capacity(bytes.len());
    for part in bytes.utf8_chunks() {
        text.push_str(part.valid());
        text.extend(part.invalid().iter().map(|byte| format!("{prefix}{byte:02X}")));
    }
    text
}

/// The first `most` characters of `text`, for a message.
pub fn excerpt(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
